//! Warns in a plan of a host name that two tenants may publish, or that two namespaces serve.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::Value;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::elements;
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::record::Record;
use tenancy_core::words;

use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::inspect;
use crate::memo::lock;
use crate::plan_notes::PlanNotes;
use crate::store::Reader;

/// Warns if the `planned` record of a tenant lists a host that its `stored` record does not, and that
/// another tenant does.
pub async fn warn_of_shared(
    reader: Reader<'_>,
    notes: &PlanNotes,
    planned: &Record,
    stored: Option<&Record>,
) -> Result<()> {
    let hosts = hosts_of(planned);
    let added = &hosts - &stored.map(hosts_of).unwrap_or_default();
    if added.is_empty() {
        return Ok(());
    }
    let read = async || {
        let records = reader.records(&Tenant::KIND).await?;
        let by_tenant = records.iter().map(|record| (record.name().to_owned(), hosts_of(record)));
        Ok::<_, Error>(Mutex::new(by_tenant.collect()))
    };
    let mut known = lock(notes.hosts.get_or_try_init(read).await?);
    known.insert(planned.name().to_owned(), hosts);
    let others = known.iter().filter(|(other, _)| *other != planned.name());
    let shared = words::list(others.flat_map(|(other, theirs)| {
        added.intersection(theirs).map(move |host| format!("{host} (tenant {other})"))
    }));
    if !shared.is_empty() {
        reader.store.warnings.add(
            format!("Tenant {} lists a host of another tenant", planned.name()),
            format!("Both can publish it, and so take each other's traffic: {shared}."),
        );
    }
    Ok(())
}

/// Warns of each host and path that one of the namespaces in `ownership` serves, and another
/// namespace too. It never fails a plan, which may be one that takes access away.
pub async fn warn_of_served_twice(
    cluster: &Cluster,
    tenant: &Tenant,
    ownership: &NamespaceOwnership,
) {
    let own: BTreeSet<_> = ownership.live_held().map(|it| it.id.name.as_str()).collect();
    if own.is_empty() {
        return;
    }
    let read = async || inspect::shared_hosts(cluster.client()).await.map_err(|it| it.to_string());
    let all = match cluster.plan_notes.shared_hosts.get_or_init(read).await {
        Ok(all) => all,
        Err(cause) => {
            return cluster.warnings().add("Hosts that are served twice are not checked", cause);
        }
    };
    let concerned = all.iter().filter(|host| host.namespaces().any(|name| own.contains(name)));
    let lines = words::join(concerned.map(|host| format!("  {host}")), "\n");
    if !lines.is_empty() {
        cluster.warnings().add(
            format!("Tenant {}: a host and path is served twice", tenant.name),
            format!("Only one of the objects on each line gets the traffic:\n{lines}\nRemove one, or give it its own host or path."),
        );
    }
}

fn hosts_of(record: &Record) -> BTreeSet<String> {
    let document = record.document::<Tenant>();
    let blocks = [&document].into_iter().chain(elements(&document["environment"]));
    let allowed = blocks.flat_map(|block| elements(&block["host_validation_config"]["allowed"]));
    allowed.filter_map(Value::as_str).filter(|host| !host.is_empty()).map(String::from).collect()
}
