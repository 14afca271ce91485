//! What a plan can tell of a tenant's apply: what would be refused, purged or squeezed.

use serde_json::Value;
use tenancy_core::layout::Layout;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, entries};
use tenancy_core::quantity::Quantity;
use tenancy_core::record::{Phase, Record, Status};
use tenancy_core::words;

use super::contents;
use super::deed::Deed;
use super::destroy::held;
use super::survey::{Claims, Survey};
use crate::cluster::{Cluster, all};
use crate::error::{Error, Result};
use crate::refusal::{Patience, Refusal};
use crate::sources::{self, Sources};
use crate::view::View;

/// Fails on what the create or update of `tenant` is sure to be refused for, and warns of the rest.
pub async fn preview_write(cluster: &Cluster, tenant: &Tenant, deed: Option<&Deed>) -> Result<()> {
    let view = cluster.snapshot_of(&tenant.name).await?;
    let stored = view.record(&tenant.record_id()).await?;
    let view = view.as_planned();
    let mut status = stored.as_ref().map(|it| it.status.clone()).unwrap_or_default();
    deed.inspect(|deed| deed.restore(&mut status));

    let mut claims = Claims::read(view, tenant, &status).await?;
    report(cluster, tenant, std::mem::take(&mut claims.refusals))?;
    if let Some(deed) = deed.filter(|_| tenant.namespaces.purge_removed) {
        preview_removal(cluster, deed, Some(&tenant.layout())).await?;
    }
    match warn_of_effects(view, tenant, stored.as_ref(), claims).await {
        Err(Error::Refused(refusals)) => report(cluster, tenant, refusals),
        result => result,
    }
}

/// Warns of what a planned change to a record that it uses would do to the tenant of `record`.
pub(crate) async fn preview_effects(cluster: &Cluster, record: &Record) -> Result<()> {
    let view = cluster.snapshot_of(record.name()).await?.as_planned();
    let tenant = record.spec()?;
    let claims = Claims::read(view, &tenant, &record.status).await?;
    warn_of_effects(view, &tenant, Some(record), claims).await
}

/// Warns of what a destroy would purge.
pub async fn preview_destroy(cluster: &Cluster, deed: &Deed) -> Result<()> {
    if deed.purge_on_delete {
        preview_removal(cluster, deed, Some(&Layout::default())).await?;
    }
    Ok(())
}

/// Warns of the purge of the namespaces that `staying` lacks. Without it, any of them may go.
pub async fn preview_removal(
    cluster: &Cluster,
    deed: &Deed,
    staying: Option<&Layout>,
) -> Result<()> {
    let view = cluster.snapshot_of(&deed.tenant).await?;
    let mut status = Status::default();
    deed.restore(&mut status);
    status.namespaces.retain(|name, _| staying.is_none_or(|it| !it.0.contains_key(name)));
    let mut purged = held(view, &deed.tenant, &status).await?;
    purged.retain(|it| deed.lists(it));

    let line = async |it: &Object| {
        Ok(format!("  {}: {}", it.id.name, contents::summary(view, &it.id.name).await?))
    };
    let lines = all(purged.iter().map(line).collect::<Vec<_>>()).await?;
    let (verb, lead) = match staying {
        Some(_) => ("will", "With everything in them:"),
        None => (
            "may",
            "Which of them stay is not known until apply. The others go, with everything in them:",
        ),
    };
    if !lines.is_empty() {
        let title = format!(
            "Tenant {}: {} {verb} be deleted",
            deed.tenant,
            words::count(lines.len(), "namespace")
        );
        cluster.notice(title, format!("{lead}\n{}", lines.join("\n")));
    }
    Ok(())
}

/// The deed of the finished tenant `name`, if there is one and its destroy would purge.
pub async fn would_purge(cluster: &Cluster, name: &str) -> Result<Option<Deed>> {
    let record = cluster.snapshot_of(name).await?.record(&Tenant::KIND.named(name)).await?;
    let Some(record) = record.filter(|it| it.status.phase.is_live()) else { return Ok(None) };
    let deed = Deed::new(&record.spec()?, &record.status);
    Ok(Some(deed).filter(|it| it.purge_on_delete && !it.namespaces.is_empty()))
}

/// A refusal that another resource of this apply could lift is only a warning.
fn report(cluster: &Cluster, tenant: &Tenant, refusals: Vec<Refusal>) -> Result<()> {
    let (certain, possible): (Vec<_>, Vec<_>) =
        refusals.into_iter().partition(|it| it.patience() == Patience::None);
    for refusal in possible {
        let title = format!("Tenant {} depends on {}", tenant.name, refusal.subject());
        cluster
            .notice(title, format!("Unless this has changed by then, the apply fails: {refusal}"));
    }
    if certain.is_empty() { Ok(()) } else { Err(Error::Refused(certain)) }
}

async fn warn_of_effects(
    view: View<'_>,
    tenant: &Tenant,
    stored: Option<&Record>,
    claims: Claims,
) -> Result<()> {
    if sources::named_by(tenant).iter().any(|id| view.is_undecided(id)) {
        return Ok(());
    }
    let stored = stored.filter(|it| it.status.phase != Phase::Creating);
    let sources = Sources::read(view, tenant, stored).await?;
    let survey = Survey::take(view, tenant, &sources, claims).await?;
    warn_of_tight_shares(view.cluster, tenant, &sources, &survey);
    Ok(())
}

fn warn_of_tight_shares(cluster: &Cluster, tenant: &Tenant, sources: &Sources, survey: &Survey) {
    let amount = |it: &Value| it.as_str()?.parse::<Quantity>().ok();
    let mut lines = Vec::new();
    for quota in survey.desired.limits.iter().filter(|it| it.id.kind == Kind::RESOURCE_QUOTA) {
        let namespace = quota.id.namespace.as_deref().unwrap_or_default();
        let live = survey.live.get(&quota.id).map(Object::body);
        for (resource, share) in entries(&quota.body()["spec"]["hard"]) {
            let Some(share) = amount(share) else { continue };
            let whole = sources.quota.hard.get(resource.as_str());
            match live.and_then(|it| amount(&it["status"]["used"][resource])) {
                Some(used) if used > share => {
                    lines
                        .push(format!("  {namespace} gets {share} of {resource}, and uses {used}"));
                }
                _ if share.milli() == 0 && whole.is_some_and(|it| it.milli() > 0) => {
                    lines.push(format!("  {namespace} gets no {resource}"));
                }
                _ => {}
            }
        }
    }
    if !lines.is_empty() {
        let detail = format!(
            "{}\nWhat runs there stays, but no more can start. Raise the quota, or change \
             `quota_weights`.",
            lines.join("\n")
        );
        cluster
            .notice(format!("Tenant {}: quota {} is too tight", tenant.name, tenant.quota), detail);
    }
}
