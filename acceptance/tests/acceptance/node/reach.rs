//! Holds `tenancy reach` to real packets, on generated configurations.

use std::collections::BTreeSet;

use acceptance::{Root, Scene, User, eventually, setting};
use serde_json::{Value, json};
use tenancy_core::k8s::api_server_slice;
use xtask::node::{ADDRESS, NAME};

use super::enforcer::Enforcer;
use super::pods::{template, until_ready};
use crate::topology::{APPS, NAMESPACES, POD_CIDR, Topology};

const SERVE: &str = "trap exit TERM; httpd -p 9090; httpd -f -p 8080 & wait";
const KUBELET_PORT: u16 = 10250;

/// What is tried: its name for `tenancy reach`, its address and a port.
type Target = (String, String, u64);

fn apply(scene: &Scene, root: &Root<'_>, Topology { config, tenants, policies }: &Topology) {
    let tenant = |document: &Value| {
        let mut resource = document.clone();
        resource["depends_on"] = json!(["tenancy_quota.any", "tenancy_integration_config.this"]);
        (document["name"].as_str().unwrap().to_owned(), resource)
    };
    let resources = json!({
        "tenancy_quota": { "any": { "name": "any" } },
        "tenancy_integration_config": { "this": config },
        "tenancy_tenant": tenants.iter().map(tenant).collect::<Value>(),
    });
    root.file("main.tf.json", &json!({ "resource": resources }).to_string());
    root.apply();
    for namespace in NAMESPACES {
        let others = scene.kube.names(&format!("NetworkPolicy/{namespace}/"), "!tenancy.tf/tenant");
        for name in others {
            scene.kube.delete(&format!("NetworkPolicy/{namespace}/{name}"));
        }
    }
    for policy in policies {
        scene.kube.create(&policy.id.to_string(), policy.body().clone());
    }
}

/// The `targets` to which the pod `app` of `namespace` gets a connection.
fn connected(
    scene: &Scene,
    root: &Root<'_>,
    (namespace, app): (&str, &str),
    targets: &[Target],
) -> BTreeSet<String> {
    let attempt = |(name, address, port): &Target| {
        format!("(nc -w 2 {address} {port} -e true && echo {name}:{port}) &")
    };
    let script = targets.iter().map(attempt).collect::<Vec<_>>().join("\n") + "\nwait";
    // kubectl gets its arguments apart at each space.
    let output = scene.kubectl(
        root,
        &format!("exec {app} -n {namespace} -- sh -c {}", script.replace(' ', "\t")),
    );
    output.exits(0).stdout.lines().map(String::from).collect()
}

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn it_agrees_with_real_packets() {
    let scene = &Scene::on_a_node();
    scene.kube.patch(
        &format!("Node/{NAME}"),
        json!({ "spec": { "podCIDR": POD_CIDR, "podCIDRs": [POD_CIDR] } }),
    );
    scene.kube.create("Namespace/ingress", json!({}));
    let root = &scene.root();
    apply(scene, root, &Topology::generate(0));
    // Neighbours have different pods, so that both labels are tried.
    let pods: Vec<_> = NAMESPACES.into_iter().zip(APPS.into_iter().cycle()).collect();
    for (namespace, app) in &pods {
        scene.kube.create(&format!("Pod/{namespace}/{app}"), template(app, Some(SERVE)));
    }
    let api_port =
        scene.kube.get(&api_server_slice().to_string())["ports"][0]["port"].as_u64().unwrap();
    let mut targets: Vec<Target> =
        [api_port, KUBELET_PORT.into()].map(|it| (ADDRESS.into(), ADDRESS.into(), it)).into();
    for (namespace, app) in &pods {
        until_ready(scene, namespace, app, 1);
        let address = scene.kube.get(&format!("Pod/{namespace}/{app}"))["status"]["podIP"]
            .as_str()
            .unwrap()
            .to_owned();
        targets
            .extend([8080, 9090].map(|port| (format!("{namespace}/{app}"), address.clone(), port)));
    }
    assert_eq!(
        connected(scene, root, pods[0], &targets).len(),
        targets.len(),
        "not all is open without a plugin"
    );

    let _enforcer = Enforcer::start(scene);
    let [mut allowed, mut blocked] = [0; 2];
    for seed in 0..setting("CONFIGURATIONS", 5) {
        apply(scene, root, &Topology::generate(seed));
        for &(namespace, app) in &pods {
            let from = format!("{namespace}/{app}");
            let others: Vec<_> = targets.iter().filter(|it| it.0 != from).cloned().collect();
            let is_allowed = |to: &String| match scene.tenancy(
                root,
                User::Planner,
                &format!("reach {from} {to}"),
            ) {
                answer if answer.code == Some(0) => true,
                answer => !answer.exits(1).stdout.starts_with("Blocked"),
            };
            let expected: BTreeSet<_> = others
                .iter()
                .map(|(to, _, port)| format!("{to}:{port}"))
                .filter(is_allowed)
                .collect();
            eventually(&format!("with seed {seed}, {from} reached just {expected:?}"), || {
                connected(scene, root, (namespace, app), &others) == expected
            });
            allowed += expected.len();
            blocked += others.len() - expected.len();
        }
    }
    println!("{allowed} connections were allowed, and {blocked} blocked");
    assert!(allowed > 0 && blocked > 0);
}
