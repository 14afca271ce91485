//! The impact of a change, and its form as one warning.

use std::collections::{BTreeMap, BTreeSet};

use crate::object::ObjectId;
use crate::policy::RULE_PREFIX;
use crate::warning::Warning;
use crate::words;

/// So many findings of one sort are explained in a warning. Every stranded workload is named.
const EXPLAINED: usize = 5;
/// So many items of a finding's list are in a warning.
const LISTED: usize = 4;
/// So many ids are in a refusal.
const IDS: usize = 20;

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
    /// What about the subject it is, such as a rule. It is the last part of the id.
    pub(super) aspect: String,
    /// The namespace that it is in. It is empty for what is cluster-wide.
    pub namespace: String,
    /// What happens, up to the list of `items`.
    pub(super) detail: String,
    /// The peers or the subjects that it concerns, with the most important first.
    pub items: Vec<String>,
    /// What helps, besides the way out of its effect.
    pub remedy: Option<&'static str>,
}

/// A sort of impact, from the gravest down.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Deleted,
    Stranded,
    /// It cannot be told whether something is harmed.
    Unknown,
    Asleep,
    Traffic,
    /// A role comes or a protection goes, because a namespace is relabelled.
    Loosened,
    /// An object of others is deleted, because it opens the tenant.
    Access,
    Released,
    /// Someone loses a role that the configuration does not take from them outright.
    Revoked,
    /// A workload's next pod is refused once an exception has ended. That comes with or without this change.
    Ending,
    /// A share of this quota is below its use, or nothing.
    TightQuota(String),
    OldObject,
    Unmatched,
    /// The traffic of an `inbound` or `outbound` block does not flow.
    Unconnected,
}

impl Effect {
    /// Whether `refuse_disruption` makes it an error.
    pub fn disrupts(&self) -> bool {
        *self <= Self::Released
    }

    /// Its name in JSON.
    pub fn id(&self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Asleep => "asleep",
            Self::Loosened => "loosened",
            Self::Stranded => "stranded",
            Self::Unknown => "not-judged",
            Self::Traffic => "traffic",
            Self::Access | Self::Revoked => "access",
            Self::Ending => "ending",
            Self::TightQuota(_) => "tight-quota",
            Self::OldObject => "old-object",
            Self::Released => "released",
            Self::Unmatched => "unmatched",
            Self::Unconnected => "unconnected",
        }
    }

    pub fn headline(&self) -> String {
        match self {
            Self::Deleted => "reconcile will delete namespaces".into(),
            Self::Asleep => "namespaces will be put to sleep".into(),
            Self::Loosened => "a namespace is less protected".into(),
            Self::Stranded => "the change would strand workloads".into(),
            Self::Unknown => "some of its impact is not judged".into(),
            Self::Traffic => "traffic is opened or cut".into(),
            Self::Access => "objects of others are deleted".into(),
            Self::Revoked => "more access ends than the configuration names".into(),
            Self::Ending => "the end of an exception strands workloads".into(),
            Self::TightQuota(quota) => format!("quota {quota} is too tight"),
            Self::OldObject => "older objects still count".into(),
            Self::Released => "workloads are left without their team".into(),
            Self::Unmatched => "a name matches nothing".into(),
            Self::Unconnected => "a connection cannot work".into(),
        }
    }

    fn way_out(&self) -> &'static str {
        match self {
            Self::Deleted => {
                "To keep one, list it in `with_tenant_prefix`, or give it a later deadline."
            }
            Self::Asleep => "To keep one awake, put it into an environment with `hibernation {}`.",
            Self::Loosened => {
                "Roles, policies and rules follow a namespace's workspace, tenant, environment and labels. Add the new \
                 ones to the selectors that are meant for it."
            }
            Self::Stranded => {
                "They keep running, but their next pods are refused. Mend them first, or loosen the setting."
            }
            Self::Unknown => "Try their pods with a server-side dry run once this is applied.",
            Self::Traffic => {
                "NetworkPolicies add up. To keep traffic as it is, add an `inbound` or `outbound` block, or \
                 set `network.isolation` or `allow_from`."
            }
            Self::Access | Self::Revoked => {
                "Whoever needs the access can get it by a `binding` block."
            }
            Self::Ending => {
                "They keep running, but from then on their next pods are refused. Mend them, or move `expires`."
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
            Self::Unconnected => {
                "The two sides can be applied in any order. `tenancy reach` tells when the traffic flows."
            }
        }
    }
}

