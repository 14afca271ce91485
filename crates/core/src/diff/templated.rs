//! Decides which objects of a tenant's templates are written, and which of them are refused.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::finalizing::{FinalizingAccounts, is_finalized_by_an_operator};
use super::pruning::{Pruning, is_default_account};
use super::{
    Action, Change, ChangeSet, Extent, Observation, ObservedTemplated, ObservedTemplates, Reason,
    RenderedTemplates, Stage, Step,
};
use crate::disclosure::Statement;
use crate::guardrail::{ClusterDefaults, Enforcement, Rules, Violation, Writer, evaluate_as};
use crate::names::TenantName;
use crate::object::{Kind, Object, ObjectId, elements};
use crate::ownership::NamespaceOwnership;
use crate::refusal::{Outcome, Outlook, Refusal, Refusals};
use crate::resolve::ResolvedTenant;
use crate::template::{self, FieldDrift, TemplatedObject, Wanted};
use crate::warning::Warning;
use crate::{accounts, keys};

/// The highest number that [`wave_of`] gives.
const LAST_WAVE: usize = 2;

/// The write of one object that is missing, or is not as its template has it.
#[derive(Clone, Debug)]
pub struct TemplatedWrite {
    pub tenant: TenantName,
    pub desired: TemplatedObject,
    pub live: Option<Object>,
    pub drift: Vec<FieldDrift>,
    /// The immutable field for whose sake the live object is deleted first.
    pub immutable_field: Option<String>,
}

/// Whether the live object at the address of `desired` has to be read.
pub fn needs_live(desired: &TemplatedObject, ownership: &NamespaceOwnership) -> bool {
    !ownership.is_in_new_namespace(&desired.object.id) && !is_seeded(desired, ownership)
}

/// Whether a template has made `object` for `tenant`.
pub fn is_templated_for(object: &Object, tenant: &str) -> bool {
    object.label(keys::TEMPLATE).is_some() && object.label(keys::TENANT) == Some(tenant)
}

/// Whether a template made `object` for `tenant` under any name, or for one that had its namespace before.
pub(super) fn is_own(
    object: &Object,
    tenant: &ResolvedTenant<'_>,
    ownership: &NamespaceOwnership,
) -> bool {
    is_templated_for(object, &tenant.name)
        || (object.label(keys::TEMPLATE).is_some() && ownership.is_inside(&object.id))
        || ownership.renamed_from().is_some_and(|it| is_templated_for(object, &it.name))
}

impl ObservedTemplated {
    /// Whether the object would be written as it is rendered now.
    pub fn would_be_written(&self, ownership: &NamespaceOwnership) -> bool {
        match &self.live {
            None => !is_seeded(&self.desired, ownership) && !has_run(&self.desired, ownership),
            Some(live) => self.desired.sync && !self.drift_from(live).1.is_empty(),
        }
    }

    /// Whether it names no class or host where a guardrail wants one, so that the verdict depends on
    /// what the cluster fills in.
    pub fn needs_cluster_defaults(
        &self,
        tenant: &ResolvedTenant<'_>,
        ownership: &NamespaceOwnership,
    ) -> bool {
        let Some(rules) = rules_for(&self.desired.object.id, tenant, ownership) else {
            return false;
        };
        let live = self.live.as_ref().map(Object::body);
        let verdict = evaluate_as(
            Writer::Platform,
            rules,
            self.desired.object.body(),
            live,
            &ClusterDefaults::at(tenant.time),
        );
        verdict.is_ok_and(|violations| lacks_a_value(&violations))
            && self.would_be_written(ownership)
    }

    /// The desired object with its ignored fields as they are in `live`, and how `live` differs.
    fn drift_from(&self, live: &Object) -> (TemplatedObject, Vec<FieldDrift>) {
        let mut desired = self.desired.clone();
        desired.keep_ignored_fields(live, &[]);
        let drift = template::drift(&desired, live);
        (desired, drift)
    }
}

