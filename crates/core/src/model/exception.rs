//! An exception: values that one rule lets through in a tenant, until some time.

use std::collections::BTreeSet;

use super::all_rules;
use super::policy::PolicyName;
use crate::guardrail::exceptions::POLICY_PREFIX;
use crate::guardrail::{Excepted, Rule};
use crate::names::{NamespaceName, dns_label};
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, text};
use crate::time::Deadline;
use crate::words;

/// A namespace's annotations and the API server's cost limit for an expression have room for these.
const MAX_VALUES: usize = 200;
const MAX_VALUE_BYTES: usize = 500;

block! {
    /// Values that one rule lets through, until some time.
    pub struct Exception checked by Exception::check {
        /// A DNS label.
        name: ExceptionName,
        /// A guardrail as `tenancy check` names it, such as `image-registries`, or `policy/<name>`.
        rule: RuleName,
        /// The values as the refusal quotes them. An image also covers its tags and all below it. A
        /// policy reads them as `variables.excepted`, and without any it is lifted whole.
        values: BTreeSet<ExceptedValue>,
        /// The namespaces, by full or listed name, `sandbox` or `self-service`. The default is all
        /// but the sandboxes.
        namespaces: BTreeSet<NamespaceName>,
        /// When it ends, with a time zone, such as `2027-01-31T18:00:00Z`. That needs no apply and no
        /// `tenancy reconcile`.
        expires: Deadline,
        /// Why it was granted, such as a ticket. `tenancy status` shows it.
        reason: Option<String>,
    }
}

text! {
    /// The name of an exception.
    pub struct ExceptionName like DNS_LABEL checked by dns_label;
    /// The id of a guardrail, or `policy/<name>`.
    pub struct RuleName checked by rule_name;
    /// A value that a rule refuses.
    pub struct ExceptedValue checked by excepted_value;
}

/// The guardrail with this `id`.
pub fn rule_named(id: &str) -> Option<&'static Rule> {
    all_rules().into_iter().find(|rule| rule.id == id)
}

fn rule_name(text: &str) -> Result<(), Invalid> {
    if let Some(name) = text.strip_prefix(POLICY_PREFIX) {
        return name.parse::<PolicyName>().map(drop);
    }
    if rule_named(text).is_some() {
        return Ok(());
    }
    let elsewhere = match text {
        "pod-security" => "give the namespace a lower level by its label in `namespaces.metadata`",
        "quota" | "limit-range" => "change the quota",
        "protection" => "see the integration config's `protection`",
        _ => {
            let hint = words::did_you_mean(text, all_rules().iter().map(|rule| rule.id));
            invalid!(
                "{text:?} is neither a guardrail as `tenancy check` names it nor \"{POLICY_PREFIX}<name>\"{hint}"
            );
        }
    };
    invalid!("{text} is no guardrail or policy, and has no exceptions; {elsewhere}");
}

fn excepted_value(text: &str) -> Result<(), Invalid> {
    if text.len() > MAX_VALUE_BYTES {
        invalid!("it has {} bytes, and the most is {MAX_VALUE_BYTES}", text.len());
    }
    if text.contains(char::is_control) || text.trim() != text {
        invalid!("{text:?} has a line break, or a space at one end; list each value by itself");
    }
    Ok(())
}

impl Exception {
    /// Its guardrail, unless it is for a policy.
    pub fn guardrail(&self) -> Option<&'static Rule> {
        rule_named(&self.rule)
    }

    /// The name of its policy, unless it is for a guardrail.
    pub fn policy(&self) -> Option<&str> {
        self.rule.strip_prefix(POLICY_PREFIX)
    }

    /// What it lets through, as its namespaces have it.
    pub fn excepted(&self) -> impl Iterator<Item = Excepted> {
        let rule = self.guardrail().map_or(self.rule.as_str(), |it| it.family());
        let whole = self.values.is_empty().then_some(None);
        let values = self.values.iter().map(|it| Some(it.to_string())).chain(whole);
        values.map(move |value| Excepted {
            rule: rule.to_owned(),
            expires: self.expires.in_whole_seconds(),
            name: self.name.to_string(),
            value,
        })
    }

    fn check(&self, decoder: &mut Decoder) {
        let Some(rule) = self.guardrail() else { return };
        if self.values.is_empty() {
            let message = format!(
                "list the values that {rule} is to let through, as its refusal quotes them"
            );
            decoder.error_at("values", message);
        }
        for error in self.values.iter().filter_map(|it| rule.check_excepted(it).err()) {
            decoder.error_at("values", error);
        }
    }
}

/// Reports `exceptions` that have more values than admission can take.
pub(super) fn check_together(exceptions: &[Exception], decoder: &mut Decoder) {
    let count: usize = exceptions.iter().map(|it| it.values.len().max(1)).sum();
    if count > MAX_VALUES {
        let message = format!(
            "they have {count} values, and the most is {MAX_VALUES}; remove those that have ended"
        );
        decoder.error_at("exception", message);
    }
}
