//! How much each of the tenants' namespaces reserves and requests of the resources that have a price.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cost::{Cost, Grouping, Item, Report};
use super::usage::Usage;
use crate::admission::counted;
use crate::k8s::has_finished;
use crate::model::{Currency, Prices, ResourceName};
use crate::object::{Kind, Object, ObjectId};
use crate::quantity::Milli;
use crate::render::LIMITS_NAME;
use crate::source::Query;
use crate::time::Timestamp;
use crate::traffic::Labels;
use crate::{hibernation, keys};

/// Takes in namespaces, quotas and what those count, in any order, and follows their changes.
#[derive(Clone, Debug)]
pub struct Meter {
    prices: Prices,
    /// The labels and the age of each namespace that counts.
    namespaces: BTreeMap<String, (Arc<Labels>, Option<Timestamp>)>,
    quotas: BTreeMap<String, Usage>,
    asleep: BTreeSet<String>,
    /// By namespace, what each object takes of each priced resource, in the order of the prices.
    objects: BTreeMap<String, BTreeMap<ObjectId, Vec<Milli>>>,
}

/// One namespace at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub labels: Arc<Labels>,
    pub created: Option<Timestamp>,
    pub currency: Currency,
    pub items: Vec<(ResourceName, Item)>,
}

impl Reading {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }
}

impl Meter {
    pub fn new(prices: Prices) -> Self {
        Self {
            prices,
            namespaces: BTreeMap::new(),
            quotas: BTreeMap::new(),
            asleep: BTreeSet::new(),
            objects: BTreeMap::new(),
        }
    }

    /// The namespaces and the quotas, which every meter needs.
    pub fn queries() -> [Query; 2] {
        [Kind::NAMESPACE, Kind::RESOURCE_QUOTA].map(|kind| Query::all(&kind).labelled(keys::TENANT))
    }

    /// The [`Self::queries`], and all objects of the [`Self::priced_kinds`].
    pub fn all_queries(&self) -> Vec<Query> {
        Self::queries().into_iter().chain(self.priced_kinds().iter().map(Query::all)).collect()
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Changes the prices. If other resources have one now, the objects of the [`Self::priced_kinds`]
    /// have to be set again, and it returns `false`.
    pub fn set_prices(&mut self, prices: Prices) -> bool {
        let has_same_resources = prices.monthly.keys().eq(self.prices.monthly.keys());
        if !has_same_resources {
            self.objects.clear();
        }
        self.prices = prices;
        has_same_resources
    }

    /// The kinds whose objects take a resource that has a price.
    pub fn priced_kinds(&self) -> BTreeSet<Kind> {
        self.prices.monthly.keys().filter_map(kind_that_takes).collect()
    }

    /// Takes in an object of any kind, in place of its last version.
    pub fn set(&mut self, object: &Object) {
        let id = &object.id;
        self.remove(id);
        let Some(namespace) = id.namespace_or_own().map(String::from) else { return };
        if id.kind == Kind::NAMESPACE {
            if is_charged(object) {
                let mut labels = object.labels();
                // A namespace that is only planned lacks this label.
                labels.insert(keys::NAMESPACE_NAME.to_owned(), namespace.clone());
                self.namespaces.insert(namespace, (labels.into(), object.created()));
            }
        } else if hibernation::is_quota(id) {
            self.asleep.insert(namespace);
        } else if id.kind == Kind::RESOURCE_QUOTA {
            if id.name == LIMITS_NAME {
                self.quotas.insert(namespace, Usage::of_quota(object));
            }
        } else if !has_finished(object) {
            let taken = |resource: &ResourceName| match kind_that_takes(resource) {
                Some(kind) if kind == id.kind => counted(object, &resource.in_quota()),
                _ => 0,
            };
            let amounts = self.prices.monthly.keys().map(taken).collect();
            self.objects.entry(namespace).or_default().insert(id.clone(), amounts);
        }
    }

    pub fn remove(&mut self, id: &ObjectId) {
        let Some(namespace) = id.namespace_or_own() else { return };
        if id.kind == Kind::NAMESPACE {
            self.namespaces.remove(namespace);
        } else if hibernation::is_quota(id) {
            self.asleep.remove(namespace);
        } else if id.kind == Kind::RESOURCE_QUOTA && id.name == LIMITS_NAME {
            self.quotas.remove(namespace);
        } else if let Some(objects) = self.objects.get_mut(namespace) {
            objects.remove(id);
            if objects.is_empty() {
                self.objects.remove(namespace);
            }
        }
    }

    pub fn remove_all(&mut self, kind: &Kind) {
        if *kind == Kind::NAMESPACE {
            self.namespaces.clear();
        } else if *kind == Kind::RESOURCE_QUOTA {
            self.quotas.clear();
            self.asleep.clear();
        }
        self.objects.retain(|_, objects| {
            objects.retain(|id, _| id.kind != *kind);
            !objects.is_empty()
        });
    }

    /// The names of the namespaces that count.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }

    /// How `namespace` stands, if it counts.
    pub fn read(&self, namespace: &str) -> Option<Reading> {
        let (labels, created) = self.namespaces.get(namespace)?.clone();
        let quota = self.quotas.get(namespace);
        let item = |(position, (resource, price)): (usize, (&ResourceName, &_))| {
            let kind = kind_that_takes(resource);
            let objects = self.objects.get(namespace).into_iter().flat_map(BTreeMap::values);
            let added_up = || objects.fold(0, |sum, it| it[position].saturating_add(sum));
            let cap = quota.and_then(|it| it.hard_of(resource));
            // A quota's `used` also counts creates that have failed, until the next recount.
            let used = if kind.is_some() {
                Some(added_up())
            } else {
                quota.and_then(|it| it.used_of(resource))
            };
            let (reserved, requested) = (cap.unwrap_or(0), used.unwrap_or(0));
            let is_idle = kind == Some(Kind::POD) && self.asleep.contains(namespace);
            let item = Item {
                price: *price,
                reserved,
                requested,
                saved: if is_idle { reserved.saturating_sub(requested) } else { 0 },
                is_uncapped: cap.is_none() || quota.is_some_and(|it| it.is_scoped),
                is_unmeasured: used.is_none(),
            };
            (resource.clone(), item)
        };
        Some(Reading {
            labels,
            created,
            currency: self.prices.currency.clone(),
            items: self.prices.monthly.iter().enumerate().map(item).collect(),
        })
    }

    /// What a month like this moment would cost.
    pub fn report(&self, grouping: &Grouping) -> Report {
        let mut lines = BTreeMap::<_, Cost>::new();
        let mut total = Cost::default();
        for reading in self.namespaces().filter_map(|name| self.read(name)) {
            let line = lines.entry(grouping.key(|key| reading.label(key))).or_default();
            for (resource, item) in &reading.items {
                line.add(resource, item);
                total.add(resource, item);
            }
        }
        Report { currency: self.prices.currency.to_string(), lines, total }
    }
}

/// Whether a tenant pays for `namespace`. Nothing can start in one that is being deleted, and its quota
/// goes before it does, so it would count as uncapped.
fn is_charged(namespace: &Object) -> bool {
    namespace.label(keys::TENANT).is_some()
        && [keys::RELEASED, keys::TRIAL].iter().all(|key| namespace.label(key).is_none())
        && !namespace.is_terminating()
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
