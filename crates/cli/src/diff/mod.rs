//! `tenancy diff`: what the apply of a plan will do, object by object.

mod plan_file;
mod report;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tenancy_cluster::shared::{self, SharedSpec};
use tenancy_cluster::store::{Dependents, Mode, former_clusters};
use tenancy_cluster::{Cluster, policy};
use tenancy_core::dry_run::DryRun;
use tenancy_core::impact::Prospect;
use tenancy_core::install::custom_policy;
use tenancy_core::model::{
    IntegrationConfig, Policy, Quota, Spec, Template, TemplateInstance, Tenant,
};
use tenancy_core::object::ObjectId;
use tenancy_core::private_state::PrivateState;
use tenancy_core::time::Timestamp;
use tenancy_core::write_only::Place;

use self::plan_file::{PlanFile, Planned};
use self::report::{Format, Report, Section};
use crate::connect::Connect;
use crate::input::Input;
use crate::output::DriftValues;
use crate::show_json::Targets;

const EXAMPLES: &str = "\
It only reads, with the rights of a plan. It prints no value that the plan marks as sensitive.

Examples:
  tofu show -json plan.bin > plan.json && tenancy diff --plan plan.json
  tofu show -json plan.bin | tenancy diff --plan - -o markdown > comment.md";

/// Show what the apply of a plan will do, object by object
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The output of `show -json` for a plan; - for standard input
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    #[command(flatten)]
    targets: Targets,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    values: DriftValues,
    #[command(flatten)]
    connect: Connect,
}

impl Diff {
    pub async fn run(self) -> Result<ExitCode> {
        let plan = PlanFile::read(&Input::new(&self.plan), &self.targets)?;
        let cluster = self.connect.open()?;
        let mut run = Run {
            cluster: &cluster,
            plan: &plan,
            shared: Vec::new(),
            sections: Vec::new(),
            prospects: Vec::new(),
        };
        let outcome = Box::pin(run.all()).await;
        outcome.map_err(|error| anyhow::anyhow!(plan.secrets.hide_in(&format!("{error:#}"))))?;
        let report = Report::new(run.sections, &plan.secrets, self.values.disclosure());
        crate::output::print(&report.to(self.output))?;
        Ok(ExitCode::SUCCESS)
    }
}

struct Run<'a> {
    cluster: &'a Cluster,
    plan: &'a PlanFile,
    /// The records that change, and that tenants share.
    shared: Vec<ObjectId>,
    sections: Vec<Section>,
    prospects: Vec<OwnProspect>,
}

/// What one resource will leave.
struct OwnProspect {
    prospect: Prospect,
    /// The position of its section.
    section: usize,
    turn: Turn,
}

/// The order in which resources count. A finding is reported by the last that changes its namespace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Policy,
    Tenant,
    /// A tenant that adopts a namespace from another.
    Taker,
}

