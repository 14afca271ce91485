//! Exceptions end by the API server's own clock, with no reconcile and no apply.

use std::time::Duration;

use acceptance::{Kube, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};
use tenancy_core::time::Timestamp;
use xtask::api::Reply;

use crate::fixtures::{DEV, owner, pod, tenant};
use crate::guardrails::workload;
use crate::protection::assert_denied;

const LATER: &str = "2999-01-01T00:00:00Z";
const WEB: &str = "Deployment/TEAM-dev/web";
const REPORT: &str = "quay.io/report:1";

const RULES: &str = r#"
  image_registries { allowed = ["ghcr.io"] }
  exception {
    name    = "report"
    rule    = "image-registries"
    values  = ["quay.io/report"]
    expires = "2999-01-01T00:00:00Z"
    reason  = "SEC-142"
  }
  exception {
    name    = "critical"
    rule    = "system-priority-classes"
    values  = ["system-node-critical"]
    expires = "2999-01-01T00:00:00Z"
  }"#;

fn deployment(image: &str) -> Value {
    workload("Deployment", pod(image)["spec"].take())
}

/// Each way in which a member can bring in [`REPORT`], with or without stamps of their own.
fn attempts(member: &Kube) -> Vec<(&'static str, Reply)> {
    let stored = member.get(WEB);
    let mut backdated = stored["metadata"]["managedFields"].clone();
    for entry in backdated.as_array_mut().unwrap() {
        entry["time"] = stored["metadata"]["creationTimestamp"].clone();
    }
    let create = |metadata: Value| {
        let mut body = pod(REPORT);
        body["metadata"] = metadata;
        member.dry_run("Pod/TEAM-dev/a", &body)
    };
    let update = |stamps: &Value| {
        let mut body = deployment(REPORT);
        body["metadata"]["managedFields"] = stamps.clone();
        // The stamps name this manager already.
        let manager = backdated[0]["manager"].as_str().unwrap();
        member.send("PATCH", WEB, &format!("?dryRun=All&fieldManager={manager}"), &body)
    };
    let applied = Kube::object(WEB, deployment(REPORT));
    vec![
        ("create", create(json!({}))),
        (
            "create with a stamp",
            create(json!({ "creationTimestamp": stored["metadata"]["creationTimestamp"] })),
        ),
        ("update", update(&stored["metadata"]["managedFields"])),
        ("update with old stamps", update(&backdated)),
        ("apply", member.send("PATCH", WEB, "?dryRun=All&force=true&fieldManager=a", &applied)),
    ]
}

fn it_ends_on_time_whatever_stamps_a_request_brings(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, RULES));
    let member = owner(scene);
    member.create(WEB, deployment("ghcr.io/web"));
    member.create("Deployment/TEAM-dev/report", deployment(REPORT));
    member.create("CronJob/TEAM-dev/report", workload("CronJob", pod(REPORT)["spec"].take()));
    for (way, reply) in attempts(&member) {
        assert!(reply.is_ok(), "{way}: {}", reply.message());
    }
    assert_denied(&member.dry_run("Pod/TEAM-dev/a", &pod("quay.io/reporter")), "does not allow");
    let mut critical = pod("ghcr.io/a");
    critical["spec"]["priorityClassName"] = "system-node-critical".into();
    assert!(member.dry_run("Pod/TEAM-dev/a", &critical).is_ok());
    scene
        .tenancy(&root, User::Planner, "status TEAM")
        .says(&format!("{LATER} TEAM exception report"))
        .says("SEC-142")
        .says("Exceptions that nothing uses, and that can go: critical, of tenant TEAM");

    // Without a stamp the time cannot be told.
    let mut cleared = deployment(REPORT);
    cleared["metadata"]["managedFields"] = json!([{}]);
    assert_denied(&member.send("PATCH", WEB, "?dryRun=All", &cleared), "has no stamp of its time");

    let soon = format!("{:.0}", Timestamp::now() + Duration::from_secs(5));
    root.edit(LATER, &soon)
        .try_apply()
        .exits(0)
        .warns(&["CronJob/TEAM-dev/report", &format!("at {soon}")]);
    eventually("it had ended", || !member.dry_run("Pod/TEAM-dev/a", &pod(REPORT)).is_ok());
    assert!(Timestamp::now() >= soon.parse().unwrap(), "it ended early");
    for (way, reply) in attempts(&member) {
        assert!(
            reply.message().ends_with(&format!("its exception report ended at {soon}")),
            "{way}: {}",
            reply.message()
        );
    }
    assert_denied(&member.send("PATCH", WEB, "?dryRun=All", &cleared), "has no stamp of its time");
    assert_denied(&member.dry_run("Pod/TEAM-dev/a", &critical), "its exception critical ended");
    member.patch("Deployment/TEAM-dev/report", json!({ "metadata": { "labels": { "a": "b" } } }));
    root.plan().exits(0).warns(&["CronJob/TEAM-dev/report", &format!("ended at {soon}")]);
}

