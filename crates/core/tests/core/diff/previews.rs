//! Which namespaces get a deadline and the proof that an owner made them, and what a deadline does.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenancy_core::diff::ChangeSet;
use tenancy_core::diff::namespace_deletion::{Fate, fate_of_preview};
use tenancy_core::diff::previews::expire;
use tenancy_core::diff::self_service::{self, Progress};
use tenancy_core::model::Tenant;
use tenancy_core::object::Kind;
use tenancy_core::record::Purge;

use crate::errors;
use crate::simulation::{Cluster, Config, TEAM, all, assert_contains, id};

const PREVIEW: &str = "Namespace/team-pr-1";
const DEADLINE: &str = "2027-01-04T00:00:00Z";
const MAY_DELETE: &str = "RoleBinding/team-pr-1/tenancy-owner-previews.delete";

fn with_ttl() -> Config {
    let block = json!({ "max": 2, "ttl": "72h", "owners_may_delete": true });
    Config::default().set("tenant.namespaces.self_service", block)
}

fn request_labels() -> Value {
    json!({ "tenancy.tf/tenant": TEAM, "tenancy.tf/preview": "true" })
}

/// `config` applied, with a namespace that asks to be a preview, and has this `metadata` besides.
fn set_up(config: &Config, mut metadata: Value) -> Cluster {
    let mut cluster = Cluster::with(config);
    metadata["labels"] = request_labels();
    cluster.create(PREVIEW, json!({ "metadata": metadata }));
    cluster.apply(config);
    cluster
}

fn marks<'a>(cluster: &'a Cluster, namespace: &str) -> (bool, Option<&'a str>) {
    let namespace = cluster.get(namespace);
    (
        namespace.annotation("tenancy.tf/made-by-owner") == Some(namespace.uid()),
        namespace.annotation("tenancy.tf/expires"),
    )
}

fn fate(cluster: &Cluster, config: &Config, namespace: &str) -> Option<Fate> {
    fate_of_preview(
        &config.tenant,
        &cluster.status,
        &config.shared.inherited.config.deletion,
        cluster.get(namespace),
        config.now,
    )
}

fn at_the_deadline(cluster: &Cluster, config: &Config) -> ChangeSet {
    let fate = fate(cluster, &config.at(DEADLINE), PREVIEW).unwrap();
    let bindings = cluster
        .of_kind(&Kind::ROLE_BINDING)
        .filter(|it| it.id.namespace.as_deref() == Some("team-pr-1"));
    let bindings: Vec<_> = bindings.cloned().collect();
    expire(
        TEAM,
        &cluster.status,
        &config.shared.inherited.config.deletion,
        (cluster.get(PREVIEW), fate),
        &bindings,
    )
}

#[test]
fn the_deadline_is_fixed_at_set_up_and_an_apply_never_acts_on_it() {
    let mut cluster = set_up(&with_ttl(), json!({}));
    assert_eq!(marks(&cluster, PREVIEW), (true, Some(DEADLINE)));
    assert_eq!(marks(&cluster, "Namespace/team-dev"), (false, None));

    let shorter = with_ttl().set("tenant.namespaces.self_service.ttl", "1s");
    assert_eq!(all(&cluster.plan(&shorter.at("2028-01-01T00:00:00Z"))), [""; 0]);
    assert_eq!(fate(&cluster, &shorter.at("2027-01-03T23:59:59Z"), PREVIEW), None);
    assert_eq!(fate(&cluster, &shorter.at(DEADLINE), PREVIEW), Some(Fate::Purge(Purge::Always)));

    let without = with_ttl().set("tenant.namespaces.self_service.ttl", Value::Null);
    assert_eq!(fate(&cluster, &without.at(DEADLINE), PREVIEW), None);
    cluster.apply(&without);
    cluster.apply(&with_ttl());
    assert_eq!(marks(&cluster, PREVIEW), (true, None));
}

#[test]
fn to_list_a_preview_ends_all_of_that_for_good() {
    let mut cluster = set_up(&with_ttl(), json!({}));
    let listed = with_ttl().namespaces(&["dev", "pr-1"]).at(DEADLINE);
    assert_eq!(fate(&cluster, &listed, PREVIEW), None);
    assert!(cluster.has(MAY_DELETE));
    cluster.apply(&listed);
    assert_eq!((marks(&cluster, PREVIEW), cluster.has(MAY_DELETE)), ((false, None), false));
}

