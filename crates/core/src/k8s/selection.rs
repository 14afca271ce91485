//! What a label selector guarantees, whatever objects there are. The protection policy asks the same in CEL.

use serde_json::Value;

use crate::keys;
use crate::object::{elements, entries};

/// A label selector as it is written.
#[derive(Clone, Copy)]
pub struct Selection<'a>(pub &'a Value);

impl<'a> Selection<'a> {
    /// The selector of namespaces in a `peer` of a NetworkPolicy.
    pub fn of_namespaces(peer: &'a Value) -> Self {
        Self(&peer["namespaceSelector"])
    }

    /// Whether it picks only objects whose label `key` has a value that `is_admitted`.
    pub fn requires(self, key: &str, is_admitted: impl Fn(&str) -> bool) -> bool {
        self.0["matchLabels"][key].as_str().is_some_and(&is_admitted)
            || self.values(key, "In").any(|values| values.into_iter().all(&is_admitted))
    }

    /// Whether it picks only namespaces of some tenant, without saying which.
    fn requires_any_tenant(self) -> bool {
        self.values(keys::TENANT, "Exists").next().is_some()
    }

    /// The names that it requires among the `previous_names` of a namespace's tenant. Outside a tenant such a
    /// label proves nothing.
    pub fn previous_names(self) -> impl Iterator<Item = &'a str> {
        let labels = entries(&self.0["matchLabels"]).filter(move |_| self.requires_any_tenant());
        labels.filter_map(|(key, _)| key.strip_prefix(keys::WAS))
    }

    /// Whether it picks only objects without the label `key`.
    pub fn rules_out(self, key: &str) -> bool {
        self.values(key, "DoesNotExist").next().is_some()
    }

    /// Whether it picks no object whose label `key` has this `value`.
    pub fn rules_out_value(self, key: &str, value: &str) -> bool {
        self.requires(key, |it| it != value)
            || self.values(key, "NotIn").any(|values| values.contains(&value))
    }

    /// The values in its `In` conditions on the label `key`.
    pub fn listed_values(self, key: &str) -> impl Iterator<Item = &'a str> {
        self.values(key, "In").flatten()
    }

    /// Whether `value` is among those that it asks of the label `key`.
    pub fn asks_for(self, key: &str, value: &str) -> bool {
        self.picks_any(key, |it| it == value)
    }

    /// Whether one of the values that it asks of the label `key` `is_meant`.
    pub fn picks_any(self, key: &str, is_meant: impl Fn(&str) -> bool) -> bool {
        self.0["matchLabels"][key].as_str().into_iter().chain(self.listed_values(key)).any(is_meant)
    }

    /// The values of each of its conditions on `key` with this `operator`.
    fn values(self, key: &str, operator: &str) -> impl Iterator<Item = Vec<&'a str>> {
        let conditions = elements(&self.0["matchExpressions"]).iter();
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        conditions
            .filter(move |it| it["key"] == key && it["operator"] == operator)
            .map(move |it| elements(&it["values"]).iter().map(text).collect())
    }
}
