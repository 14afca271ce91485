//! The provider block, and the list of all that the provider offers.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenancy_cluster::connect::Connection;
use tenancy_core::model::{IntegrationConfig, Quota, Template, TemplateInstance, Workspace};
use tenancy_core::schema::{Declared, Decode, Decoder, block};
use tenancy_plugin::{
    Block, DataSource, Diagnostic, Diagnostics, Function, Provider, Resource, Value,
};

use crate::data::{self, AllTenants, Costs, OneQuota, OneTenant, OneWorkspace, OpenShiftGroups};
use crate::document::PartialDocument;
use crate::function::{DecodeTenant, Evaluate};
use crate::resource::{self, Policies, SharedResource};
use crate::session::{Safeguards, Session};
use crate::{diagnostics, schema};

const DESCRIPTION: &str = "\
    Manages the tenants of a Kubernetes cluster: each team's namespaces, access, quotas, network \
    isolation and guardrails. They are plain Kubernetes objects, so nothing has to run in the \
    cluster. The provider block says how to reach the cluster. Its arguments and their \
    environment variables are those of hashicorp/kubernetes, and override a kubeconfig.";

block! {
    /// The arguments that are taken only so that a block of hashicorp/kubernetes can be pasted.
    struct Unneeded {
        /// Has no effect: annotations that others add are left alone anyway.
        ignore_annotations: Vec<String>,
        /// Has no effect: labels that others add are left alone anyway.
        ignore_labels: Vec<String>,
        /// Has no effect: this provider has no experiments.
        experiments: Option<Experiments>,
    }

    /// The experiments of hashicorp/kubernetes.
    struct Experiments {
        /// Has no effect.
        manifest_resource: Option<bool>,
    }
}

#[derive(Default)]
pub struct Tenancy {
    session: Arc<Session>,
}

impl Provider for Tenancy {
    fn schema(&self) -> Block {
        let mut block = schema::block(Connection::block());
        block.description = DESCRIPTION.into();
        for more in [Safeguards::block(), Unneeded::block()].map(schema::block) {
            block.attributes.extend(more.attributes);
            block.blocks.extend(more.blocks);
        }
        block
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let problems = PartialDocument::new::<Connection>(config).problems(Connection::decode);
        let mut diagnostics = diagnostics::of_problems::<Connection>("The provider", problems);
        let unneeded = Unneeded::block().fields.iter();
        diagnostics.extend(unneeded.filter(|field| !config.get(field.name).is_null()).map(
            |field| {
                let detail =
                    format!("{} It is an argument of hashicorp/kubernetes; remove it.", field.doc);
                Diagnostic::warning(format!("`{}` is not needed", field.name), detail)
                    .at(field.name)
            },
        ));
        diagnostics
    }

    fn configure(&self, config: &Value) -> Result<(), Diagnostics> {
        let connection = PartialDocument::new::<Connection>(config);
        let safeguards = PartialDocument::new::<Safeguards>(config);
        if connection.is_known() && safeguards.is_known() {
            let connection = connection.read(Decoder::read::<Connection>)?;
            let safeguards = safeguards.read(Decoder::read::<Safeguards>)?;
            self.session.configure(connection.or_environment(), safeguards);
        }
        Ok(())
    }

    fn resources(&self) -> BTreeMap<&'static str, Box<dyn Resource>> {
        BTreeMap::from([
            resource::tenant_entry(&self.session),
            resource::entry::<SharedResource<Template>>(&self.session),
            resource::entry::<SharedResource<TemplateInstance>>(&self.session),
            resource::entry::<Policies>(&self.session),
            resource::entry::<SharedResource<Quota>>(&self.session),
            resource::entry::<SharedResource<Workspace>>(&self.session),
            resource::entry::<SharedResource<IntegrationConfig>>(&self.session),
        ])
    }

    fn data_sources(&self) -> BTreeMap<&'static str, Box<dyn DataSource>> {
        BTreeMap::from([
            data::entry::<OneTenant>("tenancy_tenant", &self.session),
            data::entry::<AllTenants>("tenancy_tenants", &self.session),
            data::entry::<OneQuota>("tenancy_quota", &self.session),
            data::entry::<OneWorkspace>("tenancy_workspace", &self.session),
            data::entry::<Costs>("tenancy_cost", &self.session),
            data::entry::<OpenShiftGroups>("tenancy_openshift_groups", &self.session),
        ])
    }

    fn functions(&self) -> BTreeMap<&'static str, Box<dyn Function>> {
        BTreeMap::from([
            ("decode_tenant", Box::new(DecodeTenant) as _),
            ("evaluate", Box::new(Evaluate) as _),
        ])
    }
}
