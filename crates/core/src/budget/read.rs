//! Reads a workspace's budget, and the claims of its tenants.

use std::collections::{BTreeMap, BTreeSet};

use super::{Claim, Claims, WorkspaceBudget};
use crate::assess::rename;
use crate::assess::shared_records::{self, workspace_of};
use crate::error::Result;
use crate::keys;
use crate::model::{ResourceName, Spec, Tenant, Workspace};
use crate::object::Kind;
use crate::quantity::Quantity;
use crate::record::{Allocations, Record};
use crate::refusal::{Outcome, Refusals};
use crate::render::LIMITS_NAME;
use crate::report::usage::Usage;
use crate::source::{Mode, Query, Source};

impl WorkspaceBudget {
    /// The budget of `workspace`, with the allocations of its record if one is `stored`.
    pub async fn read(
        source: &dyn Source,
        workspace: &Workspace,
        stored: Option<&Record>,
    ) -> Result<Self> {
        let limits = workspace.limits();
        let mut allocations: Allocations =
            stored.map(|it| it.status.allocations.clone()).unwrap_or_default();
        allocations.keep_only(&limits);
        let new: Vec<_> =
            limits.keys().filter(|it| !allocations.resources.contains(*it)).cloned().collect();
        let mut budget = Self { workspace: workspace.record_id(), limits, allocations };
        if !new.is_empty() {
            Box::pin(budget.count(source, &new)).await?;
        }
        Ok(budget)
    }

    /// The budget of `workspace`, with the allocations that `source` has on record.
    pub async fn on_record(source: &dyn Source, workspace: &Workspace) -> Result<Self> {
        let stored = source.record(&workspace.record_id()).await?;
        Self::read(source, workspace, stored.as_ref()).await
    }

    /// Takes back what is held by tenants that were destroyed or have moved. One that is being applied may
    /// be about to store a record that names the workspace.
    pub async fn drop_departed(&mut self, source: &dyn Source) -> Result<()> {
        let tenants = self.tenants(source).await?;
        let new_names = tenants.iter().filter_map(|it| it.status.renamed_to.as_deref());
        let present: BTreeSet<_> = tenants.iter().map(Record::name).chain(new_names).collect();
        let names = self.allocations.tenants.keys().filter(|it| !present.contains(it.as_str()));
        for name in names.cloned().collect::<Vec<_>>() {
            // The role for plans may not read locks.
            if source.mode() != Mode::Apply || !self.is_joining(source, &name).await? {
                self.allocations.tenants.remove(&name);
            }
        }
        Ok(())
    }

    /// Whether `tenant` is being applied, or has just stored a record that names the workspace.
    async fn is_joining(&self, source: &dyn Source, tenant: &str) -> Result<bool> {
        let id = Tenant::KIND.named(tenant);
        if source.is_locked(&id).await? {
            return Ok(true);
        }
        let record = source.get(&id).await?.map(Record::salvage);
        Ok(record.as_ref().and_then(workspace_of).as_ref() == Some(&self.workspace))
    }

    /// Has a `tenant` that moves in hold what its ResourceQuotas have, where that is more than it has reserved.
    pub async fn count_live(&mut self, source: &dyn Source, tenant: &str) -> Result<()> {
        let quotas = source.list(&Query::all(&Kind::RESOURCE_QUOTA).of_tenant(tenant)).await?;
        let live: Usage = quotas
            .iter()
            .filter(|it| it.id.name == LIMITS_NAME)
            .map(Usage::of_quota)
            .collect::<Vec<_>>()
            .iter()
            .sum();
        for (resource, held) in self.allocations.tenants.get_mut(tenant).into_iter().flatten() {
            if let Some(amount) = live.hard_of(resource).map(Quantity::saturating) {
                *held = amount.max(held.clone());
            }
        }
        Ok(())
    }

    /// The records of the tenants that are in the workspace.
    async fn tenants(&self, source: &dyn Source) -> Result<Vec<Record>> {
        let mut records = source.records(&Tenant::KIND).await?;
        records.retain(|it| workspace_of(it).as_ref() == Some(&self.workspace));
        Ok(records)
    }

