//! A connection ends first, in the members' own policies too, and no writer brings it back.

use serde_json::{Value, json};
use tenancy_core::boundary::Allowance;
use tenancy_core::diff::Stage;
use tenancy_core::keys;
use tenancy_core::model::{Direction, Tenant};
use tenancy_core::object::Kind;
use tenancy_core::traffic::NetworkGrant;

use super::{
    add_namespace, applied, callers, closed, inbound, named_a, policies, reaches, with_checkout,
};
use crate::simulation::{Cluster, Config, all, noted, stage};
use crate::walk::teams::api_server;

const OWN: &str = "NetworkPolicy/team-dev/own";

fn checkout(ports: &[&str]) -> Value {
    json!({ "from_tenant": "checkout", "ports": ports })
}

/// A cluster with `config`, in which a member has repeated the grant beside a rule for their own pods.
fn with_a_members_copy(config: &Config) -> Cluster {
    let mut cluster = applied(config);
    let granted =
        cluster.get("NetworkPolicy/team-dev/tenancy-inbound-a")["spec"]["ingress"][0].clone();
    let within = json!({ "from": [{ "podSelector": {} }] });
    cluster.create(OWN, json!({ "spec": { "podSelector": {}, "ingress": [granted, within] } }));
    assert_eq!(cluster.plan(config).foreign, []);
    cluster
}

#[test]
fn a_failing_apply_leaves_just_the_traffic_that_both_configurations_allow() {
    const BOTH: &str = "checkout-prod, checkout-dev";
    let before = inbound(checkout(&["80", "443"]));
    let mut of_prod = checkout(&["80", "443"]);
    of_prod["from_environment"] = "prod".into();
    let mut renamed = named_a(checkout(&["80", "443"]));
    renamed[0]["name"] = "b".into();
    let split = json!([
        { "name": "http", "from_tenant": "checkout", "ports": ["80"] },
        { "name": "https", "from_tenant": "checkout", "ports": ["443", "8443"] },
    ]);
    let cases = vec![
        (closed(), ["", "", ""]),
        (inbound(checkout(&["443", "8443"])), ["", BOTH, ""]),
        (inbound(of_prod), ["checkout-prod", "checkout-prod", ""]),
        (inbound(json!({ "from_tenant": "other" })), ["", "", ""]),
        (closed().set("tenant.inbound", renamed), [BOTH, BOTH, ""]),
        (closed().set("tenant.inbound", split), [BOTH, BOTH, ""]),
        (closed().set("tenant.network.allow_tenants", ["checkout"]), [BOTH, BOTH, ""]),
        (Config::default().set("tenant.network.isolation", false), [BOTH, BOTH, ""]),
    ];
    for (next, expected) in cases {
        let mut cluster = with_a_members_copy(&before);
        let open = |cluster: &Cluster| {
            [80, 443, 8443].map(|port| callers(cluster, &format!("team-dev:{port}")))
        };
        cluster.withdraw(&cluster.declarations(&before, &next), next.now);
        assert_eq!(open(&cluster), expected, "{next:?}");
        assert_eq!(
            cluster.get(OWN)["spec"]["ingress"].as_array().unwrap().last().unwrap()["from"],
            json!([{ "podSelector": {} }])
        );

        cluster.execute(&cluster.repair_below(&before, &next));
        assert_eq!(open(&cluster), expected, "after a repair below {next:?}");
        cluster.apply(&next);
        assert_eq!(all(&cluster.plan(&next)), [""; 0]);
    }
}

/// Has an apply from `before` to `next` fail, beside a member's copy of each of the provider's policies.
/// Asserts which of the `connections` are `open` then, and after a repair.
#[track_caller]
fn assert_left<const N: usize>(
    (before, next): (&Config, &Config),
    connections: [(&str, &str); N],
    open: [bool; N],
) {
    let mut cluster = with_checkout();
    add_namespace(&mut cluster, "monitoring", None, &[]);
    add_namespace(&mut cluster, "kube-system", None, &[]);
    let slice = api_server("10.0.0.1", 6443);
    cluster.objects.insert(slice.id.clone(), slice);
    cluster.apply(before);
    for policy in cluster.of_kind(&Kind::NETWORK_POLICY).cloned().collect::<Vec<_>>() {
        let copy = format!("NetworkPolicy/team-dev/copy-of-{}", policy.id.name);
        let metadata = json!({
            "labels": { keys::TEMPLATE: "none" },
            "annotations": { keys::SHARED_WITH_OTHERS: copy.replace("/team-dev", "") },
        });
        cluster.create(&copy, json!({ "metadata": metadata, "spec": policy["spec"] }));
    }
    let found = |cluster: &Cluster| connections.map(|(from, to)| reaches(cluster, from, to));
    let mut at_once = cluster.clone();
    cluster.withdraw(&cluster.declarations(before, next), next.now);
    assert_eq!(found(&cluster), open);
    cluster.execute(&cluster.repair_below(before, next));
    assert_eq!(found(&cluster), open, "after a repair");
    cluster.apply(next);
    assert_eq!(all(&cluster.plan(next)), [""; 0]);
    at_once.apply(next);
    assert_eq!(found(&at_once), found(&cluster), "without the withdrawal");
}

