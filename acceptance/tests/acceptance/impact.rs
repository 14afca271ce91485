//! `refuse_disruption` and `accept`, where one apply changes more than one resource.

use acceptance::{Scene, eventually, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, PURGE, admin_binding, other_tenant, owner, pod, team, tenant};
use crate::templates::{SETTINGS, template, using};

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

fn a_rename_whose_plan_has_passed_is_applied(scene: &Scene) {
    let nights = "hibernation {\nsleep = \"0 20 * * *\"\nwake = \"0 7 * * *\"\n}";
    let own = "without_tenant_prefix = [\"TEAM-dev\"]\nadopt = [\"TEAM-dev\"]";
    let root = scene.applied(&tenant(own, nights));
    run_a_pod(scene);
    root.provider("refuse_disruption = true");
    root.edit("name  = \"TEAM\"\n  quota", "name  = \"TEAM-b\"\n  quota").apply();
    assert_eq!(scene.kube.labels("Namespace/TEAM-dev")["tenancy.tf/tenant"], "TEAM-b");
    eventually("the owner had access", || owner(scene).can("list", "Pod/TEAM-dev/"));
}

fn a_rename_warns_of_what_it_strands_and_purges(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, ""));
    run_a_pod(scene);
    let renamed = |namespaces, more| {
        tenant(namespaces, more).replace("name  = \"TEAM\"\n  quota", "name  = \"TEAM-b\"\n  quota")
    };
    let own = "without_tenant_prefix = [\"TEAM-dev\"]\nadopt = [\"TEAM-dev\"]";
    root.write(&renamed(own, ONLY_GHCR)).plan().warns(&["Tenant TEAM-b", "would strand workloads"]);
    root.write(&tenant(&format!("{DEV}\n{PURGE}"), "")).try_apply().exits(0);
    root.write(&renamed(DEV, "")).plan().warns(&["Tenant TEAM: 1 namespace will be deleted"]);
}

fn a_member_is_removed_with_their_sandbox_and_stays_out_though_the_rest_is_refused(scene: &Scene) {
    let root = scene.applied(&tenant("sandboxes {\nenabled = true\nprivate = true\n}", ""));
    eventually("the pod was admitted", || {
        scene.kube.post("Pod/TEAM-owner-example-sandbox/web", "", pod("web")).is_ok()
    });
    root.provider("refuse_disruption = true");
    root.edit("owner@", "next@").apply().warns(&["left without their team"]);
    assert!(!owner(scene).can("list", "Pod/TEAM-owner-example-sandbox/"));

    let binding = "RoleBinding/TEAM-next-example-sandbox/tenancy-owner-admin";
    eventually("the pod was admitted", || {
        scene.kube.post("Pod/TEAM-next-example-sandbox/web", "", pod("web")).is_ok()
    });
    scene.kube.patch(
        binding,
        json!({ "subjects": admin_binding("User", "owner@example.org")["subjects"] }),
    );
    let late =
        "resource \"terraform_data\" \"late\" { input = \"text\" }\nresource \"tenancy_quota\"";
    root.edit("resource \"tenancy_quota\"", late).edit(
        "access_control",
        &format!("description = terraform_data.late.output\n{ONLY_GHCR}\naccess_control"),
    );
    root.try_apply().fails_with(&["would strand workloads"]);
    eventually("the former owner was out", || {
        !owner(scene).can("list", "Pod/TEAM-next-example-sandbox/")
    });
}

fn a_preview_that_goes_between_the_plan_that_lists_it_and_the_apply_is_not_made_anew(
    scene: &Scene,
) {
    let root =
        scene.applied(&tenant(&format!("{DEV}\nself_service {{\nmax = 1\nttl = \"1h\"\n}}"), ""));
    let labels = json!({ "tenancy.tf/tenant": "TEAM", "tenancy.tf/preview": "true" });
    owner(scene).create("Namespace/TEAM-pr", json!({ "metadata": { "labels": labels } }));
    root.apply();
    root.edit("[\"dev\"]", "[\"dev\", \"pr\"]").run("plan -out plan.bin").exits(0);
    scene.kube.delete("Namespace/TEAM-pr");
    root.run("apply plan.bin").fails_with(&["TEAM-pr was deleted since the last refresh"]);
    assert_eq!(scene.kube.find("Namespace/TEAM-pr"), None);
    root.apply();
    assert_eq!(scene.kube.labels("Namespace/TEAM-pr")["tenancy.tf/kind"], "pr");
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

fn a_change_that_reaches_no_object_is_said_to_have_no_effect(scene: &Scene) {
    let root = scene.applied_by_admin(&(tenant(DEV, &using("")) + &template(SETTINGS, "")));
    let instance = r#"resource "tenancy_template_instance" "none" {
      name     = "TEAM"
      template = tenancy_template.t.name
      selector { match_labels = { team = "TEAM" } }
    }"#;
    let more = "replace_on_immutable_change = true";
    root.write(&(tenant(DEV, &using("")) + &template(SETTINGS, more) + instance))
        .plan()
        .warns(&["Template/TEAM", "has no effect on any tenant's objects"])
        .warns(&["TemplateInstance/TEAM has no effect so far"]);
}

on_both_clis!(; slow_on_terraform: a_rename_warns_of_what_it_strands_and_purges);
on_one_cli!(
    a_change_that_reaches_no_object_is_said_to_have_no_effect,
    a_preview_that_goes_between_the_plan_that_lists_it_and_the_apply_is_not_made_anew,
    a_rename_whose_plan_has_passed_is_applied,
    a_member_is_removed_with_their_sandbox_and_stays_out_though_the_rest_is_refused,
    a_move_is_judged_by_what_the_new_tenant_makes_of_the_namespace,
    what_a_plan_cannot_know_is_refused_at_apply
);
