//! An amount for each day of a month.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::problem::{Invalid, invalid};
use crate::schema::text_in_json;
use crate::words;

const MOST_DAYS: usize = 31;
/// More than the largest quantity comes to in a day, and small enough that no price makes it infinite.
const MOST_IN_A_DAY: f64 = 1e30;

/// Resource-seconds, from the first day on. It is written as `0*19 43200 86400*11`, where `*` repeats an
/// amount. The API server keeps one string in far less memory than a list of numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Days(Vec<f64>);

impl Days {
    /// The amount of the `day`th day, counted from 0.
    pub fn on(&self, day: usize) -> f64 {
        self.0.get(day).copied().unwrap_or_default()
    }

    pub fn total(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, it| sum + it)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, day: usize, amount: f64) {
        if amount > 0.0 {
            self.0.resize(self.0.len().max(day + 1), 0.0);
            self.0[day] = (self.0[day] + amount).min(MOST_IN_A_DAY);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().enumerate().for_each(|(day, amount)| self.add(day, *amount));
    }
}

impl FromStr for Days {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut days = Vec::new();
        for run in text.split_ascii_whitespace() {
            let (amount, count) = run.split_once('*').unwrap_or((run, "1"));
            match amount.parse().ok().zip(count.parse::<usize>().ok()) {
                Some((amount @ 0.0..=MOST_IN_A_DAY, count)) if count <= MOST_DAYS - days.len() => {
                    days.resize(days.len() + count, amount);
                }
                _ => invalid!("{run:?} is not an amount for some days of one month"),
            }
        }
        Ok(Self(days))
    }
}

/// To a thousandth, which is a millicore for a second.
impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self.0.iter().map(|it| format!("{it:.3}")).collect();
        let run = |same: &[String]| {
            let amount = same[0].trim_end_matches('0').trim_end_matches('.');
            if same.len() == 1 { amount.to_owned() } else { format!("{amount}*{}", same.len()) }
        };
        f.write_str(&words::join(texts.chunk_by(PartialEq::eq).map(run), " "))
    }
}

text_in_json!(Days);
