//! Tells from a resource's own arguments whether a change of them takes access away.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::exceptions::keeps;
use super::overlap::Next;
use crate::diff::departed;
use crate::keys;
use crate::manifest::Manifest;
use crate::model::{
    Arguments, Binding, IntegrationConfig, PlatformBinding, Quota, Spec, Subject, Template,
    TemplateBlock, TemplateInstance, Tenant, Workspace,
};
use crate::names::SubjectName;
use crate::object::{Kind, elements, entries, group_of};
use crate::record::{HeldNamespaces, NamesByTemplate, Record, Withdrawal};
use crate::resolve::{Grant, Grantee, Inherited, Levels, SharedRecords, resolve};
use crate::time::{Deadline, Timestamp};
use crate::words;

/// What a change of some arguments takes away.
#[derive(Default)]
pub struct Taken {
    /// Each loss that is certain, in words.
    losses: BTreeSet<String>,
    /// Whether other records may turn the change into a loss.
    is_possible: bool,
}

impl Taken {
    fn certain(loss: String) -> Self {
        Self { losses: [loss].into(), is_possible: true }
    }
}

/// A resource whose arguments may give access.
pub trait GivesAccess: Spec {
    /// Whether a withdrawal has the next spec.
    const NOTES_SPEC: bool = true;

    /// What is taken away if these arguments become `next`, or are destroyed.
    fn taken_by(&self, _next: Option<&Self>, _held: &HeldNamespaces, _now: Timestamp) -> Taken {
        Taken::default()
    }

    /// The texts that it gives to templates, and that may be the names of subjects.
    fn names(&self) -> NamesByTemplate {
        NamesByTemplate::new()
    }

    /// The templates whose bindings or roles may give less once these arguments are `next`, in a way
    /// that only rendering shows.
    fn templates_changed_by(&self, _next: &Self) -> BTreeSet<String> {
        BTreeSet::new()
    }
}

/// The withdrawal that an apply has to note first, if any. The resource is to have the `next`
/// document, or to be destroyed. Terraform's state has it as `prior`, and the cluster as `stored`.
pub fn between<S: GivesAccess>(
    prior: &S,
    stored: Option<&Record>,
    next: Option<(&S, &Value)>,
    now: Timestamp,
) -> Option<Withdrawal> {
    let (next, document) = next.unzip();
    let none_held = HeldNamespaces::new();
    let held = stored.map_or(&none_held, |record| &record.status.namespaces);
    let noted = stored.and_then(|record| record.status.withdrawal.as_ref());
    let recorded = stored.and_then(|record| record.spec::<S>().ok());

    let mut taken = Taken { is_possible: noted.is_some(), ..Taken::default() };
    let mut unnamed = noted.map(|it| it.unnamed.clone()).unwrap_or_default();
    for before in [prior].into_iter().chain(&recorded) {
        let Taken { losses, is_possible } = before.taken_by(next, held, now);
        taken.losses.extend(losses);
        taken.is_possible |= is_possible;
        add_names(&mut unnamed, before.names());
    }
    remove_names(&mut unnamed, &next.map(S::names).unwrap_or_default());

    let spec = document.filter(|_| S::NOTES_SPEC).map(|document| {
        let mut record = Record::new(prior.record_id());
        record.set_document::<S>(document);
        record.stored()["spec"].clone()
    });
    (taken.is_possible || !taken.losses.is_empty() || !unnamed.is_empty()).then(|| Withdrawal {
        summary: words::list(taken.losses),
        spec,
        unnamed,
    })
}

pub(super) fn add_names(names: &mut NamesByTemplate, more: NamesByTemplate) {
    for (template, more) in more {
        names.entry(template).or_default().extend(more);
    }
}

pub(super) fn remove_names(names: &mut NamesByTemplate, given: &NamesByTemplate) {
    names.retain(|template, names| {
        names.retain(|name| given.get(template).is_none_or(|given| !given.contains(name)));
        !names.is_empty()
    });
}

impl GivesAccess for Quota {}

