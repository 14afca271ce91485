//! The resources that tenants use, such as `tenancy_quota`.

use std::marker::PhantomData;

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_cluster::standard::{self, Standard};
use tenancy_cluster::{Cluster, Reading};
use tenancy_plugin::{Change, State};

use super::timeouts::Verb;
use super::{Lifecycle, arguments, record_name, verb};
use crate::diagnostics::Fault;
use crate::document::Draft;

pub struct Standards<S>(PhantomData<S>);

#[async_trait]
impl<S: Standard> Lifecycle for Standards<S> {
    type Spec = S;

    async fn read(cluster: &Cluster, state: &State) -> Result<Option<Reading>, Fault> {
        Ok(standard::read::<S>(cluster, &Draft::of::<S>(&state.value).document).await?)
    }

    async fn preview(cluster: &Cluster, change: &Change) -> Result<(), Fault> {
        let Some(name) = record_name::<S>(arguments(change)) else { return Ok(()) };
        if verb(change) == Verb::Delete {
            return Ok(standard::preview_delete::<S>(cluster, &name).await?);
        }
        let draft = Draft::of::<S>(&change.next);
        if !draft.is_known() && draft.document["replace_on_immutable_change"] == true {
            let detail = "Its content is not known until apply. Any of its objects in which an \
                          immutable field changes is then deleted and made again.";
            cluster.notice(format!("Template {name}: objects may be replaced"), detail);
        }
        let document = draft.is_known().then_some(&draft.document);
        Ok(standard::preview_write::<S>(cluster, &name, document).await?)
    }

    async fn apply(cluster: &Cluster, change: &Change) -> Result<Vec<u8>, Fault> {
        let draft = Draft::of::<S>(arguments(change));
        let spec = draft.read(S::read)?;
        match verb(change) {
            Verb::Delete => standard::delete::<S>(cluster, &spec.record_name()).await?,
            verb => standard::write(cluster, &spec, &draft.document, verb == Verb::Create).await?,
        }
        Ok(Vec::new())
    }

    async fn import(cluster: &Cluster, id: &str) -> Result<(Json, Vec<u8>), Fault> {
        Ok((standard::import::<S>(cluster, id).await?, Vec::new()))
    }
}
