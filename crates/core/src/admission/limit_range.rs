//! LimitRanges: the defaults that they give containers, and the bounds that they set.

use serde_json::Value;

use super::{LIMIT_RANGE, PodTemplate};
use crate::k8s::{PodResources, ResourceList, Section, quantity, resource_list};
use crate::model::LimitType;
use crate::object::{Kind, Object, elements};
use crate::policy::Verdict;
use crate::problem::{Path, PathStep};
use crate::quantity::{Milli, Quantity, UNIT};

#[derive(Clone, Debug)]
pub struct LimitRange {
    name: String,
    items: Vec<Item>,
}

#[derive(Clone, Debug)]
struct Item {
    applies_to: LimitType,
    default: ResourceList,
    default_request: ResourceList,
    min: ResourceList,
    max: ResourceList,
    ratio: ResourceList,
}

impl LimitRange {
    pub fn from_object(object: &Object) -> Self {
        let item = |item: &Value| {
            Some(Item {
                applies_to: item["type"].as_str()?.parse().ok()?,
                default: resource_list(&item["default"]),
                default_request: resource_list(&item["defaultRequest"]),
                min: resource_list(&item["min"]),
                max: resource_list(&item["max"]),
                ratio: resource_list(&item["maxLimitRequestRatio"]),
            })
        };
        let items = elements(&object["spec"]["limits"]).iter().filter_map(item).collect();
        Self { name: object.id.name.clone(), items }
    }

    fn items(&self, applies_to: LimitType) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.applies_to == applies_to)
    }

    fn give_defaults(&self, resources: &mut PodResources<'_>) {
        for item in self.items(LimitType::Container) {
            resources.give_defaults(&item.default_request, &item.default);
        }
    }

    fn remedy(&self) -> String {
        format!("keep to the bounds of the LimitRange {}, or have them changed", self.name)
    }
}

/// Judges the resources of `pod`, and gives them with their defaults if those are certain.
pub fn judge_pod<'a>(
    ranges: &[LimitRange],
    pod: &PodTemplate<'a>,
    verdict: &mut Verdict,
) -> Option<PodResources<'a>> {
    let written = PodResources::from_spec(pod.spec())
        .map_err(|(path, cause)| {
            verdict.refuse(
                LIMIT_RANGE,
                pod.path("spec").concat(&path),
                cause,
                "correct the amount",
            );
        })
        .ok()?;
    // Kubernetes applies LimitRanges in no fixed order, and the first to have a default wins.
    let with_first = |first: usize| {
        let mut resources = written.clone();
        ranges.iter().skip(first).chain(ranges).for_each(|it| it.give_defaults(&mut resources));
        let mut verdict = Verdict::default();
        check_bounds(ranges, &resources, pod, &mut verdict);
        (resources, verdict)
    };
    let (resources, found) = with_first(0);
    let others: Vec<_> = (1..ranges.len()).map(with_first).collect();
    if others.iter().all(|(other, _)| *other == resources) {
        verdict.add(found);
        return Some(resources);
    }
    if !found.violations.is_empty() && others.iter().all(|(_, it)| !it.violations.is_empty()) {
        verdict.add(found);
    } else {
        let cause = "the namespace's LimitRanges have different defaults, and Kubernetes picks any";
        verdict.leave_open(LIMIT_RANGE, cause);
    }
    None
}

fn check_bounds(
    ranges: &[LimitRange],
    resources: &PodResources<'_>,
    pod: &PodTemplate<'_>,
    verdict: &mut Verdict,
) {
    for container in &resources.containers {
        let field = |section, name: &str| pod.path("spec").concat(&container.path(section, name));
        for (name, request) in &container.requests {
            if let Some(limit) = container.limits.get(name).filter(|limit| *limit < request) {
                verdict.refuse(
                    LIMIT_RANGE,
                    field(Section::Requests, name),
                    format!("its request of {request} must be less than or equal to {name} limit of {limit}"),
                    "set a limit that is at least the request; a container without one gets the default",
                );
            }
        }
        let amount =
            |section, name: &str| container.section(section).get(name).map(Quantity::milli);
        for range in ranges {
            for (section, name, message) in
                range.items(LimitType::Container).flat_map(|it| it.faults(amount))
            {
                verdict.refuse(LIMIT_RANGE, field(section, name), message, range.remedy());
            }
        }
    }
    for range in ranges {
        let amount = |section, name: &str| resources.total(section, name);
        for (.., message) in range.items(LimitType::Pod).flat_map(|it| it.faults(amount)) {
            verdict.refuse(LIMIT_RANGE, pod.path("spec.containers"), message, range.remedy());
        }
    }
}

/// Judges `object` if it is a claim, or else its templates of claims.
pub fn judge_claims(ranges: &[LimitRange], object: &Value, verdict: &mut Verdict) {
    for (path, claim) in claims(object) {
        let size = quantity(&claim["spec"]["resources"]["requests"]["storage"]).ok();
        // A claim has no limit, so its request counts for both bounds.
        let amount = |_, _: &str| size.as_ref().map(Quantity::milli);
        for range in ranges {
            for (.., message) in range.items(LimitType::Claim).flat_map(|it| it.faults(amount)) {
                let field = path.fields("spec.resources.requests.storage");
                verdict.refuse(
                    LIMIT_RANGE,
                    field,
                    message.replace("limit is", "request is"),
                    range.remedy(),
                );
            }
        }
    }
}