impl GivesAccess for Tenant {
    fn taken_by(&self, next: Option<&Self>, held: &HeldNamespaces, now: Timestamp) -> Taken {
        let Some(next) = next else {
            return Taken::certain(format!("all access to tenant {}", self.name));
        };
        if self == next {
            return Taken::default();
        }
        let [old, new] = [self, next].map(|it| SharedRecords::inheriting(it, Inherited::default()));
        let (before, after) = (resolve(self, &old, held, now), resolve(next, &new, held, now));
        let mut subjects = departed(&before.members, &after.members);
        let mut taken = Taken::default();
        for (name, was) in &before.namespaces {
            let Some(is) = after.namespaces.get(name) else {
                taken.losses.insert(format!("all access to {name}"));
                continue;
            };
            let (old_labels, new_labels) = (&was.metadata.labels, &is.metadata.labels);
            if new_labels.contains_key(keys::CORDONED) && !old_labels.contains_key(keys::CORDONED) {
                taken.losses.insert(format!("writes to {name}"));
            }
            // These name its workspace, and selectors pick roles, bindings and templates by them.
            taken.is_possible |= old_labels != new_labels;
            let (had, has) = (&was.rules.exceptions, &is.rules.exceptions);
            let ended = had.in_force(Some(now)).filter(|it| !keeps(has, it));
            taken.losses.extend(ended.map(|it| format!("the exception {}", it.name)));
            let had = &was.isolation.connections;
            let left = Next { isolation: &is.isolation, is_whole: false }.left_of(had);
            for grant in had.iter().filter(|it| !left.contains(it)) {
                let block = grant.direction.block();
                let loss = grant.connection.as_ref().map(|it| format!("the {block} traffic {it}"));
                taken.losses.extend(loss);
            }
            subjects.extend(was.grants.iter().flat_map(|grant| losers(grant, &is.grants)));
        }
        taken.losses.extend(subjects.iter().map(ToString::to_string));
        let networks = |tenant: &Self| -> Vec<_> {
            old.levels(tenant).in_each_environment().map(Levels::network).collect()
        };
        taken.is_possible |= self.argocd != next.argocd
            || networks(self) != networks(next)
            || self.namespaces.data != next.namespaces.data
            || self.namespaces.self_service != next.namespaces.self_service
            || self.template.iter().any(|old| {
                !next
                    .template
                    .iter()
                    .any(|new| new.name == old.name && new.selector == old.selector)
            });
        taken
    }

    fn names(&self) -> NamesByTemplate {
        let mut names = NamesByTemplate::new();
        for block in &self.template {
            add_names(&mut names, given(&block.name, &block.parameters));
        }
        names
    }

    fn templates_changed_by(&self, next: &Self) -> BTreeSet<String> {
        // The state has no write-only value to compare, and its version stands for it.
        let is_same = |old: &TemplateBlock, new: &TemplateBlock| {
            let mut new = new.clone();
            if new.sensitive_parameters_wo_version.is_some() {
                new.sensitive_parameters.clone_from(&old.sensitive_parameters);
            }
            *old == new
        };
        let changed =
            self.template.iter().filter(|old| !next.template.iter().any(|new| is_same(old, new)));
        changed.map(|block| block.name.to_string()).collect()
    }
}

/// The subjects of `grant` to whom `next` gives less, or the same for a shorter time.
fn losers(grant: &Grant, next: &[Grant]) -> impl Iterator<Item = Subject> {
    let lasts = |other: &&Grant| earlier(grant.expires, other.expires) == grant.expires;
    let equal: Vec<_> = next.iter().filter(lasts).filter(|it| stands_for(it, grant)).collect();
    let is_lost = move |subject: &&Subject| !equal.iter().any(|it| it.subjects.contains(subject));
    grant.subjects.iter().filter(is_lost).cloned()
}

/// The earlier of two ends, where `None` is no end.
pub(super) fn earlier(one: Option<Deadline>, other: Option<Deadline>) -> Option<Deadline> {
    one.into_iter().chain(other).min()
}

/// Whether the tenant, by `declared`, still gives what it gave by `grant`. Which ClusterRoles a member
/// or the deployer gets is the integration config's word.
pub(super) fn stands_for(declared: &Grant, grant: &Grant) -> bool {
    match (&declared.grantee, &grant.grantee) {
        // Whoever is promoted keeps the lower role until they have the higher.
        (Grantee::Members(role), Grantee::Members(had)) => role <= had,
        (Grantee::Deployer, Grantee::Deployer) => true,
        (grantee, had) => grantee == had && declared.role == grant.role,
    }
}

/// What is taken away if the `binding` blocks of the platform or of a workspace become the `next`.
fn by_bindings(blocks: &[PlatformBinding], next: &[PlatformBinding], now: Timestamp) -> Taken {
    let mut taken = Taken::default();
    for old in blocks.iter().filter(|old| !old.binding.has_expired(now)) {
        let Binding { name, subjects, expires, .. } = &*old.binding;
        let lasts = |new: &Binding| earlier(*expires, new.expires) == *expires;
        let same = next.iter().find(|new| {
            new.binding.name == *name
                && new.selector == old.selector
                && new.binding.role_refs().is_superset(&old.binding.role_refs())
                && lasts(&new.binding)
        });
        let staying: BTreeSet<_> =
            same.iter().flat_map(|new| new.binding.subjects.subjects()).collect();
        let lost = subjects.subjects().filter(|subject| !staying.contains(subject));
        taken.losses.extend(lost.map(|subject| subject.to_string()));
    }
    taken
}

