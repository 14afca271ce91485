//! The hosts and taints that tenants and workspaces have reserved by listing them. A tenant that has
//! no rule of its own for hosts, or for tolerations, is kept from those of the others.

use std::collections::{BTreeMap, BTreeSet};

use super::blocks::hosts::{HOST_RULE, PATTERN_ANNOTATION};
use super::blocks::scheduling::{ANY_TAINT, TOLERATION_RULE};
use super::rules::Rules;
use crate::keys;
use crate::pattern::Pattern;

/// What the keys of [`Reservations::names`] start with.
const HOST: &str = "host:";
const TAINT: &str = "taint:";

/// An expression that matches this host names no domain of its own, and so reserves nothing.
const UNRELATED_HOST: &str = "any.invalid";

/// What the name of a holder starts with if it is a workspace. Any other is a tenant's name.
const WORKSPACE: &str = "Workspace/";

/// For each name or expression, those that have reserved it.
pub type Holders = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reservations {
    /// The listed hosts, the wildcards that cover any of them, and the taints of node pools.
    names: Holders,
    /// Regular expressions for hosts.
    patterns: Holders,
    compiled: BTreeMap<String, Pattern>,
    is_everything: bool,
}

impl Reservations {
    /// Reservations of every host and taint. A verdict that they change depends on the real ones.
    pub fn of_everything() -> Self {
        Self { is_everything: true, ..Self::default() }
    }

    /// The reservations with these [`parts`](Self::parts), without any expression that is invalid.
    pub fn from_parts([names, patterns]: [Holders; 2]) -> Self {
        let mut reservations = Self { names, ..Self::default() };
        for (pattern, tenants) in patterns {
            reservations.add_pattern(&pattern, tenants);
        }
        reservations
    }

    /// The values of the CEL variables `names` and `patterns`.
    pub fn parts(&self) -> [&Holders; 2] {
        [&self.names, &self.patterns]
    }

    /// Adds what a tenant reserves by `rules`.
    pub fn add(&mut self, rules: &Rules) {
        let tenant = || [rules.tenant.clone()];
        let hosts = rules.setting_of(&HOST_RULE);
        for host in hosts.list.iter().filter(|host| !host.is_empty()) {
            let wildcards = host.match_indices('.').map(|(dot, _)| format!("*{}", &host[dot..]));
            for name in wildcards.chain([host.clone()]) {
                self.names.entry(format!("{HOST}{name}")).or_default().extend(tenant());
            }
            if let Some(domain) = host.strip_prefix('*') {
                self.add_pattern(&format!("{}$", domain.replace('.', "[.]")), tenant());
            }
        }
        if let Some(pattern) = hosts.pattern.as_ref().filter(|it| !it.matches(UNRELATED_HOST)) {
            self.add_pattern(pattern.as_str(), tenant());
        }
        // Without a node selector the tenant has no pool, and only tolerates what others may too.
        if rules.has_node_selector() {
            let taints = rules.setting_of(&TOLERATION_RULE).list.iter();
            for taint in taints.filter(|it| !["", ANY_TAINT].contains(&it.as_str())) {
                self.names.entry(format!("{TAINT}{taint}")).or_default().extend(tenant());
            }
        }
    }

    fn add_pattern(&mut self, text: &str, tenants: impl IntoIterator<Item = String>) {
        if !self.compiled.contains_key(text) {
            let Ok(pattern) = text.parse() else { return };
            self.compiled.insert(text.to_owned(), pattern);
        }
        self.patterns.entry(text.to_owned()).or_default().extend(tenants);
    }

    /// Adds all that is reserved in `more`.
    pub fn extend(&mut self, more: &Self) {
        for (holders, more) in [&mut self.names, &mut self.patterns].into_iter().zip(more.parts()) {
            for (key, tenants) in more {
                holders.entry(key.clone()).or_default().extend(tenants.iter().cloned());
            }
        }
        self.compiled.extend(more.compiled.clone());
    }

