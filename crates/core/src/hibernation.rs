//! Which namespaces sleep, and what that takes.
//!
//! A namespace sleeps by a second ResourceQuota, which admits no pod. Its pods are then deleted, and
//! their controllers cannot replace them. No workload's spec changes, so a GitOps tool or an
//! autoscaler has nothing to undo, and no number of replicas has to be remembered.

use std::collections::BTreeSet;

use serde_json::json;

use crate::k8s::PodCount;
use crate::keys;
use crate::model::{Environment, Hibernation, Tenant};
use crate::names::{EnvironmentName, NamespaceName};
use crate::object::{Kind, Object, ObjectId, elements, group_of};
use crate::problem::{Invalid, invalid};
use crate::record::{SleepOverride, Status};
use crate::time::Timestamp;
use crate::words;

pub const QUOTA_NAME: &str = "tenancy-sleep";

/// The controllers that are known to bring a deleted pod back.
pub const CONTROLLERS: [Kind; 4] =
    [Kind::REPLICA_SET, Kind::STATEFUL_SET, Kind::DAEMON_SET, Kind::REPLICATION_CONTROLLER];

/// A controller that could not replace its pods, so that a sleep would end them for good.
#[derive(Clone, Debug)]
pub struct Stranded {
    pub controller: Object,
    /// The rule that would refuse the next pod, as `tenancy check` names it.
    pub rule: String,
}

/// Whether the namespaces of `environment`, which has this `schedule`, are to be asleep `now`.
pub fn is_due(
    environment: Option<&EnvironmentName>,
    schedule: Option<&Hibernation>,
    status: &Status,
    now: Timestamp,
) -> bool {
    let mut overrides = status.sleep_overrides.iter();
    match overrides.find(|it| it.environment.as_ref() == environment && it.holds(schedule, now)) {
        Some(by_hand) => by_hand.asleep,
        None => schedule.is_some_and(|it| it.is_asleep(now)),
    }
}

/// The namespaces of `tenant` that are to be asleep `now`.
pub fn due_namespaces(tenant: &Tenant, status: &Status, now: Timestamp) -> BTreeSet<NamespaceName> {
    let is_asleep =
        |environment| is_due(name_of(environment), tenant.hibernation_in(environment), status, now);
    let asleep: Vec<_> =
        tenant.environments_and_rest().filter(|it| is_asleep(*it)).map(name_of).collect();
    let layout = tenant.layout_with(&status.namespaces);
    let names = layout.0.keys().filter(|name| status.namespaces.contains_key(*name));
    names
        .filter(|name| asleep.contains(&name_of(layout.environment_of(&tenant.environment, name))))
        .cloned()
        .collect()
}

/// When a schedule or the end of an override next puts a namespace to sleep, or wakes one.
pub fn next_change(tenant: &Tenant, status: &Status, now: Timestamp) -> Option<Timestamp> {
    let schedules = tenant.environments_and_rest().filter_map(|it| tenant.hibernation_in(it));
    let ends = status.sleep_overrides.iter().filter_map(|it| it.until).filter(|end| *end > now);
    schedules.filter_map(|it| it.next_change(now)).chain(ends).min()
}

/// Whether `tenant` ever sleeps, or has yet to wake.
pub fn is_in_use(tenant: &Tenant, status: &Status) -> bool {
    tenant.environments_and_rest().any(|it| tenant.hibernation_in(it).is_some())
        || !status.sleep_overrides.is_empty()
        || !status.asleep.is_empty()
}

