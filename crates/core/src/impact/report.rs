//! The impact of a change, and its form as one warning.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::object::ObjectId;
use crate::warning::Warning;
use crate::words;

/// So many findings of one sort are explained in a warning. Every stranded workload is named.
const EXPLAINED: usize = 5;

/// All that the change of one tenant or policy does to what exists.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Impact {
    /// Such as `Tenant payments`.
    pub subject: String,
    pub findings: Vec<Finding>,
    /// The shared record whose change it comes from. The CLIs show equal titles only once.
    pub cause: Option<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub effect: Effect,
    /// The object or the namespace that it is about.
    pub subject: String,
    pub detail: String,
}

/// A sort of impact, from the gravest down.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Stranded,
    /// It cannot be told whether something is harmed.
    Unknown,
    Traffic,
    /// An object of others is deleted, because it opens the tenant.
    Access,
    /// A binding of others loses someone whom the configuration removes.
    Revoked,
    /// A share of this quota is below its use, or nothing.
    TightQuota(String),
    OldObject,
    Released,
    Unmatched,
}

impl Effect {
    /// Whether `refuse_disruption` makes it an error.
    pub fn disrupts(&self) -> bool {
        *self <= Self::Access
    }

    /// Its name in JSON.
    pub fn id(&self) -> &'static str {
        match self {
            Self::Stranded => "stranded",
            Self::Unknown => "not-judged",
            Self::Traffic => "traffic",
            Self::Access | Self::Revoked => "access",
            Self::TightQuota(_) => "tight-quota",
            Self::OldObject => "old-object",
            Self::Released => "released",
            Self::Unmatched => "unmatched",
        }
    }

    pub fn headline(&self) -> String {
        match self {
            Self::Stranded => "the change would strand workloads".into(),
            Self::Unknown => "some of its impact is not judged".into(),
            Self::Traffic => "traffic is opened or cut".into(),
            Self::Access => "objects of others are deleted".into(),
            Self::Revoked => "access changes in objects of others".into(),
            Self::TightQuota(quota) => format!("quota {quota} is too tight"),
            Self::OldObject => "older objects still count".into(),
            Self::Released => "workloads are left without their team".into(),
            Self::Unmatched => "a name matches nothing".into(),
        }
    }

    pub fn way_out(&self) -> &'static str {
        match self {
            Self::Stranded => {
                "They keep running, but their next pods are refused. Mend them first, or loosen \
                 the setting; a rule can start with `enforcement = \"warn\"`."
            }
            Self::Unknown => "Try their pods with a server-side dry run once this is applied.",
            Self::Traffic => {
                "NetworkPolicies add up. To keep traffic as it is, set `network.isolation`, \
                 `allow_from` or `allow_tenants`."
            }
            Self::Access | Self::Revoked => {
                "The provider did not make these. Whoever needs the access can get it by a `binding` block."
            }
            Self::TightQuota(_) => {
                "What runs there stays, but no more can start. Raise the quota, or change \
                 `quota_weights` or `quota_amounts`."
            }
            Self::OldObject => {
                "The provider leaves them alone. Delete each that the tenant replaces."
            }
            Self::Released => {
                "They keep running, and the members lose access. To keep a namespace, list it in \
                 `adopt` of the tenant that is to have it."
            }
            Self::Unmatched => "Correct the name, unless this apply creates the object.",
        }
    }
}

impl Finding {
    /// That a part of the cluster could not be read, for this `cause`.
    pub fn unreadable(cause: &str) -> Self {
        Self::new(Effect::Unknown, "what runs could not be read", cause)
    }

    pub(super) fn new(effect: Effect, subject: impl Display, detail: impl Display) -> Self {
        Self { effect, subject: subject.to_string(), detail: detail.to_string() }
    }
}

impl Impact {
    pub fn new(subject: String, mut findings: Vec<Finding>) -> Self {
        findings.sort();
        findings.dedup();
        Self { subject, findings, cause: None }
    }

    pub fn disrupts(&self) -> bool {
        self.findings.iter().any(|finding| finding.effect.disrupts())
    }

    pub fn by_effect(&self) -> BTreeMap<&Effect, Vec<&Finding>> {
        let mut by_effect = BTreeMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            by_effect.entry(&finding.effect).or_default().push(finding);
        }
        by_effect
    }

    /// All of it in brief, unless nothing is harmed.
    pub fn warning(&self) -> Option<Warning> {
        let by_effect = self.by_effect();
        let paragraph = |(effect, findings): (&&Effect, &Vec<&Finding>)| {
            let (explained, rest) = findings.split_at(findings.len().min(EXPLAINED));
            let mut lines: Vec<_> =
                explained.iter().map(|it| format!("  {}: {}", it.subject, it.detail)).collect();
            lines.extend(match (effect, rest.len()) {
                (_, 0) => None,
                (Effect::Stranded, _) => {
                    Some(format!("  also {}", words::join(rest.iter().map(|it| &it.subject), ", ")))
                }
                (_, more) => Some(format!("  and {more} more, which `tenancy diff` lists")),
            });
            format!("{}\n{}", lines.join("\n"), effect.way_out())
        };
        let headlines = words::join(by_effect.keys().map(|effect| effect.headline()), "; ");
        let cause = self.cause.as_ref().map(|id| format!(" (by {id})")).unwrap_or_default();
        let detail = words::join(by_effect.iter().map(paragraph), "\n\n");
        (!by_effect.is_empty())
            .then(|| Warning::new(format!("{}: {headlines}{cause}", self.subject), detail))
    }
}
