//! One tenant's month, as the cluster stores it.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Days, Month, Second, Span, Spans, month_of, sheet_id};
use crate::keys;
use crate::model::{Currency, Price, ResourceName};
use crate::names::{LabelValue, NamespaceName, QualifiedName, TenantName};
use crate::object::{Object, ObjectId};

/// Goes up with any change of what a sheet can hold. A sheet of a later format is neither read nor written.
const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sheet {
    format: u64,
    pub tenant: TenantName,
    pub month: Month,
    /// The time for which the entries are complete. Only later time is ever added, so none counts twice.
    pub covered: Spans,
    /// Whether the tenant had no namespace at the end of `covered`, so that no later time is missing.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub ended: bool,
    pub entries: Vec<Entry>,
}

/// One namespace, for as long as its labels and the prices stayed the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// None for several namespaces that were merged to keep the sheet small.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamespaceName>,
    pub period: Span,
    /// Without the labels that have its tenant and its name.
    pub labels: BTreeMap<QualifiedName, LabelValue>,
    pub currency: Currency,
    pub resources: BTreeMap<ResourceName, Account>,
}

/// One resource of an [`Entry`], in core-seconds, GiB-seconds or piece-seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// For the whole month.
    pub price: Price,
    /// The quota, less what was `saved`.
    #[serde(default, skip_serializing_if = "Days::is_empty")]
    pub reserved: Days,
    #[serde(default, skip_serializing_if = "Days::is_empty")]
    pub requested: Days,
    /// The part of the quota that no pod could take, because the namespace slept.
    #[serde(default, skip_serializing_if = "Days::is_empty")]
    pub saved: Days,
    /// For how many seconds no quota capped it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub uncapped: u64,
    /// For how many seconds nothing told what was requested.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unmeasured: u64,
    /// What Prometheus has measured. It is never stored.
    #[serde(skip)]
    pub used: Option<Days>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(seconds: &u64) -> bool {
    *seconds == 0
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{id} {cause}")]
pub struct UnreadableSheet {
    pub id: ObjectId,
    cause: String,
}

impl TryFrom<&Object> for Sheet {
    type Error = UnreadableSheet;

    fn try_from(object: &Object) -> Result<Self, UnreadableSheet> {
        let unreadable = |cause| UnreadableSheet { id: object.id.clone(), cause };
        let damaged =
            |cause: &str| unreadable(format!("cannot be read ({cause}); restore it, or delete it"));
        if let Some(format) = object["spec"]["format"].as_u64().filter(|it| *it > FORMAT) {
            return Err(unreadable(format!(
                "has format {format}, and this release knows {FORMAT}; upgrade tenancy"
            )));
        }
        let sheet = Self::deserialize(&object["spec"]).map_err(|it| damaged(&it.to_string()))?;
        // A copy under another name would count twice.
        if sheet.id() != object.id || month_of(object) != Some(sheet.month) {
            return Err(damaged("its name or its label is not that of its tenant and month"));
        }
        Ok(sheet)
    }
}

impl Sheet {
    pub fn new(tenant: TenantName, month: Month) -> Self {
        Self {
            format: FORMAT,
            tenant,
            month,
            covered: Spans::default(),
            ended: false,
            entries: Vec::new(),
        }
    }

    pub fn id(&self) -> ObjectId {
        sheet_id(&self.tenant, self.month)
    }

    /// The object to write. In place of a `stored` one, the write fails if that has changed since.
    pub fn to_object(&self, stored: Option<&Object>) -> Object {
        let mut object = stored.cloned().unwrap_or_else(|| Object::from_json(self.id(), json!({})));
        object.set(&["spec"], json!(self));
        object
            .with_label(keys::TENANT, &self.tenant)
            .with_label(keys::MONTH, &self.month.to_string())
    }

    /// The part of `period` in which the tenant may have had a cost that the sheet lacks.
    pub fn missing_in(&self, period: Span) -> Spans {
        let end = self.covered.end().filter(|_| self.ended).unwrap_or(period.end);
        self.covered.gaps_in(Span { start: period.start, end: end.min(period.end) })
    }

    /// Takes out the entries that had ended by `time`. If there are any, all earlier time counts as missing.
    pub fn forget_before(&mut self, time: Second) {
        if self.entries.extract_if(.., |it| it.period.end <= time).count() > 0 {
            self.covered = self.covered.within(Span { start: time, end: Second::MAX });
        }
    }

    /// The label `key` of the namespace of one of its entries.
    pub fn label<'a>(&'a self, entry: &'a Entry, key: &str) -> Option<&'a str> {
        match key {
            keys::TENANT => Some(&self.tenant),
            keys::NAMESPACE_NAME => entry.namespace.as_deref(),
            _ => entry.labels.get(key).map(LabelValue::as_str),
        }
    }
}

impl Entry {
    pub fn has_prices_of(&self, other: &Self) -> bool {
        self.currency == other.currency && self.prices().eq(other.prices())
    }

    fn prices(&self) -> impl Iterator<Item = (&ResourceName, Price)> {
        self.resources.iter().map(|(resource, account)| (resource, account.price))
    }

    /// Adds the time and the amounts of `other`, which has the same prices.
    pub fn merge(&mut self, other: &Self) {
        self.period.start = self.period.start.min(other.period.start);
        self.period.end = self.period.end.max(other.period.end);
        for (account, more) in self.resources.values_mut().zip(other.resources.values()) {
            account.reserved.add_all(&more.reserved);
            account.requested.add_all(&more.requested);
            account.saved.add_all(&more.saved);
            account.uncapped = account.uncapped.saturating_add(more.uncapped);
            account.unmeasured = account.unmeasured.saturating_add(more.unmeasured);
        }
    }
}

impl Account {
    pub fn new(price: Price) -> Self {
        Self {
            price,
            reserved: Days::default(),
            requested: Days::default(),
            saved: Days::default(),
            uncapped: 0,
            unmeasured: 0,
            used: None,
        }
    }
}