    /// Replaces all that `tenant` reserves by its `own` reservations.
    pub fn replace(&mut self, tenant: &str, own: &Self) {
        for tenants in self.names.values_mut().chain(self.patterns.values_mut()) {
            tenants.remove(tenant);
        }
        self.extend(own);
    }

    /// Whether it has the taint of a node pool that `other` lacks.
    pub fn has_taint_beyond(&self, other: &Self) -> bool {
        self.names.keys().any(|key| key.starts_with(TAINT) && !other.names.contains_key(key))
    }

    /// Whether `tenant` has the same reservations here as in `other`.
    pub fn agree_on(&self, tenant: &str, other: &Self) -> bool {
        let mut pairs = self.parts().into_iter().zip(other.parts());
        pairs.all(|(own, others)| held_by(own, tenant).eq(held_by(others, tenant)))
    }

    /// Whether `host`, which may be a wildcard, overlaps with one that others have reserved. An
    /// expression that the `rules` have too reserves nothing against them.
    pub(super) fn keep_host_from(&self, rules: &Rules, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        let example = host.replace('*', "x");
        let own = rules.setting_of(&HOST_RULE).pattern.as_ref();
        let matches = |(text, pattern): (&String, &Pattern)| {
            own != Some(pattern)
                && has_another(&self.patterns, text, rules)
                && pattern.matches(&example)
        };
        self.keep_name_from(rules, HOST, &host)
            || (!host.is_empty() && self.compiled.iter().any(matches))
    }

    /// Whether `taint` is that of a node pool of others.
    pub(super) fn keep_taint_from(&self, rules: &Rules, taint: &str) -> bool {
        self.keep_name_from(rules, TAINT, taint)
    }

    fn keep_name_from(&self, rules: &Rules, prefix: &str, name: &str) -> bool {
        (self.is_everything && !name.is_empty())
            || has_another(&self.names, &format!("{prefix}{name}"), rules)
    }
}

impl FromIterator<Self> for Reservations {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.extend(&part));
        all
    }
}

fn held_by<'a>(holders: &'a Holders, tenant: &'a str) -> impl Iterator<Item = &'a String> {
    holders.iter().filter(move |(_, tenants)| tenants.contains(tenant)).map(|(key, _)| key)
}

fn has_another(holders: &Holders, key: &str, rules: &Rules) -> bool {
    let workspace = rules.workspace.as_deref();
    let is_own = |it: &String| {
        *it == rules.tenant || (workspace.is_some() && it.strip_prefix(WORKSPACE) == workspace)
    };
    holders.get(key).is_some_and(|holders| !holders.iter().all(is_own))
}

/// CEL for whether the holder `t` is neither the namespace's tenant nor its workspace.
fn is_another_cel() -> String {
    format!(
        "t != variables.tenant && t != '{WORKSPACE}' + namespaceObject.metadata.labels[?'{}'].orValue('')",
        keys::WORKSPACE
    )
}

/// CEL for [`Reservations::keep_host_from`], for the host `h`. Each of the two variables is a list
/// of maps.
pub(super) fn keep_host_cel() -> String {
    format!(
        "{} || (h != '' && [h.lowerAscii().replace('*', 'x')].exists(e, variables.patterns.exists(m, \
         m.exists(p, e.matches(p) && p != variables.rules[?'{PATTERN_ANNOTATION}'].orValue('') && \
         m[p].exists(t, {})))))",
        has_another_cel(&format!("'{HOST}' + h.lowerAscii()")),
        is_another_cel()
    )
}

/// CEL for [`Reservations::keep_taint_from`], for the taint `k`.
pub(super) fn keep_taint_cel() -> String {
    has_another_cel(&format!("'{TAINT}' + k"))
}

fn has_another_cel(key: &str) -> String {
    format!("variables.names.exists(m, m[?({key})].orValue([]).exists(t, {}))", is_another_cel())
}
