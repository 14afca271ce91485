//! Works out the effective settings of each of a tenant's namespaces.
//!
//! What holds in a namespace is written in several places: the tenant, its quota, its workspace, the
//! integration config, and templates with their instances. [`resolve`] applies every default and every rule of
//! precedence once. Rendering, the diff and the warnings of a plan read only its result, so they
//! cannot disagree on what a setting means.

mod access;
mod boundary;
mod declared;
mod levels;
mod metadata;
mod network;
mod placement;
mod quota;
mod rules;
mod shared;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::access::{
    ClassAccess, ClusterAccess, Grant, Grantee, SelfServiceAccess, platform_grants, role_in,
    workspace_grants,
};
pub use self::boundary::check_operators;
pub use self::declared::{InheritedDocuments, namespace_arguments, with_declared};
pub use self::levels::{Inherited, Level, Levels};
pub use self::metadata::spared_pod_security;
pub use self::network::{Isolation, Peers};
pub use self::placement::Placement;
use self::quota::Budgets;
pub use self::quota::{Budget, QuotaTotals, Share};
pub use self::rules::TenantRules;
pub use self::shared::{AppliedTemplate, ChartFiles, SharedRecords};
use crate::boundary::{AllowedSubjects, Boundary};
use crate::guardrail::Rules;
use crate::model::layout::{Layout, Origin};
use crate::model::{
    Account, Binding, Connection, Deletion, Environment, ForeignObjects, Hibernation,
    IgnoredObject, Member, NamespaceMetadata, Repository, TemplatePermissions, Tenant,
};
use crate::names::{EnvironmentName, NamespaceName, ServiceAccountName, TenantName};
use crate::record::{HeldNamespaces, Surroundings};
use crate::refusal::Refusal;
use crate::time::{Lifetime, Timestamp};

/// A tenant, with all that it takes from other records.
#[derive(Clone, Debug)]
pub struct ResolvedTenant<'a> {
    pub name: TenantName,
    /// The time for which it was resolved.
    pub time: Timestamp,
    /// The tenant's own members, which hold wherever no environment replaces them.
    pub members: BTreeSet<Member>,
    /// The tenant's own members, and those of its environments.
    pub members_anywhere: BTreeSet<Member>,
    /// The namespaces that it lists, its sandboxes, and those that its owners have made.
    pub namespaces: BTreeMap<NamespaceName, NamespaceSettings<'a>>,
    /// The tenant's own `binding` blocks that grant nothing any more.
    pub expired_bindings: Vec<&'a Binding>,
    /// Its `inbound` and `outbound` blocks, whether or not they have expired.
    pub connections: Vec<Connection<'a>>,
    pub surroundings: &'a Surroundings,
    /// Why the shares of its namespaces must not be applied.
    pub budget_refusals: Vec<Refusal>,
    pub cluster_access: ClusterAccess,
    pub deletion: DeletionSettings<'a>,
    pub previews: Previews,
    pub argocd: Option<ArgoCd<'a>>,
    pub foreign_objects: ForeignObjects,
    pub allowed_subjects: AllowedSubjects,
    pub template_permissions: &'a TemplatePermissions,
    /// The names of the template instances that apply to any of its namespaces.
    pub template_instances: BTreeSet<String>,
}

/// All that holds in one namespace.
#[derive(Clone, Debug)]
pub struct NamespaceSettings<'a> {
    pub name: NamespaceName,
    pub origin: Origin,
    pub environment: Option<&'a EnvironmentName>,
    /// Its labels, which are what selectors see, and the annotations of the configuration.
    pub metadata: NamespaceMetadata,
    pub grants: Vec<Grant>,
    pub accounts: Vec<&'a Account>,
    /// Its share of a quota, which also gives it its LimitRange.
    pub share: Share<'a>,
    pub rules: Arc<Rules>,
    pub isolation: Isolation,
    pub boundary: Boundary,
    pub templates: Vec<AppliedTemplate<'a>>,
    pub hibernation: Option<&'a Hibernation>,
}

/// What a tenant's AppProject takes besides its namespaces and members.
#[derive(Clone, Debug)]
pub struct ArgoCd<'a> {
    pub namespace: &'a str,
    pub source_repos: BTreeSet<Repository>,
    /// The full names of the namespaces in which its Applications may be.
    pub source_namespaces: BTreeSet<NamespaceName>,
    pub deployer: ServiceAccountName,
    pub settings: ArgoCdSettings,
}

