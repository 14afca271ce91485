//! What `tenancy reconcile --watch` tells Prometheus.
//!
//! The gauges are made afresh for each scrape from what the leader knows, so a series ends with its
//! namespace or its tenant.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tenancy_core::metering::{Billed, Bookkeeper};
use tenancy_core::object::{Kind, ObjectId};
use tenancy_core::quantity::UNIT;
use tenancy_core::render::LIMITS_NAME;
use tenancy_core::report::cost::{Cost, Grouping, Level, Report, as_float};
use tenancy_core::report::endings::Ending;
use tenancy_core::report::usage::Usage;
use tenancy_core::time::Timestamp;
use tenancy_core::{hibernation, keys};

use super::events::WatchEvent;
use crate::memo::lock;

type Labels = Vec<(&'static str, String)>;
type Sum = Counter<f64, AtomicU64>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// What can fail, as the label `task` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    Access,
    Cost,
    Hibernation,
    Pools,
    Previews,
    Repair,
    Resync,
    Watch,
}

impl Task {
    const ALL: [Self; 8] = [
        Self::Access,
        Self::Cost,
        Self::Hibernation,
        Self::Pools,
        Self::Previews,
        Self::Repair,
        Self::Resync,
        Self::Watch,
    ];

    fn labels(self) -> Labels {
        vec![("task", format!("{self:?}").to_lowercase())]
    }
}

#[derive(Default)]
pub struct Metrics {
    repairs: Family<Labels, Counter>,
    failures: Family<Labels, Counter>,
    known: Mutex<Known>,
    /// It outlasts a term as leader, so that its counters never fall.
    pub(super) bookkeeper: Mutex<Bookkeeper>,
}

#[derive(Default)]
struct Known {
    /// The tenant and the use of each namespace that has a quota.
    quotas: BTreeMap<String, (String, Usage)>,
    /// The tenant of each namespace that sleeps.
    asleep: BTreeMap<String, String>,
    /// How many objects of each tenant could not be repaired.
    drift: BTreeMap<String, usize>,
    /// The namespaces that have been let go of, and keep their quotas.
    released: BTreeSet<String>,
    /// What ends, by the object that tells of it.
    endings: BTreeMap<ObjectId, BTreeSet<Ending>>,
}

impl Known {
    fn note_endings(&mut self, event: &WatchEvent) {
        let Some(object) = event.object() else { return };
        match event.existing().map(Ending::noted_on).filter(|it| !it.is_empty()) {
            Some(endings) => self.endings.insert(object.id.clone(), endings),
            None => self.endings.remove(&object.id),
        };
    }
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// Learns from an event of any kind.
    pub(super) fn note(&self, event: &WatchEvent) {
        let known = &mut *lock(&self.known);
        if matches!(event, WatchEvent::Starting(kind) if *kind == Kind::RESOURCE_QUOTA) {
            known.quotas.clear();
            known.asleep.clear();
        }
        if let Some(id) = event.object().map(|it| &it.id).filter(|id| id.kind == Kind::NAMESPACE) {
            known.released.remove(&id.name);
            let released = event.existing().filter(|it| it.label(keys::RELEASED).is_some());
            known.released.extend(released.map(|it| it.id.name.clone()));
        }
        match event {
            WatchEvent::Starting(kind) => known.endings.retain(|id, _| id.kind != *kind),
            _ => known.note_endings(event),
        }
        let Some(quota) = event.object().filter(|it| it.id.kind == Kind::RESOURCE_QUOTA) else {
            return;
        };
        let namespace = quota.id.namespace.clone().unwrap_or_default();
        let tenant = event.existing().and_then(|it| it.label(keys::TENANT)).map(String::from);
        if quota.id.name == LIMITS_NAME {
            known.quotas.remove(&namespace);
            known.quotas.extend(tenant.map(|it| (namespace, (it, Usage::of_quota(quota)))));
        } else if hibernation::is_quota(&quota.id) {
            known.asleep.remove(&namespace);
            known.asleep.extend(tenant.map(|it| (namespace, it)));
        }
    }

