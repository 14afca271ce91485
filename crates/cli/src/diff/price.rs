//! Prints the price of a change.

use serde_json::{Value, json};
use tenancy_core::dry_run::{Money, PriceChange, Repricing};
use tenancy_core::words;

/// One sentence for all tenants, unless no price changes.
pub fn summary(change: &PriceChange) -> Option<String> {
    let rest = if change.is_partial { ", without the tenants that are not previewed" } else { "" };
    (!change.tenants.is_empty() || change.is_partial)
        .then(|| format!("Monthly price of all quotas: {}{rest}.", describe(&change.total)))
}

/// A line for each tenant whose price changes.
pub fn lines(change: &PriceChange) -> Vec<String> {
    change.tenants.iter().map(|(tenant, it)| format!("~ {tenant}: {}", describe(it))).collect()
}

fn describe(repricing: &Repricing) -> String {
    let Repricing { before, after: Money { amount, currency }, uncapped } = repricing;
    let change = match repricing.difference() {
        Some(more) => format!("{:.2} -> {amount:.2} {currency} ({more:+.2})", before.amount),
        None => format!("{:.2} {} -> {amount:.2} {currency}", before.amount, before.currency),
    };
    if uncapped.is_empty() {
        change
    } else {
        format!("{change}, and no cap on {}", words::list(uncapped))
    }
}

pub fn json(change: &PriceChange) -> Value {
    let fields = |it: &Repricing| {
        json!({
            "before": it.before.amount,
            "before_currency": it.before.currency,
            "after": it.after.amount,
            "currency": it.after.currency,
            "difference": it.difference(),
            "uncapped": it.uncapped,
        })
    };
    json!({
        "tenants": change.tenants.iter().map(|(name, it)| (name, fields(it))).collect::<Value>(),
        "total": fields(&change.total),
        "partial": change.is_partial,
    })
}
