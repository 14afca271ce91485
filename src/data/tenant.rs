//! `data "tenancy_tenant"` and `data "tenancy_tenants"`.

use async_trait::async_trait;
use tenancy_cluster::Cluster;
use tenancy_core::assess::shared_records;
use tenancy_core::model::{IntegrationConfig, Spec, Tenant, Workspace};
use tenancy_core::names::{ObjectName, WorkspaceName};
use tenancy_core::object::elements;
use tenancy_core::record::Record;
use tenancy_core::resolve::InheritedDocuments;
use tenancy_core::schema::{Declared, block};
use tenancy_core::source::Source;
use tenancy_plugin::{Attribute, Block, Type, Value};

use super::{ByName, Lookup, arguments_as_computed};
use crate::diagnostics::CallError;
use crate::document::{strings, to_value};
use crate::resource::{Lifecycle, Tenants};
use crate::schema::{computed, set_of_strings};

fn attributes() -> Vec<Attribute> {
    let inherited = computed(
        InheritedDocuments::ATTRIBUTE,
        Type::String,
        "What it inherits from its workspace and the integration config, as JSON, for `evaluate` and \
         `tenancy check` to read.",
    );
    [arguments_as_computed::<Tenant>(), Tenants::computed(), vec![inherited]].concat()
}

async fn value_of(source: &dyn Source, record: &Record) -> Result<Value, CallError> {
    record.spec::<Tenant>()?;
    let mut value = to_value(Tenant::block(), &record.document::<Tenant>());
    Tenants::compute(&mut value);
    let config = shared_records::config_record(source).await??.document::<IntegrationConfig>();
    let workspace = match shared_records::workspace_of(record) {
        Some(id) => source.existing(&id).await??.document::<Workspace>(),
        None => serde_json::Value::Null,
    };
    let inherited = InheritedDocuments { config, workspace }.to_attribute();
    value.set(InheritedDocuments::ATTRIBUTE, Value::String(inherited));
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
        *value = value_of(&cluster.store.fresh(), &record).await?;
        Ok(())
    }
}

block! {
    /// The arguments that choose tenants.
    pub struct Filter {
        /// Only the tenants that use this quota, also by default or in an environment.
        quota: Option<ObjectName>,
        /// Only the tenants of this workspace.
        workspace: Option<WorkspaceName>,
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
        let reader = cluster.store.fresh();
        let (records, source) =
            (reader.records(&Tenant::KIND).await?, shared_records::listed(&reader).await?);
        for record in records.iter().filter(|record| record.status.phase.is_live()) {
            // Filter first, so that an invalid record fails only the queries that ask for it.
            let document = record.document::<Tenant>();
            let own_quota = shared_records::quota_name(&source, &document).await?;
            let uses = |quota: &str| {
                own_quota.as_deref() == Some(quota)
                    || elements(&document["environment"]).iter().any(|it| it["quota"] == quota)
            };
            if query.quota.as_deref().is_none_or(uses)
                && query.workspace.as_deref().is_none_or(|name| document["workspace"] == name)
            {
                tenants.insert(record.name().to_owned(), value_of(&source, record).await?);
            }
        }
        value.set("names", strings(tenants.keys()));
        value.set("tenants", Value::Map(tenants));
        Ok(())
    }
}
