//! A calendar month, in UTC.

use std::fmt;
use std::str::FromStr;

use jiff::civil::date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::{MONTHS_KEPT, Second, Span};
use crate::problem::{Invalid, invalid};
use crate::schema::text_in_json;
use crate::time::Timestamp;

const DAY: Second = 24 * 3600;
const FIRST_YEAR: i16 = 1970;
const LAST_YEAR: i16 = 9998;

/// It is written as `2026-12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Month {
    year: i16,
    month: i8,
}

impl Month {
    pub fn containing(second: Second) -> Self {
        let time = Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap_or_default());
        Self { year: time.year().clamp(FIRST_YEAR, LAST_YEAR), month: time.month() }
    }

    /// The months that `span` has some of.
    pub fn all_in(span: Span) -> impl Iterator<Item = Self> {
        let next = |it: &Self| Some(Self::containing(it.span().end)).filter(|next| next > it);
        std::iter::successors(Some(Self::containing(span.start)), next)
            .take_while(move |it| it.span().start < span.end)
    }

    pub fn previous(self) -> Self {
        Self::containing(self.span().start - 1)
    }

    pub fn span(self) -> Span {
        let first = date(self.year, self.month, 1);
        let start = first.duration_since(date(FIRST_YEAR, 1, 1)).as_secs();
        Span { start, end: start + Second::from(first.days_in_month()) * DAY }
    }

    pub fn days(self) -> impl Iterator<Item = Span> {
        let Span { start, end } = self.span();
        (0..(end - start) / DAY)
            .map(move |it| Span { start: start + it * DAY, end: start + (it + 1) * DAY })
    }

    /// Whether the ledger has dropped this month by the `current` one.
    pub fn is_dropped_by(self, current: Self) -> bool {
        current.number() - self.number() >= MONTHS_KEPT
    }

    /// Such as `December 2026`.
    pub fn in_words(self) -> String {
        date(self.year, self.month, 1).strftime("%B %Y").to_string()
    }

    /// Goes up by one with each month.
    pub(super) fn number(self) -> i32 {
        i32::from(self.year) * 12 + i32::from(self.month)
    }
}

impl FromStr for Month {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text.trim().split_once('-');
        match parts.and_then(|(year, month)| year.parse().ok().zip(month.parse().ok())) {
            Some((year @ FIRST_YEAR..=LAST_YEAR, month @ 1..=12)) => Ok(Self { year, month }),
            _ => invalid!("{text:?} is not a month; write the year first, as in 2026-12"),
        }
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02}", self.year, self.month)
    }
}

text_in_json!(Month);
