//! A namespace as admission sees it.

use super::limit_range::LimitRange;
use super::quota::{self, Quota, QuotaUse};
use crate::hibernation;
use crate::object::{Kind, Object};

/// A namespace with its LimitRanges and ResourceQuotas, whoever made them.
#[derive(Clone, Debug)]
pub struct NamespaceState {
    pub object: Object,
    pub(super) limit_ranges: Vec<LimitRange>,
    pub(super) quotas: Vec<Quota>,
}

impl NamespaceState {
    /// Picks the limits out of `objects`, which are in the namespace. The use that a quota's status
    /// has is not counted, because new objects may replace what causes it. A namespace that
    /// sleeps is judged as it will be when it wakes.
    pub fn new<'a>(namespace: Object, objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut state = Self { object: namespace, limit_ranges: Vec::new(), quotas: Vec::new() };
        for object in objects {
            if object.id.kind == Kind::LIMIT_RANGE {
                state.limit_ranges.push(LimitRange::from_object(object));
            } else if object.id.kind == Kind::RESOURCE_QUOTA && !hibernation::is_quota(&object.id) {
                state.quotas.push(Quota::from_object(object));
            }
        }
        state
    }

    /// Counts these `pods` as all that runs, and as staying.
    pub fn with_pods<'a>(mut self, pods: impl IntoIterator<Item = &'a Object>) -> Self {
        self.forget_use();
        for pod in pods {
            self.count(&self.use_of(pod));
        }
        self
    }

    /// What a `pod` that exists counts against the quotas.
    pub fn use_of(&self, pod: &Object) -> QuotaUse {
        quota::of_running(&self.quotas, pod.body())
    }

    /// Starts to count from nothing.
    pub fn forget_use(&mut self) {
        self.quotas.iter_mut().for_each(Quota::forget_use);
    }

    /// Counts an admitted object against the quotas.
    pub fn count(&mut self, used: &QuotaUse) {
        used.update(&mut self.quotas, u128::saturating_add);
    }

    pub fn take_back(&mut self, used: &QuotaUse) {
        used.update(&mut self.quotas, u128::saturating_sub);
    }
}
