//! What `tenancy report` says, and what it keeps from a tenant.

use acceptance::{Root, Scene, User, eventually};
use serde_json::{Value, json};

use super::fixture::{MARKUP, is_a_sheet_due, this_month};
use crate::fixtures::{admin_binding, json_of};
use crate::network::items;

pub fn has_every_section(scene: &Scene, root: &Root<'_>) {
    let has_gap = is_a_sheet_due();
    let report = scene.tenancy(root, User::Planner, "report -o text");
    if has_gap {
        report.says(&format!("the ledger covers 0% of {}", this_month().in_words()));
    }
    report
        .exits(0)
        .says("critical Open to outsiders checkout RoleBinding/checkout-prod/debugging lets in User contractor@example.org")
        .says("critical Would be refused if created again payments Pod/payments-dev/app")
        .says("warning Any pod can connect search search-dev")
        .says("warning Quota almost full analytics analytics-prod uses 95% of its requests.cpu")
        .says("Ends within a week payments binding support")
        .says("fintech 2 cpu 40 / 64")
        .says("cpu 56 / 48 116%")
        .says("payments payments-prod ← from tenant checkout: checkout-dev, checkout-prod 8443")
        .says("payments payments-prod → to 192.0.2.12/32 443")
        .says("payments payments-leads Group admin payments-dev, payments-prod provider")
        .says("search search-dev baseline none yes")
        .says("deny payments Pod/payments-dev/app image-registries")
        .says("search NetworkPolicy/search-dev/tenancy-isolation missing");
    let html = scene.tenancy(root, User::Planner, "report").exits(0).stdout.clone();
    assert!(!html.contains("<img") && html.matches("</script>").count() == 1, "markup got through");
    assert!(html.matches("&#60;/td&#62;&#60;/script&#62;").count() >= 4, "markup was dropped");
    let report = json_of(scene, root, "report");
    assert!(items(&report["clusters"][0]["access"]).any(|it| it["name"] == MARKUP));
}

/// `search` is put into every part of the report of `payments`. `checkout` is in its connections.
pub fn a_tenant_gets_nothing_of_another(scene: &Scene, root: &Root<'_>) {
    let mut account = admin_binding("ServiceAccount", "indexer");
    account["subjects"] =
        json!([{ "kind": "ServiceAccount", "name": "indexer", "namespace": "search-prod" }]);
    scene.kube.create("RoleBinding/payments-dev/by-hand", account.clone());
    scene.kube.create("ClusterRoleBinding/indexer", account.clone());
    // A connection tells of a tenant's name, and not of its accounts.
    account["subjects"][0] =
        json!({ "kind": "ServiceAccount", "name": "robot", "namespace": "checkout" });
    scene.kube.create("RoleBinding/payments-dev/peer", account);
    for (tenant, host) in [
        ("payments", "pay.example.org"),
        ("search", "shared.example.org"),
        ("analytics", "shared.example.org"),
    ] {
        let path = json!({ "path": "/", "pathType": "Prefix", "backend": { "service": { "name": "a", "port": { "number": 80 } } } });
        let rule = json!({ "host": host, "http": { "paths": [path] } });
        scene
            .kube
            .create(&format!("Ingress/{tenant}-prod/web"), json!({ "spec": { "rules": [rule] } }));
    }
    scene.kube.patch(
        "Namespace/payments-dev",
        json!({ "metadata": { "labels": { "tenancy.tf/kind": "search-prod" } } }),
    );
    for format in ["html", "text", "json"] {
        let report = scene.tenancy(
            root,
            User::Planner,
            &format!("report --tenant payments --drift-values -o {format}"),
        );
        // The page's own filter is a search.
        let printed =
            report.exits(0).stdout.replace("type=\"search\"", "").replace("role=\"search\"", "")
                + &report.stderr;
        for foreign in [
            "search",
            "analytics",
            "checkout-",
            "robot",
            "contractor",
            "shared.example",
            "Basket",
            "system:masters",
        ] {
            assert!(!printed.contains(foreign), "{foreign} is in the {format}:\n{printed}");
        }
        report.says("checkout").says("payments-prod").says("this concerns another tenant");
    }
    scene
        .tenancy(root, User::Planner, "report --tenant paymnts")
        .exits(2)
        .says(r#"did you mean "payments"?"#);
    scene.kube.delete("ClusterRoleBinding/indexer");
}

pub fn what_cannot_be_read_is_shown_as_that(scene: &Scene, root: &Root<'_>) {
    let mut rules = scene.kube.get("ClusterRole/tenancy-plan")["rules"].take();
    for rule in rules.as_array_mut().unwrap() {
        let kept = items(&rule["resources"]).filter(|it| *it != "deployments" && *it != "nodes");
        rule["resources"] = kept.cloned().collect();
    }
    scene.kube.create("ClusterRole/auditor", json!({ "rules": rules }));
    let mut binding = admin_binding("Group", "auditors");
    binding["roleRef"]["name"] = "auditor".into();
    scene.kube.create("ClusterRoleBinding/auditors", binding);
    eventually("the auditor could read", || {
        scene.kube.as_user("al", &["auditors"]).can("list", "Namespace")
    });

    // The second context leads to the same cluster, and the third to none.
    let name = scene.impersonating(root, "al", "auditors");
    let mut kubeconfig: Value =
        std::fs::read_to_string(root.path().join(name)).unwrap().parse().unwrap();
    let contexts = [("eu", "local"), ("eu-again", "local"), ("us", "lost")];
    kubeconfig["contexts"] = contexts
        .iter()
        .map(|(name, it)| json!({ "name": name, "context": { "cluster": it, "user": "admin" } }))
        .collect();
    root.file(name, &kubeconfig.to_string());
    let report = |flags: &str| {
        scene.tenancy(root, User::Planner, &format!("report --kubeconfig {name} {flags}"))
    };
    report("--context eu --context eu-again --context us -o text")
        .exits(1)
        .says("== Violations Could not be read: eu: could not list deployments")
        .says("Could not be read: eu: the nodes' capacity")
        .says("Could not be read: us: the kubeconfig has no cluster")
        .says("eu payments payments-prod ← from tenant checkout")
        .says("eu-again is left out")
        .never_says("None of them breaks a rule");
    report("--context eu --context us").exits(1).says("Some could not be read");
    report("--context us").exits(2).says("us: the kubeconfig has no cluster").never_says("<html");
}

pub fn drift_that_cannot_be_checked_is_not_called_drift(scene: &Scene) {
    let root = scene.root().by_admin();
    root.write(
        r#"
        resource "tenancy_template" "info" {
          name      = "info"
          manifests = ["{apiVersion: v1, kind: ConfigMap, metadata: {name: info}}"]
        }
        resource "tenancy_tenant" "hr" {
          name  = "hr"
          quota = "small"
          access_control {
            owners { groups = ["hr-leads"] }
          }
          namespaces { with_tenant_prefix = ["dev"] }
          template { name = tenancy_template.info.name }
        }"#,
    )
    .try_apply()
    .exits(0);
    scene
        .tenancy(&root, User::Planner, "report --tenant hr -o text")
        .exits(1)
        .says("could not read the drift of tenant hr")
        .never_says("warning Drift");
}
