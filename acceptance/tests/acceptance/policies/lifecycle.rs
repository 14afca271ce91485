//! A policy from its plan to its destroy, on a cluster in which workloads already run.

use acceptance::{Kube, Root, Scene, User, eventually};
use serde_json::{Value, json};

use crate::fixtures::{DEV_AND_PROD, kubeconfig_as, owner, pod, tenant};
use crate::guardrails::workload;
use crate::protection::assert_denied;

const RULE: &str = "variables.pod.spec.containers.all(c, c.imagePullPolicy == 'Always')";
/// Kubernetes' type checker does not know `limits`.
const LIMITED: &str = "variables.pod.spec.containers.all(c, c.?resources.?limits.?cpu.hasValue())";
/// No kind has the fields of both branches.
const BY_KIND: &str = "(object.kind == 'Pod' ? object.spec.containers : object.kind == 'Deployment' ? \
    object.spec.template.spec.containers : []).all(c, c.name != 'x')";
const TYPO_IN_A_BRANCH: &str =
    "object.kind != 'Job' || object.spec.template.spec.containers.all(c, c.nmae != 'x')";
const MESSAGE: &str = "set 'imagePullPolicy' + Always";
const WEB: &str = "Deployment/TEAM-prod/web";
const BINDING: &str = "ValidatingAdmissionPolicyBinding/tenancy-policy-p";

fn policy(kinds: &str, expression: &str, more: &str) -> String {
    format!(
        r#"
resource "tenancy_policy" "p" {{
  name  = "p"
  kinds = [{kinds}]
  rule {{
    expression = "{expression}"
    message    = "{MESSAGE}"
  }}
  {more}
}}
"#
    )
}

