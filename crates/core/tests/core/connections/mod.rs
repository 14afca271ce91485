//! `inbound` and `outbound` blocks, the API server and address blocks.

mod addresses;
mod ending;
mod findings;

use serde_json::{Value, json};
use tenancy_core::model::Tenant;
use tenancy_core::object::{Kind, Object};
use tenancy_core::traffic::Verdict;
use tenancy_core::{keys, words};

use crate::errors;
use crate::reach::ask;
use crate::simulation::{Cluster, Config, all, assert_contains, id};

const CALLERS: [&str; 5] =
    ["checkout-prod", "checkout-dev", "checkout-jo-sandbox", "checkout-old", "ingress"];

/// Makes the namespace `name` of `tenant`, with these `labels` too.
fn add_namespace(cluster: &mut Cluster, name: &str, tenant: Option<&str>, labels: &[(&str, &str)]) {
    let all = labels
        .iter()
        .copied()
        .chain(tenant.map(|it| (keys::TENANT, it)))
        .chain([(keys::NAMESPACE_NAME, name)]);
    cluster.create(
        &format!("Namespace/{name}"),
        json!({ "metadata": { "labels": all.collect::<Value>() } }),
    );
}

/// A cluster with the [`CALLERS`], of which `checkout-old` is released.
pub fn with_checkout() -> Cluster {
    let mut cluster = Cluster::default();
    let prod = (keys::ENVIRONMENT, "prod");
    let labels = [
        [prod, (keys::KIND, "prod")],
        [(keys::ENVIRONMENT, "dev"), (keys::KIND, "dev")],
        [prod, (keys::KIND, "sandbox")],
        [prod, (keys::RELEASED, "true")],
    ];
    for (name, labels) in CALLERS.iter().zip(labels) {
        add_namespace(&mut cluster, name, Some("checkout"), &labels);
    }
    add_namespace(&mut cluster, "ingress", None, &[]);
    cluster
}

fn named_a(mut block: Value) -> Value {
    block["name"] = "a".into();
    json!([block])
}

/// A tenant that admits nobody but by this `block`.
pub fn inbound(block: Value) -> Config {
    closed().set("tenant.inbound", named_a(block))
}

fn outbound(block: Value) -> Config {
    let network = json!({ "restrict_egress": true, "platform_egress": false });
    Config::default().set("tenant.network", network).set("tenant.outbound", named_a(block))
}

fn closed() -> Config {
    Config::default().set("tenant.network.platform_namespaces", json!([]))
}

fn applied(config: &Config) -> Cluster {
    let mut cluster = with_checkout();
    cluster.apply(config);
    assert_eq!(all(&cluster.plan(config)), [""; 0]);
    cluster
}

fn reaches(cluster: &Cluster, from: &str, to: &str) -> bool {
    ask(&cluster.objects, from, to).verdict == Verdict::Allowed
}

/// The [`CALLERS`] that reach `to`.
fn callers(cluster: &Cluster, to: &str) -> String {
    let exists = |name: &&&str| cluster.has(&format!("Namespace/{name}"));
    words::list(CALLERS.iter().filter(exists).filter(|from| reaches(cluster, from, to)))
}

fn policies(cluster: &Cluster) -> Vec<&str> {
    cluster.of_kind(&Kind::NETWORK_POLICY).map(|it: &Object| it.id.name.as_str()).collect()
}

