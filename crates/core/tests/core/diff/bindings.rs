//! What `binding` blocks grant, and when that ends.

use serde_json::{Value, json};
use tenancy_core::diff::withdrawal::Declarations;
use tenancy_core::model::{IntegrationConfig, Tenant};
use tenancy_core::object::Kind;
use tenancy_core::words;

use super::{drift, withdrawn};
use crate::errors;
use crate::simulation::{Cluster, Config, all, assert_contains, subjects};

const END: &str = "2027-01-31T18:00:00Z";
const INCIDENT: &str = "RoleBinding/team-prod/tenancy-binding-incident.admin";

fn incident() -> Value {
    json!({
        "name": "incident",
        "cluster_roles": ["admin"],
        "users": ["bob", "sam"],
        "namespaces": ["prod"],
        "expires": "2027-01-31T19:00:00+01:00",
    })
}

/// The editor bob and the outsider sam are `admin` in `team-prod` until [`END`].
fn during_an_incident() -> Config {
    Config::default()
        .namespaces(&["dev", "prod"])
        .set("tenant.access_control.binding", [incident()])
}

/// The namespaces that have a RoleBinding of the block `name`.
fn bound_in(config: &Config, name: &str) -> String {
    let cluster = Cluster::with(config);
    let bindings = cluster
        .of_kind(&Kind::ROLE_BINDING)
        .filter(|it| it.label("tenancy.tf/binding") == Some(name));
    words::list(bindings.filter_map(|it| it.id.namespace.as_ref()))
}

#[test]
fn by_default_it_reaches_all_but_sandboxes_and_its_subjects_get_none() {
    let block = json!({ "name": "audit", "cluster_roles": ["view"], "users": ["sam"] });
    let base = Config::default().set("tenant.namespaces.sandboxes.enabled", true);
    for place in ["tenant.access_control.binding", "platform.binding"] {
        assert_eq!(bound_in(&base.set(place, [block.clone()]), "audit"), "team-dev");
    }
    let mut selecting = block.clone();
    selecting["selector"] = json!({ "match_labels": { "tenancy.tf/kind": "sandbox" } });
    assert_eq!(
        bound_in(&base.set("platform.binding", [selecting]), "audit"),
        "team-ann-sandbox, team-bob-sandbox"
    );
}

#[test]
fn its_subjects_are_no_members_and_so_cannot_be_bound() {
    let cluster = Cluster::with(&during_an_incident());
    assert_eq!(subjects(cluster.get(INCIDENT)), ["bob", "sam"]);
    assert_eq!(
        cluster.get("Namespace/team-prod").annotation("tenancy.tf/members"),
        Some("User bob\nUser ann")
    );
}

#[test]
fn its_expiry_is_drift_and_deletes_nothing_but_its_own_role_bindings() {
    let config = during_an_incident();
    let mut cluster = Cluster::with(&config);
    cluster.bind("RoleBinding/team-prod/standing", "view", &["bob"]);
    assert_eq!(all(&cluster.plan(&config.at("2027-01-31T17:59:59Z"))), [""; 0]);

    let changes = cluster.plan(&config.at(END));
    assert_eq!(all(&changes), [format!("delete {INCIDENT}")]);
    assert_eq!(drift(&changes), [format!("{INCIDENT}: expired at {END}")]);
    cluster.apply(&config.at(END));
    assert_eq!(all(&cluster.plan(&config.at(END))), [""; 0]);
}

#[test]
fn a_role_binding_alone_tells_that_it_has_expired_if_it_is_the_providers() {
    let mut cluster = Cluster::with(&during_an_incident());
    cluster.create("RoleBinding/team-prod/copy", cluster.get(INCIDENT).body().clone());
    cluster.edit(
        "RoleBinding/team-prod/copy",
        &["subjects"],
        json!([{ "kind": "User", "name": "ann" }]),
    );
    let at =
        |time: &str| all(&cluster.above(&Declarations::unknown("team"), time.parse().unwrap()));
    assert_eq!(at("2027-01-31T17:59:59Z"), [""; 0]);
    assert_eq!(at(END), [format!("delete {INCIDENT}")]);
}

#[test]
fn a_withdrawal_tells_who_leaves_a_binding_and_a_former_member_stays_in_it() {
    let config = during_an_incident();
    let cluster = Cluster::with(&config);
    let changing = |argument: &str, value: Value| {
        let mut block = incident();
        block[argument] = value;
        all(&withdrawn(&cluster, &config, &config.set("tenant.access_control.binding", [block])))
    };
    assert_eq!(changing("users", json!(["bob"])), [format!("remove subjects from {INCIDENT}")]);
    assert_eq!(changing("namespaces", json!(["dev"])), [format!("delete {INCIDENT}")]);
    assert_eq!(changing("expires", json!("2020-01-01T00:00:00Z")), [format!("delete {INCIDENT}")]);
    assert_eq!(changing("expires", json!("2030-01-01T00:00:00Z")), [""; 0]);

    let no_bob = config.set("tenant.access_control.editors", json!({}));
    for changes in [withdrawn(&cluster, &config, &no_bob), cluster.plan(&no_bob)] {
        assert!(changes.changes().all(|change| change.action.id().to_string() != INCIDENT));
    }
}

#[test]
fn a_namespace_that_leaves_keeps_other_bindings_of_its_subjects() {
    let mut cluster = Cluster::with(&during_an_incident());
    cluster.bind("RoleBinding/team-prod/standing", "view", &["bob", "sam"]);
    cluster.apply(&Config::default());
    assert!(!cluster.has(INCIDENT));
    assert_eq!(subjects(cluster.get("RoleBinding/team-prod/standing")), ["sam"]);
}

#[test]
fn a_bad_block_is_refused_at_its_argument() {
    let refusal = |argument: &str, value: Value| {
        let mut document = during_an_incident().tenant_document().clone();
        document["access_control"]["binding"][0][argument] = value;
        errors::<Tenant>(&document)
    };
    for (argument, value, expected) in [
        ("expires", json!("2027-01-31T18:00:00"), "\"2027-01-31T18:00:00\" has no time zone"),
        ("cluster_roles", json!([]), "the binding would grant nothing"),
        ("namespaces", json!(["sandbox"]), "\"sandbox\" is none of the tenant's namespaces; turn"),
    ] {
        let found = refusal(argument, value);
        assert!(
            found.starts_with(&format!("access_control.binding[0].{argument}: {expected}")),
            "{found}"
        );
    }
    let block = json!({ "name": "sre", "cluster_roles": ["view"] });
    assert_eq!(
        errors::<IntegrationConfig>(&json!({ "binding": [block, block] })),
        "binding: two blocks are named sre; rename one"
    );
}

#[test]
fn a_plan_says_that_an_expired_block_grants_nothing_only_once_its_bindings_are_gone() {
    let ended = during_an_incident().at(END);
    let said = |cluster: &Cluster| {
        tenancy_core::impact::warnings(&ended.resolved(), &cluster.plan(&ended)).remove(0).detail
    };
    let mut cluster = Cluster::with(&during_an_incident());
    assert_contains(
        &said(&cluster),
        &format!("go on granting until this apply deletes {INCIDENT}"),
    );
    cluster.apply(&ended);
    assert_contains(&said(&cluster), "They grant nothing any more");
}
