//! `tenancy_workspace`: what its tenants inherit, and its budget.

use acceptance::{Output, Root, Scene, User, on_both_clis, on_one_cli, setting, slow};
use serde_json::{Value, json};
use xtask::proxy::Treatment;

use crate::fixtures::{hard, pod};
use crate::import::import_block;
use crate::protection::assert_denied;

const PLATFORM: &str = r#"
resource "tenancy_quota" "small" {
  name = "TEAM"
  hard = { pods = 10 }
}
resource "tenancy_quota" "large" {
  name = "TEAM-large"
  hard = { pods = 20 }
}
resource "tenancy_workspace" "north" {
  name          = "TEAM-north"
  budget        = { pods = 30 }
  default_quota = tenancy_quota.small.name
  labels        = { centre = "4711" }
  image_registries { allowed = ["ghcr.io"] }
  binding {
    name          = "audit"
    cluster_roles = ["view"]
    users         = ["auditor"]
  }
}
"#;

/// The tenant `TEAM-<name>` in the workspace, with one namespace and `more` arguments.
fn member(name: &str, more: &str) -> String {
    format!(
        r#"
resource "tenancy_tenant" "{name}" {{
  name      = "TEAM-{name}"
  workspace = "TEAM-north"
  {more}
  access_control {{
    owners {{ users = ["{name}-lead"] }}
  }}
  namespaces {{ with_tenant_prefix = ["dev"] }}
}}
"#
    )
}

const LARGE: &str = r#"quota = "TEAM-large""#;

fn pods(scene: &Scene, tenant: &str) -> Value {
    hard(scene, &format!("TEAM-{tenant}-dev"))["pods"].take()
}

fn is_audited(scene: &Scene) -> bool {
    scene.kube.as_user("auditor", &[]).can("list", "Pod/TEAM-ash-dev/")
}

