//! Carries out a [`ChangeSet`], step by step. It decides nothing.

use std::collections::HashMap;

use serde_json::json;
use tenancy_core::compare::changed_by_admission;
use tenancy_core::diff::templated::is_templated_for;
use tenancy_core::diff::{
    Action, Change, ChangeSet, Extent, Stage, Step, emptiness, without_effect,
};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::Status;
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::{hibernation, keys, pool};

use super::quota_watch::QuotaWatch;
use super::{purge, shares, sleep};
use crate::client::{Client, Query};
use crate::error::{Error, Result};
use crate::inspect::contents;
use crate::store::{Store, until_guarded};
use crate::tasks::all_outcomes;
use crate::{or_refuse, templates};

/// The field manager of a namespace that an owner asks for. The provider's own would mark the
/// namespace as one that has been set up.
const REQUEST_MANAGER: &str = "tenancy-namespace-create";

/// Makes the changes, and returns the status that the tenant's record then has. It is refused unless
/// every step was made. An object that the API server rejects is a refusal too.
pub async fn execute(store: &Store, changes: &ChangeSet) -> Result<Outcome<Status>> {
    Run { rejection_is_refusal: true, ..Run::new(store, changes) }.all_steps().await
}

/// Makes the changes as [`execute`] does, but an object that the API server rejects is an error.
/// It is for a command or a job that concerns one tenant alone, and that is tried again if it fails.
pub async fn execute_or_fail(store: &Store, changes: &ChangeSet) -> Result<Outcome<Status>> {
    Run::new(store, changes).all_steps().await
}

/// Moves shares as [`execute_or_fail`] does. Quotas that `watch` has seen at rest need no more wait.
pub async fn execute_watched(
    store: &Store,
    changes: &ChangeSet,
    watch: &QuotaWatch<'_>,
) -> Result<Outcome<Status>> {
    Run { quota_watch: Some(watch), ..Run::new(store, changes) }.all_steps().await
}

/// Finds out whether the deletions of namespaces in `changes` would succeed, and changes nothing.
pub async fn rehearse_removal(store: &Store, changes: &ChangeSet) -> Result<Outcome> {
    let run = Run::new(store, changes);
    for Change { action, .. } in changes.stage(Stage::Removal) {
        match action {
            Action::RequireEmpty { .. } => drop(or_refuse!(Box::pin(run.act(action)).await?)),
            Action::Delete(namespace) => store.client.dry_run_delete(namespace).await?,
            _ => {}
        }
    }
    Ok(Ok(()))
}

struct Run<'a> {
    store: &'a Store,
    changes: &'a ChangeSet,
    rejection_is_refusal: bool,
    quota_watch: Option<&'a QuotaWatch<'a>>,
    /// What earlier steps have written, as the API server has stored it.
    written: HashMap<ObjectId, Object>,
}

impl<'a> Run<'a> {
    fn new(store: &'a Store, changes: &'a ChangeSet) -> Self {
        let written = HashMap::new();
        Self { store, changes, rejection_is_refusal: false, quota_watch: None, written }
    }

    async fn all_steps(mut self) -> Result<Outcome<Status>> {
        let changes = self.changes;
        let mut template_outcome = match changes.extent {
            Extent::Everything => Ok(()),
            Extent::WithoutTemplates | Extent::Nothing => {
                Refusals::check(changes.refusals().cloned())
            }
        };
        for step in changes.steps.iter().filter(|_| changes.extent != Extent::Nothing) {
            if step.needs_templates && template_outcome.is_err() {
                continue;
            }
            match Box::pin(self.step(step)).await? {
                // The API server has rejected an object, so from here on the templates count as broken.
                Err(refusals) if step.stage == Stage::Templates => template_outcome = Err(refusals),
                outcome => or_refuse!(outcome),
            }
        }
        or_refuse!(template_outcome);

        let mut status = changes.status_after.clone();
        for (name, held) in &mut status.namespaces {
            if let Some(namespace) = self.written.get(&Kind::NAMESPACE.named(name)) {
                held.uid = Some(namespace.uid().to_owned());
            }
        }
        Ok(Ok(status))
    }

    async fn step(&mut self, step: &Step) -> Result<Outcome> {
        let act = async |action: &Action| match Box::pin(self.act(action)).await {
            // This is one tenant's trouble. As an error it would fail the write of a record that
            // many tenants share, and Terraform would then skip every tenant that depends on that.
            Err(error)
                if self.rejection_is_refusal
                    && error.is_rejection()
                    && step.stage != Stage::Revoke =>
            {
                let id = action.id().clone();
                Ok(Err(Refusal::Rejected { id, cause: error.to_string() }.into()))
            }
            // No later step needs a binding that has granted access, and those can be large.
            Ok(Ok(_)) if step.stage == Stage::Access => Ok(Ok(None)),
            result => result,
        };
        let actions: Vec<_> = step.changes.iter().map(|change| act(&change.action)).collect();
        let written = or_refuse!(all_outcomes(actions).await?).into_iter().flatten();
        self.written.extend(written.map(|object| (object.id.clone(), object)));

        let purged = step.changes.iter().filter_map(|change| match &change.action {
            Action::Purge(namespace) => Some(namespace),
            _ => None,
        });
        purge::until_all_gone(&self.store.client, purged.collect()).await?;
        self.store.warnings.extend(step.warning.clone());
        Ok(Ok(()))
    }

