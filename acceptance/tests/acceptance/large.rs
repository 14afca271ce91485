//! Very large tenants. The slowest of these tests run only in `cargo xtask large`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use acceptance::{Program, Scene, slow};
use serde_json::json;
use xtask::proxy::{Seen, Treatment};

use crate::fixtures::{DEV, admin_binding, owner, team, tenant};
use crate::protection::assert_denied;
use crate::templates::using;

/// A template of `count` ConfigMaps, whose names start with `prefix`.
fn config_maps(count: usize, prefix: &str) -> String {
    format!(
        r#"
resource "tenancy_template" "t" {{
  name = "TEAM"
  manifests = [for number in range({count}) : jsonencode({{
    apiVersion = "v1", kind = "ConfigMap", metadata = {{ name = "{prefix}${{number}}" }}
  }})]
}}"#
    )
}

/// Reading the templated objects takes longer than a lock lasts.
fn a_member_goes_before_templates_are_read_and_the_lock_outlasts_them(scene: &Scene) {
    let root = scene.root().by_admin();
    root.write(&(tenant(DEV, &using("")) + &config_maps(100, "c"))).try_apply().exits(0);
    let proxy = scene.proxy_for(&root);
    let is_applying = AtomicBool::new(false);
    proxy.treat(move |request| {
        let is_applying = is_applying.fetch_or(request.is_write(), Ordering::Relaxed);
        if is_applying && request.path.contains("/configmaps/") {
            Treatment::Delay(Duration::from_secs(4))
        } else {
            Treatment::Pass
        }
    });
    root.edit("owner@", "next@").try_apply().exits(0);
    assert!(!owner(scene).can("list", "Pod/TEAM-dev/"));
    let seen = proxy.take_seen().into_iter().skip_while(|it| !it.is_write());
    let before_templates: Vec<_> =
        seen.take_while(|it| !it.path.contains("/configmaps/")).collect();
    let revokes =
        |it: &Seen| it.is_write() && it.path.contains("/rolebindings/tenancy-owner-admin");
    assert!(before_templates.iter().any(revokes), "{before_templates:?}");
}

#[test]
#[ignore = "it takes minutes; run `cargo xtask large`"]
fn the_last_of_two_thousand_members_is_no_outsider() {
    let scene = &Scene::shared(Program::Tofu);
    let viewers = r#"viewers { users = flatten([for a in range(2) : formatlist("user.${a}.%d@example.org", range(1000))]) }"#;
    let root = scene.applied(&team().replace("owners {", &format!("{viewers}\nowners {{")));
    let bind = |user| {
        owner(scene).post("RoleBinding/TEAM-dev/x", "?dryRun=All", admin_binding("User", user))
    };
    for user in ["user.0.0@example.org", "user.1.999@example.org"] {
        assert!(bind(user).is_ok(), "{}", bind(user).message());
    }
    root.edit("range(1000)", "range(999)").try_apply().exits(0);
    assert_denied(&bind("user.1.999@example.org"), "is outside the tenant");
    root.edit("range(2)", "range(10)")
        .plan()
        .fails_with(&["where 256 KiB fit", "tenancy.tf/members"]);
}

#[test]
#[ignore = "it takes minutes; run `cargo xtask large`"]
fn three_thousand_objects_at_100_ms_a_request() {
    let scene = &Scene::shared(Program::Tofu);
    let root = scene.root().by_admin();
    let proxy = scene.proxy_for(&root);
    proxy.treat(|_| Treatment::Delay(Duration::from_millis(100)));
    let namespaces = r#"with_tenant_prefix = formatlist("n%d", range(30))"#;
    root.write(&(tenant(namespaces, &using("")) + &config_maps(100, "c"))).apply();
    root.edit("owner@", "next@").apply();
    assert!(!owner(scene).can("list", "Pod/TEAM-n29/"));
    root.destroy();
    assert_eq!(
        scene.kube.names("Namespace", "tenancy.tf/tenant=TEAM,tenancy.tf/released").len(),
        30
    );
}

#[test]
#[ignore = "it takes minutes; run `cargo xtask large`"]
fn a_namespace_with_850_long_names_is_released_and_then_pruned_by_its_next_tenant() {
    let scene = &Scene::shared(Program::Tofu);
    let root =
        scene.applied_by_admin(&(tenant(DEV, &using("")) + &config_maps(850, &"x".repeat(240))));
    root.destroy();
    let templated = || scene.kube.names("ConfigMap/TEAM-dev/", "tenancy.tf/template").len();
    assert_eq!(templated(), 850);
    root.write(&team()).apply();
    assert_eq!(templated(), 0);
}

#[test]
#[ignore = "it takes minutes; run `cargo xtask large`"]
fn twelve_thousand_objects_come_and_go_and_sixteen_thousand_are_refused_at_plan() {
    let scene = &Scene::shared(Program::Tofu);
    let namespaces = r#"with_tenant_prefix = formatlist("n%d", range(32))"#;
    let root = scene.root().by_admin();
    root.write(&(tenant(namespaces, &using("")) + &config_maps(500, "settings-")));
    root.plan().fails_with(&["lists 16000 objects of templates", "where 1440 KiB fit"]);
    root.edit("range(32)", "range(24)").try_apply().exits(0);
    assert_eq!(scene.kube.get("Tenant/TEAM")["status"]["phase"], json!("Ready"));
    root.destroy();
}

slow!(a_member_goes_before_templates_are_read_and_the_lock_outlasts_them);
