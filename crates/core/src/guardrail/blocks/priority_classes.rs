//! `pod_priority_classes`: the PriorityClasses that pods may have.

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::classes::{self, AllowedClasses};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf};
use crate::guardrail::target::Target;
use crate::object::Kind;
use crate::schema::{Decoder, block};

block! {
    /// The PriorityClasses that a tenant may use.
    pub struct PriorityClasses checked by PriorityClasses::check {
        /// The classes that pods may have, where `""` stands for none. Members may `get` the
        /// listed ones. Without a list, all but the `system-` classes are allowed, and members may
        /// list them all.
        allowed: AllowedClasses,
    }
}

impl PriorityClasses {
    fn check(&self, decoder: &mut Decoder) {
        classes::check(self.allowed.as_ref(), decoder);
    }
}

impl Guardrail for PriorityClasses {
    const RULES: &[(&Rule, SettingOf<Self>)] =
        &[(&RULE, |block| Setting::list(block.allowed.iter().flatten()))];
}

static RULE: Rule = Rule {
    id: "priority-classes",
    position: 3,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: Some(Kind::PRIORITY_CLASS),
    values,
    values_cel: |_| "[$spec.?priorityClassName.orValue('')]".into(),
    admits: classes::admits,
    admits_cel: classes::admits_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "PriorityClass",
    noun: "priority class",
    allowed: classes::ALLOWED,
    remedy: "set priorityClassName to an allowed class",
};

/// Kubernetes keeps the prefix `system-` for its two highest classes, whose pods evict all others.
pub(super) static SYSTEM_RULE: Rule = Rule {
    id: "system-priority-classes",
    position: 30,
    enforced: Enforced::in_place_of(&RULE),
    classes: None,
    values: |workload| {
        let class = Found::text(workload.spec.get("priorityClassName")?)?;
        Ok(if class.value.starts_with("system-") { vec![class] } else { Vec::new() })
    },
    values_cel: |_| "[?$spec.?priorityClassName].filter(c, c.startsWith('system-'))".into(),
    allowed: &[Phrase::Text("its pods would evict those of other tenants")],
    remedy: "remove priorityClassName, or have the class added to pod_priority_classes.allowed",
    ..RULE
};

/// The API server fills the default class into a pod, but not into a controller's template.
fn values(workload: &Candidate<'_>) -> Values {
    let defaults = workload.defaults.filter(|_| workload.kind.kind == Kind::POD);
    let default = defaults.and_then(|defaults| defaults.priority_class.as_deref());
    Ok(vec![Found::text_or(workload.spec.get("priorityClassName")?, default)?])
}