/// The settings of Argo CD that decide with whose rights it deploys. [`resolve`] takes both to be
/// on, and a caller with a cluster puts in what that has.
#[derive(Clone, Copy, Debug)]
pub struct ArgoCdSettings {
    /// It syncs as the project's service account, and not as itself.
    pub impersonates: bool,
    /// Whoever may sync an Application cannot choose another revision for it.
    pub guards_revisions: bool,
}

/// What an update of a tenant may delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "users set each of them by itself")]
pub struct DeletionSettings<'a> {
    /// Whether a namespace that leaves the configuration is deleted, and not just released.
    pub purge_removed: bool,
    pub only_if_empty: bool,
    pub require_approval: bool,
    /// What does not count against `only_if_empty`.
    pub ignored: &'a BTreeSet<IgnoredObject>,
    /// Whether a claim, a volume or a CRD is deleted when no template wants it any more.
    pub prune_data: bool,
}

/// What ends the namespaces that owners have made.
#[derive(Clone, Copy, Debug)]
pub struct Previews {
    pub ttl: Option<Lifetime>,
    pub owners_may_delete: bool,
    /// Whether the tenant asks for that, and the rules for deletion that it inherits forbid it.
    pub is_overruled: bool,
}

impl Previews {
    fn resolve(tenant: &Tenant, deletion: &Deletion) -> Self {
        let block = tenant.namespaces.self_service.as_ref();
        let is_asked_for = block.is_some_and(|it| it.owners_may_delete);
        // Admission can neither wait for an approval nor look into a namespace.
        let is_forbidden = deletion.require_approval || deletion.only_if_empty;
        Self {
            ttl: block.and_then(|it| it.ttl),
            owners_may_delete: is_asked_for && !is_forbidden,
            is_overruled: is_asked_for && is_forbidden,
        }
    }
}

/// One namespace of a tenant, while its settings are worked out.
#[derive(Clone, Copy)]
struct NamespaceInLayout<'a> {
    name: &'a NamespaceName,
    origin: &'a Origin,
    environment: Option<&'a Environment>,
    /// All of the tenant's namespaces, because arguments can refer to one by a short name.
    layout: &'a Layout,
}

impl<'a> NamespaceInLayout<'a> {
    fn each(tenant: &'a Tenant, layout: &'a Layout) -> impl Iterator<Item = Self> {
        layout.0.iter().map(move |(name, origin)| Self {
            name,
            origin,
            environment: layout.environment_of(&tenant.environment, name),
            layout,
        })
    }

    fn is_in(self, environment: Option<&Environment>) -> bool {
        self.environment.map(|it| &it.name) == environment.map(|it| &it.name)
    }

    /// The accounts that `tenant` has here.
    fn accounts(self, tenant: &Tenant) -> impl Iterator<Item = &Account> {
        tenant.account.iter().filter(move |it| self.layout.is_meant_by(&it.namespaces, self.name))
    }

    /// Whether any of `references`, which are full or listed names, means this namespace.
    fn is_among(self, references: &BTreeSet<NamespaceName>) -> bool {
        self.layout.is_among(references, self.name)
    }
}

