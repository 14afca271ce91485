use serde_json::json;
use tenancy_core::diff::{Extent, Stage};
use tenancy_core::object::Kind;

use super::{FORBIDDEN, SETTINGS, withdrawn};
use crate::simulation::{Cluster, Config, all, id, stage, subjects};

const BY_HAND: &str = "RoleBinding/team-dev/by-hand";

fn without_editors(config: &Config) -> Config {
    config.set("tenant.access_control.editors", json!({}))
}

#[test]
fn a_former_member_leaves_other_peoples_bindings_too() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.bind(BY_HAND, "edit", &["ann", "bob"]);
    let next = without_editors(&Config::default());
    assert_eq!(
        all(&cluster.plan(&next)),
        [
            "remove subjects from RoleBinding/team-dev/by-hand",
            "remove subjects from ClusterRoleBinding/tenancy-classes-team",
            "delete RoleBinding/team-dev/tenancy-editor-edit",
            "update Namespace/team-dev",
        ]
    );
    cluster.apply(&next);
    assert_eq!(subjects(cluster.get(BY_HAND)), ["ann"]);
}

#[test]
fn a_lower_role_loses_what_it_bound_to_itself_and_a_higher_one_keeps_it() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.bind(BY_HAND, "edit", &["ann", "bob"]);
    let swapped = json!({ "owners": { "users": ["bob"] }, "editors": { "users": ["ann"] } });
    cluster.apply(&Config::default().set("tenant.access_control", swapped));
    assert_eq!(subjects(cluster.get(BY_HAND)), ["bob"]);
}

#[test]
fn a_cluster_role_that_the_platform_takes_from_owners_goes_from_their_own_bindings_too() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.bind(BY_HAND, "admin", &["ann", "bob"]);
    let next = Config::default().set("platform.tenant_roles.default.owner", ["view"]);
    let steps = cluster.plan(&next).into_revocation().steps;
    let first_of_each: Vec<_> = steps.iter().map(|step| step.changes[0].to_string()).collect();
    assert_eq!(
        first_of_each,
        [
            format!("remove subjects from {BY_HAND}"),
            "delete RoleBinding/team-dev/tenancy-owner-admin".into()
        ]
    );
    cluster.apply(&next);
    assert_eq!(subjects(cluster.get(BY_HAND)), ["bob"]);
    assert!(!cluster.has("RoleBinding/team-dev/tenancy-owner-admin"));
}

#[test]
fn an_exchange_of_members_removes_first_and_adds_last() {
    let cluster = Cluster::with(&Config::default());
    let next = Config::default().set("tenant.access_control.editors.users", ["cy"]);
    assert_eq!(
        all(&cluster.plan(&next.set("quota.hard.pods", "5"))),
        [
            "remove subjects from ClusterRoleBinding/tenancy-classes-team",
            "remove subjects from RoleBinding/team-dev/tenancy-editor-edit",
            "update Namespace/team-dev",
            "update ResourceQuota/team-dev/tenancy",
            "update ClusterRoleBinding/tenancy-classes-team",
            "update RoleBinding/team-dev/tenancy-editor-edit",
        ]
    );
}

#[test]
fn a_broken_template_does_not_keep_a_member_in_or_let_one_into_a_new_namespace() {
    let mut cluster = Cluster::with(&Config::default());
    let next =
        without_editors(&Config::default()).namespaces(&["dev", "qa"]).manifests(&[FORBIDDEN]);
    let changes = cluster.plan(&next);
    assert_eq!(changes.extent, Extent::WithoutTemplates);
    cluster.execute(&changes);
    assert!(!cluster.has("RoleBinding/team-dev/tenancy-editor-edit"));
    assert!(cluster.has("ResourceQuota/team-qa/tenancy"));
    assert!(!cluster.has("RoleBinding/team-qa/tenancy-owner-admin"));
}

