//! Access that ends: `binding` blocks, with `tenancy reconcile` running.

use acceptance::{Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};
use tenancy_core::time::Timestamp;

use crate::config::config;
use crate::fixtures::{DEV_AND_PROD, admin_binding, owner, tenant};
use crate::platform::watcher::{Watcher, deploy, through_proxy};
use crate::protection::assert_denied;

const LATER: &str = "2999-01-01T00:00:00Z";
const INCIDENT: &str = "RoleBinding/TEAM-prod/tenancy-binding-incident.admin";

/// The group `sre` views everything for good, and is `admin` in production for now, as is a
/// contractor.
fn during_an_incident() -> String {
    let access = format!(
        r#"viewers {{ groups = ["sre"] }}
    binding {{
      name          = "incident"
      cluster_roles = ["admin"]
      groups        = ["sre"]
      users         = ["contractor"]
      namespaces    = ["prod"]
      expires       = "{LATER}"
    }}
    owners {{"#
    );
    let platform = format!(
        r#"binding {{
    name          = "audit"
    cluster_roles = ["view"]
    users         = ["auditor"]
    expires       = "{LATER}"
    selector {{ match_labels = {{ "tenancy.tf/kind" = "dev" }} }}
  }}
  protection {{
    allowed_subjects {{ users = ["prometheus"] }}
  }}"#
    );
    tenant(DEV_AND_PROD, "depends_on = [tenancy_integration_config.this]")
        .replace("owners {", &access)
        + &config(&platform)
}

fn it_ends_on_time_and_leaves_standing_access_alone(scene: &Scene) {
    let root = scene.applied(&during_an_incident());
    let [sre, contractor, auditor] = [("sam", &["sre"][..]), ("contractor", &[]), ("auditor", &[])]
        .map(|(user, groups)| scene.kube.as_user(user, groups));
    let rights = || {
        [
            sre.can("delete", "Pod/TEAM-prod/x"),
            contractor.can("delete", "Pod/TEAM-prod/x"),
            auditor.can("get", "Pod/TEAM-dev/x"),
            sre.can("get", "Pod/TEAM-prod/x"),
        ]
    };
    assert_eq!(rights(), [true; 4]);
    assert!(!contractor.can("get", "Pod/TEAM-dev/x") && !auditor.can("get", "Pod/TEAM-prod/x"));
    let for_good = admin_binding("User", "contractor");
    assert_denied(
        &contractor.dry_run("RoleBinding/TEAM-prod/mine", &for_good),
        "is outside the tenant",
    );
    let mut standing = admin_binding("Group", "sre");
    standing["subjects"] =
        json!([standing["subjects"][0], { "kind": "User", "name": "prometheus" }]);
    standing["roleRef"]["name"] = "view".into();
    owner(scene).create("RoleBinding/TEAM-prod/standing", standing);

    // The deadline comes while the tenant's quota is missing, which stops every repair, and after
    // the open connections have gone silent.
    deploy(scene, &root);
    let proxy = through_proxy(scene, &root);
    let watcher = Watcher::start(scene, &root);
    eventually("it led", || watcher.is("leader"));
    proxy.silence_open_connections();
    let soon = format!("{:.0}", Timestamp::now() + std::time::Duration::from_secs(8));
    root.edit(LATER, &soon).try_apply().exits(0);
    scene.kube.send("DELETE", "Quota/TEAM", "", &Value::Null);
    eventually("the access had ended", || rights() == [false, false, false, true]);
    assert!(Timestamp::now() >= soon.parse().unwrap(), "it ended early");
    assert_eq!(
        scene.kube.get("RoleBinding/TEAM-prod/standing")["subjects"].as_array().unwrap().len(),
        2
    );
    drop(watcher);
    scene.kube.send("DELETE", "Lease/tenancy-system/", "", &Value::Null);
    root.apply().never_says("open to outsiders");

    // Without reconcile running, one that has expired is drift.
    let mut expired = admin_binding("User", "contractor");
    expired["metadata"] = json!({
        "labels": { "tenancy.tf/tenant": "TEAM", "tenancy.tf/binding": "incident" },
        "annotations": { "tenancy.tf/expires": soon },
    });
    scene.kube.create(INCIDENT, expired);
    root.plan().shows_drift(INCIDENT, &format!("expired at {soon}"));
    scene
        .tenancy(&root, User::Planner, "reconcile --kubeconfig reconcile.kubeconfig")
        .exits(0)
        .says(&format!("repaired {INCIDENT}: expired at"));
}

on_one_cli!(; alone: it_ends_on_time_and_leaves_standing_access_alone);
