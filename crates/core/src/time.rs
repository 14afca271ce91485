//! Times and durations that users write. This crate never asks what time it is: callers pass that
//! in.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

pub use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;

use crate::keys;
use crate::object::Object;
use crate::problem::{Invalid, invalid};

/// The time at which something ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(pub Timestamp);

impl Deadline {
    /// The deadline that the provider has noted on `object`.
    pub fn from_annotation(object: &Object) -> Option<Self> {
        object.annotation(keys::EXPIRES)?.parse().ok()
    }

    /// This deadline without its fraction of a second.
    pub fn in_whole_seconds(self) -> Self {
        Timestamp::from_second(self.0.as_second()).map_or(self, Self)
    }

    pub fn has_passed(self, now: Timestamp) -> bool {
        self.0 <= now
    }
}

impl FromStr for Deadline {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Ok(time) = text.parse() {
            return Ok(Self(time));
        }
        // People write 9999-12-31 for "never", and the last `Timestamp` is on the day before.
        if Pieces::parse(text).is_ok_and(|it| it.offset().is_some()) {
            invalid!("{text:?} is too far away; for no end, leave it out");
        }
        match text.parse::<jiff::civil::DateTime>() {
            Ok(local) => invalid!(
                "{text:?} has no time zone, so it would be another time on each machine; write \
                 \"{local}Z\" for UTC, or give an offset, as in \"{local}+01:00\""
            ),
            Err(_) => {
                invalid!("{text:?} is not a time such as \"2027-01-31T18:00:00Z\" (RFC 3339)")
            }
        }
    }
}

crate::decode_by_parsing!(Deadline);

/// In UTC, however it was written.
impl fmt::Display for Deadline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Parses a duration such as `90s` or `1h30m`. One that is longer than 10,000 years counts as that
/// long, so that it can be added to any clock.
pub fn parse_duration(text: &str) -> Result<Duration, Invalid> {
    const LONGEST: Duration = Duration::from_hours(10_000 * 366 * 24);
    // `humantime` panics if the parts add up to exactly 2^64 seconds. Within these limits they cannot.
    let digits = |part: &str| part.matches(char::is_numeric).count();
    let parts: Vec<_> = text
        .split(|it: char| it.is_alphabetic() || it == '.')
        .map(digits)
        .filter(|it| *it > 0)
        .collect();
    if parts.len() > 20 || (parts.len() > 1 && parts.iter().any(|digits| *digits > 10)) {
        invalid!("{text:?} has more than 20 numbers, or one of more than 10 digits; shorten it");
    }
    match humantime::parse_duration(text) {
        Ok(duration) => Ok(duration.min(LONGEST)),
        Err(_) => invalid!("{text:?} is not a duration such as \"90s\", \"1h30m\" or \"7d\""),
    }
}

/// How long something lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime(Duration);

impl Lifetime {
    /// The end of the lifetime, to the second, if it begins at `start`.
    pub fn ends(self, start: Timestamp) -> Deadline {
        let end = start.checked_add(self.0).and_then(|end| Timestamp::from_second(end.as_second()));
        Deadline(end.unwrap_or(Timestamp::MAX))
    }
}

impl FromStr for Lifetime {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let duration = parse_duration(text)?;
        if duration.as_secs() == 0 {
            invalid!("{text:?} is less than a second; for no limit, leave it out");
        }
        Ok(Self(duration))
    }
}

crate::decode_by_parsing!(Lifetime);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_needs_a_zone_and_is_shown_in_utc() {
        let read =
            |text: &str| text.parse::<Deadline>().map_or_else(|it| it.0, |it| it.to_string());
        assert_eq!(read("2027-01-31T19:00:00+01:00"), "2027-01-31T18:00:00Z");
        for (text, expected) in [
            ("2027-01-31T18:00:00", "write \"2027-01-31T18:00:00Z\" for UTC"),
            ("2027-01-31", "write \"2027-01-31T00:00:00Z\" for UTC"),
            ("9999-12-31T23:59:59Z", "is too far away; for no end, leave it out"),
            ("2027-02-30T18:00:00Z", "is not a time such as"),
            ("next week", "is not a time such as"),
            ("", "is not a time such as"),
        ] {
            assert!(read(text).contains(expected), "{}", read(text));
        }
    }

    #[test]
    fn a_lifetime_needs_a_unit_and_cannot_overflow() {
        let start = "2027-01-01T00:00:00.5Z".parse().unwrap();
        let end = |text: &str| {
            text.parse::<Lifetime>().map_or_else(|it| it.0, |it| it.ends(start).to_string())
        };
        assert_eq!(end("72h"), "2027-01-04T00:00:00Z");
        assert!(end("99999999years").starts_with("9999-"));
        assert!(
            end("72").contains("is not a duration") && end("-1h").contains("is not a duration")
        );
        assert!(end("0s").contains("less than a second"));
        assert!(end("18446744073709551615s").starts_with("9999-"));
        for sum in ["18446744073709551615s 1000000000ns", "18446744 0737095516 15.5s 500ms"] {
            assert!(end(sum).contains("more than 10 digits"), "{}", end(sum));
        }
        assert!(end(&"9999999999y".repeat(60)).contains("more than 20 numbers"));
    }
}
