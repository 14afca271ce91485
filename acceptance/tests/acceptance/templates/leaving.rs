//! What happens to a template's objects when their namespace or their instance is removed.

use acceptance::{Scene, on_one_cli};
use serde_json::json;

use super::applying::instance;
use super::{SETTINGS, team_with, template, using};
use crate::config::config;
use crate::fixtures::{DEV, DEV_AND_PROD, other_tenant, team, tenant};

fn what_was_made_elsewhere_goes_only_with_a_purge(scene: &Scene) {
    scene.kube.create("Namespace/shared", json!({}));
    let _platform = scene.applied(&config("templates { target_namespaces = [\"shared\"] }"));
    let yaml = SETTINGS.replace("name: settings", "name: '${NAMESPACE}', namespace: shared");
    let three = r#"with_tenant_prefix = ["dev", "prod", "qa"]"#;
    let root = scene.applied_by_admin(&(tenant(three, &using("")) + &template(&yaml, "")));
    let left = || scene.kube.names("ConfigMap/shared/", "tenancy.tf/template");

    root.edit(three, DEV_AND_PROD).apply().warns(&["ConfigMap/shared/TEAM-qa was kept"]);
    assert_eq!(left(), ["TEAM-dev", "TEAM-prod", "TEAM-qa"]);
    root.edit(DEV_AND_PROD, &format!("{DEV}\npurge_removed = true")).apply();
    assert_eq!(left(), ["TEAM-dev", "TEAM-qa"]);
}

fn the_next_tenant_of_a_namespace_prunes_what_it_does_not_want(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(SETTINGS, "", ""));
    let released = tenant("", &using("")) + &template(SETTINGS, "");
    root.write(&released).apply();
    assert!(scene.kube.find("ConfigMap/TEAM-dev/settings").is_some());
    let adopting = "without_tenant_prefix = [\"TEAM-dev\"]\nadopt = [\"TEAM-dev\"]";
    root.write(&(released + &other_tenant("TEAM-b", adopting))).apply();
    assert_eq!(scene.kube.find("ConfigMap/TEAM-dev/settings"), None);
}

fn a_template_moves_from_an_instance_to_a_block_in_one_apply(scene: &Scene) {
    let applied = instance("template = tenancy_template.t.name\nnamespace = \"TEAM-dev\"");
    let root = scene.applied_by_admin(&team());
    root.write(&(team() + &template(SETTINGS, "") + &applied)).apply();
    root.write(&team_with(SETTINGS, "", ""))
        .plan()
        .warns(&["TemplateInstance/TEAM: its objects leave 1 tenant"]);
    root.apply();
    assert!(scene.kube.find("ConfigMap/TEAM-dev/settings").is_some());
}

fn the_default_account_can_be_set_and_is_never_deleted(scene: &Scene) {
    let root = scene.applied_by_admin(&team());
    let id = "ServiceAccount/TEAM-dev/default";
    acceptance::eventually("it had its account", || scene.kube.find(id).is_some());
    let uid = scene.kube.uid(id);
    let yaml = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\n\
                imagePullSecrets: [{name: pull}]";
    root.write(&team_with(yaml, "", "")).apply();
    assert_eq!(scene.kube.get(id)["imagePullSecrets"], json!([{ "name": "pull" }]));

    root.write(&team()).apply();
    let account = scene.kube.get(id);
    assert!(account["imagePullSecrets"].is_null() && account["metadata"]["labels"].is_null());
    assert_eq!(scene.kube.uid(id), uid);
    root.write(&team_with(yaml, "", "")).apply();
}

fn an_account_keeps_its_role_until_what_is_finalized_as_it_is_gone(scene: &Scene) {
    scene.kube.define("Widget", "Namespaced");
    let yaml = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: deployer}]
---
{apiVersion: example.org/v1, kind: Widget, metadata: {name: app}}";
    let root = scene.applied_by_admin(&team_with(yaml, "", ""));
    let (widget, account) = ("Widget/TEAM-dev/app", "ServiceAccount/TEAM-dev/deployer");
    let finalize_by =
        |names| scene.kube.patch(widget, json!({ "metadata": { "finalizers": names } }));
    finalize_by(json!(["example.org/uninstall"]));
    root.write(&(team() + &template(yaml, "")));
    std::thread::scope(|scope| {
        scope.spawn(|| root.apply());
        acceptance::eventually("it was being finalized", || {
            scene.kube.get(widget)["metadata"]["deletionTimestamp"].is_string()
        });
        let deployer = scene.kube.as_user("system:serviceaccount:TEAM-dev:deployer", &[]);
        let could_work =
            scene.kube.find(account).is_some() && deployer.can("get", "Pod/TEAM-dev/a");
        finalize_by(json!([]));
        assert!(could_work, "the account lost its role first");
    });
    assert_eq!(scene.kube.find(account), None);
}

on_one_cli!(
    an_account_keeps_its_role_until_what_is_finalized_as_it_is_gone,
    the_next_tenant_of_a_namespace_prunes_what_it_does_not_want,
    a_template_moves_from_an_instance_to_a_block_in_one_apply,
    the_default_account_can_be_set_and_is_never_deleted;
    alone: what_was_made_elsewhere_goes_only_with_a_purge,
);
