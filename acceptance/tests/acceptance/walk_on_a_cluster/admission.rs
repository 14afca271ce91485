//! Asks the API server whether it admits the next pod of a workload.

use acceptance::Kube;
use serde_json::{Value, json};
use tenancy_core::object::{Kind, Object, elements};
use tenancy_core::quantity::Quantity;
use xtask::api::Reply;

use super::MEMBER;
use crate::walk::NextPod;
use crate::walk::teams::template_of;

const CONTROLLER: &str = "system:serviceaccount:kube-system:replicaset-controller";

/// Has `user` create `object` as a dry run. Any service account that a pod names is made first.
pub fn dry_run(kube: &Kube, user: &str, object: &Object) -> Reply {
    if let Some(name) = object["spec"]["serviceAccountName"].as_str() {
        let id = format!("ServiceAccount/{}/{name}", object.id.namespace.as_ref().unwrap());
        if kube.find(&id).is_none() {
            kube.create(&id, json!({}));
        }
    }
    kube.as_user(user, &[]).dry_run(&object.id.to_string(), object.body())
}

/// The rule that has refused with this `message`. It is empty for a guardrail.
pub fn rule_of(message: &str) -> &'static str {
    let phrases = [
        ("violates PodSecurity", "pod-security"),
        ("'tenancy-policy-house'", "policy/house"),
        ("'tenancy-", ""),
        ("exceeded quota", "quota"),
        ("failed quota", "quota"),
        ("per Container is", "limit-range"),
        ("must be less than or equal to cpu limit", "limit-range"),
    ];
    let found = phrases.iter().find(|(phrase, _)| message.contains(phrase));
    found.unwrap_or_else(|| panic!("no rule of the walk says: {message}")).1
}

pub fn next_pod(kube: &Kube, workload: &Object, old: Option<&Object>) -> NextPod {
    let mut pod = template_of(workload).clone();
    if workload.id.kind == Kind::DEPLOYMENT {
        pod["metadata"]["labels"]["pod-template-hash"] = "abc".into();
    }
    let id = Kind::POD.within(workload.id.namespace.as_ref().unwrap(), "next");
    let user = if workload.id.kind == Kind::POD { MEMBER } else { CONTROLLER };
    let mut reply = dry_run(kube, user, &Object::from_json(id.clone(), pod.clone()));
    // A freeze stops whoever makes a bare pod, and it is meant to.
    if reply.message().contains("is cordoned") {
        reply = dry_run(kube, CONTROLLER, &Object::from_json(id, pod));
    }
    let message = reply.message();
    if reply.is_ok() || old.is_some_and(|old| fits_in_place_of(kube, message, old)) {
        return NextPod::Admitted;
    }
    if message.contains("exceeded quota") {
        return NextPod::LacksRoom;
    }
    NextPod::Refused(rule_of(message).into())
}

/// Whether a pod that was refused with `message` is only short of the room that the `old` one takes. Quotas
/// are asked last, so all else has admitted it.
fn fits_in_place_of(kube: &Kube, message: &str, old: &Object) -> bool {
    let Some((_, requested)) =
        message.split_once("exceeded quota: ").and_then(|(_, it)| it.split_once("requested: "))
    else {
        return false;
    };
    let milli =
        |amount: &Value| amount.as_str().map_or(0, |it| it.parse::<Quantity>().unwrap().milli());
    let spec = &old["spec"];
    let old_cpu = milli(&spec["containers"][0]["resources"]["requests"]["cpu"])
        + milli(&spec["overhead"]["cpu"]);
    // The message has the request only if that is what exceeds the quota which it names.
    let mut amounts = requested.split(", used").next().unwrap().split(',');
    let new_cpu =
        amounts.find_map(|it| it.strip_prefix("cpu=")).map_or(old_cpu, |it| milli(&it.into()));
    let quotas = kube.list(&format!("ResourceQuota/{}/", old.id.namespace.as_ref().unwrap()), "");
    let counts_it = |quota: &&Value| {
        let selector = elements(&quota["spec"]["scopeSelector"]["matchExpressions"]);
        selector.iter().all(|it| elements(&it["values"]).contains(&spec["priorityClassName"]))
    };
    quotas.iter().filter(counts_it).all(|quota| {
        let (hard, used) = (&quota["status"]["hard"], &quota["status"]["used"]);
        let fits = |resource: &str, old, new| {
            hard[resource].is_null() || milli(&used[resource]) + new <= milli(&hard[resource]) + old
        };
        fits("pods", 0, 0) && (new_cpu == 0 || fits("cpu", old_cpu, new_cpu))
    })
}
