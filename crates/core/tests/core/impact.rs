//! What a plan warns of.

use serde_json::json;
use tenancy_core::diff::Operation;
use tenancy_core::guardrail::ClusterDefaults;
use tenancy_core::impact::{self, Workloads};
use tenancy_core::object::Kind;
use tenancy_core::words;

use crate::environments::with_prod;
use crate::simulation::{Cluster, Config, assert_contains};

/// The warnings of a plan of `config`.
fn warnings(cluster: &Cluster, config: &Config) -> String {
    let tenant = config.resolved();
    let observed = cluster.observe(&tenant, cluster.ownership(config), Operation::Repair);
    let pods: Vec<_> = cluster.of_kind(&Kind::POD).cloned().collect();
    let workloads: Vec<_> = impact::namespaces_with_new_rules(&tenant, &observed.ownership)
        .map(|namespace| Workloads {
            namespace,
            running: Some(pods.clone()),
            defaults: ClusterDefaults::default(),
        })
        .collect();
    let warnings = impact::warnings(&tenant, &observed, &cluster.plan(config), &workloads);
    words::join(warnings.iter().map(|it| format!("{}: {}", it.title, it.detail)), "\n")
}

#[test]
fn a_share_below_what_is_used_or_of_nothing() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.edit("ResourceQuota/team-dev/tenancy", &["status", "used", "pods"], "7");
    let with_pods = |pods| Config::default().set("quota.hard.pods", pods);
    assert_eq!(warnings(&cluster, &with_pods("7")), "");
    assert_contains(&warnings(&cluster, &with_pods("6")), "team-dev gets 6 of pods, and uses 7");

    let split = with_pods("1").set("quota.scope", "tenant").namespaces(&["dev", "qa"]);
    assert_contains(&warnings(&cluster, &split), "team-qa gets no pods");
}

#[test]
fn workloads_that_a_new_rule_would_deny() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.create("Pod/team-dev/web", json!({ "spec": { "containers": [{ "image": "nginx" }] } }));
    let strict = Config::default().set("tenant.image_registries.allowed", ["ghcr.io"]);
    assert_contains(&warnings(&cluster, &strict), "would strand workloads");
    assert_contains(&warnings(&cluster, &strict), "Pod/team-dev/web: tenant team does not allow");
    assert_eq!(warnings(&cluster, &strict.set("tenant.enforcement", "warn")), "");

    cluster.apply(&strict);
    assert_eq!(warnings(&cluster, &strict), "");
}

#[test]
fn claims_that_will_be_deleted() {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}";
    let cluster = Cluster::with(&Config::default().manifests(&[claim]));
    assert_eq!(warnings(&cluster, &Config::default()), "");
    assert_contains(
        &warnings(&cluster, &Config::default().set("tenant.namespaces.prune_data", true)),
        "`prune_data` is set: PersistentVolumeClaim/team-dev/data.",
    );
}

#[test]
fn a_templates_network_policy_that_admits_every_tenant() {
    let with_rule = |rule: &str| {
        let policy = format!(
            "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: web}}, \
             spec: {{ingress: [{rule}]}}}}"
        );
        warnings(&Cluster::default(), &Config::default().manifests(&[&policy]))
    };
    let not_in = "{key: kubernetes.io/metadata.name, operator: NotIn, values: [x]}";
    for open in [
        "{ports: [{port: 80}]}",
        &format!("{{from: [{{namespaceSelector: {{matchExpressions: [{not_in}]}}}}]}}"),
    ] {
        assert_contains(
            &with_rule(open),
            "isolation says: NetworkPolicy/team-dev/web of Template/base.",
        );
    }
    assert_eq!(with_rule("{from: [{podSelector: {}}]}"), "");
    assert_eq!(with_rule("{from: [{namespaceSelector: {matchLabels: {team: edge}}}]}"), "");
}

#[test]
fn a_pool_that_has_lent_a_share_out_and_amounts_that_take_all_are_no_cause_for_a_warning() {
    let pool = Config::default().set("quota.scope", "pool").namespaces(&["dev", "qa"]);
    let mut cluster = Cluster::with(&pool);
    cluster.edit("ResourceQuota/team-qa/tenancy", &["spec", "hard", "pods"], "0");
    cluster.edit("ResourceQuota/team-dev/tenancy", &["spec", "hard", "pods"], "10");
    cluster.edit("ResourceQuota/team-dev/tenancy", &["status", "used", "pods"], "10");
    assert_eq!(warnings(&cluster, &pool), "");
    assert_eq!(warnings(&cluster, &pool.set("tenant.namespaces.quota_amounts.dev.pods", 10)), "");
}

#[test]
fn an_expired_binding_and_a_deletion_that_the_platform_overrules() {
    let binding =
        json!({ "name": "audit", "cluster_roles": ["view"], "expires": "2020-01-01T00:00:00Z" });
    let config = Config::default()
        .set("tenant.access_control.binding", [binding])
        .set("tenant.namespaces.self_service", json!({ "max": 1, "owners_may_delete": true }))
        .set("platform.deletion.require_approval", true);
    let found = warnings(&Cluster::default(), &config);
    assert_contains(&found, "These grant nothing any more: audit at 2020-01-01T00:00:00Z.");
    assert_contains(&found, "`owners_may_delete` has no effect");
}

#[test]
fn an_operator_that_serves_a_namespace_with_other_members_than_its_own() {
    let operator =
        json!({ "name": "db", "service_account": "team-dev/db", "cluster_roles": ["edit"] });
    let base = Config::default().set("tenant.operator", [operator]);
    let found = |arguments| warnings(&Cluster::default(), &with_prod(&base, arguments));
    assert_eq!(found(json!({})), "");
    assert_contains(
        &found(json!({ "access_control": { "editors": {} } })),
        "environments:   db runs in team-dev, and serves team-prod\nThose",
    );
}
