//! What the two ends stand for, and what a member may not read of them.

use serde_json::{Value, json};
use tenancy_core::k8s::Ports;
use tenancy_core::object::{Kind, Object};
use tenancy_core::report::reach::{Destination, NamedEnd, Remedy};
use tenancy_core::source::Mode;
use tenancy_core::traffic::{Endpoint, Pods, Route, Site, Verdict};

use super::{ask, try_ask};
use crate::connections::{inbound, with_checkout};
use crate::simulation::{Cluster, Config, assert_contains};
use crate::walk::teams::api_server;

/// The tenant admits checkout's production to port 8080 of its API, which has a Service on port 80.
fn with_api() -> Cluster {
    let mut cluster = with_checkout();
    cluster.apply(&inbound(json!({ "from_tenant": "checkout", "from_environment": "prod", "pods": { "app": "api" }, "ports": ["8080"] })));
    let labels = json!({ "app": "api" });
    let pod = json!({
        "metadata": { "labels": labels },
        "spec": { "containers": [{ "ports": [{ "name": "http", "containerPort": 8080 }] }] },
        "status": { "podIPs": [{ "ip": "10.244.0.9" }] },
    });
    cluster.create(
        "Deployment/team-dev/api",
        json!({ "spec": { "selector": { "matchLabels": labels }, "template": pod } }),
    );
    cluster.create("Pod/team-dev/api-1", pod);
    let spec = json!({ "selector": labels, "clusterIPs": ["10.96.0.5"], "ports": [{ "port": 80, "targetPort": "http" }] });
    cluster.create("Service/team-dev/public", json!({ "spec": spec }));
    cluster
}

#[test]
fn a_workload_its_pod_its_service_and_their_addresses_are_the_same_end() {
    let objects = with_api().objects;
    for to in [
        "team-dev/api:8080",
        "team-dev/api-1:8080",
        "team-dev/public:80",
        "10.96.0.5:80",
        "10.244.0.9:8080",
    ] {
        let answer = ask(&objects, "checkout-prod", to);
        assert_eq!((answer.verdict, answer.for_all_pods), (Verdict::Allowed, true), "{to}");
        assert_eq!(answer.ingress.policies, ["tenancy-inbound-a"]);
        assert_eq!(ask(&objects, "checkout-dev", to).verdict, Verdict::Blocked, "{to}");
    }
    assert_eq!(ask(&objects, "checkout-prod", "team-dev/api:80").verdict, Verdict::Blocked);
    let notes = ask(&objects, "checkout-prod", "10.96.0.5:80").notes;
    assert_eq!(
        notes,
        [
            "10.96.0.5 is Service/team-dev/public.",
            "Service/team-dev/public sends 80 to 8080, which is what policies see."
        ]
    );
}

#[test]
fn an_address_is_the_pod_or_the_service_that_has_it_whatever_else_has_that_name() {
    let mut cluster = with_api();
    let template = json!({ "metadata": { "labels": { "app": "old" } } });
    cluster.create("Deployment/team-dev/public", json!({ "spec": { "template": template } }));
    let addresses = json!({ "podIPs": [{ "ip": "10.244.0.7" }, { "ip": "fd00::7" }] });
    cluster.create("Pod/team-dev/dual", json!({ "status": addresses }));
    let slice = api_server("10.0.0.1", 6443);
    cluster.objects.insert(slice.id.clone(), slice);
    let answer = |to| ask(&cluster.objects, "checkout-prod", to);
    assert_eq!(answer("10.96.0.5:80").verdict, Verdict::Allowed);
    for to in ["10.244.0.7:80", "[fd00::7]:80"] {
        assert_eq!(answer(to).verdict, Verdict::Blocked, "{to}");
        assert_contains(&answer(to).notes.concat(), "is Pod/team-dev/dual.");
    }
}

#[test]
fn a_services_named_port_is_not_judged_while_no_pod_runs() {
    let mut cluster = with_api();
    cluster.objects.retain(|id, _| id.kind != Kind::POD);
    let answer = ask(&cluster.objects, "checkout-prod", "team-dev/public:80");
    assert_eq!((answer.verdict, answer.remedies), (Verdict::NotJudged, Vec::new()));
    assert_contains(&answer.notes.concat(), "No pod of Service/team-dev/public runs");
}

#[test]
fn api_server_is_the_remedy_only_for_its_own_port() {
    let mut cluster = Cluster::default();
    let slice = api_server("10.0.0.1", 6443);
    cluster.objects.insert(slice.id.clone(), slice);
    cluster.apply(&Config::default().set("tenant.network.restrict_egress", true));
    let block = |to| json!(ask(&cluster.objects, "team-dev", to).remedies)[0]["block"].clone();
    assert_eq!(["10.0.0.1:6443", "10.0.0.1:10250"].map(block), ["network", "outbound"]);
}

#[test]
fn a_namespace_is_reached_if_some_pod_is_and_the_answer_says_which() {
    let answer = ask(&with_api().objects, "checkout-prod", "team-dev");
    assert_eq!((answer.verdict, answer.for_all_pods), (Verdict::Allowed, false));
    assert_eq!(
        json!(answer.open),
        json!([{ "from_pods": {}, "to_pods": { "app": "api" }, "ports": ["8080"] }])
    );
}

