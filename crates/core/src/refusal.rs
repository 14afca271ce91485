//! The things that the provider will not do, each with the way out.
//!
//! A refusal is an answer, and not a failure to get one. So it is returned as an [`Outcome`], apart
//! from the errors of requests. A refresh lists refusals as drift, a plan fails or warns by their
//! [`Outlook`], and an apply waits for those that may pass.

use std::fmt;

use crate::disclosure::Disclosure;
use crate::model::{IntegrationConfig, Spec, Template, Tenant};
use crate::names::{NamespaceName, ObjectName, SubjectName, TenantName};
use crate::object::{Kind, ObjectId};
use crate::record::Unusable;
use crate::warning::Warning;
use crate::words;

/// A value, or the reasons why the provider will not produce it.
pub type Outcome<T = ()> = Result<T, Refusals>;

/// One or more refusals, none of them twice.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", words::join(.0, "\n"))]
pub struct Refusals(Vec<Refusal>);

/// A reason not to write.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Record(#[from] Unusable),
    #[error("{0} exists already, and another configuration may manage it")]
    AlreadyExists(ObjectId),
    #[error("{id} does not exist; apply the configuration that declares it first{hint}")]
    Missing { id: ObjectId, hint: String },
    #[error(
        "tenant {0} has no quota; set its `quota`, or `default_quota` in its workspace or in the \
         integration config"
    )]
    NoQuota(TenantName),
    #[error("{0} was deleted, and is kept only for those that already use it; name another")]
    Retired(ObjectId),
    #[error(
        "{0} is still being destroyed; if that destroy has stopped, run it again or use `tenancy \
         clear`"
    )]
    BeingDestroyed(ObjectId),
    #[error(
        "{id} is being deleted, and is held by {finalizers}. The service accounts that leave with it \
         keep their roles until it is gone"
    )]
    Finalizing { id: ObjectId, finalizers: String },
    #[error(
        "tenant {tenant} cannot have namespace {namespace}, which belongs to tenant {owner}; \
         name it in that tenant's `hand_over`, and list it in `adopt` here"
    )]
    OwnedElsewhere { namespace: NamespaceName, tenant: TenantName, owner: String, adopting: bool },
    #[error(
        "namespace {namespace} moves from tenant {from} to tenant {to}, but this run takes the two \
         one at a time, and {to} may come first. Raise -parallelism and take out any `depends_on` \
         between them, or apply {from} first with -target"
    )]
    MoveOutOfOrder { namespace: String, from: String, to: String },
    #[error(
        "tenant {from} still has namespaces that tenant {tenant} lists. To rename it, change `name` in \
         the resource that it has; if the address or the `for_each` key changes too, add a `moved` block. \
         To merge it, name each namespace in its `hand_over`, and in `adopt` here"
    )]
    NotRenamed { tenant: TenantName, from: String },
    #[error(
        "tenant {tenant} cannot have {name} in `previous_names`, because a tenant of that name exists. \
         To merge the two, name each of its namespaces in its `hand_over`"
    )]
    NameInUse { tenant: TenantName, name: TenantName },
    #[error(
        "tenant {tenant} cannot have the name {name}, because tenant {holder} has that in \
         `previous_names`. Take it out there once no tenant refers to it, or choose another"
    )]
    NameReserved { tenant: TenantName, name: TenantName, holder: TenantName },
    #[error(
        "namespace {namespace} exists already, and tenant {tenant} did not make it; list it in \
         `adopt` to take it over, or choose another name"
    )]
    NotAdopted { namespace: NamespaceName, tenant: TenantName },
    #[error(
        "namespace {namespace} exists already, and tenant {tenant} did not make it, though it has \
         the tenant's labels. If it comes from a backup, run `tenancy restore`; or else list it in \
         `adopt`, or delete it"
    )]
    Restored { namespace: NamespaceName, tenant: TenantName },
    #[error(
        "namespace {namespace} was deleted since the last refresh, by its `ttl` or by an owner, so \
         listing it cannot keep it. To have it made anew and empty, plan again"
    )]
    DeletedSincePlan { namespace: NamespaceName },
    #[error(
        "{user} would get {namespace}, which is the sandbox of {former}; give them another in \
         `sandboxes.names`, or list its full name in `adopt` if they are the same person"
    )]
    OthersSandbox { namespace: NamespaceName, user: SubjectName, former: String },
    #[error(
        "tenant {tenant} cannot have namespace {namespace} yet, because its editors could act as \
         {account}, which {binding} names. Take that account out of the configuration that gives it \
         the role; if the role is meant, add it again afterwards"
    )]
    AccountHasRole { namespace: String, tenant: TenantName, account: String, binding: ObjectId },
    #[error("namespace {namespace} is still being deleted{blocked_by}")]
    Terminating { namespace: NamespaceName, blocked_by: String },
    #[error(
        "tenant {tenant} cannot have namespace {namespace}, which the integration config keeps \
         for the platform by {pattern:?}; choose another name, or narrow the expression"
    )]
    Reserved { namespace: NamespaceName, tenant: String, pattern: String },
    #[error("{id} is outside the integration config's `quota_valid_range`: {violations}")]
    OutOfRange { id: ObjectId, violations: String },
    #[error(
        "the `quota_amounts` of tenant {tenant} do not fit in {quota}: {cause}. Lower them, or \
         raise the quota; if this apply raises it, refer to that resource so that it comes first"
    )]
    AboveBudget { tenant: TenantName, quota: ObjectId, cause: String },
    #[error(
        "{workspace} has a budget of {limit} for {resource}, and its tenants' quotas would admit \
         {total}: {holders}. Lower a quota, or raise the workspace's `budget`. If this apply does \
         that already, apply that change alone first"
    )]
    OverWorkspaceBudget {
        workspace: ObjectId,
        resource: String,
        limit: String,
        total: String,
        /// Who would hold how much.
        holders: String,
    },
    #[error(
        "{workspace} has a budget for {resource}, which Quota/{quota} of tenant {tenant} does not cap \
         for all objects. Give that quota {resource} in `hard` and no scopes, or choose another"
    )]
    Uncapped { workspace: ObjectId, resource: String, quota: ObjectName, tenant: String },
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
    #[error(
        "{origin} cannot be applied to tenant {tenant}: {cause}{}",
        .quote.as_ref().map(|quote| format!(": {quote}")).unwrap_or_default()
    )]
    Template {
        origin: Box<TemplateOrigin>,
        tenant: TenantName,
        cause: String,
        /// What a guardrail or Helm said, which may repeat any of the template's text.
        quote: Option<String>,
        outlook: Outlook,
    },
    #[error("{0}")]
    TemplatesUnreadable(String),
    /// Admission has turned down one of the tenant's objects, or could not be asked.
    #[error("{cause}")]
    Rejected { id: ObjectId, cause: String },
    #[error("{id} cannot be stored: {cause}")]
    Unfit { id: ObjectId, cause: String },
    #[error(
        "the Secret with the sensitive arguments of {0} is gone, or is for other `template` \
         blocks; apply the configuration that declares it"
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
         integration config or the workspace of either sets `forbid_reuse`; choose another name"
    )]
    Reused { namespace: String, tenant: TenantName, owner: String },
    #[error(
        "this cluster does not serve OpenShift's Groups; name each group's users in \
         `group_members` yourself"
    )]
    NoGroups,
    #[error(
        "{id} names {kind}, which this cluster does not serve; correct the name, or install its \
         CRD first"
    )]
    KindNotServed { id: ObjectId, kind: String },
    #[error(
        "{}\n{}\n\nThe provider block sets `refuse_disruption`. To let a finding through, put its id \
         into `accept` there",
        .0.title, .0.detail
    )]
    Disruptive(Warning),
    /// A request that does not fit the state of `id`.
    #[error("{id} {cause}")]
    Inapplicable { id: ObjectId, cause: String },
}

