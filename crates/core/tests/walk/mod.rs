//! The walk: five tenants with running workloads go through seeded random changes. At each step it asks
//! the four questions before and after, and the findings of the plan must equal what has changed.
//!
//! The same walk runs on a cluster in memory, and in the acceptance tests on a real API server.

pub mod answers;
pub mod arguments;
pub mod configuration;
mod reorganising;
pub mod teams;
pub mod traffic;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use tenancy_core::object::{Kind, Object, ObjectId};

use self::answers::Answers;
use self::configuration::Configuration;
use self::teams::Teams;
use self::verdict::{FailedApply, Step};

/// The refusal of a plan in which one tenant purges what another is to have.
pub const LOSES_A_NAMESPACE: &str = "This plan would lose the namespaces";
/// The only refusals that the walk's plans may meet.
const EXPECTED_REFUSALS: [&str; 3] = [LOSES_A_NAMESPACE, "has a budget of", "as it is renamed"];

/// A cluster with the provider, and with a reconcile that runs.
pub trait World {
    /// The objects of `kind` in all namespaces.
    fn list(&self, kind: &Kind) -> Vec<Object>;

    /// Creates `object` as the platform would, and waits until all that follows from it is done. Returns
    /// whether it is admitted.
    fn create(&mut self, object: &Object) -> bool;

    /// Deletes a workload with its pod.
    fn delete(&mut self, id: &ObjectId);

    fn exists(&self, id: &ObjectId) -> bool;

    fn annotate(&mut self, id: &ObjectId, key: &str, value: &str);

    /// Waits until quotas and pools have followed the workloads, so that none changes during an apply
    /// without being part of it.
    fn follow_use(&mut self);

    /// What a `subject` such as `User ann` may do in `namespace`, and not everywhere.
    fn rights(&self, namespace: &str, subject: &str) -> BTreeSet<String>;

    /// What becomes of the next pod of `workload`, once its `old` one is gone.
    fn next_pod(&self, workload: &Object, old: Option<&Object>) -> NextPod;

    /// Whether a member can create `object`, whatever room the quotas have.
    fn admits(&self, object: &Object) -> bool;

    /// A text that changes whenever a rule for all namespaces does.
    fn version_of_rules(&self) -> String;

    /// Plans `configuration`, or gives the reason for which that is refused.
    fn plan(&mut self, configuration: &Configuration) -> Result<Forecast, String>;