    pub(super) fn add_repairs(&self, tenant: &str, objects: usize) {
        self.repairs.get_or_create(&vec![("tenant", tenant.to_owned())]).inc_by(objects as u64);
    }

    pub(super) fn add_failure(&self, task: Task) {
        self.failures.get_or_create(&task.labels()).inc();
    }

    pub(super) fn set_drift(&self, tenant: &str, objects: usize) {
        let drift = &mut lock(&self.known).drift;
        drift.insert(tenant.to_owned(), objects);
        drift.retain(|_, objects| *objects > 0);
    }

    /// Notes that no tenant has drift but those that have `drifted`.
    pub(super) fn keep_drift_of(&self, drifted: &[String]) {
        lock(&self.known).drift.retain(|tenant, _| drifted.contains(tenant));
    }

    /// Drops what only a leader can keep up to date.
    pub(super) fn forget(&self) {
        *lock(&self.known) = Known::default();
    }

    /// All of them, in the text format of OpenMetrics.
    pub fn text(&self, is_leader: bool) -> String {
        let mut registry = Registry::with_prefix("tenancy");
        let mut gauges = |name: &str, help: &str| {
            let family = Gauges::default();
            registry.register(name, help, family.clone());
            move |labels: Labels, value: f64| {
                family.get_or_create(&labels).set(value);
            }
        };
        let hard = gauges("quota_hard", "A namespace's quota, in cores, bytes or objects");
        let used = gauges("quota_used", "How much of it is used");
        let asleep = gauges("namespace_asleep", "1 for a namespace that hibernates");
        let drift = gauges("drift_objects", "How many of a tenant's objects could not be repaired");
        let expiry = gauges(
            "expiry_timestamp_seconds",
            "When an exception, a binding, a connection or a preview ends",
        );

        let known = lock(&self.known);
        let place = |tenant: &String, name: &String| {
            vec![("tenant", tenant.clone()), ("namespace", name.clone())]
        };
        for (namespace, (tenant, usage)) in
            known.quotas.iter().filter(|(name, _)| !known.released.contains(*name))
        {
            for (gauge, amounts) in [(&hard, &usage.hard), (&used, &usage.used)] {
                for (resource, amount) in amounts {
                    let labels =
                        [place(tenant, namespace), vec![("resource", resource.clone())]].concat();
                    gauge(labels, as_float(amount.milli()) / as_float(UNIT));
                }
            }
            // A series that starts at 0 lets `increase` see the first repair.
            self.add_repairs(tenant, 0);
            drift(vec![("tenant", tenant.clone())], 0.0);
        }
        for (namespace, tenant) in &known.asleep {
            asleep(place(tenant, namespace), 1.0);
        }
        for (tenant, objects) in &known.drift {
            drift(vec![("tenant", tenant.clone())], as_float(*objects as u128));
        }
        // Of two with the same labels, the earlier is set last.
        let endings: BTreeSet<_> = known.endings.values().flatten().collect();
        for Ending { expires, tenant, kind, name } in endings.into_iter().rev() {
            let labels = vec![
                ("tenant", tenant.clone()),
                ("kind", kind.to_string()),
                ("name", name.clone()),
            ];
            expiry(labels, expires.0.as_duration().as_secs_f64());
        }
        drop(known);
        self.register_costs(&mut registry);
        for task in Task::ALL {
            self.failures.get_or_create(&task.labels()).inc_by(0);
        }
        let leader = Gauge::<i64>::default();
        leader.set(is_leader.into());
        registry.register("leader", "1 if this process does the work", leader);
        registry.register("repairs", "The objects that were repaired", self.repairs.clone());
        registry.register(
            "failures",
            "The tries of a task that have failed",
            self.failures.clone(),
        );
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &registry);
        text
    }

    fn register_costs(&self, registry: &mut Registry) {
        let mut bookkeeper = lock(&self.bookkeeper);
        let report = bookkeeper.meter().map(|it| it.report(&Grouping::By(Level::Environment)));
        let counters = bookkeeper.counters(Timestamp::now().as_second());
        drop(bookkeeper);
        let labels = |values: [&str; 3]| -> Labels {
            ["tenant", "environment", "currency"]
                .into_iter()
                .zip(values.map(String::from))
                .collect()
        };
        let mut gauges = |name: &str, help: &str, money: fn(&Cost) -> f64| {
            let family = Gauges::default();
            if let Some(Report { currency, lines, .. }) = &report {
                for (key, cost) in lines {
                    family.get_or_create(&labels([&key[0], &key[1], currency])).set(money(cost));
                }
            }
            registry.register(name, help, family);
        };
        gauges("cost_reserved", "The monthly price of the quotas", Cost::reserved);
        gauges("cost_requested", "The monthly price of what is requested", Cost::requested);
        let mut sums = |name: &str, help: &str, money: fn(&Billed) -> f64| {
            let family = Family::<Labels, Sum>::default();
            for ((tenant, environment, currency), billed) in &counters.billed {
                family
                    .get_or_create(&labels([tenant, environment, currency]))
                    .inc_by(money(billed));
            }
            registry.register(name, help, family);
        };
        sums("billed_reserved", "What the quotas have cost while this process led", |it| {
            it.reserved
        });
        sums("billed_requested", "What the requests have cost while this process led", |it| {
            it.requested
        });
        sums("billed_saved", "What sleep has taken off the cost of the quotas", |it| it.saved);
        let seconds = Sum::default();
        seconds.inc_by(counters.seconds);
        registry.register("billed_seconds", "The time that this process has billed", seconds);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::object::Object;

    use super::*;

    #[test]
    fn an_exception_has_a_series_for_as_long_as_a_namespace_has_it() {
        let metrics = Metrics::default();
        let namespace =
            Object::new(Kind::NAMESPACE.named("dev"), json!({})).with_label(keys::TENANT, "a");
        let line = "image-registries,2027-01-29T00:00:00Z,report,quay.io";
        metrics
            .note(&WatchEvent::Present(namespace.clone().with_annotation(keys::EXCEPTIONS, line)));
        let series = r#"tenancy_expiry_timestamp_seconds{tenant="a",kind="exception",name="report"} 1801180800"#;
        assert!(metrics.text(true).contains(series), "{}", metrics.text(true));
        metrics.note(&WatchEvent::Changed(namespace));
        assert!(!metrics.text(true).contains(series));
    }

    #[test]
    fn a_series_ends_with_its_quota_and_a_count_outlives_the_lead() {
        let metrics = Metrics::default();
        let body = json!({ "spec": { "hard": { "requests.cpu": "1500m" } } });
        let quota = Object::new(Kind::RESOURCE_QUOTA.within("dev", LIMITS_NAME), body)
            .with_label(keys::TENANT, "a");
        let hard = r#"tenancy_quota_hard{tenant="a",namespace="dev",resource="requests.cpu"} 1.5"#;
        metrics.note(&WatchEvent::Present(quota.clone()));
        assert!(metrics.text(true).contains(hard), "{}", metrics.text(true));
        let released =
            Object::new(Kind::NAMESPACE.named("dev"), json!({})).with_label(keys::RELEASED, "true");
        metrics.note(&WatchEvent::Changed(released.clone()));
        assert!(!metrics.text(true).contains(hard));
        metrics.note(&WatchEvent::Deleted(released));
        metrics.note(&WatchEvent::Deleted(quota));
        assert!(!metrics.text(true).contains(hard));

        metrics.set_drift("a", 2);
        metrics.add_failure(Task::Watch);
        assert!(metrics.text(true).contains(r#"tenancy_drift_objects{tenant="a"} 2"#));
        metrics.forget();
        let text = metrics.text(false);
        assert!(
            text.contains(r#"tenancy_failures_total{task="watch"} 1"#)
                && !text.contains("drift_objects{")
        );
    }
}
