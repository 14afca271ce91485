//! Whoever loses a role does not keep it through a RoleBinding that the provider did not make.

use serde_json::{Value, json};
use tenancy_core::diff::Losses;
use tenancy_core::diff::withdrawal::Declarations;

use super::drift;
use crate::simulation::{Cluster, Config, TEAM, all, assert_contains, id, refusals, subjects};

const MINE: &str = "RoleBinding/team-dev/mine";
const INCIDENT: &str = "RoleBinding/team-dev/tenancy-binding-incident.admin";
const END: &str = "2027-01-31T18:00:00Z";

/// The viewer vic, while `holder` has `cluster_role` until [`END`].
fn during_an_incident(cluster_role: &str, holder: Value) -> Config {
    let mut block = holder;
    block["name"] = "incident".into();
    block["cluster_roles"] = json!([cluster_role]);
    block["expires"] = END.into();
    (Config::default().set("tenant.access_control.viewers.users", ["vic"]))
        .set("tenant.access_control.binding", [block])
}

/// Who is left in [`MINE`] at [`END`]. Reconcile, which reads no record for it, and an apply must agree.
#[track_caller]
fn left_at_the_end(cluster: &Cluster, config: &Config) -> String {
    let (mut by_reconcile, mut by_apply) = (cluster.clone(), cluster.clone());
    by_reconcile.withdraw(&Declarations::unknown(TEAM), END.parse().unwrap());
    by_apply.apply(&config.at(END));
    assert_eq!(subjects(by_reconcile.get(MINE)), subjects(by_apply.get(MINE)));
    subjects(by_apply.get(MINE)).join(" ")
}

#[test]
fn a_role_that_expires_goes_from_the_bindings_that_its_holder_made() {
    for holder in [json!({ "users": ["vic"] }), json!({ "groups": ["on-call"] })] {
        let config = during_an_incident("admin", holder);
        let mut cluster = Cluster::with(&config);
        cluster.bind(MINE, "admin", &["ann", "vic", "system:serviceaccount:team-dev:app"]);
        assert_eq!(left_at_the_end(&cluster, &config), "ann system:serviceaccount:team-dev:app");
    }
}

#[test]
fn what_cannot_have_come_from_the_expired_role_stays() {
    let config = during_an_incident("edit", json!({ "users": ["vic"] }));
    let mut cluster = Cluster::with(&config);
    cluster.bind(MINE, "admin", &["vic"]);
    assert_eq!(left_at_the_end(&cluster, &config), "vic", "an editor cannot bind roles");

    let config = during_an_incident("admin", json!({ "groups": ["on-call"] }));
    let mut cluster = Cluster::with(&config);
    cluster.bind(MINE, "edit", &["vic"]);
    let long_ago = "2026-01-01T00:00:00Z";
    cluster.edit(MINE, &["metadata", "creationTimestamp"], long_ago);
    cluster.edit(MINE, &["metadata", "managedFields"], json!([{ "time": long_ago }]));
    assert_eq!(left_at_the_end(&cluster, &config), "vic", "it is older than the incident");
}

fn rules_on(resource: &str) -> Value {
    json!({ "rules": [{ "apiGroups": ["*"], "resources": [resource], "verbs": ["create"] }] })
}

#[test]
fn a_custom_role_takes_other_bindings_along_unless_it_is_known_not_to_bind() {
    for (resource, left) in [(Some("pods"), "vic"), (Some("rolebindings"), ""), (None, "")] {
        let config = during_an_incident("custom", json!({ "users": ["vic"] }));
        let mut cluster = Cluster::with(&config);
        if let Some(resource) = resource {
            cluster.create("ClusterRole/custom", rules_on(resource));
        }
        cluster.bind(MINE, "edit", &["vic"]);
        assert_eq!(left_at_the_end(&cluster, &config), left, "{resource:?}");
    }
}

