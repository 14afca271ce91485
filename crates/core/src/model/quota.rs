//! A quota: the budget and the limits that any number of tenants can name.

use std::collections::BTreeSet;

use serde_json::Value;

use super::resource::{Amounts, ResourceName, check_each};
use super::selector::Operator;
use super::{API_VERSION, Limit, LimitType, Spec};
use crate::names::ObjectName;
use crate::object::{Kind, entries};
use crate::problem::invalid;
use crate::quantity::Quantity;
use crate::revision::FIRST_REVISION;
use crate::schema::{Declared, Decode, Decoder, block, choice};
use crate::words;

block! {
    /// A budget and a set of limits for tenants. A change reaches every tenant that uses the quota
    /// in the same apply.
    pub struct Quota checked by Quota::check_together {
        /// The quota's name. Changing it replaces the quota.
        name: ObjectName,
        /// With `namespace`, the default, each namespace gets the whole of `hard`. With `tenant`,
        /// `hard` is split among a tenant's namespaces by their `quota_weights`, rounding down.
        /// `pool` starts as that split, and `tenancy reconcile` moves what is unused to where it is
        /// needed.
        scope: QuotaScope,
        /// The most of each resource, as in a ResourceQuota.
        hard as "resourcequota.hard": Amounts,
        /// Count only what is in all of these scopes, such as `NotTerminating`.
        scopes as "resourcequota.scopes": BTreeSet<Scope>,
        /// Count only what meets all of these expressions.
        scope_selector as "resourcequota.scopeSelector": ScopeSelector,
        /// Bounds and defaults, as in a LimitRange. One block for each type.
        limit as "limitrange.limits": Vec<Limit>,
    }

    /// Narrows what a quota counts.
    pub struct ScopeSelector {
        /// One condition.
        match_expression as "matchExpressions": Vec<ScopeExpression>,
    }

    /// A condition on a scope.
    pub struct ScopeExpression checked by ScopeExpression::check {
        /// The scope, such as `PriorityClass`.
        scope_name: Scope,
        /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
        operator: Operator,
        /// The values, for `In` and `NotIn`.
        values: BTreeSet<String>,
    }
}

choice! {
    /// What `hard` is the budget of.
    pub enum QuotaScope or Namespace {
        Namespace = "namespace",
        Tenant = "tenant",
        Pool = "pool",
    }

    /// A class of objects that a ResourceQuota can be confined to.
    pub enum Scope {
        Terminating = "Terminating",
        NotTerminating = "NotTerminating",
        BestEffort = "BestEffort",
        NotBestEffort = "NotBestEffort",
        PriorityClass = "PriorityClass",
        CrossNamespacePodAffinity = "CrossNamespacePodAffinity",
        VolumeAttributesClass = "VolumeAttributesClass",
    }
}

impl Spec for Quota {
    const KIND: Kind = Kind::new(API_VERSION, "Quota", "quotas");
    const TYPE_NAME: &str = "tenancy_quota";

    fn record_name(&self) -> String {
        self.name.to_string()
    }

    fn revision_for(document: &Value) -> u32 {
        let of_scope =
            if document["scope"] == QuotaScope::Pool.as_str() { 2 } else { FIRST_REVISION };
        Self::block().revision_for(document).max(of_scope)
    }

    fn check(document: &Value, decoder: &mut Decoder) -> Option<Self> {
        let quota = Self::decode(document, decoder);
        // Check every key, even one whose amount is invalid, so that all errors are reported at
        // once.
        let entry = |(name, amount): (&String, &Value)| {
            let amount = Decoder::read(amount).unwrap_or_else(|_| Quantity::from_milli(0));
            Some((name.parse().ok()?, amount))
        };
        let hard = entries(&document["hard"]).filter_map(entry).collect();
        check_each("hard", &hard, decoder, ResourceName::check_in_quota);
        quota
    }
}

impl Quota {
    /// Whether scopes confine it to some of a namespace's objects.
    pub fn is_scoped(&self) -> bool {
        !self.scopes.is_empty() || !self.scope_selector.match_expression.is_empty()
    }

    fn check_together(&self, decoder: &mut Decoder) {
        let mut types = BTreeSet::new();
        for duplicate in self.limit.iter().filter(|limit| !types.insert(limit.r#type)) {
            decoder
                .error_at("limit", format!("two blocks are for {}; merge them", duplicate.r#type));
        }

        let selected = self.scope_selector.match_expression.iter().map(|it| it.scope_name);
        let scopes: BTreeSet<_> = self.scopes.iter().copied().chain(selected).collect();
        for (scope, opposite) in
            [(Scope::Terminating, Scope::NotTerminating), (Scope::BestEffort, Scope::NotBestEffort)]
        {
            if scopes.contains(&scope) && scopes.contains(&opposite) {
                decoder.error_at(
                    "scopes",
                    format!("nothing is both {scope} and {opposite}; keep one"),
                );
            }
        }
        check_each("hard", &self.hard, decoder, |name, _| {
            match scopes.iter().find(|scope| !scope.can_count(name)) {
                Some(scope) => {
                    invalid!("the scope {scope} cannot count {name}; remove one of them")
                }
                None => Ok(()),
            }
        });

        for name in self.hard.keys() {
            if let Some(working) = name.working_name() {
                let advice = format!("Kubernetes counts nothing against {name}; write {working}");
                decoder.warn_at("hard", advice);
            }
        }
        let undefaulted = words::list(self.hard.keys().filter(|name| self.lacks_default(name)));
        if !undefaulted.is_empty() {
            decoder.warn_at(
                "hard",
                format!(
                    "{undefaulted} is capped with no default, so Kubernetes will refuse every pod \
                     that does not set it; add a `limit` block of type \"Container\" with \
                     `default` and `default_request`"
                ),
            );
        }
    }

    /// Whether a cap on `name` obliges pods to set that resource, while no limit gives a default.
    fn lacks_default(&self, name: &ResourceName) -> bool {
        let defaults = |limit: &Limit| {
            let limit = limit.with_defaults();
            let given =
                if name.starts_with("limits.") { limit.default } else { limit.default_request };
            limit.r#type == LimitType::Container && given.contains_key(name.base())
        };
        ["cpu", "memory"].contains(&name.base()) && !self.limit.iter().any(defaults)
    }
}

impl Scope {
    fn can_count(self, name: &ResourceName) -> bool {
        name.contains('/')
            || match self {
                Self::BestEffort => name.as_str() == "pods",
                Self::VolumeAttributesClass => {
                    ["persistentvolumeclaims", "requests.storage"].contains(&name.as_str())
                }
                Self::Terminating
                | Self::NotTerminating
                | Self::NotBestEffort
                | Self::PriorityClass
                | Self::CrossNamespacePodAffinity => {
                    ["pods", "cpu", "memory"].contains(&name.base())
                }
            }
    }
}

impl ScopeExpression {
    fn check(&self, decoder: &mut Decoder) {
        let has_values = [Scope::PriorityClass, Scope::VolumeAttributesClass];
        if self.operator != Operator::Exists && !has_values.contains(&self.scope_name) {
            decoder.error_at("operator", format!("{} takes only \"Exists\"", self.scope_name));
        }
        self.operator.check_values(self.values.len(), decoder);
    }
}
