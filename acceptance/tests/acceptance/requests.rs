//! How many requests each step takes. Unlike times, request counts are stable enough to assert.

use acceptance::{Root, Scene, on_one_cli};
use xtask::proxy::{Proxy, Seen};

use crate::fixtures::tenant;

/// The benchmark's tenants, each of three namespaces and with all six guardrails.
fn tenants<'a>(scene: &'a Scene, prefix: &str, count: usize) -> (Root<'a>, Proxy) {
    let root = scene.root();
    root.file("versions.tf", include_str!("../../../xtask/src/bench/ours.tf"));
    root.env("TF_VAR_prefix", &scene.real(prefix)).env("TF_VAR_tenants", &count.to_string());
    let proxy = scene.proxy_for(&root);
    (root, proxy)
}

fn plan(root: &Root<'_>, proxy: &Proxy) -> Vec<Seen> {
    proxy.take_seen();
    root.plan().exits(0);
    proxy.take_seen()
}

fn requests_grow_only_with_what_a_state_writes(scene: &Scene) {
    let (one, proxy) = tenants(scene, "TEAM-a", 1);
    one.try_apply().exits(0);
    let alone = plan(&one, &proxy);

    let (many, counter) = tenants(scene, "TEAM-b", 30);
    many.try_apply().exits(0);
    let seen = counter.take_seen();
    // A slow machine renews locks, and has to release one again if a renewal was in flight. So of
    // the requests for locks, only those that take one are counted.
    let (for_locks, others): (Vec<_>, Vec<_>) =
        seen.iter().partition(|request| request.path.contains("/leases"));
    assert_eq!(for_locks.iter().filter(|request| request.method == "POST").count(), 30 + 1);
    // The tenants' hosts are reserved together, with some retries if other tests do that too.
    let (for_hosts, others): (Vec<&Seen>, Vec<_>) = others.into_iter().partition(|request| {
        request.path.contains("/tenancy-reservations") || request.path.contains("/tenancy-probe")
    });
    assert!(for_hosts.iter().filter(|request| request.is_write()).count() <= 12, "{for_hosts:#?}");
    // Each tenant takes 25 writes: 23 objects, and its record twice. The other 2 are the quota's.
    let writes = others.iter().filter(|request| request.is_write()).count();
    assert_eq!(writes, 30 * 25 + 2);
    assert!(others.len() - writes <= 30 * 10 + 100, "{} requests", others.len());

    let shared = plan(&many, &counter);
    // On a busy machine the first tenants are read one by one, and more of them on a larger cluster.
    let one_by_one = (scene.kube.list("Tenant", "").len() / 50).max(2);
    assert!(
        shared.len() <= 25 + 20 * one_by_one && !shared.iter().any(Seen::is_write),
        "{shared:#?}"
    );

    let among = plan(&one, &proxy);
    let bytes = |requests: &[Seen]| requests.iter().map(|request| request.bytes).sum::<usize>();
    assert_eq!(among.len(), alone.len());
    // Allow a tenth more: resource versions have grown longer, and controllers have written their
    // statuses.
    assert!(
        bytes(&among) < bytes(&alone) * 11 / 10,
        "{} bytes against {}",
        bytes(&among),
        bytes(&alone)
    );
}

fn a_plan_of_one_tenant_does_not_grow_with_its_namespaces(scene: &Scene) {
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    let counts = [17, 25].map(|count| {
        let names = format!("with_tenant_prefix = [for n in range({count}) : \"n${{n}}\"]");
        root.write(&tenant(&names, "")).try_apply().exits(0);
        plan(&root, &proxy).len()
    });
    assert!(counts[0] == counts[1] && counts[0] <= 30, "{counts:?}");
}

on_one_cli!(
    requests_grow_only_with_what_a_state_writes,
    a_plan_of_one_tenant_does_not_grow_with_its_namespaces
);