#[test]
fn the_platform_and_a_listed_tenant_leave_first_but_for_the_block_that_replaces_them() {
    let ingress = inbound(json!({ "from_namespaces": ["ingress"], "ports": ["80"] }));
    let listing =
        |names: &[&str]| Config::default().set("tenant.network.platform_namespaces", names);
    let probes =
        [("ingress", "team-dev:80"), ("ingress", "team-dev:22"), ("monitoring", "team-dev:80")];
    let (default, both) = (Config::default(), listing(&["ingress", "monitoring"]));
    assert_left((&default, &ingress), probes, [true, false, false]);
    assert_left((&default, &listing(&["ingress"])), probes, [true, true, false]);
    assert_left((&both, &listing(&["monitoring"])), probes, [false, false, true]);
    assert_left((&ingress, &listing(&["ingress"])), probes, [true, false, false]);
    let for_all = default.set("platform.network.platform_namespaces", json!([]));
    assert_left((&default, &for_all), probes, [false; 3]);

    let listed = closed().set("tenant.network.allow_tenants", ["checkout"]);
    let probes = [
        ("checkout-dev", "team-dev:80"),
        ("checkout-dev", "team-dev:22"),
        ("checkout-jo-sandbox", "team-dev:80"),
    ];
    assert_left((&listed, &closed()), probes, [false; 3]);
    assert_left((&listed, &inbound(checkout(&["80"]))), probes, [true, false, false]);
}

#[test]
fn the_api_server_the_platform_and_an_address_block_close_first_on_the_way_out() {
    let egress = |mut network: Value| {
        network["restrict_egress"] = true.into();
        Config::default().set("tenant.network", network)
    };
    let probes =
        ["10.0.0.1:6443", "10.0.0.1:10250", "10.0.1.1:80", "monitoring:80", "kube-system:53/UDP"]
            .map(|to| ("team-dev", to));
    let (by_argument, by_address) =
        (egress(json!({ "api_server": true })), egress(json!({ "egress_cidrs": ["10.0.0.0/16"] })));
    let shut = egress(json!({ "platform_egress": false }));
    assert_left((&by_argument, &shut), probes, [false, false, false, false, true]);
    assert_left((&by_address, &by_argument), probes, [true, false, false, true, true]);
    assert_left((&by_argument, &by_address), probes, [true, false, false, true, true]);
    let smaller = egress(json!({ "egress_cidrs": ["10.0.1.0/24"] }));
    assert_left((&by_address, &smaller), probes, [false, false, true, true, true]);
    let block = named_a(json!({ "to_cidr": "10.0.0.0/24" }));
    let by_block = egress(json!({})).set("tenant.outbound", block);
    assert_left((&by_argument, &by_block), probes, [true, false, false, true, true]);
}

#[test]
fn a_failing_apply_opens_no_way_from_a_data_namespace_to_the_control_plane() {
    let data = Config::default().set("tenant.namespaces.data", ["dev"]);
    let block = named_a(json!({ "to_namespaces": ["kube-system"], "namespaces": ["dev"] }));
    let next = data.set("tenant.network.platform_egress", false).set("tenant.outbound", block);
    let mut cluster = applied(&data);
    add_namespace(&mut cluster, "kube-system", None, &[]);
    let open = |cluster: &Cluster| {
        ["ingress:80", "kube-system:443"].map(|to| reaches(cluster, "team-dev", to))
    };
    assert_eq!(open(&cluster), [true, false]);
    cluster.withdraw(&cluster.declarations(&data, &next), next.now);
    assert_eq!(open(&cluster), [false; 2]);
    cluster.execute(&cluster.repair_below(&data, &next));
    assert_eq!(open(&cluster), [false; 2]);
}

