//! A platform that runs, and sheets of the ledger as a leader would have left them.

use std::time::{Duration, SystemTime};

use acceptance::{Root, Scene, User, eventually};
use serde_json::{Value, json};
use tenancy_core::ledger::{Month, Second, Span, sheet_id};
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use crate::fixtures::admin_binding;

pub const HOUR: Second = 3600;
pub const DAY: Second = 24 * HOUR;

/// It must stay text in every output.
pub const MARKUP: &str =
    r#"</td></script><img src="x.png" onerror="document.title='run'"><b id="injected">&amp;"#;

/// Each namespace, with the cores of its quota and those that its pod requests.
const NAMESPACES: [(&str, &str, u32, f64); 8] = [
    ("analytics", "dev", 4, 0.5),
    ("analytics", "prod", 4, 3.8),
    ("checkout", "dev", 4, 1.0),
    ("checkout", "prod", 4, 2.5),
    ("payments", "dev", 16, 3.0),
    ("payments", "prod", 16, 11.0),
    ("search", "dev", 4, 0.25),
    ("search", "prod", 4, 2.0),
];

pub fn this_month() -> Month {
    Month::containing(Timestamp::now().as_second())
}

/// Whether reconcile should have written this month's sheets by now. Until then, their absence is no gap.
pub fn is_a_sheet_due() -> bool {
    Timestamp::now().as_second() - this_month().span().start > HOUR
}

/// Applies `platform.tf`, and starts a pod in each namespace.
pub fn platform(scene: &Scene) -> Root<'_> {
    let root = scene.root();
    let soon = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_hours(80));
    root.env("TF_VAR_soon", &soon.to_string())
        .write(include_str!("platform.tf"))
        .try_apply()
        .exits(0);
    for (tenant, kind, _, cores) in NAMESPACES {
        let requests = json!({ "cpu": cores.to_string(), "memory": format!("{}Gi", cores * 3.0) });
        let image = if kind == "dev" { "quay.io/acme/app" } else { "ghcr.io/acme/app" };
        let container =
            json!({ "name": "app", "image": image, "resources": { "requests": requests } });
        scene.kube.create(
            &format!("Pod/{tenant}-{kind}/app"),
            json!({ "spec": { "containers": [container] } }),
        );
    }
    let allocatable = json!({ "cpu": "48", "memory": "256Gi", "pods": "440" });
    scene.kube.create("Node/a", json!({ "status": { "allocatable": allocatable } }));
    root
}

/// Makes a violation, drift, and a binding for an outsider.
pub fn add_trouble(scene: &Scene, root: &Root<'_>) {
    root.edit(r#", "quay.io""#, "").try_apply().exits(0);
    scene.kube.delete("NetworkPolicy/search-dev/tenancy-isolation");
    scene.kube.create(
        "RoleBinding/checkout-prod/debugging",
        admin_binding("User", "contractor@example.org"),
    );
}

/// Puts [`MARKUP`] wherever a user's text gets into the report of the tenant `payments`.
pub fn add_markup(scene: &Scene) {
    scene.kube.create("RoleBinding/payments-prod/markup", admin_binding("User", MARKUP));
    let replace = |path| json!({ "op": "replace", "path": path, "value": MARKUP });
    scene.kube.patch(
        "Tenant/payments",
        json!([replace("/spec/desc"), replace("/spec/exceptions/0/reason")]),
    );
}

/// Stores a sheet of format 1 that has the `covered` time.
pub fn store_sheet(scene: &Scene, tenant: &str, covered: &[Span], entries: &[Value]) {
    let month = Month::containing(covered[0].start);
    let sheet = json!({
        "metadata": { "labels": { "tenancy.tf/tenant": tenant, "tenancy.tf/month": month } },
        "spec": { "format": 1, "tenant": tenant, "month": month, "covered": covered, "entries": entries },
    });
    scene.kube.create(&sheet_id(tenant, month).to_string(), sheet);
}

/// The entry of a namespace at the platform's prices. For each day's number, `cores` gives what is reserved,
/// requested and saved. With each core go 4 GiB.
pub fn entry(
    namespace: &str,
    labels: &Value,
    covered: &[Span],
    cores: impl Fn(usize) -> [f64; 3],
) -> Value {
    let days = |measure: usize, factor: f64| {
        let of_day = |(number, day): (usize, Span)| {
            let seconds: f64 =
                covered.iter().filter_map(|it| it.within(day)).map(Span::seconds).sum();
            cores(number)[measure] * factor * seconds + 0.0
        };
        words::join(Month::containing(covered[0].start).days().enumerate().map(of_day), " ")
    };
    let account = |price: &str, factor| json!({ "price": price, "reserved": days(0, factor), "requested": days(1, factor), "saved": days(2, factor) });
    json!({
        "namespace": namespace,
        "period": Span { start: covered[0].start, end: covered[covered.len() - 1].end },
        "labels": labels,
        "currency": "EUR",
        "resources": { "cpu": account("20", 1.0), "memory": account("3", 4.0) },
    })
}

/// Stores the last month, with an outage of 15 hours. Each `dev` has slept at night and on two days of seven.
pub fn store_last_month(scene: &Scene) {
    let Span { start, end } = this_month().previous().span();
    let outage = start + 17 * DAY + 6 * HOUR;
    store_month(scene, &[Span { start, end: outage }, Span { start: outage + 15 * HOUR, end }]);
}

pub fn store_this_month(scene: &Scene) {
    store_month(scene, &[Span { end: Timestamp::now().as_second(), ..this_month().span() }]);
}

fn store_month(scene: &Scene, covered: &[Span]) {
    for namespaces in NAMESPACES.chunk_by(|left, right| left.0 == right.0) {
        let of_namespace = |&(tenant, kind, cap, cores): &(&str, &str, u32, f64)| {
            let mut labels = json!({ "tenancy.tf/kind": kind });
            if ["checkout", "payments"].contains(&tenant) {
                labels["tenancy.tf/workspace"] = "fintech".into();
            }
            entry(&format!("{tenant}-{kind}"), &labels, covered, |day| {
                let awake =
                    if kind == "prod" { 1.0 } else { [0.5, 0.5, 0.5, 0.5, 0.0, 0.0, 0.5][day % 7] };
                let load = [0.8, 0.9, 1.0, 0.95, 0.7][day % 5];
                [f64::from(cap) * awake, cores * awake * load, f64::from(cap) * (1.0 - awake)]
            })
        };
        store_sheet(
            scene,
            namespaces[0].0,
            covered,
            &namespaces.iter().map(of_namespace).collect::<Vec<_>>(),
        );
    }
}

/// Waits until `command` succeeds, and its JSON `holds`.
#[track_caller]
pub fn until(scene: &Scene, root: &Root<'_>, command: &str, holds: impl Fn(&Value) -> bool) {
    eventually(&format!("`{command}` showed it"), || {
        let printed = scene.tenancy(root, User::Planner, &format!("{command} -o json")).stdout;
        printed.parse().is_ok_and(|it| holds(&it))
    });
}
