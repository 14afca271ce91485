//! `tenancy check` by all rules. The differential test compares its verdicts with the API server's.

use crate::{assert_ends, tenancy};

const TENANT: &str = "
apiVersion: tenancy.tf/v1
kind: Tenant
metadata: {name: team}
spec: {quota: small, namespaces: {withTenantPrefix: [dev, prod]}}
";
const QUOTA: &str = "---
apiVersion: tenancy.tf/v1
kind: Quota
metadata: {name: small}
spec:
  resourcequota: {hard: {pods: 5}}
  limitrange: {limits: [{type: Container, default: {cpu: 500m}}]}
";

/// The container is on line 9.
fn deployment(name: &str, replicas: u32, container: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec:\n  replicas: {replicas}\n  \
         template:\n    spec:\n      containers:\n      - {{name: a, image: a, {container}}}\n---\n"
    )
}

fn check(flags: &str, input: &str) -> (i32, String) {
    tenancy(
        &[("rules.yaml", &[TENANT, QUOTA].concat())],
        &format!("check --tenant rules.yaml {flags}"),
        input,
    )
}

#[test]
fn it_names_the_line_the_field_and_the_remedy_unless_only_leaves_the_rule_out() {
    let input = deployment(
        "web",
        1,
        "resources: {requests: {cpu: 1}}, securityContext: {privileged: true}",
    );
    let all = check("-n team-dev", &input);
    let at = "<stdin>:9: Deployment/web: spec.template.spec.containers[0]";
    assert_ends(
        &all,
        1,
        &format!(
            "{at}.securityContext.privileged\n  violates PodSecurity \"baseline:latest\": privileged\n  fix: remove it"
        ),
    );
    assert_ends(
        &all,
        1,
        &format!(
            "{at}.resources.requests[\"cpu\"]\n  its request of 1 must be less than or equal to cpu limit of 500m"
        ),
    );
    assert_eq!(check("--all -n team-dev", &input), all);
    assert_ends(
        &check("--only guardrails,policies -n team-dev", &input),
        0,
        "0 violations in 1 object\n",
    );
    assert_ends(&check("--only pod-security -n team-dev", &input), 1, "1 violation in");
    assert_ends(
        &check("--only pod-securty -n team-dev", &input),
        2,
        r#"did you mean "pod-security"?"#,
    );
    assert_ends(&check("--only policy/none -n team-dev", &input), 2, "there is no rule");
}

#[test]
fn the_objects_of_one_input_share_the_quota_and_count_once() {
    let [web, api] = ["web", "api"].map(|name| deployment(name, 3, ""));
    assert_ends(&check("-n team-dev", &web), 0, "0 violations");
    assert_ends(&check("-n team-dev", &web.repeat(2)), 0, "0 violations");
    assert_ends(
        &check("-n team-dev", &(web + &api)),
        1,
        "requested: pods=3, used: pods=3, limited: pods=5",
    );
}

#[test]
fn a_charts_open_network_policy_is_refused_as_for_a_member() {
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {ingress: [{}]}}";
    assert_ends(
        &check("-n team-dev", policy),
        1,
        "spec.ingress[0]\n  tenant team: this NetworkPolicy opens ingress",
    );
}

#[test]
fn what_the_rules_do_not_settle_is_not_judged() {
    let probe = deployment("web", 1, "livenessProbe: {tcpSocket: {host: a, port: 1}}");
    assert_ends(
        &check("-n team-dev", &probe),
        0,
        "pod-security has not judged 1 object: it depends on the version",
    );
    assert_ends(
        &check("-n team-dev --kubernetes-version 1.34", &probe),
        1,
        "probe or lifecycle host",
    );
    assert_ends(
        &check("-n team-dev --kubernetes-version 1.33", &probe),
        0,
        "0 violations in 1 object\n",
    );
}