    /// Applies the last plan, and waits until all that follows from it is done. With a `fault`, the write
    /// of that number fails, if there are so many.
    fn apply(&mut self, fault: Option<usize>) -> Result<(), String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextPod {
    Admitted,
    /// It is refused by this rule, as `tenancy check` names it. That is empty where the API server does
    /// not say which guardrail it is.
    Refused(String),
    /// It only lacks room in a quota. The walk counts that as a refusal, unless a wake or a pool can help.
    LacksRoom,
}

/// What `tenancy diff` says of a plan.
#[derive(Debug, Default)]
pub struct Forecast {
    pub findings: Vec<Finding>,
    pub purged: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Finding {
    pub id: String,
    pub detail: String,
    pub items: Vec<String>,
}

/// What a walk has come across.
#[derive(Debug, Default)]
pub struct Tally {
    /// The applies that were judged.
    pub steps: u64,
    pub refused_plans: u64,
    pub failed_applies: u64,
    /// The number of findings of each effect.
    pub findings: BTreeMap<String, u64>,
    /// How often anything changed that admits a workload's pods, and how often the plan left that open.
    pub verdicts: u64,
    pub not_judged: u64,
}

/// Walks until so many `steps` are judged. It fails if the forecast of any was wrong.
pub fn walk(world: &mut dyn World, seed: u64, steps: u64) -> Tally {
    let random = &mut StdRng::seed_from_u64(seed);
    Teams::prepare(world);
    let mut applied = Configuration::default();
    world.plan(&applied).unwrap();
    world.apply(None).unwrap();

    let (mut teams, mut tally) = (Teams::default(), Tally::default());
    let (mut configuration, mut edits) = (applied.clone(), Vec::new());
    let (mut answers, mut failed) = (Answers::default(), None);
    let mut wrong_steps = Vec::new();
    while tally.steps < steps {
        if failed.is_none() {
            teams.meddle(world, &applied, random).inspect(|event| println!("  {event}"));
            teams.tend(world, &answers.stranded(), random);
            world.follow_use();
        }
        answers = Answers::ask(world, &teams, &answers);

        let mut next = configuration.clone();
        let count = if failed.is_some() { 0 } else { random.random_range(1..=3) };
        let tidied = if failed.is_none() { next.tidy(random) } else { None };
        let count = if tidied.is_some() { 0 } else { count };
        let new_edits: Vec<_> =
            tidied.into_iter().chain((0..count).map(|_| next.edit(random))).collect();
        for edit in &new_edits {
            println!("{}: {}", tally.steps + 1, edit.text);
        }
        let forecast = match world.plan(&next) {
            Ok(forecast) => forecast,
            Err(refusal) => {
                assert!(failed.is_none(), "what a failed apply has left is refused: {refusal}");
                let is_expected = EXPECTED_REFUSALS.iter().any(|it| refusal.contains(it));
                assert!(is_expected, "a valid plan is refused: {refusal}");
                println!("  the plan is refused");
                tally.refused_plans += 1;
                continue;
            }
        };
        configuration = next;
        edits.extend(new_edits);
        let fault = Some(random.random_range(0..12))
            .filter(|_| failed.is_none() && random.random_bool(0.15));
        let outcome = world.apply(fault);
        let after = Answers::ask(world, &teams, &answers);
        if let Err(error) = outcome {
            assert!(
                fault.is_some(),
                "the apply of a plan that was not refused has failed: {error}"
            );
            let kept: Vec<_> = answers.kept_in(&after).map(|(name, ..)| name).collect();
            for name in answers.0.keys().filter(|it| !kept.contains(&it.as_str())) {
                let is_named =
                    forecast.findings.iter().any(|it| it.id == format!("deleted:{name}:preview"));
                assert!(
                    is_named || forecast.purged.contains(name),
                    "a failed apply has lost {name}"
                );
            }
            println!("  the apply fails");
            tally.failed_applies += 1;
            failed = Some(FailedApply { forecast, before: std::mem::replace(&mut answers, after) });
            continue;
        }

        let step = Step {
            forecast: &forecast,
            failed: failed.as_ref(),
            before: &answers,
            after: &after,
            configurations: [&applied, &configuration],
            edits: &edits,
        };
        let faults = step.faults();
        if !faults.is_empty() {
            println!(
                "WRONG at step {}:\n  {}\nThe findings:",
                tally.steps + 1,
                faults.join("\n  ")
            );
            for Finding { id, detail, .. } in &forecast.findings {
                println!("  {id}: {detail}");
            }
            wrong_steps.push(tally.steps + 1);
        }
        tally.add(&step);
        (applied, answers, failed) = (configuration.clone(), after, None);
        edits.clear();
    }
    println!("{tally:?}");
    assert!(
        wrong_steps.is_empty(),
        "with seed {seed}, the plan was wrong at steps {wrong_steps:?}"
    );
    tally
}

impl Tally {
    fn add(&mut self, Step { forecast, before, after, .. }: &Step<'_>) {
        self.steps += 1;
        for finding in &forecast.findings {
            *self.findings.entry(finding.id.split(':').next().unwrap().to_owned()).or_default() +=
                1;
        }
        for (_, _, new) in
            before.kept_in(after).filter(|(_, old, new)| old.admits_otherwise_than(new))
        {
            for id in new.next_pods.keys() {
                let prefix = format!("not-judged:{id}:");
                self.verdicts += 1;
                self.not_judged +=
                    u64::from(forecast.findings.iter().any(|it| it.id.starts_with(&prefix)));
            }
        }
    }

    /// Asserts that under 2% of the verdicts on workloads are left open.
    pub fn assert_mostly_judged(&self) {
        assert!(self.not_judged * 50 < self.verdicts, "too much is not judged: {self:?}");
    }
}
