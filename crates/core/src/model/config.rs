//! The integration config: the rules that the platform sets once for every tenant.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::binding::{self, PlatformBinding, check_names};
use super::metadata::{Metadata, SandboxMetadata};
use super::privilege::{NamespaceAccessPolicy, Privileged, Protection};
use super::{
    API_VERSION, Guardrails, Network, PlatformArgoCd, Prices, Quota, Reconcile, ResourceName, Role,
    Selector, Spec, TemplatePermissions, WorkspaceDeletion,
};
use crate::guardrail::Enforcement;
use crate::names::{ClusterRoleName, ObjectName};
use crate::object::Kind;
use crate::pattern::Pattern;
use crate::problem::{Invalid, invalid};
use crate::quantity::Quantity;
use crate::schema::{Decode, Decoder, Overrides, block, choice, text};

block! {
    /// The platform's rules for all tenants. A cluster has at most one, and a change reaches every
    /// tenant in the same apply.
    pub struct IntegrationConfig checked by IntegrationConfig::check_together {
        /// The ClusterRoles that owners, editors and viewers get.
        tenant_roles: TenantRoles,
        /// Gives roles to some subjects in the namespaces of any tenant, without making them
        /// members.
        binding as "bindings" since 2: Vec<PlatformBinding>,
        /// Labels and annotations of every tenant's namespaces. A tenant can override them.
        metadata: PlatformMetadata,
        /// Pod Security admission in every tenant's namespaces. A tenant's labels can override it.
        pod_security: PodSecurity,
        /// Network isolation for every tenant.
        network: Network,
        /// RE2 expressions for namespaces that no tenant can have. `default`, `kube-*`,
        /// `openshift*` and `tenancy-system` are always reserved.
        reserved_namespaces: Vec<Pattern>,
        /// Who is exempt from the protection policy, besides those who may update Tenant objects.
        /// This grants no rights, and guardrails still apply. A name that starts with `^` is an RE2
        /// expression.
        privileged: Privileged,
        /// Restrictions that apply even to privileged users.
        namespace_access_policy: NamespaceAccessPolicy,
        /// What the protection policy lets members do.
        protection: Protection,
        /// The name of the `tenancy_quota` of every tenant that gets none from itself or its workspace.
        default_quota since 3: Option<ObjectName>,
        /// The range that every amount in a quota's `hard` must lie in.
        quota_valid_range: QuotaRange,
        /// The `BLOCK` of every tenant that gets none from itself or its workspace.
        guardrails since 3: Overrides<Guardrails>,
        /// `deny`, `warn` or `audit`, for tenants that get no `enforcement` from themselves or their
        /// workspace. The default is `deny`.
        enforcement: Option<Enforcement>,
        /// What to do when someone else's RoleBinding names a non-member, or their NetworkPolicy
        /// admits another tenant: `warn` (the default), `remove` or `ignore`.
        foreign_objects: ForeignObjects,
        /// What templates may do beyond the namespace that they are applied to. Each list is empty
        /// until it is set.
        templates: TemplatePermissions,
        /// Rules for removing namespaces, which no tenant can loosen. They hold for as long as any
        /// tenant exists, even after this resource is destroyed.
        deletion: Deletion,
        /// Where the AppProjects of tenants go.
        argocd since 2: PlatformArgoCd,
        /// The prices for `tenancy cost`. With them, `tenancy reconcile --watch` keeps a ledger for each month's bill.
        prices since 2: Option<Prices>,
        /// Let members read their tenant's record, namespaces and ledger by name, for `tenancy mine`.
        member_discovery since 2: bool,
        /// Runs `tenancy reconcile` in the cluster, with only the rights that the features in use
        /// need. It ends access and previews on time, moves pools, follows sleep schedules and
        /// repairs drift.
        reconcile since 3: Option<Reconcile>,
    }

    /// The platform's rules for removing namespaces.
    pub struct Deletion {
        /// Make each purge revoke access and then wait for `tenancy deletions approve`.
        require_approval: bool,
        /// Act as if every tenant had set `purge_only_if_empty`.
        only_if_empty: bool,
        /// Never give a namespace that one tenant has released to another tenant.
        forbid_reuse: bool,
        /// More objects that do not keep a namespace from counting as empty, each as `Kind/name`.
        /// It is for what an add-on puts into every namespace.
        ignore since 2: BTreeSet<IgnoredObject>,
    }

    /// Bounds on amounts.
    pub struct QuotaRange checked by QuotaRange::check {
        /// The smallest amount allowed.
        start: Option<Quantity>,
        /// The largest amount allowed.
        end: Option<Quantity>,
    }

    /// The ClusterRoles behind each role.
    pub struct TenantRoles {
        /// For namespaces that no `custom` block selects.
        default: DefaultRoles,
        /// For the selected namespaces, in place of `default`. Blocks that select the same
        /// namespace add up, and a role that none of them sets comes from `default`.
        custom: Vec<CustomRoles>,
    }

    /// The ClusterRoles of most namespaces.
    pub struct DefaultRoles {
        /// The owners' ClusterRoles. The default is `admin`.
        owner as "owner.clusterRoles": Option<BTreeSet<ClusterRoleName>>,
        /// The editors' ClusterRoles. The default is `edit`.
        editor as "editor.clusterRoles": Option<BTreeSet<ClusterRoleName>>,
        /// The viewers' ClusterRoles. The default is `view`.
        viewer as "viewer.clusterRoles": Option<BTreeSet<ClusterRoleName>>,
    }

    /// The ClusterRoles of some namespaces.
    pub struct CustomRoles {
        /// The namespaces, by the labels that the provider gives them.
        selector as "labelSelector": Selector,
        /// The owners' ClusterRoles.
        owner as "owner.clusterRoles": Option<BTreeSet<ClusterRoleName>>,
        /// The editors' ClusterRoles.
        editor as "editor.clusterRoles": Option<BTreeSet<ClusterRoleName>>,
        /// The viewers' ClusterRoles.
        viewer as "viewer.clusterRoles": Option<BTreeSet<ClusterRoleName>>,
    }

    /// Labels and annotations of every tenant's namespaces.
    pub struct PlatformMetadata {
        /// For all namespaces, sandboxes too.
        namespaces: Metadata,
        /// For sandboxes. `{{ TENANT.USERNAME }}` in a value stands for the sandbox's user.
        sandboxes: SandboxMetadata,
    }

    /// The levels of Pod Security admission: `privileged`, `baseline` or `restricted`.
    pub struct PodSecurity {
        /// Pods that violate this level are refused. The default is `baseline`, without which any
        /// editor could take over a node; in an adopted namespace the default only warns. A namespace
        /// that was stricter when its tenant took it over stays so.
        enforce: Option<PodSecurityLevel>,
        /// Pods that violate this level get a warning.
        warn: Option<PodSecurityLevel>,
        /// Pods that violate this level are marked in the audit log.
        audit: Option<PodSecurityLevel>,
        /// The Kubernetes version whose rules apply, such as `v1.30`. The default is `latest`.
        version: Option<PodSecurityVersion>,
    }
}

