//! All resources of a plan together, on the cluster as the whole apply will leave it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Consents, DryRun, PriceChange, prospect_of_policy};
use crate::assess::{Dependents, shared_records};
use crate::error::Result;
use crate::impact::{self, Effect, Finding, PolicyChange, Prospect};
use crate::model::{IntegrationConfig, KINDS, Policy, Spec, TemplateInstance, Tenant, Workspace};
use crate::object::{Kind, ObjectId};
use crate::private_state::PrivateState;
use crate::record::{Declaration, Phase, Record, Records};
use crate::refusal::{Refusal, Refusals};
use crate::source::{Overlay, Query, Source};
use crate::time::Timestamp;
use crate::warning::Warning;
use crate::{budget, keys};

/// What a plan does to the records. A replacement is a destroy and a write.
#[derive(Default)]
pub struct Plan {
    pub writes: Records,
    /// Each has the arguments of its state.
    pub destroys: Vec<Record>,
    /// It has the renames. The hand-overs follow from the `writes`.
    pub consents: Consents,
}

/// What the apply of a plan will do.
#[derive(Default)]
pub struct WholePlan {
    pub resources: Vec<ResourceRun>,
    /// The findings in namespaces that do not change themselves, such as lost traffic to one that does.
    pub elsewhere: Vec<Finding>,
}

/// What becomes of one policy or workspace, or of one tenant that the plan reaches.
pub struct ResourceRun {
    pub id: ObjectId,
    pub is_destroy: bool,
    pub run: DryRun,
    pub warnings: Vec<Warning>,
}

impl Plan {
    /// What each resource of this plan writes on the cluster `now`, with no judgement of that.
    pub async fn changes(&self, cluster: &dyn Source, now: Timestamp) -> Result<WholePlan> {
        let (planned, shared) = self.over(cluster);
        let mut whole = WholePlan::default();
        let mut add = |id: &ObjectId, is_destroy, run| {
            let warnings = cluster.warnings().take();
            whole.resources.push(ResourceRun { id: id.clone(), is_destroy, run, warnings });
        };
        for record in self.destroys.iter().filter(|it| it.id().kind == Policy::KIND) {
            add(record.id(), true, DryRun::default());
        }
        for declaration in self.writes.of_kind(&Policy::KIND) {
            let run = match declaration.known() {
                Some(record) => {
                    let prospect = prospect_of_policy(cluster, &record.spec()?).await?;
                    DryRun { prospect, ..DryRun::default() }
                }
                None => DryRun::undecided(),
            };
            add(declaration.record.id(), false, run);
        }
        for record in self.writes.of_kind(&Workspace::KIND).filter_map(Declaration::known) {
            let stored = cluster.record(record.id()).await?;
            add(record.id(), false, DryRun::of_workspace(cluster, stored.as_ref(), record).await?);
        }
        for record in self.destroys.iter().filter(|it| it.id().kind == Tenant::KIND) {
            let status = cluster.record(record.id()).await?.map(|it| it.status);
            let private_state = PrivateState::new(&record.spec()?, &status.unwrap_or_default());
            add(record.id(), true, Box::pin(DryRun::destroy(cluster, &private_state)).await?);
        }
        let mut consents = self.consents.clone();
        for record in self.writes.of_kind(&Tenant::KIND).filter_map(Declaration::known) {
            consents.add_hand_overs(&record.spec()?, &record.document::<Tenant>());
        }
        for declaration in self.writes.of_kind(&Tenant::KIND) {
            let run = match declaration.known() {
                Some(record) => {
                    let (tenant, document) =
                        (record.spec::<Tenant>()?, record.document::<Tenant>());
                    let planned = consents.over(&planned, &tenant).await?;
                    let mut run =
                        Box::pin(DryRun::apply(&planned, &tenant, &document, now)).await?;
                    let refusals = run.refusals.take().into_iter().flatten();
                    run.refusals =
                        Refusals::check(refusals.filter(|it| !self.frees_the_name(it))).err();
                    run
                }
                None => DryRun::undecided(),
            };
            add(declaration.record.id(), false, run);
        }
        let reached = self.other_tenants_reached(&planned, &shared).await?;
        for record in &reached {
            add(record.id(), false, Box::pin(DryRun::repair(&planned, record, now)).await?);
        }
        Box::pin(self.check_budgets(cluster, &planned, &reached, &mut whole)).await?;
        Ok(whole)
    }

