//! `volumes`: the PersistentVolumes that claims may ask for. One that another tenant has left
//! behind still has its data.

use std::collections::BTreeSet;

use crate::guardrail::candidate::{Candidate, Found, Values, claims_cel};
use crate::guardrail::message::{IS_EMPTY, Phrase};
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf, check_size, lists_cel,
};
use crate::guardrail::target::Target;
use crate::names::dns_subdomain;
use crate::object::{Kind, Object};
use crate::schema::{Decoder, block, text};

/// CEL for whether Kubernetes is binding a claim, which writes the name of its volume into it.
const IS_BINDING: &str = "request.operation == 'UPDATE' && request.userInfo.username in \
    ['system:kube-controller-manager', \
    'system:serviceaccount:kube-system:persistent-volume-binder']";

block! {
    /// The PersistentVolumes that a tenant may ask for.
    pub struct Volumes checked by Volumes::check {
        /// The volumes that a claim may name in `volumeName`; by default none. A claim that names
        /// no volume gets one from its class as usual, but may not have a `selector`.
        allowed: BTreeSet<VolumeName>,
    }
}

text! {
    /// The name of a PersistentVolume.
    pub struct VolumeName like DNS_NAME checked by dns_subdomain;
}

impl Volumes {
    fn check(&self, decoder: &mut Decoder) {
        check_size("allowed", &self.allowed, decoder);
    }
}

impl Guardrail for Volumes {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[(&RULE, |block| Setting::only(&block.allowed))];
}

static RULE: Rule = Rule {
    id: "volumes",
    position: 11,
    targets: &[Target::Workload, Target::Claim],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values,
    values_cel,
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "Volume",
    noun: "volume",
    allowed: &[
        Phrase::Text("allowed: "),
        Phrase::ListOrNone,
        Phrase::When(IS_EMPTY, r#" ("" means whichever volume a selector matches)"#),
    ],
    remedy: "remove volumeName and selector to get a new volume, or name one that volumes allows",
};

pub(super) static DEFAULT_RULE: Rule = Rule {
    id: "existing-volumes",
    position: 34,
    enforced: Enforced::in_place_of(&RULE),
    classes: None,
    ..RULE
};

/// Kubernetes ignores the selector of a claim that names its volume.
fn values(candidate: &Candidate<'_>) -> Values {
    let mut volumes = Vec::new();
    for claim in candidate.claims()? {
        let name = Found::text(claim.get("spec.volumeName")?)?;
        let selector = claim.get("spec.selector")?;
        if !name.value.is_empty() {
            volumes.push(name);
        } else if selector.is_set() {
            volumes.push(Found::new("", selector));
        }
    }
    Ok(volumes)
}

fn values_cel(target: Target) -> String {
    let name = "c.?spec.?volumeName.orValue('')";
    let volumes = format!(
        "{}.filter(c, {name} != '' || c.?spec.?selector.hasValue()).map(c, {name})",
        claims_cel(target)
    );
    if target == Target::Claim { format!("{IS_BINDING} ? [] : {volumes}") } else { volumes }
}

/// A live `object` without the volume that Kubernetes has chosen for it, if it is such a claim.
/// Anyone can write that annotation, so it is not heeded in a manifest.
pub fn before_binding(mut object: Object) -> Object {
    if object.id.kind == Kind::CLAIM
        && object.annotation("pv.kubernetes.io/bound-by-controller").is_some()
    {
        object.remove(&["spec", "volumeName"]);
    }
    object
}
