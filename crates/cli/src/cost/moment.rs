//! Prints what a month like this moment would cost.

use serde_json::{Value, json};
use tenancy_core::report::cost::{Cost, Report};

use super::table::{Table, with_key};

pub fn table(keys: &[&str], report: &Report) -> Table {
    let cells = |cost: &Cost| {
        let money = [cost.reserved(), cost.requested()].map(|it| format!("{it:.2}"));
        let uncapped = cost.resources(|it| it.is_uncapped).join(" ");
        money.into_iter().chain([report.currency.clone(), uncapped]).collect()
    };
    Table {
        titles: [keys, &["reserved", "requested", "currency", "uncapped"]]
            .concat()
            .into_iter()
            .map(String::from)
            .collect(),
        lines: report.lines.iter().map(|(key, cost)| (key.clone(), cells(cost))).collect(),
        totals: vec![cells(&report.total)],
    }
}

pub fn json(keys: &[&str], report: &Report) -> Value {
    let lines = report.lines.iter().map(|(key, cost)| with_key(cost.to_json(), keys, key));
    json!({
        "currency": report.currency,
        "costs": lines.collect::<Value>(),
        "total": report.total.to_json(),
    })
}
