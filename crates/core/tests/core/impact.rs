//! What a plan warns of.

use serde_json::json;
use tenancy_core::assess::Assessment;
use tenancy_core::impact::{self, ClusterFacts, Contents, Needs};
use tenancy_core::object::Kind;
use tenancy_core::source::Mode;
use tenancy_core::traffic::Network;
use tenancy_core::words;

use crate::simulation::{Cluster, Config, assert_contains, refusals};

/// The warnings of a plan of `config`.
fn warnings(cluster: &Cluster, config: &Config) -> String {
    let records = cluster.records(config);
    let source = cluster.source(&records, Mode::Plan);
    let read = |it: Assessment<'_>| warnings_of(cluster, it);
    Cluster::assess(&source, config, cluster.operation(), read).unwrap()
}

fn warnings_of(cluster: &Cluster, assessment: Assessment<'_>) -> String {
    let Assessment { tenant, observed, changes, .. } = assessment;
    let needs = Needs::of(&tenant, &observed, &changes);
    let contents = |name: &String| {
        let inside = |kinds: &[Kind]| -> Vec<_> {
            let all = kinds.iter().flat_map(|kind| cluster.of_kind(kind));
            all.filter(|it| it.id.namespace.as_ref() == Some(name)).cloned().collect()
        };
        let limits = inside(&[Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA]);
        (
            name.clone(),
            Contents {
                workloads: inside(&[Kind::POD, Kind::DEPLOYMENT]),
                pods: inside(&[Kind::POD]),
                limits,
            },
        )
    };
    let namespaces: Vec<_> = cluster.of_kind(&Kind::NAMESPACE).cloned().collect();
    let network = Network::new(&namespaces, cluster.of_kind(&Kind::NETWORK_POLICY));
    let facts = ClusterFacts {
        contents: needs.contents.iter().map(contents).collect(),
        network: needs.network.then_some(&network),
        missing: needs.names.into_iter().filter(|id| !cluster.objects.contains_key(id)).collect(),
        ..ClusterFacts::default()
    };
    let mut warnings = impact::warnings(&tenant, &changes);
    warnings.extend(impact::of_tenant(&tenant, &observed, &changes, &facts).warning());
    words::join(warnings.iter().map(|it| format!("{}: {}", it.title, it.detail)), "\n")
}

#[test]
fn a_share_below_what_is_used_or_of_nothing() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.edit("ResourceQuota/team-dev/tenancy", &["status", "used", "pods"], "7");
    let with_pods = |pods| Config::default().set("quota.hard.pods", pods);
    assert_eq!(warnings(&cluster, &with_pods("7")), "");
    assert_contains(
        &warnings(&cluster, &with_pods("6")),
        "team-dev: it gets 6 of pods, and uses 7",
    );

    let split = with_pods("1").set("quota.scope", "tenant").namespaces(&["dev", "qa"]);
    assert_contains(&warnings(&cluster, &split), "team-qa: it gets no pods");
}

#[test]
fn pods_that_sleep_count_against_a_lower_quota() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.create(
        "ResourceQuota/team-dev/tenancy-sleep",
        json!({ "spec": { "hard": { "pods": "0" } } }),
    );
    let pod = json!({ "spec": { "containers": [{ "name": "a", "image": "a" }] } });
    cluster
        .create("Deployment/team-dev/web", json!({ "spec": { "replicas": 6, "template": pod } }));
    let with_pods = |pods| warnings(&cluster, &Config::default().set("quota.hard.pods", pods));
    assert!(!with_pods("7").contains("strand"), "{}", with_pods("7"));
    assert_contains(&with_pods("4"), "Deployment/team-dev/web: exceeded quota: tenancy,");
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

/// A cluster with the namespace `ledger` of no tenant, in which a pod requests one core.
fn with_ledger() -> (Cluster, Config) {
    let mut cluster = Cluster::default();
    for name in ["ledger", "monitoring"] {
        cluster.create(&format!("Namespace/{name}"), json!({}));
    }
    let containers =
        json!([{ "name": "app", "image": "a", "resources": { "requests": { "cpu": "1" } } }]);
    cluster
        .create("Pod/ledger/web", json!({ "spec": { "hostPID": true, "containers": containers } }));
    let config = Config::default()
        .set(
            "tenant.namespaces",
            json!({ "without_tenant_prefix": ["ledger"], "adopt": ["ledger"] }),
        )
        .set("tenant.network.isolation", false);
    (cluster, config)
}

