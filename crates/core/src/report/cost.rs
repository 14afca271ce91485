//! What tenants' namespaces cost in a month, at the platform's prices.
//!
//! What is *reserved* is a namespace's quota. What is *requested* is what its objects ask for now.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::{Value, json};

use crate::model::{Price, ResourceName};
use crate::names::QualifiedName;
use crate::quantity::{Milli, Quantity, UNIT};
use crate::schema::choice;
use crate::{keys, words};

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
    /// One line for each namespace, whichever tenants have had it.
    NamespaceAlone,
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
            Self::NamespaceAlone => vec![("namespace", keys::NAMESPACE_NAME)],
            Self::ByLabel(key) => vec![("label", key)],
        }
    }

    /// The key of the line for a namespace whose labels `label` looks up. A missing label is empty.
    pub fn key<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> Vec<String> {
        self.columns()
            .into_iter()
            .map(|(_, key)| label(key).unwrap_or_default().to_owned())
            .collect()
    }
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

/// How much some namespaces have of one resource. The amounts are in thousandths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub price: Price,
    pub reserved: Milli,
    pub requested: Milli,
    /// The part of `reserved` that no pod can take, because its namespace sleeps.
    pub saved: Milli,
    /// Whether some namespace has no cap on it, so that it can use more than is reserved.
    pub is_uncapped: bool,
    /// Whether what some namespace requests of it is not known.
    pub is_unmeasured: bool,
}

impl Cost {
    pub fn add(&mut self, resource: &ResourceName, item: &Item) {
        let add = |sum: &mut Item| {
            sum.reserved = sum.reserved.saturating_add(item.reserved);
            sum.requested = sum.requested.saturating_add(item.requested);
            sum.saved = sum.saved.saturating_add(item.saved);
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
    fn price_of(&self, amount: fn(&Item) -> Milli) -> f64 {
        let price = |(resource, it): (&ResourceName, &Item)| {
            in_priced_units(resource, amount(it)) * it.price.0
        };
        to_the_cent(self.0.iter().map(price).sum())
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

/// So many thousandths of `resource`, in what its price is for: cores, GiB or pieces.
pub fn in_priced_units(resource: &ResourceName, milli: Milli) -> f64 {
    as_float(milli) / as_float(if resource.in_quota().is_bytes() { UNIT << 30 } else { UNIT })
}

/// Says that what is requested leaves out these `resources`, if there are any.
pub fn unmeasured_caveat(resources: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let names = words::list(resources);
    (!names.is_empty())
        .then(|| format!("what is requested leaves out {names} where no quota counts it"))
}

pub fn to_the_cent(money: f64) -> f64 {
    // The sum of no amounts is -0, which would print with its sign.
    (money * 100.0).round() / 100.0 + 0.0
}

#[expect(clippy::cast_precision_loss, reason = "fifteen digits are enough for a price")]
pub fn as_float(milli: Milli) -> f64 {
    milli as f64
}
