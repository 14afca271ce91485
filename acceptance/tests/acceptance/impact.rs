//! `refuse_disruption` and `accept`, where one apply changes more than one resource.

use acceptance::{Scene, eventually, on_one_cli};

use crate::fixtures::{DEV, other_tenant, pod, team, tenant};

const ONLY_GHCR: &str = "image_registries { allowed = [\"ghcr.io\"] }";
const STRANDED: &str = "stranded:Pod/TEAM-dev/web:image-registries";

fn run_a_pod(scene: &Scene) {
    eventually("the pod was admitted", || {
        scene.kube.post("Pod/TEAM-dev/web", "", pod("quay.io/web")).is_ok()
    });
}

fn has_registry_rule(scene: &Scene) -> bool {
    scene.kube.get("Namespace/TEAM-dev").to_string().contains("ghcr.io")
}

fn a_move_is_judged_by_what_the_new_tenant_makes_of_the_namespace(scene: &Scene) {
    let root = scene.applied(&team());
    run_a_pod(scene);
    let taker =
        other_tenant("TEAM-b", "without_tenant_prefix = [\"TEAM-dev\"]\nadopt = [\"TEAM-dev\"]");
    root.write(
        &(tenant("", "") + &taker.replace("namespaces {", &format!("{ONLY_GHCR}\nnamespaces {{"))),
    );
    root.provider("refuse_disruption = true");
    let refused = root.plan();
    refused.fails_with(&["Tenant TEAM-b: the change would strand workloads", STRANDED]);
    refused.never_says("left without their team");

    root.provider(&format!("refuse_disruption = true\naccept = [\"{STRANDED}\"]"));
    root.apply().never_says("would strand");
    assert_eq!(scene.kube.labels("Namespace/TEAM-dev")["tenancy.tf/tenant"], "TEAM-b");
    assert!(has_registry_rule(scene));
}

fn what_a_plan_cannot_know_is_refused_at_apply(scene: &Scene) {
    let root = scene.applied(&team());
    run_a_pod(scene);
    let late = "resource \"terraform_data\" \"late\" { input = \"text\" }\n";
    let next =
        tenant(DEV, &format!("description = terraform_data.late.output\n{ONLY_GHCR}")) + late;
    root.write(&next.replace("pods = 50", "pods = 40")).provider("refuse_disruption = true");
    root.try_apply().fails_with(&["would strand workloads", STRANDED]);
    assert!(!has_registry_rule(scene));
}

on_one_cli!(
    a_move_is_judged_by_what_the_new_tenant_makes_of_the_namespace,
    what_a_plan_cannot_know_is_refused_at_apply
);