/// The API server does not stamp these updates, so their latest stamp may be from before the end.
fn an_update_that_gets_no_stamp_gets_no_exception(scene: &Scene) {
    let rules = RULES
        .replace("system-priority-classes", "priority-classes")
        .replace("system-node-critical", "");
    let _root = scene
        .applied(&tenant(DEV, &format!("{rules}\npod_priority_classes {{ allowed = [\"any\"] }}")));
    let kube = &scene.kube;
    kube.create(WEB, workload("Deployment", json!({ "priorityClassName": "any" })));
    let mut removal = json!({ "spec": { "template": { "spec": { "priorityClassName": null } } } });
    assert_denied(
        &kube.send("PATCH", WEB, "?dryRun=All", &removal),
        "change an annotation in the same update",
    );
    removal["metadata"] = json!({ "annotations": { "why": "SEC-142" } });
    assert!(kube.send("PATCH", WEB, "?dryRun=All", &removal).is_ok());

    kube.create("Pod/TEAM-dev/a", pod("ghcr.io/a"));
    let debug =
        json!({ "spec": { "ephemeralContainers": [{ "name": "debug", "image": REPORT }] } });
    assert_denied(
        &kube.send("PATCH", "Pod/TEAM-dev/a", "/ephemeralcontainers", &debug),
        "has no stamp of its time",
    );
}

fn a_policy_is_lifted_whole_or_reads_the_values(scene: &Scene) {
    let policy = r#"
resource "tenancy_policy" "names" {
  name  = "TEAM"
  kinds = ["Pod"]
  selector { match_labels = { "tenancy.tf/tenant" = "TEAM" } }
  rule {
    expression = "variables.pod.spec.containers.all(c, c.name == 'app' || c.name in variables.excepted)"
    message    = "call it app"
  }
}"#;
    let exception = format!(
        "exception {{\nname = \"legacy\"\nrule = \"policy/${{tenancy_policy.names.name}}\"\nvalues = [\"old\"]\nexpires = \"{LATER}\"\n}}"
    );
    let root = scene.applied_by_admin(&(tenant(DEV, &exception) + policy));
    let admitted = || {
        ["app", "old", "other"].map(|name| {
            let body = json!({ "spec": { "containers": [{ "name": name, "image": "a" }] } });
            let reply = scene.kube.dry_run("Pod/TEAM-dev/a", &body);
            assert!(
                reply.is_ok() || reply.message().contains("call it app"),
                "{}",
                reply.message()
            );
            reply.is_ok()
        })
    };
    assert_eq!(admitted(), [true, true, false]);
    root.edit(r#"["old"]"#, "[]").apply();
    assert_eq!(admitted(), [true; 3]);
    root.edit(LATER, "2020-01-01T00:00:00Z").apply();
    assert_eq!(admitted(), [true, false, false]);
    root.destroy();
}

on_one_cli!(
    it_ends_on_time_whatever_stamps_a_request_brings,
    an_update_that_gets_no_stamp_gets_no_exception,
    a_policy_is_lifted_whole_or_reads_the_values,
);
