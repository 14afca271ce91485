//! Namespaces that pass straight from one tenant to another, by a rename or by `hand_over`.
//!
//! The giver's record consents, and the taker's apply does all the work while it holds both locks. The
//! write of the namespace's labels is the moment of the change. Until then the namespace is the giver's,
//! so there is no time at which it is nobody's.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::argocd;
use crate::keys;
use crate::model::{Spec, Tenant};
use crate::names::{NamespaceName, TenantName};
use crate::object::{Object, ObjectId, elements};
use crate::record::{Phase, Record, Status};
use crate::refusal::{Outcome, Refusal};
use crate::words;

/// A tenant from which another gets namespaces.
#[derive(Clone, Debug)]
pub struct Giver {
    pub name: TenantName,
    /// Whether it is the taker itself, under another name. Its record then ends with the taker's apply.
    pub is_renamed: bool,
    /// What its record says of its members, and of the namespaces that it gives.
    pub given: Status,
    /// The namespaces that stay with it.
    pub kept: BTreeSet<NamespaceName>,
}

impl Record {
    /// Whether `name` is the new name of this tenant. `status` is that of the record under that name. A rename
    /// that has not finished can be taken back, and then the old name is the new one.
    pub fn is_renamed_to(&self, name: &str, status: &Status) -> bool {
        let is_taken_back = status.renamed_to.as_deref() == Some(self.name())
            && matches!(self.status.phase, Phase::Creating | Phase::Deleting)
            && elements(&self.stored()["spec"]["previousNames"]).contains(&name.into());
        is_taken_back || self.status.renamed_to.as_deref() == Some(name)
    }
}

impl Giver {
    /// The tenant of `record`, if `taker` is its new name. `status` is that of the taker's record.
    pub fn by_rename(record: &Record, taker: &TenantName, status: &Status) -> Option<Self> {
        if !record.is_renamed_to(taker, status) {
            return None;
        }
        let name = record.name().parse().ok()?;
        let mut given = record.status.clone();
        given.inventory = &given.inventory - &named_after_it(record);
        Some(Self { name, is_renamed: true, given, kept: BTreeSet::new() })
    }

    /// The tenant of `record`, if it hands any of the `wanted` namespaces over to `taker`.
    pub fn by_hand_over(record: &Record, taker: &Tenant, wanted: &[&Object]) -> Option<Self> {
        let tenant: Tenant = record.spec().ok()?;
        let hand_overs = tenant.hand_overs();
        let is_given = |name: &str| {
            hand_overs.get(name).is_some_and(|it| taker.is_called(it))
                && wanted
                    .iter()
                    .any(|it| it.id.name == name && record.status.proves(&tenant.name, it))
        };
        let mut given = record.status.clone();
        given.keep_only(is_given);
        let is_inside = |id: &ObjectId| id.namespace.as_deref().is_some_and(is_given);
        given.inventory.retain(is_inside);
        given.seeded.retain(is_inside);
        given.started_jobs.retain(|job| is_inside(&job.id));
        let kept = record.status.namespaces.keys().filter(|it| !is_given(it)).cloned().collect();
        let name = tenant.name.clone();
        (!given.namespaces.is_empty()).then_some(Self { name, is_renamed: false, given, kept })
    }

    /// Whether it gives `namespace`, which has yet to get the taker's label.
    pub fn gives(&self, namespace: &Object) -> bool {
        namespace.label(keys::TENANT) == Some(&self.name)
            && self.given.proves(&self.name, namespace)
    }

    /// Adds what it gives to the `status` of the taker's record.
    pub fn add_to(&self, status: &mut Status) {
        let given = self.given.clone();
        for (name, held) in given.namespaces {
            status.namespaces.entry(name).or_insert(held);
        }
        status.inventory.extend(given.inventory);
        status.seeded.extend(given.seeded);
        status.started_jobs.extend(given.started_jobs);
        status.asleep.extend(given.asleep);
        if self.is_renamed {
            status.members.extend(given.members);
            status.former_owners.extend(given.former_owners);
            status.instances.extend(given.instances);
            if status.sleep_overrides.is_empty() {
                status.sleep_overrides = given.sleep_overrides;
            }
        }
    }
}

/// The objects that have the name of the tenant of `record`, and so end with a rename.
pub fn named_after_it(record: &Record) -> BTreeSet<ObjectId> {
    let status = &record.status;
    status
        .own_cluster_roles()
        .chain(argocd::recorded(record.name(), &status.inventory))
        .cloned()
        .collect()
}

/// Refuses the rename of `prior` to `next` unless that keeps every listed namespace. To forget `prefix` would
/// leave the team with empty namespaces, and shut it out of those that it works in.
pub fn check_rename(prior: &Tenant, next: &Tenant) -> Outcome {
    let (had, has, handed_over) = (prior.layout(), next.layout(), prior.hand_overs());
    let is_lost = |it: &&NamespaceName| !has.0.contains_key(*it) && !handed_over.contains_key(*it);
    let prefix = prior.prefix();
    let has_new_prefix = next.prefix() != prefix;
    let sandboxes = had.names(true).filter(|_| has_new_prefix && next.namespaces.sandboxes.enabled);
    let lost = words::list(had.names(false).chain(sandboxes).filter(is_lost));
    if lost.is_empty() {
        return Ok(());
    }
    let remedy = if has_new_prefix {
        format!("A namespace cannot be renamed, so set `prefix = \"{prefix}\"` in `namespaces`")
    } else {
        "Remove namespaces in an apply of their own".to_owned()
    };
    let cause = format!("would let go of {lost} as it is renamed to {}. {remedy}", next.name);
    Err(Refusal::inapplicable(&prior.record_id(), cause).into())
}

/// The `document` of `tenant`, for the same namespaces and members under another `name`. While a rename has
/// not finished, access is withdrawn under both names.
pub fn under_name(tenant: &Tenant, document: &Value, name: &TenantName) -> Option<(Tenant, Value)> {
    let mut namespaces = document["namespaces"].as_object().cloned().unwrap_or_default();
    namespaces.insert("prefix".into(), json!(tenant.prefix()));
    if let Some(Value::Object(takers)) = namespaces.get_mut("hand_over") {
        takers.retain(|_, taker| *taker != name.as_str());
    }
    let previous_names: Vec<_> = tenant.previous_names.iter().filter(|it| *it != name).collect();
    let mut document = document.clone();
    document["name"] = json!(name);
    document["previous_names"] = json!(previous_names);
    document["namespaces"] = namespaces.into();
    Some((Tenant::read(&document).ok()?, document))
}