#[test]
fn no_edit_of_the_record_or_of_labels_makes_a_listed_namespace_a_preview() {
    let unlisted = with_ttl().namespaces(&[]);
    let dev = "Namespace/team-dev";
    for forgets_it in [false, true] {
        let mut cluster = Cluster::with(&with_ttl());
        cluster.private_state.as_mut().unwrap().namespaces.clear();
        cluster.edit(dev, &["metadata", "labels"], request_labels());
        cluster.status.namespaces.values_mut().for_each(|held| held.self_served = true);
        cluster.status.namespaces.retain(|_, _| !forgets_it);
        cluster.apply(&unlisted);
        assert_eq!(cluster.get(dev).label("tenancy.tf/kind"), Some("self-service"));
        assert_eq!(marks(&cluster, dev), (false, None));
        cluster.edit(dev, &["metadata", "annotations", "tenancy.tf/expires"], DEADLINE);
        assert_eq!(fate(&cluster, &unlisted.at(DEADLINE), dev), None);
    }
}

#[test]
fn a_namespace_that_did_not_ask_for_it_never_becomes_a_preview() {
    let config = with_ttl();
    let mut cluster = Cluster::with(&config);
    cluster.create(PREVIEW, json!({ "metadata": { "labels": { "tenancy.tf/tenant": TEAM } } }));
    cluster.apply(&config);
    assert!(cluster.has("RoleBinding/team-pr-1/tenancy-owner-admin"));
    assert_eq!(marks(&cluster, PREVIEW), (false, None));

    cluster.edit(PREVIEW, &["metadata", "labels", "tenancy.tf/preview"], "true");
    cluster.apply(&config);
    assert_eq!(fate(&cluster, &config.at(DEADLINE), PREVIEW), None);
}

#[test]
fn a_namespace_with_a_past_is_no_preview() {
    let labelled = json!({ "f:metadata": { "f:labels": { "f:tenancy.tf/tenant": {} } } });
    let later =
        json!({ "managedFields": [{ "time": "2027-01-01T00:00:01Z", "fieldsV1": labelled }] });
    assert_eq!(marks(&set_up(&with_ttl(), later), PREVIEW), (false, None));

    let stripped = json!({ "managedFields": [{ "manager": "tenancy" }] });
    assert_eq!(marks(&set_up(&with_ttl(), stripped), PREVIEW), (false, None));
    assert_eq!(
        marks(&set_up(&with_ttl().at("2027-01-02T00:00:01Z"), json!({})), PREVIEW),
        (false, None)
    );

    let backup = set_up(&with_ttl(), json!({}));
    let mut cluster = backup.clone();
    cluster.restore(&backup, "team-pr-1");
    cluster.status.namespaces.get_mut("team-pr-1").unwrap().uid =
        Some(cluster.get(PREVIEW).uid().to_owned());
    assert_eq!(fate(&cluster, &with_ttl().at(DEADLINE), PREVIEW), None);
}

#[test]
fn the_platform_can_ask_for_an_empty_namespace_or_for_approval() {
    let config = with_ttl().set("platform.deletion.only_if_empty", true);
    let cluster = set_up(&config, json!({}));
    assert!(!cluster.has(MAY_DELETE));
    assert_eq!(
        all(&at_the_deadline(&cluster, &config))[2..],
        [format!("require empty {PREVIEW}"), format!("delete {PREVIEW}")]
    );

    let config =
        with_ttl().set("platform.deletion.require_approval", true).at("2027-01-01T00:00:00Z");
    let mut cluster = set_up(&config, json!({}));
    cluster.execute(&at_the_deadline(&cluster, &config));
    cluster.apply(&config.at(DEADLINE));
    assert_eq!(
        cluster.status.queued().map(|(name, _)| name.as_str()).collect::<Vec<_>>(),
        ["team-pr-1"]
    );
    assert!(cluster.has(PREVIEW) && !cluster.has("RoleBinding/team-pr-1/tenancy-owner-admin"));
    assert_eq!(fate(&cluster, &config.at(DEADLINE), PREVIEW), None);

    // Until it is gone it keeps its place and its share, or owners could overrun both.
    assert_eq!(config.tenant.self_service_slots_left(&cluster.status.namespaces), 1);
    cluster.apply(&config.set("quota.scope", "pool"));
    assert_eq!(cluster.get("ResourceQuota/team-pr-1/tenancy").body()["spec"]["hard"]["pods"], "3");
}

#[test]
fn owners_cannot_be_allowed_pod_security_labels() {
    let mut document = with_ttl().tenant_document().clone();
    document["namespaces"]["self_service"]["allowed_labels"] =
        json!(["pod-security.kubernetes.io/enforce"]);
    assert_contains(&errors::<Tenant>(&document), "self_service.allowed_labels: with pod-security");
}

