//! Sets what a tenant's templates want against what is there, and closes the gap.

use std::collections::{BTreeMap, BTreeSet};

use tenancy_core::guardrail::{Rules, Surroundings, Violation, evaluate};
use tenancy_core::model::{Enforcement, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId, elements};
use tenancy_core::sources::Sources;
use tenancy_core::template::{self, Change, Made};
use tenancy_core::{keys, words};

use super::render::{Job, Output};
use crate::cluster::{Cluster, all};
use crate::drift::Drift;
use crate::error::{Error, Failure, Result};
use crate::tenant::Claims;
use crate::view::View;

/// A tenant's templated objects.
#[derive(Default)]
pub struct Templated {
    /// What is kept in step, and so belongs in the record's inventory.
    pub inventory: BTreeSet<ObjectId>,
    /// What is created once.
    pub seeded: BTreeSet<ObjectId>,
    /// The sources of copies.
    pub copied: BTreeSet<ObjectId>,
    work: Vec<Work>,
    /// What the templates made and want no more.
    stale: Vec<Object>,
}

/// One object that is missing or changed.
struct Work {
    made: Made,
    live: Option<Object>,
    changes: Vec<Change>,
    /// The immutable field for whose sake it is deleted first.
    replace_for: Option<String>,
}

/// An object's identity, which does not depend on the version in which it is written.
fn identity(id: &ObjectId) -> (&str, &str, Option<&str>, &str) {
    (id.kind.group(), &id.kind.name, id.namespace.as_deref(), &id.name)
}

fn is_templated_for(object: &Object, tenant: &str) -> bool {
    object.label(keys::TEMPLATE).is_some() && object.label(keys::TENANT) == Some(tenant)
}

impl Templated {
    /// Renders the templates for `namespaces`, which are as the tenant wants them.
    pub(crate) async fn survey(
        view: View<'_>,
        tenant: &Tenant,
        sources: &Sources,
        claims: &Claims,
        namespaces: &[Object],
    ) -> Result<Self> {
        let jobs = namespaces.iter().flat_map(|namespace| {
            let usages = sources.uses(tenant, &namespace.labels());
            usages.into_iter().map(|usage| Job {
                view,
                tenant,
                sources,
                usage,
                namespace: &namespace.id.name,
            })
        });
        let jobs: Vec<_> = jobs.collect();
        let outputs = all(jobs.iter().map(|job| Box::pin(job.run())).collect::<Vec<_>>()).await?;

        let mut templated = Self::default();
        let (mut wanted, mut checks) = (BTreeMap::<_, &Made>::new(), Vec::new());
        for (job, Output { made, awaited, copied }) in jobs.iter().zip(&outputs) {
            templated.copied.extend(copied.iter().cloned());
            templated
                .inventory
                .extend(awaited.iter().filter(|it| claims.inventory.contains(it)).cloned());
            for (made, from_helm) in made {
                let id = &made.object.id;
                match wanted.insert(identity(id), made) {
                    None => checks.push(Box::pin(check(*job, claims, made.clone(), *from_helm))),
                    // Every namespace of the tenant can want the same one outside them.
                    Some(other)
                        if other.maker == made.maker
                            && other.object == made.object
                            && id.namespace.as_deref() != Some(job.namespace) => {}
                    Some(other) => {
                        return Err(job.refuse(&format!(
                            "it makes {id}, and so does {}; rename one",
                            other.maker
                        )));
                    }
                }
                if made.sync { &mut templated.inventory } else { &mut templated.seeded }
                    .insert(id.clone());
            }
        }
        templated.work = all(checks).await?.into_iter().flatten().collect();

        let kept: BTreeSet<_> =
            templated.inventory.iter().chain(&templated.seeded).map(identity).collect();
        let unwanted = claims
            .inventory
            .iter()
            .filter(|id| !kept.contains(&identity(id)) && !claims.is_leaving(id));
        let found = all(unwanted.map(|id| view.get_any(id)).collect::<Vec<_>>()).await?;
        templated.stale =
            found.into_iter().flatten().filter(|it| is_templated_for(it, &tenant.name)).collect();
        Ok(templated)
    }

    /// Adds what is amiss, but for what would be in a namespace that is `missing` itself.
    pub(crate) fn add_drift(
        &self,
        tenant: &Tenant,
        missing: impl Fn(&ObjectId) -> bool,
        drift: &mut Drift,
    ) {
        for Work { made, live, changes, replace_for } in &self.work {
            let id = &made.object.id;
            if live.is_none() && !missing(id) {
                drift.add(id, "missing");
            }
            let replacement = replace_for
                .iter()
                .map(|field| format!("will be replaced, for {field} is immutable"));
            for text in changes.iter().map(|it| it.text.clone()).chain(replacement) {
                drift.add(id, text);
            }
        }
        for object in &self.stale {
            if !template::holds_data(&object.id.kind) || tenant.namespaces.prune_claims {
                drift.add(&object.id, "no longer wanted");
            }
        }
    }

