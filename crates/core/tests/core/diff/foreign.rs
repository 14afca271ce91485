use serde_json::{Value, json};

use super::{drift, warnings};
use crate::simulation::{Cluster, Config, all, assert_contains, id};

/// A tenant that someone has opened with a binding, beside the tenant `other`.
fn opened() -> Cluster {
    let mut cluster = Cluster::with(&Config::default());
    cluster.bind("RoleBinding/team-dev/guest", "view", &["ann", "eve"]);
    cluster.bind("RoleBinding/team-dev/among-members", "view", &["bob"]);
    let labels = json!({ "tenancy.tf/tenant": "other", "tier": "web" });
    cluster.create("Namespace/other-dev", json!({ "metadata": { "labels": labels } }));
    cluster
}

fn admitting(selector: &Value) -> Value {
    let from = json!([{ "namespaceSelector": { "matchLabels": selector } }]);
    json!({ "spec": { "podSelector": {}, "ingress": [{ "from": from }] } })
}

#[test]
fn by_default_an_outsiders_binding_is_only_warned_of() {
    let changes = opened().plan(&Config::default());
    assert_eq!(all(&changes), [""; 0]);
    assert_contains(&warnings(&changes), "RoleBinding/team-dev/guest lets in User eve\n");
    assert!(!warnings(&changes).contains("among-members"));
}

#[test]
fn the_platform_can_have_it_ignored() {
    let changes = opened().plan(&Config::default().set("platform.foreign_objects", "ignore"));
    assert_eq!((all(&changes).len(), warnings(&changes).as_str()), (0, ""));
}

#[test]
fn the_platform_can_have_exactly_what_opens_the_tenant_removed() {
    let mut cluster = opened();
    cluster.create("NetworkPolicy/team-dev/web", admitting(&json!({ "tier": "web" })));
    cluster
        .create("NetworkPolicy/team-dev/own", admitting(&json!({ "tenancy.tf/tenant": "team" })));
    cluster.create("NetworkPolicy/team-dev/all", json!({ "spec": { "ingress": [{}] } }));
    assert_eq!(
        drift(&cluster.plan(&Config::default().set("platform.foreign_objects", "remove"))),
        [
            "NetworkPolicy/team-dev/all: not the provider's, and lets in every tenant",
            "NetworkPolicy/team-dev/web: not the provider's, and lets in tenant other",
            "RoleBinding/team-dev/guest: not the provider's, and lets in User eve",
        ]
    );
}

#[test]
fn a_missing_or_edited_list_of_peers_is_drift() {
    let config = Config::default().set("tenant.network.allow_tenants", ["search"]);
    let mut cluster = Cluster::with(&config);
    let namespace = cluster.objects.get_mut(&id("Namespace/team-dev")).unwrap();
    namespace.remove(&["metadata", "annotations", "tenancy.tf/ingress-peers"]);
    assert_eq!(drift(&cluster.plan(&config)).len(), 1);
    cluster.apply(&config);
    let peers = cluster.get("Namespace/team-dev").annotation("tenancy.tf/ingress-peers");
    assert_eq!(peers, Some("tenant:search"));

    cluster.edit(
        "Namespace/team-dev",
        &["metadata", "annotations", "tenancy.tf/ingress-peers"],
        "tenant:x",
    );
    assert_eq!(drift(&cluster.plan(&config)).len(), 1);
}

#[test]
fn an_outsider_is_named_even_if_no_configuration_could_list_them() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.bind("RoleBinding/team-dev/odd", "admin", &[" ann", "a\nb"]);
    let said = super::warnings(&cluster.plan(&Config::default()));
    assert!(said.contains(r#"lets in User " ann", User "a\nb""#), "{said}");
}
