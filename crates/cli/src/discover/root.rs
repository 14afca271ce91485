//! Writes what has been discovered as a root module, with one file for each team.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tenancy_core::model::Tenant;
use tenancy_core::model::layout::Layout;
use tenancy_core::names::unique_label;
use tenancy_core::object::{elements, entries};
use tenancy_core::report::discover::Discovery;
use tenancy_core::schema::Declared;
use tenancy_core::team_file::{Options, Reader, without_empty};
use tenancy_core::words;

use super::resources;
use crate::output::to_yaml;

/// The arguments that the module lets a team's file set, one on each line.
const TEAM_ARGUMENTS: &str =
    include_str!("../../../../examples/landing-zone/module/team-arguments.txt");

/// The landing zone's module, which turns the files into tenants.
const MODULE: [(&str, &str); 3] = [
    ("main.tf", include_str!("../../../../examples/landing-zone/module/main.tf")),
    ("variables.tf", include_str!("../../../../examples/landing-zone/module/variables.tf")),
    ("team-arguments.txt", TEAM_ARGUMENTS),
];

const SCHEMA: &str = "team.schema.json";

/// The content of each file, by its path in the root.
pub struct Root(BTreeMap<String, String>);

/// What the module has to be told of the teams.
#[derive(Default)]
struct Inputs {
    folders: BTreeSet<String>,
    environments: BTreeSet<String>,
    without_owner: BTreeSet<String>,
}

impl Root {
    pub fn new(mut discovery: Discovery) -> Result<Self> {
        let default_quota = add_default_quota(&mut discovery);
        let mut inputs = Inputs::default();
        let environments = discovery.tenants.iter().flat_map(|it| elements(&it["environment"]));
        inputs
            .environments
            .extend(environments.filter_map(|it| it["name"].as_str().map(String::from)));
        let choices = [
            ("quota".to_owned(), [default_quota.clone()].into()),
            ("namespaces.metadata.common.labels".to_owned(), BTreeSet::new()),
        ];
        let only = Some(TEAM_ARGUMENTS.split_whitespace().map(String::from).collect());
        let reader = Reader::new(Options { only, choices: choices.into(), ..Options::default() })?;

        let mut files: BTreeMap<_, _> =
            MODULE.map(|(name, text)| (format!("module/{name}"), text.to_owned())).into();
        for tenant in &discovery.tenants {
            files.extend(team_files(&reader, tenant, &mut inputs));
        }
        if !inputs.without_owner.is_empty() {
            let names = words::list(&inputs.without_owner);
            eprintln!(
                "note: nobody is admin of {names}; give each an owner, and take it out of `without_owner`"
            );
        }
        let (addresses, shared): (Vec<_>, Vec<_>) =
            resources::shared(&discovery).into_iter().unzip();
        files.insert("main.tf".into(), main(&addresses, &default_quota, &inputs));
        files.insert("standards.tf".into(), words::join(shared, "\n"));
        files.insert(SCHEMA.into(), format!("{:#}\n", reader.json_schema()));
        Ok(Self(files))
    }

    /// Writes all files into `folder`, or none if one of them is there already.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let existing =
            words::list(self.0.keys().filter(|it| folder.join(it).symlink_metadata().is_ok()));
        ensure!(
            existing.is_empty(),
            "{} has {existing} already, so nothing is written; choose another folder",
            folder.display()
        );
        for (name, text) in &self.0 {
            let path = folder.join(name);
            let write = || {
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                File::create_new(&path)?.write_all(text.as_bytes())
            };
            write().with_context(|| format!("cannot write {}", path.display()))?;
        }
        eprintln!("Wrote {} into {}.", words::count(self.0.len(), "file"), folder.display());
        Ok(())
    }
}

/// Adds the quota that a new team gets, and returns its name.
fn add_default_quota(discovery: &mut Discovery) -> String {
    let mut taken =
        discovery.quotas.iter().filter_map(|it| it["name"].as_str().map(String::from)).collect();
    let name = unique_label("starter", &mut taken);
    let hard = json!({ "requests.cpu": "4", "requests.memory": "8Gi", "pods": "30" });
    let limit =
        json!({ "type": "Container", "default_request": { "cpu": "100m", "memory": "128Mi" } });
    discovery
        .quotas
        .insert(0, json!({ "name": name, "scope": "tenant", "hard": hard, "limit": [limit] }));
    name
}

/// The team's and the platform's file for `tenant`.
fn team_files(reader: &Reader, tenant: &Value, inputs: &mut Inputs) -> [(String, String); 2] {
    let mut arguments = without_empty(Tenant::block(), tenant);
    // The platform's file has to adopt by full name.
    if let Some(layout) = Layout::as_far_as_valid(tenant) {
        arguments["namespaces"]["adopt"] = json!(layout.0.keys().collect::<Vec<_>>());
    }
    // The module takes these from the file's path.
    let [name, workspace] =
        ["name", "workspace"].map(|key| arguments[key].take().as_str().map(String::from));
    let name = name.unwrap_or_default();
    if entries(&arguments["access_control"]["owners"]).next().is_none() {
        inputs.without_owner.insert(name.clone());
    }
    let (folder, up) =
        workspace.as_ref().map_or((String::new(), ".."), |it| (format!("{it}/"), "../.."));
    inputs.folders.insert(workspace.unwrap_or_else(|| ".".into()));
    let [own, of_platform] = reader.split(&arguments);
    [
        (
            format!("teams/{folder}{name}.yaml"),
            format!("# yaml-language-server: $schema={up}/{SCHEMA}\n{}", to_yaml(&own)),
        ),
        (format!("platform/{name}.yaml"), to_yaml(&of_platform)),
    ]
}

/// The root's `main.tf`. Every name in it is a DNS label.
fn main(shared: &[String], default_quota: &str, inputs: &Inputs) -> String {
    let list =
        |names: &BTreeSet<String>| words::join(names.iter().map(|it| format!("\"{it}\"")), ", ");
    let environments =
        words::join(inputs.environments.iter().map(|it| format!("\"{it}\" = {{}}")), ", ");
    let environments =
        if environments.is_empty() { "{}".into() } else { format!("{{ {environments} }}") };
    let shared = words::join(shared.iter().map(|it| format!("    {it},\n")), "");
    format!(
        r#"terraform {{
  required_providers {{
    tenancy = {{ source = "terraform.local/tenancy/tenancy" }}
  }}
}}

provider "tenancy" {{}} # KUBE_CONFIG_PATH names the cluster

module "teams" {{
  source = "./module"

  folder        = path.root
  quotas        = ["{default_quota}"]
  workspaces    = [{}]
  environments  = {environments}
  without_owner = [{}]

  depends_on = [
{shared}  ]
}}
"#,
        list(&inputs.folders),
        list(&inputs.without_owner),
    )
}
