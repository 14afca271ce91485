//! Who gets which ClusterRole in a namespace, and what members may do outside their namespaces.

use std::collections::{BTreeMap, BTreeSet};

use super::{Inherited, Levels, NamespaceInLayout};
use crate::guardrail::{Rule, RuleSource, Setting};
use crate::model::layout::{Origin, SANDBOX};
use crate::model::{
    AccessControl, Binding, BindingName, Environment, Guardrails, IntegrationConfig, Operator,
    OperatorName, PlatformBinding, Role, Subject, Tenant, Workspace,
};
use crate::names::{ClusterRoleName, MetadataKey, ServiceAccountName, TenantName, WorkspaceName};
use crate::object::Kind;
use crate::rbac::RoleRef;
use crate::record::HeldNamespaces;
use crate::time::{Deadline, Timestamp};
use crate::{keys, rbac};

/// One role for some subjects in one namespace. It becomes a RoleBinding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub grantee: Grantee,
    pub role: RoleRef,
    pub subjects: BTreeSet<Subject>,
    pub expires: Option<Deadline>,
}

/// Why the subjects of a grant have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grantee {
    Members(Role),
    Operator(OperatorName),
    /// A `binding` block of the tenant.
    Binding(BindingName),
    /// A `binding` block of the integration config.
    PlatformBinding(BindingName),
    /// A `binding` block of a workspace.
    WorkspaceBinding(WorkspaceName, BindingName),
    /// The owners, for `owners_may_delete`.
    PreviewOwners,
    /// The account as which Argo CD deploys.
    Deployer,
}

/// What a tenant's members may do outside its namespaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterAccess {
    pub tenant: TenantName,
    /// Everyone whom the tenant or an environment lists. They may read the `classes`.
    pub members: BTreeSet<Subject>,
    pub classes: Vec<ClassAccess>,
    pub self_service: Option<SelfServiceAccess>,
    /// With `member_discovery`, the namespaces that they may read, as they may the record and its ledger.
    pub discoverable: Option<Vec<String>>,
    /// The ledger has its earlier cost under these names.
    pub previous_names: Vec<TenantName>,
}

/// The classes of one kind that members may read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassAccess {
    pub kind: &'static Kind,
    /// `None` stands for all of them. It is never empty, which RBAC would also take for all.
    pub names: Option<Vec<String>>,
}

/// The right to create namespaces. It is for those who will be the owners in them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelfServiceAccess {
    pub owners: BTreeSet<Subject>,
    /// Whether the tenant is below its `max`.
    pub has_room: bool,
    pub allowed_labels: BTreeSet<MetadataKey>,
    /// Whether the namespaces that they create must be previews.
    pub makes_previews: bool,
}

impl Grantee {
    /// Whether it is a `binding` block of a level above the tenant.
    pub fn is_inherited(&self) -> bool {
        matches!(self, Self::PlatformBinding(_) | Self::WorkspaceBinding(..))
    }
}

impl Grant {
    /// What lets the owners of `access` delete a namespace.
    pub(super) fn of_deletion(access: &AccessControl) -> Option<Self> {
        let subjects: BTreeSet<_> = access.owners.subjects().collect();
        (!subjects.is_empty()).then_some(Self {
            grantee: Grantee::PreviewOwners,
            role: RoleRef::cluster_role(rbac::previews::ROLE),
            subjects,
            expires: None,
        })
    }

    /// What `operator` is granted in each namespace that it serves.
    fn of_operator(operator: &Operator) -> Vec<Self> {
        let grant = |cluster_role: &ClusterRoleName| Self {
            grantee: Grantee::Operator(operator.name.clone()),
            role: RoleRef::cluster_role(cluster_role),
            subjects: [Subject::ServiceAccount(operator.service_account.clone())].into(),
            expires: None,
        };
        operator.cluster_roles.iter().map(grant).collect()
    }

