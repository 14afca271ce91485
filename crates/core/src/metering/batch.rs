//! Adds metered time to the sheets.

use std::collections::{BTreeMap, BTreeSet};

use crate::keys;
use crate::ledger::{
    Account, Entry, MAX_SHEET_BYTES, Month, Second, Sheet, Span, Spans, UnreadableSheet,
};
use crate::names::TenantName;
use crate::object::{Object, ObjectId};
use crate::report::cost::in_priced_units;
use crate::report::meter::Reading;
use crate::time::Timestamp;

/// A stretch of time in which one namespace did not change.
#[derive(Clone, Debug)]
pub struct Piece {
    pub span: Span,
    pub reading: Reading,
}

/// All that the tenants had in some time.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(super) spans: Spans,
    /// Each namespace's pieces are in the order of time.
    pieces: BTreeMap<TenantName, Vec<Piece>>,
    /// The end of the last batch that this process has written.
    pub(super) follows: Option<Second>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum NotPosted {
    #[error(transparent)]
    Unreadable(#[from] UnreadableSheet),
    #[error("{0} has reached {kib} KiB, by thousands of gaps or hundreds of changes of prices", kib = MAX_SHEET_BYTES / 1024)]
    Full(ObjectId),
}

impl Batch {
    pub(super) fn add(&mut self, piece: Piece) {
        // A label that is no tenant's name was set by hand, and could not name a sheet.
        let tenant = piece.reading.label(keys::TENANT).and_then(|it| it.parse().ok());
        if let Some(tenant) = tenant.filter(|_| piece.span.start < piece.span.end) {
            self.pieces.entry(tenant).or_default().push(piece);
        }
    }

    pub(super) fn drop_before(&mut self, start: Second) {
        self.spans = self.spans.within(Span { start, end: Second::MAX });
        self.pieces.retain(|_, pieces| {
            pieces.retain(|it| it.span.end > start);
            !pieces.is_empty()
        });
    }

    pub fn months(&self) -> BTreeSet<Month> {
        self.spans.iter().flat_map(Month::all_in).collect()
    }

    /// The tenants that had a namespace. A stored sheet of any other is to be posted to as well, which ends it.
    pub fn tenants(&self) -> impl Iterator<Item = &TenantName> {
        self.pieces.keys()
    }

    /// The sheet of `tenant` for `month` with this batch added to the `stored` one, unless that changes nothing.
    /// Time that the sheet has already is left out, so a second try or a second leader adds nothing twice.
    ///
    /// `billed_until` tells up to when any stored sheet of `month` has a namespace.
    pub fn post(
        &self,
        tenant: &TenantName,
        month: Month,
        stored: Option<&Object>,
        billed_until: impl Fn(&str) -> Option<Second>,
    ) -> Result<Option<Object>, NotPosted> {
        let old = stored.map(Sheet::try_from).transpose()?;
        let is_open = old.as_ref().is_some_and(|it| !it.ended);
        let mut sheet = old.unwrap_or_else(|| Sheet::new(tenant.clone(), month));
        let Span { start, end } = month.span();
        let rest = Span { start: sheet.covered.end().unwrap_or(start), end };
        let spans = self.spans.within(rest);
        let Some((start, end)) = spans.start().zip(spans.end()) else {
            return Ok(None);
        };
        let pieces = self.pieces.get(tenant).into_iter().flatten();
        let pieces: Vec<_> = pieces
            .filter_map(|it| Some((it.span.within(Span { start, end })?, &it.reading)))
            .collect();
        if !is_open {
            let Some(arrival) = self.arrival(&pieces, billed_until) else { return Ok(None) };
            sheet.covered.add([Span { start: rest.start, end: arrival }]);
        }
        sheet.covered.add(spans.iter());
        sheet.ended = pieces.iter().all(|(span, _)| span.end < end);
        for (span, reading) in pieces {
            add_entry(&mut sheet, entry(month, span, reading));
        }
        if !sheet.shrink() {
            return Err(NotPosted::Full(sheet.id()));
        }
        Ok(Some(sheet.to_object(stored)))
    }

    /// The time before which a tenant with these first `pieces` had no namespace. If nobody saw it arrive,
    /// that is the earliest time at which one of them can have been made, or can have come from another tenant.
    fn arrival(
        &self,
        pieces: &[(Span, &Reading)],
        billed_until: impl Fn(&str) -> Option<Second>,
    ) -> Option<Second> {
        let first = pieces.iter().map(|(span, _)| span.start).min()?;
        let seen_without =
            self.spans.within(Span { start: Second::MIN, end: first }).end().max(self.follows);
        if seen_without == Some(first) {
            return Some(first);
        }
        let earliest = |(_, it): &(Span, &Reading)| {
            let given_up = it.label(keys::NAMESPACE_NAME).and_then(&billed_until);
            it.created
                .map(Timestamp::as_second)
                .max(given_up)
                .max(seen_without)
                .unwrap_or(Second::MIN)
        };
        pieces.iter().map(earliest).chain([first]).min()
    }
}

fn entry(month: Month, span: Span, reading: &Reading) -> Entry {
    let mut resources = BTreeMap::new();
    for (resource, item) in &reading.items {
        let mut account = Account::new(item.price);
        for (day, part) in
            month.days().enumerate().filter_map(|(day, it)| Some((day, it.within(span)?)))
        {
            let over_time = |amount| in_priced_units(resource, amount) * part.seconds();
            account.reserved.add(day, over_time(item.reserved - item.saved));
            account.requested.add(day, over_time(item.requested));
            account.saved.add(day, over_time(item.saved));
        }
        let seconds = span.end.abs_diff(span.start);
        account.uncapped = if item.is_uncapped { seconds } else { 0 };
        account.unmeasured = if item.is_unmeasured { seconds } else { 0 };
        resources.insert(resource.clone(), account);
    }
    // Sleep comes and goes every day, and has an amount of its own.
    let is_kept = |key: &str| ![keys::TENANT, keys::NAMESPACE_NAME, keys::ASLEEP].contains(&key);
    let labels = reading.labels.iter().filter(|(key, _)| is_kept(key));
    Entry {
        namespace: reading.label(keys::NAMESPACE_NAME).and_then(|it| it.parse().ok()),
        period: span,
        labels: labels
            .filter_map(|(key, value)| key.parse().ok().zip(value.parse().ok()))
            .collect(),
        currency: reading.currency.clone(),
        resources,
    }
}

/// Adds `new` to the entry that it goes on from, or else as one of its own.
fn add_entry(sheet: &mut Sheet, new: Entry) {
    let goes_on = |last: &&mut Entry| {
        let between = Span { start: last.period.end, end: new.period.start };
        last.namespace == new.namespace
            && last.labels == new.labels
            && last.has_prices_of(&new)
            && sheet.covered.within(between).is_empty()
    };
    match sheet.entries.iter_mut().rfind(goes_on) {
        Some(last) => last.merge(&new),
        None => sheet.entries.push(new),
    }
}
