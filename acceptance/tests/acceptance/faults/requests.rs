//! Single faults, through a proxy in front of the real API server.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use acceptance::{Scene, on_both_clis, on_one_cli};
use serde_json::json;
use xtask::proxy::{Seen, Treatment};

use crate::fixtures::{
    DEV, DEV_AND_PROD, PURGE, assert_data_intact, owner, put_data, team, tenant,
};

/// Gives `treatment` to the requests for which `picks` is true, and passes the others on.
pub fn when(picks: impl Fn(&Seen) -> bool, treatment: Treatment) -> impl Fn(&Seen) -> Treatment {
    move |request| if picks(request) { treatment.clone() } else { Treatment::Pass }
}

fn a_refresh_that_cannot_read_changes_nothing(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{DEV}\n{PURGE}"), "timeouts { read = \"3s\" }"));
    let proxy = scene.proxy_for(&root);
    let state = root.state_text();
    let html = Treatment::Answer(404, "content-type: text/html\r\n", "<h1>Not Found</h1>".into());
    for (path, treatment, cause) in [
        ("/tenants/", Treatment::Delay(Duration::from_secs(5)), "no answer in time"),
        ("/tenants/", Treatment::status(401, "Unauthorized"), "401 Unauthorized"),
        ("/rolebindings", Treatment::status(403, "Forbidden"), "403 Forbidden"),
        ("/tenants/", html.clone(), "not Kubernetes' own"),
        ("-dev", html.clone(), "not Kubernetes' own"),
        ("/", html, "not Kubernetes' own"),
        (
            "/tenants/",
            Treatment::Answer(200, "", "<h1>Please log in</h1>".into()),
            "did not come from Kubernetes",
        ),
        ("/rolebindings", Treatment::Answer(200, "", "{}".into()), "did not come from Kubernetes"),
    ] {
        proxy.treat(when(move |request| request.path.contains(path), treatment));
        root.try_apply().fails_with(&["Cannot read", cause]);
        assert_eq!(
            root.state("tenancy_tenant.team"),
            json!(
                state.parse::<serde_json::Value>().unwrap()["resources"][1]["instances"][0]["attributes"]
            )
        );
    }

    let first_page =
        json!({ "kind": "RoleBindingList", "metadata": { "continue": "more" }, "items": [] })
            .to_string();
    proxy.treat(move |request| {
        match (request.path.contains("/rolebindings"), request.path.contains("continue=more")) {
            (false, _) => Treatment::Pass,
            (true, false) => Treatment::Answer(200, "", first_page.clone()),
            (true, true) => Treatment::status(410, "Expired"),
        }
    });
    root.try_apply().fails_with(&["could not list rolebindings", "410 Expired"]);
    assert!(!proxy.take_seen().iter().any(Seen::is_write));
}

fn a_list_whose_pages_have_expired_starts_again(scene: &Scene) {
    let root = scene.applied(&team());
    let proxy = scene.proxy_for(&root);
    let is_first = AtomicBool::new(true);
    let page =
        json!({ "kind": "RoleBindingList", "metadata": { "continue": "more" }, "items": [] });
    proxy.treat(move |request| {
        if request.path.contains("continue=more") {
            Treatment::status(410, "Expired")
        } else if request.path.contains("/rolebindings") && is_first.swap(false, Ordering::Relaxed)
        {
            Treatment::Answer(200, "", page.to_string())
        } else {
            Treatment::Pass
        }
    });
    root.plan().exits(0);
    assert!(proxy.take_seen().iter().any(|request| request.path.contains("continue=more")));
}

fn a_proxys_404_does_not_pass_for_access_that_is_gone(scene: &Scene) {
    let root = scene.applied(&team());
    root.edit("owner@", "next@").run("plan -out plan.bin").exits(0);
    let proxy = scene.proxy_for(&root);
    let is_picked = |it: &Seen| {
        it.path.contains("/v1/networkpolicies?") && it.path.contains("tenancy.tf%2Ftenant%3D")
    };
    proxy.treat(when(is_picked, Treatment::Answer(404, "", "not found".into())));
    root.run("apply plan.bin").fails_with(&["the tenant's networkpolicies could not be read"]);
}

fn a_crd_that_another_state_is_installing_is_waited_for(scene: &Scene) {
    let root = scene.applied(&team());
    let proxy = scene.proxy_for(&root);
    let looks = AtomicUsize::new(0);
    let unestablished = json!({ "metadata": { "name": "tenants.tenancy.tf" } }).to_string();
    proxy.treat(move |request| match request.path.as_str() {
        _ if looks.load(Ordering::Relaxed) >= 12 => Treatment::Pass,
        path if path.contains("/v1/tenants") => Treatment::Answer(404, "", "not found".into()),
        path if path.ends_with("/tenants.tenancy.tf") => {
            looks.fetch_add(1, Ordering::Relaxed);
            Treatment::Answer(200, "", unestablished.clone())
        }
        _ => Treatment::Pass,
    });
    root.plans_nothing();
}

fn a_namespace_that_admission_has_yet_to_see_is_waited_for(scene: &Scene) {
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    // As Kubernetes 1.30.3 words it.
    let too_new = json!({
        "kind": "Status",
        "reason": "NotFound",
        "message": "namespace \"new\" not found",
        "details": { "name": "new", "kind": "namespace" },
    });
    let paths = Mutex::new(HashSet::new());
    proxy.treat(move |request| {
        let is_in_namespace = request.method == "POST" && request.path.contains("/namespaces/");
        if is_in_namespace && paths.lock().unwrap().insert(request.path.clone()) {
            Treatment::Answer(404, "", too_new.to_string())
        } else {
            Treatment::Pass
        }
    });
    root.write(&team()).apply();
    assert!(owner(scene).can("create", "Pod/TEAM-dev/"));
}

