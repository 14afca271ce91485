//! `tenancy reconcile`, with nothing but the rights that its manifests give it; and
//! `tenancy render`.

use std::sync::atomic::{AtomicBool, Ordering};

use acceptance::{Output, Root, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};
use xtask::proxy::{Seen, Treatment};

use super::self_service::{request, with_self_service};
use super::watcher::{Watcher, deploy, through_proxy};
use crate::fixtures::{DEV, assert_data_intact, hard, put_data, tenant};
use crate::templates::{SETTINGS, data, team_with, template, using};

fn it_repairs_as_things_change_and_never_purges(scene: &Scene) {
    let ((root, owner), kube) = (
        with_self_service(scene, "purge_removed = true\nwithout_tenant_prefix = [\"TEAM-data\"]"),
        &scene.kube,
    );
    let root = root.by_admin();
    root.file("template.tf", &template(SETTINGS, ""));
    root.edit(
        "  access_control {",
        &format!("storage_classes {{}}\n{}\n  access_control {{", using("")),
    )
    .apply();
    put_data(scene, "TEAM-data");
    deploy(scene, &root);
    let account = kube.as_user("system:serviceaccount:tenancy-system:reconcile", &[]);
    let forbidden = [
        ("delete", "Namespace/TEAM-data"),
        ("get", "Secret/TEAM-dev/x"),
        ("bind", "ClusterRole/cluster-admin"),
    ];
    assert_eq!(forbidden.map(|(verb, id)| account.can(verb, id)), [false; 3]);

    let raise = || {
        kube.patch(
            "ResourceQuota/TEAM-dev/tenancy",
            json!({ "spec": { "hard": { "pods": "999" } } }),
        );
    };
    let once =
        || scene.tenancy(&root, User::Planner, "reconcile --kubeconfig reconcile.kubeconfig");
    raise();
    once()
        .exits(0)
        .says("tenant TEAM: repaired ResourceQuota/TEAM-dev/tenancy: spec.hard.pods: 999, want 15");
    kube.patch("ConfigMap/TEAM-dev/settings", json!({ "data": { "size": "hunter2" } }));
    let status = |flags| scene.tenancy(&root, User::Admin, &format!("status {flags}"));
    status("-o json").says("data.size: changed").never_says("hunter2");
    status("--drift-values").says("data.size: hunter2, want 1000");
    once().exits(0).says("data.size: changed").never_says("hunter2");
    once().exits(0).says("Every tenant is in step.");

    let mut first = Watcher::start(scene, &root);
    eventually("the first led", || first.is("leader"));
    let proxy = through_proxy(scene, &root);
    let second = Watcher::start(scene, &root);
    eventually("the second stood by", || second.is("standby"));
    let is_repaired = || hard(scene, "TEAM-dev")["pods"] == "15";
    raise();
    eventually("the quota was repaired", is_repaired);
    kube.patch("ConfigMap/TEAM-dev/settings", json!({ "data": { "size": "1" } }));
    eventually("the templated object was repaired", || {
        data(scene, "ConfigMap/TEAM-dev/settings")["size"] == "1000"
    });
    kube.send("DELETE", "ClusterRole/tenancy-classes-TEAM", "", &Value::Null);
    eventually("the role was back", || kube.find("ClusterRole/tenancy-classes-TEAM").is_some());
    owner.create("Namespace/TEAM-qa", request());
    eventually("the owner's namespace was set up", || owner.can("create", "Pod/TEAM-qa/"));

    // The standby takes over although its open connections have gone silent.
    proxy.silence_open_connections();
    first.terminate();
    eventually("the second led", || second.is("leader"));
    let uid = kube.uid("Namespace/TEAM-dev");
    kube.send("DELETE", "Namespace/TEAM-dev", "", &Value::Null);
    eventually("the namespace was back, and set up", || {
        kube.find("Namespace/TEAM-dev").is_some_and(|it| it["metadata"]["uid"] != uid)
            && owner.can("create", "Pod/TEAM-dev/")
    });
    assert!(is_repaired());

    // The record now says that a namespace has left, and that such a one is purged.
    kube.patch("Tenant/TEAM", json!({ "spec": { "namespaces": { "withoutTenantPrefix": null } } }));
    eventually("the budget was split anew", || hard(scene, "TEAM-dev")["pods"] == "20");
    drop(second);
    kube.send("DELETE", "Lease/tenancy-system/tenant-TEAM", "", &Value::Null);
    once().exits(1).says("not repaired Namespace/TEAM-data: held by the tenant");
    root.plan().shows_drift("Namespace/TEAM-qa", "made by an owner, and not yet in this state");
    root.apply();
    assert_data_intact(scene, "TEAM-data");
}

