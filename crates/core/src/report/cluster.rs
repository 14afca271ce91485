//! All reports of one cluster together, as `tenancy report` shows them.

use std::collections::BTreeMap;

use super::access::AccessReport;
use super::bill::Bill;
use super::cost::{self, Grouping, Level};
use super::meter::Meter;
use super::protection::{Protected, for_each_namespace};
use super::status::{Overview, Readable};
use super::violations::Violation;
use crate::error::Result;
use crate::model::Prices;
use crate::object::Kind;
use crate::source::{Query, Source};
use crate::traffic::Link;
use crate::{keys, words};

/// Each part is read by itself, so one that cannot be read hides no other.
#[derive(Clone, Debug)]
pub struct ClusterReport {
    pub name: String,
    pub status: Readable<Overview>,
    /// By tenant, for a month like this moment. None without prices.
    pub cost: Readable<Option<cost::Report>>,
    /// The last month and this one, as far as the ledger has them.
    pub months: Readable<Vec<MonthlyCost>>,
    pub links: Readable<Vec<Link>>,
    pub access: Readable<AccessReport>,
    pub protections: Readable<Vec<Protected>>,
    pub violations: Readable<Vec<Violation>>,
}

#[derive(Clone, Debug)]
pub struct MonthlyCost {
    /// By tenant, or in one tenant's report by namespace.
    pub bill: Bill,
    /// None in one tenant's report.
    pub by_workspace: Option<Bill>,
}

impl ClusterReport {
    /// The report of a cluster of which nothing could be read.
    pub fn unreadable(name: String, cause: &str) -> Self {
        Self {
            name,
            status: Err(cause.to_owned()),
            cost: Err(cause.to_owned()),
            months: Err(cause.to_owned()),
            links: Err(cause.to_owned()),
            access: Err(cause.to_owned()),
            protections: Err(cause.to_owned()),
            violations: Err(cause.to_owned()),
        }
    }

    /// What could not be read, as such as `access, network: <cause>`.
    pub fn unread(&self) -> Vec<String> {
        let status = self.status.as_ref();
        let causes = [
            ("tenants", status.err()),
            ("capacity", status.ok().and_then(|it| it.capacity.as_ref().err())),
            ("shared hosts", status.ok().and_then(|it| it.shared_hosts.as_ref().err())),
            ("prices", self.cost.as_ref().err()),
            ("ledger", self.months.as_ref().err()),
            ("network", self.links.as_ref().err()),
            ("access", self.access.as_ref().err()),
            ("protections", self.protections.as_ref().err()),
            ("violations", self.violations.as_ref().err()),
        ];
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for (part, cause) in causes {
            if let Some(cause) = cause {
                parts.entry(cause).or_default().push(part);
            }
        }
        let tenants = self.status.iter().flat_map(|it| &it.tenants);
        let drift = tenants.filter_map(|it| {
            Some(format!("the drift of tenant {}: {}", it.name, it.unchecked.as_ref()?))
        });
        let sheets = self.months.iter().flatten().flat_map(|it| &it.bill.unreadable);
        (parts.iter().map(|(cause, parts)| format!("{}: {cause}", words::list(parts))))
            .chain(drift)
            .chain(sheets.map(|it| format!("a part of the ledger: {it}")))
            .collect()
    }
}

/// What the `only` tenant costs at this moment, or else each.
pub async fn cost_by_tenant(
    source: &dyn Source,
    only: Option<&str>,
    prices: Prices,
) -> Result<cost::Report> {
    let mut meter = Meter::new(prices);
    let mut names = Vec::new();
    for_each_namespace(source, only, async |_, namespace| {
        let quotas =
            Query::all(&Kind::RESOURCE_QUOTA).labelled(keys::TENANT).within(&namespace.id.name);
        source.list(&quotas).await?.iter().chain([&namespace]).for_each(|it| meter.set(it));
        names.push(namespace.id.name);
        Ok(())
    })
    .await?;
    for kind in meter.priced_kinds() {
        for name in &names {
            let objects =
                source.list(&Query::all(&kind).within(name).without_managed_fields()).await?;
            for object in &objects {
                meter.set(object);
            }
        }
    }
    Ok(meter.report(&Grouping::By(Level::Tenant)))
}
