//! ResourceQuotas: what an object counts against them, and whether that fits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::limit_range::claims;
use super::resources::{Amounts, PodResources, Section, amounts, quantity};
use super::{PodTemplate, QUOTA};
use crate::guardrail::ClusterDefaults;
use crate::model::PolicyKind;
use crate::object::{Kind, Object, elements};
use crate::policy::Verdict;
use crate::pool;
use crate::problem::Path;
use crate::quantity::{Quantity, UNIT};

#[derive(Clone, Debug)]
pub struct Quota {
    name: String,
    hard: Amounts,
    /// As the expressions of a `scopeSelector`.
    scopes: Vec<Value>,
    is_pooled: bool,
    /// What is certain to be used, in thousandths.
    used: BTreeMap<String, u128>,
    /// What is used besides, unless the new objects replace it.
    replaceable: Amounts,
}

/// What an object takes of each quota of its namespace: the quota's index, a resource, thousandths.
#[derive(Clone, Debug, Default)]
pub struct QuotaUse(Vec<(usize, String, u128)>);

impl QuotaUse {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn update(&self, quotas: &mut [Quota], with: fn(u128, u128) -> u128) {
        for (index, resource, milli) in &self.0 {
            let used = quotas[*index].used.entry(resource.clone()).or_default();
            *used = with(*used, *milli);
        }
    }
}

/// A pod, with the resources that it gets.
type Pod<'a> = (&'a PodTemplate<'a>, &'a PodResources<'a>);

impl Quota {
    pub fn of(object: &Object) -> Self {
        let body = object.body();
        let named = elements(&body["spec"]["scopes"]).iter().map(|it| json!({ "scopeName": it }));
        let selected = elements(&body["spec"]["scopeSelector"]["matchExpressions"]).iter().cloned();
        Self {
            name: object.id.name.clone(),
            hard: amounts(&body["spec"]["hard"]),
            scopes: named.chain(selected).collect(),
            is_pooled: pool::is_pooled(object),
            used: BTreeMap::new(),
            replaceable: amounts(&body["status"]["used"]),
        }
    }

    pub fn forget_use(&mut self) {
        self.used.clear();
        self.replaceable.clear();
    }

    fn covers(&self, (pod, resources): Pod<'_>, default_class: Option<&str>) -> bool {
        let spec = pod.spec();
        let is_best_effort = || {
            let sections = resources.containers.iter().flat_map(|it| [&it.requests, &it.limits]);
            sections
                .flatten()
                .all(|(name, it)| it.milli() == 0 || !["cpu", "memory"].contains(&name.as_str()))
        };
        let class =
            spec["priorityClassName"].as_str().filter(|it| !it.is_empty()).or(default_class);
        self.scopes.iter().all(|scope| match scope["scopeName"].as_str().unwrap_or_default() {
            "Terminating" => !spec["activeDeadlineSeconds"].is_null(),
            "NotTerminating" => spec["activeDeadlineSeconds"].is_null(),
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "CrossNamespacePodAffinity" => has_affinity_across_namespaces(spec),
            "PriorityClass" => {
                let is_listed = elements(&scope["values"]).iter().any(|it| it.as_str() == class);
                match scope["operator"].as_str() {
                    Some("In") => is_listed,
                    Some("NotIn") => !is_listed,
                    Some("DoesNotExist") => class.is_none(),
                    _ => class.is_some(),
                }
            }
            _ => false,
        })
    }

    fn check(
        &self,
        resource: &str,
        requested: u128,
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
                "exceeded quota: {}, requested: {resource}={requested}, used: {resource}={used}, \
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
    let kind = PolicyKind::of(object).built_in();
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
                requested =
                    requested.saturating_add(of_pod(pod.1, resource).saturating_mul(replicas));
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

/// What a `pod` that exists takes of `quotas`.
pub fn of_running(quotas: &[Quota], pod: &Value) -> QuotaUse {
    let mut used = QuotaUse::default();
    let (Some(template), Ok(resources)) = (PodTemplate::of(pod), PodResources::of(&pod["spec"]))
    else {
        return used;
    };
    for (index, quota) in
        quotas.iter().enumerate().filter(|(_, it)| it.covers((&template, &resources), None))
    {
        used.0.extend(quota.hard.keys().map(|it| (index, it.clone(), of_pod(&resources, it))));
    }
    used
}

/// What a pod, a claim or a Service that exists would count against a quota on `resource`.
pub fn counted(object: &Object, resource: &str) -> u128 {
    if object.id.kind != Kind::POD {
        return of_object(
            object.body(),
            Some(&object.id.kind),
            resource,
            &ClusterDefaults::default(),
        );
    }
    PodResources::of(&object["spec"]).map_or(0, |resources| of_pod(&resources, resource))
}

/// A quota on CPU or memory obliges every container to say what it takes.
fn require_amount(quota: &Quota, resource: &str, (pod, resources): Pod<'_>, verdict: &mut Verdict) {
    let (section, name) = section_of(resource);
    let lacking = resources.containers.iter().filter(|it| !it.section(section).contains_key(name));
    for container in lacking.filter(|_| ["cpu", "memory"].contains(&name)) {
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

fn section_of(resource: &str) -> (Section, &str) {
    match resource.strip_prefix("limits.") {
        Some(name) => (Section::Limits, name),
        None => (Section::Requests, resource.trim_start_matches("requests.")),
    }
}

fn of_pod(resources: &PodResources<'_>, resource: &str) -> u128 {
    if ["pods", "count/pods"].contains(&resource) {
        return UNIT;
    }
    let (section, name) = section_of(resource);
    // Kubernetes counts an extended resource only as `requests.<name>`.
    let is_counted = !name.contains('/') || resource.starts_with("requests.");
    resources.total(section, name).filter(|_| is_counted).unwrap_or(0)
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
) -> u128 {
    let claims =
        claims(object).into_iter().map(|(_, claim)| of_claim(&claim["spec"], resource, defaults));
    let of_claims = claims.sum::<u128>().saturating_mul(replicas(object));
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

fn of_claim(spec: &Value, resource: &str, defaults: &ClusterDefaults) -> u128 {
    let class = spec["storageClassName"].as_str().or(defaults.storage_class.as_deref());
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
