//! Refresh, import and plan of a policy.

use serde_json::Value;
use tenancy_core::dry_run::prospect_of_policy;
use tenancy_core::impact::{self, Impact, PolicyChange};
use tenancy_core::install::custom_policy;
use tenancy_core::model::{Policy, Spec};
use tenancy_core::record::{Declaration, Record};
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::report::drift::Drift;
use tenancy_core::source::Source;
use tenancy_core::time::Timestamp;

use super::kinds_of;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Mode, Reader, Store, install};
use crate::tenant::{Reading, open};

/// The policy `name` as the cluster has it, or `None` if nothing is left of it.
pub async fn refresh(store: &Store, name: &str) -> Result<Outcome<Option<Reading>>> {
    let reader = store.reader(Mode::Refresh);
    let id = Policy::KIND.named(name);
    let (record, drift) = tokio::try_join!(reader.record(&id), install::drift(store))?;
    let mut drift = or_refuse!(drift);
    let Some(record) = record else {
        // The rules may still be enforced, and then a destroy must find them.
        let [_, policy] = custom_policy::ids(name);
        drift.add(&id, "missing");
        return Ok(Ok(reader.get(&policy).await?.map(|_| Reading { document: None, drift })));
    };
    let document = compare(reader, record, &mut drift).await?;
    Ok(Ok(Some(Reading { document, drift })))
}

/// How the cluster differs from the policy in `record`.
pub async fn drift_of(store: &Store, record: &Record) -> Result<Drift> {
    let mut drift = Drift::default();
    compare(store.reader(Mode::Refresh), record.clone(), &mut drift).await?;
    Ok(drift)
}

/// Adds each difference to `drift`, and returns the document of `record` if that is valid.
async fn compare(reader: Reader<'_>, record: Record, drift: &mut Drift) -> Result<Option<Value>> {
    let Some((record, policy)) = open::<Policy>(reader, record, drift).await? else {
        return Ok(None);
    };
    match kinds_of(reader.client(), &policy).await? {
        Ok(kinds) => {
            for desired in custom_policy::objects(&policy, &kinds) {
                drift.add_comparison(&desired, reader.get(&desired.id).await?.as_ref());
            }
        }
        Err(refusals) => drift.add_refusals(refusals.iter()),
    }
    Ok(Some(record.document::<Policy>()))
}

/// The document of the policy `name`.
pub async fn import(store: &Store, name: &str) -> Result<Outcome<Value>> {
    let record = or_refuse!(store.fresh().existing(&Policy::KIND.named(name)).await?);
    or_refuse!(record.spec::<Policy>());
    Ok(Ok(record.document::<Policy>()))
}

/// Every policy of the cluster.
pub async fn all(store: &Store) -> Result<Outcome<Vec<Policy>>> {
    let records = store.fresh().records(&Policy::KIND).await?;
    Ok(Refusals::gather(records.iter().map(|record| Ok(record.spec()?))))
}

/// Refuses the kinds that `policy` cannot have, and names the workloads that it would strand.
pub async fn plan(cluster: &Cluster, policy: &Policy, document: &Value) -> Result<Outcome> {
    let kinds = kinds_of(cluster.client(), policy).await?;
    or_refuse!(cluster.warnings().forecast(&policy.record_id(), kinds.map(drop)));
    Ok(cluster.report(impact_of(cluster, policy, document).await?))
}

/// Judges `policy` once more as it is applied, when all of it is known.
pub async fn refuse_disruption(
    cluster: &Cluster,
    policy: &Policy,
    document: &Value,
) -> Result<Outcome> {
    if !cluster.refuses_disruption {
        return Ok(Ok(()));
    }
    let cluster = &cluster.for_second_plan();
    Ok(cluster.report_again(Box::pin(impact_of(cluster, policy, document)).await?))
}

async fn impact_of(cluster: &Cluster, policy: &Policy, document: &Value) -> Result<Impact> {
    // Tenants that plan later count with it.
    cluster.store.snapshot.announce(Declaration::planned::<Policy>(&policy.name, document));
    let reader = cluster.store.reader(Mode::Plan);
    let prospect = prospect_of_policy(&reader, policy).await?;
    let reader = reader.for_namespaces(prospect.under_new_rules.len());
    // What other policies of this plan strand is theirs to report.
    let stored = reader.as_stored();
    let mut policies =
        PolicyChange::between(&stored, &stored, |id| *id == policy.record_id()).await?;
    policies.after = policies.before.iter().filter(|it| it.name != policy.name).cloned().collect();
    policies.after.push(policy.clone());
    let judgement =
        Box::pin(impact::judge(&reader, &prospect, &policies, Timestamp::now())).await?;
    Ok(Impact::new(format!("Policy {}", policy.name), judgement.findings))
}
