//! What the guardrails' arguments may be, and what a tenant gets by them. The acceptance tests
//! compare the verdicts with the API server's.

use serde_json::{Value, json};
use tenancy_core::guardrail::{ClusterDefaults, JudgedKind, Reservations, evaluate};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::resolve::{Inherited, TenantRules};

use crate::errors;
use crate::simulation::assert_contains;

fn tenant(block: &str, arguments: Value) -> Value {
    let mut tenant = json!({ "name": "team", "quota": "small" });
    tenant[block] = arguments;
    tenant
}

#[track_caller]
fn assert_refused(block: &str, arguments: Value, reason: &str) {
    assert_contains(&errors::<Tenant>(&tenant(block, arguments)), reason);
}

#[test]
fn a_path_in_a_registry_is_a_plain_repository() {
    for (entry, reason) in [
        ("ghcr.io/acme/", r#"write "ghcr.io/acme""#),
        ("ghcr.io/acme/*", r#"write "ghcr.io/acme""#),
        ("ghcr.io/acme/app:1", "without a tag, digest or wildcard"),
        ("ghcr.io/Acme", "in lower case"),
        ("ghcr.io/a,b", "is not a path such as"),
        ("ghcr.io/../a", "is not a path such as"),
        ("/acme", "is not a path such as"),
        ("/", "is not a path such as"),
        ("bitnami/redis", "would be a path on the default registry"),
        ("ghcr.io/1/2/3/4/5/6/7/8/9", "more than 8 segments"),
    ] {
        assert_refused("image_registries", json!({ "allowed": [entry] }), reason);
    }
}

#[test]
fn only_what_the_first_release_cannot_read_raises_the_revision() {
    let revision = |block, arguments| Tenant::revision_for(&tenant(block, arguments));
    assert_eq!(revision("image_registries", json!({ "allowed": ["ghcr.io"] })), 1);
    assert_eq!(revision("image_registries", json!({ "allowed": ["ghcr.io/acme"] })), 2);
    assert_eq!(revision("runtime_classes", json!({})), 2);
}

#[test]
fn services_takes_single_addresses_and_no_contradiction() {
    for (arguments, reason) in [
        (json!({ "external_ips": ["192.0.2.0/24"] }), "list each one by itself"),
        (json!({ "external_names": ["a,b"] }), "is not a DNS name"),
        (json!({ "allowed_types": ["ClusterIp"] }), r#"did you mean "ClusterIP"?"#),
        (json!({ "allowed_types": ["NodePort"], "node_ports": false }), "remove one of the two"),
    ] {
        assert_refused("services", arguments, reason);
    }
}

#[test]
fn a_node_label_needs_a_value_and_neither_can_hold_a_separator() {
    for (arguments, reason) in [
        (json!({ "node_selector": { "pool": [] } }), "pool has no value"),
        (json!({ "node_selector": { "pool": ["a,b"] } }), "is not a label value"),
        (json!({ "node_selector": { "a=b": ["c"] } }), "\"a=b\" is not"),
        (json!({ "tolerations": [""] }), "\"\" is not"),
    ] {
        assert_refused("scheduling", arguments, reason);
    }
}

#[test]
fn a_parent_has_a_namespace() {
    for (parent, reason) in [
        ("edge", "lacks a namespace"),
        ("*/edge", "is not a DNS label"),
        ("platform/a,b", "is not a DNS name"),
    ] {
        assert_refused("gateways", json!({ "allowed_parents": [parent] }), reason);
    }
}

#[test]
fn a_verdict_without_a_cluster_knows_the_tenants_own_gateways() {
    let mut document = tenant("gateways", json!({}));
    document["namespaces"] = json!({ "without_tenant_prefix": ["ledger"] });
    let rules = TenantRules::of_document(&document, &Inherited::default()).unwrap().own;
    let parents = ["ledger", "team-x"].map(|it| json!({ "namespace": it, "name": "edge" }));
    let route = json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "HTTPRoute",
        "spec": { "parentRefs": parents },
    });
    let violations = evaluate(&rules, &route, None, &ClusterDefaults::default()).unwrap();
    assert_eq!(violations.iter().map(|it| &it.value).collect::<Vec<_>>(), ["team-x/edge"]);

    let in_team_x = ClusterDefaults { namespace: Some("team-x".into()), ..Default::default() };
    assert_eq!(evaluate(&rules, &route, None, &in_team_x), Ok(Vec::new()));
}

#[test]
fn a_count_of_pods_in_quotes_is_unreadable() {
    let document = tenant("description", json!("any"));
    let rules = TenantRules::of_document(&document, &Inherited::default()).unwrap().own;
    for (api_version, kind, spec, field) in [
        ("apps/v1", "Deployment", json!({ "replicas": "2" }), "spec.replicas"),
        ("batch/v1", "Job", json!({ "completions": "2" }), "spec.completions"),
        (
            "batch/v1",
            "CronJob",
            json!({ "jobTemplate": { "spec": { "parallelism": "2" } } }),
            "parallelism",
        ),
    ] {
        let object = json!({ "apiVersion": api_version, "kind": kind, "spec": spec });
        let error = evaluate(&rules, &object, None, &ClusterDefaults::default()).unwrap_err();
        assert_contains(&error.to_string(), &format!("{field}: expected a whole number"));
    }
}

#[test]
fn other_projects_kinds_are_not_taken_for_judged_ones() {
    for (api_version, kind) in [
        ("networking.istio.io/v1", "Gateway"),
        ("gateway.solo.io/v1", "Gateway"),
        ("kustomize.config.k8s.io/v1beta1", "Kustomization"),
        ("helm.fluxcd.io/v1", "HelmRelease"),
        ("consul.hashicorp.com/v1alpha1", "TCPRoute"),
        ("gateway.networking.k8s.io/v1", "GatewayClass"),
        ("gateway.networking.x-k8s.io/v1alpha1", "XListenerSet"),
    ] {
        assert_eq!(
            JudgedKind::from_object(&json!({ "apiVersion": api_version, "kind": kind })),
            Ok(None)
        );
    }
}

/// The rules that refuse a member of the tenant in `document` the `object`, beside the `others`.
fn refusing(document: &Value, others: &[Value], object: &Value) -> Vec<&'static str> {
    let rules = TenantRules::of_document(document, &Inherited::default()).unwrap().own;
    let reservations =
        others.iter().chain([document]).map(|it| Reservations::of_tenant(it).unwrap()).collect();
    let defaults = ClusterDefaults { reservations, ..ClusterDefaults::default() };
    evaluate(&rules, object, None, &defaults).unwrap().iter().map(|it| it.rule.id).collect()
}

