//! Stretches of time, in whole seconds.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::problem::{Invalid, invalid};
use crate::schema::text_in_json;
use crate::time::Timestamp;

/// Seconds since 1970.
pub type Second = i64;

/// From `start` up to `end`, which is left out. It is written as two times with a slash between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    pub start: Second,
    pub end: Second,
}

impl Span {
    /// The part that `other` has too, if there is any.
    pub fn within(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Self { start, end })
    }

    #[expect(clippy::cast_precision_loss, reason = "no timestamp has more than twelve digits")]
    pub fn seconds(self) -> f64 {
        (self.end - self.start).max(0) as f64
    }
}

/// Such as `2026-12-01T00:00:00Z`.
pub fn rfc3339(second: Second) -> String {
    Timestamp::from_second(second).unwrap_or(Timestamp::MAX).to_string()
}

impl FromStr for Span {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let second = |text: &str| text.parse().ok().map(Timestamp::as_second);
        match text.split_once('/').and_then(|(start, end)| second(start).zip(second(end))) {
            Some((start, end)) if start <= end => Ok(Self { start, end }),
            _ => invalid!("{text:?} is not a start and an end with a slash between them"),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", rfc3339(self.start), rfc3339(self.end))
    }
}

text_in_json!(Span);

/// A set of seconds. Its spans are in order, and none touches another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Span>")]
pub struct Spans(Vec<Span>);

impl From<Vec<Span>> for Spans {
    fn from(mut spans: Vec<Span>) -> Self {
        spans.retain(|it| it.start < it.end);
        spans.sort_unstable();
        spans.dedup_by(|next, span| {
            let touches = next.start <= span.end;
            if touches {
                span.end = span.end.max(next.end);
            }
            touches
        });
        Self(spans)
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        vec![span].into()
    }
}

impl Spans {
    pub fn iter(&self) -> impl Iterator<Item = Span> {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn start(&self) -> Option<Second> {
        self.0.first().map(|it| it.start)
    }

    pub fn end(&self) -> Option<Second> {
        self.0.last().map(|it| it.end)
    }

    pub fn seconds(&self) -> f64 {
        self.iter().fold(0.0, |sum, it| sum + it.seconds())
    }

    pub fn add(&mut self, more: impl IntoIterator<Item = Span>) {
        self.0.extend(more);
        *self = std::mem::take(&mut self.0).into();
    }

    /// The part that lies in `span`.
    pub fn within(&self, span: Span) -> Self {
        Self(self.iter().filter_map(|it| it.within(span)).collect())
    }

    /// The part of `span` that this lacks.
    pub fn gaps_in(&self, span: Span) -> Self {
        let own = self.within(span);
        let starts = [span.start].into_iter().chain(own.iter().map(|it| it.end));
        let ends = own.iter().map(|it| it.start).chain([span.end]);
        starts.zip(ends).map(|(start, end)| Span { start, end }).collect::<Vec<_>>().into()
    }
}

/// Such as `2h 5m in 3 gaps, the longest from 2026-12-05T10:00:00Z to 2026-12-05T12:00:00Z`.
impl fmt::Display for Spans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(longest) = self.iter().max_by_key(|it| it.end - it.start) else {
            return f.write_str("no time");
        };
        let length =
            humantime::format_duration(Duration::from_secs_f64(self.seconds())).to_string();
        f.write_str(&length.replace("day", " day").replace("month", " month"))?;
        if self.0.len() > 1 {
            write!(f, " in {} gaps, the longest", self.0.len())?;
        }
        write!(f, " from {} to {}", rfc3339(longest.start), rfc3339(longest.end))
    }
}
