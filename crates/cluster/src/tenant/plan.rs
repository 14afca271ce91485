//! What a plan can tell of a tenant's apply: what would be refused, purged or stranded.

use std::collections::BTreeSet;

use serde_json::Value;
use tenancy_core::diff::namespace_deletion::{DeletionPolicy, Removals};
use tenancy_core::diff::withdrawal::between;
use tenancy_core::diff::{Action, Operation, Stage, departed};
use tenancy_core::dry_run::{DryRun, PlannedTenant};
use tenancy_core::impact::{Effect, Finding, Impact};
use tenancy_core::model::layout::Layout;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::Object;
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::ownership::giver::check_rename;
use tenancy_core::private_state::{Prior, PrivateState};
use tenancy_core::record::{Phase, Record, Withdrawal};
use tenancy_core::refusal::{Outcome, Outlook, Refusal, Refusals};
use tenancy_core::resolve::check_operators;
use tenancy_core::time::Timestamp;
use tenancy_core::{keys, words};

use super::givers::check_renamable;
use super::{budget, hosts, ownership};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::inspect::contents;
use crate::memo::lock;
use crate::or_refuse;
use crate::plan_notes::Claimant;
use crate::store::{Mode, shared_records};
use crate::tasks::all;

/// Refuses what the create or update of `tenant` is sure to be refused for, and warns of the rest.
///
/// A plan that takes access away goes through unless the fault is in its own list of namespaces.
/// Whatever else is broken, nobody should have to mend it before they can remove a member.
pub async fn plan_apply(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    prior: Option<&Prior>,
) -> Result<Outcome> {
    let id = tenant.record_id();
    let warnings = cluster.warnings();
    let reader = cluster
        .store
        .reader_for(Mode::Plan, &tenant.name)
        .await?
        .for_namespaces(tenant.layout().0.len());
    let stored = reader.record(&id).await?;
    let renamed = prior.map(|it| &it.tenant).filter(|it| it.name != tenant.name);
    let private_state = prior.filter(|_| renamed.is_none()).map(|it| &it.private_state);
    let mut under_old_name = None;
    if let Some(old) = renamed {
        or_refuse!(plan_rename(cluster, old, tenant, stored.as_ref()));
        under_old_name = reader.record(&old.record_id()).await?;
    }
    if let Some(record) = &under_old_name {
        or_refuse!(check_renamable(&cluster.store, record, &tenant.name).await?);
    }
    let mut record = stored.clone().unwrap_or_else(|| Record::new(id.clone()));
    record.set_document::<Tenant>(document);
    private_state.inspect(|private_state| private_state.restore(&mut record.status));
    let status = &record.status;

    let before = stored.as_ref().or(under_old_name.as_ref());
    hosts::warn_of_shared(reader, &cluster.plan_notes, &record, before).await?;
    let operation = private_state.map_or(Operation::Create, Operation::Update);
    or_refuse!(cluster.moves.hands_over(tenant, document));
    let mut source = cluster.moves.consents().over(&reader, tenant).await?;
    let mut ownership = ownership::observe(&source, tenant, status, operation).await?;
    let moves = plan_moves(cluster, tenant, &ownership).await;
    // It has waited for the plans of the tenants that have its namespaces, and those may hand them over.
    if !ownership.refusals.is_empty() {
        source = cluster.moves.consents().over(&reader, tenant).await?;
        ownership = ownership::observe(&source, tenant, status, operation).await?;
    }
    let (next, now) = (Some((tenant, document)), Timestamp::now());
    let withdrawal = prior.and_then(|it| between(&it.tenant, before, next, now));
    let members = &under_old_name.as_ref().map_or(status, |it| &it.status).members;
    let removes_a_member = !departed(members, &tenant.members()).is_empty();
    let revokes = withdrawal.as_ref().is_some_and(Withdrawal::is_certain)
        || (prior.is_some() && (removes_a_member || has_namespaces_to_shut(&ownership)));
    let (from_before, new): (Vec<_>, Vec<_>) =
        ownership.refusals.iter().cloned().partition(|refusal| match refusal {
            Refusal::Restored { .. } | Refusal::DeletedSincePlan { .. } => revokes,
            Refusal::NotAdopted { namespace, .. } => {
                revokes && status.namespaces.contains_key(namespace)
            }
            _ => false,
        });
    or_refuse!(warnings.forecast(&id, Refusals::check(new)));
    // The warning of a purge comes first, because it must not wait for a quota to be known.
    if let Some(private_state) = private_state.filter(|_| tenant.namespaces.purge_removed) {
        let staying = tenant.layout_with(&status.namespaces);
        or_refuse!(plan_purge(cluster, private_state, Some(&staying)).await?);
    }
    or_refuse!(moves);

    Box::pin(hosts::warn_of_served_twice(cluster, tenant, &ownership)).await;

    let planned =
        PlannedTenant { tenant, stored: stored.as_ref(), record: &record, operation, now };
    let judged = async {
        let mut run = DryRun::of_planned(&source, planned, ownership).await?;
        let takes_access = cluster.judge(&mut run, &tenant.name).await?;
        Ok((run, takes_access))
    };
    let (mut run, takes_access) =
        match Refusals::check(from_before).and_then(|()| check_operators(tenant)) {
            Ok(()) => match Box::pin(judged).await {
                Err(error) if revokes && !matches!(error, Error::Interrupted) => {
                    let detail = format!("The apply takes access away, and may then fail: {error}");
                    warnings.add(format!("Tenant {} is not previewed", tenant.name), detail);
                    return Ok(Ok(()));
                }
                run => run?,
            },
            Err(refusals) => (DryRun::refused(refusals), false),
        };
    let impact = without_moves(cluster, std::mem::take(&mut run.impact)).await;
    if prior.is_some() && (takes_access || removes_a_member) {
        cluster.report_beside_withdrawal(impact);
    } else {
        or_refuse!(cluster.report(impact));
    }
    let over_budget =
        Box::pin(budget::forecast(cluster, &source, &[&record], Claimant::Tenant)).await?.err();
    let certain = run.refusals.as_ref().filter(|it| it.outlook() == Outlook::Final);
    if let Some(refusals) = certain.or(over_budget.as_ref())
        && (revokes || run.changes.stage(Stage::Revoke).next().is_some())
    {
        warnings.add(
            format!("Tenant {} can be updated only in part", tenant.name),
            format!("The apply takes access away, and then fails: {refusals}"),
        );
        return Ok(Ok(()));
    }
    let others = warnings.forecast(&id, run.refusals.map_or(Ok(()), Err));
    Ok(Refusals::gather([others, over_budget.map_or(Ok(()), Err)]).map(drop))
}

