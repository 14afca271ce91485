//! Renames, splits and merges, in which a namespace passes straight from one tenant to another.

mod gaps;

use acceptance::{Kube, Scene, User, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{QUOTA, admin_binding, assert_data_intact, owner, put_data};
use crate::templates::template;

/// The tenant `TEAM`, which purges all that it can, and a neighbour that it may reach.
fn before() -> String {
    let tenants = r#"
        resource "tenancy_tenant" "team" {
          name  = "TEAM"
          quota = tenancy_quota.small.name
          access_control {
            owners { users = ["owner@example.org"] }
            editors { users = ["leaver@example.org"] }
          }
          namespaces {
            with_tenant_prefix = ["dev", "prod"]
            purge_removed = true
            on_delete_purge_namespaces = true
          }
          image_registries { allowed = ["ghcr.io"] }
          storage_classes {}
          template { name = tenancy_template.t.name }
        }
        resource "tenancy_tenant" "peer" {
          name  = "TEAM-peer"
          quota = tenancy_quota.small.name
          namespaces { with_tenant_prefix = ["api"] }
          network { allow_tenants = ["TEAM"] }
        }
    "#;
    let note =
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: note, labels: {of: '${tenant}'}}}";
    format!("{tenants}{QUOTA}{}", template(note, ""))
}

/// `TEAM` is called `TEAM-new`, and has lost its editor.
fn renamed() -> String {
    before()
        .replacen("name  = \"TEAM\"", "name = \"TEAM-new\"\nprevious_names = [\"TEAM\"]", 1)
        .replace("purge_removed", "prefix = \"TEAM\"\npurge_removed")
        .replace("\"leaver@example.org\"", "")
}

/// The tenant `TEAM-new`, with the owner of `TEAM`, has these of its `namespaces` and `more` arguments.
fn handed_over(namespaces: &[&str], more: &str) -> String {
    let entries: Vec<_> = namespaces.iter().map(|it| format!("{it} = \"TEAM-new\"")).collect();
    let names = json!(namespaces.iter().map(|it| format!("TEAM-{it}")).collect::<Vec<_>>());
    let hand_over = format!("hand_over = {{ {} }}\npurge_removed", entries.join(", "));
    format!(
        r#"{}
        resource "tenancy_tenant" "new" {{
          name  = "TEAM-new"
          quota = tenancy_quota.small.name
          access_control {{
            owners {{ users = ["owner@example.org"] }}
          }}
          namespaces {{
            without_tenant_prefix = {names}
            adopt = {names}
          }}
          image_registries {{ allowed = ["ghcr.io", "quay.io"] }}
          template {{ name = tenancy_template.t.name }}
          {more}
        }}"#,
        before().replace("purge_removed", &hand_over)
    )
}

fn split() -> String {
    handed_over(&["prod"], "")
}

fn merged() -> String {
    handed_over(&["dev", "prod"], "previous_names = [\"TEAM\"]")
}

fn leaver(scene: &Scene) -> Kube {
    scene.kube.as_user("leaver@example.org", &[])
}

fn holder(scene: &Scene, namespace: &str) -> String {
    scene.kube.labels(&format!("Namespace/{namespace}"))["tenancy.tf/tenant"]
        .as_str()
        .unwrap()
        .into()
}

