//! ResourceQuotas: what an object counts against them, and whether that fits.

use std::collections::BTreeMap;

use serde_json::Value;

use super::limit_range::claims;
use super::{PodTemplate, QUOTA};
use crate::guardrail::{ClusterDefaults, Violation};
use crate::k8s::{PodResources, ResourceList, ResourceQuota, ScopeRequirement, Section, quantity};
use crate::model::PolicyKind;
use crate::object::{Kind, Object, elements};
use crate::policy::Verdict;
use crate::pool;
use crate::problem::Path;
use crate::quantity::{Milli, Quantity, UNIT};

/// What follows the name of a DeviceClass in a quota on its devices.
const DEVICES: &str = ".deviceclass.resource.k8s.io/devices";
/// How the API server starts to say that a quota is full.
const EXCEEDED: &str = "exceeded quota";

#[derive(Clone, Debug)]
pub struct Quota {
    name: String,
    hard: ResourceList,
    scopes: Vec<ScopeRequirement>,
    is_pooled: bool,
    /// What is certain to be used, in thousandths.
    used: BTreeMap<String, Milli>,
    /// What is used besides, unless the new objects replace it.
    replaceable: ResourceList,
}

/// What an object takes of each quota of its namespace: the quota's index, a resource, thousandths.
#[derive(Clone, Debug, Default)]
pub struct QuotaUse(Vec<(usize, String, Milli)>);

impl QuotaUse {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn update(&self, quotas: &mut [Quota], with: fn(Milli, Milli) -> Milli) {
        for (index, resource, milli) in &self.0 {
            let used = quotas[*index].used.entry(resource.clone()).or_default();
            *used = with(*used, *milli);
        }
    }
}

/// A pod, with the resources that it gets.
type Pod<'a> = (&'a PodTemplate<'a>, &'a PodResources<'a>);

impl Quota {
    pub fn from_object(object: &Object) -> Self {
        let ResourceQuota { hard, used, scopes, .. } = object.into();
        Self {
            name: object.id.name.clone(),
            hard,
            scopes,
            is_pooled: pool::is_pooled(object),
            used: BTreeMap::new(),
            replaceable: used,
        }
    }

    pub fn forget_use(&mut self) {
        self.used.clear();
        self.replaceable.clear();
    }

    fn covers(&self, (pod, resources): Pod<'_>, default_class: Option<&str>) -> bool {
        let spec = pod.spec();
        let is_best_effort = || {
            let has_none = |section, name| resources.total(section, name).unwrap_or(0) == 0;
            let sections = [Section::Requests, Section::Limits];
            sections.into_iter().all(|it| has_none(it, "cpu") && has_none(it, "memory"))
        };
        let class =
            spec["priorityClassName"].as_str().filter(|it| !it.is_empty()).or(default_class);
        self.scopes.iter().all(|scope| match scope.scope_name.as_str() {
            "Terminating" => !spec["activeDeadlineSeconds"].is_null(),
            "NotTerminating" => spec["activeDeadlineSeconds"].is_null(),
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "CrossNamespacePodAffinity" => has_affinity_across_namespaces(spec),
            "PriorityClass" => {
                let is_listed = scope.values.iter().any(|it| Some(it.as_str()) == class);
                match scope.operator.as_str() {
                    "In" => is_listed,
                    "NotIn" => !is_listed,
                    "DoesNotExist" => class.is_none(),
                    _ => class.is_some(),
                }
            }
            _ => false,
        })
    }

    fn check(
        &self,
        resource: &str,
        requested: Milli,
        field: impl Fn() -> Path,
        verdict: &mut Verdict,
    ) {
        let hard = &self.hard[resource];
        let used = self.used.get(resource).copied().unwrap_or(0);
        let total = used.saturating_add(requested);
        if total.saturating_add(self.replaceable.get(resource).map_or(0, Quantity::milli))
            <= hard.milli()
        {
            return;
        }
        if self.is_pooled {
            verdict.leave_open(QUOTA, format!("it needs more {resource} from its pool"));
        } else if total <= hard.milli() {
            let cause = format!(
                "it fits in the {resource} of the quota {} only if it replaces what runs",
                self.name
            );
            verdict.leave_open(QUOTA, cause);
        } else {
            let [requested, used] = [requested, used].map(Quantity::from_milli);
            let message = format!(
                "{EXCEEDED}: {}, requested: {resource}={requested}, used: {resource}={used}, \
                 limited: {resource}={hard}",
                self.name
            );
            verdict.refuse(QUOTA, field(), message, "ask for less, or have the quota raised");
        }
    }
}

