//! `runtime_classes`: the RuntimeClasses that pods may have.

use crate::guardrail::candidate::Found;
use crate::guardrail::classes::{self, AllowedClasses};
use crate::guardrail::rule::{Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf};
use crate::guardrail::target::Target;
use crate::object::Kind;
use crate::schema::{Decoder, block};

block! {
    /// The RuntimeClasses that a tenant may use.
    pub struct RuntimeClasses checked by RuntimeClasses::check {
        /// The classes that pods may have, where `""` stands for the node's default runtime.
        /// Members may `get` the listed ones. Without a list, every class is allowed and members
        /// may list them all.
        allowed: AllowedClasses,
    }
}

impl RuntimeClasses {
    fn check(&self, decoder: &mut Decoder) {
        classes::check(self.allowed.as_ref(), decoder);
    }
}

impl Guardrail for RuntimeClasses {
    const RULES: &[(&Rule, SettingOf<Self>)] =
        &[(&RULE, |block| Setting::list(block.allowed.iter().flatten()))];
}

static RULE: Rule = Rule {
    id: "runtime-classes",
    position: 10,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: Some(Kind::RUNTIME_CLASS),
    values: |workload| Ok(vec![Found::text(workload.spec.get("runtimeClassName")?)?]),
    values_cel: |_| "[$spec.?runtimeClassName.orValue('')]".into(),
    admits: classes::admits,
    admits_cel: classes::admits_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "RuntimeClass",
    noun: "runtime class",
    allowed: classes::ALLOWED,
    remedy: "set runtimeClassName to an allowed class",
};
