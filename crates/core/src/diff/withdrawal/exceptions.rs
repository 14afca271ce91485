//! The part of a [`Ceiling`] that is about exceptions.

use super::Ceiling;
use crate::guardrail::{Excepted, Exceptions};
use crate::model::rule_named;

impl Ceiling<'_> {
    /// As much of the exceptions that `namespace` `had` as the tenant still gives. A value stays if the next rules
    /// allow it anyway, so that no pod is refused while a list takes over from an exception.
    pub(super) fn exceptions_left(&self, namespace: &str, had: &Exceptions) -> Exceptions {
        let Some((declared, _)) = self.declared.tenant.as_ref() else { return had.clone() };
        let rules =
            self.tenant.as_ref().and_then(|it| it.namespaces.get(namespace)).map(|it| &it.rules);
        let next = match rules {
            Some(rules) => &rules.exceptions,
            // It is released, and keeps them as it keeps its rules.
            None if self.leaves(namespace) => return had.clone(),
            None => &declared.exceptions(|_| true),
        };
        let mut left = Exceptions::default();
        for old in &had.0 {
            let rule = rule_named(&old.rule);
            let is_allowed = self.declared.is_whole()
                && (rules.zip(rule).zip(old.value.as_ref()))
                    .is_some_and(|((rules, rule), it)| rules.admit_anyway(rule, it));
            if is_allowed || keeps(next, old) || old.expires.has_passed(self.now) {
                left.0.insert(old.clone());
                continue;
            }
            for new in &next.0 {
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

/// Whether the `next` exceptions let through all that `old` does, for as long.
pub(super) fn keeps(next: &Exceptions, old: &Excepted) -> bool {
    next.0.iter().any(|it| it.includes(old, rule_named(&old.rule)) && it.expires >= old.expires)
}