/// Adds the stage [`Stage::Templates`], and returns what the record is to list afterwards.
pub(super) fn add(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    pruning: Pruning<'_>,
    changes: &mut ChangeSet,
) -> Wanted {
    let ownership = &observed.ownership;
    let (refusals, inventory) = match &observed.templates {
        ObservedTemplates::Rendered(rendered) => {
            match add_rendered(tenant, rendered, ownership, pruning, changes) {
                Ok(wanted) => return wanted,
                Err(refusals) => (refusals, BTreeSet::new()),
            }
        }
        ObservedTemplates::Refused(refusals, _) => (refusals.clone(), BTreeSet::new()),
        ObservedTemplates::Forbidden { wanted, cause } => {
            (Refusal::TemplatesUnreadable(cause.clone()).into(), wanted.clone())
        }
    };
    changes.template_refusals = refusals.into_iter().collect();
    changes.extent = Extent::WithoutTemplates;
    Wanted { inventory, ..Wanted::default() }
}

fn add_rendered(
    tenant: &ResolvedTenant<'_>,
    rendered: &RenderedTemplates,
    ownership: &NamespaceOwnership,
    pruning: Pruning<'_>,
    changes: &mut ChangeSet,
) -> Outcome<Wanted> {
    let context = Context { tenant, ownership, defaults: &rendered.defaults };
    let decisions =
        rendered.objects.iter().map(|observed| context.decide(observed, &mut changes.warnings));
    let mut waves: [Vec<Change>; LAST_WAVE + 1] = Default::default();
    for change in Refusals::gather(decisions)?.into_iter().flatten() {
        waves[wave_of(&change.action.id().kind)].push(change);
    }
    for wave in waves {
        changes.push(Step::new(Stage::Templates, wave));
    }

    let mut wanted = rendered.wanted.clone();
    let accounts = FinalizingAccounts::among(&rendered.dropped);
    let (bindings, mut dropped): (Vec<_>, Vec<_>) = rendered
        .dropped
        .iter()
        .filter(|it| context.is_own(it))
        .partition(|it| it.id.kind.is_binding());
    dropped.sort_by_key(|it| Reverse(wave_of(&it.id.kind)));
    let (first, last) =
        dropped.split_at(dropped.partition_point(|it| wave_of(&it.id.kind) == LAST_WAVE));
    let mut prune = |objects: &[&Object], changes: &mut ChangeSet| {
        for object in objects {
            match pruning.step_for(object) {
                Some(step) => changes.push(step),
                // It is put off, so the record must go on listing it.
                None => drop(wanted.inventory.insert(object.id.clone())),
            }
        }
    };
    prune(first, changes);
    if !accounts.is_empty() {
        let deleted = changes.stage(Stage::Templates).filter_map(|it| match &it.action {
            Action::Delete(object) if is_finalized_by_an_operator(object) => Some(object.clone()),
            _ => None,
        });
        changes
            .push_actions(Stage::Templates, deleted.map(Action::AwaitDeletion).collect::<Vec<_>>());
        let kept = bindings.into_iter().filter(|it| accounts.are_in(it));
        let revoke = |binding: &Object| Action::Revoke(binding.clone()).because(Reason::Unwanted);
        changes.push(Step::new(Stage::Templates, kept.map(revoke)));
    }
    prune(last, changes);
    Ok(wanted)
}

/// What other objects need comes first, and goes last: their kinds, and then their accounts and settings.
fn wave_of(kind: &Kind) -> usize {
    match &*kind.name {
        "CustomResourceDefinition" => 0,
        "ServiceAccount" | "Secret" | "ConfigMap" | "Role" | "ClusterRole" | "LimitRange"
        | "ResourceQuota" | "NetworkPolicy" => 1,
        _ => LAST_WAVE,
    }
}

#[derive(Clone, Copy)]
struct Context<'a> {
    tenant: &'a ResolvedTenant<'a>,
    ownership: &'a NamespaceOwnership,
    defaults: &'a ClusterDefaults,
}