#[test]
fn a_members_rule_for_the_platform_goes_only_when_the_platform_is_closed() {
    let before = Config::default().set("tenant.network.allow_from", "nothing");
    for condition in [
        json!({ "key": keys::TENANT, "operator": "DoesNotExist" }),
        json!({ "key": keys::NAMESPACE_NAME, "operator": "In", "values": ["team-dev", "kube-system"] }),
    ] {
        for (next, stays) in [
            (before.set("tenant.network.platform_namespaces", json!([])), false),
            (before.set("tenant.namespaces.data", ["dev"]), true),
        ] {
            let mut cluster = applied(&before);
            add_namespace(&mut cluster, "kube-system", None, &[]);
            let from = json!([{ "namespaceSelector": { "matchExpressions": [condition] } }]);
            cluster.create(OWN, json!({ "spec": { "ingress": [{ "from": from }] } }));
            cluster.apply(&next);
            assert_eq!(reaches(&cluster, "kube-system", "team-dev"), stays, "{condition}");
        }
    }
}

#[test]
fn a_repair_gives_members_no_way_back_to_the_platform_while_isolation_is_off() {
    let before = Config::default()
        .set("tenant.network", json!({ "isolation": false, "restrict_egress": true }));
    let next = before.set("tenant.network.platform_namespaces", ["ingress"]);
    let mut cluster = applied(&before);
    cluster.withdraw(&cluster.declarations(&before, &next), next.now);
    cluster.execute(&cluster.repair_below(&before, &next));
    assert!(!Allowance::has_any_platform(cluster.get("Namespace/team-dev"), Direction::Egress));
}

#[test]
fn the_withdrawal_names_the_block_and_only_a_loss_is_one() {
    let before = inbound(checkout(&["80"]));
    let summary = |next: Config| {
        let record = noted::<Tenant>(
            &applied(&before).status,
            before.tenant_document(),
            Some(next.tenant_document()),
        );
        record.status.withdrawal.map(|it| it.summary)
    };
    assert_eq!(summary(closed()).as_deref(), Some("the inbound traffic a"));
    assert_eq!(summary(inbound(checkout(&["80-90"]))), None);
}

#[test]
fn an_expired_block_goes_first_with_or_without_its_record() {
    let mut block = checkout(&["80"]);
    block["expires"] = "2027-02-01T00:00:00Z".into();
    let (config, mut by_repair) = (inbound(block.clone()), with_a_members_copy(&inbound(block)));
    let mut by_annotation = by_repair.clone();
    let later = config.at("2027-02-01T00:00:00Z");
    assert_eq!(
        stage(&by_repair.plan(&later), Stage::Revoke),
        [
            format!("remove peers from {OWN}"),
            "delete NetworkPolicy/team-dev/tenancy-inbound-a".into()
        ]
    );
    by_repair.apply(&later);

    let unknown = tenancy_core::diff::withdrawal::Declarations::unknown("team");
    assert_eq!(all(&by_annotation.above(&unknown, config.now)), [""; 0]);
    by_annotation.withdraw(&unknown, later.now);
    for cluster in [by_repair, by_annotation] {
        assert_eq!(
            (callers(&cluster, "team-dev").as_str(), policies(&cluster)),
            ("", vec!["own", "tenancy-isolation"])
        );
        assert_eq!(NetworkGrant::noted_on(cluster.get("Namespace/team-dev")), []);
        assert_eq!(all(&cluster.plan(&later)), [""; 0]);
    }
}

#[test]
fn a_tenant_that_leaves_allow_tenants_leaves_the_members_policies_too() {
    let mut cluster = applied(&closed().set("tenant.network.allow_tenants", ["checkout"]));
    let from =
        json!([{ "namespaceSelector": { "matchLabels": { "tenancy.tf/tenant": "checkout" } } }]);
    cluster.create(OWN, json!({ "spec": { "podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{ "from": from }] } }));
    cluster.apply(&closed());
    assert_eq!(callers(&cluster, "team-dev"), "");
    assert_eq!(cluster.get(OWN)["spec"], json!({ "podSelector": {}, "policyTypes": ["Ingress"] }));
}

#[test]
fn a_policy_of_others_is_foreign_only_where_it_goes_beyond_the_grant() {
    let config =
        inbound(json!({ "from_tenant": "checkout", "from_environment": "prod", "ports": ["80"] }));
    let is_foreign = |name: &str, port: u16| {
        let mut cluster = applied(&config);
        let from = json!([{ "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": name } } }]);
        cluster.create(
            OWN,
            json!({ "spec": { "ingress": [{ "from": from, "ports": [{ "port": port }] }] } }),
        );
        !cluster.plan(&config).foreign.is_empty()
    };
    assert!(!is_foreign("checkout-prod", 80));
    assert!(
        is_foreign("checkout-prod", 81)
            && is_foreign("checkout-dev", 80)
            && is_foreign("checkout-jo-sandbox", 80)
    );
}
