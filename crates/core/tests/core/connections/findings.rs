//! What plans and `tenancy status` say of connections.

use serde_json::json;
use tenancy_core::impact::unconnected;
use tenancy_core::model::Spec;
use tenancy_core::source::{Mode, Offline};
use tenancy_core::words;

use super::{add_namespace, applied, closed, inbound, named_a, outbound};
use crate::impact::{ids, warnings};
use crate::simulation::{Cluster, Config, assert_contains, id};
use crate::walk::teams::api_server;
use crate::whole_plan::{findings, renaming, stored};

fn in_status(cluster: &Cluster, config: &Config) -> String {
    let records = cluster.records(config);
    let record = records.known(&config.tenant.record_id()).unwrap();
    let found =
        Offline::run(unconnected(&cluster.source(&records, Mode::Refresh), record, config.now));
    words::list(found.unwrap().iter().map(|it| format!("{}: {}", it.block, it.cause)))
}

fn with_pod(config: &Config) -> Cluster {
    let mut cluster = applied(config);
    cluster.create(
        "Pod/team-dev/web",
        json!({ "spec": { "containers": [{ "name": "a", "image": "a" }] } }),
    );
    cluster
}

#[test]
fn a_block_that_cannot_work_is_a_warning_once_and_stays_in_the_status() {
    let closed_caller =
        json!({ "spec": { "podSelector": {}, "policyTypes": ["Ingress", "Egress"] } });
    let cases = vec![
        (
            inbound(json!({ "from_tenant": "nobody" })),
            "there is no namespace that is in tenant nobody",
        ),
        (
            inbound(json!({ "from_tenant": "checkout", "from_environment": "qa" })),
            "in environment qa of tenant checkout",
        ),
        (
            inbound(json!({ "from_namespaces": ["checkout-prod", "mail"] })),
            "there is no namespace mail",
        ),
        (inbound(json!({ "from_namespaces": ["checkout-old"] })), "checkout-old has been released"),
        (
            inbound(json!({ "from_namespaces": ["checkout-dev"] })),
            "the egress of checkout-dev is closed to it; tenant checkout needs an `outbound` block",
        ),
        (
            outbound(json!({ "to_namespaces": ["checkout-dev"] })),
            "tenant checkout needs an `inbound` block",
        ),
    ];
    for (config, cause) in cases {
        let mut cluster = applied(&closed());
        cluster.create("NetworkPolicy/checkout-dev/closed", closed_caller.clone());
        assert_contains(&warnings(&cluster, &config), cause);
        cluster.apply(&config);
        assert_eq!(warnings(&cluster, &config), "");
        assert_contains(&in_status(&cluster, &config), cause);
    }
    let unrestricted =
        Config::default().set("tenant.outbound", named_a(json!({ "to_cidr": "10.0.0.1/32" })));
    assert_contains(&warnings(&Cluster::default(), &unrestricted), "`restrict_egress` is off");
}

#[test]
fn the_status_names_a_grant_whose_other_side_has_gone_or_changed_hands() {
    let config = inbound(json!({ "from_namespaces": ["checkout-prod"] }));
    let mut cluster = applied(&config);
    assert_eq!(in_status(&cluster, &config), "");
    cluster.delete(&id("Namespace/checkout-prod"));
    assert_eq!(in_status(&cluster, &config), "inbound/a: there is no namespace checkout-prod");
    add_namespace(&mut cluster, "checkout-prod", Some("other"), &[]);
    assert_contains(
        &in_status(&cluster, &config),
        "now belongs to tenant other; if that is meant, set `from_tenant`",
    );
}

#[test]
fn a_new_block_says_its_traffic_outright_and_a_removed_one_names_whom_it_cuts() {
    let granted =
        inbound(json!({ "from_tenant": "checkout", "from_environment": "prod", "ports": ["80"] }));
    assert_eq!(ids(&with_pod(&closed()), &closed(), &granted), [""; 0]);
    assert_contains(
        &warnings(&with_pod(&granted), &closed()),
        "this cuts traffic from checkout-prod (port 80)",
    );
}

#[test]
fn restricted_egress_says_that_it_cuts_off_the_api_server() {
    let restricted = Config::default().set("tenant.network.restrict_egress", true);
    assert_contains(
        &warnings(&with_pod(&Config::default()), &restricted),
        "set `network.api_server = true`",
    );

    let operator =
        json!([{ "name": "db", "service_account": "team-dev/db", "cluster_roles": ["edit"] }]);
    let config = restricted.set("tenant.operator", operator);
    let mut cluster = Cluster::default();
    let slice = api_server("10.0.0.1", 6443);
    cluster.objects.insert(slice.id.clone(), slice);
    assert_eq!(ids(&cluster, &config, &config), ["traffic:team-dev:api-server"]);
    for way in [
        ("tenant.network.api_server", json!(true)),
        ("tenant.network.egress_cidrs", json!(["10.0.0.0/24"])),
    ] {
        let config = config.set(way.0, way.1);
        assert_eq!(ids(&cluster, &config, &config), [""; 0]);
    }
}

#[test]
fn the_plan_of_a_rename_opens_nothing_to_a_later_holder_of_a_name() {
    let config = inbound(json!({ "from_namespaces": ["checkout-prod"] }));
    let mut cluster = with_pod(&config);
    cluster.delete(&id("Namespace/checkout-prod"));
    add_namespace(&mut cluster, "checkout-prod", Some("other"), &[]);

    let records = stored(&cluster, &config);
    let plan = renaming(&config);
    let whole =
        Offline::run(plan.dry_run(&cluster.source(&records, Mode::Plan), config.now)).unwrap();
    assert_eq!(whole.resources[0].run.taken_over, ["team-dev".into()].into());
    assert_eq!(findings(&whole), [""; 0]);
}
