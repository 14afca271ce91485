//! What in a report needs someone's attention, the most urgent first.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::SignedDuration;

use super::cluster::ClusterReport;
use super::endings::Temporary;
use super::status::{Overview, TenantStatus};
use crate::guardrail::Enforcement;
use crate::model::{Direction, Spec, Tenant};
use crate::schema::choice;
use crate::time::Timestamp;
use crate::traffic::{Link, Party};
use crate::words;

/// How far ahead an end counts as soon.
pub const SOON: SignedDuration = SignedDuration::from_hours(7 * 24);
/// From this share on, a quota is almost full. The alert `TenancyQuotaAlmostFull` has the same.
pub const ALMOST_FULL: u128 = 90;
/// A change of leader takes some seconds, which no reader has to act on.
const ENOUGH_COVERAGE: f64 = 99.9;

choice! {
    /// How urgent a [`Concern`] is.
    pub enum Severity {
        /// Nothing is known of that part, so it may hide anything.
        Unknown = "unknown",
        /// Someone has access that they should not have, or something cannot start again.
        Critical = "critical",
        Warning = "warning",
        Notice = "notice",
    }

    /// The section of the report that has the details.
    pub enum Topic {
        Tenants = "tenants",
        Quotas = "quotas",
        Cost = "cost",
        Network = "network",
        Access = "access",
        Protections = "protections",
        Violations = "violations",
        Drift = "drift",
        Endings = "endings",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Concern {
    pub severity: Severity,
    /// None if the concern says all there is.
    pub topic: Option<Topic>,
    pub title: &'static str,
    pub tenant: Option<String>,
    pub detail: String,
}

/// A sort of [`Concern`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sort(Severity, Option<Topic>, &'static str);

const UNREAD: Sort = Sort(Severity::Unknown, None, "Could not be read");
const NOT_JUDGED: Sort = Sort(Severity::Unknown, Some(Topic::Violations), "Could not be judged");
const OVERDUE: Sort =
    Sort(Severity::Critical, Some(Topic::Endings), "Access has expired and is still in force");
const FOREIGN: Sort = Sort(Severity::Critical, None, "Open to outsiders");
const STRAY_BINDINGS: Sort = Sort(Severity::Critical, None, "Bindings that no record accounts for");
const DENIED: Sort =
    Sort(Severity::Critical, Some(Topic::Violations), "Would be refused if created again");
const UNISOLATED: Sort = Sort(Severity::Warning, Some(Topic::Network), "Any pod can connect");
const DRIFT: Sort = Sort(Severity::Warning, Some(Topic::Drift), "Drift");
const FULL: Sort = Sort(Severity::Warning, Some(Topic::Quotas), "Quota almost full");
const ABOVE_BUDGET: Sort =
    Sort(Severity::Warning, Some(Topic::Tenants), "Above the workspace's budget");
const ENDING: Sort = Sort(Severity::Warning, Some(Topic::Endings), "Ends within a week");
const UNCONNECTED: Sort = Sort(Severity::Warning, None, "A connection cannot work");
const SHARED_HOST: Sort = Sort(Severity::Warning, None, "Another namespace serves the same host");
const UNFINISHED: Sort = Sort(Severity::Warning, None, "An apply or a destroy has not finished");
const STRAY_NAMESPACES: Sort = Sort(Severity::Warning, None, "Namespaces that no record holds");
const GAPS: Sort = Sort(Severity::Warning, Some(Topic::Cost), "The bill is incomplete");
const WARNED: Sort =
    Sort(Severity::Notice, Some(Topic::Violations), "Breaks a rule that does not deny");
const QUEUED: Sort = Sort(Severity::Notice, None, "A deletion waits for approval");
const RELEASED: Sort = Sort(Severity::Notice, None, "Released namespaces are still there");
const UNUSED: Sort = Sort(Severity::Notice, Some(Topic::Endings), "Nothing uses an exception");

/// The items of each sort, by tenant. They make one concern together.
#[derive(Default)]
struct Found(BTreeMap<(Sort, Option<String>), Vec<String>>);

impl Found {
    fn add(
        &mut self,
        sort: Sort,
        tenant: Option<&str>,
        items: impl IntoIterator<Item = impl Display>,
    ) {
        for item in items {
            let (all, item) =
                (self.0.entry((sort, tenant.map(String::from))).or_default(), item.to_string());
            if all.last() != Some(&item) {
                all.push(item);
            }
        }
    }

    fn add_status(&mut self, status: &Overview, now: Timestamp) {
        for tenant in &status.tenants {
            self.add_tenant(tenant);
        }
        self.add(
            DRIFT,
            None,
            status.install_drift.subjects().chain(status.policy_drift.subjects()),
        );
        self.add(STRAY_BINDINGS, None, &status.unrecorded.bindings);
        self.add(SHARED_HOST, None, status.shared_hosts.iter().flatten());
        for (sort, namespaces) in
            [(STRAY_NAMESPACES, &status.unrecorded.namespaces), (RELEASED, &status.released)]
        {
            for (name, tenant) in namespaces {
                self.add(sort, Some(tenant), [name]);
            }
        }
        for (id, phase) in &status.unfinished {
            self.add(
                UNFINISHED,
                (id.kind == Tenant::KIND).then_some(&id.name),
                [format!("{id} is {phase}")],
            );
        }
        for workspace in &status.workspaces {
            let above = workspace.budget.iter().flatten().filter(|(_, it)| it.allocated > it.limit);
            let above = above.map(|(resource, it)| {
                format!("{} has {} of {} {resource}", workspace.name, it.allocated, it.limit)
            });
            self.add(ABOVE_BUDGET, None, above);
        }
        let horizon = now.checked_add(SOON).unwrap_or(now);
        for it in status
            .endings
            .iter()
            .filter(|it| it.expires.has_passed(horizon) && !it.expires.has_passed(now))
        {
            // A preview is meant to end.
            if it.kind != Temporary::Preview {
                self.add(
                    ENDING,
                    Some(&it.tenant),
                    [format!("{} {} on {}", it.kind, it.name, it.expires.0.strftime("%-d %b"))],
                );
            }
        }
    }

    fn add_tenant(&mut self, tenant: &TenantStatus) {
        let name = Some(&*tenant.name);
        self.add(OVERDUE, name, &tenant.overdue);
        self.add(
            FOREIGN,
            name,
            tenant.foreign.iter().map(|it| format!("{} {}", it.id, it.exposure)),
        );
        self.add(DRIFT, name, tenant.drift.subjects().filter(|_| tenant.unchecked.is_none()));
        self.add(
            UNCONNECTED,
            name,
            tenant.unconnected.iter().map(|(block, cause)| format!("{block}: {cause}")),
        );
        self.add(QUEUED, name, &tenant.queued);
        self.add(
            UNUSED,
            name,
            tenant.exceptions.iter().filter(|it| it.is_unused()).map(|it| &it.exception.name),
        );
        for (namespace, usage) in tenant.held() {
            let full = usage
                .hard
                .keys()
                .filter_map(|it| Some((it, usage.percent(it).filter(|it| *it >= ALMOST_FULL)?)));
            self.add(
                FULL,
                name,
                full.map(|(resource, percent)| {
                    format!("{namespace} uses {percent}% of its {resource}")
                }),
            );
        }
    }
}

impl ClusterReport {
    pub fn concerns(&self, now: Timestamp) -> Vec<Concern> {
        let mut found = Found::default();
        found.add(UNREAD, None, self.unread());
        if let Ok(status) = &self.status {
            found.add_status(status, now);
        }
        for it in self.violations.iter().flatten() {
            let sort = match it.enforcement {
                None => NOT_JUDGED,
                Some(Enforcement::Deny) => DENIED,
                Some(_) => WARNED,
            };
            found.add(sort, Some(&it.tenant), [&it.object]);
        }
        let is_open = |it: &&Link| {
            it.direction == Direction::Ingress && it.party == Party::Anyone && it.ports.is_all()
        };
        for link in self.links.iter().flatten().filter(is_open) {
            found.add(UNISOLATED, Some(&link.tenant), &link.namespaces);
        }
        // An unreadable sheet is a concern of its own, and leaves the coverage unknown.
        for bill in
            self.months.iter().flatten().map(|it| &it.bill).filter(|it| it.unreadable.is_empty())
        {
            let coverage = bill.coverage(&bill.missing);
            let gap = format!("the ledger covers {coverage}% of {}", bill.month.in_words());
            found.add(GAPS, None, (coverage < ENOUGH_COVERAGE).then_some(gap));
        }
        let concern = |((Sort(severity, topic, title), tenant), items): (_, Vec<String>)| {
            // A section has the whole list.
            let shown = if Option::is_some(&topic) { 3 } else { 20 };
            let mut detail = words::join(items.iter().take(shown), "; ");
            if items.len() > shown {
                detail = format!("{detail}; and {} more", items.len() - shown);
            }
            Concern { severity, topic, title, tenant, detail }
        };
        found.0.into_iter().map(concern).collect()
    }
}