/// The output of one `tenancy reconcile`, which gets the lock of the tenant only after `work`.
fn reconcile_after(scene: &Scene, root: &Root<'_>, work: impl FnOnce()) -> Output {
    deploy(scene, root);
    let proxy = through_proxy(scene, root);
    // The heartbeat is a Lease too, and is written before any tenant is read.
    let has_read_tenants = AtomicBool::new(false);
    let takes_a_lock = move |it: &Seen| {
        has_read_tenants.fetch_or(it.path.contains("/tenants"), Ordering::SeqCst)
            && it.method == "POST"
            && it.path.contains("/leases")
    };
    let pause = proxy.pause_at(takes_a_lock, |_| Treatment::Pass);
    let arguments = "reconcile --kubeconfig reconcile.kubeconfig";
    let mut reconcile = scene.tenancy_command(root, User::Planner, arguments);
    std::thread::scope(|threads| {
        let running = threads.spawn(|| reconcile.output().unwrap());
        pause.during(work).unwrap();
        scene.output(&running.join().unwrap())
    })
}

fn what_an_apply_has_repaired_is_not_its_repair(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, ""));
    scene.kube.delete("NetworkPolicy/TEAM-dev/tenancy-isolation");
    reconcile_after(scene, &root, || drop(root.apply())).exits(0).says("Every tenant is in step.");
}

fn it_does_not_wait_for_a_sleeper_that_is_destroyed(scene: &Scene) {
    let schedule = "hibernation {\nsleep = \"0 20 * * *\"\nwake = \"0 7 * * *\"\n}";
    let root = scene.applied(&tenant(DEV, schedule));
    reconcile_after(scene, &root, || drop(root.destroy()))
        .exits(0)
        .says("Every tenant is in step.");
}

fn it_is_unready_without_its_rights(scene: &Scene) {
    let root = scene.root();
    root.file(
        "reconcile.kubeconfig",
        &std::fs::read_to_string(scene.plane().kubeconfig(User::Planner))
            .unwrap()
            .replace("ca.pem", "../ca.pem"),
    );
    let refused = scene
        .tenancy_command(&root, User::Planner, "reconcile --watch --resync 0s")
        .output()
        .unwrap();
    scene.output(&refused).exits(2).says("--resync must be at least 1s");
    assert!(Watcher::start(scene, &root).is("unready"));
}

fn render_prints_what_the_apply_makes(scene: &Scene) {
    let root = scene.root().by_admin();
    root.write(&team_with(SETTINGS, "go_template = \"\"", "")).run("plan -out=plan.bin").exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
    let from_plan = scene.tenancy(&root, User::Planner, "render plan.json");
    from_plan.exits(0).says("of Template/TEAM, this leaves out: go_template");
    assert_eq!(from_plan.stdout.matches("---\n").count(), 8);

    root.apply();
    root.file(
        "records.yaml",
        &scene
            .kubectl(&root, "get tenant/TEAM quota.tenancy.tf/TEAM template/TEAM -o yaml")
            .exits(0)
            .stdout,
    );
    assert_eq!(
        scene.tenancy(&root, User::Planner, "render records.yaml --name TEAM").exits(0).stdout,
        from_plan.stdout
    );
    let mut objects =
        tenancy_core::yaml::parse(&from_plan.stdout, tenancy_core::yaml::Scalars::Kubernetes)
            .unwrap();
    for object in objects.iter_mut().map(|it| &mut it.value).filter(|it| it["kind"] != "Namespace")
    {
        let live = scene.kube.get(&tenancy_core::manifest::describe(object));
        assert!(
            ["spec", "data", "subjects", "roleRef"].iter().all(|it| live[it] == object[it]),
            "{object} is not {live}"
        );
    }

    root.file("records.yaml", &scene.kubectl(&root, "get tenant/TEAM -o yaml").stdout);
    scene
        .tenancy(&root, User::Planner, "render records.yaml")
        .exits(2)
        .says("it uses Quota/TEAM, which the input lacks");

    root.file("later.tf", r#"resource "terraform_data" "later" {}"#);
    root.edit("\"owner@example.org\"", "terraform_data.later.id")
        .run("plan -out=plan.bin")
        .exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").stdout);
    scene
        .tenancy(&root, User::Planner, "render plan.json")
        .exits(2)
        .says("`access_control` of tenancy_tenant.team is not known until apply");
}

on_one_cli!(
    it_is_unready_without_its_rights,
    render_prints_what_the_apply_makes;
    alone: it_repairs_as_things_change_and_never_purges,
    what_an_apply_has_repaired_is_not_its_repair,
    it_does_not_wait_for_a_sleeper_that_is_destroyed
);