impl Finding {
    pub(super) fn new(
        effect: Effect,
        namespace: &str,
        subject: &str,
        aspect: &str,
        detail: impl Into<String>,
    ) -> Self {
        let [namespace, subject, aspect] = [namespace, subject, aspect].map(String::from);
        Self {
            effect,
            subject,
            aspect,
            namespace,
            detail: detail.into(),
            items: Vec::new(),
            remedy: None,
        }
    }

    /// A finding about the object `id`.
    pub fn about(effect: Effect, id: &ObjectId, aspect: &str, detail: impl Into<String>) -> Self {
        Self::new(
            effect,
            id.namespace.as_deref().unwrap_or_default(),
            &id.to_string(),
            aspect,
            detail,
        )
    }

    /// A finding that the workloads of `namespace` could not be read. An empty `namespace` means all.
    pub fn unreadable(namespace: &str, cause: &str) -> Self {
        let subject = if namespace.is_empty() { "cluster" } else { namespace };
        Self::new(
            Effect::Unknown,
            namespace,
            subject,
            "unreadable",
            format!("what runs could not be read: {cause}"),
        )
    }

    pub(super) fn listing(self, items: Vec<String>) -> Self {
        Self { items, ..self }
    }

    /// Its name for `accept`. It is the same in every plan that finds this.
    pub fn id(&self) -> String {
        format!("{}:{}:{}", self.effect.id(), self.subject, self.aspect)
    }

    /// The policy whose verdict it is about, if it is about one.
    pub fn policy(&self) -> Option<&str> {
        self.aspect
            .strip_prefix(RULE_PREFIX)
            .filter(|_| ![Effect::Loosened, Effect::Ending].contains(&self.effect))
    }

    /// What happens, with the whole list.
    pub fn detail(&self) -> String {
        self.with_items(usize::MAX)
    }

    fn with_items(&self, most: usize) -> String {
        let listed = words::join(self.items.iter().take(most), ", ");
        match self.items.len().saturating_sub(most) {
            _ if self.items.is_empty() => self.detail.clone(),
            0 => format!("{} {listed}", self.detail),
            more => format!("{} {listed} and {more} more", self.detail),
        }
    }

    /// What to do about `findings` of one effect.
    pub fn way_out(findings: &[&Self]) -> String {
        let remedies: BTreeSet<_> = findings.iter().filter_map(|it| it.remedy).collect();
        words::join(findings.first().map(|it| it.effect.way_out()).into_iter().chain(remedies), " ")
    }
}

impl Impact {
    pub fn new(subject: String, findings: Vec<Finding>) -> Self {
        let mut impact = Self { subject, ..Self::default() };
        impact.extend(findings);
        impact
    }

    pub fn extend(&mut self, findings: Vec<Finding>) {
        self.findings.extend(findings);
        self.findings.sort();
        self.findings.dedup();
    }

    /// Drops the findings with the `accepted` ids.
    pub fn accept(&mut self, accepted: &BTreeSet<String>) {
        self.findings.retain(|finding| !accepted.contains(&finding.id()));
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
            let mut lines: Vec<_> = explained
                .iter()
                .map(|it| format!("  {}: {}", it.subject, it.with_items(LISTED)))
                .collect();
            lines.extend(match (effect, rest.len()) {
                (_, 0) => None,
                (Effect::Stranded | Effect::Ending, _) => {
                    Some(format!("  also {}", words::join(rest.iter().map(|it| &it.subject), ", ")))
                }
                (_, more) => Some(format!("  and {more} more, which `tenancy diff` lists")),
            });
            format!("{}\n{}", lines.join("\n"), Finding::way_out(findings))
        };
        let headlines = words::join(by_effect.keys().map(|effect| effect.headline()), "; ");
        let cause = self.cause.as_ref().map(|id| format!(" (by {id})")).unwrap_or_default();
        let detail = words::join(by_effect.iter().map(paragraph), "\n\n");
        (!by_effect.is_empty())
            .then(|| Warning::new(format!("{}: {headlines}{cause}", self.subject), detail))
    }

    /// The warning with the ids that `accept` must have, if anything in it is a disruption.
    pub fn refusal(&self) -> Option<Warning> {
        let Warning { title, detail } = self.warning().filter(|_| self.disrupts())?;
        let ids: BTreeSet<_> =
            self.findings.iter().filter(|it| it.effect.disrupts()).map(Finding::id).collect();
        let lines = words::join(ids.iter().take(IDS).map(|id| format!("  {id:?},")), "\n");
        let more = if ids.len() > IDS { "\n`tenancy diff` has the others." } else { "" };
        Some(Warning::new(title, format!("{detail}\n\nThe ids of these findings:\n{lines}{more}")))
    }
}
