//! The resources that tenants use, such as `tenancy_quota`.

use std::marker::PhantomData;

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_cluster::shared::{self, SharedSpec, Write};
use tenancy_cluster::{Cluster, Reading};
use tenancy_core::record::Withdrawal;
use tenancy_plugin::{ResourceChange, State};

use super::timeouts::Verb;
use super::{Lifecycle, arguments, next_spec, record_name, verb, withdrawal_by};
use crate::diagnostics::CallError;
use crate::document::PartialDocument;

pub struct SharedResource<S>(PhantomData<S>);

#[async_trait]
impl<S: SharedSpec> Lifecycle for SharedResource<S> {
    type Spec = S;

    async fn read(cluster: &Cluster, state: &State) -> Result<Option<Reading>, CallError> {
        Ok(shared::refresh::<S>(cluster, &PartialDocument::new::<S>(&state.value).document)
            .await??)
    }

    async fn plan(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError> {
        let Some(name) = record_name::<S>(arguments(change)) else { return Ok(()) };
        if verb(change) == Verb::Delete {
            return Ok(shared::plan_delete::<S>(cluster, &name).await?);
        }
        let partial = PartialDocument::new::<S>(&change.next);
        if !partial.is_known() && partial.document["replace_on_immutable_change"] == true {
            let detail = "Its content is not known until apply. Any of its objects in which an \
                          immutable field changes is then deleted and made again.";
            cluster.warnings().add(format!("Template {name}: objects may be replaced"), detail);
        }
        let document = partial.is_known().then_some(&partial.document);
        Ok(shared::plan_apply::<S>(cluster, &name, document).await??)
    }

    fn withdrawal(change: &ResourceChange) -> Option<Withdrawal> {
        withdrawal_by::<S>(change)
    }

    async fn withdraw(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError> {
        let prior = PartialDocument::new::<S>(&change.prior.value);
        let next = next_spec::<S>(change)?;
        let next = next.as_ref().map(|(spec, document)| (spec, document));
        Ok(shared::withdraw(&cluster.store, (&prior.read(S::read)?, &prior.document), next).await?)
    }

    async fn apply(cluster: &Cluster, change: &ResourceChange) -> Result<Vec<u8>, CallError> {
        let partial = PartialDocument::new::<S>(arguments(change));
        let spec = partial.read(S::read)?;
        match verb(change) {
            Verb::Delete => shared::delete::<S>(cluster, &spec.record_name()).await??,
            verb => {
                let write = if verb == Verb::Create { Write::Create } else { Write::Update };
                shared::refuse_disruption(cluster, &spec, &partial.document).await??;
                shared::apply(cluster, &spec, &partial.document, write).await??;
            }
        }
        Ok(Vec::new())
    }

    async fn import(cluster: &Cluster, id: &str) -> Result<(Json, Vec<u8>), CallError> {
        Ok((shared::import::<S>(cluster, id).await??, Vec::new()))
    }
}