pub fn pod(mut spec: Value) -> Value {
    spec["containers"] = json!([{ "image": "a" }]);
    json!({ "apiVersion": "v1", "kind": "Pod", "spec": spec })
}

pub fn ingress(host: &str) -> Value {
    let spec = json!({ "rules": [{ "host": host }] });
    json!({ "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "spec": spec })
}

#[test]
fn a_default_holds_wherever_the_stricter_rule_does_not_deny() {
    let critical = pod(json!({ "priorityClassName": "system-cluster-critical" }));
    let mut document = tenant("pod_priority_classes", json!({}));
    assert_eq!(refusing(&document, &[], &critical), ["system-priority-classes"]);
    document["pod_priority_classes"]["allowed"] = json!([""]);
    assert_eq!(refusing(&document, &[], &critical), ["priority-classes"]);
    document["enforcement"] = "warn".into();
    assert_eq!(
        refusing(&document, &[], &critical),
        ["priority-classes", "system-priority-classes"]
    );
    document["pod_priority_classes"]["allowed"] = json!(["system-cluster-critical"]);
    assert_eq!(refusing(&document, &[], &critical), [""; 0]);
}

#[test]
fn a_tenant_is_kept_only_from_the_hosts_that_others_name() {
    let other = |block| [json!({ "name": "other", "host_validation_config": block })];
    let mut own = tenant("namespaces", json!({ "with_tenant_prefix": ["dev", "prod"] }));
    own["environment"] = json!([{
        "name": "prod",
        "namespaces": ["prod"],
        "host_validation_config": { "allowed": ["own.example.org"] },
    }]);
    for (block, host, is_refused) in [
        (json!({ "allowed": ["a.example.org"] }), "a.example.org", true),
        (json!({ "allowed": ["a.example.org"] }), "*.example.org", true),
        (json!({ "allowed": ["a.example.org"] }), "own.example.org", false),
        (json!({ "allowed": ["a.example.net"] }), "*.example.org", false),
        (json!({ "allowed": ["*.example.net"] }), "a.b.example.net", true),
        (json!({ "allowed": ["*.example.net"] }), "a.bexample.net", false),
        (json!({ "allowed": [""] }), "", false),
        (json!({ "allowed_regex": r"^\w+\.example\.net$" }), "a.example.net", true),
        (json!({ "allowed_regex": "^.*$" }), "a.example.net", false),
    ] {
        let expected = if is_refused { vec!["reserved-hosts"] } else { Vec::new() };
        assert_eq!(refusing(&own, &other(block), &ingress(host)), expected, "{host}");
    }
    let shared = json!({ "allowed": ["a.example.org"] });
    let mut own = tenant("host_validation_config", shared.clone());
    own["enforcement"] = "warn".into();
    assert_eq!(refusing(&own, &other(shared), &ingress("a.example.org")), [""; 0]);
}

#[test]
fn only_a_tenant_with_a_pool_reserves_its_taints() {
    let tolerating = pod(json!({ "tolerations": [{ "key": "spot" }] }));
    let own = tenant("description", json!("no rules"));
    let mut other = json!({ "name": "other", "scheduling": { "tolerations": ["spot"] } });
    assert_eq!(refusing(&own, &[other.clone()], &tolerating), [""; 0]);
    other["scheduling"]["node_selector"] = json!({ "pool": ["other"] });
    assert_eq!(refusing(&own, &[other], &tolerating), ["reserved-tolerations"]);
}
