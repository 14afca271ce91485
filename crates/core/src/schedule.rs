//! Cron expressions, and the moments that they mean in a time zone.
//!
//! An expression is searched on the wall clock, which has no gaps. A time that the clocks skip then
//! counts as the moment of the jump, and one that they repeat counts the first time. So each time
//! happens exactly once, and in its order.

use std::cmp::Ordering;
use std::iter::successors;
use std::str::FromStr;

use croner::errors::CronError;
use croner::parser::{CronParser, Seconds, Year};
use croner::time::{CivilDate, CivilDateTime, CivilTime, CronDateTime, Resolution, Weekday};
use jiff::civil::{DateTime, date};
use jiff::tz::{self, AmbiguousOffset};
use jiff::{SignedDuration, Timestamp};

use crate::problem::{Invalid, invalid};
use crate::words;

/// More than any zone's clocks are ever put back.
const LONGEST_FOLD: SignedDuration = SignedDuration::from_hours(3);

/// A cron expression of five fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Cron(Box<croner::Cron>);

impl Eq for Cron {}

/// A zone of the IANA database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(tz::TimeZone);

/// One time that an expression means. Times that the clocks skip share a moment, and keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    pub moment: Timestamp,
    wall_clock: DateTime,
}

impl Cron {
    /// The latest occurrence up to `now`.
    pub fn last(&self, zone: &TimeZone, now: Timestamp) -> Option<Occurrence> {
        let start = WallClock(zone.0.to_datetime(now).saturating_add(LONGEST_FOLD));
        let earlier = |time: &WallClock| self.0.find_previous_occurrence(time, false).ok();
        let times = successors(earlier(&start), earlier);
        times.map_while(|time| zone.occurrence(time)).find(|it| it.moment <= now)
    }

    /// The first occurrence after `now`.
    pub fn next(&self, zone: &TimeZone, now: Timestamp) -> Option<Occurrence> {
        let later = |time: &WallClock| self.0.find_next_occurrence(time, false).ok();
        let times = successors(later(&WallClock(zone.0.to_datetime(now))), later);
        times.map_while(|time| zone.occurrence(time)).find(|it| it.moment > now)
    }
}

impl FromStr for Cron {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        const HINT: &str = "write the minute, the hour, the day of the month, the month and the day \
                            of the week, as in \"0 20 * * 1-5\"";
        // `0/15` for `*/15` is what CronJobs take too.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).sloppy_ranges(true);
        let cron = match parser.year(Year::Disallowed).build().parse(text) {
            Ok(cron) => cron,
            Err(error) => invalid!("{text:?} is not a cron expression ({error}); {HINT}"),
        };
        if cron.find_next_occurrence(&WallClock(date(2000, 1, 1).into()), true).is_err() {
            invalid!("{text:?} never comes; check its day and its month");
        }
        Ok(Self(Box::new(cron)))
    }
}

crate::decode_by_parsing!(Cron);

impl TimeZone {
    fn occurrence(&self, WallClock(wall_clock): WallClock) -> Option<Occurrence> {
        let ambiguous = self.0.to_ambiguous_timestamp(wall_clock);
        let earlier = ambiguous.earlier().ok()?;
        let moment = match ambiguous.offset() {
            AmbiguousOffset::Gap { .. } => self.0.following(earlier).next()?.timestamp(),
            _ => earlier,
        };
        Some(Occurrence { moment, wall_clock })
    }
}

impl FromStr for TimeZone {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let database = tz::TimeZoneDatabase::bundled();
        if let Some(zone) = database.get(text).ok().filter(|zone| !zone.is_unknown()) {
            return Ok(Self(zone));
        }
        let names: Vec<_> = database.available().map(|name| name.to_string()).collect();
        invalid!(
            "{text:?} is not the name of a time zone, such as \"Europe/Berlin\" or \"UTC\"{}",
            words::did_you_mean(text, names.iter().map(String::as_str))
        )
    }
}

crate::decode_by_parsing!(TimeZone, TimeZone(tz::TimeZone::UTC));

/// Lets croner search this crate's version of jiff.
#[derive(Clone, Copy)]
struct WallClock(DateTime);

impl CronDateTime for WallClock {
    fn to_civil(&self) -> CivilDateTime {
        let time = self.0;
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                .map(|part| part.unsigned_abs().into());
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(time.year().into(), month, day),
            CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(
            self.0.weekday().to_sunday_zero_offset().unsigned_abs().into(),
        )
    }

    fn resolve_civil(&self, civil: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let time = civil.to_string().parse().map_err(|_| CronError::InvalidDate)?;
        Ok(Resolution::Single(Self(time)))
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}