    /// Returns the object as it is stored afterwards, if a later step may need that.
    async fn act(&self, action: &Action) -> Result<Outcome<Option<Object>>> {
        let client = &self.store.client;
        let stored = match action {
            Action::Create(desired) => Some(client.ensure(desired, None).await?),
            // Whoever has changed or deleted the object since may have withdrawn what it would grant.
            Action::Update { desired, live }
                if live.id.kind.gives_access() || live.label(keys::CONNECTION).is_some() =>
            {
                match client.put(desired, Some(self.latest(live))).await {
                    Err(error) if error.is_not_found() => {
                        return Err(Error::Outdated(live.id.to_string()));
                    }
                    result => Some(result?),
                }
            }
            Action::Update { desired, live } => {
                Some(client.ensure(desired, Some(self.latest(live))).await?)
            }
            Action::RemoveSubjects(binding) => match client.replace(binding).await {
                Err(error) if error.is_not_found() => None,
                result => Some(result?),
            },
            Action::CreateNamespace(desired) => Some(client.put(desired, None).await?),
            Action::RequestNamespace(desired) => {
                client.create_as(REQUEST_MANAGER, desired).await.map(|_| None)?
            }
            Action::UpdateNamespace { desired, live } => {
                let namespace = client.put(desired, Some(live)).await?;
                // A new namespace is guarded at once, but admission may still see a changed one
                // as it was.
                or_refuse!(until_guarded(client, &namespace).await?);
                Some(namespace)
            }
            Action::Restrict(namespace) => {
                or_refuse!(until_guarded(client, &client.replace(namespace).await?).await?);
                None
            }
            Action::ApplyTemplated(write) => {
                let live = write.live.as_ref().map(|live| self.latest(live));
                return Ok(templates::write(client, write, live).await?.map(|()| None));
            }
            Action::MoveShares { pool, targets, on_conflict } => {
                let watch = self.quota_watch.cloned();
                let mut watch = watch.unwrap_or_else(|| QuotaWatch::new(client, &pool.tenant));
                shares::move_to(client, &mut watch, pool, targets, *on_conflict).await?;
                None
            }
            Action::RetryPods { controller, quota_version } => {
                client.annotate(controller, keys::RETRIED, quota_version).await.map(|()| None)?
            }
            Action::Wake(quota) => {
                let namespace = quota.namespace.as_deref().unwrap_or_default();
                sleep::set_label(client, namespace, false).await?;
                sleep::wake(self.store, namespace).await.map(|()| None)?
            }
            Action::MarkAsleep(id) => {
                sleep::set_label(client, &id.name, true).await.map(|()| None)?
            }
            Action::Suspend(job) => sleep::suspend(client, job, true).await.map(|()| None)?,
            Action::StopSyncing(write) => {
                return Ok(templates::stop_syncing(client, write).await?.map(|()| None));
            }
            Action::RequireEmpty { namespace, ignored } => {
                let objects = contents::everything(client, &namespace.id.name).await?;
                let status = &self.changes.status_before;
                return Ok(
                    emptiness::check(&namespace.id.name, &objects, status, ignored).map(|()| None)
                );
            }
            Action::Delete(live) => client.delete(self.latest(live)).await.map(|()| None)?,
            Action::AwaitDeletion(live) => {
                return Ok(templates::until_finalized(client, live).await?.map(|()| None));
            }
            Action::Revoke(live) => revoke(client, self.latest(live)).await.map(|()| None)?,
            Action::Unprotect(live) => templates::unprotect(client, live).await.map(|()| None)?,
            Action::ResetDefaultAccount(id) => client
                .apply(&Object::from_json(id.clone(), json!({})), true)
                .await
                .map(|()| None)?,
            Action::DeleteTemplated { id, tenant } => {
                self.delete_templated(id, tenant).await.map(|()| None)?
            }
            Action::Release(namespace) => release(self.store, namespace).await.map(|()| None)?,
            Action::Purge(namespace) => start_purge(client, namespace).await.map(|()| None)?,
            Action::QueuePurge(_) | Action::Forget(_) => None,
        };
        if let (Some(desired), Some(stored)) = (action.desired(), &stored) {
            self.store.warnings.extend(changed_by_admission(desired, stored));
        }
        Ok(Ok(stored))
    }

    /// `object`, or the later version of it that this run has written.
    fn latest<'b>(&'b self, object: &'b Object) -> &'b Object {
        self.written.get(&object.id).unwrap_or(object)
    }

    async fn delete_templated(&self, id: &ObjectId, tenant: &str) -> Result<()> {
        match self.store.fresh().get_any(id).await? {
            Some(live) if is_templated_for(&live, tenant) => self.store.client.delete(&live).await,
            _ => Ok(()),
        }
    }
}

/// Does what [`Action::Release`] states.
async fn release(store: &Store, namespace: &Object) -> Result<()> {
    let (client, name) = (&store.client, &namespace.id.name);
    let quotas = client.list(&Query::all(&Kind::RESOURCE_QUOTA).within(name)).await?;
    for quota in quotas.iter().filter_map(pool::once_released) {
        client.replace(&quota).await?;
    }
    if quotas.iter().any(|it| hibernation::is_quota(&it.id)) {
        sleep::wake(store, name).await?;
    }
    client.replace(namespace).await.map(drop)
}

/// Deletes `namespace` on the conditions that [`Action::Purge`] states.
async fn start_purge(client: &Client, namespace: &Object) -> Result<()> {
    if namespace.is_terminating() {
        Ok(())
    } else if namespace.label(keys::RELEASED).is_some() {
        client.delete_unchanged(namespace).await
    } else {
        client.delete(namespace).await
    }
}

/// A binding or a policy that a finalizer keeps would go on working, so such a one is emptied
/// first.
async fn revoke(client: &Client, object: &Object) -> Result<()> {
    if object.finalizers().next().is_some() {
        client.replace(&without_effect(object)).await?;
    }
    client.delete(object).await
}
