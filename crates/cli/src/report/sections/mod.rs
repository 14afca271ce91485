//! Makes the page from the reports of some clusters.

mod boundary;
mod cost;
mod summary;
mod tenants;

use tenancy_core::disclosure::Disclosure;
use tenancy_core::report::attention::Topic;
use tenancy_core::report::cluster::ClusterReport;
use tenancy_core::report::status::Readable;
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use super::page::{Cell, Page, Section};

/// What a page is about.
pub struct Subject<'a> {
    pub clusters: &'a [ClusterReport],
    pub tenant: Option<&'a str>,
    pub disclosure: Disclosure,
    pub now: Timestamp,
}

impl<'a> Subject<'a> {
    pub fn page(&self) -> Page {
        let concerns = self.concerns();
        Page {
            title: self
                .tenant
                .map_or_else(|| "Platform report".to_owned(), |it| format!("Tenant {it}")),
            clusters: words::join(self.clusters.iter().map(|it| &it.name), ", "),
            time: time(self.now),
            tiles: self.tiles(&concerns),
            sections: vec![
                self.attention(concerns),
                self.cost(),
                self.tenants(),
                self.quotas(),
                self.network(),
                self.access(),
                self.protections(),
                self.violations(),
                self.drift(),
                self.endings(),
            ],
        }
    }

    /// The `part` of each cluster that could be read, after the cell for that cluster. It notes the others
    /// in `section`.
    fn parts<T>(
        &self,
        section: &mut Section,
        part: fn(&ClusterReport) -> &Readable<T>,
    ) -> Vec<(Cell, &'a T)> {
        let mut parts = Vec::new();
        for cluster in self.clusters {
            match part(cluster) {
                Ok(it) => parts.push((self.cluster_cell(cluster), it)),
                Err(cause) => section.unread.push(self.about(cluster, cause)),
            }
        }
        parts
    }

    /// It is empty if there is only one cluster, so that its column is left out.
    fn cluster_cell(&self, cluster: &ClusterReport) -> Cell {
        Cell::optional((self.clusters.len() > 1).then_some(&cluster.name))
    }

    /// It is empty in the report of one tenant, so that its column is left out.
    fn tenant_cell(&self, tenant: &str) -> Cell {
        Cell::optional(self.tenant.is_none().then_some(tenant))
    }

    /// `text`, after the name of its `cluster` if there are several.
    fn about(&self, cluster: &ClusterReport, text: &str) -> String {
        if self.clusters.len() > 1 { format!("{}: {text}", cluster.name) } else { text.to_owned() }
    }
}

fn section(topic: Topic, title: &'static str, lead: &str, if_empty: &'static str) -> Section {
    Section { id: topic.as_str(), title, lead: lead.to_owned(), if_empty, ..Section::default() }
}

fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}