fn in_prod(expression: &str) -> String {
    let selector = r#"selector { match_labels = { "tenancy.tf/kind" = "prod" } }"#;
    policy(r#""Pod""#, expression, selector)
}

pub fn run(scene: &Scene) {
    let tenants = scene.applied(&tenant(DEV_AND_PROD, ""));
    let mut web = workload("Deployment", pod("nginx:1")["spec"].take());
    web["spec"]["replicas"] = 1.into();
    scene.kube.create(WEB, web.clone());
    scene.kube.create("Deployment/TEAM-dev/web", web);
    let labels = json!({ "metadata": { "labels": { "tenancy.tf/kind": "prod" } } });
    scene.kube.create("Namespace/outside", labels);
    eventually("both pods ran", || scene.kube.list("Pod", "app=x").len() == 2);

    let root = scene.root();
    root.write(&in_prod(RULE));
    root.plan()
        .warns(&["Policy p: the change would strand workloads", WEB])
        .never_says("TEAM-dev/web");
    root.apply();
    it_holds_where_it_selects_and_lets_what_runs_be_mended(scene);
    every_source_gives_the_verdict(scene, &root);
    a_mistake_leaves_the_rules_in_force(scene, &root);
    drift_is_shown_and_import_works(scene, &root);
    a_pod_is_judged_with_what_the_api_server_adds(scene, &root);
    one_that_refuses_everything_stops_no_apply(scene, &root, &tenants);

    root.destroy();
    assert!(owner(scene).dry_run("ConfigMap/TEAM-prod/x", &json!({})).is_ok());
    assert_eq!([BINDING, "Policy/p"].map(|id| scene.kube.find(id)), [None, None]);
}

fn it_holds_where_it_selects_and_lets_what_runs_be_mended(scene: &Scene) {
    let owner = owner(scene);
    let stale = pod("nginx:1");
    // A label of the provider's on an object makes it none of the provider's.
    let mut disguised = stale.clone();
    disguised["metadata"] = json!({ "labels": { "tenancy.tf/template": "any" } });
    assert_denied(&owner.dry_run("Pod/TEAM-prod/tenancy-x", &disguised), MESSAGE);
    let job = workload("CronJob", stale["spec"].clone());
    assert_denied(&owner.dry_run("CronJob/TEAM-prod/x", &job), MESSAGE);
    assert!(owner.dry_run("Pod/TEAM-dev/x", &stale).is_ok());
    assert!(scene.kube.dry_run("Pod/outside/x", &stale).is_ok());

    let pulling = |policy| {
        let path = "/spec/template/spec/containers/0/imagePullPolicy";
        json!([{ "op": "add", "path": path, "value": policy }])
    };
    assert_denied(&owner.send("PATCH", WEB, "", &pulling("Never")), MESSAGE);
    assert_denied(&owner.send("PATCH", WEB, "", &json!({ "spec": { "replicas": 9 } })), MESSAGE);
    owner.patch(WEB, json!({ "spec": { "replicas": 0 } }));
    eventually("it was scaled down", || scene.kube.list("Pod/TEAM-prod/", "").is_empty());
    owner.patch(WEB, pulling("Always"));
}

fn every_source_gives_the_verdict(scene: &Scene, root: &Root<'_>) {
    let manifest = Kube::object("Pod/TEAM-prod/x", pod("nginx:1"));
    root.file("pod.json", &manifest.to_string());
    let check = |source| scene.tenancy(root, User::Planner, &format!("check {source} pod.json"));
    check("--cluster").exits(1).says("Pod/TEAM-prod/x: policy/p").says(MESSAGE);
    kubeconfig_as(scene, root, "member", "owner@example.org");
    check("--cluster --kubeconfig member -n TEAM-prod").exits(1).says(MESSAGE);
    root.file(
        "records.yaml",
        &scene.kubectl(root, "get tenants,policies.tenancy.tf -o yaml").stdout,
    );
    check("--tenant records.yaml").exits(1).says(MESSAGE);

    let both = scene.neighbour();
    let planned = both.root();
    planned.file("pod.json", &manifest.to_string());
    let output = r#"output "verdict" {
  value = provider::tenancy::evaluate(tenancy_tenant.team, file("pod.json"), { policies = [tenancy_policy.p] })
}"#;
    let output = if scene.cli_has_functions() { output } else { "" };
    planned.write(&[&tenant(DEV_AND_PROD, ""), &in_prod(RULE), output].concat());
    let plan = planned.run("plan -out plan.bin");
    assert_eq!(
        plan.text().contains(r#"= "policy/p""#),
        scene.cli_has_functions(),
        "{}",
        plan.text()
    );
    planned.file("plan.json", &planned.run("show -json plan.bin").stdout);
    both.tenancy(&planned, User::Planner, "check --plan plan.json pod.json").exits(1).says(MESSAGE);
}

fn a_mistake_leaves_the_rules_in_force(scene: &Scene, root: &Root<'_>) {
    root.write(&in_prod("variables.pod.spec.(")).plan().fails_with(&["not valid CEL"]);
    root.write(&in_prod("size(lists.range(2000000000)) > 0")).plan().fails_with(&["250000 steps"]);
    for (hcl, reason) in [
        (in_prod(&RULE.replace("containers", "contianers")), "undefined field 'contianers'"),
        (in_prod(&format!("{LIMITED} && variables.pod.spek == 1")), "undefined field 'spek'"),
        (in_prod(&LIMITED.replace(".?resources", "")), "undefined field 'limits'"),
        (policy(r#""Service", "Ingress""#, "object.spec.type != ''", ""), "Kind=Ingress"),
        (in_prod(&BY_KIND.replace("template.spec", "template.spek")), "undefined field"),
        (in_prod(TYPO_IN_A_BRANCH), "undefined field 'nmae'"),
        (in_prod("variables.tenant.shout() == ''"), "undeclared reference to 'shout'"),
        (policy(r#""Widget.example.org""#, "false", ""), "which this cluster does not serve"),
        (policy(r#""Quota.tenancy.tf""#, "false", ""), "whose objects are in no namespace"),
    ] {
        root.write(&hcl).try_apply().fails_with(&[reason]);
    }
    assert!(owner(scene).dry_run("Pod/TEAM-prod/x", &pod("nginx")).is_ok());
    assert_eq!(scene.kube.find("ValidatingAdmissionPolicy/tenancy-trial-p"), None);
    root.write(&in_prod(RULE)).plans_nothing();
}

fn drift_is_shown_and_import_works(scene: &Scene, root: &Root<'_>) {
    scene.kube.patch(BINDING, json!({ "spec": { "validationActions": ["Audit"] } }));
    root.plan().shows_drift(BINDING, "Audit, want Deny");
    scene.tenancy(root, User::Planner, "status").exits(0).says("Audit, want Deny");

    let more = r#"enforcement = "warn"
  dynamic "rule" {
    for_each = [
      "(variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([])).all(c, c.name != '')",
      "variables.pod.spec.containers.all(c, !has(c.?securityContext.orValue({}).privileged))",
      "object.kind != 'Deployment' || !has(object.spec.paused)",
      "object.kind != 'Service' || object.spec.type != 'NodePort'",
      "object.kind == 'Pod' ? object.spec.containers.all(c, c.name != 'x') : object.kind != 'Job' || object.spec.template.spec.containers.all(c, c.name != 'x')",
      "BY_KIND",
    ]
    content {
      expression = rule.value
      message    = "the type checker must let this through"
    }
  }
  dynamic "rule" {
    for_each = range(2)
    content {
      expression = "object.kind != 'Deployment' || ${join(" && ", [for i in range(99) : "!('example.org/k${i}' in object.spec.template.metadata.labels)"])}"
      message    = "each test is a type error for a Pod and a CronJob"
    }
  }"#;
    root.write(&policy(r#""Pod""#, LIMITED, &more.replace("BY_KIND", BY_KIND))).apply();
    let reply = owner(scene).dry_run("Pod/TEAM-dev/x", &pod("nginx"));
    assert!(reply.is_ok() && reply.warnings.concat().contains(MESSAGE), "{:?}", reply.warnings);

    root.run("state rm tenancy_policy.p").exits(0);
    root.try_apply().fails_with(&["Policy/p exists already"]);
    root.run("import tenancy_policy.p p").exits(0);
    root.plans_nothing();
}

fn a_pod_is_judged_with_what_the_api_server_adds(scene: &Scene, root: &Root<'_>) {
    let facts = "[variables.pod.spec].all(s, s.serviceAccountName == 'default' && s.priority == 0 && \
        s.enableServiceLinks && size(s.tolerations) == 2 && has(s.volumes[0].projected) && \
        !has(s.hostNetwork) && s.containers.all(c, !has(c.env) && size(c.volumeMounts) == 1 && \
        c.resources.requests.cpu == '1' && c.readinessProbe.periodSeconds == 10))";
    root.write(&in_prod(&format!("object.kind != 'Pod' || {facts}"))).try_apply().exits(0);
    let mut pod = pod("nginx");
    pod["spec"]["hostNetwork"] = false.into();
    pod["spec"]["containers"][0]["env"] = json!([]);
    pod["spec"]["containers"][0]["resources"] = json!({ "limits": { "cpu": 1 } });
    pod["spec"]["containers"][0]["readinessProbe"] = json!({ "tcpSocket": { "port": 80 } });
    let reply = owner(scene).dry_run("Pod/TEAM-prod/x", &pod);
    assert!(reply.is_ok(), "{}", reply.message());
    root.file("pod.json", &Kube::object("Pod/TEAM-prod/x", pod.clone()).to_string());
    scene
        .tenancy(root, User::Planner, "check --cluster pod.json")
        .exits(0)
        .never_says("not judged");

    let id = "Pod/TEAM-prod/resized";
    owner(scene).create(id, pod);
    let path = "/spec/containers/0/resources/requests/cpu";
    let smaller = json!([{ "op": "replace", "path": path, "value": "500m" }]);
    let reply = scene.kube.send("PATCH", id, "/resize", &smaller);
    // Kubernetes serves this subresource from 1.33.
    if reply.code != 404 {
        assert_denied(&reply, MESSAGE);
    }
    scene.kube.delete(id);
}

fn one_that_refuses_everything_stops_no_apply(scene: &Scene, root: &Root<'_>, tenants: &Root<'_>) {
    let kinds = r#""RoleBinding", "NetworkPolicy", "ResourceQuota", "LimitRange", "ServiceAccount", "ConfigMap""#;
    let held = json!({ "metadata": { "finalizers": ["example.org/hold"] } });
    owner(scene).create("ConfigMap/TEAM-dev/held", held);
    root.write(&policy(kinds, "false", "")).apply();
    assert_denied(&owner(scene).dry_run("ConfigMap/TEAM-prod/x", &json!({})), MESSAGE);
    let id = "ConfigMap/TEAM-dev/held";
    assert_denied(&owner(scene).send("PATCH", id, "", &json!({ "data": { "a": "b" } })), MESSAGE);
    owner(scene).patch(id, json!({ "metadata": { "finalizers": Value::Null } }));

    tenants.edit(r#""prod"]"#, r#""prod", "new"]"#).edit("pods = 50", "pods = 60").apply();
    assert!(owner(scene).dry_run("Pod/TEAM-new/x", &pod("nginx")).is_ok());
}