/// Whether a refusal can pass without a change of the configuration, from least to most likely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    Final,
    /// Another resource of the same apply may be about to lift it.
    MayPassInThisApply,
    /// It should pass by itself, as the deletion of a namespace ends.
    PassesByItself,
}

/// The template that an object comes from, and what applies that template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateOrigin {
    pub template: ObjectId,
    /// None if a `template` block of the tenant applies it.
    pub instance: Option<ObjectId>,
}

impl fmt::Display for TemplateOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.instance {
            Some(instance) => write!(f, "{} (by {instance})", self.template),
            None => self.template.fmt(f),
        }
    }
}

impl TemplateOrigin {
    /// The refusal to apply this template to `tenant`.
    pub fn refusal(
        &self,
        tenant: &TenantName,
        cause: impl fmt::Display,
        outlook: Outlook,
    ) -> Refusal {
        let origin = Box::new(self.clone());
        Refusal::Template {
            origin,
            tenant: tenant.clone(),
            cause: cause.to_string(),
            quote: None,
            outlook,
        }
    }

    /// The final refusal to apply this template, with a `quote` that may repeat any of its text.
    pub fn quoting_refusal(&self, tenant: &TenantName, cause: &str, quote: &str) -> Refusal {
        Refusal::Template {
            origin: Box::new(self.clone()),
            tenant: tenant.clone(),
            cause: cause.to_owned(),
            quote: Some(quote.to_owned()),
            outlook: Outlook::Final,
        }
    }
}

