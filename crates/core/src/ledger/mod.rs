//! The ledger: what each tenant has reserved and requested, by namespace and day.
//!
//! It has one [`Sheet`] for each tenant and month, as an object of the kind `Ledger` in `tenancy-system`.
//! [`crate::metering`] writes the sheets, and [`crate::report::bill`] adds them up.

mod days;
mod month;
mod sheet;
mod size;
mod spans;

use std::collections::BTreeMap;

pub use self::days::Days;
pub use self::month::Month;
pub use self::sheet::{Account, Entry, Sheet, UnreadableSheet};
pub use self::size::MAX_SHEET_BYTES;
pub use self::spans::{Second, Span, Spans, rfc3339};
use crate::keys;
use crate::object::{Kind, Object, ObjectId};

pub const KIND: Kind = Kind::new("tenancy.tf/v1", "Ledger", "ledgers");

/// The ledger keeps the current month and the twelve before it, so January has all of the last year.
pub const MONTHS_KEPT: i32 = 13;

/// The sheets of one month.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub month: Month,
    pub sheets: Vec<Sheet>,
    pub unreadable: Vec<UnreadableSheet>,
    /// The time for which Prometheus has samples, if it was asked for the use.
    pub measured: Option<Spans>,
}

impl Ledger {
    /// Reads the sheets of `month` among `objects`.
    pub fn new(month: Month, objects: impl IntoIterator<Item = Object>) -> Self {
        let mut ledger = Self { month, sheets: Vec::new(), unreadable: Vec::new(), measured: None };
        for object in objects.into_iter().filter(|it| month_of(it) == Some(month)) {
            match Sheet::try_from(&object) {
                Ok(sheet) => ledger.sheets.push(sheet),
                Err(unreadable) => ledger.unreadable.push(unreadable),
            }
        }
        ledger
    }

    /// The part of the time of `entry` for which its use was measured, if Prometheus was asked. Merged
    /// namespaces have lost the names to ask by.
    pub fn sampled(&self, entry: &Entry) -> Option<Spans> {
        let measured = self.measured.as_ref()?;
        Some(if entry.namespace.is_some() {
            measured.within(entry.period)
        } else {
            Spans::default()
        })
    }

    /// For each namespace, the time up to which some tenant is billed for it.
    pub fn billed_until(&self) -> BTreeMap<String, Second> {
        let mut ends = BTreeMap::new();
        for entry in self.sheets.iter().flat_map(|it| &it.entries) {
            if let Some(namespace) = &entry.namespace {
                let end = ends.entry(namespace.to_string()).or_insert(Second::MIN);
                *end = entry.period.end.max(*end);
            }
        }
        ends
    }

    pub fn is_empty(&self) -> bool {
        self.sheets.is_empty() && self.unreadable.is_empty()
    }
}

/// The `ledgers` that have sheets. If any has, also the empty ones that end after `since`, when the tenants
/// began, because those months are gaps.
pub fn worth_showing(ledgers: &[Ledger], since: Second) -> impl Iterator<Item = &Ledger> {
    let is_kept = ledgers.iter().any(|it| !it.is_empty());
    ledgers.iter().filter(move |it| !it.is_empty() || (is_kept && since < it.month.span().end))
}

/// The month of a stored sheet, which its metadata is enough to tell.
pub fn month_of(sheet: &Object) -> Option<Month> {
    sheet.label(keys::MONTH)?.parse().ok()
}

/// The address of the sheet of `tenant` for `month`.
pub fn sheet_id(tenant: &str, month: Month) -> ObjectId {
    KIND.within(keys::SYSTEM_NAMESPACE, &name_of(tenant, month.number().rem_euclid(MONTHS_KEPT)))
}

/// Every name that a sheet of `tenant` can have. The months use the names in turn, because RBAC can
/// let members read their own sheets only by a fixed list of names.
pub fn sheet_names(tenant: &str) -> impl Iterator<Item = String> {
    (0..MONTHS_KEPT).map(move |slot| name_of(tenant, slot))
}

fn name_of(tenant: &str, slot: i32) -> String {
    format!("{tenant}.{slot}")
}