#[test]
fn an_operator_keeps_the_bindings_of_its_chart_when_its_role_is_replaced() {
    let with_role = |role: &str| {
        let operator =
            json!({ "name": "db", "service_account": "ledger/ci", "cluster_roles": [role] });
        Config::default().set("tenant.operator", [operator])
    };
    let mut cluster = Cluster::with(&with_role("v1"));
    for (role, resource) in [("v1", "rolebindings"), ("v2", "rolebindings"), ("v3", "pods")] {
        cluster.create(&format!("ClusterRole/{role}"), rules_on(resource));
    }
    cluster.bind(MINE, "leader-election", &[ACCOUNT]);
    cluster.apply(&with_role("v2"));
    assert_eq!(subjects(cluster.get(MINE)), [ACCOUNT]);
    cluster.apply(&with_role("v3"));
    assert_eq!(subjects(cluster.get(MINE)), [""; 0]);
}

#[test]
fn a_binding_that_is_made_while_the_role_goes_is_found_by_the_next_look() {
    let mut cluster = Cluster::with(&during_an_incident("admin", json!({ "users": ["vic"] })));
    let (declared, losses) = (Declarations::unknown(TEAM), &mut Losses::default());
    let mut look = |cluster: &Cluster| {
        let live = cluster.live_access();
        all(&declared.ceiling(&live.namespaces, END.parse().unwrap()).revocations(&live, losses))
    };
    assert_eq!(look(&cluster), [format!("delete {INCIDENT}")]);
    cluster.bind(MINE, "admin", &["vic"]);
    cluster.delete(&id(INCIDENT));
    assert_eq!(look(&cluster), [format!("remove subjects from {MINE}")]);
}

#[test]
fn a_backup_does_not_give_a_former_owner_their_role_back() {
    let lowered = Config::default()
        .set("tenant.access_control", json!({ "editors": { "users": ["ann", "bob"] } }));
    let mut cluster = Cluster::with(&Config::default());
    cluster.apply(&lowered);
    cluster.bind(MINE, "admin", &["ann", "bob"]);
    cluster.bind("RoleBinding/team-dev/reads", "view", &["ann"]);
    assert_eq!(
        drift(&cluster.plan(&lowered)),
        [format!(
            "{MINE}: not the provider's, and gives the former owner User ann more than their role"
        )]
    );
    cluster.apply(&lowered);
    assert_eq!(subjects(cluster.get(MINE)), ["bob"]);

    cluster.apply(&Config::default());
    assert_eq!(cluster.status.former_owners, [].into());
}

const ACCOUNT: &str = "system:serviceaccount:ledger:ci";

#[test]
fn the_accounts_of_a_namespace_that_leaves_lose_their_roles_in_those_that_stay() {
    let mut cluster = Cluster::with(
        &Config::default().set("tenant.namespaces.without_tenant_prefix", ["ledger"]),
    );
    cluster.bind(MINE, "admin", &["ann", ACCOUNT]);
    cluster.apply(&Config::default());
    assert_eq!(subjects(cluster.get(MINE)), ["ann"]);
}

#[test]
fn the_accounts_of_an_adopted_namespace_first_lose_their_roles_in_its_former_tenant() {
    let mut cluster = Cluster::with(&Config::default());
    let labels = json!({ "tenancy.tf/tenant": "old", "tenancy.tf/released": "true" });
    cluster.create("Namespace/ledger", json!({ "metadata": { "labels": labels } }));
    let labels = json!({ "tenancy.tf/tenant": "old" });
    cluster.create("Namespace/old-prod", json!({ "metadata": { "labels": labels } }));
    cluster.bind("RoleBinding/old-prod/ci", "admin", &["eve", ACCOUNT]);
    let adopting = (Config::default().set("tenant.namespaces.without_tenant_prefix", ["ledger"]))
        .set("tenant.namespaces.adopt", ["ledger"]);
    let configured = "RoleBinding/old-prod/tenancy-editor-edit";
    cluster.bind(configured, "edit", &[ACCOUNT]);
    cluster.edit(configured, &["metadata", "labels", "tenancy.tf/tenant"], "old");
    assert_contains(
        &refusals(&cluster.plan(&adopting)),
        &format!("its editors could act as User {ACCOUNT}, which {configured} names"),
    );

    cluster.delete(&id(configured));
    assert_eq!(all(&cluster.plan(&adopting))[0], "remove subjects from RoleBinding/old-prod/ci");
    cluster.apply(&adopting);
    assert_eq!(subjects(cluster.get("RoleBinding/old-prod/ci")), ["eve"]);
}
