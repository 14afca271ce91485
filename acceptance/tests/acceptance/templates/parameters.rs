//! How a template's parameters are validated and substituted.

use acceptance::{Scene, on_one_cli};
use serde_json::json;

use super::{SETTINGS, data, team_with};

fn a_value_stays_a_value(scene: &Scene) {
    let yaml = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${TENANT}-settings
immutable: ${{FROZEN}}
data:
  text: ${X}
  literal: $${X} and $${{X}}
  built-in: ${namespace} of ${Tenant}
  undeclared: ${HOME} ${x}
  number: "${N}"
  ${KEY}: again ${AGAIN}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  ports:
  - port: ${{N}}"#;
    let declared = ["X", "AGAIN"].map(|name| format!("parameter {{ name = {name:?} }}\n")).concat()
        + &[("N", "8080"), ("FROZEN", "false"), ("KEY", "key")]
            .map(|(name, default)| {
                format!("parameter {{\n name = {name:?}\n value = {default:?}\n}}\n")
            })
            .concat();
    let _root = scene.applied_by_admin(&team_with(
        yaml,
        &declared,
        r#"parameters = { X = "a: \"b\"\n- c # 'd'", AGAIN = "$${X}" }"#,
    ));
    let expected = json!({
        "text": "a: \"b\"\n- c # 'd'",
        "literal": "${X} and ${{X}}",
        "built-in": "TEAM-dev of TEAM",
        "undeclared": "${HOME} ${x}",
        "number": "8080",
        "key": "again ${X}",
    });
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/TEAM-settings"), expected);
    assert_eq!(scene.kube.get("Service/TEAM-dev/web")["spec"]["ports"][0]["port"], 8080);
}

fn bad_arguments_fail_the_plan(scene: &Scene) {
    let declared =
        "parameter {\n name = \"TIER\"\n required = true\n validation = \"^(gold|bronze)$\"\n}";
    let root = scene.root().by_admin();
    let plan = |given: &str| root.write(&team_with(SETTINGS, declared, given)).plan();
    plan("").fails_with(&["Template/TEAM cannot be applied to tenant TEAM", "TIER is required"]);
    plan(r#"parameters = { TIER = "tin" }"#)
        .fails_with(&["must match ^(gold|bronze)$, and its value does not"]);
    plan(r#"parameters = { TIER = "gold", TEIR = "x" }"#)
        .fails_with(&[r#"no parameter TEIR; did you mean "TIER"?"#]);
    plan(r#"parameters = { TIER = "gold", Namespace = "kube-system" }"#)
        .fails_with(&["Namespace is built in"]);
    root.write(&team_with("kind: [", "", ""))
        .plan()
        .fails_with(&["manifests[0]", "this is not YAML"]);
    root.write(&team_with("a: 1", "", "")).plan().fails_with(&["line 1", "no text for apiVersion"]);
}

fn a_required_parameter_and_its_value_come_in_one_apply(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(SETTINGS, "", ""));
    let yaml = SETTINGS.replace("1000", "${SIZE}");
    let declared = "parameter {\n name = \"SIZE\"\n required = true\n}";
    root.write(&team_with(&yaml, declared, "parameters = { SIZE = 7 }")).apply();
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/settings")["size"], "7");
    root.write(&team_with(SETTINGS, "", "")).apply();
}

on_one_cli!(
    a_required_parameter_and_its_value_come_in_one_apply,
    a_value_stays_a_value,
    bad_arguments_fail_the_plan,
);
