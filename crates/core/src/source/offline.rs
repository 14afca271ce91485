//! Records and objects in memory, in place of a cluster.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::FutureExt;
use serde::de::DeserializeSeed;

use super::release::{Release, Rendered};
use super::{Features, Mode, Projection, Query, Source, Warnings};
use crate::error::Result;
use crate::kinds::{INSPECTED, MANAGED};
use crate::model::{IntegrationConfig, Spec};
use crate::object::{Kind, Object, ObjectId, group_of};
use crate::record::{Record, Records};

pub struct Offline<'a> {
    pub records: &'a Records,
    pub objects: &'a BTreeMap<ObjectId, Object>,
    pub mode: Mode,
    pub warnings: Warnings,
}

impl Offline<'_> {
    /// The result of a `task` that asks only offline sources, and so never waits.
    pub fn run<T>(task: impl Future<Output = T>) -> T {
        task.now_or_never().expect("an offline source answers at once")
    }

    /// The kind `name` of `api_version`. Only a cluster knows the plural of one that is not built in.
    pub fn kind_named(api_version: &str, name: &str) -> Kind {
        let others = [Kind::CONFIG_MAP, Kind::SECRET, Kind::SERVICE_ACCOUNT, Kind::APP_PROJECT];
        let mut known = MANAGED.iter().map(|it| &it.kind).chain(INSPECTED).chain(&others);
        let found = known.find(|kind| kind.api_version == api_version && kind.name == name);
        found.cloned().unwrap_or_else(|| Kind {
            name: name.to_owned().into(),
            api_version: api_version.to_owned().into(),
            plural: "".into(),
        })
    }
}

#[async_trait]
impl Source for Offline<'_> {
    fn mode(&self) -> Mode {
        self.mode
    }

    fn warnings(&self) -> &Warnings {
        &self.warnings
    }

    async fn get(&self, id: &ObjectId) -> Result<Option<Object>> {
        Ok(self.objects.get(id).cloned())
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>> {
        let project = |object: &Object| match query.projection {
            Projection::Whole => object.clone(),
            part @ Projection::Fields(_) => part
                .deserialize(object.body())
                .map_or_else(|_| object.clone(), |it| Object::from_json(object.id.clone(), it)),
        };
        Ok(self.objects.values().filter(|it| query.matches(it)).map(project).collect())
    }

    async fn everything_in(&self, namespace: &str) -> Result<Vec<Object>> {
        let inside =
            self.objects.values().filter(|it| it.id.namespace.as_deref() == Some(namespace));
        Ok(inside.cloned().collect())
    }

    /// Every kind is served. The cluster-scoped ones are those that the provider itself makes, and
    /// those that the integration config lets templates make.
    async fn kind(&self, api_version: &str, name: &str) -> Result<Option<(Kind, bool)>> {
        let kind = Self::kind_named(api_version, name);
        let config = self.records.known(&IntegrationConfig::KIND.named(IntegrationConfig::NAME));
        let config = config.and_then(|it| it.spec::<IntegrationConfig>().ok()).unwrap_or_default();
        let is_cluster_scoped = config.templates.allows_cluster_scoped(name, group_of(api_version))
            || [Kind::NAMESPACE, Kind::CLUSTER_ROLE, Kind::CLUSTER_ROLE_BINDING].contains(&kind);
        Ok(Some((kind, !is_cluster_scoped)))
    }

    async fn features(&self) -> Result<Features> {
        Ok(Features::default())
    }

    async fn helm(&self, _: &Release<'_>) -> Result<Result<Rendered, String>> {
        Ok(Err("it is not run without a cluster".into()))
    }

    async fn record(&self, id: &ObjectId) -> Result<Option<Record>> {
        Ok(self.records.known(id).cloned())
    }

    async fn records(&self, kind: &Kind) -> Result<Vec<Record>> {
        Ok(self.records.over(kind, Vec::new()))
    }

    fn is_undecided(&self, id: &ObjectId) -> bool {
        self.records.is_undecided(id)
    }

    async fn is_locked(&self, _: &ObjectId) -> Result<bool> {
        Ok(false)
    }
}
