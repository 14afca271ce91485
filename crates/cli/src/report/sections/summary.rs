//! The top of the page: a few figures, and what needs attention.

use std::collections::BTreeMap;

use tenancy_core::report::attention::{Concern, Severity, Topic};
use tenancy_core::report::bill::Measures;
use tenancy_core::report::cluster::ClusterReport;
use tenancy_core::words;

use super::Subject;
use crate::report::page::{Cell, Section, Tile, Tone, money};

const ATTENTION: &str = "attention";

type Concerns<'a> = Vec<(Concern, &'a ClusterReport)>;

fn tone(severity: Severity) -> Tone {
    match severity {
        Severity::Unknown => Tone::Unknown,
        Severity::Critical => Tone::Bad,
        Severity::Warning => Tone::Warning,
        Severity::Notice => Tone::Plain,
    }
}

impl<'a> Subject<'a> {
    /// The concerns of all clusters, the most urgent first.
    pub(super) fn concerns(&self) -> Concerns<'a> {
        let of_each = self.clusters.iter().flat_map(|cluster| {
            cluster.concerns(self.now).into_iter().map(move |it| (it, cluster))
        });
        let mut all: Vec<_> = of_each.collect();
        all.sort_by(|left, right| left.0.cmp(&right.0));
        all
    }

    pub(super) fn attention(&self, concerns: Concerns<'_>) -> Section {
        let mut section = Section {
            id: ATTENTION,
            title: "Needs attention",
            if_empty: "Nothing needs attention.",
            ..Section::default()
        };
        let row = |(Concern { severity, topic, title, tenant, detail }, cluster)| {
            [
                Cell::badge(tone(severity), severity),
                topic.map_or_else(
                    || Cell::text(title),
                    |it: Topic| Cell::Link(title.to_owned(), it.as_str()),
                ),
                self.cluster_cell(cluster),
                self.tenant_cell(Option::as_deref(&tenant).unwrap_or_default()),
                Cell::Text(detail),
            ]
        };
        section.add(
            "",
            ["Level", "What", "Cluster", "Tenant", "Where"],
            concerns.into_iter().map(row).collect(),
        );
        section
    }

    pub(super) fn tiles(&self, concerns: &Concerns<'_>) -> Vec<Tile> {
        let of_level = |level: &Severity| {
            let count = concerns.iter().filter(|(it, _)| it.severity == *level).count();
            (count > 0).then(|| match level {
                Severity::Unknown | Severity::Critical => format!("{count} {level}"),
                Severity::Warning | Severity::Notice => words::count(count, &level.to_string()),
            })
        };
        let attention = Tile {
            label: "Needs attention".into(),
            value: concerns.len().to_string(),
            note: if concerns.is_empty() {
                "All is in order".into()
            } else {
                words::list(Severity::ALL.iter().filter_map(of_level))
            },
            tone: concerns.first().map_or(Tone::Good, |(it, _)| tone(it.severity)),
            link: ATTENTION,
        };
        [attention, self.size_tile()].into_iter().chain(self.cost_tiles()).collect()
    }

    fn size_tile(&self) -> Tile {
        let tenants = self.clusters.iter().flat_map(|it| &it.status).flat_map(|it| &it.tenants);
        let namespaces = tenants.clone().map(|it| it.held().count()).sum();
        let (label, count, note) = match self.tenant {
            Some(_) => (
                "Namespaces",
                namespaces,
                format!("{} asleep", tenants.map(|it| it.asleep.len()).sum::<usize>()),
            ),
            None => (
                "Tenants",
                tenants.count(),
                format!("with {}", words::count(namespaces, "namespace")),
            ),
        };
        let tile = Tile {
            label: label.into(),
            value: count.to_string(),
            note,
            tone: Tone::Plain,
            link: Topic::Tenants.as_str(),
        };
        unless_unread(tile, self.clusters.iter().any(|it| it.status.is_err()))
    }

    /// The earliest month of the report, which is the last whole one if the ledger has that.
    fn cost_tiles(&self) -> Vec<Tile> {
        let tile = |label: String, value, note| Tile {
            label,
            value,
            note,
            tone: Tone::Plain,
            link: Topic::Cost.as_str(),
        };
        let bills =
            self.clusters.iter().flat_map(|it| it.months.iter().flatten()).map(|it| &it.bill);
        let mut sums = BTreeMap::<_, Measures>::new();
        let Some(month) = bills.clone().map(|it| it.month).min() else {
            for report in self.clusters.iter().flat_map(|it| it.cost.iter().flatten()) {
                let (reserved, requested) = (report.total.reserved(), report.total.requested());
                sums.entry(report.currency.as_str()).or_default().add(Measures {
                    reserved,
                    requested,
                    ..Measures::default()
                });
            }
            let of_now = |(currency, it): (&&str, &Measures)| {
                let note = format!("{} requested", money(it.requested));
                tile(
                    "Reserved for a month".into(),
                    format!("{} {currency}", money(it.reserved)),
                    note,
                )
            };
            let is_unread = self.clusters.iter().any(|it| it.cost.is_err());
            return sums.iter().map(of_now).map(|it| unless_unread(it, is_unread)).collect();
        };
        let bills = bills.filter(|it| it.month == month);
        for (currency, total) in bills.clone().flat_map(|it| &it.totals) {
            sums.entry(currency.as_str()).or_default().add(total.money);
        }
        let coverage = bills.map(|it| it.coverage(&it.missing)).fold(100.0, f64::min);
        let covered =
            if coverage < 100.0 { format!(", {coverage}% covered") } else { String::new() };
        let is_unread = self.clusters.iter().any(|it| it.months.is_err());
        let mut tiles = Vec::new();
        for (currency, it) in sums {
            let (value, note) = (
                format!("{} {currency}", money(it.reserved)),
                format!("{} requested{covered}", money(it.requested)),
            );
            tiles.push(tile(format!("Reserved in {}", month.in_words()), value, note));
            if it.saved > 0.0 {
                let note = format!(
                    "{:.0}% of the quotas' price",
                    100.0 * it.saved / (it.saved + it.reserved)
                );
                tiles.push(tile(
                    "Saved by sleep".into(),
                    format!("{} {currency}", money(it.saved)),
                    note,
                ));
            }
        }
        tiles.into_iter().map(|it| unless_unread(it, is_unread)).collect()
    }
}

/// A sum that lacks a cluster must not pass for the whole.
fn unless_unread(tile: Tile, is_unread: bool) -> Tile {
    if !is_unread {
        return tile;
    }
    Tile {
        value: format!("≥ {}", tile.value),
        note: "Some could not be read".into(),
        tone: Tone::Unknown,
        ..tile
    }
}
