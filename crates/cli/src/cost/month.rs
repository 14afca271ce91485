//! Prints the bill of one month.

use serde_json::{Value, json};
use tenancy_core::ledger::{Span, Spans, rfc3339};
use tenancy_core::model::Currency;
use tenancy_core::report::bill::{Bill, Line, Measures};
use tenancy_core::report::cost::to_the_cent;
use tenancy_core::words;

use super::table::{Table, with_key};

/// Each measure that `bill` has, by its name.
fn measures(bill: &Bill, all: Measures) -> impl Iterator<Item = (&'static str, f64)> {
    let used = bill.unsampled.as_ref().map(|_| ("used", all.used));
    [("reserved", all.reserved), ("requested", all.requested)]
        .into_iter()
        .chain(used)
        .chain([("saved", all.saved)])
}

/// The coverage of `used`, if `bill` has that: the time that neither the ledger nor Prometheus misses.
fn used_coverage(bill: &Bill, line: &Line) -> Option<f64> {
    let mut missing = bill.unsampled.as_ref().and(Some(&line.unsampled))?.clone();
    missing.add(line.missing.iter());
    Some(bill.coverage(&missing))
}

pub fn table(keys: &[&str], bill: &Bill) -> Table {
    let cells = |currency: &Currency, line: &Line| {
        let money = measures(bill, line.money).map(|(_, it)| format!("{:.2}", to_the_cent(it)));
        let coverages = [bill.coverage(&line.missing)].into_iter().chain(used_coverage(bill, line));
        (money.chain([currency.to_string()]))
            .chain(coverages.map(|it| format!("{it}%")))
            .chain([words::join(&line.uncapped, " ")])
            .collect()
    };
    let mut titles = keys.to_vec();
    titles.extend(measures(bill, Measures::default()).map(|(name, _)| name));
    titles.extend(["currency", "coverage"]);
    titles.extend(bill.unsampled.as_ref().map(|_| "used_coverage"));
    titles.push("uncapped");
    Table {
        titles: titles.into_iter().map(String::from).collect(),
        lines: bill
            .lines
            .iter()
            .map(|((key, currency), it)| (key.clone(), cells(currency, it)))
            .collect(),
        totals: bill.totals.iter().map(|(currency, it)| cells(currency, it)).collect(),
    }
}

pub fn json(keys: &[&str], bill: &Bill) -> Value {
    let lines = bill
        .lines
        .iter()
        .map(|((key, currency), it)| with_key(line_json(bill, currency, it), keys, key));
    let totals = bill.totals.iter().map(|(currency, it)| line_json(bill, currency, it));
    let spans = |spans: &Spans| spans.iter().map(span_json).collect::<Value>();
    json!({
        "month": bill.month,
        "period": span_json(bill.period),
        "costs": lines.collect::<Value>(),
        "totals": totals.collect::<Value>(),
        "missing": spans(&bill.missing),
        "unsampled": bill.unsampled.as_ref().map(spans),
        "unreadable": bill.unreadable.iter().map(ToString::to_string).collect::<Value>(),
    })
}

pub fn line_json(bill: &Bill, currency: &Currency, line: &Line) -> Value {
    let rounded =
        |all| measures(bill, all).map(|(name, it)| (name, to_the_cent(it))).collect::<Value>();
    let mut fields = rounded(line.money);
    fields["currency"] = json!(currency);
    fields["coverage"] = json!(bill.coverage(&line.missing));
    if let Some(coverage) = used_coverage(bill, line) {
        fields["used_coverage"] = json!(coverage);
    }
    fields["hours"] = line.hours.iter().map(|(name, it)| (name.as_str(), rounded(*it))).collect();
    fields["uncapped"] = json!(line.uncapped);
    fields["unmeasured"] = json!(line.unmeasured);
    fields
}

fn span_json(span: Span) -> Value {
    json!({ "start": rfc3339(span.start), "end": rfc3339(span.end) })
}
