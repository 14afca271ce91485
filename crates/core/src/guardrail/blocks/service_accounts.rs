//! `service_accounts`: the accounts that a tenant's pods may not run as.

use std::collections::BTreeSet;

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf, check_size,
};
use crate::guardrail::target::Target;
use crate::names::ObjectName;
use crate::schema::{Decoder, block};

block! {
    /// The service accounts that a tenant's pods may not run as.
    pub struct ServiceAccounts checked by ServiceAccounts::check {
        /// Their names. A pod that names none runs as `default`.
        denied: BTreeSet<ObjectName>,
    }
}

impl ServiceAccounts {
    fn check(&self, decoder: &mut Decoder) {
        check_size("denied", &self.denied, decoder);
    }
}

impl Guardrail for ServiceAccounts {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[(&RULE, |block| Setting::list(&block.denied))];
}

static RULE: Rule = Rule {
    id: "denied-service-accounts",
    position: 2,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values,
    values_cel,
    admits: |setting, account| !setting.list.contains(account),
    admits_cel: || "!(v in $list)".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "ServiceAccount",
    noun: "service account",
    allowed: &[Phrase::Text("any is allowed but "), Phrase::List],
    remedy: "set serviceAccountName to an account that is not denied",
};

/// Kubernetes falls back to the deprecated field `serviceAccount`, and then to `default`.
fn values(workload: &Candidate<'_>) -> Values {
    let current = Found::text(workload.spec.get("serviceAccountName")?)?;
    let deprecated = Found::text(workload.spec.get("serviceAccount")?)?;
    let default = Found { value: "default".into(), ..current.clone() };
    let named = [current, deprecated].into_iter().find(|account| !account.value.is_empty());
    Ok(vec![named.unwrap_or(default)])
}

fn values_cel(_: Target) -> String {
    "[[$spec.?serviceAccountName.orValue(''), $spec.?serviceAccount.orValue(''), \
     dyn('default')].filter(a, a != '')[0]]"
        .into()
}
