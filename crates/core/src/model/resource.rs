//! The names of the resources that quotas and limits count, such as `requests.cpu`.

use std::collections::BTreeMap;

use crate::names::qualified_name;
use crate::problem::{Invalid, PathStep, invalid};
use crate::quantity::{Milli, Quantity, UNIT};
use crate::schema::{Decoder, text};
use crate::words;

/// What a container can request.
pub(super) const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// The resources without a domain prefix that a quota can cap, apart from huge pages.
const STANDARD: [&str; 19] = [
    "configmaps",
    "cpu",
    "ephemeral-storage",
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "memory",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
    "requests.storage",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

text! {
    /// A resource, such as `requests.cpu`, `count/jobs.batch` or `nvidia.com/gpu`.
    pub struct ResourceName checked by qualified_name;
}

/// An amount for each resource.
pub type Amounts = BTreeMap<ResourceName, Quantity>;

impl ResourceName {
    /// The name without `requests.` or `limits.`.
    pub fn base(&self) -> &str {
        self.strip_prefix("requests.").or_else(|| self.strip_prefix("limits.")).unwrap_or(self)
    }

    /// The name under which a quota counts it: `requests.cpu` for `cpu`, and `pods` for `count/pods`.
    pub fn in_quota(&self) -> Self {
        let is_extended =
            self.contains('/') && !self.starts_with("count/") && !self.contains(".storage.k8s.io/");
        let is_requested = COMPUTE.contains(&self.as_str())
            || self.as_str() == "storage"
            || self.starts_with("hugepages-")
            || (is_extended && self.base() == self.as_str());
        match self.strip_prefix("count/").filter(|name| STANDARD.contains(name)) {
            Some(name) => Self(name.to_owned()),
            None if is_requested => Self(format!("requests.{self}")),
            None => self.clone(),
        }
    }

    /// Whether it is measured in bytes.
    pub fn is_bytes(&self) -> bool {
        !self.is_counted() && self.base() != "cpu"
    }

    /// The smallest step in which a quota of this resource is split, in thousandths.
    pub fn granularity(&self) -> Milli {
        if self.base() == "cpu" { 1 } else { UNIT }
    }

    /// Whether Kubernetes accepts only whole numbers of this resource.
    fn is_counted(&self) -> bool {
        let measured = COMPUTE.contains(&self.base())
            || self.base().starts_with("hugepages-")
            || self.ends_with("storage");
        !measured
    }

    /// Checks that a quota can cap this resource at `amount`.
    pub(super) fn check_in_quota(&self, amount: &Quantity) -> Result<(), Invalid> {
        let huge_pages = self.trim_start_matches("requests.").starts_with("hugepages-");
        if !self.contains('/') && !huge_pages && !STANDARD.contains(&self.as_str()) {
            let hint = match words::closest(self, STANDARD) {
                Some(closest) => format!("did you mean {closest:?}?"),
                None if self.as_str() == "storage" => "did you mean \"requests.storage\"?".into(),
                None => "objects of other kinds are counted as \"count/<resource>.<group>\"".into(),
            };
            invalid!("{:?} is not a resource that a quota can cap; {hint}", self.as_str());
        }
        if self.is_counted() && !amount.is_whole() {
            invalid!("{self} is counted, so \"{amount}\" must be a whole number");
        }
        Ok(())
    }
}

/// The `caps` that work, each under the name by which a quota counts it. Of `cpu` and `requests.cpu`, the
/// lower holds.
pub fn lowest_by_counted_name(caps: &Amounts) -> Amounts {
    let mut lowest = Amounts::new();
    for (name, amount) in caps.iter().filter(|(name, _)| name.working_name().is_none()) {
        let entry = lowest.entry(name.in_quota()).or_insert_with(|| amount.clone());
        *entry = amount.min(entry).clone();
    }
    lowest
}

/// Reports each entry of `amounts` that `check` refuses, at that entry's key in the map `field`.
pub(super) fn check_each(
    field: &str,
    amounts: &Amounts,
    decoder: &mut Decoder,
    check: impl Fn(&ResourceName, &Quantity) -> Result<(), Invalid>,
) {
    check_entries(PathStep::Field(field.to_owned()), amounts, decoder, check);
}

/// As [`check_each`], for the map that `step` leads to.
pub(super) fn check_entries(
    step: PathStep,
    amounts: &Amounts,
    decoder: &mut Decoder,
    check: impl Fn(&ResourceName, &Quantity) -> Result<(), Invalid>,
) {
    decoder.within(step, |decoder| {
        for (name, amount) in amounts {
            let key = PathStep::Key(name.to_string());
            decoder.within(key, |decoder| {
                check(name, amount).map_err(|error| decoder.error(error)).ok()
            });
        }
        Some(())
    });
}
