//! What tenants' namespaces cost in a month, at the platform's prices.
//!
//! What is *reserved* is a namespace's quota. What is *requested* is what its objects ask for now.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::admission::counted;
use crate::keys;
use crate::model::{Price, Prices, ResourceName};
use crate::names::QualifiedName;
use crate::object::{Kind, Object};
use crate::quantity::{Quantity, UNIT};
use crate::report::usage::Usage;
use crate::schema::choice;

choice! {
    /// What gets a line of its own.
    pub enum Level or Tenant {
        Workspace = "workspace",
        Tenant = "tenant",
        Environment = "environment",
        Namespace = "namespace",
    }
}

#[derive(Clone, Debug)]
pub enum Grouping {
    By(Level),
    /// The value of a label of namespaces, across tenants.
    ByLabel(QualifiedName),
}

impl Grouping {
    /// Each column of a line's key, with the label of namespaces that it comes from.
    pub fn columns(&self) -> Vec<(&'static str, &str)> {
        let tenant = ("tenant", keys::TENANT);
        match self {
            Self::By(Level::Workspace) => vec![("workspace", keys::WORKSPACE)],
            Self::By(Level::Tenant) => vec![tenant],
            Self::By(Level::Environment) => vec![tenant, ("environment", keys::ENVIRONMENT)],
            Self::By(Level::Namespace) => vec![tenant, ("namespace", keys::NAMESPACE_NAME)],
            Self::ByLabel(key) => vec![("label", key)],
        }
    }
}

/// Adds up the amounts of each namespace.
pub struct Meter {
    prices: Prices,
    grouping: Grouping,
    namespaces: BTreeMap<String, Metered>,
}

struct Metered {
    key: Vec<String>,
    quota: Usage,
    /// In thousandths, for the resources that the quota does not count.
    counted: BTreeMap<ResourceName, u128>,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub currency: String,
    /// By their keys, in which a missing label is empty.
    pub lines: BTreeMap<Vec<String>, Cost>,
    pub total: Cost,
}

/// The cost of some namespaces, for each resource that has a price.
#[derive(Clone, Debug, Default)]
pub struct Cost(pub BTreeMap<ResourceName, Item>);

#[derive(Clone, Debug)]
pub struct Item {
    /// Of a thousandth.
    price: f64,
    /// In thousandths.
    reserved: u128,
    requested: u128,
    /// Whether some namespace has no cap on it, so that it can use more than is reserved.
    pub is_uncapped: bool,
    /// Whether what some namespace requests of it is not known.
    pub is_unmeasured: bool,
}

impl Meter {
    pub fn new(prices: Prices, grouping: Grouping) -> Self {
        Self { prices, grouping, namespaces: BTreeMap::new() }
    }

    /// Takes in a tenant's `namespace`, with the provider's `quota` in it.
    pub fn add_namespace(&mut self, namespace: &Object, quota: Usage) {
        // Nothing can start in it. Its quota goes before it does, so it would count as uncapped.
        if namespace.is_terminating() {
            return;
        }
        let value = |(_, label)| namespace.label(label).unwrap_or_default().to_owned();
        let key = self.grouping.columns().into_iter().map(value).collect();
        self.namespaces
            .insert(namespace.id.name.clone(), Metered { key, quota, counted: BTreeMap::new() });
    }

    /// The kinds whose objects have to be added, because some quota does not count them.
    pub fn missing_kinds(&self) -> BTreeSet<Kind> {
        let is_uncounted = |resource: &&ResourceName| {
            self.namespaces.values().any(|it| it.quota.used_of(resource).is_none())
        };
        self.prices.monthly.keys().filter(is_uncounted).filter_map(kind_that_takes).collect()
    }