#[test]
fn a_cordon_puts_the_deadline_off_until_it_is_lifted() {
    let config = with_ttl();
    let mut cluster = set_up(&config, json!({}));
    let mut fate_after = |config: &Config| {
        cluster.apply(config);
        fate(&cluster, &config.at(DEADLINE), PREVIEW)
    };
    assert_eq!(fate_after(&config.set("tenant.cordoned", true)), None);
    assert_eq!(fate_after(&config), Some(Fate::Purge(Purge::Always)));
}

#[test]
fn an_owners_request_becomes_a_preview_that_only_its_tenant_can_have() {
    let mut cluster = Cluster::with(&with_ttl());
    let request =
        self_service::create(self_service::requested(TEAM, "team-pr-1", &BTreeMap::new()));
    request.changes().for_each(|change| cluster.perform(&change.action));
    assert_eq!(self_service::progress(TEAM, cluster.get(PREVIEW)), Ok(Progress::Requested));
    cluster.apply(&with_ttl());
    assert_eq!(self_service::progress(TEAM, cluster.get(PREVIEW)), Ok(Progress::SetUp));
    assert_eq!(marks(&cluster, PREVIEW), (true, Some(DEADLINE)));

    for (tenant, namespace) in [("other", PREVIEW), (TEAM, "Namespace/team-dev")] {
        let refusal = self_service::progress(tenant, cluster.get(namespace)).unwrap_err();
        assert_contains(&refusal.to_string(), "is not a self-service namespace of tenant");
    }
}

#[test]
fn an_owner_deletes_only_a_preview_and_only_if_the_platform_allows_it() {
    let delete = |cluster: &Cluster, namespace| match self_service::delete(cluster.get(namespace)) {
        Ok(changes) => all(&changes).concat(),
        Err(refusals) => refusals.to_string(),
    };
    let mut cluster = set_up(&with_ttl(), json!({}));
    assert_eq!(delete(&cluster, PREVIEW), format!("delete {PREVIEW}"));
    assert_contains(&delete(&cluster, "Namespace/team-dev"), "is not a preview");
    cluster.edit(PREVIEW, &["metadata", "deletionTimestamp"], DEADLINE);
    assert_eq!(delete(&cluster, PREVIEW), "");

    let cluster = set_up(&with_ttl().set("platform.deletion.require_approval", true), json!({}));
    assert_contains(&delete(&cluster, PREVIEW), "is for the platform to delete");
}

#[test]
fn a_deleted_preview_keeps_its_place_and_what_it_uses_until_it_is_gone() {
    let config = with_ttl()
        .set("tenant.namespaces.self_service.max", 1)
        .set("quota.scope", "pool")
        .set("quota.hard", json!({ "requests.storage": "100Gi" }));
    let mut cluster = set_up(&config, json!({}));
    let spec = json!({ "resources": { "requests": { "storage": "90Gi" } } });
    cluster.create("PersistentVolumeClaim/team-pr-1/data", json!({ "spec": spec }));
    cluster.edit(PREVIEW, &["metadata", "deletionTimestamp"], DEADLINE);
    cluster.delete(&id("ResourceQuota/team-pr-1/tenancy"));
    cluster.create("Namespace/team-pr-2", json!({ "metadata": { "labels": request_labels() } }));
    let share = |cluster: &mut Cluster, config: &Config| {
        cluster.apply(config);
        let quota = cluster.objects.get(&id("ResourceQuota/team-pr-2/tenancy"));
        quota.map(|it| it["spec"]["hard"]["requests.storage"].as_str().unwrap().to_owned())
    };
    assert_eq!(share(&mut cluster, &config), None);
    let role = cluster.get("ClusterRole/tenancy-self-service-team");
    assert!(!role["rules"].to_string().contains("request"));

    let with_room = config.set("tenant.namespaces.self_service.max", 3);
    assert_eq!(share(&mut cluster.clone(), &with_room).as_deref(), Some("5Gi"));
    cluster.delete(&id(PREVIEW));
    assert_eq!(share(&mut cluster, &config).as_deref(), Some("50Gi"));
}

