//! The kinds of object that the provider writes and reads.
//!
//! [`MANAGED`] is the one list of what a tenant is made of. From it follow how each kind is
//! compared, read and watched, what the protection policy covers, which names a template may not
//! use, and the rules of every role that ships with the provider.

use crate::keys;
use crate::object::{Kind, Object};

/// A kind that the provider renders for tenants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManagedKind {
    pub kind: Kind,
    pub scope: Scope,
    pub selection: Selection,
    pub comparison: Comparison,
}

/// Where the objects of a kind live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    /// In a tenant's namespaces, where the protection policy keeps members from changing them.
    Namespaced,
}

/// Which objects of a kind are read and watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The objects with the label `tenancy.tf/tenant`.
    Labelled,
    /// All of them. They add up, so one that someone else made can undo the provider's.
    All,
}

/// How a live object is compared with the desired one, besides its labels and annotations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// Nothing else is the provider's.
    MetadataOnly,
    /// Every field must be equal.
    Exact,
    /// As [`Self::Exact`], but `1k` equals `1000`, because the API server respells quantities.
    Quantities,
}

/// Every kind that the provider renders for tenants.
#[rustfmt::skip]
pub const MANAGED: &[ManagedKind] = {
    use {Comparison::{Exact, MetadataOnly, Quantities}, Scope::{Cluster, Namespaced}};
    use Selection::{All, Labelled};
    &[
        managed(Kind::NAMESPACE,            Cluster,    Labelled, MetadataOnly),
        managed(Kind::RESOURCE_QUOTA,       Namespaced, Labelled, Quantities),
        managed(Kind::LIMIT_RANGE,          Namespaced, Labelled, Quantities),
        managed(Kind::NETWORK_POLICY,       Namespaced, All,      Exact),
        managed(Kind::ROLE_BINDING,         Namespaced, All,      Exact),
        managed(Kind::CLUSTER_ROLE,         Cluster,    Labelled, Exact),
        managed(Kind::CLUSTER_ROLE_BINDING, Cluster,    Labelled, Exact),
    ]
};

/// The kinds that only the shared install has.
pub const INSTALLED: &[Kind] = &[
    Kind::CRD,
    Kind::POLICY,
    Kind::POLICY_BINDING,
    Kind::MUTATING_POLICY,
    Kind::MUTATING_POLICY_BINDING,
];

/// The kinds that a plan reads to warn of what a purge would delete or a rule would strand, and
/// that `tenancy status` reads.
pub const INSPECTED: &[Kind] = &[
    Kind::POD,
    Kind::CLAIM,
    Kind::VOLUME,
    Kind::NODE,
    Kind::SERVICE,
    Kind::REPLICATION_CONTROLLER,
    Kind::DEPLOYMENT,
    Kind::STATEFUL_SET,
    Kind::DAEMON_SET,
    Kind::REPLICA_SET,
    Kind::JOB,
    Kind::CRON_JOB,
    Kind::INGRESS,
    Kind::INGRESS_CLASS,
    Kind::STORAGE_CLASS,
    Kind::PRIORITY_CLASS,
    Kind::RUNTIME_CLASS,
    Kind::OPENSHIFT_ROUTE,
    Kind::OPENSHIFT_GROUP,
    Kind::OPENSHIFT_INGRESS_CONFIG,
    Kind::GATEWAY_CLASS,
    Kind::GATEWAY,
    Kind::LISTENER_SET,
    Kind::HTTP_ROUTE,
    Kind::GRPC_ROUTE,
    Kind::TLS_ROUTE,
    Kind::TCP_ROUTE,
    Kind::UDP_ROUTE,
    Kind::FLUX_KUSTOMIZATION,
    Kind::FLUX_HELM_RELEASE,
];

/// The kinds that are added up where no quota does that, for costs and for pools.
pub const PRICED: &[Kind] = &[Kind::POD, Kind::CLAIM, Kind::SERVICE];

/// The kinds by which network plugins allow or deny more than NetworkPolicies do.
#[rustfmt::skip]
pub const PLUGIN_POLICIES: &[(Kind, Scope)] = &[
    (Kind::new("cilium.io/v2", "CiliumNetworkPolicy", "ciliumnetworkpolicies"), Scope::Namespaced),
    (Kind::new("cilium.io/v2", "CiliumClusterwideNetworkPolicy", "ciliumclusterwidenetworkpolicies"), Scope::Cluster),
    (Kind::new("crd.projectcalico.org/v1", "NetworkPolicy", "networkpolicies"), Scope::Namespaced),
    (Kind::new("crd.projectcalico.org/v1", "GlobalNetworkPolicy", "globalnetworkpolicies"), Scope::Cluster),
    (Kind::new("crd.antrea.io/v1beta1", "NetworkPolicy", "networkpolicies"), Scope::Namespaced),
    (Kind::new("crd.antrea.io/v1beta1", "ClusterNetworkPolicy", "clusternetworkpolicies"), Scope::Cluster),
    (Kind::new("k8s.ovn.org/v1", "EgressFirewall", "egressfirewalls"), Scope::Namespaced),
    (Kind::new("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy", "adminnetworkpolicies"), Scope::Cluster),
    (Kind::new("policy.networking.k8s.io/v1alpha1", "BaselineAdminNetworkPolicy", "baselineadminnetworkpolicies"), Scope::Cluster),
    (Kind::new("policy.networking.k8s.io/v1alpha2", "ClusterNetworkPolicy", "clusternetworkpolicies"), Scope::Cluster),
];

const fn managed(
    kind: Kind,
    scope: Scope,
    selection: Selection,
    comparison: Comparison,
) -> ManagedKind {
    ManagedKind { kind, scope, selection, comparison }
}

impl ManagedKind {
    /// The entry of `kind` in [`MANAGED`], in whatever version `kind` is written.
    pub fn find(kind: &Kind) -> Option<&'static Self> {
        MANAGED.iter().find(|managed| managed.kind.is_same_as(kind))
    }

    /// The kinds that the provider renders inside a tenant's namespaces.
    pub fn namespaced() -> impl Iterator<Item = &'static Self> {
        MANAGED.iter().filter(|managed| managed.scope == Scope::Namespaced)
    }
}

/// Whether the provider rendered `object` for some tenant, and so may remove it.
pub fn is_rendered(object: &Object) -> bool {
    object.label(keys::TENANT).is_some() && keys::is_own_name(&object.id.name)
}

/// Each run of `kinds` that share an API group, as the group and the names of its resources. That
/// is the form in which RBAC rules and admission policies list them.
pub fn by_group<'a>(kinds: impl IntoIterator<Item = &'a Kind>) -> Vec<(&'a str, Vec<&'a str>)> {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for kind in kinds {
        match groups.last_mut() {
            Some((group, resources)) if *group == kind.group() => resources.push(&kind.plural),
            _ => groups.push((kind.group(), vec![&kind.plural])),
        }
    }
    groups
}
