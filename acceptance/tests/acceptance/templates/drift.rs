//! The drift of templated objects, whatever their kind.

use acceptance::{Scene, User, on_one_cli};
use serde_json::{Value, json};

use super::{DEPLOYMENT, SETTINGS, data, team_with};
use crate::fixtures::{assert_data_intact, owner, put_data};
use crate::protection::assert_denied;

const OTHERS: &str = "
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}], ports: [{port: 80}]}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: more}
spec: {limits: [{type: Container, max: {memory: 1.5Gi}}]}
---
apiVersion: example.org/v1
kind: Widget
metadata: {name: one}
spec: {size: 1, parts: [a, b], nested: {on: yes}}
---
";
const SECRET: &str = r#"sensitive_manifests = ["{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: s3cret}}"]"#;

fn everything() -> String {
    team_with(&format!("{DEPLOYMENT}{OTHERS}{SETTINGS}"), SECRET, "")
}

fn what_the_server_makes_of_an_object_is_no_drift(scene: &Scene) {
    scene.kube.define("Widget", "Namespaced");
    let root = scene.applied_by_admin(&everything());
    scene.kube.patch(
        "Deployment/TEAM-dev/web",
        json!({ "metadata": { "annotations": { "theirs": "x" } } }),
    );
    acceptance::eventually("the controllers had been at it", || {
        !scene.kube.names("ReplicaSet/TEAM-dev/", "").is_empty()
    });
    root.plans_nothing();
    assert_eq!(data(scene, "Secret/TEAM-dev/key")["token"], "czNjcmV0");
}

fn hand_edits_are_named_with_the_least_rights_and_repaired(scene: &Scene) {
    scene.kube.define("Widget", "Namespaced");
    let root = scene.root();
    let kube = &scene.kube;
    let grant = |arguments: &str| {
        let printed = scene.tenancy(&root, User::Planner, arguments).exits(0).stdout.clone();
        root.file("rbac.yaml", &printed);
        scene.kubectl(&root, "apply -f rbac.yaml").exits(0);
    };
    root.write(&everything()).run("apply -auto-approve -target=tenancy_template.t").exits(0);
    root.try_apply().fails_with(&["403 Forbidden", "`tenancy rbac`"]);
    grant("rbac --for apply --user applier");
    root.try_apply().exits(0);
    root.plan().exits(2).warns(&["is not checked for drift", "403 Forbidden", "`tenancy rbac`"]);
    grant("rbac --user planner");
    let planner = kube.as_user("planner", &[]);
    let reads = ["Secret/TEAM-dev/key", "Secret/TEAM-dev/other", "Secret/default/key"]
        .map(|id| planner.can("get", id));
    assert_eq!(reads, [true, false, false]);

    let op =
        |op: &str, path: &str, value: Value| json!([{ "op": op, "path": path, "value": value }]);
    let container = "/spec/template/spec/containers/0";
    kube.patch("ConfigMap/TEAM-dev/settings", json!({ "data": { "size": "1k", "extra": "x" } }));
    kube.patch("Secret/TEAM-dev/key", json!({ "stringData": { "token": "other" } }));
    kube.patch(
        "Deployment/TEAM-dev/web",
        op("replace", &format!("{container}/image"), json!("ghcr.io/web:2")),
    );
    kube.patch(
        "Deployment/TEAM-dev/web",
        op("add", &format!("{container}/env"), json!([{ "name": "DEBUG" }])),
    );
    kube.patch("Service/TEAM-dev/web", op("replace", "/spec/ports/0/port", json!(81)));
    kube.patch("NetworkPolicy/TEAM-dev/web", op("add", "/spec/ingress/-", json!({})));
    kube.patch("Widget/TEAM-dev/one", json!({ "spec": { "size": null, "colour": "red" } }));
    kube.delete("LimitRange/TEAM-dev/more");
    root.provider("drift_values = true")
        .plan()
        .shows_drift(
            "ConfigMap/TEAM-dev/settings",
            "data.extra: x, want absent; data.size: 1k, want 1000",
        )
        .shows_drift("Secret/TEAM-dev/key", "data.token: changed")
        .shows_drift(
            "Deployment/TEAM-dev/web",
            "containers[0].image: ghcr.io/web:2, want ghcr.io/web:1",
        )
        .shows_drift(
            "Deployment/TEAM-dev/web",
            r#"containers[0].env[0]: {"name":"DEBUG"}, want absent"#,
        )
        .shows_drift("Service/TEAM-dev/web", "spec.ports[0].port: 81, want 80")
        .shows_drift("NetworkPolicy/TEAM-dev/web", "spec.ingress[1]: {}, want absent")
        .shows_drift(
            "Widget/TEAM-dev/one",
            "spec.colour: red, want absent; spec.size: absent, want 1",
        )
        .shows_drift("LimitRange/TEAM-dev/more", "missing");

    root.apply().never_says("open to outsiders");
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/settings"), json!({ "size": "1000" }));
    assert_eq!(kube.get("Deployment/TEAM-dev/web").pointer(&format!("{container}/env")), None);
    assert_eq!(kube.get("Service/TEAM-dev/web")["spec"]["ports"].as_array().unwrap().len(), 1);
    assert_eq!(
        kube.get("NetworkPolicy/TEAM-dev/web")["spec"]["ingress"].as_array().unwrap().len(),
        1
    );

    // A field that a repair has restored is still removed when it leaves the template.
    root.edit("size: 1, ", "").apply();
    assert_eq!(
        kube.get("Widget/TEAM-dev/one")["spec"],
        json!({ "parts": ["a", "b"], "nested": { "on": true } })
    );
}

