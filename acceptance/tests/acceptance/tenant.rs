//! What applying a tenant creates: namespaces, metadata, sandboxes and access.

use acceptance::{Scene, User, on_both_clis, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV, QUOTA, admin_binding, owner, pod, team, tenant};

const FULL: &str = r#"
resource "tenancy_tenant" "team" {
  name        = "TEAM"
  quota       = tenancy_quota.small.name
  description = "Payments"
  access_control {
    owners { users = ["Jo.Li@corp.example"] }
    editors {
      groups           = ["TEAM-devs"]
      service_accounts = ["ci/deployer"]
    }
    viewers { groups = ["TEAM-audit"] }
  }
  namespaces {
    with_tenant_prefix    = ["dev", "prod"]
    without_tenant_prefix = ["ledger-TEAM"]
    sandboxes {
      enabled       = true
      group_members = { TEAM-devs = ["dev@example.org"] }
    }
    metadata {
      common { labels = { tier = "any", team = "payments" } }
      sandbox {
        labels      = { tier = "play", user = "{{ TENANT.USERNAME }}" }
        annotations = { user = "{{TENANT.USERNAME}}" }
      }
      specific {
        namespaces = ["prod", "ledger-TEAM"]
        labels     = { tier = "prod" }
      }
      specific {
        namespaces = ["TEAM-dev-example-sandbox"]
        labels     = { tier = "special" }
      }
    }
  }
}
output "namespaces" { value = tenancy_tenant.team.namespace_names }
output "sandboxes" { value = tenancy_tenant.team.sandbox_names }
"#;
const JO: &str = "TEAM-jo-li-corp-sandbox";

