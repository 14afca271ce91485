//! The cost of each day, as bars. All lengths are in percent, so the chart fits any width with its text unscaled.

use std::collections::BTreeMap;

use tenancy_core::ledger::{Month, Second, Span, Spans};
use tenancy_core::model::Currency;
use tenancy_core::report::bill::{Bill, Measures};
use tenancy_core::time::Timestamp;

use super::page::money;

pub struct Chart {
    pub currency: String,
    pub bars: Vec<Bar>,
    /// The time that the ledger lacks, as a left edge and a width.
    pub gaps: Vec<(f64, f64)>,
    /// The lines of the grid, by their height.
    pub levels: Vec<(f64, String)>,
    /// The dates below the bars, by their position.
    pub dates: Vec<(f64, String)>,
}

pub struct Bar {
    pub left: f64,
    pub width: f64,
    /// Its date and its amounts.
    pub title: String,
    pub reserved: f64,
    pub requested: f64,
    pub saved: f64,
}

impl Chart {
    /// One chart for each currency, with the sums of all `bills`.
    pub fn all(bills: &[&Bill]) -> Vec<Self> {
        let mut days = BTreeMap::<&Currency, BTreeMap<Span, Measures>>::new();
        let mut missing = Spans::default();
        for bill in bills {
            missing.add(bill.missing.iter());
            for (currency, amounts) in &bill.days {
                let begun = bill.month.days().filter(|day| day.start < bill.period.end);
                for (day, amount) in begun.zip(amounts) {
                    days.entry(currency).or_default().entry(day).or_default().add(*amount);
                }
            }
        }
        days.iter().filter_map(|(currency, days)| Self::new(currency, days, &missing)).collect()
    }

    fn new(currency: &Currency, days: &BTreeMap<Span, Measures>, missing: &Spans) -> Option<Self> {
        let start = days.keys().next()?.start;
        // The first days of a ledger get no wider bars than a whole month's.
        let ends = [days.keys().next_back()?.end, Month::containing(start).span().end];
        let whole = Span { start, end: ends.into_iter().chain(missing.end()).max()? };
        let width = |span: Span| 100.0 * span.seconds() / whole.seconds();
        let left = |span: Span| width(Span { start: whole.start, end: span.start });
        let highest =
            days.values().map(|it| it.requested.max(it.reserved + it.saved)).fold(0.0, f64::max);
        let step = round_step(highest / 4.0);
        let height = |amount: f64| 100.0 * amount / (4.0 * step);
        let bar = |(day, it): (&Span, &Measures)| Bar {
            left: left(*day) + 0.12 * width(*day),
            width: 0.76 * width(*day),
            title: format!(
                "{}: {} reserved, {} requested, {} saved by sleep",
                date(day.start),
                money(it.reserved),
                money(it.requested),
                money(it.saved)
            ),
            reserved: height(it.reserved),
            requested: height(it.requested),
            saved: height(it.saved),
        };
        let level = |line: u8| {
            let amount = f64::from(line) * step;
            (height(amount), money(amount).trim_end_matches(".00").to_owned())
        };
        // A date too near the right edge would stick out.
        let dates =
            Month::all_in(whole).flat_map(Month::days).map(|day| (left(day), date(day.start)));
        let dates = dates.filter(|(left, _)| *left < 90.0);
        Some(Self {
            currency: currency.to_string(),
            bars: days.iter().filter(|(_, it)| **it != Measures::default()).map(bar).collect(),
            gaps: missing
                .within(whole)
                .iter()
                .map(|it| (left(it), width(it)))
                .filter(|(_, it)| *it >= 0.01)
                .collect(),
            levels: (0..=4).map(level).collect(),
            dates: dates
                .filter(|(_, text)| text.starts_with("1 ") || text.starts_with("15 "))
                .collect(),
        })
    }
}

/// The least round number that is at least `amount`, and at least a cent.
fn round_step(amount: f64) -> f64 {
    let amount = amount.max(0.01);
    let power = 10_f64.powf(amount.log10().floor());
    [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .into_iter()
        .map(|it| it * power)
        .find(|it| *it >= amount)
        .unwrap_or(10.0 * power)
}

/// Such as `5 Dec`.
fn date(second: Second) -> String {
    Timestamp::from_second(second).unwrap_or_default().strftime("%-d %b").to_string()
}
