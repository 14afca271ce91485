//! How much of its quota a tenant uses.

use std::collections::BTreeMap;
use std::iter::Sum;

use serde_json::Value;
use tenancy_core::model::Tenant;
use tenancy_core::object::{Kind, Object, entries};
use tenancy_core::quantity::Quantity;
use tenancy_core::record::Record;
use tenancy_core::render::LIMITS_NAME;

use crate::error::Result;
use crate::store::Reader;
use crate::tasks::all;

/// How much of each resource is used, and how much may be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used: BTreeMap<String, Quantity>,
    pub hard: BTreeMap<String, Quantity>,
}

/// The use in one of a tenant's environments, or in its namespaces that are in none.
#[derive(Clone, Debug, Default)]
pub struct EnvironmentUsage {
    pub environment: Option<String>,
    /// The name of the quota that holds there.
    pub quota: String,
    pub namespaces: Vec<String>,
    pub usage: Usage,
}

impl EnvironmentUsage {
    /// That of the namespaces in no environment, and then that of each environment of the tenant of
    /// `record`. If the record is invalid, all namespaces count as in none.
    pub async fn all(reader: Reader<'_>, record: &Record) -> Result<Vec<Self>> {
        let own_quota =
            record.document::<Tenant>()["quota"].as_str().unwrap_or_default().to_owned();
        let mut parts = vec![Self { quota: own_quota.clone(), ..Self::default() }];
        let tenant = record.spec::<Tenant>().ok();
        let environments = tenant.as_ref().map_or(&[][..], |tenant| &tenant.environment);
        parts.extend(environments.iter().map(|environment| Self {
            environment: Some(environment.name.to_string()),
            quota: environment.quota.as_deref().unwrap_or(&own_quota).to_owned(),
            ..Self::default()
        }));

        let held = &record.status.namespaces;
        let layout = tenant.as_ref().map(|tenant| tenant.layout_with(held)).unwrap_or_default();
        let ids: Vec<_> =
            held.keys().map(|name| Kind::RESOURCE_QUOTA.within(name, LIMITS_NAME)).collect();
        for (name, quota) in held.keys().zip(all(ids.iter().map(|id| reader.get(id))).await?) {
            let position = environments.iter().position(|it| layout.is_among(&it.namespaces, name));
            let part = &mut parts[position.map_or(0, |position| position + 1)];
            part.namespaces.push(name.to_string());
            part.usage.add(&quota.as_ref().map(Usage::of_quota).unwrap_or_default());
        }
        Ok(parts)
    }
}

impl<'a> Sum<&'a Self> for Usage {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.add(part));
        sum
    }
}

impl Usage {
    fn of_quota(quota: &Object) -> Self {
        let amounts = |amounts: &Value| {
            entries(amounts)
                .filter_map(|(resource, amount)| {
                    Some((resource.clone(), amount.as_str()?.parse().ok()?))
                })
                .collect()
        };
        let body = quota.body();
        Self { used: amounts(&body["status"]["used"]), hard: amounts(&body["spec"]["hard"]) }
    }

    pub fn add(&mut self, other: &Self) {
        for (sums, more) in [(&mut self.used, &other.used), (&mut self.hard, &other.hard)] {
            for (resource, amount) in more {
                let sum = sums.get(resource).map_or(0, Quantity::milli) + amount.milli();
                sums.insert(resource.clone(), Quantity::from_milli(sum));
            }
        }
    }
}
