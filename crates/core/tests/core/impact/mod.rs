//! What a plan warns of.

mod quotas;

use serde_json::{Value, json};
use tenancy_core::assess::Assessment;
use tenancy_core::diff::Writes;
use tenancy_core::dry_run::Plan;
use tenancy_core::impact::{self, Finding, Impact, PolicyChange, Prospect};
use tenancy_core::model::{Policy, Spec};
use tenancy_core::record::{Declaration, Phase};
use tenancy_core::source::{Mode, Offline};
use tenancy_core::warning::Warning;
use tenancy_core::words;

use crate::simulation::{Cluster, Config, assert_contains, refusals};

/// The impact of a plan of `next` on a cluster whose records are those of `applied`, and the plan's
/// other warnings.
fn plan(cluster: &Cluster, applied: &Config, next: &Config) -> (Impact, Vec<Warning>) {
    let (stored, planned) = (cluster.records(applied), cluster.records(next));
    let (stored, planned) =
        (cluster.source(&stored, Mode::Plan), cluster.source(&planned, Mode::Plan));
    let read = |assessment: Assessment<'_>| {
        let Assessment { tenant, changes, .. } = &assessment;
        let prospect = Prospect::new(Writes::default(), changes, Some(tenant));
        let policies = PolicyChange {
            before: Offline::run(PolicyChange::in_force(&stored)).unwrap(),
            after: Offline::run(PolicyChange::in_force(&planned)).unwrap(),
        };
        let mut findings = Offline::run(impact::advice(&planned, &assessment)).unwrap();
        findings.extend(
            Offline::run(impact::judge(&stored, &prospect, &policies, next.now)).unwrap().findings,
        );
        (Impact::new("Tenant team".into(), findings), impact::warnings(tenant, changes))
    };
    Cluster::assess(&planned, next, cluster.operation(), read).unwrap()
}

/// The warnings of a plan of `config`.
pub fn warnings(cluster: &Cluster, config: &Config) -> String {
    let (impact, mut warnings) = plan(cluster, config, config);
    warnings.extend(impact.warning());
    words::join(warnings.iter().map(|it| format!("{}: {}", it.title, it.detail)), "\n")
}

/// The ids of the findings of a change from `applied` to `next`.
pub fn ids(cluster: &Cluster, applied: &Config, next: &Config) -> Vec<String> {
    plan(cluster, applied, next).0.findings.iter().map(Finding::id).collect()
}

/// The ids of the findings of a whole plan, which replaces the tenant if `next` has another name.
fn ids_of_whole_plan(cluster: &Cluster, applied: &Config, next: &Config) -> Vec<String> {
    let mut stored = cluster.records(applied);
    let mut record = stored.known(&applied.tenant.record_id()).unwrap().clone();
    record.status.phase = Phase::Ready;
    stored.insert(record.clone());
    let mut plan = Plan::default();
    plan.destroys.extend((applied.tenant.name != next.tenant.name).then_some(record));
    next.declarations().for_each(|it| plan.writes.insert(it));
    let whole = Offline::run(plan.dry_run(&cluster.source(&stored, Mode::Plan), next.now)).unwrap();
    let findings = whole.resources.into_iter().flat_map(|it| it.run.impact.findings);
    findings.chain(whole.elsewhere).map(|it| it.id()).collect()
}

