//! The rules that hold in one namespace, and their form as its labels and annotations.

use std::collections::{BTreeMap, BTreeSet};

use super::blocks::BY_DEFAULT;
use super::blocks::scheduling::DEFAULT_RULE;
use super::exceptions::Exceptions;
use super::rule::{Enforced, Enforcement, HoldsFor, Rule, Setting};
use super::target::Target;
use crate::object::Object;
use crate::problem::Invalid;
use crate::{keys, words};

static UNSET: Setting =
    Setting { list: BTreeSet::new(), pattern: None, is_pattern_inherited: false };

/// Who writes an object. Only the rules that are on by default tell the two apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    /// Anyone whom the protection policy holds for.
    Member,
    /// The platform, a privileged user, or one of Kubernetes' controllers.
    Platform,
}

/// All that the API server holds the objects in a namespace to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub tenant: String,
    pub workspace: Option<String>,
    pub enforcement: Enforcement,
    pub exceptions: Exceptions,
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
        Self {
            tenant: tenant.to_owned(),
            workspace: None,
            enforcement,
            exceptions: Exceptions::default(),
            settings,
        }
    }

    /// The `known` rules that a live `namespace` carries, or `None` if it is no tenant's.
    pub(crate) fn read(
        namespace: &Object,
        known: Vec<&'static Rule>,
    ) -> Result<Option<Self>, Invalid> {
        let Some(tenant) = namespace.label(keys::TENANT) else { return Ok(None) };
        let mut settings = Vec::new();
        for rule in known.into_iter().filter(|rule| rule.stands_in_for().is_none()) {
            let list = namespace.annotation(&rule.annotation());
            let pattern = rule.pattern_annotation.and_then(|key| namespace.annotation(key));
            let setting = Setting {
                pattern: pattern.map(str::parse).transpose()?,
                is_pattern_inherited: pattern.is_some()
                    && namespace.annotation(keys::INHERITS_HOST_PATTERN).is_some(),
                ..Setting::list(list.into_iter().flat_map(|list| list.split(',')))
            };
            settings.push((rule, setting));
        }
        // The policies deny unless the label says otherwise.
        let enforcement = namespace.label(keys::ENFORCEMENT).and_then(|label| label.parse().ok());
        Ok(Some(Self {
            workspace: namespace.label(keys::WORKSPACE).map(String::from),
            exceptions: Exceptions::from_annotation(
                namespace.annotation(keys::EXCEPTIONS).unwrap_or_default(),
            )?,
            ..Self::new(tenant, enforcement.unwrap_or(Enforcement::Deny), settings)
        }))
    }

    /// These rules, with other `exceptions`.
    pub fn with_exceptions(&self, exceptions: Exceptions) -> Self {
        Self { exceptions, ..self.clone() }
    }

    /// The labels that the policies and their bindings read.
    pub fn labels(&self) -> impl Iterator<Item = (String, String)> {
        let fills_in = self.fills_node_selector().then_some((keys::FILLS_NODE_SELECTOR, "true"));
        let workspace = self.workspace.as_deref().map(|name| (keys::WORKSPACE, name));
        let labels = [(keys::ENFORCEMENT, self.enforcement.as_str())]
            .into_iter()
            .chain(fills_in)
            .chain(workspace);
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
        self.settings.get(rule.stands_in_for().unwrap_or(rule)).unwrap_or(&UNSET)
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
            if setting.is_pattern_inherited {
                annotations.insert(keys::INHERITS_HOST_PATTERN.to_owned(), true.to_string());
            }
        }
        annotations
            .extend(self.exceptions.annotation().map(|it| (keys::EXCEPTIONS.to_owned(), it)));
        annotations
    }

    /// The rules that are set, in the order in which the API server tries them.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Rule, &Setting)> {
        self.settings.iter().map(|(rule, setting)| (*rule, setting))
    }

    /// The rules that hold for the objects of `target` that `writer` writes, whether they are set
    /// or not.
    pub fn for_target(
        &self,
        target: Target,
        writer: Writer,
    ) -> impl Iterator<Item = (&'static Rule, &Setting)> {
        let all: BTreeSet<_> = self.settings.keys().chain(BY_DEFAULT).copied().collect();
        all.into_iter()
            .filter(move |it| it.targets.contains(&target) && self.holds(it, writer))
            .map(|rule| (rule, self.setting_of(rule)))
    }

    /// Whether `rule`, which is set or is on by default, judges what `writer` writes.
    fn holds(&self, rule: &Rule, writer: Writer) -> bool {
        let is_member = writer == Writer::Member;
        match rule.holds_for() {
            None | Some(HoldsFor::Everyone) => true,
            Some(HoldsFor::Members) => is_member,
            Some(HoldsFor::MembersOrAllWith(other)) => {
                is_member || self.settings.contains_key(other)
            }
            Some(HoldsFor::MembersInPlaceOf(stricter)) => {
                let denies = self.enforcement == Enforcement::Deny;
                let is_own = self.settings.get(stricter).is_some_and(|it| !it.is_pattern_inherited);
                is_member && !(denies && is_own)
            }
        }
    }

    /// The rules by which these admit something that the `earlier` ones deny.
    pub fn looser_than(&self, earlier: &Self) -> Vec<&'static Rule> {
        let is_looser = |rule: &&'static Rule| {
            let (before, after) = (earlier.setting_of(rule), self.setting_of(rule));
            let is_lifted = !before.is_off() && self.enforcement_of(rule) != Enforcement::Deny;
            earlier.enforcement_of(rule) == Enforcement::Deny
                && (is_lifted || rule.admits_more(before, after))
        };
        let all: BTreeSet<_> =
            self.settings.keys().chain(earlier.settings.keys()).copied().collect();
        all.into_iter().filter(is_looser).collect()
    }

    /// Whether `value` needs no exception to `rule`, or to any rule that holds in its place.
    pub fn admit_anyway(&self, rule: &Rule, value: &str) -> bool {
        let setting = self.setting_of(rule);
        let is_on = !setting.is_off() || BY_DEFAULT.iter().any(|it| it.family() == rule.family());
        !is_on || (!setting.is_pattern_inherited && (rule.admits)(setting, &rule.sample_of(value)))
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
