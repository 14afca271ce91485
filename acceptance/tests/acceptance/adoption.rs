//! A tenant takes over an existing namespace only if it is listed in `adopt`, and never from
//! another tenant that still exists.

use acceptance::{Scene, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{
    DEV, PURGE, QUOTA, assert_data_intact, other_tenant, owner, put_data, team, tenant,
};

const ADOPT_DEV: &str = "without_tenant_prefix = [\"TEAM-dev\"]\nadopt = [\"TEAM-dev\"]";

fn an_existing_namespace_needs_adopt(scene: &Scene) {
    // The tenant label alone does not make the namespace the tenant's.
    let labels = json!({ "theirs": "kept", "tenancy.tf/tenant": "TEAM" });
    let capsule = json!({ "apiVersion": "capsule.clastix.io/v1beta2", "kind": "Tenant", "name": "a", "uid": "1" });
    let metadata = json!({ "labels": labels, "ownerReferences": [capsule] });
    scene.kube.create("Namespace/TEAM-dev", json!({ "metadata": metadata }));
    put_data(scene, "TEAM-dev");
    let root = scene.root();
    root.write(&team())
        .plan()
        .fails_with(&["namespace TEAM-dev exists already", "list it in `adopt`"]);

    root.edit(DEV, &format!("{DEV}\nadopt = [\"dev\"]")).apply();
    assert_data_intact(scene, "TEAM-dev");
    assert!(owner(scene).can("get", "ConfigMap/TEAM-dev/ledger"));
    let labels = scene.kube.labels("Namespace/TEAM-dev");
    let found = ["theirs", "pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/enforce"];
    assert_eq!(found.map(|key| labels[key].as_str()), [Some("kept"), Some("baseline"), None]);
    assert_eq!(scene.kube.get("Namespace/TEAM-dev")["metadata"].get("ownerReferences"), None);
}

fn a_live_tenants_namespace_is_never_taken(scene: &Scene) {
    let _first = scene.applied(&team());
    let refusal = "tenant TEAM-b cannot have namespace TEAM-dev, which belongs to tenant TEAM";
    let root = scene.root();
    root.write(&other_tenant("TEAM-b", "without_tenant_prefix = [\"TEAM-dev\"]"))
        .plan()
        .fails_with(&[refusal]);

    scene.kube.patch(
        "Namespace/TEAM-dev",
        json!({ "metadata": { "labels": { "tenancy.tf/tenant": null } } }),
    );
    root.write(&other_tenant("TEAM-b", ADOPT_DEV)).try_apply().fails_with(&[refusal]);
    assert_eq!(scene.kube.find("Tenant/TEAM-b"), None);
}

fn a_namespace_moves_between_tenants_in_one_apply(scene: &Scene) {
    let labels = r#"labels = { "pod-security.kubernetes.io/enforce" = "restricted" }"#;
    let root =
        scene.applied(&tenant(&format!("{DEV}\nmetadata {{\ncommon {{ {labels} }}\n}}"), ""));
    put_data(scene, "TEAM-dev");
    root.write(&(tenant("", "") + &other_tenant("TEAM-b", ADOPT_DEV))).apply();

    assert_data_intact(scene, "TEAM-dev");
    assert!(!owner(scene).can("get", "ConfigMap/TEAM-dev/ledger"));
    let labels = scene.kube.labels("Namespace/TEAM-dev");
    let found = ["tenancy.tf/tenant", "tenancy.tf/released", "pod-security.kubernetes.io/enforce"];
    assert_eq!(found.map(|key| labels[key].as_str()), [Some("TEAM-b"), None, Some("restricted")]);
}

fn a_move_with_one_resource_at_a_time_is_refused_at_plan(scene: &Scene) {
    let root = scene.applied(&team());
    for giver in [tenant("", ""), QUOTA.to_owned()] {
        root.write(&(giver + &other_tenant("TEAM-b", ADOPT_DEV)))
            .run("plan -parallelism=1")
            .fails_with(&[
                "TEAM-dev moves from tenant TEAM to tenant TEAM-b",
                "Raise -parallelism",
            ]);
    }
}

fn a_move_that_would_purge_the_namespace_is_refused_at_plan(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{DEV}\n{PURGE}"), ""));
    put_data(scene, "TEAM-dev");
    let next = other_tenant("TEAM-b", ADOPT_DEV);
    for rest in [QUOTA.to_owned(), tenant("purge_removed = true", "")] {
        root.write(&(rest + &next)).plan().fails_with(&[
            "tenant TEAM would delete namespace TEAM-dev with everything in it",
            "first apply TEAM with its purge off",
        ]);
    }
    // `on_delete_purge_namespaces` alone does not delete a namespace that leaves the configuration.
    root.write(&(tenant(PURGE, "") + &next)).apply();
    assert_data_intact(scene, "TEAM-dev");
}

fn a_recreated_namespace_is_not_the_tenants(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{DEV}\n{PURGE}"), ""));
    let labels = scene.kube.labels("Namespace/TEAM-dev");
    scene.kube.delete("Namespace/TEAM-dev");
    scene.kube.create("Namespace/TEAM-dev", json!({ "metadata": { "labels": labels } }));
    put_data(scene, "TEAM-dev");

    let refusal = "namespace TEAM-dev exists already, and tenant TEAM did not make it";
    root.plan().shows_drift("Namespace/TEAM-dev", refusal);
    root.try_apply().fails_with(&[refusal]);
    root.destroy();
    assert_data_intact(scene, "TEAM-dev");
}

on_both_clis!(
    ; slow_on_terraform: a_namespace_moves_between_tenants_in_one_apply,
    a_move_with_one_resource_at_a_time_is_refused_at_plan,
);
on_one_cli!(
    a_move_that_would_purge_the_namespace_is_refused_at_plan,
    an_existing_namespace_needs_adopt,
    a_live_tenants_namespace_is_never_taken,
    a_recreated_namespace_is_not_the_tenants,
);
