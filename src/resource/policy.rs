//! `tenancy_policy`.

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_cluster::shared::Write;
use tenancy_cluster::{Cluster, Reading, policy};
use tenancy_core::model::{Policy, Spec};
use tenancy_plugin::{ResourceChange, State};

use super::timeouts::Verb;
use super::{Lifecycle, arguments, record_name, verb};
use crate::diagnostics::CallError;
use crate::document::PartialDocument;

pub struct Policies;

#[async_trait]
impl Lifecycle for Policies {
    type Spec = Policy;

    async fn read(cluster: &Cluster, state: &State) -> Result<Option<Reading>, CallError> {
        let name = record_name::<Policy>(&state.value).unwrap_or_default();
        Ok(policy::refresh(&cluster.store, &name).await??)
    }

    async fn plan(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError> {
        if verb(change) == Verb::Delete {
            return Ok(());
        }
        let partial = PartialDocument::new::<Policy>(&change.next);
        if !partial.is_known() {
            let name = record_name::<Policy>(&change.next).unwrap_or_default();
            let detail = "Some of its arguments are not known until apply, so it is not previewed.";
            cluster.warnings().add(format!("Policy {name} may strand workloads"), detail);
            return Ok(());
        }
        Ok(policy::plan(cluster, &partial.read(Policy::read)?, &partial.document).await??)
    }

    async fn apply(cluster: &Cluster, change: &ResourceChange) -> Result<Vec<u8>, CallError> {
        let store = &cluster.store;
        let write = match verb(change) {
            Verb::Create => Write::Create,
            Verb::Delete => {
                let name = record_name::<Policy>(arguments(change)).unwrap_or_default();
                return Ok(policy::delete(store, &name).await?.map(|()| Vec::new())?);
            }
            _ => Write::Update,
        };
        let partial = PartialDocument::new::<Policy>(&change.next);
        let policy = partial.read(Policy::read)?;
        policy::refuse_disruption(cluster, &policy, &partial.document).await??;
        policy::apply(store, &policy, &partial.document, write).await??;
        Ok(Vec::new())
    }

    async fn import(cluster: &Cluster, id: &str) -> Result<(Json, Vec<u8>), CallError> {
        Ok((policy::import(&cluster.store, id).await??, Vec::new()))
    }
}