impl Refusal {
    pub fn inapplicable(id: &ObjectId, cause: impl fmt::Display) -> Self {
        Self::Inapplicable { id: id.clone(), cause: cause.to_string() }
    }

    /// The refusal as drift shows it.
    pub fn describe(&self, disclosure: Disclosure) -> String {
        const WHY: &str = "`tenancy status --drift-values` says why";
        match (disclosure, self) {
            (Disclosure::FieldsOnly, _) => format!("cannot be applied; {WHY}"),
            (
                Disclosure::NoFreeText,
                Self::Template { origin, tenant, cause, quote: Some(_), .. },
            ) => {
                format!("{origin} cannot be applied to tenant {tenant}: {cause}; {WHY}")
            }
            (Disclosure::NoFreeText, Self::Record(Unusable::Spec { id, .. })) => {
                format!("{id} is not valid; apply the configuration that declares it. {WHY}")
            }
            (Disclosure::NoFreeText | Disclosure::FreeText, _) => self.to_string(),
        }
    }

    pub fn outlook(&self) -> Outlook {
        match self {
            Self::Record(_)
            | Self::NotAdopted { .. }
            | Self::Restored { .. }
            | Self::DeletedSincePlan { .. }
            | Self::OthersSandbox { .. }
            | Self::Unfit { .. }
            | Self::Rejected { .. }
            | Self::Protected(_)
            | Self::NotEmpty { .. }
            | Self::Queued(_)
            | Self::Reused { .. }
            | Self::MoveOutOfOrder { .. }
            | Self::NotRenamed { .. }
            | Self::Inapplicable { .. }
            | Self::AboveBudget { .. }
            | Self::LockOut(_)
            | Self::Disruptive(_)
            | Self::NoGroups
            | Self::TemplatesUnreadable(_)
            | Self::NoAdmissionPolicies(_)
            | Self::OwnedElsewhere { adopting: false, .. } => Outlook::Final,
            Self::AlreadyExists(_)
            | Self::Missing { .. }
            | Self::NoQuota(_)
            | Self::OverWorkspaceBudget { .. }
            | Self::Uncapped { .. }
            | Self::Retired(_)
            | Self::SecretLost(_)
            | Self::AccountHasRole { .. }
            | Self::NameInUse { .. }
            | Self::NameReserved { .. }
            | Self::Reserved { .. }
            | Self::KindNotServed { .. }
            | Self::OutOfRange { .. }
            | Self::OwnedElsewhere { adopting: true, .. } => Outlook::MayPassInThisApply,
            Self::BeingDestroyed(_) | Self::Finalizing { .. } | Self::Terminating { .. } => {
                Outlook::PassesByItself
            }
            Self::Template { outlook, .. } => *outlook,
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
            | Self::AboveBudget { quota: id, .. }
            | Self::OverWorkspaceBudget { workspace: id, .. }
            | Self::Uncapped { workspace: id, .. }
            | Self::Protected(id)
            | Self::Queued(id)
            | Self::Inapplicable { id, .. }
            | Self::SecretLost(id)
            | Self::Unfit { id, .. }
            | Self::KindNotServed { id, .. }
            | Self::Rejected { id, .. }
            | Self::Finalizing { id, .. }
            | Self::BeingDestroyed(id) => id.to_string(),
            Self::NotEmpty { namespace, .. }
            | Self::Reused { namespace, .. }
            | Self::AccountHasRole { namespace, .. }
            | Self::MoveOutOfOrder { namespace, .. } => {
                Kind::NAMESPACE.named(namespace).to_string()
            }
            Self::OwnedElsewhere { namespace, .. }
            | Self::NotAdopted { namespace, .. }
            | Self::Restored { namespace, .. }
            | Self::DeletedSincePlan { namespace }
            | Self::OthersSandbox { namespace, .. }
            | Self::Reserved { namespace, .. }
            | Self::Terminating { namespace, .. } => Kind::NAMESPACE.named(namespace).to_string(),
            Self::NotRenamed { tenant, .. }
            | Self::NameInUse { tenant, .. }
            | Self::NameReserved { tenant, .. }
            | Self::NoQuota(tenant) => Tenant::KIND.named(tenant).to_string(),
            Self::Template { origin, .. } => origin.template.to_string(),
            Self::LockOut(_) => IntegrationConfig::KIND.named(IntegrationConfig::NAME).to_string(),
            Self::TemplatesUnreadable(_) => Template::KIND.name.into(),
            Self::Disruptive(warning) => warning.title.clone(),
            Self::NoGroups => Kind::OPENSHIFT_GROUP.name.into(),
            Self::NoAdmissionPolicies(_) => Kind::POLICY.name.into(),
        }
    }
}

