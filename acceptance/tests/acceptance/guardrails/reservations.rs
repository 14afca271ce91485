//! A tenant without rules of its own is kept from the hosts and taints that others list.

use acceptance::{Kube, Scene, User, on_one_cli};
use serde_json::{Value, json};

use super::defaults::tolerating;
use super::workload;
use crate::fixtures::{DEV, admin_binding, kubeconfig_as, other_tenant, owner, team};
use crate::protection::assert_denied;

const POLICY: &str = "ValidatingAdmissionPolicy/tenancy-reservations";
const TAKEN: &str = "it overlaps with the hosts that another tenant lists";

fn ingress(host: &str) -> Value {
    json!({ "spec": { "rules": [{ "host": host }] } })
}

fn a_later_tenant_of_another_state_reserves_them_until_it_goes(scene: &Scene) {
    let first = scene.applied(&team());
    let owner = owner(scene);
    owner.create("Ingress/TEAM-dev/from-before", ingress("pay.TEAM.org"));
    let namespace = scene.kube.get("Namespace/TEAM-dev");

    // So many long hosts do not fit into one expression.
    let rules = r#"host_validation_config {
    allowed       = ["pay.TEAM.org", "*.shop.TEAM.org"]
    allowed_regex = "^[a-z]+\\.api\\.TEAM\\.org$"
  }
  environment {
    name       = "dev"
    namespaces = ["dev"]
    host_validation_config { allowed = formatlist("a.LONG.h%d.TEAM.org", range(100)) }
  }
  scheduling {
    node_selector = { pool = ["b"] }
    tolerations   = ["TEAM-b-only"]
  }
  namespaces {"#;
    let long = vec!["x".repeat(63); 3].join(".");
    let other = scene.root();
    other
        .write(&other_tenant("TEAM-b", DEV))
        .edit("namespaces {", &rules.replace("LONG", &long))
        .apply();
    assert_eq!(scene.kube.get("Namespace/TEAM-dev"), namespace);

    let publish = |host: &str| owner.dry_run("Ingress/TEAM-dev/x", &ingress(host));
    for host in
        ["pay", "*", "a.shop", "v.api", "*.api", &format!("a.{long}.h0"), &format!("a.{long}.h99")]
    {
        assert_denied(&publish(&format!("{host}.TEAM.org")), TAKEN);
    }
    for host in ["own.TEAM.org", "shop.TEAM.org", "*.pay.TEAM.org", ""] {
        assert!(publish(host).is_ok(), "{host}");
    }
    let in_their_pool = workload("Deployment", tolerating("TEAM-b-only"));
    assert_denied(&owner.dry_run("Deployment/TEAM-dev/x", &in_their_pool), "for its node pool");
    owner.patch("Ingress/TEAM-dev/from-before", json!({ "metadata": { "labels": { "a": "b" } } }));

    first.file("x.json", &Kube::object("Ingress/TEAM-dev/x", ingress("pay.TEAM.org")).to_string());
    first.file("records.yaml", &scene.kubectl(&first, "get tenants TEAM TEAM-b -o yaml").stdout);
    scene.kube.create("RoleBinding/TEAM-dev/guest", admin_binding("User", "guest"));
    for user in ["owner@example.org", "guest"] {
        kubeconfig_as(scene, &first, user, user);
    }
    for (source, code, reason) in [
        ("--tenant records.yaml", 1, TAKEN),
        ("--cluster --kubeconfig owner@example.org", 1, TAKEN),
        ("--cluster --kubeconfig guest", 2, "you may not get the ValidatingAdmissionPolicy"),
    ] {
        let command = format!("check --only guardrails -n TEAM-dev {source} x.json");
        scene.tenancy(&first, User::Admin, &command).exits(code).says(reason);
    }

    let mut variables = scene.kube.get(POLICY)["spec"]["variables"].to_string();
    variables = variables.replace("host:pay.", "host:paz.");
    let variables: Value = variables.parse().unwrap();
    scene.kube.patch(POLICY, json!({ "spec": { "variables": variables } }));
    other.plan().shows_drift(POLICY, "does not have the hosts and taints that Tenant/TEAM-b lists");
    other.apply();
    assert_denied(&publish("pay.TEAM.org"), TAKEN);

    other.destroy();
    assert!(publish("pay.TEAM.org").is_ok());
}

on_one_cli!(; alone: a_later_tenant_of_another_state_reserves_them_until_it_goes);
