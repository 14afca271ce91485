//! `inbound` and `outbound` blocks on a real API server, and what `tenancy` says of them.

use acceptance::{Kube, Root, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};

use crate::config::config;
use crate::fixtures::{DEV, DEV_AND_PROD, kubeconfig_as, other_tenant, owner, pod, tenant};
use crate::platform::watcher::{Watcher, deploy};
use crate::walk::teams::api_server;

const INBOUND: &str = r#"
  inbound {
    name            = "caller"
    from_namespaces = ["TEAM-b-dev"]
    namespaces      = ["prod"]
    ports           = [8080]
  }"#;
const GRANTED: &str = "NetworkPolicy/TEAM-prod/tenancy-inbound-caller";
const OWN: &str = "NetworkPolicy/TEAM-prod/own";
const REFUSAL: &str = "this NetworkPolicy opens ingress beyond the tenant";

#[track_caller]
fn reach(scene: &Scene, root: &Root<'_>, arguments: &str, status: i32) -> acceptance::Output {
    scene.tenancy(root, User::Planner, &format!("reach {arguments}")).exits(status).clone()
}

/// What the API server says if `member` changes the policy `id` by `edit`.
fn try_edit(member: &Kube, id: &str, edit: impl FnOnce(&mut Value)) -> String {
    let mut policy = member.get(id);
    edit(&mut policy["spec"]);
    member.send("PUT", id, "?dryRun=All", &policy).message().to_owned()
}

