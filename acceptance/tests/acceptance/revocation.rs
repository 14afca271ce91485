//! Access that members have granted themselves is revoked when the membership, role or namespace
//! that allowed it goes.

use acceptance::{Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};

use crate::config::config;
use crate::fixtures::{
    DEV, DEV_AND_PROD, admin_binding, assert_data_intact, other_tenant, owner, pod, put_data, team,
    tenant,
};
use crate::templates::template;

fn a_namespace_that_leaves_shuts_out_the_accounts_of_those_that_stay(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let mut binding = admin_binding("ServiceAccount", "ci");
    let account =
        |namespace| json!({ "kind": "ServiceAccount", "name": "ci", "namespace": namespace });
    binding["subjects"] = json!(["TEAM-dev", "TEAM-prod"].map(account));
    owner(scene).create("RoleBinding/TEAM-prod/ci", binding);
    root.edit(DEV_AND_PROD, DEV).apply();
    let can = |home| {
        scene
            .kube
            .as_user(&format!("system:serviceaccount:TEAM-{home}:ci"), &[])
            .can("list", "Secret/TEAM-prod/")
    };
    assert_eq!(["dev", "prod"].map(can), [false, true]);
}

fn the_accounts_of_a_namespace_that_leaves_lose_their_roles_before_another_tenant_has_it(
    scene: &Scene,
) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let mut binding = admin_binding("ServiceAccount", "ci");
    binding["subjects"][0]["namespace"] = "TEAM-prod".into();
    owner(scene).create("RoleBinding/TEAM-dev/ci", binding.clone());
    let subjects =
        |name: &str| scene.kube.get(&format!("RoleBinding/TEAM-dev/{name}"))["subjects"].take();
    root.edit(DEV_AND_PROD, DEV).apply().says("TEAM-dev/ci: it loses ServiceAccount TEAM-prod/ci");
    assert_eq!(subjects("ci"), Value::Null);

    // An earlier release left such bindings in place.
    scene.kube.create("RoleBinding/TEAM-dev/older", binding);
    let adopting = "without_tenant_prefix = [\"TEAM-prod\"]\nadopt = [\"TEAM-prod\"]";
    let _next = scene.applied(&other_tenant("TEAM-b", adopting));
    assert_eq!(subjects("older"), Value::Null);
}

fn refuse_disruption_holds_up_the_rest_of_an_apply_but_no_removal_or_freeze(scene: &Scene) {
    let root = scene.applied(&team());
    owner(scene).create("RoleBinding/TEAM-dev/mine", admin_binding("User", "owner@example.org"));
    eventually("the pod was admitted", || {
        scene.kube.post("Pod/TEAM-dev/web", "", pod("quay.io/web")).is_ok()
    });
    root.provider("refuse_disruption = true");
    root.edit("owner@", "next@").edit("access_control", "cordoned = true\naccess_control").apply();
    assert!(!owner(scene).can("list", "Pod/TEAM-dev/"));

    root.edit("cordoned = true", "image_registries { allowed = [\"ghcr.io\"] }");
    root.plan().fails_with(&["would strand workloads"]);
    root.edit("next@", "last@")
        .try_apply()
        .fails_with(&["would strand workloads", "sets `refuse_disruption`"]);
    assert!(!scene.kube.as_user("next@example.org", &[]).can("list", "Pod/TEAM-dev/"));
    assert!(!scene.kube.get("Namespace/TEAM-dev").to_string().contains("ghcr.io"));
}

fn a_tenant_that_cannot_be_resolved_loses_the_access_that_shared_records_gave(scene: &Scene) {
    let support = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: support}, \
                   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, \
                   subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: support}]}";
    let instance = "resource \"tenancy_template_instance\" \"i\" {\nname = \"TEAM\"\n\
                    template = tenancy_template.t.name\nselector {}\n}\n";
    let on_call = config(
        "binding {\nname = \"on-call\"\ncluster_roles = [\"edit\"]\ngroups = [\"sre\", \"dba\"]\n}",
    );
    let platform = scene.applied_by_admin(&format!("{on_call}{instance}{}", template(support, "")));
    let _root = scene.applied_by_admin(&team());
    let readers = || {
        let may_read =
            |group: &&str| scene.kube.as_user("someone", &[group]).can("get", "Secret/TEAM-dev/");
        ["sre", "dba", "support"].into_iter().filter(may_read).collect::<Vec<_>>()
    };
    assert_eq!(readers(), ["sre", "dba", "support"]);

    scene.kube.delete("Quota/TEAM");
    platform.edit(", \"dba\"", "").apply().warns(&["Tenant TEAM was skipped"]);
    eventually("dba was out", || readers() == ["sre", "support"]);
    platform.edit("name: edit", "name: view").try_apply().fails_with(&[
        "some access could not be taken away",
        "RoleBinding/TEAM-dev/support has Group support",
    ]);
    platform.edit(instance, "").apply();
    eventually("support was out", || readers() == ["sre"]);
    scene.kube.delete("Tenant/TEAM");
    let neighbour = scene.neighbour();
    let _other = neighbour.applied_by_admin(&team());
    platform
        .write(&template(support, "").replace("name: edit", "name: view"))
        .apply()
        .warns(&["is retired"]);
    eventually("sre was out", || readers().is_empty());
}

