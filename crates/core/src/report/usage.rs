//! How much of a quota is used, and how the quotas compare with the nodes.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;

use serde_json::{Value, json};

use crate::admission::Leftovers;
use crate::k8s::{ResourceList, ResourceQuota, resource_list};
use crate::model::ResourceName;
use crate::object::Object;
use crate::quantity::{Milli, Quantity};
use crate::words;

/// How much of each resource is used, and how much may be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used: ResourceList,
    pub hard: ResourceList,
    /// Whether scopes confine it to some of the pods.
    pub is_scoped: bool,
}

impl Usage {
    pub fn of_quota(quota: &Object) -> Self {
        let ResourceQuota { used, hard, scopes, .. } = quota.into();
        Self { used, hard, is_scoped: !scopes.is_empty() }
    }

    pub fn add(&mut self, other: &Self) {
        add(&mut self.used, &other.used);
        add(&mut self.hard, &other.hard);
        self.is_scoped |= other.is_scoped;
    }

    /// Adds what `leftovers` use of the resources that this caps, and returns that. They have no quota.
    pub fn add_leftovers(&mut self, leftovers: &Leftovers) -> Self {
        let mut left = Self::default();
        for resource in self.hard.keys() {
            left.used.insert(resource.clone(), Quantity::from_milli(leftovers.use_of(resource)));
            left.hard.insert(resource.clone(), Quantity::from_milli(0));
        }
        self.add(&left);
        left
    }

    /// The cap on `resource`, however the quota spells that, in thousandths.
    pub fn hard_of(&self, resource: &ResourceName) -> Option<Milli> {
        find(&self.hard, resource)
    }

    /// The use of `resource` in thousandths, if the quota counts all of it.
    pub fn used_of(&self, resource: &ResourceName) -> Option<Milli> {
        find(&self.used, resource).filter(|_| !self.is_scoped)
    }

    /// How much of its cap on `resource` is used, unless that is not known or the cap is zero.
    pub fn percent(&self, resource: &str) -> Option<u128> {
        self.used.get(resource)?.percent_of(self.hard.get(resource)?)
    }

    /// `fields`, and `used` and `hard`.
    pub fn to_json(&self, mut fields: Value) -> Value {
        for (field, amounts) in [("used", &self.used), ("hard", &self.hard)] {
            fields[field] =
                amounts.iter().map(|(name, it)| (name, json!(it.to_string()))).collect();
        }
        fields
    }
}

impl<'a> Sum<&'a Self> for Usage {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.add(part));
        sum
    }
}

/// Such as `pods 3/50, requests.cpu 1/8`.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = |name| self.used.get(name).map_or_else(|| "?".to_owned(), ToString::to_string);
        let each = self.hard.iter().map(|(name, hard)| format!("{name} {}/{hard}", used(name)));
        f.write_str(&words::join(each, ", "))
    }
}

/// One resource that nodes have, against the quotas on requests for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// As the nodes name it.
    pub resource: String,
    pub allocatable: Quantity,
    /// The sum of the quotas.
    pub reserved: Quantity,
    /// How many namespaces have no cap on it.
    pub uncapped: usize,
}

impl Capacity {
    /// For CPU, memory and pods, and for whatever else both a node and one of the `namespaces` name.
    /// A cordoned node does not count.
    pub fn of_nodes(nodes: impl IntoIterator<Item = Object>, namespaces: &[&Usage]) -> Vec<Self> {
        const ALWAYS: [&str; 3] = ["cpu", "memory", "pods"];
        let mut allocatable =
            BTreeMap::from(ALWAYS.map(|it| (it.to_owned(), Quantity::from_milli(0))));
        for node in nodes.into_iter().filter(|it| it["spec"]["unschedulable"] != true) {
            add(&mut allocatable, &resource_list(&node["status"]["allocatable"]));
        }
        let capacity = |(resource, allocatable): (String, Quantity)| {
            let name = resource.parse().ok()?;
            let caps: Vec<_> = namespaces.iter().filter_map(|it| it.hard_of(&name)).collect();
            (!caps.is_empty() || ALWAYS.contains(&resource.as_str())).then(|| Self {
                resource,
                allocatable,
                reserved: Quantity::from_milli(caps.iter().sum()),
                uncapped: namespaces.len() - caps.len(),
            })
        };
        allocatable.into_iter().filter_map(capacity).collect()
    }

    /// How much of the nodes the quotas add up to, unless the nodes have none.
    pub fn percent(&self) -> Option<u128> {
        self.reserved.percent_of(&self.allocatable)
    }
}

fn add(sums: &mut ResourceList, more: &ResourceList) {
    for (resource, amount) in more {
        let sum = sums.get(resource).map_or(0, Quantity::milli) + amount.milli();
        sums.insert(resource.clone(), Quantity::from_milli(sum));
    }
}

/// A quota can have both `cpu` and `requests.cpu`, and then the lower holds.
fn find(amounts: &ResourceList, resource: &ResourceName) -> Option<Milli> {
    let wanted = resource.in_quota();
    let is_wanted =
        |name: &str| name.parse::<ResourceName>().is_ok_and(|it| it.in_quota() == wanted);
    amounts.iter().filter(|(name, _)| is_wanted(name)).map(|(_, amount)| amount.milli()).min()
}
