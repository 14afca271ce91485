//! The part of a [`Ceiling`] that is about exceptions.

use super::Ceiling;
use crate::guardrail::{Excepted, Exceptions};
use crate::model::rule_named;

impl Ceiling<'_> {
    /// As much of the exceptions that `namespace` `had` as the tenant still gives. A value stays if the next rules
    /// allow it anyway, so that no pod is refused while a list takes over from an exception.
    pub(super) fn exceptions_left(&self, namespace: &str, had: &Exceptions) -> Exceptions {
        let next = self.tenant.as_ref().and_then(|it| it.namespaces.get(namespace));
        let Some(next) = next.map(|it| &it.rules) else { return had.clone() };
        let mut left = Exceptions::default();
        for old in &had.0 {
            let rule = rule_named(&old.rule);
            let is_allowed = self.declared.is_whole()
                && rule
                    .zip(old.value.as_ref())
                    .is_some_and(|(rule, it)| next.admit_anyway(rule, it));
            let is_kept = next
                .exceptions
                .0
                .iter()
                .any(|it| it.includes(old, rule) && it.expires >= old.expires);
            if is_allowed || is_kept || old.expires.has_passed(self.now) {
                left.0.insert(old.clone());
                continue;
            }
            for new in &next.exceptions.0 {
                let narrower = [(old, new), (new, old)]
                    .into_iter()
                    .find(|(it, other)| other.includes(it, rule));
                left.0.extend(narrower.map(|(it, _)| Excepted {
                    expires: old.expires.min(new.expires),
                    ..it.clone()
                }));
            }
        }
        left
    }
}
