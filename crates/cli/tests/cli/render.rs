//! What `tenancy render` refuses. The acceptance tests compare what it prints with a real apply.

use crate::{assert_ends, tenancy};

fn record(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: tenancy.tf/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

#[test]
fn no_record_is_dropped_silently() {
    let tenant = |name, listed| {
        record(
            "Tenant",
            name,
            &format!("{{quota: q, namespaces: {{withTenantPrefix: [{listed}]}}}}"),
        )
    };
    let render = |more: &str| {
        tenancy(&[], "render", &(record("Quota", "q", "{}") + &tenant("a", "b-c") + more))
    };
    assert_ends(&render(&tenant("a", "b-c")), 0, "name: a-b-c");
    for (more, error) in [
        (tenant("a", "d"), "Tenant/a differs from an earlier Tenant/a"),
        (tenant("a-b", "c"), "the tenants a and a-b both have the namespace a-b-c"),
        (tenant("b", "c").replace("/v1", "/v1beta3"), r#"no "Tenant" of tenancy.tf/v1beta3"#),
        (record("Integrationconfig", "cluster", "{}"), r#"there is no "Integrationconfig""#),
    ] {
        assert_ends(&render(&more), 2, error);
    }
}

const TENANT: &str = "{quota: q, namespaces: {withTenantPrefix: [dev]}, templateInstances: [{template: a}, {template: b}]}";

#[test]
fn two_templates_with_one_object_are_refused_as_in_an_apply() {
    let template = |name, object| {
        let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {object}}}}}");
        record("Template", name, &format!("{{resources: {{manifests: ['{manifest}']}}}}"))
    };
    let render = |second| {
        let records = [
            record("Quota", "q", "{}"),
            record("Tenant", "t", TENANT),
            template("a", "one"),
            template("b", second),
        ];
        tenancy(&[], "render", &records.concat())
    };
    assert_ends(&render("two"), 0, "name: two");
    assert_ends(&render("one"), 2, "it makes ConfigMap/t-dev/one, and so does Template/a");
}

#[test]
fn a_record_that_sleep_has_written_reads_like_any_other() {
    let records = record("Quota", "q", "{}")
        + &record("Tenant", "t", "{quota: q, namespaces: {withTenantPrefix: [dev]}}")
        + "status: {sleepOverrides: [{asleep: true, since: '2027-01-01T00:00:00Z'}]}\n";
    assert_ends(&tenancy(&[], "render", &records), 0, "name: t-dev");
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostPID: true, containers: [{name: c, image: i}]}}";
    let checked = tenancy(
        &[("records.yaml", &records)],
        "check --tenant records.yaml --namespace t-dev",
        pod,
    );
    assert_ends(&checked, 1, "violates PodSecurity");
}
