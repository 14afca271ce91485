//! The `reconcile` block, as real pods with only the rights that it gives them.

use std::path::PathBuf;
use std::time::Duration;

use acceptance::{Root, Scene, built, eventually};
use serde_json::json;
use tenancy_core::time::Timestamp;
use xtask::node::ADDRESS;

use super::pods::{job, ready, run, until_ready, until_reconcile_runs, with_reconcile};
use crate::fixtures::{DEV, DEV_AND_PROD, hard, owner, team, tenant};
use crate::templates::helm::{serve_chart, write_chart};
use crate::templates::{template, using};

fn make_preview(scene: &Scene, name: &str) {
    let labels = json!({ "tenancy.tf/tenant": "TEAM", "tenancy.tf/preview": "true" });
    let request = json!({ "metadata": { "labels": labels } });
    eventually("the owner could make a preview", || {
        owner(scene).post(&format!("Namespace/{name}"), "", request.clone()).is_ok()
    });
    eventually("it was set up", || owner(scene).can("create", &format!("Pod/{name}/")));
}

fn log(scene: &Scene, root: &Root<'_>) -> String {
    let selector = "-l app.kubernetes.io/name=tenancy-reconcile";
    scene.kubectl(root, &format!("-n tenancy-system logs {selector} --tail=-1")).exits(0).text()
}

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn one_apply_gives_access_that_expires_a_preview_that_ends_and_a_dev_that_sleeps() {
    let scene = &Scene::on_an_empty_node();
    let config = with_reconcile(scene, "replicas = 1");
    let in_seconds = |seconds| Timestamp::now() + Duration::from_secs(seconds);
    let cron = |time: Timestamp| time.strftime("%-M %-H * * *").to_string();
    // A schedule has whole minutes.
    let bedtime = Timestamp::from_second(in_seconds(100).as_second() / 60 * 60).unwrap();
    let expiry = in_seconds(40);
    let hcl = tenant(
        &format!("{DEV_AND_PROD}\nself_service {{\n max = 1\n ttl = \"10s\"\n}}"),
        &format!(
            "environment {{\n name = \"dev\"\n namespaces = [\"dev\"]\n \
             hibernation {{\n sleep = \"{}\"\n wake = \"{}\"\n}}\n}}",
            cron(bedtime),
            cron(in_seconds(3600)),
        ),
    );
    let binding = format!(
        "binding {{\n name = \"visit\"\n cluster_roles = [\"view\"]\n users = [\"guest\"]\n \
         expires = \"{expiry:.0}\"\n}}\nowners {{"
    );
    let root = &scene.applied_by_admin(&(hcl.replace("owners {", &binding) + &config));

    let guest_sees = || scene.kube.as_user("guest", &[]).can("list", "Pod/TEAM-prod/");
    assert!(guest_sees());
    run(scene, "Deployment/TEAM-prod/web", 1, None);
    run(scene, "StatefulSet/TEAM-dev/db", 2, None);
    until_ready(scene, "TEAM-dev", "db", 2);
    make_preview(scene, "TEAM-pr-1");
    eventually("the preview ended", || scene.kube.find("Namespace/TEAM-pr-1").is_none());
    eventually("the guest was out", || !guest_sees());
    std::thread::sleep(Timestamp::now().duration_until(bedtime).try_into().unwrap_or_default());
    eventually("dev slept", || scene.kube.list("Pod/TEAM-dev/", "").is_empty());
    assert_eq!(ready(scene, "TEAM-prod", "web").len(), 1);
    let log = log(scene, root);
    assert!(log.contains("TEAM-dev is asleep") && !log.contains("WARN"), "{log}");
    root.plans_nothing();
}

/// Runs reconcile from the manifest: that of the previous release if that has been built, or else this one's.
fn from_the_manifest(scene: &Scene, root: &Root<'_>) {
    let previous = std::env::var_os("TENANCY_TEST_PREVIOUS_RELEASE").map(PathBuf::from);
    let source = previous
        .as_ref()
        .map_or_else(|| xtask::workspace::root().into(), |it| it.join("../source"));
    let name = "registry.example.org/tenancy:old";
    scene.node().add_tenancy_image(&previous.unwrap_or_else(built), &[name]).unwrap();
    let manifest = std::fs::read_to_string(source.join("deploy/reconcile.yaml")).unwrap();
    root.file("reconcile.yaml", &manifest.replace("registry.example.org/tenancy", name));
    scene.kubectl(root, "apply -f reconcile.yaml").exits(0);
    until_reconcile_runs(scene, root);
}

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn it_takes_over_from_the_manifest_and_follows_each_feature_on_and_off() {
    let scene = &Scene::on_a_node();
    let restricted = json!({ "pod-security.kubernetes.io/enforce": "restricted" });
    scene.kube.patch("Namespace/tenancy-system", json!({ "metadata": { "labels": restricted } }));
    let root = &scene.applied_by_admin(&team());
    from_the_manifest(scene, root);

    let config = with_reconcile(scene, "");
    let apply = |hcl: &str| {
        root.write(&format!("{hcl}{config}"))
            .try_apply()
            .exits(0)
            .never_says("Warning: The rights");
    };
    apply(&team());
    until_reconcile_runs(scene, root);
    scene.kube.delete("NetworkPolicy/TEAM-dev/tenancy-isolation");
    eventually("it repaired", || {
        scene.kube.find("NetworkPolicy/TEAM-dev/tenancy-isolation").is_some()
    });
    root.plans_nothing();
    let account = scene.kube.as_user("system:serviceaccount:tenancy-system:reconcile", &[]);
    let plain_rights = account.rules_in("TEAM-dev");

    // No record lists an object of this chart until the first preview has one.
    write_chart(root, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}");
    let chart = format!("helm {{\n {}version = \"1.2.3\"\n}}", serve_chart(root, ADDRESS));
    let in_previews =
        using("selector { match_labels = { \"tenancy.tf/kind\" = \"self-service\" } }");
    let previews =
        tenant(&format!("{DEV}\nself_service {{\n max = 1\n ttl = \"10s\"\n}}"), &in_previews);
    apply(&(previews + &template("", &chart)));
    make_preview(scene, "TEAM-pr-1");
    assert!(scene.kube.find("ServiceAccount/TEAM-pr-1/app").is_some());
    eventually("the preview ended", || scene.kube.find("Namespace/TEAM-pr-1").is_none());
    root.plans_nothing();

    apply(&tenant(DEV_AND_PROD, "").replace("pods = 50 }", "pods = 6 }\n scope = \"pool\""));
    let mut batch = job("batch", "sleep 999");
    batch["spec"]["parallelism"] = 5.into();
    batch["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0.into();
    scene.kube.create("Job/TEAM-dev/batch", batch);
    until_ready(scene, "TEAM-dev", "batch", 5);
    assert_ne!(hard(scene, "TEAM-prod")["pods"], "3");

    apply(&tenant(DEV_AND_PROD, ""));
    eventually("the rights went with the features", || {
        account.rules_in("TEAM-dev") == plain_rights
    });
    // A watch may begin a moment before its right is granted.
    let log = log(scene, root);
    let warnings: Vec<_> =
        log.lines().filter(|it| it.contains("WARN") && !it.contains("cannot watch")).collect();
    assert_eq!(warnings, [""; 0]);

    root.write(&tenant(DEV_AND_PROD, "")).apply();
    root.destroy();
    eventually("its pods were gone", || scene.kube.list("Pod/tenancy-system/", "").is_empty());
    assert_eq!(scene.kube.names("ClusterRole", "tenancy.tf/reconcile"), [""; 0]);
}
