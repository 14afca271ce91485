//! Templates with `scope = "tenant"`.

use serde_json::json;
use tenancy_core::diff::Stage;
use tenancy_core::model::Template;

use crate::errors;
use crate::simulation::{Cluster, Config, assert_contains, refusals, stage};

fn with(metadata: &str) -> Config {
    let manifest = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: all, {metadata}}}, \
          spec: {{in: '${{{{NAMESPACES}}}}', by: '${{{{OWNER_GROUPS}}}}', for: '${{{{VIEWER_GROUPS}}}}'}}}}"
    );
    (Config::default().namespaces(&["dev", "prod"]).manifests(&[&manifest]))
        .set("template.scope", "tenant")
        .set("tenant.access_control.owners.groups", json!(["a\", ${TENANT}"]))
}

#[test]
fn it_is_rendered_once_and_follows_the_namespaces() {
    let config = with("namespace: '${TENANT}-prod'");
    let cluster = Cluster::with(&config);
    assert_eq!(
        cluster.get("ConfigMap/team-prod/all").body()["spec"],
        json!({ "in": ["team-dev", "team-prod"], "by": ["a\", ${TENANT}"], "for": [] })
    );
    let changes = cluster.plan(&config.namespaces(&["ci", "dev", "prod"]));
    assert_eq!(stage(&changes, Stage::Templates), ["apply ConfigMap/team-prod/all"]);
}

#[test]
fn an_object_must_name_a_namespace_that_it_may_be_in() {
    for (metadata, expected) in [
        ("", "ConfigMap/all is in no namespace"),
        ("namespace: '${NAMESPACE}'", "has no NAMESPACE"),
        (
            "namespace: other",
            "list \"other\" in the integration config's `templates.target_namespaces`",
        ),
    ] {
        assert_contains(&refusals(&Cluster::default().plan(&with(metadata))), expected);
    }
}

#[test]
fn only_this_scope_keeps_the_names_of_the_lists_for_itself() {
    let mut template = json!({ "name": "a", "parameter": [{ "name": "NAMESPACES" }] });
    Config::default().set("template", template.clone());
    template["scope"] = "tenant".into();
    assert_contains(&errors::<Template>(&template), "NAMESPACES is built in with this `scope`");
}