impl GivesAccess for Workspace {
    fn taken_by(&self, next: Option<&Self>, _: &HeldNamespaces, now: Timestamp) -> Taken {
        let differs = |next: &Self| self.metadata != next.metadata || self.network != next.network;
        let taken = by_bindings(&self.binding, next.map_or(&[], |it| &it.binding), now);
        Taken { is_possible: next.is_some_and(differs), ..taken }
    }
}

impl GivesAccess for IntegrationConfig {
    fn taken_by(&self, next: Option<&Self>, _: &HeldNamespaces, now: Timestamp) -> Taken {
        let mut taken = by_bindings(&self.binding, next.map_or(&[], |it| &it.binding), now);
        if let Some(next) = next {
            if self.tenant_roles != next.tenant_roles {
                taken.losses.insert("the ClusterRoles that `tenant_roles` no longer names".into());
            }
            taken.is_possible = self.metadata != next.metadata || self.network != next.network;
        }
        taken
    }
}

impl GivesAccess for TemplateInstance {
    fn taken_by(&self, next: Option<&Self>, _: &HeldNamespaces, _: Timestamp) -> Taken {
        let Some(next) = next else {
            return Taken::certain(format!("what the template {} grants", self.template));
        };
        let has_same_aim = (&next.template, &next.selector, &next.namespace)
            == (&self.template, &self.selector, &self.namespace);
        Taken { is_possible: !has_same_aim, ..Taken::default() }
    }

    fn names(&self) -> NamesByTemplate {
        given(&self.template, &self.parameters)
    }

    fn templates_changed_by(&self, next: &Self) -> BTreeSet<String> {
        // A record is read without its Secret, so whoever stores a new one has to tell of that.
        let next = Self { sensitive_parameters: self.sensitive_parameters.clone(), ..next.clone() };
        if *self == next { BTreeSet::new() } else { [self.template.to_string()].into() }
    }
}

impl GivesAccess for Template {
    const NOTES_SPEC: bool = false;

    fn names(&self) -> NamesByTemplate {
        let subjects = rbac_objects(self).flat_map(|binding| elements(&binding["subjects"]));
        let mut names: BTreeSet<_> =
            subjects.filter_map(|entry| entry["name"].as_str().map(String::from)).collect();
        self.parameter.iter().flat_map(|it| &it.value).for_each(|it| add_texts(it, &mut names));
        [(self.name.to_string(), names)].into()
    }

    fn templates_changed_by(&self, next: &Self) -> BTreeSet<String> {
        let defaults = |it: &Self| -> BTreeMap<_, _> {
            it.parameter
                .iter()
                .filter_map(|it| Some((it.name.clone(), it.value.clone()?)))
                .collect()
        };
        let new_defaults = defaults(next);
        let is_changed = !rbac_objects(self).eq(rbac_objects(next))
            || (&self.go_template, &self.helm) != (&next.go_template, &next.helm)
            || defaults(self).iter().any(|(name, value)| new_defaults.get(name) != Some(value));
        if is_changed { [self.name.to_string()].into() } else { BTreeSet::new() }
    }
}

/// The roles and the bindings among the plain manifests of `template`.
fn rbac_objects(template: &Template) -> impl Iterator<Item = &Value> {
    let objects = template.manifests.iter().flat_map(Manifest::objects);
    objects.filter(|it| it["apiVersion"].as_str().map(group_of) == Some(Kind::ROLE.group()))
}

/// The texts in the `arguments` for `template`.
fn given(template: &str, arguments: &Arguments) -> NamesByTemplate {
    let mut names = BTreeSet::new();
    for value in arguments.values() {
        add_texts(value, &mut names);
    }
    [(template.to_owned(), names)].into()
}

/// Adds the value of a parameter to `texts`, or each text in it if it is a list or a map in JSON.
fn add_texts(value: &str, texts: &mut BTreeSet<String>) {
    let parsed = value.parse::<Value>().ok().filter(|it| it.is_array() || it.is_object());
    let parsed = parsed.unwrap_or_else(|| value.into());
    let mut pending = vec![&parsed];
    while let Some(value) = pending.pop() {
        // A certificate or a script is no name, and would only make the record larger.
        texts.extend(
            value.as_str().filter(|it| it.parse::<SubjectName>().is_ok()).map(String::from),
        );
        pending.extend(elements(value).iter().chain(entries(value).map(|(_, it)| it)));
    }
}