impl Context<'_> {
    /// The change that one object needs, if any.
    fn decide(
        self,
        observed: &ObservedTemplated,
        warnings: &mut Vec<Warning>,
    ) -> Outcome<Option<Change>> {
        let ObservedTemplated { desired, live } = observed;
        let id = &desired.object.id;
        let as_rendered = || TemplatedWrite {
            tenant: self.tenant.name.clone(),
            desired: desired.clone(),
            live: live.clone(),
            drift: Vec::new(),
            immutable_field: None,
        };
        let write = match live {
            _ if is_seeded(desired, self.ownership) => return Ok(None),
            None if has_run(desired, self.ownership) => return Ok(None),
            None => as_rendered(),
            // If it was kept as the template had it until now, from here on it is the tenant's.
            Some(live) if !desired.sync => {
                let was_synced = live.annotation(keys::DIGEST).is_some()
                    && is_listed(id, &self.ownership.inventory);
                return Ok(was_synced.then(|| {
                    Action::StopSyncing(Box::new(as_rendered())).because(Reason::NotDrift)
                }));
            }
            Some(live) => {
                self.check_may_overwrite(desired, live)?;
                let (desired, drift) = observed.drift_from(live);
                if drift.is_empty() {
                    return Ok(None);
                }
                let immutable_field = template::immutable_change(&desired.object, live);
                TemplatedWrite { desired, drift, immutable_field, ..as_rendered() }
            }
        };
        self.check_guardrails(&write, warnings)?;
        self.check_isolation(&write.desired)?;
        self.check_replaceable(&write)?;

        let reason = match &write.live {
            None if self.ownership.is_in_new_namespace(id) => Reason::NotDrift,
            None => Reason::Missing,
            Some(_) => {
                let replacement = write.immutable_field.iter().map(|field| {
                    Statement::plain(&format!("will be replaced, for {field} is immutable"))
                });
                Reason::DiffersFromTemplate(
                    write.drift.iter().map(|it| it.statement.clone()).chain(replacement).collect(),
                )
            }
        };
        Ok(Some(Action::ApplyTemplated(Box::new(write)).because(reason)))
    }

    fn is_own(self, object: &Object) -> bool {
        is_own(object, self.tenant, self.ownership)
    }

    /// Refuses to write over an object that someone else has made.
    fn check_may_overwrite(self, desired: &TemplatedObject, live: &Object) -> Outcome {
        let id = &live.id;
        let managers = elements(&live["metadata"]["managedFields"]);
        let is_provider = |entry: &serde_json::Value| entry["manager"] == keys::MANAGER;
        // The inventory also lists what was only about to be made, so by itself it proves nothing.
        let has_lost_its_labels = || {
            (live.label(keys::TEMPLATE).is_none() || live.label(keys::TENANT).is_none())
                && managers.iter().any(is_provider)
                && is_listed(id, &self.ownership.inventory)
        };
        let is_untouched_default_account = is_default_account(id)
            && self.ownership.is_inside(id)
            && managers.iter().all(template::is_controller);
        // Workloads and clouds know an account by its name, so the platform has to take over one that exists.
        let is_declared_account =
            accounts::is_account(&desired.object) && live.label(keys::TEMPLATE).is_none();
        if self.is_own(live)
            || has_lost_its_labels()
            || is_untouched_default_account
            || is_declared_account
        {
            return Ok(());
        }
        let owner = live
            .label(keys::TENANT)
            .map_or_else(|| "someone else's".into(), |name| format!("tenant {name}'s"));
        Err(self.refuse(
            desired,
            &format!("{id} exists, and is {owner}; delete it, or rename the template's"),
        ))
    }

    /// Refuses what the admission policies would. That way the refusal comes at plan, and also on a
    /// cluster whose policies are not in force.
    fn check_guardrails(self, write: &TemplatedWrite, warnings: &mut Vec<Warning>) -> Outcome {
        let TemplatedWrite { desired, live, .. } = write;
        let id = &desired.object.id;
        let Some(rules) = rules_for(id, self.tenant, self.ownership) else { return Ok(()) };
        let verdict = |defaults| {
            evaluate_as(
                Writer::Platform,
                rules,
                desired.object.body(),
                live.as_ref().map(Object::body),
                defaults,
            )
            .map_err(|error| self.refuse(desired, &format!("{id}: {error}")))
        };
        // The defaults may have been read for another object, which must not change this verdict.
        let no_defaults = ClusterDefaults::at(self.tenant.time);
        let mut violations = verdict(&no_defaults)?;
        if lacks_a_value(&violations) {
            violations = verdict(self.defaults)?;
        }
        for Violation { rule, enforcement, field, message, .. } in violations {
            let message = if desired.sensitive {
                format!("its value breaks the guardrail {rule}")
            } else {
                message
            };
            if enforcement == Enforcement::Deny {
                let cause = format!("{id}: {field}");
                return Err(desired
                    .origin
                    .quoting_refusal(&self.tenant.name, &cause, &message)
                    .into());
            }
            let title = format!("Tenant {}: {id} breaks a guardrail", self.tenant.name);
            warnings.push(Warning::new(title, format!("{field}: {message}")));
        }
        Ok(())
    }

    /// NetworkPolicies add up, and a chart's often has a port without a `from`.
    fn check_isolation(self, desired: &TemplatedObject) -> Outcome {
        let policy = &desired.object;
        let home = policy.id.namespace.as_deref().and_then(|it| self.tenant.namespaces.get(it));
        if policy.id.kind != Kind::NETWORK_POLICY
            || !home.is_some_and(|it| it.boundary.is_opened_by_omission(policy))
        {
            return Ok(());
        }
        let cause = format!(
            "{} has an ingress rule without `from`, which would admit every tenant's pods. Say whom it \
             admits, or turn the chart's NetworkPolicy off; `namespaceSelector: {{}}` is every namespace",
            policy.id
        );
        Err(self.refuse(desired, &cause))
    }

    fn check_replaceable(self, write: &TemplatedWrite) -> Outcome {
        let TemplatedWrite { desired, immutable_field: Some(field), .. } = write else {
            return Ok(());
        };
        let id = &desired.object.id;
        let cause = if template::holds_data(&id.kind) {
            format!(
                "{field} of {id} is immutable, and a claim is never replaced; give the new one \
                 another name"
            )
        } else if desired.replaceable || write.live.as_ref().is_some_and(is_expiring) {
            return Ok(());
        } else {
            format!(
                "{field} of {id} is immutable; to delete it and make it again, set \
                 `replace_on_immutable_change` on the template"
            )
        };
        Err(self.refuse(desired, &cause))
    }

    fn refuse(self, desired: &TemplatedObject, cause: &str) -> Refusals {
        desired.origin.refusal(&self.tenant.name, cause, Outlook::Final).into()
    }
}