/// Notes in `status` that one `environment` of `tenant`, or all of the tenant, is to be `asleep` or
/// awake until its schedule's next change.
pub fn set_by_hand(
    tenant: &Tenant,
    status: &mut Status,
    environment: Option<&EnvironmentName>,
    asleep: bool,
    now: Timestamp,
) -> Result<(), Invalid> {
    let is_chosen = |other| environment.is_none() || name_of(other) == environment;
    let chosen: Vec<_> = tenant.environments_and_rest().filter(|it| is_chosen(*it)).collect();
    if let Some(name) = environment.filter(|_| chosen.is_empty()) {
        let names = words::list(tenant.environment.iter().map(|it| &it.name));
        invalid!(
            "has no environment {name}; it has {}",
            if names.is_empty() { "none" } else { &names }
        );
    }
    for environment in chosen {
        let schedule = tenant.hibernation_in(environment);
        let environment = name_of(environment).cloned();
        status.sleep_overrides.retain(|it| it.environment != environment);
        if asleep != schedule.is_some_and(|it| it.is_asleep(now)) {
            let until = schedule.and_then(|it| it.next_change(now));
            status.sleep_overrides.push(SleepOverride { environment, asleep, since: now, until });
        }
    }
    Ok(())
}

/// Drops the overrides whose time is up, and those whose environment is gone.
pub fn drop_lapsed(tenant: &Tenant, status: &mut Status, now: Timestamp) {
    status.sleep_overrides.retain(|by_hand| {
        tenant.environments_and_rest().any(|it| {
            name_of(it) == by_hand.environment.as_ref()
                && by_hand.holds(tenant.hibernation_in(it), now)
        })
    });
}

fn name_of(environment: Option<&Environment>) -> Option<&EnvironmentName> {
    environment.map(|it| &it.name)
}

/// The address of the quota that keeps `namespace` asleep.
pub fn quota_id(namespace: &str) -> ObjectId {
    Kind::RESOURCE_QUOTA.within(namespace, QUOTA_NAME)
}

/// The quota that keeps `namespace` asleep.
pub fn quota(tenant: &str, namespace: &str) -> Object {
    Object::from_json(quota_id(namespace), json!({ "spec": { "hard": { "pods": "0" } } }))
        .with_label(keys::TENANT, tenant)
}

/// Whether the live `quota` of a sleep refuses pods yet. Admission goes by a quota's status.
pub fn is_in_force(quota: &Object) -> bool {
    quota["status"]["hard"]["pods"] == "0"
}

/// Whether `id` is the address of a quota that keeps a namespace asleep.
pub fn is_quota(id: &ObjectId) -> bool {
    id.kind == Kind::RESOURCE_QUOTA && id.name == QUOTA_NAME
}

/// Whether `pod` can be deleted for the night: a controller will bring it back, and no claim goes
/// with it, as that of an ephemeral volume would.
pub fn comes_back(pod: &Object) -> bool {
    let owners = elements(&pod["metadata"]["ownerReferences"]);
    let is_controlled_by = |kind: &Kind| {
        owners.iter().any(|owner| {
            owner["controller"] == true
                && owner["kind"] == *kind.name
                && owner["apiVersion"].as_str().map(group_of) == Some(kind.group())
        })
    };
    CONTROLLERS.iter().any(is_controlled_by)
        && elements(&pod["spec"]["volumes"]).iter().all(|it| it["ephemeral"].is_null())
}

/// Whether `controller` has made `pod`.
pub fn controls(controller: &Object, pod: &Object) -> bool {
    let owners = elements(&pod["metadata"]["ownerReferences"]);
    owners.iter().any(|owner| owner["controller"] == true && owner["uid"] == controller.uid())
}

/// Whether `pod` has been deleted, and should be gone by `now`. Its node is down, or a finalizer keeps it.
pub fn is_overdue(pod: &Object, now: Timestamp) -> bool {
    const MARGIN_SECONDS: i64 = 30;
    let end = pod["metadata"]["deletionTimestamp"].as_str().and_then(|it| it.parse().ok());
    end.is_some_and(|end| now.duration_since(end).as_secs() > MARGIN_SECONDS)
}

/// Whether `object` is a Job that lacks a pod, and fails if it waits too long for that.
pub fn could_miss_its_deadline(object: &Object) -> bool {
    object.id.kind == Kind::JOB
        && object["spec"]["activeDeadlineSeconds"].is_number()
        && PodCount::from_controller(object).missing() > 0
}
