//! The benchmark's floor: the time that the control plane itself takes, when a plain client creates
//! and deletes the same objects.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use xtask::api::Api;
use xtask::control_plane::User;

use super::cluster::Cluster;
use super::measure::Cost;

pub const STAGES: [&str; 3] = ["dev", "staging", "prod"];

/// Creates the namespaces of `tenants`, and their objects, 16 requests at a time.
pub fn apply(cluster: &Cluster, tenants: usize) -> Result<Cost> {
    in_parallel(cluster, 16, tenants * STAGES.len(), |api, number| {
        let namespace = format!("t{}-{}", number / STAGES.len(), STAGES[number % STAGES.len()]);
        let create = |path: &str, name: &str, mut body: Value| {
            body["metadata"]["name"] = name.into();
            let reply = api.send("POST", path, &body)?;
            ensure!(reply.is_ok(), "{}", reply.message());
            Ok(())
        };
        let within =
            |group: &str, resource: &str| format!("/{group}/v1/namespaces/{namespace}/{resource}");
        let labels = json!({ "team": format!("t{}", number / STAGES.len()) });
        create("/api/v1/namespaces", &namespace, json!({ "metadata": { "labels": labels } }))?;
        let hard = json!({ "requests.cpu": "8", "requests.memory": "16Gi", "pods": "50" });
        create(&within("api", "resourcequotas"), "budget", json!({ "spec": { "hard": hard } }))?;
        let limits =
            json!([{ "type": "Container", "default": { "cpu": "500m", "memory": "512Mi" } }]);
        create(&within("api", "limitranges"), "defaults", json!({ "spec": { "limits": limits } }))?;
        create(
            &within("apis/networking.k8s.io", "networkpolicies"),
            "own-team",
            json!({ "spec": { "podSelector": {} } }),
        )?;
        ["admin", "edit", "view"].into_iter().try_for_each(|role| {
            let binding = json!({
                "roleRef": { "kind": "ClusterRole", "name": role },
                "subjects": [{ "kind": "Group", "name": role }],
            });
            create(&within("apis/rbac.authorization.k8s.io", "rolebindings"), role, binding)
        })
    })
}

/// Deletes the namespaces and waits until they are gone, 10 tenants at a time as the CLI would.
pub fn destroy(cluster: &Cluster, tenants: usize) -> Result<Cost> {
    in_parallel(cluster, 10, tenants, |api, number| {
        let paths = STAGES.map(|stage| format!("/api/v1/namespaces/t{number}-{stage}"));
        for path in &paths {
            ensure!(api.send("DELETE", path, &Value::Null)?.is_ok(), "cannot delete {path}");
        }
        let deadline = Instant::now() + Duration::from_mins(5);
        for path in &paths {
            while api.get(path)?.code != 404 {
                ensure!(Instant::now() < deadline, "{path} does not go");
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        Ok(())
    })
}

pub fn in_parallel(
    cluster: &Cluster,
    threads: usize,
    jobs: usize,
    job: impl Fn(&Api, usize) -> Result<()> + Sync,
) -> Result<Cost> {
    let api = cluster.plane.api(User::Applier)?;
    let next = AtomicUsize::new(0);
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|number| *number < jobs).try_for_each(|number| job(&api, number))
    };
    cluster.counting(|| {
        let started = Instant::now();
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;
        Ok(Cost { time: started.elapsed(), ..Cost::default() })
    })
}