#[test]
fn rules_that_are_not_known_are_never_a_pass() {
    let web = deployment("web", 1, "");
    assert_ends(&check("", &web), 2, "pod-security, protection, quota have not judged 1 object");
    let without_quota = |flags| {
        tenancy(&[("t.yaml", TENANT)], &format!("check --tenant t.yaml -n team-dev {flags}"), &web)
    };
    assert_ends(&without_quota(""), 2, "uses Quota/small, which the input lacks");
    assert_ends(&without_quota("-o sarif"), 2, r#""executionSuccessful": false"#);
    assert_ends(&without_quota("--only guardrails"), 0, "0 violations in 1 object\n");
}

#[test]
fn a_rule_that_fails_on_the_object_is_never_a_pass() {
    let check = |expression: &str, enforcement: &str, flags: &str| {
        let policy = format!(
            "{{apiVersion: tenancy.tf/v1, kind: Policy, metadata: {{name: p}}, spec: {{kinds: [Pod], \
             enforcement: {enforcement}, rules: [{{expression: {expression:?}, message: m}}]}}}}"
        );
        let flags = format!("check --tenant t.yaml -n team-dev {flags}");
        tenancy(
            &[("t.yaml", &[TENANT, QUOTA, "---\n", &policy].concat())],
            &flags,
            &deployment("web", 1, ""),
        )
    };
    let absent = "variables.pod.spec.runtimeClassName == 'gvisor'";
    assert_ends(&check(absent, "deny", ""), 2, r#"it reads "runtimeClassName", which the object"#);
    assert_ends(&check(absent, "warn", "--fail-on deny"), 0, "policy/p has not judged");
    assert_ends(&check("request.operation == 'CREATE'", "deny", ""), 0, "without the API server");
}

#[test]
fn a_config_map_does_not_hide_that_the_workloads_were_rendered_for_another_namespace() {
    let input = deployment("web, namespace: default", 1, "") + "{apiVersion: v1, kind: ConfigMap}";
    assert_ends(&check("-n team-dev", &input), 2, "as with `helm template -n team-dev`");
}

#[test]
fn a_quota_counts_what_kubernetes_counts() {
    let quota = QUOTA.replace(
        "pods: 5",
        "pods: 5, requests.memory: 1Gi, requests.storage: 5Gi, \
         fast.storageclass.storage.k8s.io/requests.storage: 1Gi, \
         gpu.deviceclass.resource.k8s.io/devices: 2",
    );
    let object = |kind: &str, metadata: &str, spec: &str| {
        let version = if kind == "ResourceClaim" { "resource.k8s.io/v1" } else { "v1" };
        format!(
            "{{apiVersion: {version}, kind: {kind}, metadata: {{name: a, {metadata}}}, spec: {{{spec}}}}}"
        )
    };
    let pod = |more: &str| {
        let container = "{name: a, image: a, resources: {requests: {memory: 900Mi}}}";
        object("Pod", "", &format!("containers: [{container}], {more}"))
    };
    let class = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, \
                 overhead: {podFixed: {memory: 200Mi}}}\n---\n";
    let size = |size: &str| format!("resources: {{requests: {{storage: {size}}}}}");
    let ephemeral = format!(
        "volumes: [{{name: v, ephemeral: {{volumeClaimTemplate: {{spec: {{{}}}}}}}}}]",
        size("6Gi")
    );
    let old_class = "annotations: {volume.beta.kubernetes.io/storage-class: fast}";
    let devices = "devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 8}}]}";
    for (input, code, said) in [
        (pod(""), 0, "0 violations"),
        (class.to_owned() + &pod("runtimeClassName: kata"), 1, "requested: requests.memory=1100Mi"),
        (pod("runtimeClassName: kata"), 0, "the overhead of the RuntimeClass kata is not known"),
        (pod("resources: {requests: {memory: 2Gi}}"), 1, "requested: requests.memory=2Gi"),
        (pod(&ephemeral), 1, "requested: requests.storage=6Gi"),
        (
            object("PersistentVolumeClaim", old_class, &size("2Gi")),
            1,
            "requested: fast.storageclass",
        ),
        (object("ResourceClaim", "", devices), 1, "resource.k8s.io/devices=8"),
    ] {
        let rules = [TENANT, &quota].concat();
        let output =
            tenancy(&[("rules.yaml", &rules)], "check --tenant rules.yaml -n team-dev", &input);
        assert_ends(&output, code, said);
    }
}
