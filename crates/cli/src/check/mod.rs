//! `tenancy check`: the API server's verdict, before anything is deployed.

mod plan;
mod records;
mod report;
mod rulebook;
mod sarif;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenancy_cluster::{Cluster, inspect};
use tenancy_core::guardrail::{ClusterDefaults, JudgedKind, Rules, Target, Violation, evaluate};
use tenancy_core::manifest::{describe, flatten};
use tenancy_core::object::{elements, entries};
use tenancy_core::policy::Place;
use tenancy_core::problem::Path;
use tenancy_core::yaml::Scalars;

use self::report::{FailOn, Finding, Format, Report};
use self::rulebook::Rulebook;
use crate::connect::Connect;
use crate::input::{Input, Unusable};
use crate::show_json::Targets;

const EXAMPLES: &str = "\
Exit status: 0 if all is clean, 1 for violations, 2 for input that cannot be used.

Examples:
  tenancy check --tenant tenant.yaml deploy/
  helm template app ./chart -n payments-prod | tenancy check --cluster -n payments-prod
  tofu show -json plan.bin > plan.json && tenancy check --plan plan.json --live";

/// Check manifests against a tenant's guardrails and the platform's policies
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("rules").required(true))]
#[command(mut_arg("addresses", |argument| argument.conflicts_with_all(["tenant", "cluster"])))]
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
        let (mut rulebook, mut defaults) = match &self.plan {
            Some(file) => {
                (plan::read(&Input::new(file), &self.targets)?, ClusterDefaults::default())
            }
            None if self.cluster => (
                Rulebook::of_cluster(&session, self.namespace.as_deref()).await?,
                inspect::cluster_defaults(&session.store).await?,
            ),
            None => (records::read(&self.tenant)?, ClusterDefaults::default()),
        };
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
        defaults.fills_node_selector |= self.fills_node_selector;
        defaults.namespace.clone_from(&self.namespace);

        let mut report = Report::default();
        report.unread_policies = rulebook.unread_policies;
        let mut checker = Checker { rulebook, defaults, report };
        if reads_files {
            checker.files(&self.paths);
        }
        if self.live {
            checker.live(&session).await?;
        }
        checker.report.print(self.output, self.fail_on)
    }
}

struct Checker {
    rulebook: Rulebook,
    defaults: ClusterDefaults,
    report: Report,
}

impl Checker {
    fn files(&mut self, paths: &[PathBuf]) {
        // A claim's volume can come after it, so those that name one wait until all is read.
        let mut waiting = Vec::new();
        for input in Input::expand(paths) {
            let read = input.and_then(|input| {
                let file = input.name();
                input.read(Scalars::Kubernetes, |document| {
                    let mut names_a_volume = false;
                    for (_, object) in flatten(&document.value) {
                        self.defaults.note_volume(&object);
                        names_a_volume |= object["spec"]["volumeName"].is_string();
                    }
                    if names_a_volume {
                        waiting.push((file.clone(), document));
                    } else {
                        self.document(&file, &document);
                    }
                })
            });
            if let Err(unusable) = read {
                self.report.add_unusable(unusable);
            }
        }
        for (file, document) in waiting {
            self.document(&file, &document);
        }
        if let Some(cause) = self.why_the_input_is_wrong() {
            self.report.add_unusable(Unusable { file: "the input".into(), line: None, cause });
        }
    }

    /// Recognises the two ways in which a broken pipeline leaves nothing to judge. Any other input
    /// without a judged object can be meant so, and only gets a warning.
    fn why_the_input_is_wrong(&self) -> Option<String> {
        if self.report.judged > 0 || !self.report.unusable.is_empty() {
            return None;
        }
        if self.report.objects == 0 {
            return Some(
                "no Kubernetes object in it; did the command that makes them fail?".into(),
            );
        }
        let namespace =
            self.defaults.namespace.as_ref().filter(|_| self.report.has_skipped("default"))?;
        Some(format!(
            "nothing was judged, because its objects name the namespace default and not \
             {namespace}; render them for {namespace}, as with `helm template -n {namespace}`, or \
             pass --name"
        ))
    }

