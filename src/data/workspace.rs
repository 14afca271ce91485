//! `data "tenancy_workspace"`.

use async_trait::async_trait;
use tenancy_cluster::Cluster;
use tenancy_cluster::store::Dependents;
use tenancy_core::model::{Spec, Workspace};
use tenancy_core::record::Record;
use tenancy_core::schema::Declared;
use tenancy_core::source::Source;
use tenancy_plugin::{Block, Value};

use super::{ByName, Lookup, arguments_as_computed};
use crate::diagnostics::CallError;
use crate::document::{strings, to_value};
use crate::schema::{computed, set_of_strings};

pub struct OneWorkspace;

#[async_trait]
impl Lookup for OneWorkspace {
    type Query = ByName;

    fn computed() -> Block {
        let mut attributes = arguments_as_computed::<Workspace>();
        attributes.extend([computed("tenants", set_of_strings(), "The tenants that are in it.")]);
        let description = "A workspace, whichever state manages it.".into();
        Block { description, attributes, blocks: Vec::new() }
    }

    async fn read(cluster: &Cluster, query: ByName, value: &mut Value) -> Result<(), CallError> {
        let (reader, id) = (cluster.store.fresh(), Workspace::KIND.named(&query.name));
        let record = reader.existing(&id).await??;
        record.spec::<Workspace>()?;
        *value = to_value(Workspace::block(), &record.document::<Workspace>());
        let dependents = Dependents::read(&reader).await?;
        value.set("tenants", strings(dependents.tenants_reached_by(&id).map(Record::name)));
        Ok(())
    }
}