fn transient_faults_are_retried_and_lasting_ones_fail(scene: &Scene) {
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    let count = AtomicUsize::new(0);
    proxy.treat(move |request| match count.fetch_add(1, Ordering::Relaxed) % 16 {
        1 => Treatment::status(429, "TooManyRequests"),
        5 => Treatment::status(500, "InternalError"),
        9 => Treatment::Reset,
        13.. if request.is_write() => Treatment::LoseReply,
        _ => Treatment::Pass,
    });
    root.write(&tenant(DEV_AND_PROD, "")).apply();

    proxy.treat(when(
        |request| request.path.contains("/tenants/"),
        Treatment::status(500, "InternalError"),
    ));
    proxy.take_seen();
    root.plan().fails_with(&["500 InternalError"]);
    assert_eq!(
        proxy.take_seen().iter().filter(|request| request.path.contains("/tenants/")).count(),
        6
    );

    // The provider honours Retry-After, so it does not retry at all when the delay is past its
    // deadline.
    proxy.treat(when(
        |request| request.path.contains("/tenants/"),
        Treatment::Answer(429, "retry-after: 3600\r\n", String::new()),
    ));
    root.plan().fails_with(&["HTTP 429"]);
    assert_eq!(
        proxy.take_seen().iter().filter(|request| request.path.contains("/tenants/")).count(),
        1
    );
}

fn a_create_that_fails_at_its_last_object_is_resumed(scene: &Scene) {
    let uid = scene.kube.create("Namespace/TEAM-dev", json!({}))["metadata"]["uid"].take();
    put_data(scene, "TEAM-dev");
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    proxy.treat(when(
        |request| request.is_write() && request.path.contains("/rolebindings"),
        Treatment::status(403, "Forbidden"),
    ));
    root.write(&tenant(&format!("{DEV}\nadopt = [\"dev\"]\n{PURGE}"), ""))
        .try_apply()
        .fails_with(&["RoleBinding/TEAM-dev/"]);
    assert_eq!(root.state("tenancy_tenant.team"), json!(null), "a tainted tenant would be purged");

    proxy.pass_all();
    root.apply().says("1 added, 0 changed, 0 destroyed");
    assert_eq!(scene.kube.uid("Namespace/TEAM-dev"), uid);
    assert_data_intact(scene, "TEAM-dev");
}

fn a_finalizer_that_holds_a_purge_is_named(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{DEV}\n{PURGE}"), "timeouts { delete = \"8s\" }"));
    let held = "ConfigMap/TEAM-dev/held";
    scene.kube.create(held, json!({ "metadata": { "finalizers": ["example.org/hold"] } }));
    root.env("TF_LOG_PROVIDER", "info")
        .try_destroy()
        .fails_with(&[
            "timed out",
            "Namespace/TEAM-dev is still being deleted",
            "ConfigMap/TEAM-dev/held is held by example.org/hold",
        ])
        .says("still waiting: Namespace/TEAM-dev");
    assert_eq!(root.state("tenancy_tenant.team")["name"], "TEAM");
    assert_eq!(scene.kube.get(held)["metadata"]["finalizers"], json!(["example.org/hold"]));

    scene.kube.patch(held, json!({ "metadata": { "finalizers": null } }));
    acceptance::eventually("the namespace was gone", || {
        scene.kube.find("Namespace/TEAM-dev").is_none()
    });
    root.destroy();
    assert_eq!(scene.kube.find("Tenant/TEAM"), None);
}

fn a_terminating_namespace_of_the_same_name_is_waited_out(scene: &Scene) {
    let root = scene.applied(&team());
    let uid = scene.kube.uid("Namespace/TEAM-dev");
    root.destroy();
    scene.kube.send("DELETE", "Namespace/TEAM-dev", "", &json!(null));
    root.apply();
    assert_ne!(scene.kube.uid("Namespace/TEAM-dev"), uid);
    assert!(owner(scene).can("list", "Pod/TEAM-dev/"));
}

fn a_lock_expires_only_when_it_was_seen_not_to_change(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, "timeouts { update = \"2s\" }"));
    let lease = json!({ "spec": {
        "holderIdentity": "someone",
        "leaseDurationSeconds": 4,
        "renewTime": "2020-01-01T00:00:00.000000Z",
    } });
    scene.kube.create("Lease/tenancy-system/tenant-TEAM", lease);
    root.edit(DEV, DEV_AND_PROD)
        .try_apply()
        .fails_with(&["timed out", "Tenant/TEAM is locked by someone"]);
    root.edit("2s", "1m").apply();
}

on_both_clis!(a_create_that_fails_at_its_last_object_is_resumed,);
on_one_cli!(
    a_finalizer_that_holds_a_purge_is_named,
    a_refresh_that_cannot_read_changes_nothing,
    a_list_whose_pages_have_expired_starts_again,
    a_proxys_404_does_not_pass_for_access_that_is_gone,
    a_crd_that_another_state_is_installing_is_waited_for,
    a_namespace_that_admission_has_yet_to_see_is_waited_for,
    transient_faults_are_retried_and_lasting_ones_fail,
    a_terminating_namespace_of_the_same_name_is_waited_out,
    a_lock_expires_only_when_it_was_seen_not_to_change,
);