#[test]
fn a_warning_names_every_stranded_workload() {
    let mut cluster = Cluster::with(&Config::default());
    let pods: Vec<_> = (100..160).map(|number| format!("Pod/team-dev/web{number}")).collect();
    for pod in &pods {
        cluster.create(pod, json!({ "spec": { "containers": [{ "image": "nginx" }] } }));
    }
    let strict = Config::default().set("tenant.image_registries.allowed", ["ghcr.io"]);
    let warnings = warnings(&cluster, &strict);
    for pod in &pods {
        assert_contains(&warnings, pod);
    }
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
    let full = config.set("quota.hard", json!({ "requests.cpu": "900m" }));
    for (config, reason) in [
        (&low_default, "its request of 1 must be less than or equal to cpu limit of 500m"),
        (
            &config.set("tenant.namespaces.metadata.common.labels", enforcing),
            r#"violates PodSecurity "baseline:latest": host namespaces"#,
        ),
        (&full, "exceeded quota: tenancy, requested: requests.cpu=1, used: requests.cpu=0,"),
    ] {
        assert_contains(&warnings(&cluster, config), &format!("Pod/ledger/web: {reason}"));
    }

    let limits = json!([{ "type": "Container", "default": { "cpu": "2" } }]);
    cluster.create("LimitRange/ledger/old", json!({ "spec": { "limits": limits } }));
    assert_contains(
        &warnings(&cluster, &low_default),
        "web: limit-range: the namespace's LimitRanges have different",
    );
    cluster.create("ResourceQuota/ledger/old", json!({ "spec": { "hard": { "pods": "0" } } }));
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
    assert_eq!(warnings(&cluster, &open), "");
    cluster.create("Pod/monitoring/server", pod_of("server"));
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
        "{from: [{ipBlock: {cidr: 010.0.0.0/8x}}]}",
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

fn pod_of(image: &str) -> Value {
    json!({ "spec": { "containers": [{ "name": "web", "image": image }] } })
}

#[test]
fn a_failed_job_has_no_next_pod_and_the_advice_fits_the_rule() {
    let applied = Config::default();
    let mut cluster = Cluster::with(&applied);
    let mut template = pod_of("quay.io/web");
    template["spec"]["securityContext"] = json!({ "runAsUser": 0 });
    let failed = json!({ "conditions": [{ "type": "Failed", "status": "True" }] });
    cluster.create(
        "Job/team-dev/failed",
        json!({ "spec": { "template": template }, "status": failed }),
    );
    let label = json!({ "pod-security.kubernetes.io/enforce": "restricted" });
    let restricted = applied.set("tenant.namespaces.metadata.common.labels", label);
    assert_eq!(warnings(&cluster, &restricted), "");

    cluster.create("Job/team-dev/running", json!({ "spec": { "template": template } }));
    let warning = warnings(&cluster, &restricted);
    assert_contains(&warning, "Job/team-dev/running: violates PodSecurity");
    assert_contains(&warning, "a lower Pod Security level by its label");
    assert!(!warning.contains("enforcement"), "{warning}");
}

/// The environment prod has the namespace `main`, only viewers, a registry rule and a policy.
fn with_production() -> (Cluster, Config) {
    let prod = json!({
        "name": "prod",
        "namespaces": ["main"],
        "image_registries": { "allowed": ["ghcr.io"] },
        "access_control": { "editors": {} },
    });
    let dev = json!({ "name": "dev", "namespaces": ["dev"], "hibernation": { "sleep": "0 20 * * *", "wake": "0 7 * * *" } });
    let config = Config::default()
        .namespaces(&["dev", "main"])
        .set("tenant.environment", json!([prod, dev]));
    let mut cluster = Cluster::with(&config);
    let policy = json!({
        "name": "pinned",
        "kinds": ["Pod"],
        "selector": { "match_labels": { "tenancy.tf/environment": "prod" } },
        "rule": [{ "expression": "true", "message": "no" }],
    });
    cluster.others.insert(Declaration::planned::<Policy>("pinned", &policy));
    (cluster, config)
}

#[test]
fn a_namespace_in_another_environment_is_named_with_all_that_it_loses() {
    let (cluster, applied) = with_production();
    let mut environments = applied.tenant_document()["environment"].clone();
    environments[1]["namespaces"] = json!(["dev", "main"]);
    let moved = applied.set("tenant.environment", json!([environments[1]]));
    assert_eq!(
        ids(&cluster, &applied, &moved),
        [
            "asleep:team-main:schedule",
            "loosened:team-main:image-registries",
            "loosened:team-main:policy/pinned",
            "loosened:team-main:roles",
        ]
    );
    assert_contains(
        &warnings(&cluster, &moved),
        "its label tenancy.tf/environment changes, and it gets edit for User bob",
    );

    // What the configuration says outright is no finding.
    environments = applied.tenant_document()["environment"].clone();
    environments[0]["image_registries"]["allowed"] = json!(["ghcr.io", "quay.io"]);
    assert_eq!(ids(&cluster, &applied, &applied.set("tenant.environment", environments)), [""; 0]);
}

#[test]
fn an_accepted_finding_is_dropped_and_the_refusal_names_the_others() {
    let applied = Config::default();
    let mut cluster = Cluster::with(&applied);
    for name in ["a", "b"] {
        cluster.create(&format!("Pod/team-dev/{name}"), pod_of("quay.io/web"));
    }
    let (mut impact, _) =
        plan(&cluster, &applied, &applied.set("tenant.image_registries.allowed", ["ghcr.io"]));
    let [a, b] = ["a", "b"].map(|name| format!("stranded:Pod/team-dev/{name}:image-registries"));
    impact.accept(&[a.clone()].into());
    let refusal = impact.refusal().unwrap().detail;
    assert!(refusal.contains(&b) && !refusal.contains(&a), "{refusal}");
    impact.accept(&[b].into());
    assert_eq!((impact.refusal(), impact.warning()), (None, None));
}

#[test]
fn the_ingress_controller_is_named_first_with_the_ingresses_that_it_serves() {
    let (mut cluster, open) = with_ledger();
    for name in (0..20).map(|it| format!("app-{it}")).chain(["traefik".into()]) {
        cluster.create(&format!("Namespace/{name}"), json!({}));
    }
    cluster.create("Service/traefik/traefik", json!({ "spec": { "type": "LoadBalancer" } }));
    cluster.create("Ingress/ledger/shop", json!({}));
    let closed =
        open.set("tenant.network.isolation", true).set("tenant.network.allow_from", "nothing");
    assert_contains(
        &warnings(&cluster, &closed),
        "ledger: it has Ingress/ledger/shop, and this cuts traffic from traefik, ",
    );
}

#[test]
fn egress_to_a_tenant_that_lets_nobody_in_opens_nothing() {
    let applied = Config::default().set("tenant.network.restrict_egress", true);
    let mut cluster = Cluster::with(&applied);
    cluster.create("Pod/team-dev/web", pod_of("web"));
    cluster.create(
        "Namespace/other-dev",
        json!({ "metadata": { "labels": { "tenancy.tf/tenant": "other" } } }),
    );
    let anywhere = applied.set("tenant.network.restrict_egress", false);
    assert_contains(&warnings(&cluster, &anywhere), "other-dev");
    cluster.create("NetworkPolicy/other-dev/closed", json!({ "spec": { "podSelector": {} } }));
    let warning = warnings(&cluster, &anywhere);
    assert!(warning.contains("opens traffic to") && !warning.contains("other-dev"), "{warning}");
}

#[test]
fn a_misspelt_tenant_is_said_to_match_nothing() {
    let applied = Config::default();
    let next = applied.set("tenant.network.allow_tenants", ["paymnets"]);
    assert_eq!(ids(&Cluster::with(&applied), &applied, &next), ["unmatched:Tenant/paymnets:name"]);
}

#[test]
fn a_thaw_names_the_previews_that_only_the_freeze_has_kept() {
    let config =
        Config::default().set("tenant.namespaces.self_service", json!({ "max": 2, "ttl": "72h" }));
    let mut cluster = Cluster::with(&config);
    let labels = json!({ "tenancy.tf/tenant": "team", "tenancy.tf/preview": "true" });
    cluster.create("Namespace/team-pr-1", json!({ "metadata": { "labels": labels } }));
    cluster.apply(&config);
    let frozen = config.set("tenant.cordoned", true);
    cluster.apply(&frozen);
    assert_eq!(ids(&cluster, &frozen, &config), [""; 0]);
    assert_eq!(
        ids(&cluster, &frozen, &config.at("2027-02-01T00:00:00Z")),
        ["deleted:team-pr-1:preview"]
    );
}

#[test]
fn a_new_label_counts_only_where_a_selector_reads_it() {
    let applied = Config::default().set("tenant.image_registries.allowed", ["ghcr.io"]);
    let mut cluster = Cluster::with(&applied);
    cluster.create("Pod/team-dev/web", pod_of("ghcr.io/web"));
    let outright = (applied.set("tenant.namespaces.metadata.common.labels.tier", "gold"))
        .set("tenant.access_control.viewers.users", ["cy"])
        .set(
            "tenant.access_control.binding",
            json!([{ "name": "ci", "cluster_roles": ["edit"], "users": ["ci"] }]),
        )
        .set("tenant.image_registries.allowed", ["ghcr.io", "quay.io"])
        .set("tenant.hibernation", json!({ "sleep": "0 20 * * *", "wake": "0 7 * * *" }));
    assert_eq!(ids(&cluster, &applied, &outright), [""; 0]);

    let selector = json!({ "match_labels": { "tier": "gold" } });
    let on_call = json!({ "name": "on-call", "cluster_roles": ["edit"], "groups": ["sre"], "selector": selector });
    let selected = outright.set("platform.binding", [on_call]);
    assert_contains(
        &warnings(&cluster, &selected),
        "team-dev: its labels change, and it gets edit for Group sre\n",
    );
}

#[test]
fn a_rename_that_changes_the_kind_of_a_namespace_names_the_roles_that_follow() {
    let selector = json!({ "match_labels": { "tenancy.tf/kind": "prod" } });
    let read_only = json!([{ "selector": selector, "editor": ["view"] }]);
    let applied =
        Config::default().namespaces(&["prod"]).set("platform.tenant_roles.custom", read_only);
    let kept = json!({ "without_tenant_prefix": ["team-prod"], "adopt": ["team-prod"] });
    let renamed = applied.set("tenant.name", "crew").set("tenant.namespaces", kept);
    assert_eq!(
        ids_of_whole_plan(&Cluster::with(&applied), &applied, &renamed),
        ["loosened:team-prod:roles"]
    );
}

#[test]
fn a_template_whose_new_selector_picks_nothing_is_named() {
    let applied =
        Config::default().manifests(&["{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"]);
    let block = json!({ "name": "base", "selector": { "match_labels": { "tier": "glod" } } });
    let next = applied.set("tenant.template", [block]);
    let ids = ids_of_whole_plan(&Cluster::with(&applied), &applied, &next);
    assert_eq!(ids, ["unmatched:Template/base:selector"]);
}

#[test]
fn a_new_node_pool_strands_the_pods_of_others_that_tolerate_its_taint() {
    let applied = Config::default();
    let mut cluster = Cluster::with(&applied);
    let labels = json!({ "tenancy.tf/tenant": "other" });
    cluster.create("Namespace/other", json!({ "metadata": { "labels": labels } }));
    let mut pod = pod_of("web");
    pod["spec"]["tolerations"] = json!([{ "key": "gpu", "operator": "Exists" }]);
    cluster.create("Pod/other/web", pod);
    let pool = json!({ "node_selector": { "pool": ["gpu"] }, "tolerations": ["gpu"] });
    let ids = ids_of_whole_plan(&cluster, &applied, &applied.set("tenant.scheduling", pool));
    assert_eq!(ids, ["stranded:Pod/other/web:reserved-tolerations"]);
}

#[test]
fn a_released_namespace_is_awake_until_it_joins_an_environment_that_sleeps() {
    let nights = json!({ "sleep": "0 20 * * *", "wake": "0 7 * * *" });
    let applied = Config::default().set("tenant.hibernation", nights);
    let both = applied.namespaces(&["dev", "qa"]);
    let mut cluster = Cluster::with(&both);
    cluster.apply(&applied);
    let next = both.set("tenant.environment", json!([{ "name": "qa", "namespaces": ["qa"] }]));
    assert_eq!(
        ids(&cluster, &applied, &next),
        ["asleep:team-qa:schedule", "loosened:team-qa:roles"]
    );
}

#[test]
fn a_pod_that_only_lacked_room_is_stranded_by_a_cap_that_it_can_never_meet() {
    let applied = Config::default().set("quota.hard.pods", "1");
    let mut cluster = Cluster::with(&applied);
    cluster.create("Pod/team-dev/first", pod_of("web"));
    cluster.create("Deployment/team-dev/waits", json!({ "spec": { "template": pod_of("web") } }));
    let (impact, _) = plan(&cluster, &applied, &applied.set("quota.hard.cpu", "8"));
    assert_contains(
        &impact.warning().unwrap().detail,
        "Deployment/team-dev/waits: failed quota: tenancy: must specify cpu",
    );
}
