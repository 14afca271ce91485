//! The data sources. They read the cluster, whichever state manages what is in it.

mod cost;
mod groups;
mod quota;
mod tenant;
mod workspace;

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use tenancy_cluster::Cluster;
use tenancy_core::names::ObjectName;
use tenancy_core::schema::{Declared, Decode, block};
use tenancy_plugin::{Block, Call, DataSource, Diagnostic, Diagnostics, Value};

pub use self::cost::Costs;
pub use self::groups::OpenShiftGroups;
pub use self::quota::OneQuota;
pub use self::tenant::{AllTenants, OneTenant};
pub use self::workspace::OneWorkspace;
use crate::diagnostics::{self, CallError, Configured};
use crate::document::PartialDocument;
use crate::resource::timeouts::DEFAULT_READ;
use crate::schema;
use crate::session::Session;

block! {
    /// The argument that chooses one record.
    pub struct ByName {
        /// Its name.
        name: ObjectName,
    }
}

/// What sets one data source apart.
#[async_trait]
pub trait Lookup: Send + Sync + 'static {
    /// Its arguments.
    type Query: Declared + Send;

    /// Its description, and all that it computes.
    fn computed() -> Block;

    /// Sets the computed attributes of `value`.
    async fn read(
        cluster: &Cluster,
        query: Self::Query,
        value: &mut Value,
    ) -> Result<(), CallError>;
}

/// The data source `type_name`, for the provider's list.
pub fn entry<L: Lookup>(
    type_name: &'static str,
    session: &Arc<Session>,
) -> (&'static str, Box<dyn DataSource>) {
    (type_name, Box::new(Source::<L> { type_name, session: session.clone(), lookup: PhantomData }))
}

/// The arguments of `T` other than its name and its secrets, as computed attributes.
fn arguments_as_computed<T: Declared>() -> Vec<tenancy_plugin::Attribute> {
    let fields = T::block().fields.iter().filter(|field| field.name != "name" && !field.sensitive);
    fields
        .map(|field| schema::computed(field.name, schema::value_type(&field.schema), &field.doc))
        .collect()
}

struct Source<L> {
    type_name: &'static str,
    session: Arc<Session>,
    lookup: PhantomData<L>,
}

#[async_trait]
impl<L: Lookup> DataSource for Source<L> {
    fn schema(&self) -> Block {
        let arguments = schema::block(L::Query::block());
        let computed = L::computed();
        Block {
            attributes: [arguments.attributes, computed.attributes].concat(),
            description: computed.description,
            ..arguments
        }
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let problems = PartialDocument::new::<L::Query>(config).problems(L::Query::decode);
        diagnostics::of_problems::<L::Query>(self.type_name, problems)
    }

    async fn read(&self, call: &Call, mut config: Value) -> Result<Value, Diagnostics> {
        let access = self.session.require(call, DEFAULT_READ)?;
        let query =
            PartialDocument::new::<L::Query>(&config).read(tenancy_core::schema::Decoder::read)?;
        let read = L::read(&access.cluster, query, &mut config).await;
        read.map_err(|error| {
            error.into_diagnostics(
                &format!("Cannot read {}", self.type_name),
                &Configured::default(),
            )
        })?;
        Ok(config)
    }
}
