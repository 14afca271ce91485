//! A policy: the platform's own rules for what may be deployed in tenants' namespaces.

use std::collections::BTreeSet;

use serde_json::Value;

use super::policy_kind::PolicyKind;
use super::{API_VERSION, Selector, Spec};
use crate::expression::{EXCEPTED, Expression, MAX_STEPS};
use crate::guardrail::Enforcement;
use crate::names::dns_label;
use crate::object::{Kind, elements};
use crate::problem::{Invalid, Problems, invalid};
use crate::schema::{Declared, Decoder, block, text};

/// The API server allows no longer message.
const MAX_MESSAGE: usize = 5 << 10;

block! {
    /// Rules of your own, in CEL, for the objects in tenants' namespaces. It is one
    /// ValidatingAdmissionPolicy, however many tenants it covers.
    pub struct Policy checked by Policy::check_together {
        /// The policy's name. Changing it replaces the policy.
        name: PolicyName,
        /// What it judges: Kubernetes' own kinds by name, and others as `Kind.group`. `Pod` also
        /// covers the pod template of every workload.
        kinds: BTreeSet<PolicyKind>,
        /// One rule. An object must meet all.
        rule as "rules": Vec<PolicyRule>,
        /// The tenants' namespaces that it covers, by their labels; by default all.
        selector: Selector,
        /// `deny` (the default), `warn` or `audit`. A tenant's own `enforcement` does not count.
        enforcement: Enforcement,
    }

    /// One rule of a policy.
    pub struct PolicyRule {
        /// CEL that is true for an object that is allowed. It can read `object`, `oldObject`,
        /// `namespaceObject`, `variables.tenant`, `variables.pod`: a pod or a pod template, and
        /// `variables.excepted`: the values of the tenant's exceptions to this policy.
        expression: Expression,
        /// What a developer is told otherwise, as one line of plain text.
        message: Message,
    }
}

text! {
    /// The name of a policy.
    pub struct PolicyName like DNS_LABEL checked by dns_label;
    /// The message of a rule.
    pub struct Message checked by message;
}

fn message(text: &str) -> Result<(), Invalid> {
    if text.trim().is_empty() || text.trim().contains(['\n', '\r']) {
        invalid!("a message must be one line that says what to change");
    }
    if text.len() > MAX_MESSAGE {
        invalid!("it has {} bytes, and the most is {MAX_MESSAGE}; shorten it", text.len());
    }
    Ok(())
}

impl Spec for Policy {
    const KIND: Kind = Kind::new(API_VERSION, "Policy", "policies");
    const TYPE_NAME: &str = "tenancy_policy";

    fn record_name(&self) -> String {
        self.name.to_string()
    }

    fn revision_for(document: &Value) -> u32 {
        let is_new =
            |rule: &Value| rule["expression"].as_str().is_some_and(|it| it.contains(EXCEPTED));
        if elements(&document["rule"]).iter().any(is_new) { 3 } else { 2 }
    }
}

impl Policy {
    /// Reads the arguments of a policy out of `attributes`, which can have computed ones too.
    pub fn of_resource(attributes: &Value) -> Result<Self, Problems> {
        let names = Self::block().fields.iter().map(|field| field.name);
        Self::read(&names.map(|name| (name, attributes[name].clone())).collect())
    }

    /// Whether it judges pods, and so the templates of all workloads.
    pub fn covers_pods(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is(&Kind::POD))
    }

    /// Whether any of its rules reads the values of exceptions.
    pub fn takes_values(&self) -> bool {
        self.rule.iter().any(|it| it.expression.reads(EXCEPTED))
    }

    fn check_together(&self, decoder: &mut Decoder) {
        if self.kinds.is_empty() {
            decoder.error_at("kinds", "list at least one kind, such as \"Pod\"");
        }
        if self.rule.is_empty() {
            decoder.error_at("rule", "a policy needs at least one `rule` block");
        }
        // A rule that fails on an object refuses it.
        for (index, PolicyRule { expression, .. }) in self.rule.iter().enumerate() {
            let reads = |name| expression.reads(name) && !expression.tests_the_kind();
            let without_pods = self.kinds.iter().find(|kind| !kind.may_have_pods());
            if let Some(kind) = without_pods.filter(|_| reads("variables.pod")) {
                let message = format!(
                    "rule[{index}] reads `variables.pod`, and a {kind} has no pods; give it a \
                     policy of its own, or test `object.kind` first"
                );
                decoder.error_at("kinds", message);
            }
            if self.covers_pods() && reads("object.spec") {
                let message = format!(
                    "with the kind Pod, `object` can also be a Deployment or another workload; in \
                     rule[{index}], read `variables.pod.spec`, or test `object.kind` first"
                );
                decoder.error_at("rule", message);
            }
            if expression.is_always_too_costly() {
                let message = format!(
                    "rule[{index}] takes more than {MAX_STEPS} steps, whatever the object holds; \
                     use shorter lists, and nest fewer loops"
                );
                decoder.error_unless_stored_at("rule", message);
            }
            if expression.as_str().contains("replicas") {
                let message = format!(
                    "rule[{index}] reads `replicas`, but `kubectl scale` and autoscalers go round \
                     a policy; cap `pods` in the quota as well"
                );
                decoder.warn_at("rule", message);
            }
        }
    }
}
