//! Answers what core asks of the cluster.

use std::sync::Arc;

use async_trait::async_trait;
use tenancy_core::admission::minor_of;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::Record;
use tenancy_core::source::release::{Release, Rendered};
use tenancy_core::source::{
    Features, Mode, PodRanges, Query, Source, Warnings, read_network, read_pod_ranges,
};
use tenancy_core::traffic::Network;

use crate::error::Result;
use crate::inspect::contents;
use crate::store::{Reader, lock};

#[async_trait]
impl Source for Reader<'_> {
    fn mode(&self) -> Mode {
        self.mode
    }

    fn warnings(&self) -> &Warnings {
        &self.store.warnings
    }

    async fn get(&self, id: &ObjectId) -> Result<Option<Object>> {
        Reader::get(*self, id).await
    }

    async fn get_any(&self, id: &ObjectId) -> Result<Option<Object>> {
        Reader::get_any(*self, id).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>> {
        Reader::list(*self, query).await
    }

    async fn labelled_namespaces(&self, tenant: &str) -> Result<Vec<Object>> {
        Reader::labelled_namespaces(*self, tenant).await
    }

    fn reads_at_once(&self) -> bool {
        Reader::reads_at_once(*self)
    }

    async fn everything_in(&self, namespace: &str) -> Result<Vec<Object>> {
        contents::everything(self.client(), namespace).await
    }

    async fn kind(&self, api_version: &str, name: &str) -> Result<Option<(Kind, bool)>> {
        Ok(self.served(api_version, name).await?.map(|it| (it.kind, it.namespaced)))
    }

    async fn served_kind(&self, kind: &Kind) -> Result<Option<Kind>> {
        self.client().served_kind(kind).await
    }

    async fn features(&self) -> Result<Features> {
        let client = self.client();
        let (version, policies) = tokio::try_join!(client.version(), client.mutating_policies())?;
        Ok(Features { minor_version: minor_of(version), fills_node_selector: policies.is_some() })
    }

    async fn helm(&self, release: &Release<'_>) -> Result<Result<Rendered, String>> {
        let store = self.store;
        // An apply asks again for each resource, because the one before it may have installed a CRD.
        let served_apis =
            if self.mode == Mode::Apply { &store.served_apis } else { &store.snapshot.served_apis };
        store.helm.render(self.client(), served_apis, release).await
    }

    async fn record(&self, id: &ObjectId) -> Result<Option<Record>> {
        Reader::record(*self, id).await
    }

    async fn records(&self, kind: &Kind) -> Result<Vec<Record>> {
        Reader::records(*self, kind).await
    }

    fn is_undecided(&self, id: &ObjectId) -> bool {
        Reader::is_undecided(*self, id)
    }

    /// It is read once in a run.
    async fn network(&self) -> Result<Arc<Network>> {
        self.store.snapshot.network.get(&(), read_network(self)).await
    }

    async fn pod_ranges(&self) -> Result<Arc<PodRanges>> {
        let store = self.store;
        let known =
            if self.mode == Mode::Apply { &*store.pod_ranges } else { &store.snapshot.pod_ranges };
        known.get(&(), read_pod_ranges(self)).await
    }

    async fn is_locked(&self, id: &ObjectId) -> Result<bool> {
        lock::is_held(self.client(), id).await
    }
}
