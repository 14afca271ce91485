//! What all tenants of a cluster share: the CRDs, the policies, three ClusterRoles and
//! `tenancy-system`.
//!
//! Many states and provider versions use one install, so it carries a revision, and an older
//! provider leaves a newer install alone.

mod crd;
pub mod custom_policy;
mod guardrails;
mod node_selector;
mod policy;
pub mod policy_trial;
pub mod probe;
mod protection;
pub(crate) mod protection_texts;
pub mod reservations;
pub mod roles;
mod self_service;
mod sleep;
mod type_warning;
pub mod upgrade;

use serde_json::json;

pub use self::self_service::AT_THE_CAP;
use crate::guardrail::Reservations;
use crate::keys;
use crate::model::{
    IntegrationConfig, Policy, Quota, Template, TemplateInstance, Tenant, Workspace,
};
use crate::object::{Kind, Object};
use crate::revision::REVISION;

/// Every object of the install, with the [`probe`] at `epoch`. `mutating_policies` is that kind as
/// the cluster serves it, if it does.
pub fn objects(
    epoch: u32,
    mutating_policies: Option<&Kind>,
    reservations: &Reservations,
) -> Vec<Object> {
    let parts = [
        crd::for_spec::<Tenant>(&[
            ("Quota", ".spec.quota"),
            ("Description", ".spec.desc"),
            ("Workspace", ".spec.workspace"),
        ]),
        crd::for_spec::<Quota>(&[("Scope", ".spec.scope")]),
        crd::for_spec::<Workspace>(&[]),
        crd::for_spec::<IntegrationConfig>(&[]),
        crd::for_spec::<Template>(&[]),
        crd::for_spec::<TemplateInstance>(&[
            ("Template", ".spec.template"),
            ("Version", ".spec.version"),
        ]),
        crd::for_spec::<Policy>(&[("Enforcement", ".spec.enforcement")]),
        crd::for_ledger(),
        Object::new(Kind::NAMESPACE.named(keys::SYSTEM_NAMESPACE), json!({})),
        roles::plan(),
        roles::apply(),
        roles::delete_previews(),
    ];
    let revision = REVISION.to_string();
    let shared = |object: Object| {
        object.with_label(keys::SHARED, "true").with_annotation(keys::REVISION, &revision)
    };
    let policies = [
        guardrails::objects(mutating_policies.is_some(), reservations),
        mutating_policies.into_iter().flat_map(node_selector::objects).collect(),
        protection::objects(),
        self_service::objects().into(),
        sleep::objects().into(),
        probe::objects(epoch).into(),
    ];
    parts.into_iter().chain(policies.into_iter().flatten()).map(shared).collect()
}