    /// What `binding` grants in each of its namespaces, which is nothing once it has expired.
    fn of_binding(
        binding: &Binding,
        grantee: impl Fn(BindingName) -> Grantee,
        now: Timestamp,
    ) -> Vec<Self> {
        let subjects: BTreeSet<_> = binding.subjects.subjects().collect();
        if subjects.is_empty() || binding.has_expired(now) {
            return Vec::new();
        }
        let grant = |role| Self {
            grantee: grantee(binding.name.clone()),
            role,
            subjects: subjects.clone(),
            expires: binding.expires,
        };
        binding.role_refs().into_iter().map(grant).collect()
    }
}

impl ClusterAccess {
    pub fn resolve(levels: Levels<'_>, held: &HeldNamespaces) -> Self {
        let tenant = levels.tenant;
        let self_service = tenant.namespaces.self_service.as_ref().map(|block| {
            let environment = tenant.layout().environment_of_self_service(&tenant.environment);
            SelfServiceAccess {
                owners: tenant.access_in(environment).owners.subjects().collect(),
                has_room: tenant.self_service_slots_left(held) > 0
                    && !tenant.is_cordoned(environment),
                allowed_labels: block.allowed_labels.clone(),
                makes_previews: block.makes_previews(),
            }
        });
        let mut members = BTreeSet::new();
        for environment in tenant.environments_and_rest() {
            members.extend(tenant.access_in(environment).members().map(|it| it.subject));
        }
        let discoverable = levels.inherited.config.member_discovery.then(|| {
            let names = tenant.layout_with(held).0.into_keys();
            names.filter(|name| held.contains_key(name)).map(|name| name.to_string()).collect()
        });
        Self {
            tenant: tenant.name.clone(),
            members,
            classes: classes(levels),
            self_service,
            discoverable,
            previous_names: tenant.previous_names.iter().cloned().collect(),
        }
    }
}

/// The classes that any of the tenant's namespaces may use.
fn classes(levels: Levels<'_>) -> Vec<ClassAccess> {
    let settings: Vec<_> =
        levels.in_each_environment().flat_map(|it| it.guardrails().settings()).collect();
    let access = |rule: &'static Rule| {
        let kind = rule.classes.as_ref()?;
        let of_rule = settings.iter().filter(|(it, _)| *it == rule).map(|(_, setting)| setting);
        if of_rule.clone().any(Setting::is_off) {
            return Some(ClassAccess { kind, names: None });
        }
        // "" stands for no class, and so names nothing to read.
        let names: BTreeSet<_> =
            of_rule.flat_map(|it| &it.list).filter(|name| !name.is_empty()).cloned().collect();
        (!names.is_empty()).then(|| ClassAccess { kind, names: Some(Vec::from_iter(names)) })
    };
    Guardrails::rules().into_iter().filter_map(access).collect()
}

/// The grants in the namespace `entry`, which has these `labels`, and the members of `access`.
pub fn grants(
    levels: Levels<'_>,
    access: &AccessControl,
    entry: NamespaceInLayout<'_>,
    labels: &BTreeMap<String, String>,
    now: Timestamp,
) -> Vec<Grant> {
    let Levels { inherited: Inherited { config, workspace }, tenant, .. } = levels;
    let mut grants = Vec::new();
    for &role in Role::ALL {
        let mut subjects = subjects_in_role(tenant, access, entry.origin, role);
        let accounts = entry.accounts(tenant).filter(|it| it.role() == Some(role));
        subjects.extend(accounts.map(|it| Subject::ServiceAccount(it.within(entry.name))));
        if subjects.is_empty() {
            continue;
        }
        grants.extend(config.tenant_roles.resolve(role, labels).into_iter().map(|name| Grant {
            grantee: Grantee::Members(role),
            role: RoleRef::cluster_role(name),
            subjects: subjects.clone(),
            expires: None,
        }));
    }
    if let Some(account) =
        deployer(tenant).filter(|_| !matches!(entry.origin, Origin::Sandbox { .. }))
    {
        grants.extend(config.tenant_roles.resolve(Role::Owner, labels).into_iter().map(|name| {
            Grant {
                grantee: Grantee::Deployer,
                role: RoleRef::cluster_role(name),
                subjects: [Subject::ServiceAccount(account.clone())].into(),
                expires: None,
            }
        }));
    }
    for operator in &tenant.operator {
        if entry.layout.served_by(operator).any(|served| served == entry.name) {
            grants.extend(Grant::of_operator(operator));
        }
    }
    let own = tenant.access_control.binding.iter();
    for block in own.filter(|block| entry.layout.is_meant_by(&block.namespaces, entry.name)) {
        grants.extend(Grant::of_binding(&block.binding, Grantee::Binding, now));
    }
    grants.extend(platform_grants(config, labels, now));
    grants.extend(workspace.iter().flat_map(|it| workspace_grants(it, labels, now)));
    grants
}

