//! What stops real pods: a sleep, a drain and a purge. And a freeze, which must not.

use std::collections::BTreeSet;

use acceptance::{Scene, User, eventually};
use serde_json::json;
use xtask::node::{BUSYBOX, NAME};

use super::pods::{job, ready, run, template, until_ready};
use crate::fixtures::{DEV, PURGE, owner, team, tenant};
use crate::templates::{self, using};

/// It takes a second to stop.
const SLOW: &str = "trap 'sleep 1; exit' TERM; sleep 999 & wait";

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn a_sleep_stops_pods_in_order_and_piles_up_no_job() {
    let scene = &Scene::on_a_node();
    let root = &scene.applied(&team());
    run(scene, "Deployment/TEAM-dev/web", 2, None);
    run(scene, "StatefulSet/TEAM-dev/db", 3, Some(SLOW));
    until_ready(scene, "TEAM-dev", "db", 3);

    let mut stopping = Vec::new();
    std::thread::scope(|scope| {
        let sleep = scope.spawn(|| scene.tenancy(root, User::Applier, "sleep TEAM"));
        eventually("the StatefulSet had stopped", || {
            let pods = scene.kube.list("Pod/TEAM-dev/", "app=db");
            let going = pods.iter().filter(|it| {
                it["metadata"]["deletionTimestamp"].is_string()
                    && it["status"]["phase"] == "Running"
            });
            let names: BTreeSet<_> =
                going.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).collect();
            stopping.extend((!names.is_empty()).then(|| Vec::from_iter(names).join(" ")));
            pods.is_empty()
        });
        sleep.join().unwrap().exits(0);
    });
    stopping.dedup();
    assert_eq!(stopping, ["db-2", "db-1", "db-0"]);

    let tick = json!({ "schedule": "* * * * *", "jobTemplate": job("tick", "true") });
    scene.kube.create("CronJob/TEAM-dev/tick", json!({ "spec": tick }));
    let mut urgent = job("urgent", "true");
    urgent["spec"]["activeDeadlineSeconds"] = 15.into();
    scene.kube.create("Job/TEAM-dev/urgent", urgent);
    scene.tenancy(root, User::Admin, "reconcile").exits(0);
    let started = std::time::Instant::now();
    let was_due = || {
        let events = scene.kube.list("Event/TEAM-dev/", "");
        events.iter().any(|it| it["involvedObject"]["name"] == "tick")
    };
    eventually("the Job's deadline had passed", || started.elapsed().as_secs() > 16);
    eventually("the CronJob was due", was_due);
    assert_eq!(scene.kube.names("Job/TEAM-dev/", ""), ["urgent"]);
    let urgent = scene.kube.get("Job/TEAM-dev/urgent");
    assert_eq!(urgent["status"]["conditions"][0]["type"], "Suspended", "{}", urgent["status"]);
    root.plans_nothing();

    scene.tenancy(root, User::Applier, "wake TEAM").exits(0).says("TEAM-dev is awake.");
    until_ready(scene, "TEAM-dev", "web", 2);
    until_ready(scene, "TEAM-dev", "db", 3);
    eventually("the Job had run", || {
        let status = scene.kube.get("Job/TEAM-dev/urgent")["status"].take();
        assert!(!status.to_string().contains("DeadlineExceeded"), "{status}");
        status["succeeded"] == 1
    });
    eventually("the CronJob had run", || {
        scene.kube.get("CronJob/TEAM-dev/tick")["status"]["lastSuccessfulTime"].is_string()
    });
}

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn a_frozen_tenant_is_drained_and_a_purge_waits_for_its_pods_and_volumes() {
    let scene = &Scene::on_a_node();
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: tool, labels: {{app: tool}}}}, \
         spec: {{containers: [{{name: app, image: '{BUSYBOX}', env: [{{name: A, value: one}}]}}]}}}}"
    );
    let hcl = tenant(&format!("{DEV}\n{PURGE}"), &format!("cordoned = false\n{}", using("")))
        + &templates::template(&pod, "replace_on_immutable_change = true");
    let root = &scene.applied_by_admin(&hcl);
    run(scene, "Deployment/TEAM-dev/web", 1, None);
    until_ready(scene, "TEAM-dev", "tool", 1);
    root.edit("value: one", "value: two").try_apply().exits(0);
    until_ready(scene, "TEAM-dev", "tool", 1);
    scene.kubectl(root, "exec tool -n TEAM-dev -- env").exits(0).says("A=two");

    root.edit("cordoned = false", "cordoned = true").try_apply().exits(0);
    let web = format!("Pod/TEAM-dev/{}", ready(scene, "TEAM-dev", "web")[0]);
    eventually("the team was frozen", || {
        !owner(scene).send("DELETE", &web, "?dryRun=All", &json!(null)).is_ok()
    });
    scene.kubectl(root, &format!("drain {NAME} --force --pod-selector=app --timeout=60s")).exits(0);
    scene.kubectl(root, &format!("uncordon {NAME}")).exits(0);
    until_ready(scene, "TEAM-dev", "web", 1);
    root.plan().shows_drift("Pod/TEAM-dev/tool", "missing");
    root.edit("cordoned = true", "cordoned = false").try_apply().exits(0);

    let size = json!({ "storage": "1Mi" });
    let volume = json!({ "capacity": size, "accessModes": ["ReadWriteOnce"], "hostPath": { "path": "/tmp" } });
    scene.kube.create("PersistentVolume/disk", json!({ "spec": volume }));
    let claim = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": size } });
    scene.kube.create("PersistentVolumeClaim/TEAM-dev/data", json!({ "spec": claim }));
    let mut db = template("db", Some("sleep 999"));
    db["spec"]["terminationGracePeriodSeconds"] = 20.into();
    db["spec"]["volumes"] =
        json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }]);
    db["spec"]["containers"][0]["volumeMounts"] = json!([{ "name": "data", "mountPath": "/data" }]);
    scene.kube.create("Pod/TEAM-dev/db", db);
    until_ready(scene, "TEAM-dev", "db", 1);

    root.edit("cordoned = false", "timeouts { delete = \"12s\" }").try_apply().exits(0);
    root.try_destroy().fails_with(&["Pod/TEAM-dev/db"]).never_says("pvc-protection");
    scene.tenancy(root, User::Admin, "status").says("terminating");
    eventually("the namespace was gone", || scene.kube.find("Namespace/TEAM-dev").is_none());
    root.destroy();
    eventually("the volume was released", || {
        scene.kube.get("PersistentVolume/disk")["status"]["phase"] == "Released"
    });
}
