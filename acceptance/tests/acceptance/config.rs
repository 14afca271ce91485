//! `tenancy_integration_config`. A cluster has one, so each test has its own control plane.

use acceptance::{Scene, eventually, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV, DEV_AND_PROD, admin_binding, other_tenant, owner, pod, team, tenant};
use crate::import::import_block;
use crate::network::admits;
use crate::protection::{assert_denied, ingress_from, with_every_verb};

pub fn config(body: &str) -> String {
    format!("resource \"tenancy_integration_config\" \"this\" {{\n{body}\n}}\n")
}

fn a_change_reaches_every_tenant_in_that_apply(scene: &Scene) {
    let more =
        "sandboxes { enabled = true }\nmetadata {\n common { labels = { cost = \"tenant\" } }\n}";
    let tenants = scene.applied(&tenant(
        &format!("{DEV_AND_PROD}\n{more}"),
        r#"image_registries { allowed = ["ghcr.io"] }"#,
    ));
    let hcl = config(
        r#"
  tenant_roles {
    default { owner = ["edit"] }
    custom {
      selector { match_labels = { "tenancy.tf/kind" = "prod" } }
      owner = ["view"]
    }
    custom {
      selector {
        match_expressions {
          key      = "tenancy.tf/kind"
          operator = "In"
          values   = ["prod"]
        }
      }
      owner = ["system:basic-user"]
    }
  }
  metadata {
    namespaces { labels = { cost = "platform", region = "eu" } }
    sandboxes { annotations = { user = "{{ TENANT.USERNAME }}" } }
  }
  pod_security {
    warn    = "restricted"
    version = "v1.30"
  }
  network {
    allow_cidrs     = ["10.0.0.0/8"]
    deny_node_ports = true
  }
  enforcement = "warn""#,
    );
    let root = scene.root();
    let owner = owner(scene);
    root.write(&hcl).plan().warns(&["IntegrationConfig/cluster reaches 1 tenant and 3 namespaces"]);
    root.apply();
    tenants.plans_nothing();

    assert!(owner.can("create", "Pod/TEAM-dev/") && !owner.can("create", "RoleBinding/TEAM-dev/"));
    assert_eq!(
        scene.kube.names("RoleBinding/TEAM-prod/", ""),
        ["tenancy-owner-system:basic-user", "tenancy-owner-view"]
    );
    let labels = scene.kube.labels("Namespace/TEAM-dev");
    let found = [
        "cost",
        "region",
        "pod-security.kubernetes.io/warn",
        "pod-security.kubernetes.io/enforce-version",
    ];
    assert_eq!(found.map(|key| &labels[key]), ["tenant", "eu", "restricted", "v1.30"]);
    assert_eq!(
        scene.kube.get("Namespace/TEAM-owner-example-sandbox")["metadata"]["annotations"]["user"],
        "owner@example.org"
    );
    assert!(admits(scene, "TEAM-dev", "Ingress", "10.0.0.0/8"));
    assert!(
        owner
            .dry_run("Pod/TEAM-dev/x", &pod("nginx"))
            .warnings
            .concat()
            .contains("does not allow the image")
    );
    let node_port = json!({ "spec": { "type": "NodePort", "ports": [{ "port": 80 }] } });
    assert_denied(&owner.dry_run("Service/TEAM-dev/x", &node_port), "the service type");

    let imported = scene.root();
    imported
        .write(&(hcl + &import_block("tenancy_integration_config.this", "cluster")))
        .apply()
        .says("1 imported, 0 added, 0 changed");
    root.destroy().warns(&["IntegrationConfig/cluster is retired", "Tenant/TEAM"]);
    tenants.plans_nothing();
    tenants.destroy();
    assert_eq!(scene.kube.find("IntegrationConfig/cluster"), None);
}

fn the_platform_bounds_what_tenants_and_quotas_ask_for(scene: &Scene) {
    let tenants = scene.applied(&team());
    let root = scene.root();
    let rules =
        "reserved_namespaces = [\"-secret$\"]\nquota_valid_range {\n start = 1\n end = 10\n}";
    root.write(&config(rules))
        .apply()
        .warns(&["Quota/TEAM is out of range", "pods is 50, and the most is 10"]);

    tenants
        .edit("pods = 50", "pods = 11")
        .try_apply()
        .fails_with(&["outside the integration config's `quota_valid_range`"]);
    tenants.edit("pods = 11", "pods = 10").edit("\"dev\"", "\"dev\", \"secret\"");
    tenants
        .try_apply()
        .fails_with(&["cannot have namespace TEAM-secret", "keeps for the platform"]);
    assert_eq!(scene.kube.find("Namespace/TEAM-secret"), None);

    root.write(&config("privileged { namespaces = [\"-dev$\"] }"));
    root.try_apply()
        .fails_with(&["tenant TEAM cannot have namespace TEAM-dev", "narrow the expression"]);
}

