//! The rules that hold in one namespace, and their form as its labels and annotations.

use std::collections::{BTreeMap, BTreeSet};

use super::blocks::gateways::PARENT_RULE;
use super::blocks::scheduling::DEFAULT_RULE;
use super::blocks::services::EXTERNAL_IP_RULE;
use super::rule::{Enforced, Enforcement, Rule, Setting};
use super::target::Target;
use crate::object::Object;
use crate::problem::Invalid;
use crate::{keys, words};

static UNSET: Setting = Setting { list: BTreeSet::new(), pattern: None };

/// All that the API server holds the objects in a namespace to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub tenant: String,
    pub enforcement: Enforcement,
    /// Only the rules that are on.
    settings: BTreeMap<&'static Rule, Setting>,
}

impl Rules {
    /// Of two settings for one rule that are both on, the later wins.
    pub(crate) fn new(
        tenant: &str,
        enforcement: Enforcement,
        settings: impl IntoIterator<Item = (&'static Rule, Setting)>,
    ) -> Self {
        let settings = settings.into_iter().filter(|(_, setting)| !setting.is_off()).collect();
        Self { tenant: tenant.to_owned(), enforcement, settings }
    }

    /// Those of the `known` rules that a live `namespace` carries, or `None` if it is no tenant's.
    pub(crate) fn read(
        namespace: &Object,
        known: Vec<&'static Rule>,
    ) -> Result<Option<Self>, Invalid> {
        let Some(tenant) = namespace.label(keys::TENANT) else { return Ok(None) };
        let mut settings = Vec::new();
        for rule in known {
            let list = namespace.annotation(&rule.annotation());
            let pattern = rule.pattern_annotation.and_then(|key| namespace.annotation(key));
            let setting = Setting {
                pattern: pattern.map(str::parse).transpose()?,
                ..Setting::list(list.into_iter().flat_map(|list| list.split(',')))
            };
            settings.push((rule, setting));
        }
        // The policies deny unless the label says otherwise.
        let enforcement = namespace.label(keys::ENFORCEMENT).and_then(|label| label.parse().ok());
        Ok(Some(Self::new(tenant, enforcement.unwrap_or(Enforcement::Deny), settings)))
    }

    /// The labels by which the bindings of the policies pick a namespace.
    pub fn labels(&self) -> impl Iterator<Item = (String, String)> {
        let fills_in = self.fills_node_selector().then_some((keys::FILLS_NODE_SELECTOR, "true"));
        let labels = [(keys::ENFORCEMENT, self.enforcement.as_str())].into_iter().chain(fills_in);
        labels.map(|(key, value)| (key.to_owned(), value.to_owned()))
    }

    /// Whether pods are to get a default node selector, if the cluster can do that. Rules that are
    /// only being tried out must not move any pod.
    pub fn fills_node_selector(&self) -> bool {
        self.enforcement == Enforcement::Deny && self.has_node_selector()
    }

    pub fn has_node_selector(&self) -> bool {
        self.settings.contains_key(&DEFAULT_RULE)
    }

    pub(super) fn setting_of(&self, rule: &Rule) -> &Setting {
        self.settings.get(rule).unwrap_or(&UNSET)
    }

    /// The annotations from which the policies read these rules. They are written together with
    /// the namespace, so that it never exists without its rules.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        let mut annotations = BTreeMap::new();
        for (rule, setting) in self.iter() {
            if !setting.list.is_empty() {
                annotations.insert(rule.annotation(), words::join(&setting.list, ","));
            }
            if let (Some(key), Some(pattern)) = (rule.pattern_annotation, &setting.pattern) {
                annotations.insert(key.to_owned(), pattern.to_string());
            }
        }
        annotations
    }

    /// The rules that are set, in the order in which the API server tries them.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Rule, &Setting)> {
        self.settings.iter().map(|(rule, setting)| (*rule, setting))
    }

    /// The rules that hold for a member's objects of `target`, whether they are set or not.
    pub fn for_target(&self, target: Target) -> impl Iterator<Item = (&'static Rule, &Setting)> {
        let is_judged = !target.needs_gateways_block() || self.has_gateways_block();
        let unset = [&EXTERNAL_IP_RULE].into_iter().filter(|it| !self.settings.contains_key(it));
        (self.iter().chain(unset.map(|rule| (rule, &UNSET))))
            .filter(move |(rule, _)| is_judged && rule.targets.contains(&target))
    }

    pub fn has_gateways_block(&self) -> bool {
        self.settings.contains_key(&PARENT_RULE)
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty()
    }

    /// What the API server does to an object that breaks `rule`.
    pub fn enforcement_of(&self, rule: &Rule) -> Enforcement {
        match rule.enforced {
            Enforced::AsConfigured => self.enforcement,
            Enforced::Always { .. } | Enforced::ByDefault { .. } => Enforcement::Deny,
        }
    }
}