#[test]
fn a_namespace_that_is_stuck_in_deletion_does_not_keep_a_member_in_the_others() {
    let config = Config::default().namespaces(&["dev", "qa"]);
    let mut cluster = Cluster::with(&config);
    cluster.edit("Namespace/team-qa", &["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
    let changes = cluster.plan(&without_editors(&config));
    assert_eq!(changes.extent, Extent::Everything);
    assert_eq!(
        stage(&changes, Stage::Revoke),
        [
            "remove subjects from ClusterRoleBinding/tenancy-classes-team",
            "delete RoleBinding/team-dev/tenancy-editor-edit"
        ]
    );
}

#[test]
fn a_released_namespace_keeps_only_its_own_accounts_and_outsiders() {
    let mut cluster = Cluster::with(&Config::default().namespaces(&["dev", "qa"]));
    let own = "system:serviceaccount:team-qa:app";
    let still_the_tenants = "system:serviceaccount:team-dev:deploy";
    cluster.bind("RoleBinding/team-qa/by-hand", "edit", &["ann", own, still_the_tenants, "sre"]);
    cluster.apply(&Config::default());
    assert_eq!(subjects(cluster.get("RoleBinding/team-qa/by-hand")), [own, "sre"]);
    assert!(!cluster.has("RoleBinding/team-qa/tenancy-owner-admin"));
}

#[test]
fn a_binding_that_only_has_the_tenants_label_is_not_deleted() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.bind(BY_HAND, "view", &["ann"]);
    cluster.edit(BY_HAND, &["metadata", "labels", "tenancy.tf/tenant"], "team");
    cluster.apply(&Config::default());
    assert!(cluster.objects.contains_key(&id(BY_HAND)));
}

#[test]
fn no_binding_of_a_namespace_that_leaves_waits_for_another() {
    let mut cluster = Cluster::with(&Config::default().namespaces(&["dev", "qa"]));
    cluster.bind(BY_HAND, "edit", &["ann"]);
    let changes = cluster.plan_destroy(&Config::default());
    assert_eq!(changes.steps[0].changes.len(), 7);
    assert_eq!(changes.stage(Stage::Revoke).count(), 7);
}

#[test]
fn a_withdrawal_tells_which_operator_and_which_namespace_leave() {
    let operator = |namespaces: &[&str]| json!([{ "name": "db", "service_account": "ops/db", "cluster_roles": ["edit"], "namespaces": namespaces }]);
    let config = Config::default()
        .namespaces(&["dev", "prod", "qa"])
        .set("tenant.operator", operator(&["dev", "prod"]));
    let cluster = Cluster::with(&config);
    let next = config.namespaces(&["dev", "prod"]).set("tenant.operator", operator(&["prod"]));
    let of_operator = "delete RoleBinding/team-dev/tenancy-operator-db.edit";
    assert_eq!(
        all(&withdrawn(&cluster, &config, &next)),
        [
            of_operator,
            "delete RoleBinding/team-qa/tenancy-editor-edit",
            "delete RoleBinding/team-qa/tenancy-owner-admin",
            "restrict Namespace/team-qa"
        ]
    );
    // Its members may yet have to empty the namespace.
    let purging = (next.set("tenant.namespaces.purge_removed", true))
        .set("tenant.namespaces.purge_only_if_empty", true);
    assert_eq!(all(&withdrawn(&cluster, &config, &purging)), [of_operator]);
}

#[test]
fn a_withdrawal_tells_who_leaves_which_binding() {
    let config = Config::default().set("tenant.access_control.viewers.users", ["ann", "cy"]);
    let mut cluster = Cluster::with(&config);
    cluster.bind(BY_HAND, "edit", &["ann", "bob", "cy"]);
    let next = without_editors(&config).set("tenant.access_control.owners", json!({}));
    let changes = withdrawn(&cluster, &config, &next);
    assert_eq!(changes.steps.len(), 1);
    cluster.execute(&changes);
    let left: Vec<_> = cluster.of_kind(&Kind::ROLE_BINDING).map(subjects).collect();
    assert_eq!(left, [vec!["cy"], vec!["ann", "cy"]]);
}

const SUPPORT: &str = "RoleBinding/team-dev/support";

fn binding_for(users: &[&str]) -> String {
    let subjects: Vec<_> =
        users.iter().map(|name| json!({ "kind": "User", "name": name })).collect();
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": { "name": "support" },
        "roleRef": { "kind": "ClusterRole", "name": "edit" },
        "subjects": subjects,
    });
    binding.to_string()
}