#[test]
fn a_block_admits_its_peer_on_its_ports_and_no_sandbox_or_released_namespace() {
    for (peer, expected) in [
        (json!({ "from_tenant": "checkout" }), "checkout-prod, checkout-dev"),
        (json!({ "from_tenant": "checkout", "from_environment": "prod" }), "checkout-prod"),
        (
            json!({ "from_tenant": "checkout", "from_namespaces": ["dev", "ingress"] }),
            "checkout-dev",
        ),
        (json!({ "from_namespaces": CALLERS }), "checkout-prod, checkout-dev, ingress"),
    ] {
        let mut block = peer.clone();
        block["ports"] = json!(["8080", "9000-9100", "53/udp"]);
        let cluster = applied(&inbound(block));
        for port in ["8080", "9000", "9100", "53/UDP"] {
            assert_eq!(
                callers(&cluster, &format!("team-dev:{port}")),
                expected,
                "{peer} on {port}"
            );
        }
        for port in ["8081", "9101", "53", "8080/UDP"] {
            assert_eq!(callers(&cluster, &format!("team-dev:{port}")), "", "{peer} on {port}");
        }
    }
}

#[test]
fn it_holds_in_all_but_sandboxes_and_lets_data_out_only_where_it_names_the_namespace() {
    let with_all_sorts = |config: Config| {
        config
            .namespaces(&["dev", "db"])
            .set("tenant.namespaces.data", ["db"])
            .set("tenant.namespaces.sandboxes.enabled", true)
    };
    let own = ["team-dev", "team-db", "team-ann-sandbox"];
    let cluster = applied(&with_all_sorts(inbound(json!({ "from_tenant": "checkout" }))));
    assert_eq!(own.map(|to| reaches(&cluster, "checkout-dev", to)), [true, true, false]);
    for (namespaces, expected) in
        [(json!([]), [true, false, false]), (json!(["db", "sandbox"]), [false, true, true])]
    {
        let cluster = applied(&with_all_sorts(outbound(json!({ "to_tenant": "b" }))).set(
            "tenant.outbound",
            named_a(json!({ "to_cidr": "10.40.7.12/32", "namespaces": namespaces })),
        ));
        assert_eq!(own.map(|from| reaches(&cluster, from, "10.40.7.12:5432")), expected);
    }
}

#[test]
fn a_block_never_closes_a_direction_that_is_open() {
    let open = Config::default().set("tenant.network.isolation", false);
    let config = (open.set("tenant.inbound", named_a(json!({ "from_tenant": "checkout" }))))
        .set("tenant.outbound", named_a(json!({ "to_tenant": "checkout" })));
    assert_eq!(policies(&applied(&config)), [""; 0]);
}

#[test]
fn a_later_holder_of_a_name_gets_nothing() {
    let config = inbound(json!({ "from_namespaces": ["checkout-prod", "ingress"] }));
    for (name, holder) in
        [("checkout-prod", None), ("checkout-prod", Some("other")), ("ingress", Some("other"))]
    {
        let mut cluster = applied(&config);
        cluster.delete(&id(&format!("Namespace/{name}")));
        add_namespace(&mut cluster, name, holder, &[]);
        assert!(!reaches(&cluster, name, "team-dev"), "{name} of {holder:?}");
        assert_eq!(all(&cluster.plan(&config)), [""; 0]);
    }
}

#[test]
fn a_namespace_of_the_platform_gets_in_again_once_a_tenant_has_adopted_it() {
    let config = inbound(json!({ "from_namespaces": ["ingress"] }));
    let mut cluster = applied(&config);
    let adopted = cluster.get("Namespace/ingress").clone().with_label(keys::TENANT, "other");
    cluster.objects.insert(adopted.id.clone(), adopted);
    assert!(
        cluster.drift(&config).contains(&"update NetworkPolicy/team-dev/tenancy-inbound-a".into())
    );
    cluster.apply(&config);
    assert!(reaches(&cluster, "ingress", "team-dev"));
}

#[test]
fn a_namespace_that_comes_later_gets_in_at_once_if_it_is_the_platforms_or_has_its_tenants_prefix() {
    let config = inbound(json!({ "from_namespaces": ["mail-out"] }));
    for (holder, at_once) in [(None, true), (Some("mail"), true), (Some("other"), false)] {
        let mut cluster = applied(&config);
        add_namespace(&mut cluster, "mail-out", holder, &[]);
        assert_eq!(reaches(&cluster, "mail-out", "team-dev"), at_once, "{holder:?}");
        assert_eq!(cluster.drift(&config).is_empty(), at_once, "{holder:?}");
        cluster.apply(&config);
        assert!(reaches(&cluster, "mail-out", "team-dev"));
        assert_eq!(cluster.status.surroundings.holders["mail-out"].tenant.as_deref(), holder);
    }
}

