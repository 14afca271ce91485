//! Where a template is applied, when it is pruned, and whose objects it leaves alone.

use acceptance::{Scene, on_one_cli, slow};
use serde_json::json;

use super::{DEPLOYMENT, SETTINGS, data, team_with, template, using};
use crate::config::config;
use crate::fixtures::{DEV, DEV_AND_PROD, QUOTA, hard, other_tenant, owner, team, tenant};
use crate::import::import_block;

pub fn instance(body: &str) -> String {
    format!("resource \"tenancy_template_instance\" \"i\" {{\n name = \"TEAM\"\n{body}\n}}\n")
}

fn has_settings(scene: &Scene, namespaces: &[&str]) -> Vec<bool> {
    namespaces
        .iter()
        .map(|namespace| scene.kube.find(&format!("ConfigMap/{namespace}/settings")).is_some())
        .collect()
}

fn an_instance_follows_its_selector_across_tenants(scene: &Scene) {
    let marked = |listed: &str| {
        format!(
            "{DEV_AND_PROD}\nmetadata {{\n specific {{\n namespaces = [{listed:?}]\n \
             labels = {{ TEAM = \"yes\" }}\n }}\n}}"
        )
    };
    let tenants = scene
        .applied_by_admin(&(tenant(&marked("prod"), "") + &other_tenant("TEAM-b", &marked("dev"))));
    let picking = instance(
        "template = tenancy_template.t.name\nselector { match_labels = { TEAM = \"yes\" } }",
    );
    let root = scene.root().by_admin();
    root.write(&(template(SETTINGS, "") + &picking))
        .plan()
        .warns(&["TemplateInstance/TEAM reaches 2 tenants"]);
    root.apply();
    let all = ["TEAM-dev", "TEAM-prod", "TEAM-b-dev", "TEAM-b-prod"];
    assert_eq!(has_settings(scene, &all), [false, true, true, false]);

    tenants.edit("[\"prod\"]", "[\"dev\"]").apply();
    assert_eq!(has_settings(scene, &all), [true, false, true, false]);
    root.edit("1000", "2000").apply();
    assert_eq!(data(scene, "ConfigMap/TEAM-b-dev/settings")["size"], "2000");
    root.edit("selector { match_labels = { TEAM = \"yes\" } }", "namespace = \"TEAM-b-prod\"")
        .apply();
    assert_eq!(has_settings(scene, &all), [false, false, false, true]);

    let imported = scene.root().by_admin();
    imported.write(
        &(import_block("tenancy_template.t", "TEAM")
            + &import_block("tenancy_template_instance.i", "TEAM")),
    );
    imported.run("plan -generate-config-out=generated.tf").exits(0);
    imported.apply().says("2 imported, 0 added, 0 changed");

    root.destroy();
    assert_eq!(has_settings(scene, &all), [false; 4]);
    tenants.plans_nothing();
}

fn versions_stand_side_by_side_and_go_with_their_last_user(scene: &Scene) {
    let version = |number: &str| {
        template(&SETTINGS.replace("1000", number), &format!("version = {number:?}"))
            .replace("\"t\"", &format!("\"v{}\"", &number[..1]))
    };
    let block = |resource: &str, kind: &str| {
        format!(
            "template {{\n name = \"TEAM\"\n version = tenancy_template.{resource}.version\n \
             selector {{ match_labels = {{ \"tenancy.tf/kind\" = {kind:?} }} }}\n}}\n"
        )
    };
    let hcl = |blocks: &[String], versions: &[&str]| {
        tenant(DEV_AND_PROD, &blocks.concat())
            + &versions.iter().map(|number| version(number)).collect::<String>()
    };
    let root =
        scene.applied_by_admin(&hcl(&[block("v1", "prod"), block("v2", "dev")], &["1.0", "2.0"]));
    let sizes = || {
        ["dev", "prod"]
            .map(|stage| data(scene, &format!("ConfigMap/TEAM-{stage}/settings"))["size"].take())
    };
    assert_eq!(sizes(), ["2.0", "1.0"]);

    let uid = scene.kube.uid("ConfigMap/TEAM-prod/settings");
    root.write(&hcl(&[block("v2", "prod"), block("v2", "dev")], &["2.0"])).apply();
    assert_eq!(
        (sizes(), scene.kube.uid("ConfigMap/TEAM-prod/settings")),
        ([json!("2.0"), json!("2.0")], uid)
    );
    assert_eq!(scene.kube.find("Template/TEAM.1.0"), None);

    root.write(&hcl(&[block("v2", "dev"), block("v3", "dev")], &["2.0", "3.0"]));
    root.plan().fails_with(&[
        "Template/TEAM.3.0",
        "it makes ConfigMap/TEAM-dev/settings, and so does Template/TEAM.2.0",
    ]);
}