fn a_rename_keeps_all_but_the_name(scene: &Scene) {
    let root = scene
        .applied(&before().replace("purge_removed", "self_service { max = 1 }\npurge_removed"));
    let labels = json!({ "metadata": { "labels": { "tenancy.tf/tenant": "TEAM" } } });
    owner(scene).create("Namespace/TEAM-own", labels);
    root.apply();
    put_data(scene, "TEAM-own");
    owner(scene).create("RoleBinding/TEAM-dev/extra", admin_binding("User", "leaver@example.org"));

    let renamed = renamed().replace("purge_removed", "self_service { max = 1 }\npurge_removed");
    root.write(&renamed.replace("prefix = \"TEAM\"\n", "")).plan().fails_with(&[
        "Tenant/TEAM would let go of TEAM-dev, TEAM-prod as it is renamed to TEAM-new",
        "set `prefix = \"TEAM\"`",
    ]);
    root.write(&renamed).plan().says("0 to add, 1 to change, 0 to destroy").never_says("deleted");
    root.apply().never_says("traffic is opened or cut");

    for id in [
        "Tenant/TEAM",
        "ClusterRole/tenancy-classes-TEAM",
        "ClusterRoleBinding/tenancy-classes-TEAM",
    ] {
        assert_eq!(scene.kube.find(id), None);
    }
    for namespace in ["TEAM-dev", "TEAM-prod", "TEAM-own"] {
        assert_eq!(holder(scene, namespace), "TEAM-new");
        assert_eq!(
            scene.kube.labels(&format!("ServiceAccount/{namespace}/note"))["of"],
            "TEAM-new"
        );
        assert!(owner(scene).can("list", &format!("Pod/{namespace}/")));
        assert!(!leaver(scene).can("list", &format!("Pod/{namespace}/")));
    }
    assert_data_intact(scene, "TEAM-own");
    root.plan().warns(&["Tenant TEAM-peer refers to a previous name", "TEAM is now TEAM-new"]);

    // The old name is still the tenant's, and the name of a live tenant is not for the taking.
    let other = scene.root();
    let tenant = |arguments| {
        format!("resource \"tenancy_tenant\" \"t\" {{\nquota = \"TEAM\"\n{arguments}\n}}")
    };
    other.write(&tenant("name = \"TEAM\""));
    other.try_apply().fails_with(&["tenant TEAM-new has that in `previous_names`"]);
    other.write(&tenant("name = \"TEAM-x\"\nprevious_names = [\"TEAM-peer\"]"));
    other.plan().warns(&["cannot have TEAM-peer in `previous_names`"]);

    root.edit("previous_names = [\"TEAM\"]", "").apply();
    assert!(scene.kube.labels("Namespace/TEAM-dev")["tenancy.tf/was-TEAM"].is_null());
    root.destroy();
    assert_eq!(scene.kube.find("Namespace/TEAM-own"), None);
}

fn a_rename_at_another_address_asks_for_a_moved_block(scene: &Scene) {
    let root = scene.applied(&before().replace("on_delete_purge_namespaces = true", ""));
    let moved =
        renamed().replace("on_delete_purge_namespaces = true", "").replace("\"team\"", "\"next\"");
    root.write(&moved)
        .plan()
        .fails_with(&["tenant TEAM still has namespaces", "add a `moved` block"]);
    root.write(&format!(
        "{moved}moved {{\nfrom = tenancy_tenant.team\nto = tenancy_tenant.next\n}}"
    ));
    root.run("plan -out plan.bin").exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
    let diff = scene.tenancy(&root, User::Admin, "diff --plan plan.json");
    diff.says("Namespace/TEAM-dev").never_says("cannot have").never_says("release Namespace");
    root.apply();
    assert_eq!(holder(scene, "TEAM-dev"), "TEAM-new");
}

