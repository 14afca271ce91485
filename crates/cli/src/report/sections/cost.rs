//! The section on cost.

use std::collections::BTreeSet;

use tenancy_core::ledger::Month;
use tenancy_core::report::attention::Topic;
use tenancy_core::report::bill::Bill;
use tenancy_core::report::cluster::MonthlyCost;
use tenancy_core::report::cost::unmeasured_caveat;

use super::{Subject, section};
use crate::report::chart::Chart;
use crate::report::page::{Cell, Section};

const LEAD: &str = "Reserved is the price of the quotas, and requested that of what pods, claims and Services ask for. \
                    While a namespace sleeps, the quota for its pods is saved.";
const NO_LEDGER: &str =
    "There is no cost over time yet. The ledger is written by “tenancy reconcile --watch”.";

impl Subject<'_> {
    pub(super) fn cost(&self) -> Section {
        let mut section =
            section(Topic::Cost, "Cost", LEAD, "The integration config has no prices.");
        let parts = self.parts(&mut section, |it| &it.months);
        let all = || {
            parts.iter().flat_map(|(cluster, months)| months.iter().map(move |it| (cluster, it)))
        };
        section.charts = Chart::all(&all().map(|(_, it)| &it.bill).collect::<Vec<_>>());
        for month in all().map(|(_, it)| it.bill.month).collect::<BTreeSet<_>>() {
            let of_month: Vec<_> = all().filter(|(_, it)| it.bill.month == month).collect();
            self.add_month(&mut section, month, &of_month);
        }
        let mut rows = Vec::new();
        for (cluster, report) in self.parts(&mut section, |it| &it.cost) {
            let Some(report) = report else { continue };
            for (key, cost) in &report.lines {
                rows.push([
                    cluster.clone(),
                    Cell::name(key.concat()),
                    Cell::money(cost.reserved()),
                    Cell::money(cost.requested()),
                    Cell::name(&report.currency),
                    Cell::list(cost.resources(|it| it.is_uncapped)),
                ]);
            }
        }
        section.add(
            "A month like this moment",
            ["Cluster", "Tenant", "Reserved", "Requested", "Currency", "No cap on"],
            rows,
        );
        section.unread.dedup();
        for cluster in self.clusters {
            let mut caveats: Vec<_> =
                cluster.months.iter().flatten().flat_map(|it| it.bill.caveats()).collect();
            let priced = cluster.cost.iter().flatten().next();
            caveats.extend(
                priced.and_then(|it| unmeasured_caveat(it.total.resources(|it| it.is_unmeasured))),
            );
            caveats.dedup();
            let mut sentences: Vec<_> = caveats.iter().map(|it| sentence(it)).collect();
            if priced.is_some() && cluster.months.as_ref().is_ok_and(Vec::is_empty) {
                sentences.push(NO_LEDGER.to_owned());
            }
            section.caveats.extend(sentences.iter().map(|it| self.about(cluster, it)));
        }
        section
    }

    fn add_month(&self, section: &mut Section, month: Month, costs: &[(&Cell, &MonthlyCost)]) {
        let title = if self.now.as_second() < month.span().end {
            format!("{} so far", month.in_words())
        } else {
            month.in_words()
        };
        let titles = |key| {
            ["Cluster", key, "Reserved", "Requested", "Saved", "Currency", "Coverage", "No cap on"]
        };
        let of_workspaces =
            costs.iter().filter_map(|(cluster, it)| Some((*cluster, it.by_workspace.as_ref()?)));
        if of_workspaces
            .clone()
            .any(|(_, bill)| bill.lines.keys().any(|(key, _)| !key.concat().is_empty()))
        {
            section.add(
                format!("{title}, by workspace"),
                titles("Workspace"),
                rows(of_workspaces, "(none)"),
            );
        }
        let (key, level) =
            if self.tenant.is_some() { ("Namespace", "namespace") } else { ("Tenant", "tenant") };
        let bills = costs.iter().map(|(cluster, it)| (*cluster, &it.bill));
        section.add(format!("{title}, by {level}"), titles(key), rows(bills, "(others)"));
    }
}

/// The lines of the `bills`, the dearest first. `unnamed` stands for an empty key.
fn rows<'a>(bills: impl Iterator<Item = (&'a Cell, &'a Bill)>, unnamed: &str) -> Vec<[Cell; 8]> {
    let mut rows = Vec::new();
    for (cluster, bill) in bills {
        for ((key, currency), line) in &bill.lines {
            let row = [
                cluster.clone(),
                Cell::name(key.last().filter(|it| !it.is_empty()).map_or(unnamed, String::as_str)),
                Cell::money(line.money.reserved),
                Cell::money(line.money.requested),
                Cell::money(line.money.saved),
                Cell::name(currency),
                Cell::Number(format!("{}%", bill.coverage(&line.missing))),
                Cell::list(&line.uncapped),
            ];
            rows.push((line.money.reserved.max(line.money.requested), row));
        }
    }
    rows.sort_by(|left, right| right.0.total_cmp(&left.0));
    rows.into_iter().map(|(_, row)| row).collect()
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