impl Refusals {
    /// Refuses if there are any `refusals`.
    pub fn check(refusals: impl IntoIterator<Item = Refusal>) -> Outcome {
        let mut distinct = Vec::new();
        for refusal in refusals {
            if !distinct.contains(&refusal) {
                distinct.push(refusal);
            }
        }
        if distinct.is_empty() { Ok(()) } else { Err(Self(distinct)) }
    }

    /// The values of all `outcomes`, or the refusals of all, so that the user sees them at once.
    pub fn gather<T>(outcomes: impl IntoIterator<Item = Outcome<T>>) -> Outcome<Vec<T>> {
        let mut values = Vec::new();
        let mut refusals = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(value) => values.push(value),
                Err(more) => refusals.extend(more),
            }
        }
        Self::check(refusals).map(|()| values)
    }

    /// The outlook of the refusal that is least likely to pass.
    pub fn outlook(&self) -> Outlook {
        self.iter().map(Refusal::outlook).min().unwrap_or(Outlook::Final)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Refusal> {
        self.0.iter()
    }
}

impl IntoIterator for Refusals {
    type Item = Refusal;
    type IntoIter = std::vec::IntoIter<Refusal>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl From<Refusal> for Refusals {
    fn from(refusal: Refusal) -> Self {
        Self(vec![refusal])
    }
}

impl From<Unusable> for Refusals {
    fn from(unusable: Unusable) -> Self {
        Refusal::Record(unusable).into()
    }
}
