//! What one process has billed since it started, for Prometheus.

use std::collections::BTreeMap;

use crate::keys;
use crate::ledger::{Month, Second, Span};
use crate::model::Currency;
use crate::report::cost::in_priced_units;
use crate::report::meter::Reading;

/// How long a counter stays once it has stopped, so that its last value is scraped.
const KEPT_IDLE: Second = 3600;

/// Only a leader's counters grow, so the sum over all processes counts no second twice.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// By tenant, environment and currency.
    pub billed: BTreeMap<(String, String, Currency), Billed>,
    /// How long it has metered.
    pub seconds: f64,
}

/// Money, as in a bill.
#[derive(Clone, Copy, Debug, Default)]
pub struct Billed {
    pub reserved: f64,
    pub requested: f64,
    pub saved: f64,
    last_counted: Second,
}

impl Counters {
    pub(super) fn add(&mut self, reading: &Reading, span: Span) {
        let label = |key| reading.label(key).unwrap_or_default().to_owned();
        let key = (label(keys::TENANT), label(keys::ENVIRONMENT), reading.currency.clone());
        let billed = self.billed.entry(key).or_default();
        let share = |month: Month| {
            span.within(month.span()).map_or(0.0, |it| it.seconds() / month.span().seconds())
        };
        let months: f64 = Month::all_in(span).map(share).sum();
        for (resource, item) in &reading.items {
            let money = |amount| in_priced_units(resource, amount) * item.price.0 * months;
            billed.reserved += money(item.reserved - item.saved);
            billed.requested += money(item.requested);
            billed.saved += money(item.saved);
        }
        billed.last_counted = span.end;
    }

    pub(super) fn drop_idle(&mut self, now: Second) {
        self.billed.retain(|_, it| now - it.last_counted < KEPT_IDLE);
    }
}
