//! Where core gets what it has to know: from a cluster, or from objects in memory.
//!
//! Core asks and never sends a request itself. So the same answers give the same result, whether
//! they come from an API server, from files or from a test.

mod offline;
mod overlay;
mod projection;
mod query;
pub mod release;
mod warnings;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use ipnet::IpNet;

pub use self::offline::Offline;
pub use self::overlay::Overlay;
pub use self::projection::Projection;
pub use self::query::Query;
use self::release::{Release, Rendered};
pub use self::warnings::Warnings;
use crate::error::Result;
use crate::k8s::pod_ranges;
use crate::model::Spec;
use crate::object::{Kind, Object, ObjectId};
use crate::record::{Record, secret_id, values_for};
use crate::refusal::{Outcome, Refusal};
use crate::traffic::Network;
use crate::{or_refuse, words};

/// What the reading is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Drift. What was read once in a run need not be read again.
    Refresh,
    /// A plan, which sees records as the resources that have planned so far will leave them.
    Plan,
    /// A write, for which every answer must be new.
    Apply,
}

/// What a version of Kubernetes does to pods.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    /// Such as 34.
    pub minor_version: Option<u16>,
    /// Whether it serves MutatingAdmissionPolicies, and so gives pods their default node selector.
    pub fills_node_selector: bool,
}

/// The objects and the records of one cluster. An error never stands for "there is none".
#[async_trait]
pub trait Source: Sync {
    fn mode(&self) -> Mode;

    /// Takes what the user should be told.
    fn warnings(&self) -> &Warnings;

    async fn get(&self, id: &ObjectId) -> Result<Option<Object>>;

    /// Gets an object of a kind that the cluster may have ceased to serve in that version.
    async fn get_any(&self, id: &ObjectId) -> Result<Option<Object>> {
        self.get(id).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>>;

    /// The namespaces that have the label of `tenant`.
    async fn labelled_namespaces(&self, tenant: &str) -> Result<Vec<Object>> {
        self.list(&Query::all(&Kind::NAMESPACE).of_tenant(tenant)).await
    }

    /// Whether the objects of one kind are all read at the same moment, whatever their namespaces.
    fn reads_at_once(&self) -> bool {
        true
    }

    /// The metadata of every object that the deletion of `namespace` would delete.
    async fn everything_in(&self, namespace: &str) -> Result<Vec<Object>>;

    /// The kind `name` of `api_version` and whether it is namespaced, if it is served.
    async fn kind(&self, api_version: &str, name: &str) -> Result<Option<(Kind, bool)>>;

    /// `kind` in a version that is served, if any is.
    async fn served_kind(&self, kind: &Kind) -> Result<Option<Kind>> {
        Ok(self.kind(&kind.api_version, &kind.name).await?.map(|(kind, _)| kind))
    }

    async fn features(&self) -> Result<Features>;

    /// What `helm template` makes of `release`, or what it finds wrong with the chart or its values.
    async fn helm(&self, release: &Release<'_>) -> Result<Result<Rendered, String>>;

    async fn record(&self, id: &ObjectId) -> Result<Option<Record>>;

    /// All records of `kind`. Of one whose status cannot be read, it gives what can be salvaged.
    async fn records(&self, kind: &Kind) -> Result<Vec<Record>>;

    /// Whether the record `id` is to be written with values that are not known until apply.
    fn is_undecided(&self, id: &ObjectId) -> bool;

    /// Whether some process is at work on the record `id` right now.
    async fn is_locked(&self, id: &ObjectId) -> Result<bool>;

    /// All namespaces with their NetworkPolicies.
    async fn network(&self) -> Result<Arc<Network>> {
        read_network(self).await.map(Arc::new)
    }

    /// The ranges that the nodes give their pods addresses from.
    async fn pod_ranges(&self) -> Result<Arc<PodRanges>> {
        read_pod_ranges(self).await.map(Arc::new)
    }

    /// The record `id`. If there is none, the refusal has the name that was probably meant.
    async fn existing(&self, id: &ObjectId) -> Result<Outcome<Record>> {
        if let Some(record) = self.record(id).await? {
            return Ok(Ok(record));
        }
        let others = self.records(&id.kind).await?;
        let hint = words::did_you_mean(&id.name, others.iter().map(Record::name));
        Ok(Err(Refusal::Missing { id: id.clone(), hint }.into()))
    }

    /// `record` with its sensitive arguments.
    async fn load_secrets(&self, mut record: Record) -> Result<Outcome<Record>> {
        if let Some(name) = record.status.secret.as_ref().filter(|_| record.secrets.0.is_empty()) {
            let secret = self.get_any(&secret_id(name)).await?;
            let values = secret.and_then(|secret| values_for(&record, &secret));
            record.secrets =
                or_refuse!(values.ok_or_else(|| Refusal::SecretLost(record.id().clone())));
        }
        Ok(Ok(record))
    }
}

/// `record` with its sensitive arguments, and all that it declares.
pub async fn load<S: Spec>(source: &dyn Source, record: Record) -> Result<Outcome<(Record, S)>> {
    let record = or_refuse!(source.load_secrets(record).await?);
    let spec = or_refuse!(record.spec());
    Ok(Ok((record, spec)))
}

pub async fn read_network(source: &(impl Source + ?Sized)) -> Result<Network> {
    use Projection::{Fields, Whole};
    const LABELS_AND_SPEC: Projection =
        Fields(&[("metadata", Fields(&[("labels", Whole)])), ("spec", Whole)]);
    let [namespaces, policies] = [Kind::NAMESPACE, Kind::NETWORK_POLICY]
        .map(|it| Query { projection: LABELS_AND_SPEC, ..Query::all(&it) });
    let (namespaces, policies) =
        futures::try_join!(source.list(&namespaces), source.list(&policies))?;
    Ok(Network::new(&namespaces, &policies))
}

pub type PodRanges = BTreeSet<IpNet>;

pub async fn read_pod_ranges(source: &(impl Source + ?Sized)) -> Result<PodRanges> {
    Ok(pod_ranges(&nodes_with_addresses(source).await?))
}

/// The nodes, with only their own addresses and those for their pods.
pub async fn nodes_with_addresses(source: &(impl Source + ?Sized)) -> Result<Vec<Object>> {
    use Projection::{Fields, Whole};
    let projection = Fields(&[
        ("spec", Fields(&[("podCIDRs", Whole)])),
        ("status", Fields(&[("addresses", Whole)])),
    ]);
    source.list(&Query { projection, ..Query::all(&Kind::NODE).without_managed_fields() }).await
}
