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
        1,
        &[
            "error: <stdin>:5: Tenant/a: spec.storageClasses.matchLabels: this has no counterpart, so a restriction",
            "warning: <stdin>:6: Tenant/a: spec.podOptions: this has no counterpart",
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

fn other(kind: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: capsule.clastix.io/v1beta2, kind: {kind}, {rest}}}\n")
}

#[test]
fn owners_come_from_the_status_and_from_tenant_owners_too() {
    let status = "status:\n  owners:\n  - {kind: User, name: jo}\n  - {kind: Group, name: devs, clusterRoles: [edit]}";
    let expected = r#"owners { users = ["jo"] } editors { groups = ["devs"] }"#;
    converts(&(tenant("owners: [{kind: User, name: jo}]") + status), 0, &[expected]);

    let matching = tenant("permissions: {matchOwners: [{matchLabels: {of: a}}]}");
    converts(
        &matching,
        1,
        &["spec.permissions.matchOwners: the input has no TenantOwner that this picks"],
    );
    let owner = |label, name| {
        other(
            "TenantOwner",
            &format!(
                "metadata: {{name: {name}, labels: {{{label}}}}}, spec: {{kind: User, name: {name}}}"
            ),
        )
    };
    let owners =
        [owner("of: a", "al"), owner("projectcapsule.dev/tenant: a", "bo"), owner("of: b", "cy")];
    converts(
        &(matching + &owners.concat()),
        0,
        &[r#"owners { users = ["al", "bo"] }"#, "TenantOwner/cy: it is an owner of no Tenant"],
    );
}

#[test]
fn rules_for_all_namespaces_are_converted_and_any_other_is_an_error() {
    let rules = r#"rules:
  - quota: [{name: q, hard: {pods: "10", requests.cpu: "4"}}]
    permissions: {bindings: [{clusterRoleName: view, subjects: [{kind: Group, name: audit}]}]}
    enforce:
      action: allow
      workloads: {registries: [{exp: "ghcr.io/.*"}, {exp: '^quay\.io/acme/.*$'}]}
      services: {types: [ClusterIP]}"#;
    converts(
        &tenant(rules),
        0,
        &[
            r#"scope = "pool" hard = { pods = "10", "requests.cpu" = "4" }"#,
            r#"image_registries { allowed = ["ghcr.io", "quay.io/acme"] }"#,
            r#"allowed_types = ["ClusterIP"]"#,
            r#"cluster_roles = ["view"] groups = ["audit"]"#,
        ],
    );
    for (old, new, place) in [
        ("action: allow", "action: deny", "spec.rules[0].enforce"),
        ("ghcr.io/.*", "(ghcr|quay).io/.*", "spec.rules[0].enforce.workloads"),
        ("- quota:", "- namespaceSelector: {matchLabels: {a: b}}\n    quota:", "spec.rules"),
        ("rules:", "deviceClasses: {allowed: [gpu]}\n  rules:", "spec.deviceClasses"),
    ] {
        converts(
            &tenant(&rules.replace(old, new)),
            1,
            &[&format!("Tenant/a: {place}"), "a restriction or an owner is lost"],
        );
    }
}

#[test]
fn a_global_quota_for_one_tenant_lowers_its_pool_and_any_other_is_an_error() {
    let quota = |label: &str| {
        let spec = format!(
            "namespaceSelectors: [{{matchLabels: {{{label}}}}}], quota: {{hard: {{pods: 5, cpu: 900m}}}}"
        );
        other("GlobalResourceQuota", &format!("metadata: {{name: q}}, spec: {{{spec}}}"))
    };
    let own = tenant("resourceQuotas: {items: [{hard: {pods: 3, cpu: 1}}]}");
    let of_tenant = quota("capsule.clastix.io/tenant: a");
    converts(&format!("{own}{of_tenant}"), 0, &[r#"hard = { cpu = "900m", pods = "3" }"#]);
    let for_each = own.replace("{items", "{scope: Namespace, items");
    for input in [format!("{own}{}", quota("tier: gold")), for_each + &of_tenant] {
        converts(&input, 1, &["GlobalResourceQuota/q: this limit is lost"]);
    }
}
