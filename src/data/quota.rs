//! `data "tenancy_quota"`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use tenancy_cluster::Cluster;
use tenancy_cluster::inspect::usage_by_environment;
use tenancy_cluster::store::{Dependents, Mode};
use tenancy_core::model::{Quota, Spec};
use tenancy_core::report::usage::Usage;
use tenancy_core::schema::Declared;
use tenancy_core::source::Source;
use tenancy_plugin::{Block, Type, Value};

use super::{ByName, Lookup, arguments_as_computed};
use crate::diagnostics::CallError;
use crate::document::{string_map, strings, to_value};
use crate::schema::{computed, map_of_strings, set_of_strings};

pub struct OneQuota;

#[async_trait]
impl Lookup for OneQuota {
    type Query = ByName;

    fn computed() -> Block {
        let mut attributes = arguments_as_computed::<Quota>();
        attributes.extend([
            computed(
                "tenants",
                set_of_strings(),
                "The tenants that use it, also in an environment.",
            ),
            computed("used", map_of_strings(), "How much of each resource all of them use now."),
            computed(
                "used_by_tenant",
                Type::Map(map_of_strings().into()),
                "The same for each tenant, over its namespaces that have this quota.",
            ),
        ]);
        Block {
            description: "A quota, with its present use.".into(),
            attributes,
            blocks: Vec::new(),
        }
    }

    async fn read(cluster: &Cluster, query: ByName, value: &mut Value) -> Result<(), CallError> {
        let id = Quota::KIND.named(&query.name);
        let record = cluster.store.fresh().existing(&id).await??;
        record.spec::<Quota>()?;
        *value = to_value(Quota::block(), &record.document::<Quota>());

        // Once this process has written, its snapshot is out of date.
        let mode = if cluster.is_applying() { Mode::Apply } else { Mode::Refresh };
        let mut total = Usage::default();
        let mut by_tenant = BTreeMap::new();
        for tenant in Dependents::read(&cluster.store.fresh()).await?.tenants_reached_by(&id) {
            let reader = cluster.store.reader_for(mode, tenant.name()).await?;
            let parts = usage_by_environment(reader, tenant, tenant.spec().ok().as_ref()).await?;
            let usage: Usage =
                parts.iter().filter(|it| it.quota == id.name).map(|it| &it.usage).sum();
            total.add(&usage);
            by_tenant.insert(tenant.name().to_owned(), string_map(usage.used));
        }
        value.set("tenants", strings(by_tenant.keys()));
        value.set("used", string_map(total.used));
        value.set("used_by_tenant", Value::Map(by_tenant));
        Ok(())
    }
}
