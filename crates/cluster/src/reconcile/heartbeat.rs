//! Leaves the trace of a run, and warns in a plan if there is none.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::Value;
use tenancy_core::model::{IntegrationConfig, Spec};
use tenancy_core::reconciler::{Heartbeat, feature_in};
use tenancy_core::record::Declaration;
use tenancy_core::time::Timestamp;

use crate::client::{Caller, Client};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::store::{Mode, shared_records};

/// How long a plan waits for the integration config, once no other resource is being planned.
const CONFIG_TIMEOUT: Duration = Duration::from_millis(200);

/// Notes that the caller runs reconcile now. A failure is only logged, because the work comes first.
pub(super) async fn beat(client: &Client) {
    let written = async {
        let Caller { user, groups } = client.caller().await?;
        let lease = Heartbeat::lease(&user, &groups, Timestamp::now());
        client.ensure(&lease, client.get(&lease.id).await?.as_ref()).await
    };
    match written.await {
        // Before the first apply there is no namespace for it, and nothing to do.
        Err(error) if !error.is_not_found() => {
            tracing::warn!("plans cannot tell that reconcile runs: {error}");
        }
        _ => {}
    }
}

/// Warns if `document` declares a feature that needs reconcile, and none has run lately. Only the first such
/// resource of a plan asks. Without `is_known`, some of the document's values are not known yet.
pub async fn warn_unless_running<S: Spec>(
    cluster: &Cluster,
    document: &Value,
    is_known: bool,
) -> Result<()> {
    let (store, notes, now) = (&cluster.store, &cluster.plan_notes, Timestamp::now());
    if S::KIND == IntegrationConfig::KIND && !document["reconcile"].is_null() {
        notes.has_reconcile_block.store(true, SeqCst);
    }
    // The roles of an older install have no right to the heartbeat.
    if store.install.is_older() || notes.has_asked_for_reconcile.load(SeqCst) {
        return Ok(());
    }
    let Some(name) = S::name_of(document).filter(|_| is_known) else { return Ok(()) };
    let record = Declaration::planned::<S>(&name, document).record;
    let Some(feature) = feature_in(&record, now) else { return Ok(()) };
    let id = record.id();
    if notes.has_asked_for_reconcile.swap(true, SeqCst) {
        return Ok(());
    }
    let reader = store.reader(Mode::Refresh);
    let has_block = shared_records::config(&reader).await?.is_ok_and(|it| it.reconcile.is_some());
    let last = Heartbeat::read(&reader, has_block).await?;
    if last.as_ref().is_some_and(|it| it.is_recent(now)) {
        return Ok(());
    }
    if has_block || !is_block_planned(cluster).await {
        let (when, remedy) = (Heartbeat::describe(last.as_ref()), how_to_run(has_block));
        let detail =
            format!("`tenancy reconcile` {when}. Until it runs, {id} {feature}.\n\n{remedy}");
        store.warnings.add("Reconcile is not running", detail);
    }
    Ok(())
}

/// What to do if reconcile does not run, with or without the config's `reconcile` block.
pub(crate) fn how_to_run(has_block: bool) -> &'static str {
    if has_block {
        "To see why its pods do not run: kubectl -n tenancy-system describe pods"
    } else {
        "Add a `reconcile` block to the integration config, or run `tenancy reconcile` at least every hour."
    }
}

/// Whether this plan adds the `reconcile` block. Nothing orders the integration config before the caller.
async fn is_block_planned(cluster: &Cluster) -> bool {
    let has_block = || cluster.plan_notes.has_reconcile_block.load(SeqCst);
    cluster.client().activity().wait_for(CONFIG_TIMEOUT, has_block).await
}
