//! `data "tenancy_workspace"`.

use async_trait::async_trait;
use tenancy_cluster::Cluster;
use tenancy_cluster::store::Dependents;
use tenancy_core::budget::WorkspaceBudget;
use tenancy_core::model::{Spec, Workspace};
use tenancy_core::record::Record;
use tenancy_core::schema::Declared;
use tenancy_core::source::Source;
use tenancy_plugin::{Block, Type, Value};

use super::{ByName, Lookup, arguments_as_computed};
use crate::diagnostics::CallError;
use crate::document::{string_map, strings, to_value};
use crate::schema::{computed, map_of_strings, set_of_strings};

pub struct OneWorkspace;

#[async_trait]
impl Lookup for OneWorkspace {
    type Query = ByName;

    fn computed() -> Block {
        let mut attributes = arguments_as_computed::<Workspace>();
        attributes.extend([
            computed("tenants", set_of_strings(), "The tenants that are in it."),
            computed(
                "allocated",
                map_of_strings(),
                "How much of each resource of the `budget` their quotas admit.",
            ),
            computed(
                "allocated_by_tenant",
                Type::Map(map_of_strings().into()),
                "The same for each tenant. It lacks what the tenant's quotas do not cap.",
            ),
        ]);
        let description = "A workspace, whichever state manages it.".into();
        Block { description, attributes, blocks: Vec::new() }
    }

    async fn read(cluster: &Cluster, query: ByName, value: &mut Value) -> Result<(), CallError> {
        let (reader, id) = (cluster.store.fresh(), Workspace::KIND.named(&query.name));
        let record = reader.existing(&id).await??;
        let mut budget = WorkspaceBudget::read(&reader, &record.spec()?, Some(&record)).await?;
        *value = to_value(Workspace::block(), &record.document::<Workspace>());
        let dependents = Dependents::read(&reader).await?;
        let tenants: Vec<_> = dependents.tenants_reached_by(&id).map(Record::name).collect();
        budget.allocations.tenants.retain(|name, _| tenants.contains(&name.as_str()));
        let totals = budget.limits.keys().map(|resource| (resource, budget.total(resource)));
        value.set("allocated", string_map(totals));
        let by_tenant =
            budget.allocations.tenants.into_iter().map(|(name, it)| (name, string_map(it)));
        value.set("allocated_by_tenant", Value::Map(by_tenant.collect()));
        value.set("tenants", strings(tenants));
        Ok(())
    }
}
