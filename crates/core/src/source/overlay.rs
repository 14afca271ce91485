//! A cluster as some changes will leave it.

use std::sync::Arc;

use async_trait::async_trait;

use super::release::{Release, Rendered};
use super::{Features, Mode, PodRanges, Query, Source, Warnings};
use crate::diff::Writes;
use crate::error::Result;
use crate::object::{Kind, Object, ObjectId};
use crate::record::{Record, Records};

pub struct Overlay<'a> {
    base: &'a dyn Source,
    pub writes: Writes,
    pub records: Records,
}

impl<'a> Overlay<'a> {
    /// `base`, with no change yet.
    pub fn new(base: &'a dyn Source) -> Self {
        Self { base, writes: Writes::default(), records: Records::default() }
    }
}

#[async_trait]
impl Source for Overlay<'_> {
    fn mode(&self) -> Mode {
        self.base.mode()
    }

    fn warnings(&self) -> &Warnings {
        self.base.warnings()
    }

    async fn get(&self, id: &ObjectId) -> Result<Option<Object>> {
        Ok(self.writes.applied_to(id, self.base.get(id).await?))
    }

    async fn get_any(&self, id: &ObjectId) -> Result<Option<Object>> {
        Ok(self.writes.applied_to(id, self.base.get_any(id).await?))
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>> {
        Ok(self.writes.applied_to_list(self.base.list(query).await?, |it| query.matches(it)))
    }

    async fn labelled_namespaces(&self, tenant: &str) -> Result<Vec<Object>> {
        let query = Query::all(&Kind::NAMESPACE).of_tenant(tenant);
        let live = self.base.labelled_namespaces(tenant).await?;
        Ok(self.writes.applied_to_list(live, |it| query.matches(it)))
    }

    fn reads_at_once(&self) -> bool {
        self.base.reads_at_once()
    }

    async fn everything_in(&self, namespace: &str) -> Result<Vec<Object>> {
        let live = self.base.everything_in(namespace).await?;
        Ok(self.writes.applied_to_list(live, |it| it.id.namespace.as_deref() == Some(namespace)))
    }

    async fn kind(&self, api_version: &str, name: &str) -> Result<Option<(Kind, bool)>> {
        self.base.kind(api_version, name).await
    }

    async fn features(&self) -> Result<Features> {
        self.base.features().await
    }

    async fn pod_ranges(&self) -> Result<Arc<PodRanges>> {
        self.base.pod_ranges().await
    }

    async fn helm(&self, release: &Release<'_>) -> Result<Result<Rendered, String>> {
        self.base.helm(release).await
    }

    async fn record(&self, id: &ObjectId) -> Result<Option<Record>> {
        match self.records.known(id) {
            Some(record) => Ok(Some(record.clone())),
            None => self.base.record(id).await,
        }
    }

    async fn records(&self, kind: &Kind) -> Result<Vec<Record>> {
        Ok(self.records.over(kind, self.base.records(kind).await?))
    }

    fn is_undecided(&self, id: &ObjectId) -> bool {
        self.records.is_undecided(id) || self.base.is_undecided(id)
    }

    async fn is_locked(&self, id: &ObjectId) -> Result<bool> {
        self.base.is_locked(id).await
    }
}