    /// Adds to the `whole` a refusal for each tenant that will not fit into its workspace's budget, among those
    /// that this plan writes and the other `tenants` that it reaches.
    async fn check_budgets(
        &self,
        cluster: &dyn Source,
        planned: &dyn Source,
        tenants: &[Record],
        whole: &mut WholePlan,
    ) -> Result<()> {
        let mut all = budget::claims(planned, tenants).await?;
        for record in self.writes.of_kind(&Tenant::KIND).filter_map(Declaration::known) {
            let mut record = record.clone();
            record.status =
                cluster.record(record.id()).await?.map(|it| it.status).unwrap_or_default();
            let source = self.consents.over(planned, &record.spec()?).await?;
            all.extend(budget::claims(&source, [&record]).await?);
        }
        let ended = whole.resources.iter().filter(|it| {
            it.id.kind == Tenant::KIND && self.ends(&it.id) && !it.run.changes.leaves_a_queue()
        });
        all.extend(ended.map(|it| (it.id.name.clone(), None)));
        all.extend(self.consents.old_names().map(|it| (it.to_string(), None)));
        let is_refused = budget::forecast(cluster, planned, &all, &all).await?.is_err();
        let runs =
            whole.resources.iter_mut().filter(|it| it.id.kind == Tenant::KIND && !it.is_destroy);
        for ResourceRun { id, run, .. } in runs {
            let Some(Some(claim)) = all.get(&id.name) else { continue };
            let mut outcomes = vec![run.refusals.take().map_or(Ok(()), Err)];
            if self.writes.get(id).is_some() {
                outcomes.push(budget::check_capped(planned, claim).await?);
            }
            if is_refused {
                let own = [(id.name.clone(), Some(claim.clone()))].into();
                outcomes.push(budget::forecast(cluster, planned, &own, &all).await?);
            }
            run.refusals = Refusals::gather(outcomes).err();
        }
        Ok(())
    }

    /// Works out the apply of this plan on the cluster `now`.
    pub async fn dry_run(&self, cluster: &dyn Source, now: Timestamp) -> Result<WholePlan> {
        let mut whole = Box::pin(self.changes(cluster, now)).await?;
        let (planned, _) = self.over(cluster);
        let mut policies =
            PolicyChange::between(cluster, &planned, |id| self.writes.get(id).is_some()).await?;
        policies.after.retain(|it| !self.ends(&it.record_id()));
        let prospect = whole.prospect();
        whole.add(Box::pin(impact::judge(cluster, &prospect, &policies, now)).await?.findings);
        whole.add(Box::pin(endings(cluster, &prospect, &policies.after, now)).await?);
        let written: BTreeSet<_> =
            self.writes.of_kind(&Tenant::KIND).map(|it| it.record.id().to_string()).collect();
        for ResourceRun { id, run, .. } in &mut whole.resources {
            let findings = &mut run.impact.findings;
            let is_about_a_peer =
                |it: &Finding| matches!(it.effect, Effect::Unmatched | Effect::Unconnected);
            let own = id.to_string();
            findings.retain(|it| {
                !is_about_a_peer(it) || it.subject == own || !written.contains(&it.subject)
            });
        }
        Ok(whole)
    }

    /// What the `whole` of this plan does to the price of the quotas, if there are prices after it.
    pub async fn price(
        &self,
        cluster: &dyn Source,
        whole: &mut WholePlan,
    ) -> Result<Option<PriceChange>> {
        let prices = async |source: &dyn Source| {
            shared_records::config(source).await.map(|it| it.ok().and_then(|it| it.prices))
        };
        let Some(new) = prices(&self.over(cluster).0).await? else { return Ok(None) };
        // First prices make nothing dearer.
        let old = prices(cluster).await?.unwrap_or_else(|| new.clone());
        let is_partial = self
            .writes
            .all()
            .any(|it| it.known().is_none() && it.record.id().kind == IntegrationConfig::KIND)
            || whole.resources.iter().any(|ResourceRun { id, run, .. }| {
                id.kind == Tenant::KIND
                    && (run.is_undecided
                        || (run.refusals.is_some() && run.changes.steps.is_empty()))
            });
        PriceChange::between(cluster, &whole.prospect().writes, old, new, is_partial)
            .await
            .map(Some)
    }

