//! `data "tenancy_tenant"` and `data "tenancy_tenants"`.

use async_trait::async_trait;
use tenancy_cluster::Cluster;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::ObjectName;
use tenancy_core::object::elements;
use tenancy_core::record::{Record, Unusable};
use tenancy_core::schema::{Declared, block};
use tenancy_core::source::Source;
use tenancy_plugin::{Attribute, Block, Type, Value};

use super::{ByName, Lookup, arguments_as_computed};
use crate::diagnostics::CallError;
use crate::document::{strings, to_value};
use crate::resource::{Lifecycle, Tenants};
use crate::schema::{computed, set_of_strings};

fn attributes() -> Vec<Attribute> {
    [arguments_as_computed::<Tenant>(), Tenants::computed()].concat()
}

fn value_of(record: &Record) -> Result<Value, Unusable> {
    record.spec::<Tenant>()?;
    let mut value = to_value(Tenant::block(), &record.document::<Tenant>());
    Tenants::compute(&mut value);
    Ok(value)
}

pub struct OneTenant;

#[async_trait]
impl Lookup for OneTenant {
    type Query = ByName;

    fn computed() -> Block {
        let description = "A tenant, whichever state manages it. It can be passed to \
                           `provider::tenancy::evaluate`."
            .into();
        Block { description, attributes: attributes(), blocks: Vec::new() }
    }

    async fn read(cluster: &Cluster, query: ByName, value: &mut Value) -> Result<(), CallError> {
        let record = cluster.store.fresh().existing(&Tenant::KIND.named(&query.name)).await??;
        *value = value_of(&record)?;
        Ok(())
    }
}

block! {
    /// The arguments that choose tenants.
    pub struct Filter {
        /// Only the tenants that use this quota, also in an environment.
        quota: Option<ObjectName>,
    }
}

pub struct AllTenants;

#[async_trait]
impl Lookup for AllTenants {
    type Query = Filter;

    fn computed() -> Block {
        let fields = attributes()
            .into_iter()
            .map(|attribute| (attribute.name, attribute.ty))
            .chain([("name".to_owned(), Type::String)]);
        let tenants = Type::Map(Type::Object(fields.collect()).into());
        Block {
            description: "All tenants of the cluster, but for those whose create or destroy has \
                          not finished."
                .into(),
            attributes: vec![
                computed("names", set_of_strings(), "Their names."),
                computed(
                    "tenants",
                    tenants,
                    "Each by its name, with the attributes of the `tenancy_tenant` data source.",
                ),
            ],
            blocks: Vec::new(),
        }
    }

    async fn read(cluster: &Cluster, query: Filter, value: &mut Value) -> Result<(), CallError> {
        let mut tenants = std::collections::BTreeMap::new();
        let records = cluster.store.fresh().records(&Tenant::KIND).await?;
        for record in records.iter().filter(|record| record.status.phase.is_live()) {
            // Filter first, so that an invalid record fails only the queries that ask for it.
            let document = record.document::<Tenant>();
            let mut with_quotas = [&document].into_iter().chain(elements(&document["environment"]));
            if query.quota.as_ref().is_none_or(|quota| with_quotas.any(|it| it["quota"] == **quota))
            {
                tenants.insert(record.name().to_owned(), value_of(record)?);
            }
        }
        value.set("names", strings(tenants.keys()));
        value.set("tenants", Value::Map(tenants));
        Ok(())
    }
}
