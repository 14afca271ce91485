//! `tenancy check`: the API server's verdict, before anything is deployed.

mod checker;
mod files;
mod levels;
mod namespaces;
mod report;
mod rulebook;
mod sarif;
mod selection;
mod spelling;
mod unread_defaults;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tenancy_core::admission::minor_of;
use tenancy_core::assess::defaults::readable_defaults;
use tenancy_core::guardrail::ClusterDefaults;

use self::checker::Checker;
use self::namespaces::Namespaces;
use self::report::{FailOn, Format, Report};
use self::rulebook::Rulebook;
use self::selection::Selection;
use self::unread_defaults::UnreadDefaults;
use crate::clock::Clock;
use crate::connect::Connect;
use crate::input::{Input, Unusable};
use crate::show_json::Targets;

const EXAMPLES: &str = "\
Exit status: 0 if all is clean, 1 for violations, 2 if an object or a rule cannot be read,
or a rule fails on an object.

Examples:
  tenancy check --tenant records.yaml -n payments-prod deploy/
  helm template app ./chart -n payments-prod | tenancy check --cluster -n payments-prod
  tofu show -json plan.bin > plan.json && tenancy check --plan plan.json --live";

/// Check manifests against guardrails, policies, Pod Security, limits and quotas
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("rules").required(true))]
#[command(mut_arg("addresses", |argument| argument.conflicts_with_all(["tenant", "cluster"])))]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Check {
    /// YAML or JSON files, and folders of them; - or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take the rules from Tenant records as kubectl prints them, or from MTO Tenants; repeatable
    #[arg(long, value_name = "PATH", group = "rules")]
    tenant: Vec<PathBuf>,
    /// Take the rules from the output of `show -json`, of a plan or a state
    #[arg(long, value_name = "FILE", group = "rules")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    targets: Targets,
    /// Take the rules and the default classes from the cluster
    #[arg(long, group = "rules")]
    cluster: bool,
    /// Judge by every rule, which is the default
    #[arg(long, conflicts_with = "only")]
    all: bool,
    /// Judge only by these rules: guardrails, policies, limit-range, pod-security, protection,
    /// quota, one guardrail such as image-registries, or policy/NAME; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    only: Vec<String>,
    /// The cluster's version, such as 1.34, for Pod Security
    #[arg(long, value_name = "VERSION", value_parser = minor_version)]
    kubernetes_version: Option<u16>,
    /// Check what runs in the tenants' namespaces
    #[arg(long)]
    live: bool,
    /// Judge every object by this tenant's rules, also in namespaces that are not the tenant's
    #[arg(long, value_name = "TENANT")]
    name: Option<String>,
    /// Judge every object by the rules of this environment of its tenant
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// The namespace of objects that name none
    #[arg(long, short)]
    namespace: Option<String>,
    /// The class that the cluster gives to a claim without one
    #[arg(long, value_name = "CLASS")]
    default_storage_class: Option<String>,
    /// The class that the cluster gives to an Ingress without one
    #[arg(long, value_name = "CLASS")]
    default_ingress_class: Option<String>,
    /// The class that the cluster gives to a pod without one
    #[arg(long, value_name = "CLASS")]
    default_priority_class: Option<String>,
    /// The domain under which OpenShift gives a host to a Route without one
    #[arg(long, value_name = "DOMAIN")]
    route_domain: Option<String>,
    /// The cluster serves MutatingAdmissionPolicies, and so gives pods their default node selector
    #[arg(long)]
    fills_node_selector: bool,
    #[command(flatten)]
    clock: Clock,
    /// How to print the findings
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    /// Which violations make it exit with 1
    #[arg(long, value_enum, default_value = "any")]
    fail_on: FailOn,
    #[command(flatten)]
    connect: Connect,
}

impl Check {
    pub async fn run(self) -> Result<ExitCode> {
        let reads_files = !self.live || !self.paths.is_empty();
        if reads_files {
            Input::ensure_any(&self.paths)?;
        }
        let session = self.connect.open()?;
        let mut defaults = ClusterDefaults::default();
        let mut unread_kinds = Vec::new();
        let (mut rulebook, namespaces) = if self.cluster {
            let (rulebook, live) =
                Rulebook::of_cluster(&session, self.namespace.as_deref()).await?;
            (defaults, unread_kinds) = readable_defaults(&session.store.fresh()).await?;
            (rulebook, Namespaces::of_cluster(&session, live).await)
        } else if let Some(file) = &self.plan {
            files::from_plan(&Input::new(file), &self.targets)?
        } else {
            files::from_records(&self.tenant, &self.targets)?
        };
        if !self.cluster {
            defaults.reservations = rulebook.reservations.clone();
        }
        if let Some(name) = &self.name {
            rulebook.choose(name)?;
        }
        if let Some(name) = &self.environment {
            rulebook.choose_environment(name)?;
        }
        if let Some(namespace) = &self.namespace {
            rulebook.ensure_covers(namespace)?;
        }
        for (default, given) in [
            (&mut defaults.storage_class, &self.default_storage_class),
            (&mut defaults.ingress_class, &self.default_ingress_class),
            (&mut defaults.priority_class, &self.default_priority_class),
            (&mut defaults.route_domain, &self.route_domain),
        ] {
            *default = given.clone().or(default.take());
        }
        defaults.now = Some(self.clock.now());
        defaults.fills_node_selector |= self.fills_node_selector;
        defaults.minor_version = self.kubernetes_version.or(defaults.minor_version);
        defaults.namespace.clone_from(&self.namespace);

        let mut report = Report::default();
        let selection = Selection::new(self.only);
        match rulebook.unread_policies {
            Some(cause) if selection.has_any_policy() => {
                report.add_unusable(Unusable {
                    file: "cluster".into(),
                    line: None,
                    cause: cause.into(),
                });
            }
            _ => selection.ensure_known(&rulebook.policies)?,
        }
        let unread_defaults = UnreadDefaults::new(&defaults, &unread_kinds);
        let mut checker =
            Checker { rulebook, namespaces, defaults, unread_defaults, selection, report };
        if reads_files {
            checker.files(&self.paths);
        }
        if self.live {
            checker.live(&session).await?;
        }
        checker.report.print(self.output, self.fail_on)
    }
}

fn minor_version(text: &str) -> Result<u16, &'static str> {
    minor_of(text).ok_or("write it as 1.34")
}
