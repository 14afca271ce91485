//! `flux`: as whom Flux deploys a tenant's Kustomizations and HelmReleases, and from which sources.
//!
//! Flux lets everyone with the role `edit` write these, and by default deploys them as
//! `cluster-admin`. So both rules hold without a block.

use std::collections::BTreeSet;

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, HoldsFor, Rule, Setting, SettingOf, check_size, lists_cel,
};
use crate::guardrail::rules::Rules;
use crate::guardrail::target::Target;
use crate::names::NamespaceName;
use crate::schema::{Decoder, block};
use crate::time::Timestamp;
use crate::words;

const POLICY: &str = "tenancy-flux";
/// Where a Kustomization names its source, and the two places where a HelmRelease can.
const SOURCES: [&str; 3] = ["sourceRef", "chart.spec.sourceRef", "chartRef"];

block! {
    /// What a tenant's Kustomizations and HelmReleases may do.
    pub struct Flux checked by Flux::check {
        /// Let them name no `serviceAccountName`. Set this only if Flux's controllers run with
        /// `--default-service-account`, or else every editor becomes `cluster-admin`.
        allow_default_account: bool,
        /// The other namespaces whose sources members may deploy from; by default none.
        source_namespaces: BTreeSet<NamespaceName>,
    }
}

impl Flux {
    fn check(&self, decoder: &mut Decoder) {
        check_size("source_namespaces", &self.source_namespaces, decoder);
    }
}

impl Guardrail for Flux {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[
        (&ACCOUNT_RULE, |block| Setting::switch(block.allow_default_account)),
        (&SOURCE_RULE, |block| Setting::list(&block.source_namespaces)),
    ];
}

/// Flux looks for the account in the object's own namespace, so any name is one of the tenant's.
/// The rule holds for the platform too, because members can change the source that is deployed.
pub(super) static ACCOUNT_RULE: Rule = Rule {
    id: "flux-default-account",
    position: 37,
    targets: &[Target::Flux],
    enforced: Enforced::ByDefault { policy: POLICY, holds_for: HoldsFor::Everyone },
    pattern_annotation: None,
    classes: None,
    values: missing_account,
    values_cel: |_| {
        "$spec.?serviceAccountName.orValue('') == '' && [$spec, variables.spec]\
         .all(s, s.all(k, k == 'suspend' || $spec[?k] == variables.spec[?k])) ? \
         ['serviceAccountName'] : []"
            .into()
    },
    admits: |setting, _| !setting.is_off(),
    admits_cel: || "size($list) > 0".into(),
    excepted_by: ExceptedBy::Absence,
    cel_name: "FluxAccount",
    noun: "absence of the field",
    allowed: &[Phrase::Text("without it, Flux would deploy with its own rights")],
    remedy: "set serviceAccountName to an account in this namespace",
};

pub(super) static SOURCE_RULE: Rule = Rule {
    id: "flux-source-namespaces",
    position: 38,
    targets: &[Target::Flux],
    enforced: Enforced::ByDefault { policy: POLICY, holds_for: HoldsFor::Members },
    pattern_annotation: None,
    classes: None,
    values: source_namespaces,
    values_cel: |_| {
        let optional = SOURCES.map(|it| format!("?$spec.?{}.?namespace", it.replace('.', ".?")));
        format!("[{}].filter(n, n != '' && n != request.namespace)", words::join(optional, ", "))
    },
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "FluxSource",
    noun: "source in the namespace",
    allowed: &[Phrase::Text("allowed besides its own: "), Phrase::ListOrNone],
    remedy: "use a source in this namespace, or have that one added to flux.source_namespaces",
};

/// Whether `rules` admit a Flux object that names no service account `now`.
pub fn allows_default_account(rules: &Rules, now: Timestamp) -> bool {
    !rules.setting_of(&ACCOUNT_RULE).is_off()
        || rules.exceptions.in_force(Some(now)).any(|it| it.rule == ACCOUNT_RULE.id)
}

/// An object that had no account may stay without one only in an update that deploys nothing new. So such an
/// object can be suspended and deleted, but cannot be pointed elsewhere.
fn missing_account(candidate: &Candidate<'_>) -> Values {
    let account = candidate.spec.get("serviceAccountName")?;
    let is_missing = account.text()?.is_none_or(str::is_empty)
        && candidate.spec.equals_apart_from(&candidate.new_spec, "suspend");
    Ok(if is_missing { vec![Found::new("serviceAccountName", account)] } else { Vec::new() })
}

/// Flux fetches a source with its own rights, whichever account deploys it.
fn source_namespaces(candidate: &Candidate<'_>) -> Values {
    let namespace_of = |source| Found::text(candidate.spec.get(source)?.get("namespace")?);
    let mut namespaces = SOURCES.into_iter().map(namespace_of).collect::<Values>()?;
    namespaces.retain(|it| !["", candidate.namespace].contains(&it.value.as_str()));
    Ok(namespaces)
}
