//! Who counts as inside a tenant, and what its members may open to those outside.

use std::collections::BTreeSet;

use super::network::pod_ranges;
use crate::boundary::{Allowance, AllowedSubjects, Inside, Sources};
use crate::model::layout::{Layout, Origin};
use crate::model::{AllowFrom, Environment, IntegrationConfig, Network, SelfService, Spec, Tenant};
use crate::names::{EnvironmentName, NamespaceName};
use crate::record::Surroundings;
use crate::refusal::{Outcome, Refusal, Refusals};

pub fn inside(
    tenant: &Tenant,
    environment: Option<&Environment>,
    config: &IntegrationConfig,
    network: &Network,
    layout: &Layout,
    surroundings: &Surroundings,
) -> Inside {
    let has_same_members = |name: &&NamespaceName| {
        source_of_members(layout.environment_of(&tenant.environment, name))
            == source_of_members(environment)
    };
    let members_differ = tenant.environment.iter().any(Environment::has_own_members);
    let self_service = layout.0.iter().filter(|(_, origin)| **origin == Origin::SelfService);
    Inside {
        tenant: tenant.name.clone(),
        has_own_members: source_of_members(environment).is_some(),
        namespaces: layout.names(false).cloned().collect(),
        account_namespaces: members_differ
            .then(|| layout.names(false).filter(has_same_members).cloned().collect()),
        self_service: self_service.map(|(name, _)| name.clone()).collect(),
        has_previews: tenant
            .namespaces
            .self_service
            .as_ref()
            .is_some_and(SelfService::makes_previews),
        admitted_tenants: network.allow_tenants.clone(),
        sources: sources(tenant, environment, network, layout),
        pod_ranges: pod_ranges(network, surroundings),
        allowed_subjects: allowed_subjects(config),
        privileged: config.privileged.clone(),
        denied: config.namespace_access_policy.deny.clone(),
    }
}

/// Refuses an operator that by default would serve a namespace with other members than the one that it
/// runs in. Whoever can run pods beside an operator can act as it.
pub fn check_operators(tenant: &Tenant) -> Outcome {
    let layout = tenant.layout();
    let members_of = |name| source_of_members(layout.environment_of(&tenant.environment, name));
    let by_default = tenant.operator.iter().filter(|operator| operator.namespaces.is_empty());
    Refusals::check(by_default.filter_map(|operator| {
        let (home, _) = layout.0.get_key_value(operator.service_account.parts().0)?;
        let served = layout.served_by(operator).find(|it| members_of(it) != members_of(home))?;
        let cause = format!(
            "has the operator {} in {home}, where it would give the members its roles in {served}, \
             which has others. List the operator's `namespaces`, with {served} only if that is meant",
            operator.name
        );
        Some(Refusal::inapplicable(&tenant.record_id(), cause))
    }))
}

pub fn allowed_subjects(config: &IntegrationConfig) -> AllowedSubjects {
    AllowedSubjects(config.protection.allowed_subjects.subjects().collect())
}

/// With `nothing`, it is for members to say pod by pod which of their namespaces may connect.
fn sources(
    tenant: &Tenant,
    environment: Option<&Environment>,
    network: &Network,
    layout: &Layout,
) -> Option<Sources> {
    let name = environment.map(|it| &it.name);
    let is_in_it = |namespace: &&NamespaceName| {
        layout.environment_of(&tenant.environment, namespace).map(|it| &it.name) == name
    };
    match network.allow_from.filter(|_| network.isolates())? {
        AllowFrom::Environment => Some(Sources::Environment {
            name: name.cloned(),
            namespaces: layout.names(false).filter(is_in_it).cloned().collect(),
        }),
        AllowFrom::Namespace => Some(Sources::Itself),
        AllowFrom::Tenant | AllowFrom::Nothing => None,
    }
}

/// The environment that says who the members in `environment` are, or `None` if the tenant does.
fn source_of_members(environment: Option<&Environment>) -> Option<&EnvironmentName> {
    environment.filter(|it| it.has_own_members()).map(|it| &it.name)
}

/// Members may open whatever the provider's own isolation leaves open, and what `protection` says.
pub fn allowances(
    config: &IntegrationConfig,
    network: &Network,
    is_data: bool,
    owners_may_delete: bool,
) -> BTreeSet<Allowance> {
    let may_open = config.protection.allow_open_network_policies;
    let is_allowed = |allowance: &Allowance| match allowance {
        Allowance::Outsiders => config.protection.allow_outsider_bindings,
        Allowance::AnyIngress => may_open || !network.isolates(),
        Allowance::AnyEgress => may_open || !(network.restricts_egress() || is_data),
        Allowance::PlatformPeers => network.platform_namespaces.is_none() && !is_data,
        Allowance::Deletion => owners_may_delete,
    };
    Allowance::ALL.iter().copied().filter(is_allowed).collect()
}