    fn document(&mut self, file: &str, document: &tenancy_core::yaml::Document) {
        for (place, object) in flatten(&document.value) {
            let line = |field: &Path| Some(document.line(&place.concat(field)));
            self.object(file, &object, line);
        }
    }

    async fn live(&mut self, cluster: &Cluster) -> Result<()> {
        let namespaces = self.rulebook.namespaces(self.defaults.namespace.as_deref());
        ensure!(
            !namespaces.is_empty(),
            "--live finds no tenant's namespace to look into; pass --namespace"
        );
        // The API server has already given its default classes to the objects that exist.
        self.defaults = ClusterDefaults {
            volumes: std::mem::take(&mut self.defaults.volumes),
            fills_node_selector: inspect::fills_node_selector(cluster.client()).await?,
            ..ClusterDefaults::default()
        };
        for namespace in namespaces {
            // The role `tenancy-plan` of an older install cannot read the newer targets.
            let rules = self.rulebook.rules_for(Some(&namespace)).ok().flatten();
            let has_gateways = rules.is_some_and(Rules::has_gateways_block);
            let mut targets = Target::ALL.to_vec();
            targets.retain(|target| has_gateways || !target.needs_gateways_block());
            for object in inspect::running(cluster.client(), &namespace, &targets).await? {
                self.object("cluster", object.body(), |_| None);
            }
        }
        Ok(())
    }

    fn object(&mut self, file: &str, object: &Value, line: impl Fn(&Path) -> Option<usize>) {
        self.report.objects += 1;
        let unusable = |field: &Path, cause: &dyn std::fmt::Display| {
            let name = describe(object);
            let cause =
                if name.is_empty() { cause.to_string() } else { format!("{name}: {cause}") };
            Unusable { file: file.to_owned(), line: line(field), cause }
        };
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .or(self.defaults.namespace.as_deref());
        let policies = &self.rulebook.policies;
        let has_rules = JudgedKind::of(object).map(|it| it.is_some() || policies.concern(object));
        let rules = match (has_rules, self.rulebook.rules_for(namespace)) {
            (Ok(false), _) if holds_pods(object) => return self.report.note_unchecked(object),
            (Ok(false), _) => return,
            (Err(error), _) => return self.report.add_unusable(unusable(&error.field, &error)),
            (_, Err(cause)) => {
                return self.report.add_unusable(unusable(&Path::default(), &cause));
            }
            (_, Ok(None)) => return self.report.skip(namespace.unwrap_or_default()),
            (_, Ok(Some(rules))) => rules,
        };
        self.report.judged += 1;
        if self.rulebook.is_a_guess(rules, namespace) {
            self.report.without_environment.insert(rules.tenant.clone());
        } else if rules.is_empty() {
            self.report.unguarded.insert(rules.tenant.clone());
        }
        match evaluate(rules, object, None, &self.defaults) {
            Ok(violations) => {
                let environment = self.rulebook.chosen_environment.as_deref();
                let verdict =
                    policies.judge(object, Place { tenant: &rules.tenant, environment, namespace });
                self.report.note_not_judged(verdict.not_judged);
                let all = violations.into_iter().map(Violation::by_name).chain(verdict.violations);
                self.report.add_findings(all.map(|violation| Finding {
                    file: file.to_owned(),
                    line: line(&violation.field),
                    object: describe(object),
                    tenant: rules.tenant.clone(),
                    violation,
                }));
            }
            Err(error) => self.report.add_unusable(unusable(&error.field, &error)),
        }
    }
}

/// Whether there is a pod's spec in `value`, as in the workloads of Argo, Knative and OpenShift.
fn holds_pods(value: &Value) -> bool {
    value["containers"].is_array()
        || elements(value).iter().chain(entries(value).map(|(_, value)| value)).any(holds_pods)
}
