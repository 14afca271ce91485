//! Who gets and who loses access where an environment has members of its own.

use serde_json::{Value, json};
use tenancy_core::diff::Stage;

use super::{warnings, withdrawn};
use crate::environments::with_prod;
use crate::simulation::{Cluster, Config, all, assert_contains, stage, subjects};

fn with_access(access_control: &Value) -> Config {
    with_prod(&Config::default(), json!({ "access_control": access_control }))
}

/// The editor bob only views production, and cy edits it.
fn read_only_prod() -> Config {
    with_access(&json!({ "editors": { "users": ["cy"] }, "viewers": { "users": ["bob"] } }))
}

/// `config` applied, and a binding by hand of ann, bob and cy in `team-dev` and in `team-prod`.
fn with_own_bindings(config: &Config) -> Cluster {
    let mut cluster = Cluster::with(config);
    for namespace in ["team-dev", "team-prod"] {
        cluster.bind(&format!("RoleBinding/{namespace}/mine"), "admin", &["ann", "bob", "cy"]);
    }
    cluster
}

fn in_own_bindings(cluster: &Cluster) -> [String; 2] {
    ["team-dev", "team-prod"]
        .map(|name| subjects(cluster.get(&format!("RoleBinding/{name}/mine"))).join(" "))
}

/// Who is left in the two bindings after `before` has become `after`. The withdrawal and the whole
/// diff must agree on that.
#[track_caller]
fn left_after(before: &Config, after: &Config) -> [String; 2] {
    let mut by_withdrawal = with_own_bindings(before);
    for change in withdrawn(&by_withdrawal, before, after).changes() {
        by_withdrawal.perform(&change.action);
    }
    let mut by_diff = with_own_bindings(before);
    by_diff.apply(after);
    assert_eq!(in_own_bindings(&by_withdrawal), in_own_bindings(&by_diff));
    in_own_bindings(&by_diff)
}

#[test]
fn a_role_is_replaced_whole_and_the_others_are_inherited() {
    let cluster = Cluster::with(&read_only_prod());
    let bound = |address: &str| subjects(cluster.get(&format!("RoleBinding/{address}")));
    assert_eq!(bound("team-prod/tenancy-owner-admin"), ["ann"]);
    assert_eq!(bound("team-prod/tenancy-editor-edit"), ["cy"]);
    assert_eq!(bound("team-prod/tenancy-viewer-view"), ["bob"]);
    assert_eq!(bound("team-dev/tenancy-editor-edit"), ["bob"]);

    let nobody = Cluster::with(&with_access(&json!({ "editors": {} })));
    assert!(!nobody.has("RoleBinding/team-prod/tenancy-editor-edit"));
}

#[test]
fn whoever_loses_a_role_in_a_namespace_leaves_the_bindings_there_and_nowhere_else() {
    let alike = with_access(&json!({}));
    assert_eq!(left_after(&alike, &read_only_prod()), ["ann bob cy", "ann cy"]);

    let no_bob = read_only_prod().set("tenant.access_control.editors", json!({}));
    assert_eq!(left_after(&read_only_prod(), &no_bob), ["ann cy", "ann bob cy"]);

    let cy_views = alike.set("tenant.access_control.viewers.users", ["cy"]);
    assert_eq!(left_after(&read_only_prod(), &cy_views), ["ann bob cy", "ann bob"]);
}

#[test]
fn whoever_has_no_role_left_anywhere_leaves_every_binding() {
    assert_eq!(left_after(&read_only_prod(), &with_access(&json!({}))), ["ann bob", "ann bob"]);
}

#[test]
fn a_namespace_that_moves_into_an_environment_takes_its_members() {
    let mut environment = read_only_prod().tenant_document()["environment"][0].clone();
    environment["namespaces"] = json!(["dev", "prod"]);
    let both = read_only_prod().set("tenant.environment", [environment]);
    assert_eq!(left_after(&read_only_prod(), &both), ["ann cy", "ann bob cy"]);
}

#[test]
fn a_lower_role_than_elsewhere_is_no_reason_to_take_anything_away_again() {
    let cluster = with_own_bindings(&read_only_prod());
    assert_eq!(all(&cluster.plan(&read_only_prod())), [""; 0]);
}

#[test]
fn an_adoption_into_an_environment_takes_nobody_out_of_the_old_bindings() {
    let mut cluster = Cluster::default();
    cluster.create("Namespace/team-prod", json!({}));
    cluster.bind("RoleBinding/team-prod/old", "view", &["bob"]);
    let config = read_only_prod().set("tenant.namespaces.adopt", ["prod"]);
    assert_eq!(stage(&cluster.plan(&config), Stage::Revoke), [""; 0]);
}

#[test]
fn a_run_that_dies_after_any_write_leaves_the_next_one_knowing_who_has_to_go() {
    let after =
        with_access(&json!({ "editors": { "users": ["bob"] }, "viewers": { "users": ["cy"] } }));
    let start = with_own_bindings(&read_only_prod());
    let changes = start.plan(&after);
    for skipped in stage(&changes, Stage::Revoke) {
        let mut cluster = start.clone();
        cluster.status = changes.status_before.clone();
        for change in changes.stage(Stage::Revoke).filter(|it| it.to_string() != skipped) {
            cluster.perform(&change.action);
        }
        cluster.apply(&after);
        assert_eq!(in_own_bindings(&cluster)[1], "ann bob", "without: {skipped}");
    }
}

#[test]
fn members_and_service_accounts_of_other_environments_are_outsiders() {
    let mut cluster = with_own_bindings(&read_only_prod());
    for (name, home) in [("near", "team-prod"), ("far", "team-dev")] {
        let account = json!({ "kind": "ServiceAccount", "namespace": home, "name": "default" });
        cluster.create(&format!("RoleBinding/team-prod/{name}"), json!({ "subjects": [account] }));
    }
    let found = warnings(&cluster.plan(&read_only_prod()));
    assert_contains(&found, "RoleBinding/team-dev/mine lets in User cy\n");
    assert_contains(&found, "RoleBinding/team-prod/far lets in ServiceAccount team-dev/default");
    assert_eq!(found.matches("lets in").count(), 2, "{found}");
}

#[test]
fn the_user_of_a_sandbox_keeps_their_role_in_it() {
    let before = Config::default().set("tenant.namespaces.sandboxes.enabled", true);
    let access = json!({ "editors": {}, "viewers": { "users": ["cy"] } });
    let after = before.set(
        "tenant.environment",
        json!([{ "name": "play", "namespaces": ["sandbox"], "access_control": access }]),
    );
    let mut cluster = Cluster::with(&before);
    cluster.bind("RoleBinding/team-bob-sandbox/mine", "view", &["bob"]);
    assert_eq!(
        all(&withdrawn(&cluster, &before, &after)),
        ["delete RoleBinding/team-ann-sandbox/tenancy-viewer-view"]
    );
    cluster.apply(&after);
    let bound = |name: &str| subjects(cluster.get(&format!("RoleBinding/team-bob-sandbox/{name}")));
    assert_eq!([bound("mine"), bound("tenancy-editor-edit")], [["bob"]; 2]);
    assert_eq!(bound("tenancy-viewer-view"), ["ann", "cy"]);
}
