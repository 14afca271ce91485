//! Budgets of scope `pool`.

mod apply;
mod rebalance;

use serde_json::json;
use tenancy_core::object::Kind;
use tenancy_core::words;

use crate::simulation::{Cluster, Config};

/// A pool of 30 pods over `team-a`, `team-b` and `team-c`.
fn pooled() -> Config {
    let quota = json!({ "name": "small", "scope": "pool", "hard": { "pods": 30 } });
    Config::default().set("quota", quota).namespaces(&["a", "b", "c"])
}

/// [`pooled`] as it is applied, and then with this `(share, use)` of pods in each namespace.
fn running(state: [(u32, u32); 3]) -> Cluster {
    let mut cluster = Cluster::with(&pooled());
    for (name, (share, used)) in ["a", "b", "c"].into_iter().zip(state) {
        let quota = format!("ResourceQuota/team-{name}/tenancy");
        cluster.edit(&quota, &["spec", "hard", "pods"], share.to_string());
        cluster.edit(&quota, &["status", "used", "pods"], used.to_string());
    }
    cluster.run_quota_controller();
    cluster
}

/// Each namespace's share of pods.
fn shares(cluster: &Cluster) -> String {
    let quotas = cluster.of_kind(&Kind::RESOURCE_QUOTA);
    words::join(quotas.filter_map(|quota| quota.body()["spec"]["hard"]["pods"].as_str()), " ")
}