    /// Takes in an object of one of those kinds, in any namespace.
    pub fn add_object(&mut self, object: &Object) {
        let Some(namespace) =
            object.id.namespace.as_ref().and_then(|it| self.namespaces.get_mut(it))
        else {
            return;
        };
        for resource in self.prices.monthly.keys() {
            if kind_that_takes(resource).as_ref() == Some(&object.id.kind) {
                let sum = namespace.counted.entry(resource.clone()).or_default();
                *sum = sum.saturating_add(counted(object, &resource.in_quota()));
            }
        }
    }

    pub fn report(&self) -> Report {
        let mut lines = BTreeMap::<_, Cost>::new();
        let mut total = Cost::default();
        for Metered { key, quota, counted } in self.namespaces.values() {
            for (resource, Price(price)) in &self.prices.monthly {
                let reserved = quota.hard_of(resource);
                let requested = quota.used_of(resource).or_else(|| {
                    kind_that_takes(resource).map(|_| counted.get(resource).copied().unwrap_or(0))
                });
                let item = Item {
                    price: price
                        / as_float(if resource.in_quota().is_bytes() { UNIT << 30 } else { UNIT }),
                    reserved: reserved.unwrap_or(0),
                    requested: requested.unwrap_or(0),
                    is_uncapped: reserved.is_none(),
                    is_unmeasured: requested.is_none(),
                };
                lines.entry(key.clone()).or_default().add(resource, &item);
                total.add(resource, &item);
            }
        }
        Report { currency: self.prices.currency.to_string(), lines, total }
    }
}

/// The kind among [`PRICED`](crate::kinds::PRICED) whose objects take `resource`.
fn kind_that_takes(resource: &ResourceName) -> Option<Kind> {
    let name = resource.in_quota();
    if name.ends_with("requests.storage") || name.ends_with("persistentvolumeclaims") {
        Some(Kind::CLAIM)
    } else if name.starts_with("services") {
        Some(Kind::SERVICE)
    } else {
        (name.as_str() == "pods" || name.base() != name.as_str()).then_some(Kind::POD)
    }
}

impl Cost {
    fn add(&mut self, resource: &ResourceName, item: &Item) {
        let add = |sum: &mut Item| {
            sum.reserved = sum.reserved.saturating_add(item.reserved);
            sum.requested = sum.requested.saturating_add(item.requested);
            sum.is_uncapped |= item.is_uncapped;
            sum.is_unmeasured |= item.is_unmeasured;
        };
        self.0.entry(resource.clone()).and_modify(add).or_insert_with(|| item.clone());
    }

    pub fn reserved(&self) -> f64 {
        self.price_of(|it| it.reserved)
    }

    pub fn requested(&self) -> f64 {
        self.price_of(|it| it.requested)
    }

    /// To the cent.
    fn price_of(&self, amount: fn(&Item) -> u128) -> f64 {
        let sum = self.0.values().fold(0.0, |sum, it| sum + as_float(amount(it)) * it.price);
        (sum * 100.0).round() / 100.0
    }

    /// The resources that `picks` picks.
    pub fn resources(&self, picks: fn(&Item) -> bool) -> Vec<&str> {
        self.0.iter().filter(|(_, item)| picks(item)).map(|(name, _)| name.as_str()).collect()
    }

    pub fn to_json(&self) -> Value {
        let amounts = |(resource, it): (&ResourceName, &Item)| {
            let [reserved, requested] =
                [it.reserved, it.requested].map(|it| Quantity::from_milli(it).to_string());
            (resource.to_string(), json!({ "reserved": reserved, "requested": requested }))
        };
        json!({
            "reserved": self.reserved(),
            "requested": self.requested(),
            "amounts": self.0.iter().map(amounts).collect::<Value>(),
            "uncapped": self.resources(|it| it.is_uncapped),
            "unmeasured": self.resources(|it| it.is_unmeasured),
        })
    }
}

#[expect(clippy::cast_precision_loss, reason = "fifteen digits are enough for a price")]
pub fn as_float(milli: u128) -> f64 {
    milli as f64
}
