//! What `tenancy diff` makes of several resources in one plan.

use serde_json::json;
use tenancy_core::dry_run::{Plan, PriceChange, WholePlan};
use tenancy_core::model::{Policy, Quota, Spec, TemplateInstance, Tenant};
use tenancy_core::record::{Declaration, Phase, Records};
use tenancy_core::source::{Mode, Offline};

use crate::simulation::{Cluster, Config};

/// The records of `cluster`, on which `config` is applied.
pub fn stored(cluster: &Cluster, config: &Config) -> Records {
    let mut records = cluster.records(config);
    let mut tenant = records.known(&config.tenant.record_id()).unwrap().clone();
    tenant.status.phase = Phase::Ready;
    records.insert(tenant);
    records
}

pub fn dry_run(
    cluster: &Cluster,
    stored: &Records,
    writes: impl IntoIterator<Item = Declaration>,
) -> WholePlan {
    Offline::run(
        writing(writes).dry_run(&cluster.source(stored, Mode::Plan), Config::default().now),
    )
    .unwrap()
}

/// Each finding's id, after the resource that it is listed under.
pub fn findings(plan: &WholePlan) -> Vec<String> {
    let of_each = plan.resources.iter().flat_map(|resource| {
        resource.run.impact.findings.iter().map(|it| format!("{} {}", resource.id, it.id()))
    });
    of_each.collect()
}

/// A cluster on which `config` is applied, with a pod of the image `quay.io/web`.
pub fn with_a_pod(config: &Config) -> Cluster {
    let mut cluster = Cluster::with(config);
    let spec = json!({ "containers": [{ "name": "web", "image": "quay.io/web" }] });
    cluster.create("Pod/team-dev/web", json!({ "spec": spec }));
    cluster
}

#[test]
fn a_finding_is_listed_under_the_tenant_that_writes_in_its_namespace() {
    let applied = Config::default();
    let cluster = with_a_pod(&applied);
    // A new node pool reaches the namespaces of all tenants.
    let pool = json!({ "node_selector": { "pool": ["gpu"] }, "tolerations": ["gpu"] });
    let other = json!({ "name": "vision", "quota": "small", "scheduling": pool });
    let strict = applied.set("tenant.image_registries.allowed", ["ghcr.io"]);
    let writes = strict.declarations().chain([Declaration::planned::<Tenant>("vision", &other)]);
    assert_eq!(
        findings(&dry_run(&cluster, &stored(&cluster, &applied), writes)),
        ["Tenant/team stranded:Pod/team-dev/web:image-registries"]
    );
}

#[test]
fn a_policy_whose_apply_has_failed_strands_in_its_own_next_plan_and_in_no_other() {
    let applied = Config::default();
    let cluster = with_a_pod(&applied);
    let rule = json!({ "expression": "false", "message": "no" });
    let policy = json!({ "name": "none", "kinds": ["Pod"], "rule": [rule] });
    let policy = Declaration::planned::<Policy>("none", &policy);
    let (mut records, mut unfinished) = (stored(&cluster, &applied), policy.record.clone());
    unfinished.status.phase = Phase::Creating;
    records.insert(unfinished);
    assert_eq!(
        findings(&dry_run(&cluster, &records, [policy])),
        ["Policy/none stranded:Pod/team-dev/web:policy/none"]
    );
    let larger = applied.set("quota.hard.pods", "20");
    assert_eq!(findings(&dry_run(&cluster, &records, larger.declarations())), [""; 0]);
}

#[test]
fn a_tenant_is_undecided_while_one_of_its_instances_has_unknown_values() {
    let applied = Config::default();
    let mut cluster = Cluster::with(&applied);
    let is_undecided = |cluster: &Cluster| {
        let writes =
            applied.declarations().chain([Declaration::undecided::<TemplateInstance>("logs")]);
        dry_run(cluster, &stored(cluster, &applied), writes).resources[0].run.is_undecided
    };
    assert!(!is_undecided(&cluster));
    cluster.status.instances.insert("logs".parse().unwrap());
    assert!(is_undecided(&cluster));
}

fn priced() -> Config {
    let prices = json!({ "currency": "EUR", "monthly": { "pods": "2" } });
    Config::default().set("platform.prices", prices)
}

fn price(applied: &Config, plan: &Plan) -> Option<PriceChange> {
    let cluster = Cluster::with(applied);
    let records = stored(&cluster, applied);
    let source = cluster.source(&records, Mode::Plan);
    let mut whole = Offline::run(plan.dry_run(&source, applied.now)).unwrap();
    Offline::run(plan.price(&source, &mut whole)).unwrap()
}

fn writing(declarations: impl IntoIterator<Item = Declaration>) -> Plan {
    let mut plan = Plan::default();
    declarations.into_iter().for_each(|it| plan.writes.insert(it));
    plan
}

/// The plan that renames the tenant of `config` from `team` to `crew`.
pub fn renaming(config: &Config) -> Plan {
    let mut document = config.tenant_document().clone();
    document["name"] = "crew".into();
    document["previous_names"] = json!(["team"]);
    document["namespaces"]["prefix"] = "team".into();
    let mut plan = writing([Declaration::planned::<Tenant>("crew", &document)]);
    plan.consents.add_rename("team".parse().unwrap(), "crew".parse().unwrap());
    plan
}

#[test]
fn a_plan_has_the_price_of_the_quotas_before_and_after() {
    let applied = priced();
    let destroy = Plan {
        destroys: applied.declarations().map(|it| it.record).take(1).collect(),
        ..Plan::default()
    };
    let to = |config: Config| writing(config.declarations());
    let two = applied.namespaces(&["dev", "prod"]);
    for (plan, after, uncapped) in [
        (to(two.clone()), 40.0, vec![]),
        (to(two.set("quota.scope", "tenant").set("quota.hard.pods", "14")), 28.0, vec![]),
        (to(applied.set("platform.prices.monthly.pods", "3")), 30.0, vec![]),
        (to(applied.set("quota.hard", json!({ "secrets": "5" }))), 0.0, vec!["pods"]),
        (destroy, 0.0, vec![]),
    ] {
        let change = price(&applied, &plan).unwrap();
        let [(tenant, own)] = &change.tenants[..] else { panic!("{change:?}") };
        assert_eq!((&**tenant, own.before.amount, own.after.amount), ("team", 20.0, after));
        assert_eq!(own.uncapped, uncapped);
        assert_eq!((change.total.difference(), change.is_partial), (Some(after - 20.0), false));
    }
}

#[test]
fn a_resource_that_gets_its_first_price_has_lost_no_cap() {
    let next = priced().set("platform.prices.monthly.cpu", "20");
    let change = price(&priced(), &writing(next.declarations())).unwrap();
    assert!(change.tenants.is_empty(), "{change:?}");
}

#[test]
fn a_price_is_not_made_up() {
    let (plain, applied) = (Config::default(), priced());
    assert!(price(&plain, &writing(plain.namespaces(&["a", "b"]).declarations())).is_none());
    assert!(price(&plain, &writing(applied.declarations())).unwrap().tenants.is_empty());
    let unknown = price(&applied, &writing([Declaration::undecided::<Quota>("small")])).unwrap();
    assert!(unknown.is_partial && unknown.tenants.is_empty());
    let dollars = applied.set("platform.prices.currency", "USD");
    assert_eq!(price(&applied, &writing(dollars.declarations())).unwrap().total.difference(), None);
}