#[test]
fn an_adoption_strands_by_defaults_pod_security_and_quota_and_else_says_nothing() {
    let (mut cluster, config) = with_ledger();
    assert_eq!(warnings(&cluster, &config), "");
    let low_default =
        config.set("quota.limit", json!([{ "type": "Container", "default": { "cpu": "500m" } }]));
    let enforcing = json!({ "pod-security.kubernetes.io/enforce": "baseline" });
    let full = config.set("quota.hard", json!({ "requests.cpu": "1500m" }));
    for (config, reason) in [
        (&low_default, "its request of 1 must be less than or equal to cpu limit of 500m"),
        (
            &config.set("tenant.namespaces.metadata.common.labels", enforcing),
            r#"violates PodSecurity "baseline:latest": host namespaces"#,
        ),
        (&full, "exceeded quota: tenancy, requested: requests.cpu=1, used: requests.cpu=1,"),
    ] {
        assert_contains(&warnings(&cluster, config), &format!("Pod/ledger/web: {reason}"));
    }

    let limits = json!([{ "type": "Container", "default": { "cpu": "2" } }]);
    cluster.create("LimitRange/ledger/old", json!({ "spec": { "limits": limits } }));
    assert_contains(
        &warnings(&cluster, &low_default),
        "web: limit-range: the namespace's LimitRanges have different",
    );
    cluster.create("ResourceQuota/ledger/old", json!({ "spec": { "hard": { "pods": "1" } } }));
    let refused_already = warnings(&cluster, &full);
    assert!(!refused_already.contains("strand"), "{refused_already}");
    assert_contains(&refused_already, "ResourceQuota/ledger/old: it applies besides");
}

#[test]
fn isolation_cuts_an_open_namespace_and_opens_a_closed_one() {
    let (mut cluster, open) = with_ledger();
    let isolated = open.set("tenant.network.isolation", true);
    assert_contains(
        &warnings(&cluster, &isolated),
        "ledger: this cuts traffic from addresses outside",
    );

    cluster.create("NetworkPolicy/ledger/deny-all", json!({ "spec": { "podSelector": {} } }));
    assert_contains(
        &warnings(&cluster, &isolated),
        "ledger: this opens traffic from ledger, monitoring\n",
    );
    assert_eq!(warnings(&cluster, &isolated.set("tenant.network.allow_from", "nothing")), "");

    let of_no_tenant =
        json!({ "matchExpressions": [{ "key": "tenancy.tf/tenant", "operator": "DoesNotExist" }] });
    let from = json!([{ "from": [{ "namespaceSelector": of_no_tenant }] }]);
    cluster.create("NetworkPolicy/monitoring/platform", json!({ "spec": { "ingress": from } }));
    assert_contains(&warnings(&cluster, &open), "monitoring: this cuts traffic from ledger\n");
}

#[test]
fn bindings_of_others_that_give_more_or_lose_a_subject_and_names_of_nothing() {
    let (mut cluster, config) = with_ledger();
    cluster.bind("RoleBinding/ledger/old", "edit", &["jo", "kim"]);
    let members =
        |role: &str| config.set("tenant.access_control", json!({ role: { "users": ["jo"] } }));
    assert_eq!(warnings(&cluster, &members("owners")), "");
    assert_contains(
        &warnings(&cluster, &members("viewers")),
        "RoleBinding/ledger/old: it gives edit to User jo, beyond",
    );

    cluster.apply(&members("owners"));
    assert_contains(
        &warnings(&cluster, &members("viewers")),
        "RoleBinding/ledger/old: it loses User jo\n",
    );
    let classes = members("owners").set("tenant.storage_classes.allowed", ["fsat"]);
    assert_contains(&warnings(&cluster, &classes), "StorageClass/fsat: there is none");
    let leaving =
        members("owners").set("tenant.namespaces", json!({ "with_tenant_prefix": ["new"] }));
    assert_contains(&warnings(&cluster, &leaving), "ledger: it is released with 1 workload");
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
    let config = |rule: &str| {
        let policy = format!(
            "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: web}}, \
             spec: {{ingress: [{rule}]}}}}"
        );
        Config::default().manifests(&[&policy])
    };
    let with_rule = |rule: &str| warnings(&Cluster::default(), &config(rule));
    let without_from = config("{ports: [{port: 80}]}");
    let refused = |config: &Config| refusals(&Cluster::default().plan(config));
    assert_contains(&refused(&without_from), "web has an ingress rule without `from`");
    assert_eq!(refused(&without_from.set("tenant.network.isolation", false)), "");
    let not_in = "{key: kubernetes.io/metadata.name, operator: NotIn, values: [x]}";
    for open in [
        "{from: [{namespaceSelector: {}}]}",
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
    assert_contains(&found, "These have ended: audit at 2020-01-01T00:00:00Z.");
    assert_contains(&found, "`owners_may_delete` has no effect");
}

#[test]
fn a_freeze_strands_nothing_and_hides_no_stranding() {
    let mut cluster = Cluster::with(&Config::default());
    let pod = json!({ "spec": { "containers": [{ "name": "web", "image": "quay.io/web" }] } });
    cluster.create("Pod/team-dev/web", pod);
    let frozen = Config::default().set("tenant.cordoned", true);
    assert_eq!(warnings(&cluster, &frozen), "");
    cluster.apply(&frozen);
    let tighter = frozen.set("tenant.image_registries.allowed", ["ghcr.io"]);
    assert_contains(&warnings(&cluster, &tighter), "would strand workloads");
}