/// Resolves `tenant` as it is `now`. `held` tells which of its namespaces were adopted, and which
/// were made by its owners.
pub fn resolve<'a>(
    tenant: &'a Tenant,
    shared: &'a SharedRecords,
    held: &HeldNamespaces,
    now: Timestamp,
) -> ResolvedTenant<'a> {
    let config = &shared.inherited.config;
    let deletion = shared.inherited.deletion();
    let layout = tenant.layout_with(held);
    let budgets = Budgets::new(tenant, shared, &layout);
    let members = Arc::new(tenant.members());
    let previews = Previews::resolve(tenant, &deletion);
    let mut namespaces = BTreeMap::new();
    for levels in shared.levels(tenant).in_each_environment() {
        let environment = levels.environment;
        let access = tenant.access_in(environment);
        let network = levels.network();
        let rules = Arc::new(levels.rules());
        let inside = Arc::new(boundary::inside(
            tenant,
            environment,
            config,
            &network,
            &layout,
            &shared.surroundings,
        ));
        for entry in NamespaceInLayout::each(tenant, &layout).filter(|it| it.is_in(environment)) {
            let metadata = metadata::resolve(levels, held, &rules, entry);
            let is_data = entry.is_among(&tenant.namespaces.data);

            let owners_may_delete =
                previews.owners_may_delete && *entry.origin == Origin::SelfService;
            let mut grants = access::grants(levels, &access, entry, &metadata.labels, now);
            grants.extend(Grant::of_deletion(&access).filter(|_| owners_may_delete));
            if held.get(entry.name).is_some_and(|it| it.expired) {
                grants.clear();
            }
            let settings = NamespaceSettings {
                name: entry.name.clone(),
                origin: entry.origin.clone(),
                environment: environment.map(|it| &it.name),
                grants,
                accounts: entry.accounts(tenant).collect(),
                share: budgets.share_of(entry),
                rules: with_exceptions(&rules, tenant, entry),
                isolation: network::isolation(tenant, &network, entry, &shared.surroundings, now),
                boundary: Boundary {
                    inside: inside.clone(),
                    members: if inside.has_own_members {
                        Arc::new(tenant.members_in(environment, entry.origin))
                    } else {
                        members.clone()
                    },
                    namespace: entry.name.clone(),
                    allowances: boundary::allowances(config, &network, is_data, owners_may_delete),
                    is_data,
                },
                templates: shared.templates_for(tenant, &metadata.labels),
                hibernation: tenant.hibernation_in(environment),
                metadata,
            };
            namespaces.insert(entry.name.clone(), settings);
        }
    }
    ResolvedTenant {
        name: tenant.name.clone(),
        time: now,
        expired_bindings: (tenant.access_control.binding.iter().map(|it| &*it.binding))
            .filter(|binding| binding.has_expired(now))
            .collect(),
        connections: tenant.connections().collect(),
        surroundings: &shared.surroundings,
        members: Arc::unwrap_or_clone(members),
        members_anywhere: tenant.members_anywhere(),
        namespaces,
        budget_refusals: budgets.refusals(),
        cluster_access: ClusterAccess::resolve(shared.levels(tenant), held),
        deletion: DeletionSettings {
            purge_removed: tenant.namespaces.purge_removed,
            only_if_empty: tenant.namespaces.purge_only_if_empty || deletion.only_if_empty,
            require_approval: deletion.require_approval,
            ignored: &config.deletion.ignore,
            prune_data: tenant.namespaces.prune_data,
        },
        previews,
        argocd: tenant.argocd.as_ref().zip(access::deployer(tenant)).map(|(block, deployer)| {
            ArgoCd {
                namespace: config.argocd.namespace(),
                source_repos: block.source_repos.clone(),
                source_namespaces: layout
                    .names(false)
                    .filter(|it| layout.is_among(&block.source_namespaces, it))
                    .cloned()
                    .collect(),
                deployer,
                settings: ArgoCdSettings { impersonates: true, guards_revisions: true },
            }
        }),
        foreign_objects: config.foreign_objects,
        allowed_subjects: boundary::allowed_subjects(config),
        template_permissions: &config.templates,
        template_instances: shared.instances.keys().map(|id| id.name.clone()).collect(),
    }
}

/// The `rules` of its environment, with the exceptions that `tenant` has in the namespace `entry`.
fn with_exceptions(
    rules: &Arc<Rules>,
    tenant: &Tenant,
    entry: NamespaceInLayout<'_>,
) -> Arc<Rules> {
    let exceptions = tenant.exceptions(|it| entry.layout.is_meant_by(&it.namespaces, entry.name));
    if exceptions.0.is_empty() {
        rules.clone()
    } else {
        Arc::new(rules.with_exceptions(exceptions))
    }
}

/// The labels of each of a tenant's namespaces. They tell which template instances apply to it,
/// and so are needed before all that [`resolve`] takes has been read.
pub fn namespace_labels(
    levels: Levels<'_>,
    held: &HeldNamespaces,
) -> Vec<BTreeMap<String, String>> {
    let layout = levels.tenant.layout_with(held);
    let mut labels = Vec::new();
    for levels in levels.in_each_environment() {
        let rules = levels.rules();
        let entries = NamespaceInLayout::each(levels.tenant, &layout);
        let entries = entries.filter(|it| it.is_in(levels.environment));
        labels.extend(entries.map(|it| metadata::resolve(levels, held, &rules, it).labels));
    }
    labels
}
