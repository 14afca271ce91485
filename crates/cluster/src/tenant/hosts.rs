//! Warns in a plan of a host name that two tenants may publish.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::Value;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::elements;
use tenancy_core::record::Record;
use tenancy_core::words;

use crate::error::{Error, Result};
use crate::memo::lock;
use crate::plan_notes::PlanNotes;
use crate::store::Reader;

/// Warns if `tenant` lists a host that its `stored` record does not, and that another tenant does.
pub async fn warn_of_shared(
    reader: Reader<'_>,
    notes: &PlanNotes,
    tenant: &Tenant,
    stored: Option<&Record>,
) -> Result<()> {
    let blocks = tenant
        .environments_and_rest()
        .filter_map(|it| tenant.guardrails_in(it).host_validation_config);
    let listed = blocks.flat_map(|block| block.allowed);
    let hosts: BTreeSet<_> =
        listed.filter(|host| !host.is_empty()).map(|host| host.to_string()).collect();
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
    known.insert(tenant.name.to_string(), hosts);
    let others = known.iter().filter(|(other, _)| *other != tenant.name.as_str());
    let shared = words::list(others.flat_map(|(other, theirs)| {
        added.intersection(theirs).map(move |host| format!("{host} (tenant {other})"))
    }));
    if !shared.is_empty() {
        reader.store.warnings.add(
            format!("Tenant {} lists a host of another tenant", tenant.name),
            format!("Both can publish it, and so take each other's traffic: {shared}."),
        );
    }
    Ok(())
}

fn hosts_of(record: &Record) -> BTreeSet<String> {
    let document = record.document::<Tenant>();
    let blocks = [&document].into_iter().chain(elements(&document["environment"]));
    let allowed = blocks.flat_map(|block| elements(&block["host_validation_config"]["allowed"]));
    allowed.filter_map(Value::as_str).map(String::from).collect()
}
