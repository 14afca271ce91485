//! What each type of resource supplies.

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_cluster::{Cluster, Reading};
use tenancy_core::model::Spec;
use tenancy_core::record::Withdrawal;
use tenancy_plugin::{Attribute, Diagnostics, ResourceChange, State, Value};

use crate::diagnostics::CallError;
use crate::document::PartialDocument;
use crate::purges::PlannedPurges;

/// What sets one type of resource apart.
#[async_trait]
pub trait Lifecycle: Send + Sync + 'static {
    type Spec: Spec;

    /// Its computed attributes, besides `drift` and `cluster_id`.
    fn computed() -> Vec<Attribute> {
        Vec::new()
    }

    /// Sets those attributes in `value`. They follow from its arguments alone.
    fn compute(_value: &mut Value) {}

    /// Whether a `change` of the resource's name is an update, and not a replacement.
    fn renames_in_place(_change: &ResourceChange) -> Result<bool, Diagnostics> {
        Ok(false)
    }

    /// Refuses a change from what is known without the cluster.
    fn guard(_change: &ResourceChange, _purges: &PlannedPurges) -> Result<(), Diagnostics> {
        Ok(())
    }

    /// The resource of `state` as the cluster has it, or `None` if it is gone.
    async fn read(cluster: &Cluster, state: &State) -> Result<Option<Reading>, CallError>;

    /// Notes in the private part of a refreshed `state` what its apply has to know of this moment.
    async fn note_for_apply(_cluster: &Cluster, _state: &mut State) -> Result<(), CallError> {
        Ok(())
    }

    /// Refuses a change, or warns of it, from what is in the cluster.
    async fn plan(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError>;

    /// Whether an update goes ahead even if its plan cannot read the cluster.
    fn may_skip_preview(change: &ResourceChange) -> bool {
        Self::withdrawal(change).is_some()
    }

    /// What an update or a delete withdraws, by the state alone.
    fn withdrawal(_change: &ResourceChange) -> Option<Withdrawal> {
        None
    }

    /// Takes away the access that an update or a delete ends, before anything else can fail.
    async fn withdraw(_cluster: &Cluster, _change: &ResourceChange) -> Result<(), CallError> {
        Ok(())
    }

    /// Makes the change, and returns the new private state.
    async fn apply(cluster: &Cluster, change: &ResourceChange) -> Result<Vec<u8>, CallError>;

    /// Returns the document and the private state of the record `id`.
    async fn import(cluster: &Cluster, id: &str) -> Result<(Json, Vec<u8>), CallError>;

    /// Warns of what ends soon in the resource with the `next` arguments, whether or not those change.
    async fn warn_of_endings(
        _cluster: &Cluster,
        _next: &PartialDocument,
    ) -> tenancy_cluster::Result<()> {
        Ok(())
    }
}
