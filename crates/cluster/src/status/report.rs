//! Reads every part of a cluster's report. The parts share one snapshot.

use std::fmt::Display;

use tenancy_core::ledger::{Ledger, Month, worth_showing};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::or_refuse;
use tenancy_core::refusal::Outcome;
use tenancy_core::report::bill::Bill;
use tenancy_core::report::cluster::{ClusterReport, MonthlyCost, cost_by_tenant};
use tenancy_core::report::cost::{Grouping, Level, Report};
use tenancy_core::report::one_tenant::Strangers;
use tenancy_core::report::protection::protections;
use tenancy_core::report::status::Readable;
use tenancy_core::report::violations::violations;
use tenancy_core::source::Source;
use tenancy_core::time::Timestamp;

use super::overview::{Scope, overview_of};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::inspect;
use crate::store::{Reader, ledger, shared_records};

/// The report of the cluster `name`, for the `only` tenant or else for the platform. It is refused if there is
/// no such tenant.
pub async fn report(
    cluster: &Cluster,
    name: String,
    only: Option<&str>,
    now: Timestamp,
) -> Result<Outcome<ClusterReport>> {
    let scope = &Scope::read(cluster, only).await?;
    let Some(tenant) = only else {
        return Ok(Ok(Box::pin(parts(cluster, scope, name, None, now)).await));
    };
    let record = or_refuse!(scope.reader.existing(&Tenant::KIND.named(tenant)).await?);
    let previous = record.spec::<Tenant>().map(|it| it.previous_names).unwrap_or_default();
    let mut names = vec![tenant.to_owned()];
    names.extend(previous.iter().map(ToString::to_string));
    let mut report = Box::pin(parts(cluster, scope, name, Some(&names), now)).await;
    let tenants = scope.tenants.iter().map(|it| it.name().to_owned());
    let strangers = Strangers::new(&*scope.reader.network().await?, tenants, &names);
    report.confine_to(tenant, &strangers);
    let warnings = cluster.warnings();
    warnings.extend(
        warnings
            .take()
            .into_iter()
            .filter(|it| !strangers.are_named_in(&format!("{} {}", it.title, it.detail))),
    );
    Ok(Ok(report))
}

/// `names` are the present and the previous ones of the only tenant.
async fn parts(
    cluster: &Cluster,
    scope: &Scope<'_>,
    name: String,
    names: Option<&[String]>,
    now: Timestamp,
) -> ClusterReport {
    let &Scope { reader, only, .. } = scope;
    let (status, cost, months, network, access, protections, violations) = tokio::join!(
        Box::pin(overview_of(cluster, scope)),
        Box::pin(cost(reader, only)),
        Box::pin(months(cluster, scope, names, now)),
        reader.network(),
        Box::pin(inspect::access(reader, &scope.tenants, only)),
        Box::pin(protections(&reader, only, now)),
        Box::pin(violations(&reader, only, now)),
    );
    ClusterReport {
        name,
        status: readable(status).and_then(readable),
        cost: readable(cost).and_then(readable),
        months: readable(months),
        links: readable(network).map(|it| it.links(only)),
        access: readable(access),
        protections: readable(protections),
        violations: readable(violations),
    }
}

fn readable<T, E: Display>(result: Result<T, E>) -> Readable<T> {
    result.map_err(|cause| cause.to_string())
}

async fn cost(reader: Reader<'_>, only: Option<&str>) -> Result<Outcome<Option<Report>>> {
    let Some(prices) = or_refuse!(shared_records::config(&reader).await?).prices else {
        return Ok(Ok(None));
    };
    Ok(Ok(Some(cost_by_tenant(&reader, only, prices).await?)))
}

/// The last month and this one, for the tenant with these `names` or else for all.
async fn months(
    cluster: &Cluster,
    scope: &Scope<'_>,
    names: Option<&[String]>,
    now: Timestamp,
) -> Result<Vec<MonthlyCost>> {
    let (client, current) = (cluster.client(), Month::containing(now.as_second()));
    let since =
        scope.chosen().filter_map(|it| it.stored().created()).min().unwrap_or(now).as_second();
    let mut ledgers = Vec::new();
    for month in [current.previous(), current] {
        let mut ledger = match names {
            Some(names) => ledger::read_of(client, names, month).await?,
            None => ledger::read(client, month).await?,
        };
        // What its name had before its record was made may be another team's.
        for sheet in ledger.sheets.iter_mut().filter(|it| Some(it.tenant.as_str()) == scope.only) {
            sheet.forget_before(since);
        }
        ledgers.push(ledger);
    }
    let cost = |ledger: &Ledger| {
        let bill = |grouping| Bill::new(ledger, &grouping, now.as_second());
        match names {
            Some(_) => MonthlyCost { bill: bill(Grouping::NamespaceAlone), by_workspace: None },
            None => MonthlyCost {
                bill: bill(Grouping::By(Level::Tenant)),
                by_workspace: Some(bill(Grouping::By(Level::Workspace))),
            },
        }
    };
    Ok(worth_showing(&ledgers, since).map(cost).collect())
}