fn a_change_that_does_not_reach_a_templates_role_fails_and_names_it(scene: &Scene) {
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, \
                rules: [{apiGroups: [''], resources: [secrets, pods], verbs: [get]}]}";
    let platform = scene.applied_by_admin(&template(role, ""));
    let _root = scene.applied_by_admin(&tenant(DEV, "template { name = \"TEAM\" }"));
    scene.kube.delete("Quota/TEAM");
    platform.edit("secrets, ", "").try_apply().fails_with(&[
        "some access could not be taken away",
        "Role/TEAM-dev/reader has its old rules",
    ]);
}

fn a_lowered_role_takes_what_its_members_bound_to_themselves(scene: &Scene) {
    let _root = scene.applied(&tenant(DEV_AND_PROD, ""));
    for namespace in ["dev", "prod"] {
        owner(scene).create(
            &format!("RoleBinding/TEAM-{namespace}/mine"),
            admin_binding("User", "owner@example.org"),
        );
    }
    let roles = "tenant_roles {\n custom {\n \
                 selector { match_labels = { \"tenancy.tf/kind\" = \"prod\" } }\n \
                 owner = [\"view\"]\n }\n}";
    let _platform = scene.applied(&config(roles));
    assert!(!owner(scene).can("create", "Pod/TEAM-prod/"));
    assert_eq!(
        scene.kube.get("RoleBinding/TEAM-dev/mine")["subjects"][0]["name"],
        "owner@example.org"
    );
}

fn a_namespace_that_is_stuck_in_deletion_holds_up_no_revocation(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, r#"timeouts { update = "4s" }"#));
    scene.kube.create(
        "ConfigMap/TEAM-dev/held",
        json!({ "metadata": { "finalizers": ["example.org/hold"] } }),
    );
    scene.kube.send("DELETE", "Namespace/TEAM-dev", "", &Value::Null);
    root.edit("owner@", "next@")
        .try_apply()
        .fails_with(&["namespace TEAM-dev is still being deleted"]);
    assert!(!owner(scene).can("list", "Pod/TEAM-prod/"));

    scene.kube.patch("ConfigMap/TEAM-dev/held", json!({ "metadata": { "finalizers": null } }));
    eventually("the namespace was gone", || scene.kube.find("Namespace/TEAM-dev").is_none());
    root.edit("4s", "1m").apply();
}

fn a_sandbox_does_not_pass_to_another_user_of_the_same_short_name(scene: &Scene) {
    let root = scene.applied(&team().replace(DEV, "sandboxes { enabled = true }"));
    put_data(scene, "TEAM-owner-example-sandbox");
    root.edit("owner@example.org", "owner@example.com")
        .plan()
        .fails_with(&["which is the sandbox of owner@example.org", "`sandboxes.names`"]);
    root.edit("sandboxes {", "adopt = [\"TEAM-owner-example-sandbox\"]\nsandboxes {").apply();
    assert_data_intact(scene, "TEAM-owner-example-sandbox");
    assert!(!owner(scene).can("list", "Pod/TEAM-owner-example-sandbox/"));
}

fn a_rejection_brings_back_only_what_a_destroy_queued(scene: &Scene) {
    let _platform = scene.applied(&config("deletion { require_approval = true }"));
    for purges in [true, false] {
        let scene = &scene.neighbour();
        let root = scene.applied(&tenant(
            &format!("{DEV_AND_PROD}\npurge_removed = true\non_delete_purge_namespaces = {purges}"),
            "",
        ));
        put_data(scene, "TEAM-prod");
        root.edit(DEV_AND_PROD, DEV).apply();
        root.destroy();
        scene.tenancy(&root, User::Applier, "deletions reject TEAM").exits(0);
        scene.tenancy(&root, User::Applier, "deletions list").says("No purge waits");
        assert_eq!(
            ["dev", "prod"].map(|stage| owner(scene).can("list", &format!("Pod/TEAM-{stage}/"))),
            [purges, false]
        );
        assert_eq!(scene.kube.find("Tenant/TEAM").is_some(), purges);
        crate::removal::assert_released(scene, "TEAM-prod");
    }
}

on_one_cli!(
    a_namespace_that_leaves_shuts_out_the_accounts_of_those_that_stay,
    the_accounts_of_a_namespace_that_leaves_lose_their_roles_before_another_tenant_has_it,
    refuse_disruption_holds_up_the_rest_of_an_apply_but_no_removal_or_freeze,
    a_change_that_does_not_reach_a_templates_role_fails_and_names_it,
    a_namespace_that_is_stuck_in_deletion_holds_up_no_revocation,
    a_sandbox_does_not_pass_to_another_user_of_the_same_short_name;
    alone: a_lowered_role_takes_what_its_members_bound_to_themselves,
    a_rejection_brings_back_only_what_a_destroy_queued,
    a_tenant_that_cannot_be_resolved_loses_the_access_that_shared_records_gave,
);
