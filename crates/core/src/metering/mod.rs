//! Turns the changes that a leader sees into the sheets of the [ledger](crate::ledger).
//!
//! Nothing is sampled. Each change of a namespace, a quota or a pod ends one [`Piece`] of time and starts the
//! next, so a Job of ten seconds is billed for ten seconds. Time counts only while every watch is up to date.

mod batch;
mod counters;
pub mod measured;

use std::collections::{BTreeMap, BTreeSet};

use self::batch::Piece;
pub use self::batch::{Batch, NotPosted};
pub use self::counters::{Billed, Counters};
use crate::ledger::{Second, Span};
use crate::model::Prices;
use crate::object::{Kind, Object, ObjectId};
use crate::report::meter::{Meter, Reading};
use crate::source::Query;

/// How long time that could not be written is kept for another try. Older time is missing from the ledger.
const MAX_BACKLOG: Second = 30 * 60;

/// A process that is silent for longer has stalled. It has missed changes, and another may have led meanwhile.
pub const MAX_SILENCE: Second = 10;

/// The cost that one process has seen. Each call is told the time.
#[derive(Debug, Default)]
pub struct Bookkeeper {
    /// None without prices.
    meter: Option<Meter>,
    /// The kinds whose watches are up to date.
    in_step: BTreeSet<Kind>,
    /// While it meters, the time from which `unwritten` lacks the span.
    since: Option<Second>,
    /// While it meters, how each namespace stands, and since when.
    open: BTreeMap<String, (Second, Reading)>,
    unwritten: Batch,
    counters: Counters,
    /// The latest time that it was told. If the clock is set back, no second counts again.
    now: Second,
}

impl Bookkeeper {
    /// What has to be watched.
    pub fn queries(&self) -> Vec<Query> {
        self.meter.as_ref().map(Meter::all_queries).unwrap_or_default()
    }

    /// The meter, while it is up to date.
    pub fn meter(&self) -> Option<&Meter> {
        self.since.and(self.meter.as_ref())
    }

    /// Takes the prices that hold from `now` on. Returns whether all watches have to begin again.
    pub fn set_prices(&mut self, prices: Option<Prices>, now: Second) -> bool {
        if self.meter.as_ref().map(Meter::prices) == prices.as_ref() {
            return false;
        }
        self.advance(now);
        self.pause();
        let goes_on = match (&mut self.meter, &prices) {
            (Some(meter), Some(prices)) => meter.set_prices(prices.clone()),
            _ => false,
        };
        if !goes_on {
            self.meter = prices.map(Meter::new);
            self.in_step.clear();
        }
        self.resume();
        !goes_on
    }

    /// Notes that the watch of `kind` has failed or begins again, so that all its objects will be set anew.
    pub fn lose(&mut self, kind: &Kind, now: Second) {
        self.advance(now);
        self.pause();
        self.in_step.remove(kind);
        if let Some(meter) = &mut self.meter {
            meter.remove_all(kind);
        }
        self.resume();
    }

    /// Notes that all objects of `kind` have been set.
    pub fn catch_up(&mut self, kind: &Kind, now: Second) {
        self.advance(now);
        self.in_step.insert(kind.clone());
        self.resume();
    }

    /// Takes in the new version of the object `id`, or that it is gone.
    pub fn set(&mut self, id: &ObjectId, object: Option<&Object>, now: Second) {
        self.advance(now);
        let Some(meter) = &mut self.meter else { return };
        match object {
            Some(object) => meter.set(object),
            None => meter.remove(id),
        }
        let Some(name) = id.namespace_or_own().filter(|_| self.since.is_some()) else { return };
        let reading = meter.read(name);
        if self.open.get(name).map(|(_, last)| last) != reading.as_ref() {
            self.close(name);
            self.open.extend(reading.map(|it| (name.to_owned(), (self.now, it))));
        }
    }

    /// The time up to `now` that has not been [written](Self::settle).
    pub fn unwritten(&mut self, now: Second) -> Batch {
        self.advance(now);
        self.pause();
        self.resume();
        self.counters.drop_idle(self.now);
        self.unwritten.clone()
    }

    /// Notes that all of `batch` is in the ledger.
    pub fn settle(&mut self, batch: &Batch) {
        if let Some(end) = batch.spans.end() {
            self.unwritten.drop_before(end);
            self.unwritten.follows = Some(end);
        }
    }

    /// Notes that a write has failed, which keeps only the latest time for the next try.
    pub fn trim_backlog(&mut self) {
        self.unwritten.drop_before(self.now - MAX_BACKLOG);
    }

    /// What this process has billed up to `now`.
    pub fn counters(&mut self, now: Second) -> Counters {
        self.advance(now);
        let mut counters = self.counters.clone();
        for (start, reading) in self.open.values() {
            counters.add(reading, Span { start: *start, end: self.now });
        }
        counters.seconds += self.since.map_or(0.0, |start| Span { start, end: self.now }.seconds());
        counters
    }

    /// Notes that the process still runs. Time counts only if this or any other call comes within [`MAX_SILENCE`].
    pub fn advance(&mut self, now: Second) {
        let has_stalled = now - self.now > MAX_SILENCE;
        if has_stalled {
            self.pause();
        }
        self.now = self.now.max(now);
        if has_stalled {
            self.resume();
        }
    }

    fn pause(&mut self) {
        while let Some(name) = self.open.keys().next().cloned() {
            self.close(&name);
        }
        if let Some(start) = self.since.take() {
            let span = Span { start, end: self.now };
            self.unwritten.spans.add([span]);
            self.counters.seconds += span.seconds();
        }
    }

    /// Starts to meter, if all that it needs is up to date.
    fn resume(&mut self) {
        let is_ready = self.queries().iter().all(|it| self.in_step.contains(&it.kind));
        let Some(meter) = self.meter.as_ref().filter(|_| is_ready && self.since.is_none()) else {
            return;
        };
        let read = |name: &str| Some((name.to_owned(), (self.now, meter.read(name)?)));
        self.open = meter.namespaces().filter_map(read).collect();
        self.since = Some(self.now);
    }

    fn close(&mut self, namespace: &str) {
        let Some((start, reading)) = self.open.remove(namespace) else { return };
        let span = Span { start, end: self.now };
        self.counters.add(&reading, span);
        self.unwritten.add(Piece { span, reading });
    }
}