fn without_sync_an_object_is_created_once(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(SETTINGS, "", "sync = false"));
    let id = "ConfigMap/TEAM-dev/settings";
    owner(scene).patch(id, json!({ "data": { "size": "mine" } }));
    root.edit("1000", "2000").apply();
    assert_eq!(data(scene, id)["size"], "mine");
    owner(scene).delete(id);
    root.edit("2000", "3000").apply();
    assert_eq!(scene.kube.find(id), None);

    root.edit("sync = false", "sync = true").apply();
    root.edit("sync = true", "sync = false").apply();
    owner(scene).patch(id, json!({ "data": { "size": "mine again" } }));
    root.write(&team()).apply();
    assert_eq!(data(scene, id)["size"], "mine again");
}

fn what_leaves_is_pruned_but_a_claim_only_on_request(scene: &Scene) {
    let claim = |name: &str| {
        format!(
            "\n---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}}}\n\
             spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}"
        )
    };
    let root = scene.applied_by_admin(&team_with(
        &format!("{SETTINGS}{}{}", claim("kept"), claim("gone")),
        "",
        "",
    ));
    let copy =
        json!({ "metadata": { "labels": scene.kube.labels("ConfigMap/TEAM-dev/settings") } });
    scene.kube.create("ConfigMap/TEAM-dev/lookalike", copy);

    root.write(&team_with(&claim("gone"), "", ""))
        .apply()
        .warns(&["PersistentVolumeClaim/TEAM-dev/kept was kept"]);
    assert_eq!(scene.kube.names("ConfigMap/TEAM-dev/", "tenancy.tf/template"), ["lookalike"]);

    root.edit(DEV, &format!("{DEV}\nprune_data = true")).apply();
    root.edit(&claim("gone"), "# nothing").try_apply().exits(0);
    assert_eq!(
        scene.kube.names("PersistentVolumeClaim/TEAM-dev/", ""),
        ["gone", "kept"],
        "a fan-out prunes no claim"
    );
    root.plan()
        .shows_drift("PersistentVolumeClaim/TEAM-dev/gone", "no longer wanted")
        .warns(&["claims will be deleted"]);
    root.apply();
    acceptance::eventually("the claim was gone", || {
        scene.kube.names("PersistentVolumeClaim/TEAM-dev/", "") == ["kept"]
    });
}

fn another_owners_object_is_never_taken_over(scene: &Scene) {
    let root = scene.applied_by_admin(&team());
    owner(scene).create("ConfigMap/TEAM-dev/settings", json!({ "data": { "size": "mine" } }));
    root.write(&team_with(SETTINGS, "", ""))
        .plan()
        .fails_with(&["ConfigMap/TEAM-dev/settings exists, and is someone else's"]);
}

fn a_templated_object_is_held_to_the_guardrails_at_plan(scene: &Scene) {
    let root = scene.root().by_admin();
    root.write(
        &(tenant(DEV, &format!("{}\nimage_registries {{ allowed = [\"quay.io\"] }}", using("")))
            + &template(DEPLOYMENT, "")),
    );
    root.plan().fails_with(&[
        "Deployment/TEAM-dev/web: spec.template.spec.containers[0].image",
        "does not allow the image",
    ]);
}

fn a_quota_on_the_templates_own_kind_is_waited_out(scene: &Scene) {
    let root = scene.root().by_admin();
    root.write(&team_with(SETTINGS, "", "")).edit("pods = 50", "configmaps = 5");
    // The quota controller usually fills in the status before the provider writes, so the proxy
    // fakes the refusal that comes when it has not.
    let proxy = scene.proxy_for(&root);
    let refused = std::sync::atomic::AtomicU32::new(0);
    proxy.treat(move |request| {
        let status = json!({
            "kind": "Status",
            "reason": "Forbidden",
            "message": "status unknown for quota: tenancy",
        });
        let is_early = request.method == "PATCH"
            && refused.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 3;
        if is_early {
            xtask::proxy::Treatment::Answer(403, "", status.to_string())
        } else {
            xtask::proxy::Treatment::Pass
        }
    });
    root.apply();
    assert_eq!(has_settings(scene, &["TEAM-dev"]), [true]);
}

