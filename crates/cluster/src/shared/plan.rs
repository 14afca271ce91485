//! What a plan can tell of the write or the delete of a shared record.

use serde_json::Value;
use tenancy_core::diff::withdrawal::between;
use tenancy_core::dry_run::DryRun;
use tenancy_core::impact::{Impact, NewShare};
use tenancy_core::model::{Spec, TemplateInstance, Tenant, Workspace};
use tenancy_core::object::ObjectId;
use tenancy_core::record::{Declaration, Record};
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::time::Timestamp;
use tenancy_core::warning::Warning;
use tenancy_core::{size, words};

use super::budgets;
use super::kinds::{OnDelete, SharedSpec};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Dependents, Mode};
use crate::tasks::a_few_at_a_time;

/// Says how far a write of the record `name` would reach, and what it would do there. Without a
/// `document`, some of its values are not known yet.
pub async fn plan_apply<S: SharedSpec>(
    cluster: &Cluster,
    name: &str,
    document: Option<&Value>,
) -> Result<Outcome> {
    let id = S::KIND.named(name);
    let reader = cluster.store.reader(Mode::Plan);
    let mut withdrawal = None;
    if let Some(spec) = or_refuse!(announce::<S>(cluster, name, document)) {
        or_refuse!(cluster.warnings().forecast(&id, spec.check_against_others(reader).await?));
        let stored = reader.as_stored().record(&id).await?;
        let prior = stored.as_ref().and_then(|record| record.spec::<S>().ok());
        let next = document.map(|document| (&spec, document));
        withdrawal = prior.and_then(|it| between(&it, stored.as_ref(), next, Timestamp::now()));
    }

    let runs = Box::pin(in_tenants(cluster, &id)).await?;
    let revokes = withdrawal.is_some() && runs.iter().any(|it| it.revokes);
    match Box::pin(budgets::forecast(cluster, &id)).await? {
        Err(refusals) if revokes => cluster.warnings().add(
            format!("{id} can be updated only in part"),
            format!("The apply takes access away, and then fails: {refusals}"),
        ),
        outcome => or_refuse!(outcome),
    }
    let (impacts, shares): (Vec<_>, Vec<_>) =
        runs.into_iter().map(|it| (it.impact, it.shares)).unzip();
    if revokes {
        for impact in impacts {
            cluster.report_beside_withdrawal(impact);
        }
    } else {
        or_refuse!(Refusals::gather(impacts.into_iter().map(|impact| cluster.report(impact))));
    }
    cluster.warnings().extend(list_of_shares(&id, shares.concat()));
    Ok(Ok(()))
}

/// Judges the change once more as it is applied, when access has been taken away and all is known.
pub async fn refuse_disruption<S: SharedSpec>(
    cluster: &Cluster,
    spec: &S,
    document: &Value,
) -> Result<Outcome> {
    if !cluster.refuses_disruption {
        return Ok(Ok(()));
    }
    let (cluster, id) = (&cluster.for_second_plan(), spec.record_id());
    or_refuse!(announce::<S>(cluster, &id.name, Some(document)));
    let runs = Box::pin(in_tenants(cluster, &id)).await?;
    Ok(Refusals::gather(runs.into_iter().map(|it| cluster.report_again(it.impact))).map(drop))
}

/// What the write of a shared record does in one tenant.
struct InTenant {
    impact: Impact,
    shares: Vec<NewShare>,
    revokes: bool,
    /// Whether it is known to change none of the tenant's objects.
    changes_nothing: bool,
}

