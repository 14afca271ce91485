//! Finds the verdicts that depend on a default class, or on the reservations of other tenants,
//! which the caller may not read.

use serde_json::Value;
use tenancy_core::guardrail::{
    ClusterDefaults, RESERVATIONS, Reservations, Rules, Violation, evaluate,
};
use tenancy_core::object::Kind;
use tenancy_core::policy::NotJudged;

/// The cluster's defaults, with a class that no rule allows in place of each unread one. The name of
/// that class is the flag that gives it.
pub struct UnreadDefaults {
    assumed: ClusterDefaults,
    lacks_reservations: bool,
}

impl UnreadDefaults {
    /// `None` unless `known` lacks the default of one of the `unread` kinds.
    pub fn new(known: &ClusterDefaults, unread: &[Kind]) -> Option<Self> {
        let mut assumed = known.clone();
        let lacks_reservations = unread.contains(&Kind::POLICY);
        if lacks_reservations {
            assumed.reservations = Reservations::of_everything();
        }
        let mut lacks_any = lacks_reservations;
        for (kind, class, flag) in [
            (Kind::STORAGE_CLASS, &mut assumed.storage_class, "--default-storage-class"),
            (Kind::INGRESS_CLASS, &mut assumed.ingress_class, "--default-ingress-class"),
            (Kind::PRIORITY_CLASS, &mut assumed.priority_class, "--default-priority-class"),
        ] {
            if class.is_none() && unread.contains(&kind) {
                *class = Some(flag.to_owned());
                lacks_any = true;
            }
        }
        lacks_any.then_some(Self { assumed, lacks_reservations })
    }

    /// The `rules` whose verdict on `object` depends on an unread default.
    pub fn undecided(&self, rules: &Rules, object: &Value) -> Vec<NotJudged> {
        let violations = evaluate(rules, object, None, &self.assumed).unwrap_or_default();
        let not_judged = |violation: &Violation| {
            Some(NotJudged {
                rule: violation.rule.id.to_owned(),
                enforcement: violation.enforcement,
                cause: self.why_undecided(violation)?,
                is_error: true,
            })
        };
        violations.iter().filter_map(not_judged).collect()
    }

    /// What could not be read, if `violation` comes only of what is assumed in its place.
    fn why_undecided(&self, Violation { rule, value, .. }: &Violation) -> Option<String> {
        if self.lacks_reservations && rule.policy() == Some(RESERVATIONS) {
            return Some(format!("you may not get the ValidatingAdmissionPolicy {RESERVATIONS}"));
        }
        value.starts_with("--default-").then(|| {
            format!(
                "it names no class, and you may not read which is the default; name one, or pass \
                 {value} (\"\" for none)"
            )
        })
    }
}
