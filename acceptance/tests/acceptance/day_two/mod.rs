//! What a platform team does with a cluster that runs. These share one integration config, and so one
//! control plane of their own.

mod reconcile;
mod reports;

use std::time::{SystemTime, UNIX_EPOCH};

use acceptance::{Scene, slow};
use serde_json::json;

use crate::fixtures::{DEV_AND_PROD, other_tenant, tenant};
use crate::hibernation::{has_pods, run_one};

const PLATFORM: &str = r#"
resource "tenancy_integration_config" "this" {
  member_discovery = true
  prices {
    currency = "EUR"
    monthly  = { cpu = 20, memory = 3 }
  }
}
"#;

/// It is night in `dev`, for hours to come.
fn team() -> String {
    let hour = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 3600;
    let [sleep, wake] = [hour - 1, hour + 3].map(|it| it % 24);
    let more = format!(
        r#"
  image_registries {{ allowed = ["", "ghcr.io"] }}
  environment {{
    name       = "dev"
    namespaces = ["dev"]
    labels     = {{ cost-centre = "4711" }}
    access_control {{
      editors {{ groups = ["interns"] }}
    }}
    hibernation {{
      sleep = "0 {sleep} * * *"
      wake  = "0 {wake} * * *"
    }}
  }}"#
    );
    let oncall = "binding {\nname = \"oncall\"\ncluster_roles = [\"edit\"]\ngroups = [\"sre\"]\nexpires = \"2999-01-01T00:00:00Z\"\n}\nowners {";
    tenant(DEV_AND_PROD, &more).replace("owners {", oncall)
}

fn reports_schedules_and_metrics(scene: &Scene) {
    let other = other_tenant("search", r#"with_tenant_prefix = ["dev"]"#)
        .replace("\"TEAM\"", "tenancy_quota.small.name");
    let root = scene.applied(&[PLATFORM, &team(), &other].concat());
    run_one(scene, "Deployment/TEAM-dev/web");
    let container = json!({ "name": "a", "image": "a", "resources": { "requests": { "cpu": "2", "memory": "2Gi" } } });
    scene.kube.create("Pod/TEAM-prod/big", json!({ "spec": { "containers": [container] } }));
    has_pods(scene, "TEAM-dev", 1);

    reports::status(scene, &root);
    reports::cost(scene, &root);
    reports::access(scene, &root);
    reports::mine(scene, &root);
    reconcile::follows_schedules_and_serves_metrics(scene, &root);
    reports::a_deleted_namespace_is_not_uncapped(scene, &root);
}

slow!(; alone: reports_schedules_and_metrics);
