//! What tenants have cost in one calendar month, by the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::cost::{Grouping, unmeasured_caveat};
use crate::ledger::{Account, Days, Ledger, Month, Second, Span, Spans, UnreadableSheet};
use crate::model::{Currency, ResourceName};

/// Reconcile writes the ledger every five minutes, so the last ten are not missing yet.
const LAG: Second = 10 * 60;
/// A new namespace has no quota for a moment. Less than this, in seconds, is not worth a remark.
const NOTABLE: u64 = 60;
pub const SECONDS_IN_HOUR: f64 = 3600.0;

#[derive(Clone, Debug)]
pub struct Bill {
    pub month: Month,
    /// The month, or as much of it as has passed.
    pub period: Span,
    /// By their keys, in which a missing label is empty, and by currency.
    pub lines: BTreeMap<(Vec<String>, Currency), Line>,
    /// There are several only if the currency has changed within the month.
    pub totals: BTreeMap<Currency, Line>,
    /// The money of each day.
    pub days: BTreeMap<Currency, Vec<Measures>>,
    /// The time for which some tenant's cost is not known.
    pub missing: Spans,
    /// If Prometheus was asked, the time for which it has no samples.
    pub unsampled: Option<Spans>,
    /// The sheets that are left out.
    pub unreadable: Vec<UnreadableSheet>,
}

/// The cost of some namespaces.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub money: Measures,
    /// In core-hours, GiB-hours or piece-hours.
    pub hours: BTreeMap<ResourceName, Measures>,
    /// The resources that had no quota for some time, which `reserved` leaves out.
    pub uncapped: BTreeSet<ResourceName>,
    /// The resources of which nothing told for some time what was requested.
    pub unmeasured: BTreeSet<ResourceName>,
    /// The time for which the cost of one of its tenants is not known.
    pub missing: Spans,
    /// The time for which one of its namespaces has no measured use, though Prometheus was asked.
    pub unsampled: Spans,
}

/// The ways to measure one amount.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measures {
    /// The quota, less what was `saved`.
    pub reserved: f64,
    pub requested: f64,
    /// As `requested`, but with CPU and memory as Prometheus has measured them.
    pub used: f64,
    /// The part of the quota that no pod could take, because its namespace slept.
    pub saved: f64,
}

impl Measures {
    /// The resource-seconds that `pick` takes from each series of `account`.
    pub fn from_account(account: &Account, pick: impl Fn(&Days) -> f64) -> Self {
        Self {
            reserved: pick(&account.reserved),
            requested: pick(&account.requested),
            used: pick(account.used.as_ref().unwrap_or(&account.requested)),
            saved: pick(&account.saved),
        }
    }

    pub fn times(self, factor: f64) -> Self {
        let Self { reserved, requested, used, saved } = self;
        Self {
            reserved: reserved * factor,
            requested: requested * factor,
            used: used * factor,
            saved: saved * factor,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.reserved += other.reserved;
        self.requested += other.requested;
        self.used += other.used;
        self.saved += other.saved;
    }
}

impl Bill {
    pub fn new(ledger: &Ledger, grouping: &Grouping, now: Second) -> Self {
        let month = ledger.month;
        let mut covered = Spans::default();
        covered.add(ledger.sheets.iter().flat_map(|it| it.covered.iter()));
        let Span { start, end } = month.span();
        // A write of all sheets takes some seconds, so the period ends where the last of them does.
        let open = ledger.sheets.iter().filter(|it| !it.ended).filter_map(|it| it.covered.end());
        let lagging = open.filter(|it| now - it < LAG).min();
        let is_first_write_due = now - start >= LAG;
        let latest = lagging.unwrap_or(if is_first_write_due { now } else { start });
        let period = Span { start, end: latest.clamp(start, end) };
        let mut bill = Self {
            month,
            period,
            lines: BTreeMap::new(),
            totals: BTreeMap::new(),
            days: BTreeMap::new(),
            missing: if ledger.unreadable.is_empty() {
                covered.gaps_in(period)
            } else {
                period.into()
            },
            unsampled: ledger.measured.as_ref().map(|it| it.gaps_in(period)),
            unreadable: ledger.unreadable.clone(),
        };
        for sheet in &ledger.sheets {
            let missing = sheet.missing_in(period);
            bill.missing.add(missing.iter());
            for entry in &sheet.entries {
                let currency = || entry.currency.clone();
                let key = grouping.key(|key| sheet.label(entry, key));
                let line = bill.lines.entry((key, currency())).or_default();
                let total = bill.totals.entry(currency()).or_default();
                let days = bill.days.entry(currency()).or_default();
                days.resize(month.days().count(), Measures::default());
                line.missing.add(missing.iter());
                let unsampled =
                    ledger.sampled(entry).map(|it| it.gaps_in(entry.period)).unwrap_or_default();
                line.unsampled.add(unsampled.iter());
                total.unsampled.add(unsampled.iter());
                for (resource, account) in &entry.resources {
                    let price = account.price.0 / month.span().seconds();
                    line.add(resource, account, price);
                    total.add(resource, account, price);
                    for (day, money) in days.iter_mut().enumerate() {
                        money.add(Measures::from_account(account, |it| it.on(day)).times(price));
                    }
                }
            }
        }
        for total in bill.totals.values_mut() {
            total.missing.clone_from(&bill.missing);
        }
        bill
    }

    /// The share of the period that is not `missing`, in percent. It is rounded down, so that only a
    /// period without any gap has 100.
    pub fn coverage(&self, missing: &Spans) -> f64 {
        if missing.is_empty() {
            return 100.0;
        }
        (10_000.0 * (self.period.seconds() - missing.seconds()) / self.period.seconds()).floor()
            / 100.0
    }

    /// What the figures leave out, each as a sentence without its full stop.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats: Vec<_> =
            self.unreadable.iter().map(|it| format!("the bill leaves out a sheet: {it}")).collect();
        if caveats.is_empty() && !self.missing.is_empty() {
            caveats.push(format!(
                "the ledger of {} lacks {}, and the bill leaves that out",
                self.month, self.missing
            ));
        }
        if let Some(unsampled) = self.unsampled.as_ref().filter(|it| !it.is_empty()) {
            caveats.push(format!(
                "Prometheus lacks {unsampled}, so the column `used` leaves that time out"
            ));
        }
        let unmeasured: BTreeSet<_> = self.totals.values().flat_map(|it| &it.unmeasured).collect();
        caveats.extend(unmeasured_caveat(unmeasured));
        caveats
    }
}

impl Line {
    /// `price` is for a second.
    fn add(&mut self, resource: &ResourceName, account: &Account, price: f64) {
        let seconds = Measures::from_account(account, Days::total);
        self.money.add(seconds.times(price));
        self.hours.entry(resource.clone()).or_default().add(seconds.times(1.0 / SECONDS_IN_HOUR));
        if account.uncapped >= NOTABLE {
            self.uncapped.insert(resource.clone());
        }
        if account.unmeasured >= NOTABLE {
            self.unmeasured.insert(resource.clone());
        }
    }
}
