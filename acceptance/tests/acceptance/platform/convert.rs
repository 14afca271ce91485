//! What `tenancy convert` prints applies, and means what MTO's objects meant.

use acceptance::{Scene, User, on_one_cli, slow};
use serde_json::json;
use xtask::workspace;

use crate::fixtures::{assert_data_intact, hard, put_data};
use crate::protection::assert_denied;
use crate::templates::data;

fn a_platform_on_mto_converts_applies_and_plans_empty(scene: &Scene) {
    let root = scene.root().by_admin();
    let kube = &scene.kube;
    for namespace in ["platform", "payments-prod", "payments-dev-example-sandbox"] {
        kube.create(&format!("Namespace/{namespace}"), json!({}));
    }
    kube.create("Secret/platform/pull-secret", json!({}));
    put_data(scene, "payments-prod");
    let mut convert = scene.tenancy_command(&root, User::Planner, "convert --adopt");
    let converted =
        scene.output(&convert.arg(workspace::root().join("examples/from-mto")).output().unwrap());
    root.write(&converted.exits(0).stdout).run("fmt -check -diff main.tf").exits(0);
    root.apply().says("9 added");
    assert_data_intact(scene, "payments-prod");

    // A record's spec has the same fields as MTO's, so every field of v1beta3 must come back.
    let sample =
        std::fs::read_to_string(workspace::root().join("examples/from-mto/tenants.yaml")).unwrap();
    let mut theirs = tenancy_core::yaml::parse(&sample, tenancy_core::yaml::Scalars::Kubernetes)
        .unwrap()[0]
        .value["spec"]
        .take();
    theirs["namespaces"]["metadata"]["common"]["labels"] =
        json!({ "cost-center": "0042", "pci": "yes" });
    theirs["namespaces"]["adopt"] = json!(["ledger", "payments-dev", "payments-prod", "sandbox"]);
    theirs["hostValidationConfig"]["allowed"].as_array_mut().unwrap().reverse();
    theirs["ingressClasses"] = json!({});
    assert_eq!(kube.get("Tenant/payments")["spec"], theirs);

    assert_eq!(
        [&hard(scene, "payments-dev")["pods"], &hard(scene, "wiki-prod")["pods"]],
        ["20", "100"]
    );
    let editor = kube.as_user("dev@example.org", &[]);
    assert_eq!(
        ["dev", "prod"].map(|stage| editor.can("create", &format!("Pod/payments-{stage}/"))),
        [true, false]
    );
    let node_port = json!({ "spec": { "type": "NodePort", "ports": [{ "port": 80 }] } });
    assert_denied(
        &editor.dry_run("Service/payments-dev/x", &node_port),
        "does not allow the service type",
    );

    let script = "${HOME}/run --team search %{job}\n  EOF\n";
    assert_eq!(
        data(scene, "ConfigMap/search-dev/settings"),
        json!({ "level": "debug", "mode": "0644", "enabled": "no", "start.sh": script })
    );
    assert_eq!(data(scene, "ConfigMap/wiki-prod/settings")["level"], "info");
    let has = |id: &str| kube.find(id).is_some();
    assert_eq!(
        [
            "ConfigMap/search-build/settings",
            "Secret/search-dev/pull-secret",
            "Secret/ledger/pull-secret"
        ]
        .map(has),
        [false, false, true]
    );
    let peer = &kube.get("NetworkPolicy/wiki-prod/own-team")["spec"]["ingress"][0]["from"][0];
    assert_eq!(peer["namespaceSelector"]["matchLabels"], json!({ "tenancy.tf/tenant": "wiki" }));
}

fn any_text_stays_text_in_the_hcl(scene: &Scene) {
    let texts = [
        "${a} $${b} $$${c} %{d} %%{e} $",
        "a\n${b}\n\n  %{ if }\n$${c}\n",
        "a\nEOT\n",
        " a\n b\n",
        "a\n  \nb\n",
        "\"\\n\t\r\u{7}é\n",
        "a\\\nb\n",
    ];
    let annotations: serde_json::Value = texts
        .iter()
        .enumerate()
        .map(|(index, text)| (format!("t{index}"), *text))
        .chain([("for".into(), "x")])
        .collect();
    let tenant = |(index, text): (usize, &&str)| {
        json!({
            "apiVersion": "tenantoperator.stakater.com/v1beta3",
            "kind": "Tenant",
            "metadata": { "name": format!("TEAM-{index}") },
            "spec": {
                "quota": "TEAM",
                "desc": text,
                "commonMetadata": { "annotations": annotations },
            },
        })
    };
    let root = scene.root();
    root.file(
        "mto.json",
        &json!(texts.iter().enumerate().map(tenant).collect::<Vec<_>>()).to_string(),
    );
    root.write(&scene.tenancy(&root, User::Planner, "convert mto.json").exits(0).stdout)
        .run("plan -out=plan.bin")
        .exits(0);
    let plan: serde_json::Value = root.run("show -json plan.bin").stdout.parse().unwrap();
    for (index, text) in texts.iter().enumerate() {
        let tenant = &plan["resource_changes"][index]["change"]["after"];
        assert_eq!(
            (&tenant["description"], &tenant["namespaces"]["metadata"]["common"]["annotations"]),
            (&json!(text), &annotations)
        );
    }
}

on_one_cli!(any_text_stays_text_in_the_hcl);
slow!(; alone: a_platform_on_mto_converts_applies_and_plans_empty);