fn members_cannot_undo_a_template_but_ignored_fields_are_theirs(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(DEPLOYMENT, "", ""));
    let id = "Deployment/TEAM-dev/web";
    let owner = owner(scene);
    let reason = "Deployment/web comes from the template TEAM";
    let scale = json!({ "spec": { "replicas": 3 } });
    assert_denied(&owner.send("PATCH", id, "", &scale), reason);
    assert_denied(&owner.send("PATCH", id, "", &json!({ "metadata": { "labels": null } })), reason);
    owner.patch(id, json!({ "metadata": { "annotations": { "mine": "x" } } }));

    root.write(&team_with(
        DEPLOYMENT,
        r#"ignore_fields = ["Deployment:spec.replicas", "spec.template.spec.containers[*].env"]"#,
        "",
    ))
    .apply();
    owner.patch(id, scale);
    owner.patch(
        id,
        json!([{
            "op": "add",
            "path": "/spec/template/spec/containers/0/env",
            "value": [{ "name": "A" }],
        }]),
    );
    assert_denied(&owner.send("DELETE", id, "", &Value::Null), reason);
    root.plans_nothing();
    root.edit("web:1", "web:2").apply();
    let spec = &scene.kube.get(id)["spec"];
    assert_eq!(
        (&spec["replicas"], &spec["template"]["spec"]["containers"][0]["env"][0]["name"]),
        (&json!(3), &json!("A"))
    );
}

fn an_immutable_field_is_replaced_only_if_the_plan_said_so(scene: &Scene) {
    let claim = "\n---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n\
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let root = scene.applied_by_admin(&team_with(
        &format!("{DEPLOYMENT}{claim}"),
        "replace_on_immutable_change = false",
        "",
    ));
    put_data(scene, "TEAM-dev");
    let ids = ["Deployment/TEAM-dev/web", "PersistentVolumeClaim/TEAM-dev/data"];
    let uids = ids.map(|id| scene.kube.uid(id));

    root.edit("matchLabels: {app: web}", "matchLabels: {tier: a}")
        .try_apply()
        .warns(&["was skipped", "spec.selector of Deployment/TEAM-dev/web is immutable"]);
    assert_eq!(ids.map(|id| scene.kube.uid(id)), uids);
    root.edit("change = false", "change = true")
        .plan()
        .warns(&["objects will be replaced", "Deployment/TEAM-dev/web (spec.selector)"]);
    root.apply();
    assert_ne!(scene.kube.uid(ids[0]), uids[0]);

    root.edit("ReadWriteOnce", "ReadWriteMany").try_apply().warns(&["a claim is never replaced"]);
    assert_eq!(scene.kube.uid(ids[1]), uids[1]);
    assert_data_intact(scene, "TEAM-dev");
}

fn an_amount_in_an_immutable_field_is_a_change_and_its_spelling_is_not(scene: &Scene) {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: once}\nspec:\n  suspend: true\n  \
               backoffLimit: 1\n  template:\n    spec:\n      restartPolicy: Never\n      \
               containers: [{name: a, image: a, resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]";
    let root = scene.applied_by_admin(&team_with(job, "replace_on_immutable_change = true", ""));
    let id = "Job/TEAM-dev/once";
    let replaced = "objects will be replaced";
    let uid = scene.kube.uid(id);
    root.edit("backoffLimit: 1", "backoffLimit: 2").apply().never_says(replaced);
    assert_eq!(scene.kube.uid(id), uid);
    root.edit("1024Mi", "2Gi").apply().warns(&[replaced, "Job/TEAM-dev/once (spec.template)"]);
    assert_ne!(scene.kube.uid(id), uid);
}

on_one_cli!(
    what_the_server_makes_of_an_object_is_no_drift,
    members_cannot_undo_a_template_but_ignored_fields_are_theirs,
    an_amount_in_an_immutable_field_is_a_change_and_its_spelling_is_not,
    an_immutable_field_is_replaced_only_if_the_plan_said_so; alone:
    hand_edits_are_named_with_the_least_rights_and_repaired,
);