/// Refuses a rename that cannot work, and tells the rest of the plan of one that can. The new name may have a
/// `stored` record.
fn plan_rename(cluster: &Cluster, old: &Tenant, new: &Tenant, stored: Option<&Record>) -> Outcome {
    check_rename(old, new)?;
    if stored.is_some_and(|it| it.status.phase != Phase::Creating) {
        let cause =
            format!("cannot be renamed to {}, because a tenant of that name exists", new.name);
        return Err(Refusal::inapplicable(&old.record_id(), cause).into());
    }
    cluster.moves.renames(&old.name, &new.name);
    lock(&cluster.plan_notes.claims).add(Claimant::Tenant, [(old.name.to_string(), None)].into());
    Ok(())
}

/// Judges the change once more as it is applied, when access has been taken away and all is known. A
/// plan sees one resource at a time, and none with unknown values.
pub(super) async fn refuse_disruption(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    renamed: Option<&Tenant>,
) -> Result<Outcome> {
    if !cluster.refuses_disruption {
        return Ok(Ok(()));
    }
    let mut consents = cluster.moves.consents();
    if let Some(old) = renamed {
        consents.add_rename(old.name.clone(), tenant.name.clone());
    }
    let cluster = &cluster.for_second_plan();
    let reader = cluster.store.reader_for(Mode::Plan, &tenant.name).await?;
    let source = consents.over(&reader, tenant).await?;
    let mut run = Box::pin(DryRun::apply(&source, tenant, document, Timestamp::now())).await?;
    cluster.judge(&mut run, &tenant.name).await?;
    // A namespace that was released has lost the settings that the plan compared with, and a refusal
    // would leave it to nobody. Only what happens to its pods still counts.
    let released = run.changes.changes().filter_map(|change| match &change.action {
        Action::UpdateNamespace { live, .. } => live.label(keys::RELEASED).and(Some(&live.id.name)),
        _ => None,
    });
    let released: BTreeSet<_> = released.collect();
    let is_of_pods = |it: &Finding| matches!(it.effect, Effect::Stranded | Effect::Unknown);
    run.impact.findings.retain(|it| is_of_pods(it) || !released.contains(&it.namespace));
    Ok(cluster.report_again(run.impact))
}

/// `impact` without the release of the namespaces that another tenant of this plan adopts. That tenant's
/// impact has all that happens to them.
async fn without_moves(cluster: &Cluster, mut impact: Impact) -> Impact {
    let released = impact.findings.iter().filter(|it| it.effect == Effect::Released);
    let moved = cluster.moves.taken_among(released.map(|it| it.namespace.clone()).collect()).await;
    // Once an apply writes, the tenant that adopts them is not planned again.
    let is_moved = |it: &Finding| cluster.is_applying() || moved.contains(&it.namespace);
    impact.findings.retain(|it| it.effect != Effect::Released || !is_moved(it));
    impact
}

/// Refuses a move of a namespace between `tenant` and another that the apply may not get through.
async fn plan_moves(cluster: &Cluster, tenant: &Tenant, ownership: &NamespaceOwnership) -> Outcome {
    let leaving = ownership.leaving.keys().map(ToString::to_string).collect();
    cluster.moves.lets_go(&tenant.name, leaving).await?;
    for refusal in &ownership.refusals {
        if let Refusal::OwnedElsewhere { namespace, owner, adopting: true, .. } = refusal {
            cluster.moves.takes(&tenant.name, namespace, owner).await?;
        }
    }
    Ok(())
}