/// What the announced write of the record `id` does in each tenant that it reaches.
async fn in_tenants(cluster: &Cluster, id: &ObjectId) -> Result<Vec<InTenant>> {
    let dependents = Dependents::read(&cluster.store.reader(Mode::Plan)).await?;
    let reached: Vec<_> =
        dependents.tenants_reached_by(id).filter(|record| record.status.phase.is_live()).collect();
    let plans = reached.iter().map(async |record| {
        let reader = cluster.store.reader_for(Mode::Plan, record.name()).await?;
        let reader = reader.for_namespaces(record.status.namespaces.len());
        let mut run = Box::pin(DryRun::repair(&reader, record, Timestamp::now())).await?;
        let revokes = cluster.judge(&mut run, record.name()).await?;
        let DryRun { mut impact, mut shares, refusals, changes, is_undecided, .. } = run;
        impact.cause = Some(id.clone());
        if let Some(refusals) = &refusals {
            shares.clear();
            cluster.warnings().add(
                format!("Tenant {} may be skipped", record.name()),
                format!(
                    "Unless its own change is in this plan too, it only loses access: {refusals}"
                ),
            );
        }
        let changes_nothing = changes.steps.is_empty() && refusals.is_none() && !is_undecided;
        Ok((*record, InTenant { impact, shares, revokes, changes_nothing }))
    });
    let runs = a_few_at_a_time(plans.collect()).await.into_iter().collect::<Result<Vec<_>>>()?;
    let changed: Vec<_> =
        runs.iter().filter(|(_, it)| !it.changes_nothing).map(|(record, _)| *record).collect();
    if !changed.is_empty() {
        let tenants = words::count(changed.len(), "tenant");
        let namespaces =
            words::count(changed.iter().map(|it| it.status.namespaces.len()).sum(), "namespace");
        let names = words::list(changed.iter().map(|record| record.name()));
        let title = format!("{id} reaches {tenants} and {namespaces}");
        cluster.warnings().add(title, format!("This apply converges them all: {names}."));
    } else if !runs.is_empty() {
        cluster.warnings().add(
            format!("{id}: this change has no effect on any tenant's objects"),
            "If it should have, check its selectors, and whether every tenant overrides the setting. Prices, \
             budgets, rules for deletion and `reconcile` hold all the same.",
        );
    } else if id.kind == TemplateInstance::KIND && dependents.has_tenants() {
        let detail = "It picks none of the namespaces that tenants have before this apply.";
        cluster.warnings().add(format!("{id} has no effect so far"), detail);
    }
    let mut runs: Vec<_> = runs.into_iter().map(|(_, run)| run).collect();
    runs.extend(Box::pin(by_reservations(cluster, id)).await?);
    Ok(runs)
}

/// What the announced write of the record `id` does to other tenants, if it is a workspace's.
async fn by_reservations(cluster: &Cluster, id: &ObjectId) -> Result<Option<InTenant>> {
    let reader = cluster.store.reader(Mode::Plan);
    if id.kind != Workspace::KIND || reader.is_undecided(id) {
        return Ok(None);
    }
    let Some(planned) = reader.record(id).await? else { return Ok(None) };
    let stored = reader.as_stored().record(id).await?;
    let mut run = DryRun::of_workspace(&reader, stored.as_ref(), &planned).await?;
    let revokes = cluster.judge(&mut run, &id.name).await?;
    Ok(Some(InTenant { impact: run.impact, shares: Vec::new(), revokes, changes_nothing: false }))
}

/// Tells the resources that plan later what the record `name` will be, if its `document` is known.
fn announce<S: SharedSpec>(
    cluster: &Cluster,
    name: &str,
    document: Option<&Value>,
) -> Outcome<Option<S>> {
    let Some(document) = document else {
        cluster.store.snapshot.announce(Declaration::undecided::<S>(name));
        return Ok(None);
    };
    let record = planned_record::<S>(name, document)?;
    let spec = record.spec()?;
    cluster.store.snapshot.announce(record);
    Ok(Some(spec))
}

/// The record `name` as the apply of `document` will store it, with the files that it holds.
pub fn planned_record<S: SharedSpec>(name: &str, document: &Value) -> Outcome<Record> {
    let mut record = Declaration::planned::<S>(name, document).record;
    record.status.chart = record.spec::<S>()?.local_files()?;
    size::check_record(&record, &record.status)?;
    Ok(record)
}

/// The warning that lists the new `shares` of the quota `id`, one namespace to a line.
fn list_of_shares(id: &ObjectId, mut shares: Vec<NewShare>) -> Option<Warning> {
    const SHOWN: usize = 50;
    shares.retain(|share| share.quota == *id);
    shares.sort();
    let more = (shares.len() > SHOWN).then(|| format!("and {} more", shares.len() - SHOWN));
    let lines = shares.iter().take(SHOWN).map(|share| format!("  {}", share.text)).chain(more);
    let title = format!("{id} gives {} new shares", words::count(shares.len(), "namespace"));
    let detail =
        format!("With the tenants as they are before this apply:\n{}", words::join(lines, "\n"));
    (!shares.is_empty()).then(|| Warning::new(title, detail))
}

/// Warns of the objects that the delete of the record `name` takes out of tenants. Whether a record
/// is retired instead depends on what else the apply removes first, so a plan cannot tell.
pub async fn plan_delete<S: SharedSpec>(cluster: &Cluster, name: &str) -> Result<()> {
    if S::ON_DELETE != OnDelete::PruneFromTenants {
        return Ok(());
    }
    let tenants = cluster.store.reader(Mode::Refresh).records(&Tenant::KIND).await?;
    let reached = tenants.iter().filter(|tenant| tenant.status.instances.contains(name));
    let reached: Vec<_> = reached.map(Record::name).collect();
    if !reached.is_empty() {
        cluster.warnings().add(
            format!(
                "{}: its objects leave {}",
                S::KIND.named(name),
                words::count(reached.len(), "tenant")
            ),
            format!("What it keeps in step is deleted in: {}.", words::list(reached)),
        );
    }
    Ok(())
}