/// Judges `object`, and as many of its `pod` as it makes.
pub fn judge(
    quotas: &[Quota],
    object: &Value,
    pod: Option<Pod<'_>>,
    defaults: &ClusterDefaults,
    verdict: &mut Verdict,
) -> QuotaUse {
    let replicas = replicas(object);
    let kind = PolicyKind::from_object(object).built_in();
    let mut used = QuotaUse::default();
    for (index, quota) in quotas.iter().enumerate() {
        let pod = pod.filter(|pod| quota.covers(*pod, defaults.priority_class.as_deref()));
        for resource in quota.hard.keys() {
            let mut requested = if quota.scopes.is_empty() {
                of_object(object, kind, resource, defaults)
            } else {
                0
            };
            if let Some(pod) = pod {
                require_amount(quota, resource, pod, verdict);
                note_unknown(resource, pod.0, defaults, verdict);
                requested =
                    requested.saturating_add(pod.1.counted(resource).saturating_mul(replicas));
            }
            if requested > 0 {
                let field = || {
                    pod.map_or_else(
                        || Path::default().fields("kind"),
                        |(pod, _)| pod.path("spec.containers"),
                    )
                };
                quota.check(resource, requested, field, verdict);
                used.0.push((index, resource.clone(), requested));
            }
        }
    }
    // The pods of a Job end, so they need not fit beside those of the objects that come after it.
    if [Kind::JOB, Kind::CRON_JOB].iter().any(|kind| object["kind"] == *kind.name) {
        used.0.clear();
    }
    used
}

/// Whether `violation` is that of a full quota, and not that of an object which no quota could count.
pub fn lacks_room(violation: &Violation<String>) -> bool {
    violation.rule == QUOTA && violation.message.starts_with(EXCEEDED)
}

/// What a `pod` that exists takes of `quotas`.
pub fn of_running(quotas: &[Quota], pod: &Value) -> QuotaUse {
    let mut used = QuotaUse::default();
    let (Some(template), Ok(resources)) =
        (PodTemplate::in_workload(pod), PodResources::from_spec(&pod["spec"]))
    else {
        return used;
    };
    for (index, quota) in
        quotas.iter().enumerate().filter(|(_, it)| it.covers((&template, &resources), None))
    {
        used.0.extend(quota.hard.keys().map(|it| (index, it.clone(), resources.counted(it))));
    }
    used
}

/// What the pods, claims and Services among `objects` take of each resource that `quota` caps.
pub fn use_by(quota: &Object, objects: &[Object]) -> ResourceList {
    let quota = Quota::from_object(quota);
    let is_covered = |object: &&Object| match (
        PodTemplate::in_workload(object.body()),
        PodResources::from_spec(&object["spec"]),
    ) {
        (Some(pod), Ok(resources)) => quota.covers((&pod, &resources), None),
        _ => quota.scopes.is_empty(),
    };
    let used = |resource: &String| {
        let milli = objects.iter().filter(is_covered).map(|it| counted(it, resource)).sum();
        (resource.clone(), Quantity::from_milli(milli))
    };
    quota.hard.keys().map(used).collect()
}

/// What a pod, a claim or a Service that exists would count against a quota on `resource`.
pub fn counted(object: &Object, resource: &str) -> Milli {
    if object.id.kind != Kind::POD {
        return of_object(
            object.body(),
            Some(&object.id.kind),
            resource,
            &ClusterDefaults::default(),
        );
    }
    PodResources::from_spec(&object["spec"]).map_or(0, |resources| resources.counted(resource))
}

/// A quota on CPU or memory obliges every container to say what it takes, unless the pod does.
fn require_amount(quota: &Quota, resource: &str, (pod, resources): Pod<'_>, verdict: &mut Verdict) {
    let (section, name) = Section::in_quota(resource);
    let lacking = resources.containers.iter().filter(|it| !it.section(section).contains_key(name));
    if !["cpu", "memory"].contains(&name) || resources.has_pod_level() {
        return;
    }
    for container in lacking {
        verdict.refuse(
            QUOTA,
            pod.path("spec").concat(&container.path(section, name)),
            format!(
                "failed quota: {}: must specify {resource} for: {}",
                quota.name, container.name
            ),
            "set it, or have the quota given a `limit` block with defaults",
        );
    }
}

