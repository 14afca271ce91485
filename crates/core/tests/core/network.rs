//! Who can reach whom, for every pair of namespaces, by the meaning of the rendered
//! NetworkPolicies.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenancy_core::model::{Direction, Selector, Tenant};
use tenancy_core::object::{Kind, elements};
use tenancy_core::schema::{Declared, Decoder};
use tenancy_core::traffic::{Network, Party};
use tenancy_core::words;

use crate::errors;
use crate::simulation::{Cluster, Config, assert_contains};

/// The tenant's namespaces, of which `a` and `b` are in the environment `live`, and `t` is in
/// `test`.
const OWN: [&str; 5] = ["a", "b", "t", "x", "y"];

/// The `network` blocks of the platform, of the tenant and of `live`.
fn config([platform, tenant, live]: [Value; 3]) -> Config {
    let environments = json!([
        { "name": "live", "namespaces": ["a", "b"], "network": live },
        { "name": "test", "namespaces": ["t"] },
    ]);
    Config::default()
        .namespaces(&OWN)
        .set("platform.network", platform)
        .set("tenant.network", tenant)
        .set("tenant.environment", environments)
}

fn from(allow_from: &str) -> Value {
    json!({ "allow_from": allow_from })
}

/// For each of the tenant's namespaces, those whose pods may connect to it. `P` is a namespace of
/// the platform, and `O` one of another tenant, which has an environment `live` too.
fn sources(networks: [Value; 3]) -> [String; 5] {
    let cluster = Cluster::with(&config(networks));
    let labels = |name: &str| -> BTreeMap<String, String> {
        match name {
            "P" => [("kubernetes.io/metadata.name".into(), "ingress".into())].into(),
            "O" => [("tenancy.tf/tenant", "other"), ("tenancy.tf/environment", "live")]
                .map(|(key, value)| (key.into(), value.into()))
                .into(),
            own => cluster.get(&format!("Namespace/team-{own}")).labels(),
        }
    };
    OWN.map(|to| {
        let mut policies = cluster.of_kind(&Kind::NETWORK_POLICY);
        let policy = policies.find(|it| it.id.namespace == Some(format!("team-{to}")));
        let admits = |from: &&str| {
            let Some(policy) = policy else { return true };
            let is_peer = |peer: &Value| match &peer["namespaceSelector"] {
                Value::Null => peer["podSelector"].is_object() && *from == to,
                selector => {
                    let selector: Selector =
                        Decoder::read(&Selector::block().to_document(selector)).unwrap();
                    selector.matches(&labels(from))
                }
            };
            let mut rules =
                elements(&policy.body()["spec"]["ingress"]).iter().map(|it| elements(&it["from"]));
            rules.any(|peers| peers.is_empty() || peers.iter().any(is_peer))
        };
        words::join(OWN.into_iter().chain(["P", "O"]).filter(admits), "")
    })
}

#[test]
fn each_value_admits_its_part_of_the_tenant_and_never_another_tenant() {
    for (allow_from, expected) in [
        ("tenant", ["abtxyP"; 5]),
        ("environment", ["abP", "abP", "tP", "xyP", "xyP"]),
        ("namespace", ["aP", "bP", "tP", "xP", "yP"]),
        ("nothing", [""; 5]),
    ] {
        assert_eq!(sources([json!({}), from(allow_from), json!({})]), expected, "{allow_from}");
        assert_eq!(sources([from(allow_from), json!({}), json!({})]), expected, "{allow_from}");
    }
}

#[test]
fn an_environment_lies_over_its_tenant_as_that_does_over_the_platform() {
    let all = "abtxyP";
    assert_eq!(sources([json!({}), json!({}), from("environment")]), ["abP", "abP", all, all, all]);
    assert_eq!(
        sources([from("nothing"), from("namespace"), from("tenant")]),
        [all, all, "tP", "xP", "yP"]
    );
}

#[test]
fn allow_from_turns_isolation_on_and_contradicts_its_own_block_turning_it_off() {
    let open = "abtxyPO";
    assert_eq!(
        sources([json!({}), json!({ "isolation": false }), from("environment")]),
        ["abP", "abP", open, open, open]
    );
    let network = json!({ "isolation": false, "allow_from": "namespace" });
    assert_eq!(
        errors::<Tenant>(&json!({ "name": "team", "quota": "small", "network": network })),
        "network.allow_from: `isolation = false` admits everyone; remove one of the two"
    );
}

#[test]
fn a_tenant_that_is_listed_is_admitted_even_by_nothing() {
    let live = json!({ "allow_tenants": ["other"] });
    assert_eq!(sources([json!({}), from("nothing"), live]), ["O", "O", "", "", ""]);
}

#[test]
fn someone_elses_policy_that_admits_more_of_the_tenant_is_reported() {
    let reported = |allow_from: &str, labels: Value| {
        let mut cluster = Cluster::with(&Config::default().namespaces(&OWN));
        let rule = json!({ "from": [{ "namespaceSelector": { "matchLabels": labels } }] });
        cluster.create("NetworkPolicy/team-a/old", json!({ "spec": { "ingress": [rule] } }));
        let changes = cluster.plan(&config([json!({}), json!({}), from(allow_from)]));
        words::join(changes.foreign.iter().map(|it| format!("{} {}", it.id, it.exposure)), "\n")
    };
    let tenant = || json!({ "tenancy.tf/tenant": "team" });
    let neighbour = || json!({ "kubernetes.io/metadata.name": "team-b" });
    assert_contains(
        &reported("environment", tenant()),
        "team-a/old lets in team-t, which `allow_from`",
    );
    assert_contains(&reported("namespace", neighbour()), "team-a/old lets in team-b");
    assert_eq!(reported("environment", neighbour()), "");
    assert_eq!(reported("nothing", tenant()), "");
}

#[test]
fn the_links_of_the_report_admit_the_same_namespaces_as_the_policies() {
    let values = ["tenant", "environment", "namespace"];
    for (tenant, live) in values.into_iter().flat_map(|it| values.map(|live| (it, live))) {
        let networks = [json!({}), from(tenant), from(live)];
        let cluster = Cluster::with(&config(networks.clone()));
        let namespaces: Vec<_> = cluster.of_kind(&Kind::NAMESPACE).cloned().collect();
        let links = Network::new(&namespaces, cluster.of_kind(&Kind::NETWORK_POLICY)).links(None);
        for (to, expected) in OWN.into_iter().zip(sources(networks)) {
            let is_linked = |from: &&str| {
                links.iter().any(|link| {
                    link.direction == Direction::Ingress
                        && link.namespaces.contains(&format!("team-{to}"))
                        && matches!(&link.party, Party::Tenant { namespaces, .. } if namespaces.contains(&format!("team-{from}")))
                })
            };
            let linked = words::join(OWN.into_iter().filter(|it| *it != to).filter(is_linked), "");
            assert_eq!(
                linked,
                expected.replace(['P', 'O'], "").replace(to, ""),
                "{to} with {tenant} and {live}"
            );
        }
    }
}