/// What the `binding` blocks of `config` grant in a tenant's namespace with these `labels`.
pub fn platform_grants(
    config: &IntegrationConfig,
    labels: &BTreeMap<String, String>,
    now: Timestamp,
) -> Vec<Grant> {
    let bindings = selecting(&config.binding, labels);
    bindings.flat_map(|it| Grant::of_binding(it, Grantee::PlatformBinding, now)).collect()
}

/// What the `binding` blocks of `workspace` grant in one of its namespaces with these `labels`.
pub fn workspace_grants(
    workspace: &Workspace,
    labels: &BTreeMap<String, String>,
    now: Timestamp,
) -> Vec<Grant> {
    let grantee = |name| Grantee::WorkspaceBinding(workspace.name.clone(), name);
    let bindings = selecting(&workspace.binding, labels);
    bindings.flat_map(|it| Grant::of_binding(it, grantee, now)).collect()
}

/// The bindings of the `blocks` that select a namespace with these `labels`.
fn selecting<'a>(
    blocks: &'a [PlatformBinding],
    labels: &BTreeMap<String, String>,
) -> impl Iterator<Item = &'a Binding> {
    let is_sandbox = labels.get(keys::KIND).is_some_and(|kind| kind == SANDBOX);
    let selects = move |block: &&PlatformBinding| {
        block.selector.as_ref().map_or(!is_sandbox, |selector| selector.matches(labels))
    };
    blocks.iter().filter(selects).map(|block| &*block.binding)
}

/// The account that Argo CD impersonates for `tenant`. It is never created, so nobody can get a token
/// for it, and it is named in the provider's own namespace, where no member could create it.
pub(super) fn deployer(tenant: &Tenant) -> Option<ServiceAccountName> {
    tenant.argocd.as_ref()?;
    format!("{}/deployer-{}", keys::SYSTEM_NAMESPACE, tenant.name).parse().ok()
}

/// The highest role that `tenant` gives anyone who `is_caller`, in a namespace of this `origin` in
/// this `environment`.
pub fn role_in(
    tenant: &Tenant,
    environment: Option<&Environment>,
    origin: &Origin,
    is_caller: impl Fn(&Subject) -> bool,
) -> Option<Role> {
    let access = tenant.access_in(environment);
    Role::ALL
        .iter()
        .copied()
        .find(|role| subjects_in_role(tenant, &access, origin, *role).iter().any(&is_caller))
}

/// In a sandbox, its user keeps their role, and the other members are viewers unless it is private.
fn subjects_in_role(
    tenant: &Tenant,
    access: &AccessControl,
    origin: &Origin,
    role: Role,
) -> BTreeSet<Subject> {
    let Origin::Sandbox { user, role: users_role } = origin else {
        return access.in_role(role).subjects().collect();
    };
    let user = Subject::User(user.clone());
    if role == *users_role {
        [user].into()
    } else if role == Role::Viewer && !tenant.namespaces.sandboxes.private {
        access.members().map(|it| it.subject).filter(|subject| *subject != user).collect()
    } else {
        BTreeSet::new()
    }
}
