//! Bad input fails at validate or plan: all errors at once, each at its attribute, with its fix.

use acceptance::{Scene, on_both_clis, on_one_cli};

use crate::fixtures::{DEV, team, tenant};

fn bad_quantities_and_keys_are_named_with_their_fix(scene: &Scene) {
    let root = scene.root();
    root.write(
        r#"
resource "tenancy_quota" "bad" {
  name  = "TEAM"
  scope = "tenants"
  hard = {
    "requests.memory" = "16GB"
    "limits.cpu"      = "1,5"
    pods              = -1
    "request.cpu"     = 8
    services          = 1.5
  }
  limit {
    type = "Container"
    min  = { cpu = 2 }
    max  = { cpu = 1 }
  }
  timeouts { create = "soon" }
}"#,
    );
    for command in ["validate", "plan"] {
        root.run(command)
            .fails_with(&[r#"hard["requests.memory"]"#, r#"did you mean "16Gi" or "16G"?"#, "6: "])
            .fails_with(&[r#"hard["limits.cpu"]"#, r#"did you mean "1.5"?"#])
            .fails_with(&[r#"hard["pods"]"#, "is negative"])
            .fails_with(&[r#"hard["request.cpu"]"#, r#"did you mean "requests.cpu"?"#])
            .fails_with(&[r#"hard["services"]"#, "must be a whole number"])
            .fails_with(&[r#"scope = "tenants""#, r#"did you mean "tenant"?"#])
            .fails_with(&["min = { cpu = 2 }", "2 is more than the max of 1"])
            .fails_with(&["timeouts.create", "is not a duration"]);
    }
}

fn bad_names_are_refused_by_their_rule(scene: &Scene) {
    let root = scene.root();
    root.write(&team()).edit("name  = \"TEAM\"", "name = \"Team_A\"");
    root.plan().fails_with(&[r#"name = "Team_A""#, "not a DNS label", r#"try "team-a""#]);

    let long = "n".repeat(63 - scene.real("TEAM").len());
    let namespaces = format!(
        r#"with_tenant_prefix    = ["{long}", "dev", "qa", "qa"]
           without_tenant_prefix = ["TEAM-dev", "kube-mine"]
           metadata {{
             common {{ labels = {{ "tenancy.tf/kind" = "x", owner = "a@b" }} }}
           }}"#
    );
    root.write(&tenant(&namespaces, "network { allow_cidrs = [\"10.0.0.1/8\"] }"));
    root.plan()
        .fails_with(&["with_tenant_prefix = [", "has 64 characters, and the most is 63"])
        .fails_with(&["with_tenant_prefix[3]", r#""qa" is listed twice"#])
        .fails_with(&["without_tenant_prefix = [", "TEAM-dev is listed twice"])
        .fails_with(&["kube-mine is reserved"])
        .fails_with(&[r#"keys under "tenancy.tf/" belong to the provider"#])
        .fails_with(&[r#""a@b" is not a label value"#, "make it an annotation"])
        .fails_with(&[r#"try "10.0.0.0/8""#]);
    assert_eq!(scene.kube.find("Quota/TEAM"), None);
}

fn a_reference_to_no_namespace_and_a_misspelt_argument_are_errors(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant(
        &format!("{DEV}\nmetadata {{\n specific {{ namespaces = [\"TEAM-dve\"] }}\n}}"),
        "",
    ));
    root.plan().fails_with(&["none of the tenant's namespaces", r#"did you mean "TEAM-dev"?"#]);

    root.write(&team())
        .edit("users =", "usres =")
        .plan()
        .fails_with(&[r#"named "usres" is not expected"#]);
}

fn a_missing_quota_stops_the_apply_before_any_write(scene: &Scene) {
    let root = scene.applied(crate::fixtures::QUOTA);
    root.write(&team()).edit("tenancy_quota.small.name", "\"TEAMs\"");
    root.plan().warns(&["Quota/TEAMs does not exist"]);
    root.try_apply().fails_with(&[
        r#"quota = "TEAMs""#,
        "Quota/TEAMs does not exist",
        r#"did you mean "TEAM"?"#,
    ]);
    assert_eq!(scene.kube.find("Tenant/TEAM"), None);
    assert_eq!(scene.kube.find("Namespace/TEAM-dev"), None);
}

on_both_clis!(
    ; slow_on_terraform: bad_quantities_and_keys_are_named_with_their_fix,
    bad_names_are_refused_by_their_rule,
    a_reference_to_no_namespace_and_a_misspelt_argument_are_errors,
);
on_one_cli!(a_missing_quota_stops_the_apply_before_any_write,);
