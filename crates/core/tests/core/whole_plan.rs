//! What `tenancy diff` makes of several resources in one plan.

use serde_json::json;
use tenancy_core::dry_run::{Plan, WholePlan};
use tenancy_core::model::{Policy, Spec, TemplateInstance, Tenant};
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
    let mut plan = Plan::default();
    writes.into_iter().for_each(|it| plan.writes.insert(it));
    Offline::run(plan.dry_run(&cluster.source(stored, Mode::Plan), Config::default().now)).unwrap()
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
