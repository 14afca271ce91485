//! `storage_classes`: the StorageClasses that claims, and templates of claims, may have.

use crate::guardrail::candidate::{Candidate, Found, Values, claims_cel};
use crate::guardrail::classes::{self, AllowedClasses};
use crate::guardrail::rule::{Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf};
use crate::guardrail::target::Target;
use crate::object::Kind;
use crate::schema::{Decoder, block};

/// The older way to name a class. It counts beside the field, because a claim binds by it.
const ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

block! {
    /// The StorageClasses that a tenant may use.
    pub struct StorageClasses checked by StorageClasses::check {
        /// The classes that claims may have, where `""` stands for none. Members may `get` the
        /// listed ones. Without a list, every class is allowed and members may list them all.
        allowed: AllowedClasses,
    }
}

impl StorageClasses {
    fn check(&self, decoder: &mut Decoder) {
        classes::check(self.allowed.as_ref(), decoder);
    }
}

impl Guardrail for StorageClasses {
    const RULES: &[(&Rule, SettingOf<Self>)] =
        &[(&RULE, |block| Setting::list(block.allowed.iter().flatten()))];
}

static RULE: Rule = Rule {
    id: "storage-classes",
    position: 4,
    targets: &[Target::Workload, Target::Claim],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: Some(Kind::STORAGE_CLASS),
    values,
    values_cel,
    admits: classes::admits,
    admits_cel: classes::admits_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "StorageClass",
    noun: "storage class",
    allowed: classes::ALLOWED,
    remedy: "set storageClassName to an allowed class",
};

/// A claim that names neither a class nor a volume, and gets no default, has no value yet. It is
/// judged once a class is filled in.
fn values(candidate: &Candidate<'_>) -> Values {
    // The API server fills the default class into a claim, but not into the template of one.
    let defaults = candidate.defaults.filter(|_| candidate.kind.target == Target::Claim);
    let default = defaults.and_then(|defaults| defaults.storage_class.as_deref());
    let mut annotated = Vec::new();
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for claim in candidate.claims()? {
        let annotation = claim.annotation(ANNOTATION)?;
        let field = claim.get("spec.storageClassName")?;
        let volume = claim.get("spec.volumeName")?.text()?.filter(|name| !name.is_empty());
        match (annotation.text()?, field.text()?) {
            (None, None) if default.is_some() => unnamed.push(Found::text_or(field, default)?),
            // A policy cannot read the volume, so a claim for one counts as having the class "".
            (None, None) => unnamed.extend(volume.map(|volume| Found {
                remedy: remedy_for_volume(candidate, volume),
                ..Found::new("", field)
            })),
            (in_annotation, in_field) => {
                annotated.extend(in_annotation.map(|class| Found::new(class, annotation)));
                named.extend(in_field.map(|class| Found::new(class, field)));
            }
        }
    }
    Ok([annotated, named, unnamed].concat())
}

fn remedy_for_volume(candidate: &Candidate<'_>, volume: &str) -> Option<String> {
    let class = candidate.volumes.get(volume)?;
    Some(if candidate.list.contains(class) {
        format!(
            "the volume {volume} has the allowed class {class:?}; write that into the claim's \
             storageClassName"
        )
    } else {
        format!(
            "the volume {volume} has the class {class:?}, which is forbidden; use another volume"
        )
    })
}

fn values_cel(target: Target) -> String {
    let claims = claims_cel(target);
    let annotation = format!("c.?metadata.?annotations[?'{ANNOTATION}']");
    let field = "c.?spec.?storageClassName";
    format!(
        "{claims}.filter(c, {annotation}.hasValue()).map(c, {annotation}.value()) + \
         {claims}.filter(c, {field}.hasValue()).map(c, {field}.value()) + \
         {claims}.filter(c, !{annotation}.hasValue() && !{field}.hasValue() && \
         c.?spec.?volumeName.orValue('') != '').map(c, dyn(''))"
    )
}