#[test]
fn without_platform_egress_only_dns_and_what_a_block_names_are_left() {
    let mut cluster = applied(&outbound(json!({ "to_namespaces": ["ingress"], "ports": ["443"] })));
    add_namespace(&mut cluster, "kube-system", None, &[]);
    let targets =
        ["kube-system:53/UDP", "kube-system:443", "ingress:443", "ingress:80", "team-dev:80"];
    assert_eq!(
        targets.map(|to| reaches(&cluster, "team-dev", to)),
        [true, false, true, false, true]
    );
}

#[test]
fn bad_input_is_refused_at_its_attribute() {
    let ports = |port| json!({ "from_tenant": "b", "ports": [port] });
    for (block, expected) in [
        (ports("0"), "inbound[0].ports[0]: \"0\" is out of range; ports go from 1 to 65535"),
        (ports("80-65536"), "inbound[0].ports[0]: \"80-65536\" is out of range"),
        (ports("90-80"), "ends before it starts; write \"80-90\""),
        (ports("http"), "is not a port's number or a range"),
        (ports("80, 443"), "is not a port's number or a range"),
        (ports("80/ICMP"), "use TCP, UDP or SCTP"),
        (json!({}), "inbound[0]: it names no peer"),
        (
            json!({ "from_tenant": "b", "from_cidr": "10.0.0.0/8" }),
            "inbound[0].from_cidr: `from_tenant` is another sort",
        ),
        (
            json!({ "from_namespaces": ["b"], "from_cidr": "10.0.0.0/8" }),
            "`from_namespaces` is another sort",
        ),
        (
            json!({ "from_environment": "prod" }),
            "inbound[0].from_environment: say whose environment it is",
        ),
        (
            json!({ "from_tenant": "b", "except": ["10.0.0.0/8"] }),
            "inbound[0].except: it needs the address block",
        ),
        (
            json!({ "from_cidr": "10.0.0.0/8", "except": ["11.0.0.0/16"] }),
            "inbound[0].except: 11.0.0.0/16 is not a smaller block inside 10.0.0.0/8",
        ),
        (json!({ "from_cidr": "10.0.0.0/8", "except": ["10.0.0.0/8"] }), "is not a smaller block"),
        (
            json!({ "from_tenant": "b", "namespaces": ["deb"] }),
            "inbound[0].namespaces: \"deb\" is none of the tenant's",
        ),
    ] {
        let mut document = Config::default().tenant_document().clone();
        document["inbound"] = named_a(block);
        assert_contains(&errors::<Tenant>(&document), expected);
    }
    let twice = json!({ "name": "a", "quota": "q", "outbound": [{ "name": "a", "to_tenant": "b" }, { "name": "a", "to_tenant": "c" }] });
    assert_eq!(errors::<Tenant>(&twice), "outbound[1].name: two blocks are named a; rename one");
}

#[test]
fn a_teams_file_may_have_connections_only_if_the_platform_says_so() {
    let text = "inbound:\n- name: a\n  from_tenant: b\n  ports: [8080, 53/UDP]";
    let read = |only: Option<&str>| {
        crate::team_files::reader_with(
            json!({ "name": "a", "quota": "q" }),
            only.map(|it| [it.to_owned()].into()),
        )
        .unwrap()
        .read(text)
    };
    assert_contains(&read(None).unwrap_err()[0].to_string(), "add \"inbound\" to `only`");
    assert_eq!(
        read(Some("inbound")).unwrap().document["inbound"][0]["ports"],
        json!(["8080", "53/UDP"])
    );
}
