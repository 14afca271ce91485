//! `cordoned`: a freeze that holds for every member and service account, and for nobody else.

use acceptance::{Kube, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV, admin_binding, owner, pod, tenant};
use crate::protection::{assert_denied, with_every_verb};

const WEB: &str = "Deployment/TEAM-dev/web";
const REASON: &str = "tenant TEAM: this namespace is cordoned";

fn deploy(kube: &Kube) {
    let mut template = pod("nginx");
    template["metadata"] = json!({ "labels": { "app": "web" } });
    let selector = json!({ "matchLabels": { "app": "web" } });
    kube.create(WEB, json!({ "spec": { "selector": selector, "template": template } }));
}

fn only_pod(scene: &Scene) -> String {
    let pods = || scene.kube.names("Pod/TEAM-dev/", "");
    eventually("there was one pod", || pods().len() == 1);
    format!("Pod/TEAM-dev/{}", pods()[0])
}

/// The add-on has `edit` in every namespace, and the `deployer` has `admin` in this one.
fn an_add_on_looks_after_pods_and_changes_no_workload(scene: &Scene, pod: &str, deployer: &Kube) {
    let mut binding = admin_binding("User", "TEAM-autoscaler");
    binding["roleRef"]["name"] = "edit".into();
    scene.kube.create("ClusterRoleBinding/TEAM-autoscaler", binding);
    let add_on = scene.kube.as_user("TEAM-autoscaler", &[]);
    eventually("the add-on had its role", || add_on.can("delete", pod));
    let name = json!({ "name": pod.rsplit('/').next() });
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": name });
    let annotation = json!({ "metadata": { "annotations": { "address": "10.0.0.7" } } });
    for (method, suffix, body) in
        [("POST", "/eviction?dryRun=All", &eviction), ("PATCH", "", &annotation)]
    {
        let reply = add_on.send(method, pod, suffix, body);
        assert!(reply.is_ok(), "{}", reply.message());
        assert_denied(&deployer.send(method, pod, suffix, body), REASON);
    }
    let image = json!([{ "op": "replace", "path": "/spec/containers/0/image", "value": "other" }]);
    assert_denied(&add_on.send("PATCH", pod, "", &image), REASON);
    assert_denied(&add_on.send("PATCH", WEB, "", &annotation), REASON);
    assert_denied(&add_on.send("POST", pod, "/exec?command=sh&stdout=true", &Value::Null), REASON);
    scene.kube.delete("ClusterRoleBinding/TEAM-autoscaler");
}

fn members_and_their_accounts_can_only_read_while_pods_are_replaced(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, "cordoned = false"));
    let owner = owner(scene);
    let ci = scene.kube.as_user("system:serviceaccount:TEAM-dev:ci", &[]);
    owner.create("RoleBinding/TEAM-dev/ci", admin_binding("ServiceAccount", "ci"));
    deploy(&ci);
    let first = only_pod(scene);

    root.edit("cordoned = false", "cordoned = true").apply();
    scene.tenancy(&root, User::Planner, "status").says("TEAM-dev, of tenant TEAM");
    let scale = json!({ "spec": { "replicas": 0 } });
    for caller in [&owner, &ci] {
        assert_denied(&caller.dry_run("ConfigMap/TEAM-dev/x", &json!({})), REASON);
        for (method, id, suffix, body) in [
            ("PATCH", WEB, "", &scale),
            ("PATCH", WEB, "/scale", &scale),
            ("DELETE", WEB, "", &Value::Null),
            ("POST", &first, "/exec?command=sh&stdout=true", &Value::Null),
            ("GET", &first, "/portforward", &Value::Null),
        ] {
            assert_denied(&caller.send(method, id, suffix, body), REASON);
        }
        assert_eq!(caller.get(WEB)["spec"]["replicas"], 1);
    }
    let lift = json!({ "metadata": { "labels": { "tenancy.tf/cordoned": null } } });
    let labeller = with_every_verb(scene, "labeller", &["namespaces"]);
    assert_denied(&labeller.send("PATCH", "Namespace/TEAM-dev", "", &lift), REASON);

    an_add_on_looks_after_pods_and_changes_no_workload(scene, &first, &ci);

    scene.kube.delete(&first);
    eventually("the pod was replaced", || only_pod(scene) != first);
    let second = only_pod(scene);
    let binding = json!({
        "metadata": { "name": second.rsplit('/').next() },
        "target": { "kind": "Node", "name": "TEAM" },
    });
    let scheduler = scene.kube.as_user("system:kube-scheduler", &[]);
    let reply = scheduler.send("POST", &second, "/binding?dryRun=All", &binding);
    assert!(reply.is_ok(), "{}", reply.message());
    scene.kube.create("RoleBinding/TEAM-dev/nodes", admin_binding("Group", "system:nodes"));
    let node = scene.kube.as_user("system:node:TEAM", &["system:nodes"]);
    eventually("a node could write", || node.dry_run("ConfigMap/TEAM-dev/x", &json!({})).is_ok());
    scene.kube.delete("RoleBinding/TEAM-dev/nodes");

    root.edit("cordoned = true", "cordoned = false").apply();
    ci.patch(WEB, scale);
}

fn it_holds_though_the_rest_of_the_apply_fails(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, ""));
    let bindings = json!({
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "resources": ["rolebindings"],
        "operations": ["*"],
    });
    let constraints = json!({
        "resourceRules": [bindings],
        "namespaceSelector": { "matchLabels": { "tenancy.tf/tenant": "TEAM" } },
    });
    let refusal = json!({ "expression": "false", "message": "bindings are locked" });
    let policy = json!({ "spec": { "matchConstraints": constraints, "validations": [refusal] } });
    scene.kube.create("ValidatingAdmissionPolicy/TEAM", policy);
    let binding = json!({ "spec": { "policyName": "TEAM", "validationActions": ["Deny"] } });
    scene.kube.create("ValidatingAdmissionPolicyBinding/TEAM", binding);
    eventually("bindings were locked", || {
        !scene.kube.dry_run("RoleBinding/TEAM-dev/x", &admin_binding("User", "x")).is_ok()
    });

    let without_the_owner = tenant(DEV, "cordoned = true").replace("owner@", "next@");
    root.write(&without_the_owner).try_apply().fails_with(&["bindings are locked"]);
    assert_denied(&owner(scene).dry_run("ConfigMap/TEAM-dev/x", &json!({})), REASON);
}

on_one_cli!(
    members_and_their_accounts_can_only_read_while_pods_are_replaced,
    it_holds_though_the_rest_of_the_apply_fails,
);