fn namespaces_get_their_metadata_in_order_of_precedence(scene: &Scene) {
    let root = scene.root();
    root.write(&format!("{QUOTA}{FULL}"))
        .plan()
        .says(r#"+ "TEAM-prod","#)
        .says(&format!(r#"+ "{JO}","#));
    root.apply();

    assert_eq!(root.output("namespaces"), json!(["ledger-TEAM", "TEAM-dev", "TEAM-prod"]));
    assert_eq!(root.output("sandboxes"), json!(["TEAM-dev-example-sandbox", JO]));
    for (namespace, kind, tier) in [
        ("TEAM-dev", "dev", "any"),
        ("TEAM-prod", "prod", "prod"),
        ("ledger-TEAM", "ledger-TEAM", "prod"),
        (JO, "sandbox", "play"),
        ("TEAM-dev-example-sandbox", "sandbox", "special"),
    ] {
        let labels = scene.kube.labels(&format!("Namespace/{namespace}"));
        let found =
            ["tenancy.tf/tenant", "tenancy.tf/kind", "tier", "team"].map(|key| &labels[key]);
        assert_eq!(found, ["TEAM", kind, tier, "payments"]);
    }
    let sandbox = &scene.kube.get(&format!("Namespace/{JO}"))["metadata"];
    assert_eq!(sandbox["labels"]["user"], "Jo.Li-corp.example");
    assert_eq!(sandbox["annotations"]["user"], "Jo.Li@corp.example");
    assert_eq!(scene.kube.get("Tenant/TEAM")["spec"]["desc"], "Payments");
}

fn each_role_can_do_its_part_and_no_more(scene: &Scene) {
    let root = scene.applied(&format!("{QUOTA}{FULL}"));
    let jo = scene.kube.as_user("Jo.Li@corp.example", &[]);
    let dev = scene.kube.as_user("dev@example.org", &["TEAM-devs"]);
    let ci = scene.kube.as_user("system:serviceaccount:ci:deployer", &[]);
    let auditor = scene.kube.as_user("someone", &["TEAM-audit"]);
    let outsider = scene.kube.as_user("outsider", &[]);
    let rights = |namespace: &str| {
        let asked = [("create", "RoleBinding"), ("create", "Deployment"), ("list", "Pod")];
        let count = |client: &&acceptance::Kube| {
            asked
                .iter()
                .filter(|(verb, kind)| client.can(verb, &format!("{kind}/{namespace}/")))
                .count()
        };
        [&jo, &dev, &ci, &auditor, &outsider].iter().map(count).collect::<Vec<_>>()
    };
    assert_eq!(rights("TEAM-prod"), [3, 2, 2, 1, 0]);
    assert_eq!(rights(JO), [3, 1, 1, 1, 0]);
    assert_eq!(rights("TEAM-dev-example-sandbox"), [1, 2, 1, 1, 0]);
    assert_eq!(rights("default"), [0; 5]);
    assert!(!jo.can("update", "ResourceQuota/TEAM-prod/tenancy"));
    assert!(!jo.can("delete", "Namespace/TEAM-prod"));

    root.edit("enabled       = true", "enabled = true\nprivate = true").apply();
    assert_eq!(rights(JO), [3, 0, 0, 0, 0]);
}

fn a_change_of_members_really_changes_access(scene: &Scene) {
    let root = scene.applied(&team());
    let owner = owner(scene);
    let uid = scene.kube.uid("Namespace/TEAM-dev");
    owner.create("RoleBinding/TEAM-dev/mine", admin_binding("User", "owner@example.org"));

    root.edit("owners {", "editors {").apply().says("0 added, 1 changed, 0 destroyed");
    assert!(owner.can("create", "Deployment/TEAM-dev/"));
    assert!(!owner.can("create", "RoleBinding/TEAM-dev/"), "what they gave themselves goes too");

    root.edit(r#"["owner@example.org"]"#, "[]").apply();
    assert!(!owner.can("list", "Pod/TEAM-dev/"));
    assert_eq!(scene.kube.names("RoleBinding/TEAM-dev/", "tenancy.tf/tenant"), [""; 0]);
    assert_eq!(scene.kube.uid("Namespace/TEAM-dev"), uid);
}

fn an_apply_without_changes_writes_nothing(scene: &Scene) {
    let root = scene.applied(&team());
    let versions = || {
        let objects = [
            "Tenant/TEAM",
            "Quota/TEAM",
            "Namespace/TEAM-dev",
            "ResourceQuota/TEAM-dev/tenancy",
            "LimitRange/TEAM-dev/tenancy",
            "NetworkPolicy/TEAM-dev/tenancy-isolation",
            "RoleBinding/TEAM-dev/tenancy-owner-admin",
        ];
        objects.map(|id| scene.kube.get(id)["metadata"]["resourceVersion"].take())
    };
    acceptance::eventually("the quota had a status", || {
        scene.kube.get("ResourceQuota/TEAM-dev/tenancy")["status"]["used"].is_object()
    });
    let before = versions();
    let proxy = scene.proxy_for(&root);
    root.apply();
    assert_eq!(versions(), before);
    assert!(proxy.take_seen().iter().all(|request| request.method == "GET"));

    root.edit("name  = \"TEAM\"", "name = \"TEAM\"\ndescription = \"new\"").apply();
    assert_eq!(versions()[1..], before[1..], "only the record has changed");
}

fn pod_security_is_enforced_unless_the_tenant_says_otherwise(scene: &Scene) {
    let root = scene.applied(&team());
    let mut escape = pod("nginx");
    escape["spec"]["volumes"] = json!([{ "name": "node", "hostPath": { "path": "/" } }]);
    let reply = owner(scene).dry_run("Pod/TEAM-dev/escape", &escape);
    assert!(reply.message().contains(r#"violates PodSecurity "baseline:latest""#), "{reply:?}");

    let level = "metadata {\n \
                 common { labels = { \"pod-security.kubernetes.io/enforce\" = \"privileged\" } }\n\
                 }";
    root.write(&tenant(&format!("{DEV}\n{level}"), "")).apply();
    acceptance::eventually("the pod was admitted", || {
        owner(scene).dry_run("Pod/TEAM-dev/escape", &escape).is_ok()
    });
}

fn sandboxes_need_distinct_names_and_known_users(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant("sandboxes {\n enabled = true\n}", ""));
    root.edit(
        r#"users = ["owner@example.org"] }"#,
        "\nusers = [\"jo@a.org\", \"jo@a.com\"]\ngroups = [\"devs\"]\n}",
    );
    root.plan().fails_with(&[
        "jo@a.com and jo@a.org would share the sandbox TEAM-jo-a-sandbox",
        "sandboxes.names",
    ]);

    let applied =
        root.edit("enabled = true", "enabled = true\nnames = { \"jo@a.com\" = \"jo2\" }").apply();
    applied.warns(&["Tenant TEAM", "nobody in devs gets a sandbox", "group_members"]);
    assert_eq!(
        scene.kube.names("Namespace", "tenancy.tf/tenant=TEAM"),
        ["TEAM-jo-a-sandbox", "TEAM-jo2-sandbox"]
    );
}

fn the_plan_role_cannot_write_or_read_secrets(scene: &Scene) {
    let planner = scene.kube.as_user(User::Planner.name(), &[]);
    assert!(!planner.can("get", "Secret/tenancy-system/any"));
    let role = scene.kube.get("ClusterRole/tenancy-plan");
    for rule in role["rules"].as_array().unwrap() {
        let reads = |verb: &Value| ["get", "list", "watch"].iter().any(|it| verb == it);
        assert!(rule["verbs"].as_array().unwrap().iter().all(reads), "{rule}");
    }
    for name in ["tenancy-plan", "tenancy-apply"] {
        let labels: Value = scene.kube.labels(&format!("ClusterRole/{name}"));
        assert_eq!(labels, json!({ "tenancy.tf/shared": "true" }), "it aggregates into nothing");
    }
}

on_both_clis!(; slow_on_terraform: an_apply_without_changes_writes_nothing);
on_one_cli!(
    namespaces_get_their_metadata_in_order_of_precedence,
    a_change_of_members_really_changes_access,
    each_role_can_do_its_part_and_no_more,
    pod_security_is_enforced_unless_the_tenant_says_otherwise,
    sandboxes_need_distinct_names_and_known_users,
    the_plan_role_cannot_write_or_read_secrets,
);
