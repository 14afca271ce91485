//! How soon `tenancy reconcile --watch` undoes an edit, follows a pool's use and ends expired access,
//! and how much memory it takes.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::cli;
use xtask::control_plane::User;

use super::cluster::{Cluster, OURS, built, settle};
use super::day_two::PRICES;
use super::measure::peak_memory;

const POOL: &str = include_str!("pool.tf");
/// 90% of the pool, in both of its resources.
const PODS: usize = 180;

/// A running `reconcile --watch`.
struct Watcher(Child);

impl Watcher {
    fn start(cluster: &Cluster) -> Result<Self> {
        let mut command = cli::isolated(&built().join("tenancy"), cluster.plane.folder());
        command
            .args(["reconcile", "--watch", "--kubeconfig"])
            .arg(cluster.plane.kubeconfig(User::Applier));
        let watcher = Self(command.stderr(Stdio::null()).spawn()?);
        settle();
        Ok(watcher)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// How long it takes until the object at `path` is as `holds` wants it.
fn until(cluster: &Cluster, path: &str, holds: impl Fn(&Value) -> bool) -> Result<Duration> {
    let started = Instant::now();
    while !holds(&cluster.admin.get(path)?.body) {
        ensure!(started.elapsed() < Duration::from_mins(2), "{path} never came right");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(started.elapsed())
}

/// The longest that it takes to undo an edit, and to bring back a namespace with its access once it
/// is gone.
pub fn repair(cluster: &Cluster) -> Result<[Duration; 2]> {
    let _watcher = Watcher::start(cluster)?;
    undo_edits(cluster)
}

fn undo_edits(cluster: &Cluster) -> Result<[Duration; 2]> {
    let once = |number| {
        let namespace = format!("/api/v1/namespaces/t{number}-prod");
        let quota = format!("{namespace}/resourcequotas/tenancy");
        cluster.admin.send("PATCH", &quota, &json!({ "spec": { "hard": { "pods": "999" } } }))?;
        let edit = until(cluster, &quota, |object| object["spec"]["hard"]["pods"] == "50")?;

        let uid =
            cluster.admin.send("DELETE", &namespace, &Value::Null)?.body["metadata"]["uid"].take();
        until(cluster, &namespace, |object| object["metadata"]["uid"] != uid)?;
        let access = format!(
            "/apis/rbac.authorization.k8s.io/v1/namespaces/t{number}-prod/rolebindings/\
             tenancy-owner-admin"
        );
        Ok([edit, until(cluster, &access, |object| object["kind"] == "RoleBinding")?])
    };
    (0..3).map(once).collect::<Result<Vec<_>>>().map(|runs| longest(&runs))
}

/// The longest that one of 20 namespaces takes to reach 90% of an idle pool: with a Deployment, and
/// with a client that creates bare pods and tries again every 50 ms.
pub fn pool(runs: usize) -> Result<[Duration; 2]> {
    let cluster = &Cluster::new()?;
    cluster.root(POOL, "p", 2 * runs)?.apply()?;
    let _watcher = Watcher::start(cluster)?;
    let labels = json!({ "app": "web" });
    let container =
        json!({ "name": "web", "image": "web", "resources": { "requests": { "cpu": "500m" } } });
    let pod = json!({
        "metadata": { "generateName": "web-", "labels": labels },
        "spec": { "containers": [container] },
    });

    let by_deployment = |tenant| {
        let namespace = format!("namespaces/p{tenant}-n0");
        let spec =
            json!({ "replicas": PODS, "selector": { "matchLabels": labels }, "template": pod });
        let deployment = json!({ "metadata": { "name": "web" }, "spec": spec });
        let reply = cluster.admin.send(
            "POST",
            &format!("/apis/apps/v1/{namespace}/deployments"),
            &deployment,
        )?;
        ensure!(reply.is_ok(), "{}", reply.message());
        until(cluster, &format!("/apis/apps/v1/{namespace}/deployments/web"), |it| {
            it["status"]["replicas"] == PODS
        })
    };
    let by_bare_pods = |tenant| {
        let started = Instant::now();
        for _ in 0..PODS {
            while !cluster
                .admin
                .send("POST", &format!("/api/v1/namespaces/p{tenant}-n0/pods"), &pod)?
                .is_ok()
            {
                ensure!(started.elapsed() < Duration::from_mins(2), "the pool never followed");
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        Ok(started.elapsed())
    };
    let once = |run: usize| {
        Ok([
            by_deployment(2 * run).inspect(|_| settle())?,
            by_bare_pods(2 * run + 1).inspect(|_| settle())?,
        ])
    };
    (0..runs).map(once).collect::<Result<Vec<_>>>().map(|runs| longest(&runs))
}

/// The longest that a Deployment waits for the room of a Job in another namespace, once that has finished.
pub fn room_of_a_finished_job(runs: usize) -> Result<Duration> {
    let cluster = &Cluster::new()?;
    cluster.root(POOL, "p", runs)?.apply()?;
    let _watcher = Watcher::start(cluster)?;
    let send = |method, path: &str, body: &Value| {
        let reply = cluster.admin.send(method, path, body)?;
        ensure!(reply.is_ok(), "{}", reply.message());
        Ok(())
    };
    // The pool has room for ten of these. The Job wants twelve, so it is refused pods to its end.
    let container =
        json!({ "name": "a", "image": "a", "resources": { "requests": { "cpu": "10" } } });
    let labels = json!({ "app": "a" });
    let pod = |restart| json!({ "metadata": { "labels": labels }, "spec": { "containers": [container], "restartPolicy": restart } });
    let once = |tenant| {
        let jobs = format!("/apis/batch/v1/namespaces/p{tenant}-n0/jobs");
        let spec = json!({ "parallelism": 12, "template": pod("Never") });
        send("POST", &jobs, &json!({ "metadata": { "name": "a" }, "spec": spec }))?;
        until(cluster, &format!("{jobs}/a"), |it| it["status"]["active"] == 10)?;
        let deployments = format!("/apis/apps/v1/namespaces/p{tenant}-n1/deployments");
        let spec = json!({ "replicas": 10, "selector": { "matchLabels": labels }, "template": pod("Always") });
        send("POST", &deployments, &json!({ "metadata": { "name": "a" }, "spec": spec }))?;
        settle();

        let pods = format!("/api/v1/namespaces/p{tenant}-n0/pods");
        let started = Instant::now();
        for pod in cluster.admin.get(&pods)?.body["items"].as_array().into_iter().flatten() {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            send(
                "PATCH",
                &format!("{pods}/{name}/status"),
                &json!({ "status": { "phase": "Succeeded" } }),
            )?;
        }
        until(cluster, &format!("{deployments}/a"), |it| it["status"]["replicas"] == 10)?;
        Ok(started.elapsed())
    };
    Ok((0..runs).map(once).collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or_default())
}

/// The peak memory in KiB of a watcher of `tenants` tenants, through its first check of them all and the
/// repairs of [`repair`]. There are prices, so it keeps the ledger too.
pub fn memory(tenants: usize) -> Result<u64> {
    let cluster = &Cluster::new()?;
    cluster.root(&[OURS, PRICES].concat(), "t", tenants)?.apply()?;
    let watcher = Watcher::start(cluster)?;
    std::thread::sleep(Duration::from_secs(20));
    undo_edits(cluster)?;
    peak_memory(watcher.0.id()).context("memory is measured only on Linux")
}

/// How long after its deadline a binding in every namespace of `tenants` tenants is gone from all.
pub fn expiry(tenants: usize) -> Result<Duration> {
    const BINDINGS: &str =
        "/apis/rbac.authorization.k8s.io/v1/rolebindings?labelSelector=tenancy.tf/binding";
    let cluster = &Cluster::new()?;
    cluster.root(OURS, "t", tenants)?.apply()?;
    let deadline = SystemTime::now() + Duration::from_secs(40);
    let config = format!(
        r#"{OURS}
resource "tenancy_integration_config" "this" {{
  binding {{
    name          = "incident"
    cluster_roles = ["admin"]
    groups        = ["sre"]
    expires       = "{}"
  }}
}}"#,
        humantime::format_rfc3339_nanos(deadline)
    );
    cluster.root(&config, "t", tenants)?.apply()?;
    let _watcher = Watcher::start(cluster)?;
    let count = |list: &Value| list["items"].as_array().map(Vec::len);
    ensure!(
        count(&cluster.admin.get(BINDINGS)?.body) >= Some(tenants),
        "the binding expired during the set-up"
    );
    std::thread::sleep(deadline.duration_since(SystemTime::now())?);
    until(cluster, &format!("{BINDINGS}&limit=1"), |list| count(list) == Some(0))
}

fn longest(runs: &[[Duration; 2]]) -> [Duration; 2] {
    [0, 1].map(|which| runs.iter().map(|run| run[which]).max().unwrap_or_default())
}
