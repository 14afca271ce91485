//! `tenancy discover`: the HCL for the namespaces that a cluster has already.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenancy_cluster::inspect;
use tenancy_core::manifest::{describe, flatten};
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Tenant};
use tenancy_core::object::{Kind, Object, elements, group_of};
use tenancy_core::problem::{Path, Step};
use tenancy_core::report::discover::{self, Discovery, Grouping, Inventory};
use tenancy_core::schema::Declared;
use tenancy_core::words;
use tenancy_core::yaml::Scalars;

use crate::connect::Connect;
use crate::hcl::{self, References};
use crate::input::Input;

const EXAMPLES: &str = "\
It only reads. What it cannot express stays in place, and is listed on standard error.
Exit status: 0 if the HCL is valid, 1 if it needs the fixes that are reported.

Examples:
  tenancy discover --by-label team > tenants.tf
  tenancy discover --by-annotation example.org/owner clusters/prod/ > tenants.tf";

/// Print tenants that adopt existing namespaces, and keep them as they are
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("grouping").required(true))]
pub struct Discover {
    /// Read these YAML or JSON files and folders in place of the cluster; - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make one tenant for each value of this label of namespaces
    #[arg(long, value_name = "KEY", group = "grouping")]
    by_label: Option<String>,
    /// Make one tenant for each value of this annotation
    #[arg(long, value_name = "KEY", group = "grouping")]
    by_annotation: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

impl Discover {
    pub async fn run(self) -> Result<ExitCode> {
        let inventory = if self.paths.is_empty() {
            self.read_cluster().await?
        } else {
            read_files(&self.paths)?
        };
        let key =
            self.by_label.as_ref().or(self.by_annotation.as_ref()).cloned().unwrap_or_default();
        let grouping = if self.by_label.is_some() { Grouping::Label } else { Grouping::Annotation };
        let discovery = inventory.discover(&grouping(key.clone()));
        for note in &discovery.left_in_place {
            eprintln!("left in place: {}", note.replace(char::is_control, " "));
        }
        ensure!(!discovery.tenants.is_empty(), "no namespace that a tenant could adopt has {key}");
        crate::output::print(&to_hcl(&discovery))?;
        eprintln!(
            "Found {} and {}.",
            words::count(discovery.tenants.len(), "tenant"),
            words::count(discovery.quotas.len(), "quota")
        );
        let mut is_valid = true;
        for tenant in &discovery.tenants {
            if let Err(problems) = Tenant::read(tenant) {
                eprintln!("error: tenant {}: {problems}", tenant["name"]);
                is_valid = false;
            }
        }
        Ok(u8::from(!is_valid).into())
    }

    async fn read_cluster(&self) -> Result<Inventory> {
        let cluster = self.connect.open()?;
        let reader = cluster.store.fresh();
        if !reader.records(&IntegrationConfig::KIND).await?.is_empty() {
            eprintln!(
                "note: the HCL is for the defaults, and this cluster has an integration config; see what the plan warns of"
            );
        }
        let progress = |kind: &Kind, count| eprintln!("Read {count} {}.", kind.plural);
        Ok(inspect::inventory(cluster.client(), progress).await?)
    }
}

fn read_files(paths: &[PathBuf]) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    for input in Input::expand(paths) {
        let input = input?;
        let documents = input.documents(Scalars::Kubernetes)?;
        for document in &documents {
            for (place, object) in flatten(&document.value) {
                add(&mut inventory, &object).map_err(|cause| {
                    input.unusable(
                        Some(document.line(&place)),
                        format!("{}: {cause}", describe(&object)),
                    )
                })?;
            }
        }
        eprintln!("Read {}.", input.name());
    }
    Ok(inventory)
}

/// An object that cannot be placed is an error: to pass over a NetworkPolicy would
/// give HCL that changes something.
fn add(inventory: &mut Inventory, object: &Value) -> Result<(), String> {
    let group = object["apiVersion"].as_str().map(group_of);
    let kind = discover::KINDS
        .into_iter()
        .find(|it| object["kind"] == *it.name && group == Some(it.group()));
    let Some(kind) = kind else { return Ok(()) };
    let text = |field| object["metadata"][field].as_str().filter(|it| !it.is_empty());
    let name = text("name").ok_or("it has no name")?;
    inventory.add(if kind == Kind::NAMESPACE {
        Object::new(kind.named(name), object).with_label(tenancy_core::keys::NAMESPACE_NAME, name)
    } else {
        let cause = "it names no namespace; render it first, as with `kustomize build`";
        Object::new(kind.within(text("namespace").ok_or(cause)?, name), object)
    });
    Ok(())
}

fn to_hcl(Discovery { quotas, tenants, .. }: &Discovery) -> String {
    let address = |type_name: &str, name: &Value| {
        format!("{type_name}.{}", hcl::identifier(name.as_str().unwrap_or_default()))
    };
    let quota = |document: &Value| {
        hcl::resource(
            &address("tenancy_quota", &document["name"]),
            Quota::block(),
            document,
            &References::new(),
            None,
        )
    };
    let tenant = |document: &Value| {
        let environments = elements(&document["environment"]).iter().enumerate();
        let blocks = environments.map(|(index, it)| {
            (Path::default().fields("environment").join(Step::Index(index)), it)
        });
        let references = (blocks.chain([(Path::default(), document)])).map(|(path, block)| {
            (path.fields("quota"), address("tenancy_quota", &block["quota"]) + ".name")
        });
        hcl::resource(
            &address("tenancy_tenant", &document["name"]),
            Tenant::block(),
            document,
            &references.collect(),
            None,
        )
    };
    words::join(quotas.iter().map(quota).chain(tenants.iter().map(tenant)), "\n")
}
