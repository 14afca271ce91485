//! Keeps a plan's sensitive values out of the report. `show -json` has them all in plain text.

use serde_json::Value;
use tenancy_core::object::{elements, entries};

#[derive(Default)]
pub struct Secrets {
    /// The longest first, so that none is left in part.
    values: Vec<String>,
    /// Whether one is in an argument that is not meant for secrets. It can then be anywhere in an
    /// object, and in any form.
    pub may_be_anywhere: bool,
}

impl Secrets {
    pub fn in_changes(resources: &[&Value]) -> Self {
        let mut secrets = Self::default();
        for change in resources.iter().map(|resource| &resource["change"]) {
            secrets.collect(&change["before"], &change["before_sensitive"], false);
            secrets.collect(&change["after"], &change["after_sensitive"], false);
        }
        secrets.values.sort_by(|left, right| right.len().cmp(&left.len()).then(left.cmp(right)));
        secrets.values.dedup();
        secrets
    }

    /// Adds the parts of `value` that `marks` has as sensitive.
    fn collect(&mut self, value: &Value, marks: &Value, is_meant_for_secrets: bool) {
        let is_marked = *marks == true;
        if let Some(text) = value.as_str().filter(|text| is_marked && !text.is_empty()) {
            self.values.push(text.to_owned());
            self.may_be_anywhere |= !is_meant_for_secrets;
        }
        for (index, element) in elements(value).iter().enumerate() {
            self.collect(
                element,
                if is_marked { marks } else { &marks[index] },
                is_meant_for_secrets,
            );
        }
        for (name, entry) in entries(value) {
            let is_meant =
                is_meant_for_secrets || name.starts_with("sensitive_") || name == "password";
            self.collect(entry, if is_marked { marks } else { &marks[name] }, is_meant);
        }
    }

    /// `text` without any of them.
    pub fn hide_in(&self, text: &str) -> String {
        self.values.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "(sensitive)"))
    }
}
