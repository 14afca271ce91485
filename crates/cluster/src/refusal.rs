//! The things that the provider will not do, each with the way out.

use tenancy_core::names::{NamespaceName, SubjectName, TenantName};
use tenancy_core::object::ObjectId;
use tenancy_core::record::Unusable;

/// A reason not to write.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Record(#[from] Unusable),
    #[error("{0} exists already, and another configuration may manage it")]
    AlreadyExists(ObjectId),
    #[error("{id} does not exist; apply the configuration that declares it first{hint}")]
    Missing { id: ObjectId, hint: String },
    #[error("{0} was deleted, and is kept only for those that already use it; name another")]
    Retired(ObjectId),
    #[error(
        "{0} is still being destroyed; if that destroy has stopped, run it again or use `tenancy \
         clear`"
    )]
    BeingDestroyed(ObjectId),
    #[error(
        "tenant {tenant} cannot have namespace {namespace}, which belongs to tenant {owner}; \
         remove it there, then list it in `adopt`. If that tenant purges, turn that off first"
    )]
    OwnedElsewhere { namespace: NamespaceName, tenant: TenantName, owner: String, adopting: bool },
    #[error(
        "tenant {from} would delete namespace {namespace} with everything in it, and tenant {to} \
         would get an empty one. To move it, first apply {from} with its purge off; to start \
         afresh, add it to {to} in a later apply"
    )]
    LostInMove { namespace: String, from: String, to: String },
    #[error(
        "namespace {namespace} exists already, and tenant {tenant} did not make it; list it in \
         `adopt` to take it over, or choose another name"
    )]
    NotAdopted { namespace: NamespaceName, tenant: TenantName },
    #[error(
        "{user} would get {namespace}, which is the sandbox of {former}; give them another in \
         `sandboxes.names`, or list its full name in `adopt` if they are the same person"
    )]
    OthersSandbox { namespace: NamespaceName, user: SubjectName, former: String },
    #[error("namespace {namespace} is still being deleted{holdup}")]
    Terminating { namespace: NamespaceName, holdup: String },
    #[error(
        "tenant {tenant} cannot have namespace {namespace}, which the integration config keeps \
         for the platform by {pattern:?}; choose another name, or narrow the expression"
    )]
    Reserved { namespace: NamespaceName, tenant: String, pattern: String },
    #[error("{id} is outside the integration config's `quota_valid_range`: {excesses}")]
    OutOfRange { id: ObjectId, excesses: String },
    #[error(
        "`namespace_access_policy` would deny {0}, who is running this, and then no apply could \
         change a tenant; narrow it"
    )]
    LockOut(String),
    #[error(
        "this cluster cannot enforce ValidatingAdmissionPolicies: {0}. Tenants would have no \
         guardrails or protection, so none is made; use Kubernetes 1.30 or later with that plugin \
         on"
    )]
    NoAdmissionPolicies(&'static str),
    #[error("{maker} cannot be applied to tenant {tenant}: {cause}")]
    Template { maker: String, tenant: TenantName, cause: String, for_now: bool },
    #[error("{id} cannot be stored: {cause}")]
    Unfit { id: ObjectId, cause: String },
    #[error(
        "the Secret with the sensitive arguments of {0} is gone; apply the configuration that \
         declares it"
    )]
    SecretLost(ObjectId),
    #[error(
        "{0} has `deletion_protection`; to destroy or replace it, first apply \
         `deletion_protection = false`"
    )]
    Protected(ObjectId),
    #[error(
        "namespace {namespace} may be purged only when it is empty, so nothing was deleted. \
         Remove what it still holds, and try again: {contents}"
    )]
    NotEmpty { namespace: String, contents: String },
    #[error(
        "{0} was destroyed, and its purge waits for approval; run `tenancy deletions approve` or \
         `reject` first"
    )]
    Queued(ObjectId),
    #[error(
        "tenant {tenant} cannot have namespace {namespace}, which tenant {owner} has had, for the \
         integration config sets `forbid_reuse`; choose another name"
    )]
    Reused { namespace: String, tenant: TenantName, owner: String },
    #[error(
        "this cluster does not serve OpenShift's Groups; name each group's users in \
         `group_members` yourself"
    )]
    NoGroups,
    /// A request that does not fit the state of `id`.
    #[error("{id} {cause}")]
    Inapplicable { id: ObjectId, cause: String },
}

/// How long a refusal is worth waiting out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Patience {
    None,
    /// Another resource of the same apply may be about to lift it.
    Brief,
    /// It should lift by itself.
    UntilDeadline,
}

impl Refusal {
    pub(crate) fn patience(&self) -> Patience {
        match self {
            Self::Record(_)
            | Self::NotAdopted { .. }
            | Self::OthersSandbox { .. }
            | Self::Template { for_now: false, .. }
            | Self::Unfit { .. }
            | Self::Protected(_)
            | Self::NotEmpty { .. }
            | Self::Queued(_)
            | Self::Reused { .. }
            | Self::LostInMove { .. }
            | Self::Inapplicable { .. }
            | Self::LockOut(_)
            | Self::NoGroups
            | Self::NoAdmissionPolicies(_)
            | Self::OwnedElsewhere { adopting: false, .. } => Patience::None,
            Self::AlreadyExists(_)
            | Self::Missing { .. }
            | Self::Retired(_)
            | Self::Template { for_now: true, .. }
            | Self::SecretLost(_)
            | Self::Reserved { .. }
            | Self::OutOfRange { .. }
            | Self::OwnedElsewhere { adopting: true, .. } => Patience::Brief,
            Self::BeingDestroyed(_) | Self::Terminating { .. } => Patience::UntilDeadline,
        }
    }

    /// What it is about, as `Kind/name`.
    pub fn subject(&self) -> String {
        match self {
            Self::Record(
                Unusable::Status { id, .. }
                | Unusable::Spec { id, .. }
                | Unusable::Newer { id, .. },
            )
            | Self::AlreadyExists(id)
            | Self::Missing { id, .. }
            | Self::Retired(id)
            | Self::OutOfRange { id, .. }
            | Self::Protected(id)
            | Self::Queued(id)
            | Self::Inapplicable { id, .. }
            | Self::SecretLost(id)
            | Self::Unfit { id, .. }
            | Self::BeingDestroyed(id) => id.to_string(),
            Self::NotEmpty { namespace, .. }
            | Self::Reused { namespace, .. }
            | Self::LostInMove { namespace, .. } => {
                format!("Namespace/{namespace}")
            }
            Self::Template { maker, .. } => maker.split(' ').next().unwrap_or_default().to_owned(),
            Self::NoGroups => "Group".into(),
            Self::LockOut(_) => "IntegrationConfig/cluster".into(),
            Self::NoAdmissionPolicies(_) => "ValidatingAdmissionPolicy".into(),
            Self::OwnedElsewhere { namespace, .. }
            | Self::NotAdopted { namespace, .. }
            | Self::OthersSandbox { namespace, .. }
            | Self::Reserved { namespace, .. }
            | Self::Terminating { namespace, .. } => format!("Namespace/{namespace}"),
        }
    }
}