/// Whether members have access to a namespace that leaves, or to one that a backup has brought.
fn has_namespaces_to_shut(ownership: &NamespaceOwnership) -> bool {
    ownership.leaving.values().any(|held| held.queued.is_none()) || !ownership.strays.is_empty()
}

/// Refuses the destroy of a protected tenant, and warns of what a destroy would purge or leave. The
/// tenant that replaces it has the `kept` namespaces.
pub async fn plan_destroy(
    cluster: &Cluster,
    private_state: &PrivateState,
    kept: &BTreeSet<String>,
) -> Result<Outcome> {
    let tenant = &private_state.tenant;
    let reader = cluster.store.reader_for(Mode::Refresh, tenant).await?;
    let private_state = &match reader.record(&private_state.record_id()).await? {
        Some(record) => private_state.clone().no_looser_than_record(&record),
        None => private_state.clone(),
    };
    or_refuse!(private_state.check_unprotected());
    let judged = async {
        let mut run = DryRun::destroy(&reader, private_state).await?;
        cluster.judge(&mut run, tenant).await.map(|_| run)
    };
    // A destroy takes access away, so it is no error if its impact cannot be read.
    match Box::pin(judged).await {
        Ok(DryRun { mut impact, changes, .. }) => {
            if !changes.leaves_a_queue() {
                let ended = [(tenant.to_string(), None)].into();
                lock(&cluster.plan_notes.claims).add(Claimant::Tenant, ended);
            }
            impact.findings.retain(|it| !kept.contains(&it.namespace));
            or_refuse!(cluster.report(without_moves(cluster, impact).await));
            let released = changes.changes().filter(|it| matches!(it.action, Action::Release(_)));
            let names = words::list(released.map(|it| &it.action.id().name));
            if private_state.purge_on_delete && !names.is_empty() {
                let detail = format!(
                    "They are not the ones that this state has applied, as after a restore: {names}."
                );
                cluster.warnings().add(
                    format!("Tenant {tenant}: namespaces are released, and not deleted"),
                    detail,
                );
            }
        }
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => {
            let findings = vec![Finding::unreadable("", &error.to_string())];
            cluster.warnings().extend(Impact::new(format!("Tenant {tenant}"), findings).warning());
        }
    }
    if !private_state.purge_on_delete {
        return Ok(Ok(()));
    }
    plan_purge(cluster, private_state, Some(&Layout::default())).await
}

/// Warns of the purge of the namespaces that are not `staying`. If that is not known until apply,
/// any of them may go.
pub async fn plan_purge(
    cluster: &Cluster,
    private_state: &PrivateState,
    staying: Option<&Layout>,
) -> Result<Outcome> {
    let tenant = &private_state.tenant;
    let reader = cluster.store.reader_for(Mode::Plan, tenant).await?;
    let mut status = private_state.to_status();
    status.namespaces.retain(|name, _| staying.is_none_or(|layout| !layout.0.contains_key(name)));
    let leaving = ownership::held(&reader, tenant, &status).await?;
    if leaving.is_empty() {
        return Ok(Ok(()));
    }
    let platform = or_refuse!(shared_records::deletion(&reader, tenant, &leaving).await?);
    let policy = DeletionPolicy::purging(private_state, &platform);
    let removals = Removals::decide(policy, &leaving, &status.namespaces);
    let purged: Vec<_> = removals.to_delete().collect();
    if purged.is_empty() {
        return Ok(Ok(()));
    }

    let line = async |namespace: &Object| {
        let name = &namespace.id.name;
        Ok(format!("  {name}: {}", contents::summary(reader, name).await?))
    };
    let lines = all(purged.into_iter().map(line).collect::<Vec<_>>()).await?;
    let (verb, lead) = match staying {
        Some(_) => ("will", "With everything in them:"),
        None => (
            "may",
            "Which of them stay is not known until apply. The others go, with everything in them:",
        ),
    };
    let approval = policy.require_approval.then_some(
        "Access is revoked at once, and the deletion waits for `tenancy deletions approve`.",
    );
    let emptiness = policy.only_if_empty.then_some("It is refused unless they are empty by then.");
    let detail =
        [lead].into_iter().chain(lines.iter().map(String::as_str)).chain(approval).chain(emptiness);
    cluster.warnings().add(
        format!("Tenant {tenant}: {} {verb} be deleted", words::count(lines.len(), "namespace")),
        words::join(detail, "\n"),
    );
    Ok(Ok(()))
}

/// The private state that the tenant `name` would have, if it exists and its destroy would purge.
pub async fn would_purge(cluster: &Cluster, name: &str) -> Result<Option<PrivateState>> {
    let reader = cluster.store.reader_for(Mode::Refresh, name).await?;
    let record = reader.record(&Tenant::KIND.named(name)).await?;
    let Some(record) = record.filter(|record| record.status.phase.is_live()) else {
        return Ok(None);
    };
    let private_state = PrivateState::new(&record.spec()?, &record.status);
    Ok((private_state.purge_on_delete && !private_state.namespaces.is_empty())
        .then_some(private_state))
}
