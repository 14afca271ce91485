//! Single figures: what a pod, a hand edit or a manifest costs.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use xtask::cli;
use xtask::control_plane::User;

use super::measure::{Cost, median};
use super::site::{Site, built};

/// The median time that each of `sites` takes to admit a pod of the tenant `t0`, from a user in
/// `group`. They take turns, so that whatever else the machine does slows all alike.
pub fn admission(sites: [&Site; 2], group: &str) -> Result<[Duration; 2]> {
    let pod = json!({
        "metadata": { "name": "app" },
        "spec": { "containers": [{ "name": "app", "image": "ghcr.io/app" }] },
    });
    let editors = sites.map(|it| {
        it.admin
            .clone()
            .with_header("impersonate-user", "dev")
            .with_header("impersonate-group", group)
    });
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..1000 {
        for (editor, times) in editors.iter().zip(&mut times) {
            let started = Instant::now();
            let reply = editor.send("POST", "/api/v1/namespaces/t0-dev/pods?dryRun=All", &pod)?;
            ensure!(reply.is_ok(), "{}", reply.message());
            times.push(started.elapsed());
        }
    }
    Ok(times.map(median))
}

/// The longest that `reconcile --watch` takes to undo an edit, and to bring back a namespace with
/// its access once it is gone.
pub fn repair(site: &Site) -> Result<[Duration; 2]> {
    let mut command = cli::isolated(&built().join("tenancy"), site.plane.folder());
    command
        .args(["reconcile", "--watch", "--kubeconfig"])
        .arg(site.plane.kubeconfig(User::Applier));
    let mut watcher = command.stderr(Stdio::null()).spawn()?;
    super::site::settle();
    let until = |path: &str, holds: &dyn Fn(&Value) -> bool| {
        let started = Instant::now();
        while !holds(&site.admin.get(path)?.body) {
            ensure!(started.elapsed() < Duration::from_mins(1), "{path} was never repaired");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(started.elapsed())
    };
    let once = |number| {
        let namespace = format!("/api/v1/namespaces/t{number}-prod");
        let quota = format!("{namespace}/resourcequotas/tenancy");
        site.admin.send("PATCH", &quota, &json!({ "spec": { "hard": { "pods": "999" } } }))?;
        let edit = until(&quota, &|it| it["spec"]["hard"]["pods"] == "50")?;
        let uid =
            site.admin.send("DELETE", &namespace, &Value::Null)?.body["metadata"]["uid"].take();
        until(&namespace, &|it| it["metadata"]["uid"] != uid)?;
        let access = format!(
            "/apis/rbac.authorization.k8s.io/v1/namespaces/t{number}-prod/rolebindings/\
             tenancy-owner-admin"
        );
        Ok([edit, until(&access, &|it| it["kind"] == "RoleBinding")?])
    };
    let times = (0..3).map(once).collect::<Result<Vec<_>>>();
    watcher.kill()?;
    watcher.wait()?;
    times.map(|all| [0, 1].map(|which| all.iter().map(|it| it[which]).max().unwrap_or_default()))
}

/// How many Deployments a second `tenancy check` judges in one file of `count`.
pub fn check(count: u32) -> Result<f64> {
    const TENANT: &str = "
        apiVersion: tenancy.tf/v1
        kind: Tenant
        metadata: {name: t}
        spec:
          imageRegistries: {allowed: [ghcr.io]}
          serviceAccounts: {denied: [builder]}
          podPriorityClasses: {allowed: ['', high]}
          storageClasses: {allowed: [fast]}";
    let folder = tempfile::tempdir()?;
    let deployments: Vec<_> = (0..count)
        .map(|it| include_str!("deployment.yaml").replace("NAME", &format!("app{it}")))
        .collect();
    fs::write(folder.path().join("tenant.yaml"), TENANT)?;
    fs::write(folder.path().join("all.yaml"), deployments.join("---\n"))?;
    let run = |_| {
        Cost::of(cli::isolated(&built().join("tenancy"), folder.path()).args([
            "check",
            "--tenant=tenant.yaml",
            "all.yaml",
        ]))
    };
    Ok(f64::from(count)
        / Cost::of_all(&(0..3).map(run).collect::<Result<Vec<_>>>()?).time.as_secs_f64())
}
