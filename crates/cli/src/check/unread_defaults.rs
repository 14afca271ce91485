//! Finds the verdicts that depend on a default class which the caller may not read.

use serde_json::Value;
use tenancy_core::guardrail::{ClusterDefaults, Rules, evaluate};
use tenancy_core::object::Kind;
use tenancy_core::policy::NotJudged;

/// The cluster's defaults, with a class that no rule allows in place of each unread one. The name of
/// that class is the flag that gives it.
pub struct UnreadDefaults(ClusterDefaults);

impl UnreadDefaults {
    /// `None` unless `known` lacks the default of one of the `unread` kinds.
    pub fn new(known: &ClusterDefaults, unread: &[Kind]) -> Option<Self> {
        let mut assumed = known.clone();
        let mut lacks_any = false;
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
        lacks_any.then_some(Self(assumed))
    }

    /// The `rules` whose verdict on `object` depends on an unread default.
    pub fn undecided(&self, rules: &Rules, object: &Value) -> Vec<NotJudged> {
        let violations = evaluate(rules, object, None, &self.0).unwrap_or_default();
        let of_assumed = violations.into_iter().filter(|it| it.value.starts_with("--default-"));
        of_assumed
            .map(|violation| NotJudged {
                rule: violation.rule.id.to_owned(),
                enforcement: violation.enforcement,
                cause: format!(
                    "it names no class, and you may not read which is the default; name one, or \
                     pass {} (\"\" for none)",
                    violation.value
                ),
                is_error: true,
            })
            .collect()
    }
}
