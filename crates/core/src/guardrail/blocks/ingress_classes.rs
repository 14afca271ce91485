//! `ingress_classes`: the IngressClasses that Ingresses may have.

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::classes::{self, AllowedClasses};
use crate::guardrail::cursor::Cursor;
use crate::guardrail::rule::{Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf};
use crate::guardrail::target::Target;
use crate::object::Kind;
use crate::schema::{Decoder, block};

/// The older way to name a class, which ingress controllers still honour.
const ANNOTATION: &str = "kubernetes.io/ingress.class";

block! {
    /// The IngressClasses that a tenant may use.
    pub struct IngressClasses checked by IngressClasses::check {
        /// The classes that Ingresses may have, where `""` stands for none. Members may `get` the
        /// listed ones. Without a list, every class is allowed and members may list them all.
        allowed: AllowedClasses,
    }
}

impl IngressClasses {
    fn check(&self, decoder: &mut Decoder) {
        classes::check(self.allowed.as_ref(), decoder);
    }
}

impl Guardrail for IngressClasses {
    const RULES: &[(&Rule, SettingOf<Self>)] =
        &[(&RULE, |block| Setting::list(block.allowed.iter().flatten()))];
}

static RULE: Rule = Rule {
    id: "ingress-classes",
    position: 5,
    targets: &[Target::Ingress],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: Some(Kind::INGRESS_CLASS),
    values,
    values_cel,
    admits: classes::admits,
    admits_cel: classes::admits_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "IngressClass",
    noun: "ingress class",
    allowed: classes::ALLOWED,
    remedy: "set ingressClassName to an allowed class, and drop any class annotation",
};

fn values(ingress: &Candidate<'_>) -> Values {
    let field = ingress.spec.get("ingressClassName")?;
    let places = [ingress.object.annotation(ANNOTATION)?, field.clone()];
    let named = places.into_iter().filter(Cursor::is_set).map(Found::text).collect::<Values>()?;
    if !named.is_empty() {
        return Ok(named);
    }
    let default = ingress.defaults.and_then(|defaults| defaults.ingress_class.as_deref());
    Ok(vec![Found::text_or(field, default)?])
}

fn values_cel(_: Target) -> String {
    let named =
        format!("[?$object.metadata.?annotations[?'{ANNOTATION}'], ?$spec.?ingressClassName]");
    format!("size({named}) == 0 ? [dyn('')] : {named}")
}