#[test]
fn the_block_to_add_is_as_narrow_as_the_question_and_a_sandbox_gets_none() {
    let objects = with_api().objects;
    let arguments = json!({
        "name": "checkout-dev",
        "from_tenant": "checkout",
        "from_namespaces": ["checkout-dev"],
        "namespaces": ["team-dev"],
        "pods": { "app": "api" },
        "ports": ["8080"],
    });
    let remedy = Remedy::Block { tenant: "team".into(), block: "inbound", arguments };
    assert_eq!(ask(&objects, "checkout-dev", "team-dev/public:80").remedies, [remedy]);
    let advice = "checkout-jo-sandbox is a sandbox, which no `inbound` block admits.".into();
    assert_eq!(
        ask(&objects, "checkout-jo-sandbox", "team-dev").remedies,
        [Remedy::Advice { advice }]
    );
}

#[test]
fn a_rule_may_name_a_port_as_the_container_does() {
    let mut cluster = with_api();
    let from =
        json!([{ "namespaceSelector": { "matchLabels": { "tenancy.tf/environment": "dev" } } }]);
    cluster.create(
        "NetworkPolicy/team-dev/old",
        json!({ "spec": { "ingress": [{ "from": from, "ports": [{ "port": "http" }] }] } }),
    );
    let verdict = |to| ask(&cluster.objects, "checkout-dev", to).verdict;
    assert_eq!(
        ["team-dev/api:8080", "team-dev/api:9090"].map(verdict),
        [Verdict::Allowed, Verdict::Blocked]
    );
}

#[test]
fn it_does_not_judge_what_depends_on_the_network_plugin() {
    let note = |cluster: &Cluster| {
        let answer = ask(&cluster.objects, "checkout-dev/web", "team-dev/api:8080");
        assert_eq!(answer.verdict, Verdict::NotJudged);
        answer.notes.concat()
    };
    let with_web = |spec: Value| {
        let mut cluster = with_api();
        cluster.create(
            "Pod/checkout-dev/web",
            json!({ "spec": spec, "status": { "podIPs": [{ "ip": "10.244.0.7" }] } }),
        );
        cluster
    };
    assert_contains(&note(&with_web(json!({ "hostNetwork": true }))), "is on its node's network");

    let mut cluster = with_web(json!({}));
    let id = Kind::new("cilium.io/v2", "CiliumNetworkPolicy", "ciliumnetworkpolicies")
        .within("team-dev", "own");
    cluster.objects.insert(id.clone(), Object::from_json(id, json!({})));
    assert_contains(
        &note(&cluster),
        "may allow or deny more: CiliumNetworkPolicy/team-dev/own of cilium.io",
    );
    assert_eq!(ask(&cluster.objects, "checkout-dev", "checkout-prod").verdict, Verdict::Allowed);

    let mut cluster = with_web(json!({}));
    let rule = json!({ "from": [{ "ipBlock": { "cidr": "10.0.0.0/8" } }] });
    cluster.create("NetworkPolicy/team-dev/old", json!({ "spec": { "ingress": [rule] } }));
    assert_contains(&note(&cluster), "Most plugins then let it through");
}

#[test]
fn labels_that_cannot_be_read_leave_open_only_the_rules_that_ask_for_them() {
    let cluster = with_api();
    let mut policies: Vec<_> = cluster.of_kind(&Kind::NETWORK_POLICY).collect();
    policies.retain(|it| it.label("tenancy.tf/connection").is_some());
    let labels = Some([("app".to_owned(), "api".to_owned())].into());
    let own = Pods { site: Site::new("team-dev", [].into(), policies), labels, ..Pods::default() };
    let hidden = Pods {
        site: Site::new("other", [].into(), []),
        are_labels_hidden: true,
        are_policies_hidden: true,
        ..Pods::default()
    };
    let verdict = |port: u16| {
        let ends = [&hidden, &own].map(|it| Endpoint::Pods(it.clone()));
        Route::all(&ends[0], &ends[1], &Ports::one(port, "TCP"))[0].verdict()
    };
    assert_eq!([8080, 9090].map(verdict), [Verdict::NotJudged, Verdict::Blocked]);
}

#[test]
fn an_end_that_is_misspelt_or_missing_is_named() {
    for (text, error) in [
        ("db.example.org:5432", "NetworkPolicies know no host names"),
        ("10.0.0.0/8", "is an address block"),
        ("team-dev:http", "is not a port's number"),
        ("team-dev:80-90", "is a range"),
        ("Team", "is not a DNS label"),
        ("", "is not a DNS label"),
    ] {
        assert_contains(&text.parse::<Destination>().unwrap_err().0, error);
    }
    assert_contains(&"team-dev:80".parse::<NamedEnd>().unwrap_err().0, "only TO has a port");
    for (text, port) in
        [("2001:db8::1", None), ("[2001:db8::1]", None), ("[2001:db8::1]:53/UDP", Some("53/UDP"))]
    {
        let to: Destination = text.parse().unwrap();
        assert_eq!((to.place.to_string().as_str(), to.port.as_deref()), ("2001:db8::1", port));
    }
    let (cluster, config) = (with_api(), Config::default());
    let records = cluster.records(&config);
    let error = |to| try_ask(&cluster.source(&records, Mode::Refresh), "team-dev", to).unwrap_err();
    assert_eq!(error("nowhere"), "there is no namespace nowhere");
    assert_eq!(error("team-dev/web"), "team-dev has no workload, pod or Service named web");
}
