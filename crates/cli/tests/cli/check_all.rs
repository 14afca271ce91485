//! `tenancy check --all`. The differential test compares its verdicts with the API server's.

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
fn it_names_the_line_the_field_and_the_remedy_and_plain_check_only_counts() {
    let input = deployment(
        "web",
        1,
        "resources: {requests: {cpu: 1}}, securityContext: {privileged: true}",
    );
    let all = check("--all -n team-dev", &input);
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
    let plain = check("-n team-dev", &input);
    assert_ends(&plain, 0, "0 violations in 1 object\n");
    assert_ends(&plain, 0, "the API server would refuse 1 more object; pass --all");
}

#[test]
fn the_objects_of_one_input_share_the_quota_and_count_once() {
    let [web, api] = ["web", "api"].map(|name| deployment(name, 3, ""));
    assert_ends(&check("--all -n team-dev", &web), 0, "0 violations");
    assert_ends(&check("--all -n team-dev", &web.repeat(2)), 0, "0 violations");
    assert_ends(
        &check("--all -n team-dev", &(web + &api)),
        1,
        "requested: pods=3, used: pods=3, limited: pods=5",
    );
}

#[test]
fn a_charts_open_network_policy_is_refused_as_for_a_member() {
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {ingress: [{}]}}";
    assert_ends(
        &check("--all -n team-dev", policy),
        1,
        "spec.ingress[0]\n  tenant team: this NetworkPolicy opens ingress",
    );
}

#[test]
fn what_the_rules_do_not_settle_is_not_judged() {
    let probe = deployment("web", 1, "livenessProbe: {tcpSocket: {host: a, port: 1}}");
    assert_ends(
        &check("--all -n team-dev", &probe),
        0,
        "pod-security has not judged 1 object: it depends on the version",
    );
    assert_ends(
        &check("--all -n team-dev --kubernetes-version 1.34", &probe),
        1,
        "probe or lifecycle host",
    );
    assert_ends(
        &check("--all -n team-dev --kubernetes-version 1.33", &probe),
        0,
        "0 violations in 1 object\n",
    );
    assert_ends(&check("--all", &probe), 0, "1 of them not judged");
    let without_quota =
        tenancy(&[("t.yaml", TENANT)], "check --all --tenant t.yaml -n team-dev", &probe);
    assert_ends(&without_quota, 0, "uses Quota/small, which the rules lack");
}