    /// The `cluster` with the records of this plan, but for tenants, and the ids of the records that
    /// tenants share.
    fn over<'a>(&self, cluster: &'a dyn Source) -> (Overlay<'a>, Vec<ObjectId>) {
        let mut planned = Overlay::new(cluster);
        let mut shared = Vec::new();
        // Any other record goes on serving its tenants as it is.
        for mut record in self.destroys.iter().cloned() {
            if record.id().kind == TemplateInstance::KIND {
                record.status.phase = Phase::Deleting;
            } else if record.id().kind == IntegrationConfig::KIND {
                retire::<IntegrationConfig>(&mut record);
            } else if record.id().kind == Workspace::KIND {
                retire::<Workspace>(&mut record);
            } else {
                continue;
            }
            shared.push(record.id().clone());
            planned.records.insert(record);
        }
        for kind in KINDS.iter().filter(|kind| **kind != Tenant::KIND) {
            for declaration in self.writes.of_kind(kind) {
                shared.extend((*kind != Policy::KIND).then(|| declaration.record.id().clone()));
                planned.records.insert(declaration.clone());
            }
        }
        (planned, shared)
    }

    /// The tenants that this plan does not have, and that use any of the `shared` records.
    async fn other_tenants_reached(
        &self,
        planned: &dyn Source,
        shared: &[ObjectId],
    ) -> Result<Vec<Record>> {
        if shared.is_empty() {
            return Ok(Vec::new());
        }
        let dependents = Dependents::read(planned).await?;
        let reached: BTreeMap<_, _> = (shared.iter())
            .flat_map(|id| dependents.tenants_reached_by(id))
            .filter(|it| it.status.phase.is_live())
            .filter(|it| self.writes.get(it.id()).is_none() && !self.ends(it.id()))
            .map(|it| (it.id(), it))
            .collect();
        Ok(reached.into_values().cloned().collect())
    }

    /// Whether `refusal` is of a name that another tenant gives up in this plan.
    fn frees_the_name(&self, refusal: &Refusal) -> bool {
        match refusal {
            Refusal::NameInUse { name, .. } => self.ends(&Tenant::KIND.named(name)),
            Refusal::NameReserved { name, holder, .. } => {
                let id = Tenant::KIND.named(holder);
                let mut tenants =
                    self.writes.of_kind(&Tenant::KIND).filter_map(|it| it.record.spec().ok());
                let is_kept = tenants.any(|it: Tenant| {
                    it.previous_names.contains(name)
                        && (it.name == *holder || it.previous_names.contains(holder))
                });
                (self.ends(&id) || self.writes.get(&id).is_some()) && !is_kept
            }
            _ => false,
        }
    }

    /// Whether the record `id` is destroyed or renamed, and not written again.
    fn ends(&self, id: &ObjectId) -> bool {
        let is_renamed = || self.consents.old_names().any(|it| Tenant::KIND.named(it) == *id);
        self.writes.get(id).is_none()
            && (self.destroys.iter().any(|it| it.id() == id) || is_renamed())
    }
}

/// What the ends of exceptions will strand in any tenant, once the `prospect` has come about.
async fn endings(
    cluster: &dyn Source,
    prospect: &Prospect,
    policies: &[Policy],
    now: Timestamp,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for live in cluster.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT)).await? {
        let id = live.id.clone();
        if let Some(namespace) = prospect.writes.applied_to(&id, Some(live)) {
            findings.extend(impact::endings(cluster, &namespace, policies, now).await?);
        }
    }
    Ok(findings)
}

fn retire<S: Spec>(record: &mut Record) {
    record.set_document::<S>(&S::once_retired(&record.document::<S>()));
}

impl WholePlan {
    /// What all resources leave together. A namespace that moves is as its new tenant leaves it.
    pub fn prospect(&mut self) -> Prospect {
        let taken: BTreeSet<_> =
            self.resources.iter().flat_map(|it| it.run.taken_over.iter().cloned()).collect();
        let mut whole = Prospect::default();
        for ResourceRun { run, .. } in &mut self.resources {
            run.prospect.leave_out(&(&taken - &run.taken_over));
            whole.extend(run.prospect.clone());
        }
        whole
    }

    /// Gives each finding to its policy, or else to the resource that writes in its namespace, or else
    /// to one that reaches that.
    fn add(&mut self, findings: Vec<Finding>) {
        let mut by_namespace = BTreeMap::new();
        for (position, ResourceRun { run, .. }) in self.resources.iter().enumerate() {
            for (name, written) in run.prospect.namespaces() {
                if !written.is_empty() || !by_namespace.contains_key(name) {
                    by_namespace.insert(name.to_owned(), position);
                }
            }
        }
        for finding in findings {
            let policy = finding.policy().map(|name| Policy::KIND.named(name));
            let of_policy = self.resources.iter().position(|it| Some(&it.id) == policy.as_ref());
            match of_policy.or_else(|| by_namespace.get(&finding.namespace).copied()) {
                Some(position) => self.resources[position].run.impact.findings.push(finding),
                None => self.elsewhere.push(finding),
            }
        }
    }
}