    /// Warns of what an apply would delete that a user could miss.
    pub(crate) fn warn(&self, cluster: &Cluster, tenant: &Tenant) {
        let replaced = self
            .work
            .iter()
            .filter_map(|it| Some(format!("{} ({})", it.made.object.id, it.replace_for.as_ref()?)));
        let pruned = self
            .stale
            .iter()
            .filter(|it| template::holds_data(&it.id.kind) && tenant.namespaces.prune_claims);
        for (what, why, objects) in [
            (
                "objects will be replaced",
                "An immutable field changes, so each is deleted and made again",
                words::join(replaced, ", "),
            ),
            (
                "claims will be deleted",
                "No template wants them, and `prune_claims` is set",
                words::join(pruned.map(|it| &it.id), ", "),
            ),
        ] {
            if !objects.is_empty() {
                cluster.notice(
                    format!("Tenant {}: {what}", tenant.name),
                    format!("{why}: {objects}."),
                );
            }
        }
    }

    /// Applies and prunes. Claims are pruned only on the tenant's own behalf, and stay in the
    /// inventory until then.
    pub(crate) async fn apply(
        &mut self,
        cluster: &Cluster,
        tenant: &Tenant,
        on_own_behalf: bool,
    ) -> Result<()> {
        // What others need first: their kinds, then their accounts and settings.
        let rank = |it: &&Work| match &*it.made.object.id.kind.name {
            "CustomResourceDefinition" => 0,
            "ServiceAccount" | "Secret" | "ConfigMap" | "Role" | "ClusterRole" | "LimitRange"
            | "ResourceQuota" | "NetworkPolicy" => 1,
            _ => 2,
        };
        for stage in 0..3 {
            all(self
                .work
                .iter()
                .filter(|it| rank(it) == stage)
                .map(|it| Box::pin(it.run(cluster)))
                .collect::<Vec<_>>())
            .await?;
        }
        for object in &self.stale {
            match (template::holds_data(&object.id.kind), tenant.namespaces.prune_claims) {
                (true, true) if !on_own_behalf => drop(self.inventory.insert(object.id.clone())),
                (true, false) => leave_behind(cluster, object).await?,
                _ => cluster.delete(object).await?,
            }
        }
        Ok(())
    }
}

/// What there is to do for `made`, if anything.
async fn check(
    job: Job<'_>,
    claims: &Claims,
    mut made: Made,
    from_helm: bool,
) -> Result<Option<Work>> {
    let id = made.object.id.clone();
    let is_new = claims.is_to_be_made(&id);
    let is_listed =
        |list: &BTreeSet<ObjectId>| !is_new && list.iter().any(|it| identity(it) == identity(&id));
    if !made.sync && is_listed(&claims.seeded) {
        return Ok(None);
    }
    let live = if is_new { None } else { job.view.get_any(&id).await? };
    let mut changes = Vec::new();
    if let Some(live) = &live {
        // In a namespace that has come back or moved, templates' objects come with it.
        let came_along = live.label(keys::TEMPLATE).is_some()
            && id.namespace.as_deref().is_some_and(|it| claims.holdings.contains_key(it));
        if !made.sync {
            return Ok(live
                .annotation(keys::DIGEST)
                .filter(|_| is_listed(&claims.inventory))
                .map(|_| Work { made, live: Some(live.clone()), changes, replace_for: None }));
        }
        let is_ours = is_listed(&claims.inventory)
            && (live.label(keys::TEMPLATE).is_none() || live.label(keys::TENANT).is_none());
        if !is_ours && !came_along && !is_templated_for(live, &job.tenant.name) {
            let owner = live
                .label(keys::TENANT)
                .map_or_else(|| "someone else's".into(), |it| format!("tenant {it}'s"));
            return Err(job.refuse(&format!(
                "{id} exists, and is {owner}; delete it, or rename the template's"
            )));
        }
        made.defer_to(live, &[]);
        changes = template::changes(&made, live);
        if changes.is_empty() {
            return Ok(None);
        }
    }
    if from_helm {
        // What differs between two renderings is random, and keeps the value that it was first given.
        let again = Box::pin(job.run()).await?.made.into_iter().find(|(it, _)| it.object.id == id);
        let (mut again, _) = again.ok_or_else(|| {
            job.refuse(&format!("the name of {id} is random, so it could never be found again"))
        })?;
        if let Some(live) = &live {
            again.defer_to(live, &[]);
            made.defer_to(live, &template::differing(made.object.body(), again.object.body()));
            changes = template::changes(&made, live);
            if changes.is_empty() {
                return Ok(None);
            }
        }
    }

    check_guardrails(job, claims, &made, live.as_ref()).await?;
    let replace_for = live.as_ref().and_then(|live| template::immutable_change(&made.object, live));
    match &replace_for {
        Some(field) if template::holds_data(&id.kind) => {
            Err(job.refuse(&format!("{field} of {id} is immutable, and a claim is never replaced; give the new one another name")))
        }
        Some(field) if !made.replaceable => Err(job.refuse(&format!(
            "{field} of {id} is immutable; to delete it and make it again, set `replace_on_immutable_change` on the template"
        ))),
        _ => Ok(Some(Work { made, live, changes, replace_for })),
    }
}