fn it_is_inherited_read_back_imported_and_outlives_its_destroy(scene: &Scene) {
    let platform = scene.applied(PLATFORM);
    let team = scene.applied(&member("ash", ""));
    let labels = scene.kube.labels("Namespace/TEAM-ash-dev");
    assert_eq!([&labels["tenancy.tf/workspace"], &labels["centre"]], ["TEAM-north", "4711"]);
    assert_eq!(pods(scene, "ash"), "10");
    assert!(is_audited(scene));
    let try_pod = |image| scene.kube.dry_run("Pod/TEAM-ash-dev/a", &pod(image));
    assert_denied(&try_pod("quay.io/a"), "ghcr.io");
    scene
        .tenancy(&team, User::Planner, "status TEAM-ash")
        .exits(0)
        .says("quota workspace TEAM-north TEAM")
        .says(r#"image_registries workspace TEAM-north {"allowed":["ghcr.io"]}"#);

    platform.edit(r#"["ghcr.io"]"#, r#"["quay.io"]"#).apply().warns(&["reaches 1 tenant"]);
    assert!(try_pod("quay.io/a").is_ok());
    team.plans_nothing();
    scene.kube.patch("Workspace/TEAM-north", json!({ "spec": { "budget": { "pods": "99" } } }));
    platform.apply().says("1 changed");

    let reader = r#"
data "tenancy_workspace" "it" { name = "TEAM-north" }
data "tenancy_tenants" "all" { workspace = "TEAM-north" }
output "held" { value = [data.tenancy_workspace.it.allocated_by_tenant, data.tenancy_tenants.all.names] }
"#;
    let other = scene.root();
    other.write(&(import_block("tenancy_workspace.it", "TEAM-north") + reader));
    other.run("plan -generate-config-out=generated.tf").exits(0);
    other.apply().says("1 imported, 0 added, 0 changed");
    assert_eq!(other.output("held"), json!([{ "TEAM-ash": { "pods": "10" } }, ["TEAM-ash"]]));

    // Its rules hold as long as it has a tenant, but whoever it has let in is out.
    platform.destroy();
    assert!(!is_audited(scene));
    assert_denied(&try_pod("ghcr.io/a"), "quay.io");
    team.destroy();
    assert_eq!(["Workspace/TEAM-north", "Quota/TEAM"].map(|it| scene.kube.find(it)), [None, None]);
}

fn a_move_takes_the_old_workspaces_access_away_even_if_it_then_fails(scene: &Scene) {
    let south = "resource \"tenancy_workspace\" \"south\" {\nname = \"TEAM-south\"\ndefault_quota = tenancy_quota.large.name\n}";
    let _platform = scene.applied(&format!("{PLATFORM}{south}"));
    let team = scene.applied(&member("ash", "cordoned = true"));
    team.edit("TEAM-north", "TEAM-south").plan().warns(&["is less protected", "image-registries"]);
    let proxy = scene.proxy_for(&team);
    proxy.treat(|it| {
        if it.is_write() && it.path.contains("/resourcequotas") {
            return Treatment::status(403, "Forbidden");
        }
        Treatment::Pass
    });
    team.try_apply().fails_with(&["ResourceQuota/TEAM-ash-dev/tenancy"]);
    assert!(!is_audited(scene));
    proxy.treat(|_| Treatment::Pass);
    team.apply();
    assert_eq!(pods(scene, "ash"), "20");
    scene.applied(&(member("elm", LARGE) + &member("fir", "")));
}

fn whoever_is_removed_during_a_create_that_then_fails_is_out(scene: &Scene) {
    let platform = scene.applied(PLATFORM);
    let team = scene.root();
    team.write(&member("ash", "")).edit(r#"["dev"]"#, r#"["dev", "qa"]"#);
    let proxy = scene.proxy_for(&team);
    // The create has read the workspace when it pauses, and has written nothing but its lock.
    let pause = proxy.pause_at(
        |request| request.is_write() && request.path.contains("/workspaces/"),
        |request| {
            if request.is_write() && request.path.contains("-qa/rolebindings") {
                return Treatment::status(403, "Forbidden");
            }
            Treatment::Pass
        },
    );
    std::thread::scope(|threads| {
        let create = threads.spawn(|| team.try_apply());
        pause
            .during(|| {
                platform.edit("auditor", "next-auditor").try_apply().exits(0);
            })
            .unwrap();
        create.join().unwrap().fails_with(&["RoleBinding/TEAM-ash-qa/"]);
    });
    let bindings = json!(scene.kube.list("RoleBinding/TEAM-ash-dev/", "")).to_string();
    assert!(bindings.contains("ash-lead") && !bindings.contains(r#""auditor""#), "{bindings}");
}

fn no_tenant_and_no_shared_quota_passes_the_budget(scene: &Scene) {
    let platform = scene.applied(PLATFORM);
    let teams = scene.applied(&(member("ash", LARGE) + &member("elm", "")));
    let refusal =
        "Workspace/TEAM-north has a budget of 30 for pods, and its tenants' quotas would admit";
    scene
        .root()
        .write(&member("fir", ""))
        .plan()
        .fails_with(&[refusal, "40: TEAM-fir 10 (now 0), TEAM-ash 20, TEAM-elm 10"]);
    platform.edit("pods = 10", "pods = 11").plan().fails_with(&[refusal, "TEAM-elm 11 (now 10)"]);
    platform.write(PLATFORM);

    // One apply moves an amount from one tenant to another, in whatever order they are written.
    teams.write(&(member("ash", "") + &member("elm", LARGE))).apply();
    assert_eq!([pods(scene, "ash"), pods(scene, "elm")], ["10", "20"]);

    // A plan that fitted when it was made is refused once the room has gone.
    platform.edit("pods = 30", "pods = 40").apply();
    platform.edit("pods = 10", "pods = 15").run("plan -out plan.bin").exits(0);
    let _fir = scene.applied(&member("fir", ""));
    platform.run("apply plan.bin").fails_with(&["has a budget of 40", "would admit 50"]);
    assert_eq!(pods(scene, "ash"), "10");

    platform
        .write(PLATFORM)
        .edit("pods = 30", "pods = 5")
        .apply()
        .warns(&["is above its budget for pods"]);
    let lead = |name: &str| {
        scene
            .kube
            .as_user(&format!("{name}-lead"), &[])
            .can("list", &format!("Pod/TEAM-{name}-dev/"))
    };
    teams.edit("ash-lead", "next").apply();
    assert_eq!([lead("ash"), lead("elm")], [false, true]);
    teams.edit("elm-lead", "next").edit(r#"["dev"]"#, r#"["dev", "qa"]"#);
    // The other tenant only grows, so its plan is refused.
    let partial = teams.run("apply -auto-approve -target tenancy_tenant.elm");
    partial.warns(&["can be updated only in part"]).fails_with(&["has a budget of 5"]);
    assert!(!lead("elm"));
    assert_eq!(scene.kube.find("Namespace/TEAM-elm-qa"), None);
}

fn many_states_that_apply_at_once_never_pass_a_budget(scene: &Scene) {
    let count = setting("STATES", 6);
    let room = count / 2;
    let _platform = scene.applied(&PLATFORM.replace("pods = 30", &format!("pods = {}", room * 10)));
    let roots: Vec<_> = (0..count).map(|_| scene.root()).collect();
    for (number, root) in roots.iter().enumerate() {
        root.write(&member(&format!("t{number}"), "")).run("plan -out plan.bin").exits(0);
    }
    let outputs: Vec<Output> = std::thread::scope(|threads| {
        let apply = |root| threads.spawn(move || Root::run(root, "apply plan.bin"));
        let running: Vec<_> = roots.iter().map(apply).collect();
        running.into_iter().map(|it| it.join().unwrap()).collect()
    });
    let refused: Vec<_> = outputs.iter().filter(|it| it.code != Some(0)).collect();
    for output in &refused {
        output.fails_with(&["has a budget of"]);
    }
    let namespaces = scene.kube.names("Namespace", "tenancy.tf/workspace=TEAM-north");
    assert_eq!([namespaces.len() as u64, refused.len() as u64], [room, count - room]);
}

on_both_clis!(; slow_on_terraform: it_is_inherited_read_back_imported_and_outlives_its_destroy);
on_one_cli!(
    a_move_takes_the_old_workspaces_access_away_even_if_it_then_fails,
    whoever_is_removed_during_a_create_that_then_fails_is_out,
    no_tenant_and_no_shared_quota_passes_the_budget,
);
slow!(many_states_that_apply_at_once_never_pass_a_budget);
