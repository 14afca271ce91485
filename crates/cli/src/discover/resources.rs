//! Writes what has been discovered as resources of HCL.

use serde_json::{Value, json};
use tenancy_core::model::{Quota, Spec, Tenant, Workspace};
use tenancy_core::object::elements;
use tenancy_core::problem::{Path, PathStep};
use tenancy_core::report::discover::Discovery;
use tenancy_core::schema::Declared;
use tenancy_core::words;

use crate::hcl::{self, References};

/// The quotas, the workspaces and the tenants.
pub fn all(discovery: &Discovery) -> String {
    let shared = shared(discovery).into_iter().map(|(_, text)| text);
    words::join(shared.chain(discovery.tenants.iter().map(tenant)), "\n")
}

/// The quotas and the workspaces, each after its address.
pub fn shared(Discovery { quotas, workspaces, .. }: &Discovery) -> Vec<(String, String)> {
    let workspaces = workspaces.iter().map(|name| plain::<Workspace>(&json!({ "name": name })));
    quotas.iter().map(plain::<Quota>).chain(workspaces).collect()
}

fn plain<S: Spec>(document: &Value) -> (String, String) {
    let address = address::<S>(&document["name"]);
    let text = hcl::resource(&address, S::block(), document, &References::new(), None);
    (address, text)
}

fn tenant(document: &Value) -> String {
    let environments = elements(&document["environment"]).iter().enumerate();
    let blocks = environments.map(|(index, it)| {
        (Path::default().fields("environment").join(PathStep::Index(index)), it)
    });
    let mut references: References = (blocks.chain([(Path::default(), document)]))
        .map(|(path, block)| (path.fields("quota"), address::<Quota>(&block["quota"]) + ".name"))
        .collect();
    references.insert(
        Path::default().fields("workspace"),
        address::<Workspace>(&document["workspace"]) + ".name",
    );
    hcl::resource(
        &address::<Tenant>(&document["name"]),
        Tenant::block(),
        document,
        &references,
        None,
    )
}

fn address<S: Spec>(name: &Value) -> String {
    format!("{}.{}", S::TYPE_NAME, hcl::identifier(name.as_str().unwrap_or_default()))
}