/// Whether a guardrail wants a class or a host, and the object names none.
fn lacks_a_value(violations: &[Violation]) -> bool {
    violations.iter().any(|violation| violation.value.is_empty())
}

/// Whether `desired` is only to be created once, and has been.
fn is_seeded(desired: &TemplatedObject, ownership: &NamespaceOwnership) -> bool {
    let id = &desired.object.id;
    !desired.sync && !ownership.is_in_new_namespace(id) && is_listed(id, &ownership.seeded)
}

/// Whether `desired` is a Job that deletes itself, and was started with this very content.
fn has_run(desired: &TemplatedObject, ownership: &NamespaceOwnership) -> bool {
    !ownership.is_in_new_namespace(&desired.object.id)
        && desired.as_started_job().is_some_and(|job| ownership.started_jobs.contains(&job))
}

/// Whether `live` is a Job that has ended, and is only waiting to be deleted.
fn is_expiring(live: &Object) -> bool {
    let has_ended = |condition: &serde_json::Value| {
        (condition["type"] == "Complete" || condition["type"] == "Failed")
            && condition["status"] == "True"
    };
    live.id.kind.is_same_as(&Kind::JOB)
        && live["spec"]["ttlSecondsAfterFinished"].is_number()
        && elements(&live["status"]["conditions"]).iter().any(has_ended)
}

fn is_listed(id: &ObjectId, list: &BTreeSet<ObjectId>) -> bool {
    list.contains(id) || list.iter().any(|listed| listed.identity() == id.identity())
}

/// The guardrails that hold for the object `id`, if it is in one of the tenant's namespaces.
fn rules_for<'a>(
    id: &ObjectId,
    tenant: &'a ResolvedTenant<'_>,
    ownership: &NamespaceOwnership,
) -> Option<&'a Rules> {
    let settings = tenant.namespaces.get(id.namespace.as_deref()?)?;
    ownership.is_inside(id).then_some(&settings.rules)
}
