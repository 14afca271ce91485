//! Seeded choices for the tests that generate their input.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

pub struct Dice(pub StdRng);

impl Dice {
    pub fn seeded(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn pick(&mut self, from: &[&'static str]) -> &'static str {
        from.choose(&mut self.0).unwrap()
    }

    pub fn some(&mut self, from: &[&'static str], most: usize) -> Vec<&'static str> {
        (0..self.0.random_range(1..=most)).map(|_| self.pick(from)).collect()
    }

    pub fn maybe(&mut self, chance: f64, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.0.random_bool(chance) { make(self) } else { Value::Null }
    }

    pub fn maybe_one(&mut self, from: &[&'static str]) -> Value {
        self.maybe(0.6, |dice| dice.pick(from).into())
    }
}
