//! The life of a `tenancy_policy`: a record, a ValidatingAdmissionPolicy and its binding.
//!
//! No tenant depends on a policy, so its writes touch no tenant.

mod read;
mod trial;
mod write;

use tenancy_core::model::{Policy, PolicyKind, Spec};
use tenancy_core::object::Kind;
use tenancy_core::refusal::{Outcome, Refusal};

pub use self::read::{all, drift_of, import, plan, refresh, refuse_disruption};
pub use self::write::{apply, clear_record, delete};
use crate::client::Client;
use crate::error::Result;
use crate::tasks::all_outcomes;

/// The kinds of `policy`, as the cluster serves them.
async fn kinds_of(client: &Client, policy: &Policy) -> Result<Outcome<Vec<Kind>>> {
    let id = &policy.record_id();
    let find = async |kind: &PolicyKind| {
        if let Some(built_in) = kind.built_in() {
            return Ok(Ok(built_in.clone()));
        }
        Ok(match client.served_in(&kind.group, &kind.name).await? {
            Some(served) if served.namespaced => Ok(served.kind),
            Some(_) => {
                let cause = format!("names {kind}, whose objects are in no namespace; remove it");
                Err(Refusal::inapplicable(id, cause).into())
            }
            None => Err(Refusal::KindNotServed { id: id.clone(), kind: kind.to_string() }.into()),
        })
    };
    all_outcomes(policy.kinds.iter().map(find).collect::<Vec<_>>()).await
}