fn a_namespace_stays_with_its_tenant_until_the_next_adopts_it(scene: &Scene) {
    let root = scene.applied(&before());
    put_data(scene, "TEAM-prod");
    for (namespace, home) in [("TEAM-prod", "TEAM-dev"), ("TEAM-dev", "TEAM-prod")] {
        let mut binding = admin_binding("ServiceAccount", "default");
        binding["subjects"][0]["namespace"] = home.into();
        owner(scene).create(&format!("RoleBinding/{namespace}/across"), binding);
    }
    owner(scene).create("RoleBinding/TEAM-prod/extra", admin_binding("User", "leaver@example.org"));

    root.edit("purge_removed", "hand_over = { prod = \"TEAM-new\" }\npurge_removed").apply();
    assert!(leaver(scene).can("list", "Pod/TEAM-prod/"));
    root.plan().warns(&["Namespace TEAM-prod has yet to be handed over"]);
    // Only the tenant that it names can have it.
    root.write(&split().replace("name  = \"TEAM-new\"", "name = \"TEAM-x\""));
    root.try_apply().fails_with(&["tenant TEAM-x cannot have namespace TEAM-prod", "`hand_over`"]);

    root.write(&split()).apply().warns(&["RoleBinding/TEAM-prod/extra"]);
    assert_eq!([holder(scene, "TEAM-dev"), holder(scene, "TEAM-prod")], ["TEAM", "TEAM-new"]);
    assert!(
        leaver(scene).can("list", "Pod/TEAM-dev/") && !leaver(scene).can("list", "Pod/TEAM-prod/")
    );
    for (namespace, home) in [("TEAM-prod", "TEAM-dev"), ("TEAM-dev", "TEAM-prod")] {
        let account = scene.kube.as_user(&format!("system:serviceaccount:{home}:default"), &[]);
        assert!(!account.can("list", &format!("Pod/{namespace}/")), "{home} reaches {namespace}");
    }
    assert_eq!(root.state("tenancy_tenant.team")["namespace_names"], json!(["TEAM-dev"]));

    root.edit("[\"dev\", \"prod\"]", "[\"dev\"]")
        .plan()
        .fails_with(&["keep it listed until TEAM-new has it"]);
    root.edit("hand_over = { prod = \"TEAM-new\" }", "").apply().never_says("deleted");
    assert_data_intact(scene, "TEAM-prod");
}

fn a_tenant_that_is_destroyed_before_its_hand_over_purges_none_of_that(scene: &Scene) {
    let root = scene.applied(&before());
    put_data(scene, "TEAM-prod");
    root.edit("storage_classes {}", "account { name = \"ci\" }");
    root.edit("purge_removed", "hand_over = { prod = \"TEAM-new\" }\npurge_removed").apply();
    let trusted = &root.state("tenancy_tenant.team")["account_subjects"]["ci"];
    assert_eq!(*trusted, json!(["system:serviceaccount:TEAM-dev:ci"]));
    root.destroy();
    assert_eq!(scene.kube.find("Namespace/TEAM-dev"), None);
    assert_data_intact(scene, "TEAM-prod");
    assert!(!owner(scene).can("list", "Pod/TEAM-prod/"));
}

fn the_next_tenant_prunes_no_claim_of_the_first(scene: &Scene) {
    let claim = "kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let with_claim =
        |hcl: String| hcl.replace("kind: ServiceAccount", claim).replace("storage_classes {}", "");
    let root = scene.applied_by_admin(&with_claim(before()));
    let template = "template { name = tenancy_template.t.name }";
    let hcl = with_claim(split()).replace("adopt =", "prune_data = true\nadopt =");
    let (first, second) = hcl.rsplit_once(template).unwrap();
    root.write(&format!("{first}{second}")).apply().warns(&["may hold another tenant's data"]);
    let claim = scene.kube.get("PersistentVolumeClaim/TEAM-prod/note");
    assert!(claim["metadata"]["deletionTimestamp"].is_null());
}

fn a_rename_needs_no_room_in_the_budget(scene: &Scene) {
    let workspace =
        "resource \"tenancy_workspace\" \"w\" {\nname = \"TEAM\"\nbudget = { pods = 100 }\n}";
    let inside = |hcl: String| {
        hcl.replace("storage_classes {}", "workspace = tenancy_workspace.w.name") + workspace
    };
    let root = scene.applied(&inside(before()));
    root.edit("pods = 100", "pods = 60").apply();
    root.write(&inside(renamed()).replace("pods = 100", "pods = 60"))
        .apply()
        .never_says("would admit");
    let allocations = scene.kube.get("Workspace/TEAM")["status"]["allocations"]["tenants"].take();
    assert_eq!(allocations, json!({ "TEAM-new": { "pods": "100" } }));
}

on_both_clis!(; slow_on_terraform: a_rename_keeps_all_but_the_name);
on_one_cli!(
    a_rename_at_another_address_asks_for_a_moved_block,
    a_namespace_stays_with_its_tenant_until_the_next_adopts_it,
    a_tenant_that_is_destroyed_before_its_hand_over_purges_none_of_that,
    the_next_tenant_prunes_no_claim_of_the_first,
    a_rename_needs_no_room_in_the_budget
);
