//! Tests of the model through its public face. The property tests are seeded.

#![cfg(test)]

mod cost;
mod diff;
mod environments;
mod guardrails;
mod hibernation;
mod impact;
mod install;
mod names;
mod network;
mod ownership;
mod patterns;
mod policies;
mod pool;
mod quantities;
mod quota;
mod records;
mod resolve;
mod simulation;
mod structure;
mod team_files;
mod yaml;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tenancy_core::model::Spec;

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// All of the errors in `document`, on one line.
#[track_caller]
fn errors<S: Spec + std::fmt::Debug>(document: &Value) -> String {
    S::read(document).unwrap_err().to_string()
}
