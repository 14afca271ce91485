//! From a tenant and the records that it names to the objects that should exist.

mod access;
mod classes;
mod limits;
mod namespace;
mod network;

use std::collections::BTreeMap;

pub use self::access::{binding, parse_subject};
pub use self::classes::access as class_access;
pub use self::limits::LIMITS_NAME;
use crate::boundary::Boundary;
use crate::guardrail::Rules;
use crate::keys;
use crate::layout::{Layout, Origin};
use crate::model::{IntegrationConfig, Quota, Tenant};
use crate::names::NamespaceName;
use crate::object::Object;
use crate::record::Holdings;

/// All that a tenant's objects follow from.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub tenant: &'a Tenant,
    pub quota: &'a Quota,
    pub config: &'a IntegrationConfig,
    /// What the tenant's record says of the namespaces that it holds.
    pub holdings: &'a Holdings,
}

/// What a tenant should have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Desired {
    pub namespaces: Vec<Object>,
    /// What must be in place before anyone gets access.
    pub limits: Vec<Object>,
    pub access: Vec<Object>,
}

impl Desired {
    /// Every object, in the order in which it is made.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.namespaces.iter().chain(&self.limits).chain(&self.access)
    }
}

/// One namespace while it is rendered.
struct Site<'a> {
    name: &'a NamespaceName,
    origin: &'a Origin,
    layout: &'a Layout,
}

/// The labels of each of a tenant's namespaces, which is what selectors pick them by.
pub fn labels(
    tenant: &Tenant,
    config: &IntegrationConfig,
    holdings: &Holdings,
) -> impl Iterator<Item = BTreeMap<String, String>> + use<> {
    let (layout, shared) = (tenant.layout(), Rules::of(tenant, config).stamp().labels);
    let labels = |(name, origin)| {
        let own =
            namespace::stamp(tenant, config, holdings, &Site { name, origin, layout: &layout })
                .labels;
        own.into_iter().chain(shared.clone()).collect()
    };
    layout.0.iter().map(labels).collect::<Vec<_>>().into_iter()
}

/// Renders a tenant.
pub fn render(inputs: Inputs<'_>) -> Desired {
    let layout = inputs.tenant.layout();
    let sites = layout.0.iter().map(|(name, origin)| Site { name, origin, layout: &layout });
    let sites: Vec<_> = sites.collect();
    let total_weight = sites.iter().map(|it| u64::from(limits::weight(inputs.tenant, it))).sum();
    let network = inputs.tenant.network.over(&inputs.config.network);
    let owned = |object: Object| object.with_label(keys::TENANT, &inputs.tenant.name);

    let mut shared = Rules::of(inputs.tenant, inputs.config).stamp();
    shared.annotations.extend(Boundary::new(inputs.tenant, inputs.config).annotations());

    let mut desired = Desired::default();
    desired.access.extend(classes::access(inputs.tenant).into_iter().map(owned));
    for site in &sites {
        let mut stamp = namespace::stamp(inputs.tenant, inputs.config, inputs.holdings, site);
        stamp.overlay(shared.clone());
        let limits = [
            limits::resource_quota(inputs, site, total_weight),
            limits::limit_range(inputs.quota, site),
            network::policy(&inputs.tenant.name, &network, site),
        ];
        desired.limits.extend(limits.into_iter().flatten().map(owned));
        desired.access.extend(access::bindings(inputs, site, &stamp.labels).into_iter().map(owned));
        desired.namespaces.push(namespace::object(site, stamp));
    }
    desired
}
