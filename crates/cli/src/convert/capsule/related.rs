//! The objects that Capsule keeps beside a Tenant: its namespaces, TenantOwners and GlobalResourceQuotas.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tenancy_core::model::Selector;
use tenancy_core::object::{elements, entries, group_of};

use super::GROUP;
use crate::convert::labels::CAPSULE_TENANT;
use crate::convert::source::is_blank;

/// The labels by which an object of Capsule's belongs to a tenant.
const TENANT_LABELS: [&str; 2] = [CAPSULE_TENANT, "projectcapsule.dev/tenant"];

#[derive(Default)]
pub struct Related {
    namespaces: BTreeMap<String, BTreeSet<String>>,
    owners: Vec<Value>,
    quotas: Vec<Value>,
    /// The Tenants, by name.
    tenants: BTreeMap<String, Value>,
}

impl Related {
    /// Notes `object` if it is of such a kind.
    pub fn note(&mut self, object: &Value) {
        let metadata = &object["metadata"];
        let Some(name) = metadata["name"].as_str() else { return };
        let is_capsules = |it: &Value| it["apiVersion"].as_str().map(group_of) == Some(GROUP);
        match object["kind"].as_str().unwrap_or_default() {
            "Namespace" => {
                let mut owners = elements(&metadata["ownerReferences"]).iter();
                let owner = owners.find(|it| it["kind"] == "Tenant" && is_capsules(it));
                let tenant =
                    owner.map_or(&metadata["labels"][CAPSULE_TENANT], |owner| &owner["name"]);
                if let Some(tenant) = tenant.as_str() {
                    self.namespaces.entry(tenant.to_owned()).or_default().insert(name.to_owned());
                }
            }
            _ if !is_capsules(object) => {}
            "Tenant" => drop(self.tenants.insert(name.to_owned(), object.clone())),
            "TenantOwner" => self.owners.push(object.clone()),
            "GlobalResourceQuota" => self.quotas.push(object.clone()),
            _ => {}
        }
    }

    pub(super) fn namespaces_of(&self, tenant: &str) -> impl Iterator<Item = &str> {
        self.namespaces.get(tenant).into_iter().flatten().map(String::as_str)
    }

    /// The specs of the TenantOwners that make someone an owner of `tenant`.
    pub(super) fn owners_of<'a>(&'a self, tenant: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.owners.iter().filter(move |it| owns(it, tenant)).map(|it| &it["spec"])
    }

    /// The `hard` amounts of the GlobalResourceQuotas that are for all namespaces of `tenant`, and for no others.
    pub(super) fn quotas_of<'a>(&'a self, tenant: &'a str) -> impl Iterator<Item = &'a Value> {
        let own = self.quotas.iter().filter(move |it| self.tenant_of(it) == Some(tenant));
        own.map(|it| &it["spec"]["quota"]["hard"])
    }

    /// Whether `object` becomes a part of some tenant.
    pub fn has_used(&self, object: &Value) -> bool {
        match object["kind"].as_str() {
            Some("TenantOwner") => self.tenants.values().any(|tenant| owns(object, tenant)),
            Some("GlobalResourceQuota") => self.tenant_of(object).is_some(),
            _ => false,
        }
    }

    /// The tenant whose one pool can stand for the GlobalResourceQuota `quota`.
    fn tenant_of<'a>(&self, quota: &'a Value) -> Option<&'a str> {
        let [selector] = elements(&quota["spec"]["namespaceSelectors"]) else { return None };
        let [(key, name)] = entries(&selector["matchLabels"]).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_plain = TENANT_LABELS.contains(&key.as_str())
            && is_blank(&selector["matchExpressions"])
            && super::parts::is_unscoped(&quota["spec"]["quota"]);
        name.as_str()
            .filter(|it| is_plain && self.tenants.get(*it).is_some_and(super::parts::may_be_pooled))
    }
}

/// Whether the TenantOwner `owner` is one of `tenant`.
fn owns(owner: &Value, tenant: &Value) -> bool {
    let labels = entries(&owner["metadata"]["labels"]);
    let labels: BTreeMap<_, _> =
        labels.filter_map(|(key, it)| Some((key.clone(), it.as_str()?.to_owned()))).collect();
    let mut selectors = elements(&tenant["spec"]["permissions"]["matchOwners"])
        .iter()
        .filter_map(Selector::of_kubernetes);
    labels.get(TENANT_LABELS[1]).is_some_and(|it| tenant["metadata"]["name"] == **it)
        || selectors.any(|it| it.matches(&labels))
}