#[test]
fn a_preview_comes_and_goes_without_a_write_in_each_other_namespace() {
    let names: Vec<_> = (0..20).map(|it| format!("n{it}")).collect();
    let dev = json!({ "name": "dev", "namespaces": ["n0", "self-service"], "access_control": { "editors": {} } });
    let config = (with_ttl().set("tenant.namespaces.with_tenant_prefix", names))
        .set("tenant.environment", [dev])
        .set("tenant.network.allow_from", "environment")
        .set("quota.scope", "pool")
        .set("quota.hard.pods", 220);
    let mut cluster = Cluster::with(&config);
    for (namespace, pods) in [("n1", "39"), ("n2", "1")] {
        cluster.edit(
            &format!("ResourceQuota/team-{namespace}/tenancy"),
            &["spec", "hard", "pods"],
            pods,
        );
    }
    cluster.run_quota_controller();
    let elsewhere = |changes: &ChangeSet| {
        let ids = changes.changes().map(|it| it.action.id());
        let others = ids.filter(|id| id.namespace_or_own().is_some_and(|it| it != "team-pr-1"));
        others.map(ToString::to_string).collect::<Vec<_>>()
    };
    cluster.create(PREVIEW, json!({ "metadata": { "labels": request_labels() } }));
    let changes = cluster.plan(&config);
    assert_eq!(elsewhere(&changes), ["ResourceQuota/team-n1/tenancy"]);
    cluster.apply(&config);
    assert_eq!(cluster.get("ResourceQuota/team-pr-1/tenancy")["spec"]["hard"]["pods"], "10");
    cluster.delete(&id(PREVIEW));
    assert_eq!(elsewhere(&cluster.plan(&config)), [""; 0]);
}

#[test]
fn a_renewal_starts_the_ttl_afresh_and_never_shortens_it() {
    let deadline_after = |cluster: &mut Cluster, asked_at: &str| {
        let request = self_service::renew(cluster.get(PREVIEW)).unwrap();
        request.changes().for_each(|change| cluster.perform(&change.action));
        let binding = "RoleBinding/team-pr-1/renew-preview";
        cluster.edit(binding, &["metadata", "creationTimestamp"], asked_at);
        cluster.apply(&with_ttl());
        assert!(!cluster.has(binding));
        marks(cluster, PREVIEW).1.unwrap().to_owned()
    };
    let mut cluster = set_up(&with_ttl(), json!({}));
    assert_eq!(deadline_after(&mut cluster, "2027-01-03T12:00:00Z"), "2027-01-06T12:00:00Z");
    cluster.edit(
        PREVIEW,
        &["metadata", "annotations", "tenancy.tf/expires"],
        "2028-01-01T00:00:00Z",
    );
    assert_eq!(deadline_after(&mut cluster, "2027-01-05T12:00:00Z"), "2028-01-01T00:00:00Z");
}

#[test]
fn a_deadline_that_is_no_time_is_named() {
    let mut cluster = set_up(&with_ttl(), json!({}));
    assert_eq!(cluster.plan(&with_ttl()).warnings, []);
    cluster.edit(PREVIEW, &["metadata", "annotations", "tenancy.tf/expires"], "2020-01-31");
    let warning = cluster.plan(&with_ttl()).warnings.remove(0);
    assert_eq!(warning.title, "Namespace/team-pr-1 never expires");
    assert_contains(&warning.detail, r#"write "2020-01-31T00:00:00Z""#);
}

#[test]
fn an_owner_is_told_if_the_new_preview_sleeps_or_its_pool_is_full() {
    let obstacle = |cluster: &Cluster| {
        let quotas = cluster.of_kind(&Kind::RESOURCE_QUOTA).cloned();
        let quotas: Vec<_> =
            quotas.filter(|it| it.id.namespace.as_deref() == Some("team-pr-1")).collect();
        self_service::obstacle("team-pr-1", &quotas).map(|it| it.title)
    };
    let nights =
        with_ttl().set("tenant.hibernation", json!({ "sleep": "0 20 * * *", "wake": "0 7 * * *" }));
    assert_eq!(obstacle(&set_up(&nights, json!({}))).unwrap(), "team-pr-1 is asleep");
    assert_eq!(obstacle(&set_up(&nights.at("2027-01-01T12:00:00Z"), json!({}))), None);

    let pooled = with_ttl().set("quota.scope", "pool");
    let mut cluster = Cluster::with(&pooled);
    for part in [["spec", "hard", "pods"], ["status", "used", "pods"]] {
        cluster.edit("ResourceQuota/team-dev/tenancy", &part, "10");
    }
    cluster.create(PREVIEW, json!({ "metadata": { "labels": request_labels() } }));
    cluster.apply(&pooled);
    cluster.edit("ResourceQuota/team-pr-1/tenancy", &["status", "used", "pods"], "0");
    assert_eq!(obstacle(&cluster).unwrap(), "team-pr-1 has no room for more pods");
}
