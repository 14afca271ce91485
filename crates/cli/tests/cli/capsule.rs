//! `tenancy convert` on Capsule's Tenants. An acceptance test applies what it prints.

use crate::convert::converts;

const EXAMPLE: &str = include_str!("../../../../examples/from-capsule/tenants.yaml");

fn tenant(spec: &str) -> String {
    format!(
        "apiVersion: capsule.clastix.io/v1beta2\nkind: Tenant\nmetadata: {{name: a}}\nspec:\n  {spec}\n"
    )
}

#[test]
fn every_field_of_the_example_has_a_counterpart() {
    let text = converts(
        EXAMPLE,
        0,
        &[
            r#"scope = "pool" hard = { pods = "40", "requests.cpu" = "8" }"#,
            r#"editors { service_accounts = ["ci/deployer"] }"#,
            r#"binding { name = "view" cluster_roles = ["view"] groups = ["auditors"] }"#,
            r#"without_tenant_prefix = ["payments-prod"] self_service { max = 3"#,
            r#"pod_priority_classes { allowed = ["", "batch"] }"#,
            r#"node_selector = { pool = ["payments"] }"#,
            r#"allowed_types = ["ClusterIP", "LoadBalancer", "ExternalName"] external_ips = ["192.0.2.10"]"#,
            "tenancy.tf/tenant: payments",
            "c.imagePullPolicy in ['Always']",
            "until the apply has adopted them",
        ],
    );
    assert!(!text.contains("no counterpart") && !text.contains("MTO"), "{text}");
}

#[test]
fn what_has_no_counterpart_is_named_and_a_mistake_is_an_error() {
    let spec = "storageClasses: {allowed: [a], matchLabels: {b: c}}
  podOptions: {additionalMetadata: {labels: {a: b}}}
  ingressOptions: {hostnameCollisionScope: Disabled}
  resourceQuotas: {items: [{hard: {pods: 1}}, {hard: {pods: 2}, scopes: [BestEffort]}]}";
    let text = converts(
        &(tenant(spec) + "status: {namespaces: [x]}"),
        0,
        &[
            "<stdin>:5: Tenant/a: spec.storageClasses.matchLabels: this has no counterpart",
            "spec.podOptions: this has no counterpart",
            "spec.resourceQuotas.items[1]: this has no counterpart",
            r#"without_tenant_prefix = ["x"]"#,
        ],
    );
    assert!(!text.contains("hostnameCollisionScope"), "{text}");
    converts(&tenant("cordoned: true"), 0, &["cordoned = true", "none of its namespaces"]);
    converts(&tenant("storageClases: {allowed: [a]}"), 1, &[r#"did you mean "storageClasses"?"#]);
    converts(&tenant("owners: [{kind: Robot, name: r}]"), 1, &["this is no User, Group or"]);
    converts(
        &tenant("serviceOptions: {externalIPs: {allowed: [10.0.0.0/8]}}"),
        1,
        &["list each one by itself"],
    );
    converts(&tenant("owners: []").replace("v1beta2", "v1beta1"), 2, &["only v1beta2 is read"]);
}
