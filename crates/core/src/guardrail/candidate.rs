//! The object that a rule is judging, and the values that the rule finds in it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::cursor::{Cursor, Unreadable};
use super::reservations::Reservations;
use super::rules::Rules;
use super::target::{JudgedKind, Target};
use crate::problem::Path;
use crate::time::Timestamp;

/// CEL for what [`Candidate::containers`] gives.
pub const CONTAINERS: &str = "($spec.containers + $spec.?initContainers.orValue([]) + \
                              $spec.?ephemeralContainers.orValue([]))";

/// CEL for what [`Candidate::claims`] gives.
pub fn claims_cel(target: Target) -> &'static str {
    if target == Target::Claim {
        return "[$object]";
    }
    "($object.spec.?volumeClaimTemplates.orValue([]) + $spec.?volumes.orValue([])\
     .filter(m, m.?ephemeral.?volumeClaimTemplate.hasValue())\
     .map(m, m.ephemeral.volumeClaimTemplate))"
}

/// What a verdict depends on besides the rules and the object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterDefaults {
    /// The classes that the API server fills in.
    pub priority_class: Option<String>,
    pub storage_class: Option<String>,
    pub ingress_class: Option<String>,
    /// The domain under which OpenShift makes up the host of a Route that has none.
    pub route_domain: Option<String>,
    /// The minor version of Kubernetes, such as 34. Only Pod Security depends on it.
    pub minor_version: Option<u16>,
    /// Whether the API server gives pods their tenant's default node selector.
    pub fills_node_selector: bool,
    /// The namespace of an object that names none.
    pub namespace: Option<String>,
    /// The class of each known PersistentVolume. It changes a remedy, and never a verdict.
    pub volumes: BTreeMap<String, String>,
    /// Each known PriorityClass and RuntimeClass, for what admission copies from it into a pod.
    pub priority_classes: BTreeMap<String, Value>,
    pub runtime_classes: BTreeMap<String, Value>,
    /// The hosts and taints that the known tenants have reserved.
    pub reservations: Reservations,
    /// The time of the request. Without it, no exception holds.
    pub now: Option<Timestamp>,
}

impl ClusterDefaults {
    /// Nothing of the cluster is known but the time.
    pub fn at(now: Timestamp) -> Self {
        Self { now: Some(now), ..Self::default() }
    }

    /// Notes `object` if it is a PersistentVolume, a PriorityClass or a RuntimeClass.
    pub fn note(&mut self, object: &Value) {
        let Some(name) = object["metadata"]["name"].as_str().map(str::to_owned) else { return };
        match object["kind"].as_str() {
            Some("PersistentVolume") => {
                let class = object["spec"]["storageClassName"].as_str().unwrap_or_default();
                self.volumes.insert(name, class.to_owned());
            }
            Some("PriorityClass") => drop(self.priority_classes.insert(name, object.clone())),
            Some("RuntimeClass") => drop(self.runtime_classes.insert(name, object.clone())),
            _ => {}
        }
    }
}

/// An object that is being created or updated.
pub struct Candidate<'a> {
    pub kind: &'static JudgedKind,
    pub object: Cursor<'a>,
    pub rules: &'a Rules,
    /// Empty if it is not known.
    pub namespace: &'a str,
    /// The object's spec. In a workload, it is the spec of its pods.
    pub spec: Cursor<'a>,
    /// The spec that is being written. It differs from `spec` only in the old object of an update.
    pub new_spec: Cursor<'a>,
    /// None on an update, because the API server fills in defaults only when it creates.
    pub defaults: Option<&'a ClusterDefaults>,
    /// The class of each known PersistentVolume.
    pub volumes: &'a BTreeMap<String, String>,
    pub reservations: &'a Reservations,
    /// Whether its pods need not have a node selector, because they will be given one.
    pub gets_node_selector: bool,
    /// The list of the rule that is judging.
    pub list: &'a std::collections::BTreeSet<String>,
}

impl<'a> Candidate<'a> {
    /// The containers of a workload, of every sort.
    pub fn containers(&self) -> Result<Vec<Cursor<'a>>, Unreadable> {
        let pod = &self.spec;
        let main = pod.each("containers")?;
        if main.is_empty() {
            let field = pod.get("containers")?.path;
            return Err(Unreadable { field, cause: "a pod needs a container".into() });
        }
        Ok([main, pod.each("initContainers")?, pod.each("ephemeralContainers")?].concat())
    }

    /// The object if it is a claim, or else the templates of claims in it.
    pub fn claims(&self) -> Result<Vec<Cursor<'a>>, Unreadable> {
        if self.kind.target == Target::Claim {
            return Ok(vec![self.object.clone()]);
        }
        let mut claims = self.object.each("spec.volumeClaimTemplates")?;
        for volume in self.spec.each("volumes")? {
            claims.push(volume.get("ephemeral.volumeClaimTemplate")?);
        }
        Ok(claims)
    }
}

/// A value, and the field that has it or lacks it.
#[derive(Clone, Debug)]
pub struct Found {
    pub value: String,
    pub field: Path,
    /// Advice that fits this value better than the rule's own.
    pub remedy: Option<String>,
}

pub type Values = Result<Vec<Found>, Unreadable>;

impl Found {
    pub fn new(value: impl Into<String>, place: Cursor<'_>) -> Self {
        Self { value: value.into(), field: place.path, remedy: None }
    }

    /// The text at `place`, which is empty if it is not there.
    pub fn text(place: Cursor<'_>) -> Result<Self, Unreadable> {
        Self::text_or(place, None)
    }

    /// The text at `place`, or `default` if that is empty or not there.
    pub fn text_or(place: Cursor<'_>, default: Option<&str>) -> Result<Self, Unreadable> {
        let text = place.text()?.filter(|text| !text.is_empty());
        Ok(Self::new(text.or(default).unwrap_or_default(), place))
    }
}