fn a_grant_opens_one_port_and_ends_first_with_the_members_copy(scene: &Scene) {
    let caller = other_tenant("TEAM-b", DEV).replace("\"TEAM\"", "tenancy_quota.small.name");
    let root = &scene.applied(&(tenant(DEV_AND_PROD, "# none") + &caller));
    scene.kube.create("Pod/TEAM-prod/web", pod("web"));
    reach(scene, root, "TEAM-b-dev TEAM-prod:8080", 1)
        .says("into TEAM-prod blocked, as no rule of tenancy-isolation allows it")
        .says(r#"add this to tenant TEAM: inbound { name = "TEAM-b-dev" from_tenant = "TEAM-b" from_namespaces = ["TEAM-b-dev"]"#);

    root.edit("# none", INBOUND).provider("refuse_disruption = true");
    root.run("plan -out plan.bin").exits(0).never_says("Warning: Tenant");
    root.file("plan.json", &root.run("show -json plan.bin").stdout);
    reach(scene, root, "--plan plan.json TEAM-b-dev TEAM-prod:8080", 0);
    root.run("apply plan.bin").exits(0);
    let answer: Value =
        reach(scene, root, "TEAM-b-dev TEAM-prod/web -o json", 0).stdout.parse().unwrap();
    assert_eq!(
        [&answer["open"][0]["ports"], &answer["ingress"]["policies"]],
        [&json!(["8080"]), &json!(["tenancy-inbound-caller"])]
    );
    reach(scene, root, "TEAM-b-dev TEAM-dev:8080", 1);

    kubeconfig_as(scene, root, "owner.kubeconfig", "owner@example.org");
    let as_owner = |ends: &str, status| {
        reach(scene, root, &format!("--kubeconfig owner.kubeconfig {ends}"), status)
    };
    as_owner("TEAM-dev TEAM-prod/web:80", 0).never_says("may not read");
    as_owner("TEAM-dev 10.244.1.5:80", 2).says("You may not read whether 10.244.1.5 is a pod");
    as_owner("TEAM-b-dev TEAM-prod:8080", 2)
        .says("You may not read the labels of TEAM-b-dev, the NetworkPolicies in TEAM-b-dev");

    let member = owner(scene);
    member.create(OWN, json!({ "spec": scene.kube.get(GRANTED)["spec"] }));
    assert!(
        try_edit(&member, OWN, |spec| spec["ingress"][0]["ports"][0]["port"] = 22.into())
            .contains(REFUSAL)
    );
    scene.kube.delete(GRANTED);
    root.plan().shows_drift(GRANTED, "missing");

    scene.kube.create("Namespace/TEAM-platform", json!({}));
    let only_the_platforms =
        INBOUND.replace("caller", "platform").replace("TEAM-b-dev", "TEAM-platform")
            + "\n network { platform_namespaces = [] }";
    root.provider("refuse_disruption = false");
    root.edit(INBOUND, &only_the_platforms)
        .edit("tenancy_quota.small.name\n  access", "\"TEAM-missing\"\n  access");
    root.try_apply().fails_with(&["TEAM-missing does not exist"]);
    assert_eq!(
        scene.kube.get(OWN)["spec"],
        json!({ "podSelector": {}, "policyTypes": ["Ingress"] })
    );
    reach(scene, root, "TEAM-b-dev TEAM-prod", 1);
    reach(scene, root, "TEAM-platform TEAM-prod:8080", 0)
        .says("allowed by tenancy-inbound-platform");
    reach(scene, root, "TEAM-platform TEAM-prod:22", 1);
}

fn an_owner_can_edit_an_older_policy_that_admits_the_ingress_controller(scene: &Scene) {
    scene.kube.create("Namespace/TEAM-prod", json!({}));
    let by =
        |key: &str, value: &str| json!({ "namespaceSelector": { "matchLabels": { key: value } } });
    let rules = json!([
        { "from": [by("kubernetes.io/metadata.name", "ingress-nginx")], "ports": [{ "port": 80 }] },
        { "from": [by("tenancy.tf/tenant", "other"), { "namespaceSelector": {} }], "ports": [{ "port": 9090 }] },
        { "from": [by("kubernetes.io/metadata.name", "TEAM-b-dev")], "ports": [{ "port": 8080 }] },
    ]);
    scene.kube.create(OWN, json!({ "spec": { "podSelector": {}, "ingress": rules } }));
    let adopting = "with_tenant_prefix = [\"prod\"]\nadopt = [\"prod\"]";
    let granted =
        INBOUND.replace(r#"from_namespaces = ["TEAM-b-dev"]"#, r#"from_tenant = "TEAM-b""#);
    let _root = scene
        .applied(&tenant(adopting, &format!("network {{ platform_namespaces = [] }}{granted}")));
    let member = owner(scene);
    eventually("the owner had access", || member.can("update", OWN));
    let edit = |edit: &dyn Fn(&mut Value)| try_edit(&member, OWN, edit);
    assert_eq!(edit(&|spec| spec["ingress"][0]["ports"][0]["port"] = 8080.into()), "");
    assert_eq!(
        edit(&|spec| spec["ingress"]
            .as_array_mut()
            .unwrap()
            .push(json!({ "from": [{ "podSelector": {} }] }))),
        ""
    );
    assert!(
        edit(
            &|spec| spec["ingress"][0]["from"][0] = by("kubernetes.io/metadata.name", "other-prod")
        )
        .contains(REFUSAL)
    );
    for rule in [1, 2] {
        assert!(edit(&|spec| spec["ingress"][rule]["ports"] = Value::Null).contains(REFUSAL));
    }
}

fn reconcile_ends_a_grant_on_time_and_follows_the_api_server(scene: &Scene) {
    let slice = "EndpointSlice/default/kubernetes";
    scene.kube.create(slice, api_server("192.0.2.1", 6443).body().clone());
    let inbound = INBOUND.replace("ports ", "expires = \"2999-01-01T00:00:00Z\"\n ports ");
    let more = format!("network {{\n restrict_egress = true\n api_server = true\n}}{inbound}");
    let policy = "resource \"tenancy_policy\" \"p\" {\n name = \"named\"\n kinds = [\"Service\"]\n \
                  rule {\n expression = \"object.metadata.name != 'x'\"\n message = \"name it well\"\n}\n}\n";
    let root = &scene
        .applied(&(tenant(DEV_AND_PROD, &more) + policy + &config("member_discovery = true")));
    scene
        .tenancy(root, User::Planner, "status")
        .says("inbound/caller of tenant TEAM: there is no namespace TEAM-b-dev");
    reach(scene, root, "TEAM-dev default/kubernetes", 0).says("allowed by tenancy-api-server");
    kubeconfig_as(scene, root, "owner.kubeconfig", "owner@example.org");
    scene
        .tenancy(root, User::Admin, "mine --kubeconfig owner.kubeconfig")
        .says("TEAM-prod caller from TEAM-b-dev of tenant TEAM-b 8080 all 2999-01-01T00:00:00Z")
        .says("TEAM-dev - to 192.0.2.1/32 6443 all -")
        .says("policy/named (deny): name it well");
    let copy = owner(scene).create(OWN, json!({ "spec": scene.kube.get(GRANTED)["spec"] }));
    assert!(copy["spec"].to_string().contains("\"TEAM-b\""));

    deploy(scene, root);
    let watcher = Watcher::start(scene, root);
    eventually("it led", || watcher.is("leader"));
    scene.kube.patch(slice, json!({ "endpoints": [{ "addresses": ["192.0.2.2"] }] }));
    eventually("the policy had followed", || {
        let policy = scene.kube.get("NetworkPolicy/TEAM-dev/tenancy-api-server");
        policy["spec"]["egress"][0]["to"] == json!([{ "ipBlock": { "cidr": "192.0.2.2/32" } }])
    });

    let soon = tenancy_core::time::Timestamp::now() + std::time::Duration::from_secs(3);
    let mut record = scene.kube.get("Tenant/TEAM");
    record["spec"]["inbound"][0]["expires"] = soon.to_string().into();
    scene.kube.patch("Tenant/TEAM", json!({ "spec": record["spec"] }));
    eventually("the grant and its copy had ended", || {
        let copy = scene.kube.get(OWN)["spec"].to_string();
        scene.kube.find(GRANTED).is_none() && !copy.contains("\"TEAM-b\"")
    });
}

on_one_cli!(
    a_grant_opens_one_port_and_ends_first_with_the_members_copy,
    an_owner_can_edit_an_older_policy_that_admits_the_ingress_controller;
    alone: reconcile_ends_a_grant_on_time_and_follows_the_api_server,
);