choice! {
    /// What to do about an object that lets outsiders into a tenant and is not the provider's.
    pub enum ForeignObjects or Warn {
        Warn = "warn",
        Remove = "remove",
        Ignore = "ignore",
    }

    /// One of the Pod Security Standards, from loosest to strictest.
    pub enum PodSecurityLevel {
        Privileged = "privileged",
        Baseline = "baseline",
        Restricted = "restricted",
    }
}

text! {
    /// `latest`, or a minor version of Kubernetes.
    pub struct PodSecurityVersion checked by pod_security_version;
    /// An object in any namespace, as `Kind/name`.
    pub struct IgnoredObject checked by ignored_object;
}

fn ignored_object(text: &str) -> Result<(), Invalid> {
    let (kind, name) = text.split_once('/').unwrap_or_default();
    let is_kind = kind.starts_with(|first: char| first.is_ascii_uppercase())
        && kind.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !is_kind || name.is_empty() || name.contains(['/', '*']) {
        invalid!("{text:?} is not a kind and an exact name, such as \"ConfigMap/trust-bundle\"");
    }
    if kind == Kind::CLAIM.name {
        invalid!("a {kind} may hold data, and always counts; take {text:?} off the list");
    }
    Ok(())
}

fn pod_security_version(text: &str) -> Result<(), Invalid> {
    let minor = text.strip_prefix("v1.").and_then(|minor| minor.parse::<u16>().ok());
    if text != "latest" && minor.is_none_or(|minor| format!("v1.{minor}") != text) {
        invalid!("{text:?} is neither \"latest\" nor a version such as \"v1.30\"");
    }
    Ok(())
}

