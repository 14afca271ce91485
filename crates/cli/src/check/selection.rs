//! Which rules a check judges by.

use anyhow::{Result, ensure};
use tenancy_core::admission::OTHER_RULES;
use tenancy_core::model::all_rules;
use tenancy_core::policy::{Policies, RULE_PREFIX};
use tenancy_core::words;

const GUARDRAILS: &str = "guardrails";
const POLICIES: &str = "policies";

/// The rules and the groups of rules that `--only` names. With none, all are selected.
pub struct Selection(Vec<String>);

impl Selection {
    pub fn new(only: Vec<String>) -> Self {
        Self(only)
    }

    /// Fails on a name that is no rule's, because a typo would pass everything.
    pub fn ensure_known(&self, policies: &Policies) -> Result<()> {
        let of_policies: Vec<_> = policies.rule_ids().collect();
        let known = || {
            let built_in = all_rules().into_iter().map(|rule| rule.id).chain(OTHER_RULES);
            built_in.chain([GUARDRAILS, POLICIES]).chain(of_policies.iter().map(String::as_str))
        };
        for name in &self.0 {
            ensure!(
                known().any(|id| id == name),
                "--only: there is no rule {name:?}{}",
                words::did_you_mean(name, known())
            );
        }
        Ok(())
    }

    pub fn has(&self, rule: &str) -> bool {
        let group = match rule {
            _ if rule.starts_with(RULE_PREFIX) => POLICIES,
            _ if OTHER_RULES.contains(&rule) => rule,
            _ => GUARDRAILS,
        };
        self.0.is_empty() || self.0.iter().any(|name| name == rule || name == group)
    }

    pub fn has_any_policy(&self) -> bool {
        self.has(RULE_PREFIX) || self.0.iter().any(|name| name.starts_with(RULE_PREFIX))
    }

    /// The selected rules that need a namespace's labels and limits.
    pub fn of_namespace(&self) -> impl Iterator<Item = &'static str> {
        OTHER_RULES.into_iter().filter(|rule| self.has(rule))
    }
}
