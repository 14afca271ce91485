//! What the control plane itself takes: the same objects, from a plain client.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use xtask::api::Api;
use xtask::control_plane::User;

use super::measure::Cost;
use super::site::Site;

const STAGES: [&str; 3] = ["dev", "staging", "prod"];

/// Creates the namespaces of `tenants`, and their objects, 16 requests at a time.
pub fn apply(site: &Site, tenants: usize) -> Result<Cost> {
    spread(site, 16, tenants * STAGES.len(), |api, number| {
        let namespace = format!("t{}-{}", number / STAGES.len(), STAGES[number % STAGES.len()]);
        let create = |path: &str, name: &str, mut body: Value| {
            body["metadata"] = json!({ "name": name });
            let reply = api.send("POST", path, &body)?;
            ensure!(reply.is_ok(), "{}", reply.message());
            Ok(())
        };
        let within =
            |group: &str, resource: &str| format!("/{group}/v1/namespaces/{namespace}/{resource}");
        create("/api/v1/namespaces", &namespace, json!({}))?;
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

/// Deletes them and waits, 10 tenants at a time as the CLI would.
pub fn destroy(site: &Site, tenants: usize) -> Result<Cost> {
    spread(site, 10, tenants, |api, number| {
        let paths = STAGES.map(|it| format!("/api/v1/namespaces/t{number}-{it}"));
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

fn spread(
    site: &Site,
    threads: usize,
    jobs: usize,
    job: impl Fn(&Api, usize) -> Result<()> + Sync,
) -> Result<Cost> {
    let (api, next) = (site.plane.api(User::Applier)?, AtomicUsize::new(0));
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|it| *it < jobs).try_for_each(|it| job(&api, it))
    };
    site.counting(|| {
        let started = Instant::now();
        std::thread::scope(|scope| {
            let all: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            all.into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;
        Ok(Cost { time: started.elapsed(), ..Cost::default() })
    })
}
