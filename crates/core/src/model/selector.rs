//! Label selectors.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::names::{LabelValue, QualifiedName};
use crate::schema::{Declared, Decoder, block, choice};

block! {
    /// Selects namespaces by the labels that the provider sets. Other labels do not count, so
    /// nobody can gain a role or a template by adding a label.
    pub struct Selector {
        /// Labels that must all be there.
        match_labels: BTreeMap<QualifiedName, LabelValue>,
        /// Conditions that must all hold.
        match_expressions: Vec<Requirement>,
    }

    /// A condition on one label.
    pub struct Requirement checked by Requirement::check {
        /// The label's key.
        key: QualifiedName,
        /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
        operator: Operator,
        /// The values, for `In` and `NotIn`.
        values: BTreeSet<LabelValue>,
    }
}

choice! {
    /// How a condition treats its values.
    pub enum Operator {
        In = "In",
        NotIn = "NotIn",
        Exists = "Exists",
        DoesNotExist = "DoesNotExist",
    }
}

impl Selector {
    /// A label selector of Kubernetes, or `None` if it is not valid.
    pub fn of_kubernetes(selector: &Value) -> Option<Self> {
        Decoder::read(&Self::block().to_document(selector)).ok()
    }

    /// Some labels that it selects, as few as it takes.
    pub fn example(&self) -> BTreeMap<String, String> {
        let required = self.match_expressions.iter().filter_map(|it| match it.operator {
            Operator::In => Some((&it.key, it.values.first()?.as_str())),
            Operator::Exists => Some((&it.key, "")),
            Operator::NotIn | Operator::DoesNotExist => None,
        });
        let labels = self.match_labels.iter().map(|(key, value)| (key, value.as_str()));
        required.chain(labels).map(|(key, value)| (key.to_string(), value.to_owned())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether `match_labels` has this label.
    pub fn has_label(&self, key: &str, value: &str) -> bool {
        self.match_labels.get(key).is_some_and(|it| it.as_str() == value)
    }

    /// Its conditions as the `matchExpressions` of a label selector.
    pub fn requirements(&self) -> impl Iterator<Item = Value> {
        let labels = (self.match_labels.iter())
            .map(|(key, value)| json!({ "key": key, "operator": Operator::In, "values": [value] }));
        labels.chain(self.match_expressions.iter().map(|Requirement { key, operator, values }| {
            let mut requirement = json!({ "key": key, "operator": operator });
            if !values.is_empty() {
                requirement["values"] = json!(values);
            }
            requirement
        }))
    }

    /// Whether an object with these labels is selected. An empty selector selects everything.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let label = |key: &QualifiedName| labels.get(key.as_str()).map(String::as_str);
        let holds = |requirement: &Requirement| {
            let listed =
                label(&requirement.key).is_some_and(|value| requirement.values.contains(value));
            match requirement.operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => label(&requirement.key).is_some(),
                Operator::DoesNotExist => label(&requirement.key).is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}

impl Requirement {
    fn check(&self, decoder: &mut Decoder) {
        self.operator.check_values(self.values.len(), decoder);
    }
}

impl Operator {
    pub(super) fn check_values(self, count: usize, decoder: &mut Decoder) {
        match (self, count) {
            (Self::In | Self::NotIn, 0) => {
                decoder.error_at("values", format!("{self} needs a value"));
            }
            (Self::Exists | Self::DoesNotExist, 1..) => {
                decoder.error_at("values", format!("{self} takes no values; remove them"));
            }
            _ => {}
        }
    }
}
