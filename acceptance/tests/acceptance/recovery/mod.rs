//! Backups, lost records and old states. None of them loses a namespace, or keeps a member in.

mod walk;

use acceptance::{Backup, Kube, Root, Scene, User, eventually, on_one_cli};
use serde_json::json;

use crate::fixtures::{
    DEV, DEV_AND_PROD, PURGE, admin_binding, assert_data_intact, owner, put_data, team, tenant,
};
use crate::templates::{SETTINGS, template, using};

const EDITOR: &str = r#"editors { users = ["ed"] }"#;
const SUPPORT: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: support}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: User, name: support}]";

fn with_editor(hcl: &str) -> String {
    hcl.replace("owners {", &format!("{EDITOR}\nowners {{"))
}

fn reads_secrets(kube: &Kube, user: &str, namespace: &str) -> bool {
    kube.as_user(user, &[]).can("list", &format!("Secret/{namespace}/"))
}

/// Waits for the authorizer's cache. Nothing else would take the access away meanwhile.
#[track_caller]
fn assert_shut_out(kube: &Kube, user: &str, namespace: &str) {
    eventually(&format!("{user} was out of {namespace}"), || !reads_secrets(kube, user, namespace));
}

fn restore(scene: &Scene, root: &Root<'_>) -> acceptance::Output {
    scene.tenancy(root, User::Applier, "restore TEAM").exits(0).clone()
}

fn a_member_leaves_restored_namespaces_and_one_command_takes_them_back(scene: &Scene) {
    let kube = &scene.kube;
    let namespaces = format!(
        "{DEV}\npurge_removed = true\nsandboxes {{ enabled = true }}\nself_service {{ max = 1 }}"
    );
    let root = scene.root();
    root.write(&with_editor(&tenant(&namespaces, ""))).try_apply().exits(0);
    kube.create(
        "Namespace/TEAM-own",
        json!({ "metadata": { "labels": { "tenancy.tf/tenant": "TEAM" } } }),
    );
    root.try_apply().exits(0);
    let all = ["TEAM-dev", "TEAM-ed-sandbox", "TEAM-own", "TEAM-owner-example-sandbox"];
    for namespace in all {
        put_data(scene, namespace);
        kube.create(&format!("RoleBinding/{namespace}/eds-own"), admin_binding("User", "ed"));
    }
    let ids = all.map(|name| format!("Namespace/{name}"));
    Backup::take(kube, &ids.each_ref().map(String::as_str)).restore(kube);

    scene
        .tenancy(&root, User::Planner, "status")
        .says("no record holds")
        .says("TEAM-own, of tenant TEAM");
    root.edit(EDITOR, "")
        .try_apply()
        .warns(&["can be updated only in part"])
        .fails_with(&["namespace TEAM-own exists already", "run `tenancy restore`"]);
    for namespace in all {
        assert_shut_out(kube, "ed", namespace);
    }

    restore(scene, &root).says(&format!("TEAM: {}", all.join(", ")));
    root.apply();
    for namespace in all {
        assert_data_intact(scene, namespace);
    }
    assert_eq!(kube.labels("Namespace/TEAM-ed-sandbox")["tenancy.tf/released"], "true");
    assert!(owner(scene).can("list", "Secret/TEAM-own/"));
}

fn a_destroy_shuts_a_restored_namespace_and_clear_shuts_one_that_comes_back_later(scene: &Scene) {
    let kube = &scene.kube;
    let root = scene.applied(&tenant(&format!("{DEV}\n{PURGE}"), ""));
    put_data(scene, "TEAM-dev");
    owner(scene).create("RoleBinding/TEAM-dev/mine", admin_binding("User", "owner@example.org"));
    let backup = Backup::take(kube, &["Namespace/TEAM-dev"]);
    backup.restore(kube);
    kube.delete("Tenant/TEAM");
    root.destroy()
        .warns(&["namespaces are released, and not deleted", "as after a restore: TEAM-dev"])
        .warns(&["Members have lost their access to TEAM-dev", "never purged"]);
    assert_shut_out(kube, "owner@example.org", "TEAM-dev");
    assert_data_intact(scene, "TEAM-dev");

    backup.restore(kube);
    let clear =
        |more| scene.tenancy(&root, User::Applier, &format!("clear namespace TEAM-dev{more}"));
    clear(" --purge").exits(2).says("was not released");
    clear("").exits(0);
    assert_shut_out(kube, "owner@example.org", "TEAM-dev");
    assert_data_intact(scene, "TEAM-dev");
}

fn what_leaves_in_the_apply_after_a_lost_record_is_gone(scene: &Scene) {
    let kube = &scene.kube;
    let yaml = format!("{SETTINGS}\n---{SUPPORT}");
    let root =
        scene.applied_by_admin(&(with_editor(&tenant(DEV, &using(""))) + &template(&yaml, "")));
    kube.create("RoleBinding/TEAM-dev/eds-own", admin_binding("User", "ed"));
    kube.delete("Tenant/TEAM");
    root.write(&(team() + &template(&yaml, ""))).apply();
    for user in ["ed", "support"] {
        assert_shut_out(kube, user, "TEAM-dev");
    }
    assert_eq!(kube.find("ConfigMap/TEAM-dev/settings"), None);
}

fn an_old_state_cannot_purge_what_the_record_protects(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{DEV}\n{PURGE}"), ""));
    put_data(scene, "TEAM-dev");
    let old = [root.path().join("terraform.tfstate"), root.path().join("old.tfstate")];
    std::fs::copy(&old[0], &old[1]).unwrap();
    root.write(&tenant(DEV, "deletion_protection = true")).try_apply().exits(0);
    std::fs::rename(&old[1], &old[0]).unwrap();
    root.run("destroy -auto-approve -refresh=false").fails_with(&["has `deletion_protection`"]);
    assert!(owner(scene).can("list", "Pod/TEAM-dev/"));
    assert_data_intact(scene, "TEAM-dev");
}

/// The backup has the namespaces alone, so the cluster has no records.
fn the_same_command_serves_a_rebuilt_cluster(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    put_data(scene, "TEAM-dev");
    let rebuilt = scene.second_cluster();
    Backup::take(&scene.kube, &["Namespace/TEAM-dev", "Namespace/TEAM-prod"])
        .restore(&rebuilt.kube);
    let moved = rebuilt.root();
    moved.write(&tenant(DEV_AND_PROD, "").replace("owner@", "next@"));
    moved.file("terraform.tfstate", &root.state_text());

    let former = scene.kube.uid("Namespace/kube-system");
    let command = format!("restore --from-cluster {}", former.as_str().unwrap());
    moved.plan().fails_with(&["This is another cluster", &format!("`tenancy {command}`")]);
    rebuilt.tenancy(&moved, User::Applier, &command).exits(0).says("TEAM: TEAM-dev, TEAM-prod");
    moved.apply();
    assert_data_intact(&rebuilt, "TEAM-dev");
    assert_shut_out(&rebuilt.kube, "owner@example.org", "TEAM-dev");
    assert!(reads_secrets(&rebuilt.kube, "next@example.org", "TEAM-prod"));
}

on_one_cli!(
    a_member_leaves_restored_namespaces_and_one_command_takes_them_back,
    a_destroy_shuts_a_restored_namespace_and_clear_shuts_one_that_comes_back_later,
    what_leaves_in_the_apply_after_a_lost_record_is_gone,
    an_old_state_cannot_purge_what_the_record_protects,
    the_same_command_serves_a_rebuilt_cluster,
);