fn a_kind_can_come_in_the_same_apply(scene: &Scene) {
    let crd = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";
    let gadget = "apiVersion: example.org/v1\nkind: Gadget\nmetadata: {name: one}\nspec: {size: 1}";
    let root = scene.root().by_admin();
    root.file("crd.yaml", crd);
    let kubectl = acceptance::Program::Kubectl.path().unwrap();
    let installer = format!(
        "resource \"terraform_data\" \"crd\" {{\n \
         provisioner \"local-exec\" {{ command = \"KUBECONFIG=$KUBE_CONFIG_PATH '{}' apply -f crd.yaml\" }}\n\
         }}",
        kubectl.display()
    );
    root.write(&(team_with(gadget, "depends_on = [terraform_data.crd]", "") + &installer));
    root.plan().exits(2).warns(&["the cluster serves no Gadget"]);
    root.apply();

    // The CRD can also come from the same template as the object.
    scene.kube.delete("CustomResourceDefinition/gadgets.example.org");
    let permissions = config("templates { cluster_scoped_kinds = [\"CustomResourceDefinition\"] }");
    root.write(
        &(team_with(
            &format!("{gadget}\n---{crd}"),
            "depends_on = [tenancy_integration_config.this]",
            "",
        ) + &permissions),
    )
    .apply();
    assert_eq!(scene.kube.get("Gadget/TEAM-dev/one")["spec"]["size"], 1);
}

fn four_states_converge_in_any_order(scene: &Scene) {
    let versions = |n: usize| {
        let user = other_tenant(
            "TEAM",
            &format!("{DEV}\nmetadata {{\n common {{ labels = {{ own = \"{n}\" }} }}\n}}"),
        );
        [
            user.replace("namespaces {", "template { name = \"TEAM\" }\nnamespaces {"),
            QUOTA.replace("50", &n.to_string()),
            config(&format!(
                "metadata {{\n namespaces {{ labels = {{ platform = \"{n}\" }} }}\n}}"
            )),
            template(&SETTINGS.replace("1000", &n.to_string()), ""),
        ]
    };
    let roots = [(); 4].map(|()| scene.root().by_admin());
    // A tenant cannot be created before its quota, and fails without writing anything.
    roots[0].write(&versions(0)[0]).try_apply().fails_with(&["Quota/TEAM does not exist"]);
    assert_eq!(scene.kube.find("Tenant/TEAM"), None);
    for (n, order) in [[3, 1, 0, 2], [0, 1, 2, 3], [3, 2, 1, 0]].into_iter().enumerate() {
        for state in order {
            roots[state].write(&versions(n)[state]).try_apply().exits(0);
        }
        let labels = scene.kube.labels("Namespace/TEAM-dev");
        let found = [
            &labels["own"],
            &labels["platform"],
            &hard(scene, "TEAM-dev")["pods"],
            &data(scene, "ConfigMap/TEAM-dev/settings")["size"],
        ]
        .map(Clone::clone);
        assert_eq!(found, [(); 4].map(|()| json!(n.to_string())));
        roots[0].plan().exits(0);
    }
    // The states can also be destroyed in the worst order, with the tenant last.
    for state in [1, 2, 3, 0] {
        roots[state].destroy();
    }
    assert_eq!(
        ["Quota", "IntegrationConfig", "Template", "Tenant"]
            .map(|kind| scene.kube.names(kind, "").len()),
        [0; 4]
    );
}

on_one_cli!(
    versions_stand_side_by_side_and_go_with_their_last_user,
    what_leaves_is_pruned_but_a_claim_only_on_request,
    another_owners_object_is_never_taken_over,
    a_templated_object_is_held_to_the_guardrails_at_plan,
    a_quota_on_the_templates_own_kind_is_waited_out;
    alone: a_kind_can_come_in_the_same_apply,
);
slow!(
    an_instance_follows_its_selector_across_tenants,
    without_sync_an_object_is_created_once;
    alone: four_states_converge_in_any_order,
);
