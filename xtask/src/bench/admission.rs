//! How long the API server takes to admit a pod.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::cluster::{Cluster, OURS};
use super::measure::median;

/// The rules that [`OURS`] lacks.
const OTHER_RULES: &str = r#"
  runtime_classes { allowed = [""] }
  volumes {}
  gateways { allowed_classes = [] }
  scheduling {
    node_selector = { pool = ["own", "shared"] }
    tolerations   = ["shared-only"]
  }
  services {
    allowed_types  = ["ClusterIP"]
    node_ports     = false
    external_names = []
  }
  network {
    deny_node_ports = true
    deny_host_ports = true
  }
"#;

/// The time with the six guardrails of [`OURS`], and with every rule.
pub fn by_rules() -> Result<[Duration; 2]> {
    let every_rule = OURS.replace("  storage_classes", &format!("{OTHER_RULES}  storage_classes"));
    let clusters = [Cluster::new()?, Cluster::new()?];
    for (cluster, hcl) in clusters.iter().zip([OURS, &every_rule]) {
        cluster.root(hcl, "t", 1)?.apply()?;
    }
    of_a_pod(clusters.each_ref(), "t0-edit")
}

/// The time for a pod whose image is allowed, without exceptions and beside ten, and then for a pod that needs
/// the last of those.
pub fn by_exceptions() -> Result<[Duration; 3]> {
    let with_ten = |last: &str| {
        let registries = (1..10).map(|it| format!("r{it}.example.org")).chain([last.to_owned()]);
        let blocks = registries.enumerate().map(|(number, registry)| {
            format!(
                "  exception {{\n name = \"e{number}\"\n rule = \"image-registries\"\n \
                 values = [\"{registry}\"]\n expires = \"2999-01-01T00:00:00Z\"\n }}\n"
            )
        });
        OURS.replace("  storage_classes", &(blocks.collect::<String>() + "  storage_classes"))
    };
    let needed = with_ten("EXCEPTED").replace("ghcr.io", "quay.io").replace("EXCEPTED", "ghcr.io");
    let clusters = [Cluster::new()?, Cluster::new()?, Cluster::new()?];
    for (cluster, hcl) in clusters.iter().zip([OURS, &with_ten("quay.io"), &needed]) {
        cluster.root(hcl, "t", 1)?.apply()?;
    }
    of_a_pod(clusters.each_ref(), "t0-edit")
}

/// The median time that each of `clusters` takes to admit a pod of the tenant `t0`, from a user in
/// `group`. The requests alternate, so that other load on the machine slows all alike.
pub fn of_a_pod<const N: usize>(clusters: [&Cluster; N], group: &str) -> Result<[Duration; N]> {
    let pod = json!({
        "metadata": { "name": "app" },
        "spec": {
            "containers": [{ "name": "app", "image": "ghcr.io/app" }],
            "nodeSelector": { "pool": "shared" },
            "tolerations": [{ "key": "shared-only", "operator": "Exists" }],
        },
    });
    let editors = clusters.map(|cluster| {
        cluster
            .admin
            .clone()
            .with_header("impersonate-user", "dev")
            .with_header("impersonate-group", group)
    });
    let mut times = [const { Vec::new() }; N];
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
