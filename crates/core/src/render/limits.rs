//! A namespace's ResourceQuota and LimitRange.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    LimitRange, LimitRangeItem, LimitRangeSpec, ResourceQuota, ResourceQuotaSpec, ScopeSelector,
    ScopedResourceSelectorRequirement,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::keys;
use crate::model::{Amounts, Limit};
use crate::object::{Kind, Object};
use crate::resolve::NamespaceSettings;

/// The name of both objects.
pub const LIMITS_NAME: &str = "tenancy";

pub fn resource_quota(settings: &NamespaceSettings<'_>) -> Option<Object> {
    let quota = settings.share.budget.quota;
    let expressions = quota.scope_selector.match_expression.iter().map(|expression| {
        ScopedResourceSelectorRequirement {
            scope_name: expression.scope_name.to_string(),
            operator: expression.operator.to_string(),
            values: unless_empty(expression.values.iter().cloned()),
        }
    });
    let spec = ResourceQuotaSpec {
        hard: Some(amounts(&settings.share.hard)?),
        scopes: unless_empty(quota.scopes.iter().map(ToString::to_string)),
        scope_selector: unless_empty(expressions)
            .map(|expressions| ScopeSelector { match_expressions: Some(expressions) }),
    };
    let body = ResourceQuota { spec: Some(spec), ..ResourceQuota::default() };
    let object = Object::new(Kind::RESOURCE_QUOTA.within(&settings.name, LIMITS_NAME), body);
    Some(match settings.share.base() {
        Some(base) => object.with_annotation(keys::BASE_SHARE, &base),
        None => object,
    })
}

pub fn limit_range(settings: &NamespaceSettings<'_>) -> Option<Object> {
    let item = |limit: Limit| LimitRangeItem {
        type_: limit.r#type.to_string(),
        default: amounts(&limit.default),
        default_request: amounts(&limit.default_request),
        min: amounts(&limit.min),
        max: amounts(&limit.max),
        max_limit_request_ratio: amounts(&limit.max_limit_request_ratio),
    };
    let limits =
        unless_empty(settings.share.budget.quota.limit.iter().map(Limit::with_defaults).map(item))?;
    let body = LimitRange { spec: Some(LimitRangeSpec { limits }), ..LimitRange::default() };
    Some(Object::new(Kind::LIMIT_RANGE.within(&settings.name, LIMITS_NAME), body))
}

fn amounts(amounts: &Amounts) -> Option<BTreeMap<String, Quantity>> {
    let entries =
        amounts.iter().map(|(name, amount)| (name.to_string(), Quantity(amount.to_string())));
    unless_empty(entries).map(BTreeMap::from_iter)
}

/// The API server leaves an empty collection out, so what is compared with it must too.
fn unless_empty<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}