fn the_privileged_pass_the_protection_policy_unless_they_are_denied(scene: &Scene) {
    let _tenants = scene.applied(&team());
    let rules = r#"
  privileged {
    users            = ["CN=ops,O=corp", "^sre-"]
    groups           = ["^oncall-[a-z]+$"]
    service_accounts = ["tools/backup"]
    namespaces       = ["^platform-", "-system$"]
  }
  namespace_access_policy {
    deny { users = ["sre-intern"] }
  }"#;
    let root = scene.applied(&config(rules));
    let mut everyone = admin_binding("Group", "system:authenticated");
    everyone["roleRef"]["name"] = "edit".into();
    scene.kube.create("ClusterRoleBinding/everyone", everyone);
    eventually("the authorizer knew the binding", || {
        scene.kube.as_user("anyone", &[]).can("delete", "NetworkPolicy/TEAM-dev/")
    });
    let remove = |user: &str, group: &str| {
        let policy = "NetworkPolicy/TEAM-dev/tenancy-isolation";
        scene.kube.as_user(user, &[group]).send("DELETE", policy, "?dryRun=All", &Value::Null)
    };
    for (user, group) in [
        ("CN=ops,O=corp", "x"),
        ("sre-kim", "x"),
        ("kim", "oncall-eu"),
        ("system:serviceaccount:tools:backup", "x"),
        ("system:serviceaccount:platform-mesh:any", "x"),
        ("system:serviceaccount:tenancy-system:any", "x"),
    ] {
        assert!(remove(user, group).is_ok(), "{user}");
    }
    for (user, group) in [
        ("CN=ops", "x"),
        ("kim", "oncall-1"),
        ("system:serviceaccount:tools:backup2", "x"),
        ("system:serviceaccount:tenancy-system:deployer-TEAM", "oncall-eu"),
        ("sre-intern", "system:masters"),
    ] {
        assert_denied(&remove(user, group), "is the platform's");
    }
    let label = json!({ "metadata": { "labels": { "any": "thing" } } });
    let intern = with_every_verb(scene, "sre-intern", &["namespaces"]);
    assert_denied(
        &intern.send("PATCH", "Namespace/TEAM-dev", "", &label),
        "namespace_access_policy",
    );

    root.edit("users = [\"sre-intern\"]", "groups = [\"ci\"]").plan().exits(2);
    root.try_apply().fails_with(&["would deny applier, who is running this"]);
    assert!(scene.kube.get("IntegrationConfig/cluster")["spec"].to_string().contains("sre-intern"));
}

fn foreign_objects_can_be_removed_or_allowed(scene: &Scene) {
    let tenants = scene.applied(&(team() + &other_tenant("TEAM-b", DEV)));
    let root = scene.applied(&config("foreign_objects = \"remove\""));
    let open = ingress_from(&json!({ "namespaceSelector": {} }));
    let guest = admin_binding("User", "eve");
    let make = |by: &acceptance::Kube| {
        by.create("NetworkPolicy/TEAM-dev/open", open.clone());
        by.create("RoleBinding/TEAM-dev/guest", guest.clone());
    };
    make(&scene.kube);
    tenants
        .plan()
        .shows_drift("NetworkPolicy/TEAM-dev/open", "lets in every tenant")
        .shows_drift("RoleBinding/TEAM-dev/guest", "User eve");
    tenants.apply();
    assert!(!admits(scene, "TEAM-dev", "Ingress", "TEAM-b-dev"));
    eventually("the guest had no access", || {
        !scene.kube.as_user("eve", &[]).can("list", "Pod/TEAM-dev/")
    });

    let allow =
        "protection {\n allow_outsider_bindings = true\n allow_open_network_policies = true\n}";
    root.write(&config(allow)).apply();
    make(&owner(scene));
    tenants.plan().exits(0).never_says("open to outsiders");
}

on_one_cli!(
    ; alone: a_change_reaches_every_tenant_in_that_apply,
    the_privileged_pass_the_protection_policy_unless_they_are_denied,
    the_platform_bounds_what_tenants_and_quotas_ask_for,
    foreign_objects_can_be_removed_or_allowed,
);