/// `object` if it is a claim, or else the claims that each of its pods brings, each with its path.
pub fn claims(object: &Value) -> Vec<(Path, &Value)> {
    if object["kind"] == *Kind::CLAIM.name {
        return vec![(Path::default(), object)];
    }
    let Some(pod) = PodTemplate::in_workload(object) else { return Vec::new() };
    let templates = elements(&object["spec"]["volumeClaimTemplates"]).iter().enumerate();
    let path =
        |index| Path::default().fields("spec.volumeClaimTemplates").join(PathStep::Index(index));
    let of_set = templates.map(|(index, claim)| (path(index), claim));
    let ephemeral =
        elements(&pod.spec()["volumes"]).iter().enumerate().filter_map(|(index, it)| {
            let path = pod.path("spec.volumes").join(PathStep::Index(index));
            let claim = it["ephemeral"].get("volumeClaimTemplate")?;
            Some((path.fields("ephemeral.volumeClaimTemplate"), claim))
        });
    of_set.chain(ephemeral).collect()
}

impl Item {
    /// Each bound that is broken, in Kubernetes' words. `amount` gives a request or a limit.
    fn faults(
        &self,
        amount: impl Fn(Section, &str) -> Option<Milli>,
    ) -> Vec<(Section, &str, String)> {
        use Section::{Limits, Requests};
        let kind = self.applies_to;
        let mut faults = Vec::new();
        let bounds = [
            ("minimum", &self.min, [Requests, Limits]),
            ("maximum", &self.max, [Limits, Requests]),
        ];
        for (word, bounds, [needed, other]) in bounds {
            for (name, bound) in bounds {
                let breaks = |milli: Milli| {
                    if needed == Requests { milli < bound.milli() } else { milli > bound.milli() }
                };
                let (section, found) = match (amount(needed, name), amount(other, name)) {
                    (None, _) => (needed, None),
                    (Some(milli), _) if breaks(milli) => (needed, Some(milli)),
                    (_, Some(milli)) if breaks(milli) => (other, Some(milli)),
                    _ => continue,
                };
                let noun = section.field().trim_end_matches('s');
                let found = found.map_or_else(
                    || "not specified".to_owned(),
                    |it| Quantity::from_milli(it).to_string(),
                );
                let message =
                    format!("{word} {name} usage per {kind} is {bound}, but {noun} is {found}");
                faults.push((section, name.as_str(), message));
            }
        }
        for (name, ratio) in &self.ratio {
            let [request, limit] =
                [Requests, Limits].map(|section| amount(section, name).unwrap_or(0));
            if request == 0 || limit == 0 || limit * UNIT > request.saturating_mul(ratio.milli()) {
                let [request, limit] = [request, limit].map(Quantity::from_milli);
                let message = format!(
                    "{name} max limit to request ratio per {kind} is {ratio}, but it has {limit} to {request}"
                );
                faults.push((Limits, name.as_str(), message));
            }
        }
        faults
    }
}

/// `object`, and if it is a pod, without the requests and limits that a LimitRange has given it. Made
/// again from its manifest, it would get the defaults of that time.
pub fn before_defaults(object: Object) -> Object {
    // Such as `LimitRanger plugin set: cpu, memory request for container a; cpu limit for init container b`.
    let note = object.annotation("kubernetes.io/limit-ranger");
    let Some(note) = note.and_then(|it| it.strip_prefix("LimitRanger plugin set: ")) else {
        return object;
    };
    let mut body = object.body().clone();
    let mut take_out = |entry: &str| {
        let (amounts, place) = entry.split_once(" for ")?;
        let (resources, section) = amounts.rsplit_once(' ')?;
        let (sort, name) = place.rsplit_once(' ')?;
        let list = if sort == "container" { "/spec/containers" } else { "/spec/initContainers" };
        let container =
            body.pointer_mut(list)?.as_array_mut()?.iter_mut().find(|it| it["name"] == name)?;
        let amounts = container.pointer_mut(&format!("/resources/{section}s"))?.as_object_mut()?;
        amounts.retain(|resource, _| resources.split(", ").all(|it| it != resource));
        Some(())
    };
    for entry in note.split("; ") {
        take_out(entry);
    }
    Object::from_json(object.id, body)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_loses_only_the_amounts_that_it_was_given() {
        let both = json!({ "cpu": "1", "memory": "1Gi" });
        let containers =
            json!([{ "name": "a", "resources": { "requests": both, "limits": both } }]);
        let spec = json!({ "containers": containers, "initContainers": containers });
        let note = "LimitRanger plugin set: cpu, memory limit for container a; cpu request for init container a";
        let pod = Object::new(Kind::POD.within("a", "a"), json!({ "spec": spec }));
        let pod = before_defaults(pod.with_annotation("kubernetes.io/limit-ranger", note));
        let resources = |list: &str| &pod["spec"][list][0]["resources"];
        assert_eq!(resources("containers"), &json!({ "requests": both, "limits": {} }));
        assert_eq!(
            resources("initContainers"),
            &json!({ "requests": { "memory": "1Gi" }, "limits": both })
        );
    }
}
