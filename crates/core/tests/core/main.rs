//! Tests of the model through its public face. The property tests are seeded.

#![cfg(test)]

mod budget;
mod connections;
mod cost;
mod diff;
mod environments;
mod exceptions;
mod guardrails;
mod hibernation;
mod impact;
mod install;
mod ledger;
mod names;
mod network;
mod ownership;
mod patterns;
mod policies;
mod pool;
mod quantities;
mod quota;
mod reach;
mod reconciler;
mod records;
mod resolve;
mod simulation;
mod structure;
mod team_files;
#[path = "../topology/mod.rs"]
mod topology;
#[path = "../walk/mod.rs"]
mod walk;
mod walk_in_memory;
mod whole_plan;
mod workspaces;
mod yaml;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tenancy_core::model::Spec;
use tenancy_core::problem::{Problem, Problems};
use tenancy_core::schema::Decoder;

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// All of the errors in `document`, on one line.
#[track_caller]
fn errors<S: Spec + std::fmt::Debug>(document: &Value) -> String {
    S::read(document).unwrap_err().to_string()
}

/// The errors for which a plan refuses `document`, although a record that holds it can be read.
#[track_caller]
fn errors_unless_stored<S: Spec>(document: &Value) -> String {
    S::read(document).unwrap();
    let mut decoder = Decoder::default();
    S::check(document, &mut decoder);
    Problems(decoder.into_problems().into_iter().filter(Problem::is_error).collect()).to_string()
}