impl IntegrationConfig {
    /// The name of the record. It is fixed, because a cluster has only one integration config.
    pub const NAME: &str = "cluster";

    /// The pattern that reserves `namespace`, so that no tenant can have it, if there is one.
    pub fn reservation(&self, namespace: &str) -> Option<&Pattern> {
        self.reserved_namespaces
            .iter()
            .chain(&self.privileged.namespaces)
            .find(|pattern| pattern.matches(namespace))
    }

    fn check_together(&self, decoder: &mut Decoder) {
        check_names(self.binding.iter().map(|it| &*it.binding), decoder);
    }
}

impl Default for Deletion {
    fn default() -> Self {
        Self::absent().expect("no rule for deletion is required")
    }
}

impl Deletion {
    /// Adds the rules of a workspace.
    pub fn tighten(&mut self, more: &WorkspaceDeletion) {
        self.require_approval |= more.require_approval;
        self.only_if_empty |= more.only_if_empty;
        self.forbid_reuse |= more.forbid_reuse;
    }
}

impl PodSecurityLevel {
    /// The level in a tenant's namespaces unless the platform sets one.
    pub const DEFAULT: Self = Self::Baseline;
}

impl QuotaRange {
    /// A message for each amount of `quota` that lies outside this range.
    pub fn violations(&self, quota: &Quota) -> Vec<String> {
        let excess = |(name, amount): (&ResourceName, &Quantity)| match (&self.start, &self.end) {
            (Some(start), _) if amount < start => {
                Some(format!("{name} is {amount}, and the least is {start}"))
            }
            (_, Some(end)) if amount > end => {
                Some(format!("{name} is {amount}, and the most is {end}"))
            }
            _ => None,
        };
        quota.hard.iter().filter_map(excess).collect()
    }

    fn check(&self, decoder: &mut Decoder) {
        if let (Some(start), Some(end)) = (&self.start, &self.end)
            && start > end
        {
            decoder.error_at("start", format!("{start} is more than the end, {end}; swap them"));
        }
    }
}

impl Spec for IntegrationConfig {
    const KIND: Kind = Kind::new(API_VERSION, "IntegrationConfig", "integrationconfigs");
    const TYPE_NAME: &str = "tenancy_integration_config";

    const IDENTITY: &[&str] = &[];

    fn record_name(&self) -> String {
        Self::NAME.to_owned()
    }

    fn name_of(_: &Value) -> Option<String> {
        Some(Self::NAME.to_owned())
    }

    /// The config's rules go on holding, but whoever it has let into tenants is out.
    fn once_retired(document: &Value) -> Value {
        binding::without_any(document)
    }
}

impl Default for IntegrationConfig {
    /// The rules of a cluster that has no integration config.
    fn default() -> Self {
        Self::absent().expect("no argument of the integration config is required")
    }
}

impl TenantRoles {
    /// Every ClusterRole that is configured for any role.
    pub fn named(&self) -> impl Iterator<Item = &ClusterRoleName> {
        let custom =
            self.custom.iter().flat_map(|roles| [&roles.owner, &roles.editor, &roles.viewer]);
        custom
            .chain([&self.default.owner, &self.default.editor, &self.default.viewer])
            .flatten()
            .flatten()
    }

    /// The ClusterRoles that `role` gets in a namespace with these labels.
    pub fn resolve(&self, role: Role, labels: &BTreeMap<String, String>) -> BTreeSet<&str> {
        let (default, built_in) = match role {
            Role::Owner => (&self.default.owner, "admin"),
            Role::Editor => (&self.default.editor, "edit"),
            Role::Viewer => (&self.default.viewer, "view"),
        };
        let custom = self.custom.iter().filter(|roles| roles.selector.matches(labels));
        let mut sets: Vec<_> = custom
            .filter_map(|roles| match role {
                Role::Owner => roles.owner.as_ref(),
                Role::Editor => roles.editor.as_ref(),
                Role::Viewer => roles.viewer.as_ref(),
            })
            .collect();
        if sets.is_empty() {
            let Some(default) = default else { return [built_in].into() };
            sets.push(default);
        }
        sets.into_iter().flatten().map(ClusterRoleName::as_str).collect()
    }
}
