//! Quotas: their two scopes, their reach across states, and their retirement.

use acceptance::{Scene, eventually, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, DEV_AND_PROD, QUOTA, hard, other_tenant, owner, pod, team, tenant};

fn an_edit_reaches_every_tenant_in_that_apply(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let elsewhere = scene.applied(&other_tenant("TEAM-b", DEV));

    root.edit("pods = 50", "pods = 60")
        .plan()
        .warns(&["Quota/TEAM reaches 2 tenants and 3 namespaces"]);
    root.apply().says("0 added, 1 changed");
    for namespace in ["TEAM-dev", "TEAM-prod", "TEAM-b-dev"] {
        assert_eq!(hard(scene, namespace)["pods"], "60");
    }
    elsewhere.plans_nothing();
}

fn a_tenant_budget_is_split_by_weight(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant(&format!("{DEV_AND_PROD}\nquota_weights = {{ prod = 2 }}"), ""));
    root.edit("hard = {", "scope = \"tenant\"\nhard = { services = 2,");
    root.plan().warns(&["Tenant TEAM: quota TEAM is too tight", "TEAM-dev: it gets no services"]);
    root.apply();
    assert_eq!(
        hard(scene, "TEAM-dev"),
        json!({ "pods": "16", "requests.cpu": "2666m", "services": "0" })
    );
    assert_eq!(
        hard(scene, "TEAM-prod"),
        json!({ "pods": "33", "requests.cpu": "5333m", "services": "1" })
    );

    for name in ["a", "b"] {
        owner(scene).create(&format!("Pod/TEAM-dev/{name}"), pod("nginx"));
    }
    root.edit("pods = 50", "pods = 4")
        .plan()
        .warns(&["TEAM-dev: it gets 1 of pods, and uses 2"])
        .warns(&[
            "gives 2 namespaces new shares",
            "TEAM-dev: pods 16 -> 1 TEAM-prod: pods 33 -> 2",
        ]);
    root.apply();
    eventually("the share was enforced", || {
        owner(scene)
            .dry_run("Pod/TEAM-dev/c", &pod("nginx"))
            .message()
            .contains("exceeded quota: tenancy")
    });
}

fn limits_fill_in_what_a_pod_leaves_out(scene: &Scene) {
    let root = scene.applied(&team());
    let created = owner(scene).create("Pod/TEAM-dev/plain", pod("nginx"));
    assert_eq!(created["spec"]["containers"][0]["resources"]["requests"]["cpu"], "100m");

    let planned = root.edit("pods = 50", "\"limits.memory\" = \"1Gi\"").plan();
    planned.warns(&["Quota TEAM", "limits.memory is capped with no default"]);
}

fn scopes_change_without_a_moment_of_no_quota(scene: &Scene) {
    let root = scene.applied(&team());
    let proxy = scene.proxy_for(&root);
    let scopes = r#"scopes = ["NotTerminating"]
        scope_selector {
          match_expression {
            scope_name = "PriorityClass"
            operator   = "NotIn"
            values     = ["free"]
          }
        }
        hard = {"#;
    root.edit("hard = {", scopes).apply();

    let writes = proxy
        .take_seen()
        .into_iter()
        .filter(|request| request.is_write() && request.path.contains("resourcequotas"));
    assert_eq!(
        writes.map(|it| it.method).collect::<Vec<_>>(),
        ["POST", "DELETE", "POST", "DELETE"]
    );
    assert_eq!(scene.kube.names("ResourceQuota/TEAM-dev/", ""), ["tenancy"]);
    assert_eq!(
        scene.kube.get("ResourceQuota/TEAM-dev/tenancy")["spec"]["scopes"],
        json!(["NotTerminating"])
    );
}

fn a_quota_can_go_together_with_its_last_reference(scene: &Scene) {
    let root = scene.applied(&team());
    root.edit("name = \"TEAM\"", "name = \"TEAM-next\"")
        .edit("small", "next")
        .edit("pods = 50", "pods = 5")
        .apply();
    assert_eq!(scene.kube.find("Quota/TEAM"), None);
    assert_eq!(hard(scene, "TEAM-dev")["pods"], "5");
}

fn a_quota_in_use_is_retired_and_goes_with_its_last_user(scene: &Scene) {
    let platform = scene.applied(QUOTA);
    let user = scene.applied(&other_tenant("TEAM-a", DEV));
    platform.destroy().warns(&["Quota/TEAM is retired, not deleted", "in use by Tenant/TEAM-a"]);
    user.edit(DEV, DEV_AND_PROD).apply();
    assert_eq!(hard(scene, "TEAM-a-prod")["pods"], "50");

    let newcomer = scene.root();
    newcomer
        .write(&other_tenant("TEAM-b", DEV))
        .try_apply()
        .fails_with(&["Quota/TEAM was deleted"]);

    platform.apply();
    assert_eq!(scene.kube.get("Quota/TEAM")["status"]["phase"], "Ready");
    platform.destroy();
    user.destroy();
    assert_eq!(scene.kube.find("Quota/TEAM"), None);
}

on_one_cli!(
    an_edit_reaches_every_tenant_in_that_apply,
    a_quota_can_go_together_with_its_last_reference,
    a_tenant_budget_is_split_by_weight,
    limits_fill_in_what_a_pod_leaves_out,
    scopes_change_without_a_moment_of_no_quota,
    a_quota_in_use_is_retired_and_goes_with_its_last_user,
);