/// The provider refuses what the policies would, so that it does so at plan, and with them off.
async fn check_guardrails(
    job: Job<'_>,
    claims: &Claims,
    made: &Made,
    live: Option<&Object>,
) -> Result<()> {
    let (id, rules) = (&made.object.id, Rules::of(job.tenant, &job.sources.config));
    if !id.namespace.as_deref().is_some_and(|it| claims.holdings.contains_key(it)) {
        return Ok(());
    }
    let judge = |surroundings: &Surroundings| {
        let verdict = evaluate(&rules, made.object.body(), live.map(Object::body), surroundings);
        verdict.map_err(|error| job.refuse(&format!("{id}: {error}")))
    };
    let mut violations = judge(&Surroundings::default())?;
    if violations.iter().any(|it| it.value.is_empty()) {
        // The cluster may have a default for the class that is missing.
        violations = judge(&job.view.cluster.surroundings().await?)?;
    }
    for Violation { rule, enforcement, field, message, .. } in violations {
        let message =
            if made.sensitive { format!("its value breaks the guardrail {rule}") } else { message };
        if enforcement == Enforcement::Deny {
            return Err(job.refuse(&format!("{id}: {field}: {message}")));
        }
        job.view.cluster.notice(
            format!("Tenant {}: {id} breaks a guardrail", job.tenant.name),
            format!("{field}: {message}"),
        );
    }
    Ok(())
}

impl Work {
    async fn run(&self, cluster: &Cluster) -> Result<()> {
        let Self { made, live, changes, replace_for } = self;
        let written = async {
            match live {
                // It was kept in step until now, and from here on is the tenant's.
                Some(live) if !made.sync => return unmark(cluster, live).await,
                Some(live) if replace_for.is_some() => cluster.delete_and_wait(live).await?,
                Some(live) => {
                    let mended = template::mended(made, live, changes);
                    let stored = if let Some(mended) = mended {
                        cluster.replace(&mended).await?
                    } else {
                        live.clone()
                    };
                    forget_own_update(cluster, &stored).await?;
                }
                None => {}
            }
            cluster.apply(&made.object, live.is_some()).await
        };
        written.await.map_err(|error| match error {
            // The API server quotes the values that it refuses.
            Error::Request { action, failure: Failure::Status { code, reason, message } }
                if made.sensitive && !message.contains(" cannot ") =>
            {
                let message = "the reason is withheld, for it can quote a sensitive value".into();
                Error::Request { action, failure: Failure::Status { code, reason, message } }
            }
            error => error,
        })
    }
}

/// A plain update of ours would go on owning its fields, so that no apply could remove them.
async fn forget_own_update(cluster: &Cluster, object: &Object) -> Result<()> {
    let managers = elements(&object.body()["metadata"]["managedFields"]);
    let mut others: Vec<_> = managers
        .iter()
        .filter(|it| it["manager"] != keys::MANAGER || it["operation"] != "Update")
        .cloned()
        .collect();
    if others.len() < managers.len() {
        // An empty list would mean "as they are".
        others.extend(others.is_empty().then(|| serde_json::json!({})));
        let mut object = object.clone();
        object.set(&["metadata", "managedFields"], others);
        cluster.replace(&object).await?;
    }
    Ok(())
}

async fn unmark(cluster: &Cluster, object: &Object) -> Result<()> {
    let mut unmarked = object.clone();
    for key in [keys::PROTECTED, keys::SHARED_WITH_OTHERS, keys::DIGEST] {
        unmarked.remove(&["metadata", "annotations", key]);
    }
    cluster.replace(&unmarked).await.map(drop)
}

async fn leave_behind(cluster: &Cluster, object: &Object) -> Result<()> {
    let detail = "No template wants it any more, but it may hold data. Delete it by hand, or set \
                  `prune_claims` on the tenant before the next one leaves.";
    cluster.notice(format!("{} was kept", object.id), detail);
    unmark(cluster, object).await
}

/// At the end of `tenant`, prunes what its templates made outside its `namespaces`: all that holds
/// no data if it is `purged`, and else only what grants access.
pub(crate) async fn prune_outside(
    cluster: &Cluster,
    tenant: &str,
    status: &tenancy_core::record::Status,
    purged: bool,
) -> Result<()> {
    let is_binding = |kind: &Kind| {
        kind.is_same_as(&Kind::ROLE_BINDING) || kind.is_same_as(&Kind::CLUSTER_ROLE_BINDING)
    };
    let outside = status
        .inventory
        .iter()
        .filter(|id| id.namespace.as_deref().is_none_or(|it| !status.namespaces.contains_key(it)));
    for id in
        outside.filter(|id| is_binding(&id.kind) || (purged && !template::holds_data(&id.kind)))
    {
        if let Some(object) =
            cluster.fresh().get_any(id).await?.filter(|it| is_templated_for(it, tenant))
        {
            cluster.delete(&object).await?;
        }
    }
    Ok(())
}
