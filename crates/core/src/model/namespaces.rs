//! The namespaces that a tenant asks for.

use std::collections::{BTreeMap, BTreeSet};

use super::TenantMetadata;
use super::resource::{Amounts, ResourceName, check_entries};
use crate::keys;
use crate::names::{MetadataKey, NamespaceName, SubjectName, TenantName};
use crate::problem::PathStep;
use crate::schema::{Decoder, Distinct, block};
use crate::time::Lifetime;

block! {
    /// A tenant's namespaces.
    pub struct Namespaces checked by Namespaces::check {
        /// What the names of `with_tenant_prefix` and of sandboxes start with. The default is the tenant's
        /// name. After a rename, set it to the old one.
        prefix since 3: Option<TenantName>,
        /// Namespaces named `<tenant>-<name>`.
        with_tenant_prefix: Distinct<NamespaceName>,
        /// Namespaces named exactly as listed.
        without_tenant_prefix: Distinct<NamespaceName>,
        /// The namespaces that the tenant may take over if they already exist, by full or listed
        /// name. Another tenant's namespace is taken over only by that tenant's `hand_over`.
        adopt: BTreeSet<NamespaceName>,
        /// For a listed namespace, by full or listed name, the tenant that may `adopt` it. It stays this
        /// tenant's until then, and is never purged. Afterwards, take it out of both lists.
        hand_over since 3: BTreeMap<NamespaceName, TenantName>,
        /// Each namespace's weight when the quota's `scope` is `tenant` or `pool`, by full or
        /// listed name; `sandbox` and `self-service` stand for every namespace of that sort. The
        /// default is 1.
        quota_weights: BTreeMap<NamespaceName, u32>,
        /// For a namespace, named as in `quota_weights`, exact amounts of some resources. They come
        /// off the budget first, and the other namespaces split the rest.
        quota_amounts since 2: BTreeMap<NamespaceName, Amounts>,
        /// Delete the namespaces, with all that they hold, when the tenant is destroyed. By default
        /// they are released: access is revoked and everything else stays.
        on_delete_purge_namespaces: bool,
        /// Delete a namespace or sandbox when it leaves the configuration. By default it is
        /// released.
        purge_removed: bool,
        /// Refuse to purge a namespace that holds objects which neither Kubernetes nor the provider
        /// created, and list them. A PersistentVolumeClaim always counts.
        purge_only_if_empty: bool,
        /// Delete a PersistentVolumeClaim, a PersistentVolume or a CRD when no template wants it
        /// any more. By default it stays.
        prune_data: bool,
        /// A personal namespace for each owner and editor.
        sandboxes: Sandboxes,
        /// Lets owners create namespaces named `<tenant>-*`, with the label `tenancy.tf/tenant`.
        /// Nobody can use one until an apply or `tenancy reconcile` sets it up. Removing this block
        /// releases them, or deletes them if `purge_removed` is set.
        self_service: Option<SelfService>,
        /// The namespaces that hold data, by full or listed name. Their pods can connect only to
        /// the tenant, DNS, the platform's namespaces, `egress_tenants` and `data_egress_cidrs`,
        /// and so not to the API server.
        data: BTreeSet<NamespaceName>,
        /// Labels and annotations of the namespaces. In order of precedence: `specific`, `sandbox`,
        /// `common`, the integration config.
        metadata: TenantMetadata,
    }

    /// Namespaces that owners create themselves.
    pub struct SelfService checked by SelfService::check {
        /// How many such namespaces are set up. At that number, no more can be created. A quota of
        /// scope `tenant` or `pool` is split as if all existed.
        max: u32,
        /// How long after it is set up `tenancy reconcile` deletes each, with all that it holds,
        /// such as `72h`. A namespace keeps the deadline that it got then.
        ttl since 2: Option<Lifetime>,
        /// Let owners delete the namespaces that owners have made.
        owners_may_delete since 2: bool,
        /// The keys of the other labels that an owner may give a new namespace, at most ten.
        allowed_labels since 2: BTreeSet<MetadataKey>,
    }

    /// Personal namespaces.
    pub struct Sandboxes {
        /// Give each owner and editor the namespace `<tenant>-<user>-sandbox`.
        enabled: bool,
        /// Keep other members out of each sandbox. By default they may view it.
        private: bool,
        /// The users in each group. Kubernetes cannot list them, so a group's members get
        /// sandboxes only if they are named here.
        group_members: BTreeMap<SubjectName, BTreeSet<SubjectName>>,
        /// For a user name, what to put in place of `<user>`, such as when two users' sandboxes
        /// would get one name.
        names: BTreeMap<SubjectName, NamespaceName>,
    }
}

impl Namespaces {
    fn check(&self, decoder: &mut Decoder) {
        decoder.within(PathStep::Field("quota_amounts".into()), |decoder| {
            for (namespace, amounts) in &self.quota_amounts {
                let key = PathStep::Key(namespace.to_string());
                check_entries(key, amounts, decoder, ResourceName::check_in_quota);
            }
            Some(())
        });
    }
}

impl SelfService {
    /// Admission has to ask the authorizer about each label, and may do that only so often.
    pub const MAX_LABELS: usize = 10;

    /// Whether its namespaces are *previews*, which come and go without an apply.
    pub fn makes_previews(&self) -> bool {
        self.ttl.is_some() || self.owners_may_delete
    }

    fn check(&self, decoder: &mut Decoder) {
        let count = self.allowed_labels.len();
        if count > Self::MAX_LABELS {
            let message = format!("it has {count} keys, and the most is {}", Self::MAX_LABELS);
            decoder.error_at("allowed_labels", message);
        }
        for key in self.allowed_labels.iter().filter(|key| key.starts_with(keys::POD_SECURITY)) {
            let message =
                format!("with {key}, an owner could loosen Pod Security; take it off the list");
            decoder.error_at("allowed_labels", message);
        }
    }
}