    /// Adds what each tenant holds of some `resources` that are new to the budget: what its records give it,
    /// or what its ResourceQuotas have if that is more.
    async fn count(&mut self, source: &dyn Source, resources: &[ResourceName]) -> Result<()> {
        self.allocations.resources.extend(resources.iter().cloned());
        let tenants = self.tenants(source).await?;
        if tenants.is_empty() {
            return Ok(());
        }
        let listed = shared_records::listed(source).await?;
        let mut claims = claims(&listed, &tenants).await?;
        let quotas = source.list(&Query::all(&Kind::RESOURCE_QUOTA).labelled(keys::TENANT)).await?;
        let live: BTreeMap<_, _> = (quotas.iter().filter(|it| it.id.name == LIMITS_NAME))
            .filter_map(|it| Some((it.id.namespace.as_deref()?, Usage::of_quota(it))))
            .collect();
        for tenant in &tenants {
            let claim = claims.remove(tenant.name()).flatten();
            let own = tenant.status.namespaces.keys().filter_map(|it| live.get(it.as_str()));
            let in_cluster: Usage = own.sum();
            let held = self.allocations.tenants.entry(tenant.name().to_owned()).or_default();
            for resource in resources {
                let in_cluster = in_cluster.hard_of(resource).map(Quantity::saturating);
                let amount = match claim.as_ref().map(|it| it.totals.total(resource)) {
                    Some(Ok(declared)) => in_cluster.max(Some(declared)),
                    Some(Err(_)) => None,
                    None => in_cluster,
                };
                held.extend(amount.map(|it| (resource.clone(), it)));
            }
        }
        Ok(())
    }
}

/// The claims of the `tenants` with these records, as far as those and all that they use can be read.
pub async fn claims<'a>(
    source: &dyn Source,
    tenants: impl IntoIterator<Item = &'a Record>,
) -> Result<Claims> {
    let mut claims = Claims::new();
    for record in tenants.into_iter().collect::<Vec<_>>() {
        if workspace_of(record).is_none() {
            claims.insert(record.name().to_owned(), None);
            continue;
        }
        let Ok(tenant) = record.spec::<Tenant>() else { continue };
        let old = rename::old_record(source, &tenant, Some(record)).await?;
        let in_effect = rename::record_in_effect(Some(record), old.as_ref());
        let in_effect = in_effect.as_deref().unwrap_or(record);
        let used = shared_records::used_by(source, &tenant).await?;
        if !used.iter().any(|id| source.is_undecided(id))
            && let Ok(shared) =
                shared_records::without_templates(source, &tenant, Some(in_effect)).await?
        {
            let claim = Claim::new(&tenant, &shared, &in_effect.status.namespaces);
            let old_name = old.as_ref().map(|it| it.name().to_owned());
            claims.insert(record.name().to_owned(), claim.map(|it| it.renamed_from(old_name)));
        }
    }
    Ok(claims)
}

/// Refuses the apply of a tenant whose quotas do not cap all that its workspace has a budget for.
pub async fn check_capped(source: &dyn Source, claim: &Claim) -> Result<Outcome> {
    let workspace = source.record(&claim.workspace).await?.and_then(|it| it.spec().ok());
    Ok(workspace.map_or(Ok(()), |it| claim.check_capped(&it)))
}

/// Refuses those of the `claims` that will not fit once the `others` of the same plan have been applied.
/// `stored` has the records as they are, and `planned` as the plan will leave them.
pub async fn forecast(
    stored: &dyn Source,
    planned: &dyn Source,
    claims: &Claims,
    others: &Claims,
) -> Result<Outcome> {
    let mut outcomes = Vec::new();
    for (id, claims) in Claim::by_workspace(claims) {
        let workspace = planned.record(id).await?.and_then(|it| it.spec::<Workspace>().ok());
        let Some(workspace) = workspace.filter(|it| !it.budget.is_empty()) else { continue };
        let mut budget = WorkspaceBudget::on_record(stored, &workspace).await?;
        if budget.forecast(&claims, others).is_err() {
            budget.drop_departed(stored).await?;
            outcomes.push(budget.forecast(&claims, others));
        }
    }
    Ok(Refusals::gather(outcomes).map(drop))
}