/// Leaves the verdict open where what `pod` takes of `resource` depends on an object that is not known.
fn note_unknown(
    resource: &str,
    pod: &PodTemplate<'_>,
    defaults: &ClusterDefaults,
    verdict: &mut Verdict,
) {
    let spec = pod.spec();
    if let Some(class) = spec["runtimeClassName"].as_str().filter(|it| !it.is_empty())
        && spec["overhead"].is_null()
        && !defaults.runtime_classes.contains_key(class)
        && ["cpu", "memory"].contains(&Section::in_quota(resource).1)
    {
        verdict.leave_open(QUOTA, format!("the overhead of the RuntimeClass {class} is not known"));
    }
    let mut claims = elements(&spec["resourceClaims"]).iter();
    if resource.ends_with(DEVICES) && claims.any(|it| it["resourceClaimTemplateName"].is_string()) {
        verdict.leave_open(QUOTA, "the devices of a ResourceClaimTemplate are not counted");
    }
}

/// How many pods `object` runs at once. A DaemonSet runs at least one.
fn replicas(object: &Value) -> u128 {
    let spec = object["spec"].get("jobTemplate").map_or(&object["spec"], |job| &job["spec"]);
    let count = spec["replicas"].as_u64().or(spec["parallelism"].as_u64()).unwrap_or(1);
    count.min(spec["completions"].as_u64().unwrap_or(u64::MAX)).into()
}

/// What `object` and its claims take of `resource`, apart from pods.
fn of_object(
    object: &Value,
    kind: Option<&Kind>,
    resource: &str,
    defaults: &ClusterDefaults,
) -> Milli {
    if let Some(class) = resource.strip_suffix(DEVICES) {
        return devices(object, class).saturating_mul(UNIT);
    }
    let claims = claims(object).into_iter().map(|(_, claim)| of_claim(claim, resource, defaults));
    let of_claims = claims.sum::<Milli>().saturating_mul(replicas(object));
    let Some(kind) = kind.filter(|it| ![Kind::POD, Kind::CLAIM].contains(it)) else {
        return of_claims;
    };
    let spec = &object["spec"];
    let is_itself =
        |name: &str| name.split_once('.').unwrap_or((name, "")) == (&kind.plural, kind.group());
    let count = match resource {
        "services.loadbalancers" if *kind == Kind::SERVICE => {
            (spec["type"] == "LoadBalancer").into()
        }
        "services.nodeports" if *kind == Kind::SERVICE => {
            let allocates = spec["type"] == "NodePort"
                || (spec["type"] == "LoadBalancer"
                    && spec["allocateLoadBalancerNodePorts"] != false);
            let ports = elements(&spec["ports"]).iter();
            ports.filter(|port| allocates || port["nodePort"].as_u64() > Some(0)).count()
        }
        _ => is_itself(resource.trim_start_matches("count/")).into(),
    };
    of_claims.saturating_add(count as u128 * UNIT)
}

/// How many devices of `class` the `object` asks for, if it is a ResourceClaim.
fn devices(object: &Value, class: &str) -> u128 {
    /// A request for all devices counts as the most that one claim can get.
    const ALL: u64 = 32;
    if object["kind"] != "ResourceClaim" {
        return 0;
    }
    let count = |choice: &Value| match choice["count"].as_u64() {
        _ if choice["deviceClassName"] != class => 0,
        _ if choice["allocationMode"] == "All" => ALL,
        count => count.unwrap_or(1),
    };
    let most = |request: &Value| {
        let choices = elements(&request["firstAvailable"]).iter();
        choices.chain([request, &request["exactly"]]).map(count).max().map_or(0, u128::from)
    };
    elements(&object["spec"]["devices"]["requests"]).iter().map(most).sum()
}

fn of_claim(claim: &Value, resource: &str, defaults: &ClusterDefaults) -> Milli {
    let spec = &claim["spec"];
    let old_style = &claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
    let named = old_style.as_str().or(spec["storageClassName"].as_str());
    let class = named.or(defaults.storage_class.as_deref());
    let resource = match resource.split_once(".storageclass.storage.k8s.io/") {
        Some((of_class, resource)) if Some(of_class) == class => resource,
        _ => resource,
    };
    match resource {
        "persistentvolumeclaims" | "count/persistentvolumeclaims" => UNIT,
        "requests.storage" => {
            quantity(&spec["resources"]["requests"]["storage"]).map_or(0, |it| it.milli())
        }
        _ => 0,
    }
}

fn has_affinity_across_namespaces(spec: &Value) -> bool {
    ["podAffinity", "podAntiAffinity"].iter().any(|sort| {
        let affinity = &spec["affinity"][sort];
        let required = elements(&affinity["requiredDuringSchedulingIgnoredDuringExecution"]).iter();
        let preferred =
            elements(&affinity["preferredDuringSchedulingIgnoredDuringExecution"]).iter();
        (required.chain(preferred.map(|it| &it["podAffinityTerm"]))).any(|term| {
            !elements(&term["namespaces"]).is_empty() || !term["namespaceSelector"].is_null()
        })
    })
}