impl Run<'_> {
    /// The tenants come last, so that they count with all else as the apply will leave it.
    async fn all(&mut self) -> Result<()> {
        let reached = self.cluster.client().cluster_id().await?;
        for id in self.plan.cluster_ids() {
            ensure!(
                id == reached || former_clusters::includes(&self.cluster.store, id).await?,
                "the plan is for another cluster; choose it with --context, and {}",
                Targets::ADVICE
            );
        }
        self.shared::<IntegrationConfig>("tenancy_integration_config").await?;
        self.shared::<Quota>("tenancy_quota").await?;
        self.shared::<Template>("tenancy_template").await?;
        self.shared::<TemplateInstance>("tenancy_template_instance").await?;
        self.policies().await?;
        self.tenants().await?;
        self.judge().await
    }

    /// Judges the whole plan at once, and gives each finding to the resource that it comes from.
    async fn judge(&mut self) -> Result<()> {
        self.prospects.sort_by_key(|it| it.turn);
        let mut whole = Prospect::default();
        let (mut by_policy, mut by_tenant) = (BTreeMap::new(), BTreeMap::new());
        for OwnProspect { prospect, section, turn } in self.prospects.drain(..) {
            let sections = if turn == Turn::Policy { &mut by_policy } else { &mut by_tenant };
            sections
                .extend(prospect.namespaces().into_keys().map(|name| (name.to_owned(), section)));
            whole.extend(prospect);
        }
        // A namespace that does not change itself can lose traffic to one that does.
        let mut others = Section::of_others();
        for finding in self.cluster.judge(&whole, None).await?.findings {
            let name = &finding.namespace;
            let own = finding
                .policy()
                .and_then(|it| self.sections.iter().position(|section| section.is_of_policy(it)));
            match own.or_else(|| by_tenant.get(name).or(by_policy.get(name)).copied()) {
                Some(position) => self.sections[position].add_finding(finding),
                None => others.add_finding(finding),
            }
        }
        self.add(others);
        Ok(())
    }

    fn add_prospect(&mut self, prospect: Prospect, turn: Turn) {
        self.prospects.push(OwnProspect { prospect, section: self.sections.len(), turn });
    }

    fn add_tenant(&mut self, name: &str, mut preview: DryRun) {
        let turn = if preview.takes_over { Turn::Taker } else { Turn::Tenant };
        self.add_prospect(std::mem::take(&mut preview.prospect), turn);
        self.add(Section::of_tenant(name, preview));
    }

    /// The changes of one type. A plan has no write-only values, so those come from the cluster.
    async fn planned<S: Spec>(&self, type_name: &str) -> Result<Vec<Planned<S>>> {
        let mut all = self.plan.of_type::<S>(type_name)?;
        for planned in &mut all {
            let Planned::Write { spec, document } = planned else { continue };
            let name = spec.record_name();
            for place in Place::in_use(S::block(), document) {
                let stored =
                    self.cluster.store.reader(Mode::Refresh).with_secret::<S>(&name).await?;
                let value = stored.as_ref().and_then(|(it, _)| place.stored_value(document, it));
                let Some(value) = value else {
                    *planned = Planned::Undecided {
                        address: format!("{} {name}", S::KIND.name),
                        name: Some(name),
                    };
                    break;
                };
                place.set(document, value.clone());
                *spec = S::read(document)?;
            }
        }
        Ok(all)
    }

    fn add(&mut self, mut section: Section) {
        section.add_warnings(self.cluster.warnings().take());
        self.sections.push(section);
    }

    async fn shared<S: SharedSpec>(&mut self, type_name: &str) -> Result<()> {
        for planned in self.planned::<S>(type_name).await? {
            let name = match planned {
                Planned::Write { spec, document } => {
                    shared::announce::<S>(self.cluster, &spec.record_name(), Some(&document))?;
                    spec.record_name()
                }
                Planned::Destroy(spec) => {
                    shared::announce_delete::<S>(self.cluster, &spec.record_name()).await?;
                    spec.record_name()
                }
                Planned::Undecided { name, address } => {
                    self.add(Section::undecided(address));
                    let Some(name) = name else { continue };
                    shared::announce::<S>(self.cluster, &name, None)?;
                    name
                }
            };
            self.shared.push(S::KIND.named(&name));
        }
        Ok(())
    }

    async fn policies(&mut self) -> Result<()> {
        for planned in self.plan.of_type::<Policy>("tenancy_policy")? {
            let section = match planned {
                Planned::Write { spec, document } => {
                    let prospect = policy::prospect_of(self.cluster, &spec, &document).await?;
                    self.add_prospect(prospect, Turn::Policy);
                    Section::of_policy(&spec.name, "apply", custom_policy::ids(&spec.name))
                }
                Planned::Destroy(spec) => {
                    Section::of_policy(&spec.name, "delete", custom_policy::ids(&spec.name))
                }
                Planned::Undecided { address, .. } => Section::undecided(address),
            };
            self.add(section);
        }
        Ok(())
    }

    async fn tenants(&mut self) -> Result<()> {
        let cluster = self.cluster;
        let reader = cluster.store.reader(Mode::Plan);
        let mut done = BTreeSet::new();
        for planned in self.planned::<Tenant>("tenancy_tenant").await? {
            let (name, preview) = match planned {
                Planned::Write { spec, document } => (
                    spec.record_name(),
                    DryRun::apply(&reader, &spec, &document, Timestamp::now()).await?,
                ),
                Planned::Destroy(spec) => {
                    let status = reader.record(&spec.record_id()).await?.map(|it| it.status);
                    let private_state = PrivateState::new(&spec, &status.unwrap_or_default());
                    (spec.record_name(), DryRun::destroy(&reader, &private_state).await?)
                }
                Planned::Undecided { name, address } => {
                    (name.unwrap_or(address), DryRun::undecided())
                }
            };
            self.add_tenant(&name, preview);
            done.insert(name);
        }
        if self.shared.is_empty() {
            return Ok(());
        }
        let dependents = Dependents::read(&reader).await?;
        let reached: Vec<_> =
            self.shared.iter().flat_map(|id| dependents.tenants_reached_by(id)).collect();
        let reached: Vec<_> =
            reached.into_iter().filter(|it| it.status.phase.is_live()).cloned().collect();
        for record in reached.iter().filter(|record| done.insert(record.name().to_owned())) {
            let preview = DryRun::repair(&reader, record, Timestamp::now()).await?;
            self.add_tenant(record.name(), preview);
        }
        Ok(())
    }
}