#[test]
fn what_a_template_no_longer_grants_goes_before_any_of_its_objects_is_written() {
    let cluster = Cluster::with(&Config::default().manifests(&[&binding_for(&["sam", "sue"])]));
    let revoked = |manifests: &[&str]| {
        stage(&cluster.plan(&Config::default().manifests(manifests)), Stage::Revoke)
    };
    assert_eq!(revoked(&[SETTINGS]), [format!("delete {SUPPORT}")]);
    assert_eq!(
        revoked(&[SETTINGS, &binding_for(&["sue", "sid"])]),
        [format!("remove subjects from {SUPPORT}")]
    );
    assert_eq!(revoked(&[&binding_for(&["sam", "sue", "sid"])]), [""; 0]);
}

#[test]
fn the_binding_of_a_template_that_leaves_goes_though_another_is_broken_and_the_record_is_lost() {
    let with_binding = Config::default().manifests(&[&binding_for(&["sam"])]);
    let mut cluster = Cluster::with(&with_binding);
    cluster.status.inventory.clear();
    let broken = Config::default().manifests(&[FORBIDDEN]);
    assert_eq!(stage(&cluster.plan(&broken), Stage::Revoke), [""; 0]);

    let another =
        broken.set("template.name", "other").set("tenant.template", json!([{ "name": "other" }]));
    cluster.execute(&cluster.plan(&another));
    assert!(!cluster.has(SUPPORT));
}

#[test]
fn a_broken_template_keeps_no_deleted_role_or_binding_from_being_repaired() {
    let config = Config::default().set("tenant.storage_classes", json!({}));
    let mut cluster = Cluster::with(&config);
    let deleted = [
        "ClusterRole/tenancy-classes-team",
        "RoleBinding/team-dev/tenancy-owner-admin",
        "RoleBinding/team-dev/tenancy-editor-edit",
    ];
    for address in deleted {
        cluster.delete(&id(address));
    }
    cluster.execute(&cluster.plan(&config.manifests(&[FORBIDDEN])));
    assert_eq!(deleted.map(|address| cluster.has(address)), [true; 3]);
}

#[test]
fn a_broken_template_does_not_keep_another_from_taking_access_away() {
    let cluster = Cluster::with(&Config::default().manifests(&[&binding_for(&["sam", "sue"])]));
    let revoked = |manifest: &str| {
        let config = (Config::default().manifests(&[manifest]))
            .set("template.replace_on_immutable_change", true)
            .set("second_template", json!({ "name": "broken", "manifests": [FORBIDDEN] }))
            .set("tenant.template", json!([{ "name": "base" }, { "name": "broken" }]));
        stage(&cluster.plan(&config), Stage::Revoke)
    };
    assert_eq!(revoked(SETTINGS), [format!("delete {SUPPORT}")]);
    assert_eq!(revoked(&binding_for(&["sue"])), [format!("remove subjects from {SUPPORT}")]);
    let both = binding_for(&["sam", "sue"]);
    assert_eq!(revoked(&both), [""; 0]);
    assert_eq!(revoked(&both.replace("edit", "admin")), [""; 0]);
    assert_eq!(revoked(&both.replace("edit", "view")), [format!("remove subjects from {SUPPORT}")]);
}

#[test]
fn an_allowed_subject_is_never_reported_and_stays_in_other_peoples_bindings() {
    let config =
        Config::default().set("platform.protection.allowed_subjects.users", ["bob", "prometheus"]);
    let mut start = Cluster::with(&config);
    start.bind(BY_HAND, "view", &["bob", "prometheus"]);
    assert_eq!(start.plan(&config).warnings, []);

    let next = without_editors(&config);
    for changes in [
        withdrawn(&start, &config, &next),
        start.plan(&next),
        withdrawn(&start, &config, &config.namespaces(&[])),
        start.plan(&config.namespaces(&[])),
        start.plan_destroy(&config),
    ] {
        let revoked = stage(&changes, Stage::Revoke).join("\n");
        assert!(revoked.contains("tenancy-editor-edit") && !revoked.contains(BY_HAND), "{revoked}");
    }
}

#[test]
fn in_a_released_namespace_a_template_gives_access_only_to_service_accounts() {
    let account = "system:serviceaccount:team-dev:app";
    let config = Config::default().manifests(&[&binding_for(&["sam", account])]);
    let mut cluster = Cluster::with(&config);
    cluster.apply(&config.namespaces(&[]));
    assert_eq!(subjects(cluster.get(SUPPORT)), [account]);
}
