//! What an environment replaces, what it inherits, and what is refused about it.

use serde_json::{Value, json};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::record::Record;
use tenancy_core::render::render;
use tenancy_core::revision::revision_of;
use tenancy_core::words;

use crate::errors;
use crate::simulation::{Cluster, Config};

/// `team-dev`, `team-staging` and `team-prod`, the last in an environment with these `arguments`.
pub fn with_prod(base: &Config, mut arguments: Value) -> Config {
    arguments["name"] = "live".into();
    arguments["namespaces"] = json!(["prod"]);
    base.namespaces(&["dev", "staging", "prod"]).set("tenant.environment", [arguments])
}

/// The rules of `namespace`, as `enforcement; rule=list; ...`.
pub fn rules(config: &Config, namespace: &str) -> String {
    let rules = config.resolved().namespaces[namespace].rules.clone();
    let each = rules.iter().map(|(rule, it)| format!("; {rule}={}", words::join(&it.list, ",")));
    format!("{}{}", rules.enforcement, words::join(each, ""))
}

/// Each namespace with its share of `resource`.
pub fn shares(config: &Config, resource: &str) -> String {
    let namespaces = config.resolved().namespaces.into_values();
    words::list(namespaces.map(|it| format!("{} {}", it.origin.kind(), it.share.hard[resource])))
}

#[test]
fn it_replaces_the_guardrails_that_it_names_and_inherits_the_rest() {
    let base = Config::default()
        .set("tenant.enforcement", "warn")
        .set("tenant.image_registries.allowed", ["a.io", "b.io"])
        .set("tenant.service_accounts.denied", ["builder"])
        .set("tenant.storage_classes.allowed", ["fast"]);
    let config = with_prod(
        &base,
        json!({
            "enforcement": "deny",
            "image_registries": { "allowed": ["c.io"] },
            "service_accounts": {},
        }),
    );
    assert_eq!(rules(&config, "team-prod"), "deny; image-registries=c.io; storage-classes=fast");
    assert_eq!(rules(&config, "team-dev"), rules(&base, "team-dev"));
    assert_eq!(rules(&with_prod(&base, json!({})), "team-prod"), rules(&base, "team-dev"));
}

#[test]
fn it_cannot_turn_off_a_switch_of_the_platform_or_of_its_tenant() {
    let base = Config::default()
        .set("platform.network.deny_node_ports", true)
        .set("tenant.network.deny_host_ports", true);
    let network = json!({ "deny_node_ports": false, "deny_host_ports": false });
    let config = with_prod(&base, json!({ "network": network }));
    assert_eq!(rules(&config, "team-prod"), "deny; deny-host-ports=true; deny-node-ports=true");
}

#[test]
fn its_quota_is_a_budget_of_its_own_even_if_it_is_the_tenants_quota() {
    let base = Config::default()
        .set("quota.scope", "tenant")
        .set("quota.hard.pods", "12")
        .set("second_quota", json!({ "name": "large", "hard": { "pods": 90 } }));
    for (arguments, expected) in [
        (json!({}), "dev 4, prod 4, staging 4"),
        (json!({ "quota": "large" }), "dev 6, prod 90, staging 6"),
        (json!({ "quota": "small" }), "dev 6, prod 12, staging 6"),
    ] {
        assert_eq!(shares(&with_prod(&base, arguments), "pods"), expected);
    }
}

#[test]
fn room_for_self_service_is_kept_in_the_budget_of_its_environment() {
    let previews =
        json!({ "name": "test", "namespaces": ["staging", "self-service"], "quota": "small" });
    let config = Config::default()
        .set("quota.scope", "tenant")
        .namespaces(&["dev", "staging"])
        .set("tenant.namespaces.self_service.max", 4)
        .set("tenant.environment", [previews]);
    assert_eq!(shares(&config, "pods"), "dev 10, staging 2");
}

#[test]
fn its_labels_lie_between_the_common_and_the_specific_ones_and_selectors_see_them() {
    let base = Config::default()
        .namespaces(&["prod"])
        .set("tenant.namespaces.metadata.common.labels", json!({ "a": "common", "b": "common" }))
        .set(
            "tenant.namespaces.metadata.specific",
            json!([{ "namespaces": ["prod"], "labels": { "c": "specific" } }]),
        )
        .set(
            "platform.tenant_roles.custom",
            json!([{
                "selector": { "match_labels": { "tenancy.tf/environment": "live" } },
                "owner": ["view"],
            }]),
        );
    let cluster = Cluster::with(&with_prod(&base, json!({ "labels": { "b": "own", "c": "own" } })));
    let labels =
        |name| ["a", "b", "c", "tenancy.tf/environment"].map(|key| cluster.get(name).label(key));
    assert_eq!(labels("Namespace/team-prod"), ["common", "own", "specific", "live"].map(Some));
    assert_eq!(labels("Namespace/team-dev"), [Some("common"), Some("common"), None, None]);
    assert!(cluster.has("RoleBinding/team-prod/tenancy-owner-view"));
    assert!(cluster.has("RoleBinding/team-dev/tenancy-owner-admin"));
}

#[test]
fn members_may_read_the_classes_of_every_environment() {
    let base = Config::default().set("tenant.storage_classes.allowed", ["slow"]);
    let config = with_prod(&base, json!({ "storage_classes": { "allowed": ["fast"] } }));
    let desired = render(&config.resolved());
    assert_eq!(desired.access[0].body()["rules"][0]["resourceNames"], json!(["fast", "slow"]));
}

#[test]
fn a_namespace_in_two_environments_or_of_none_that_exists_is_refused_at_its_block() {
    let refusal = |first: &str, name: &str, second: &[&str]| {
        errors::<Tenant>(&json!({
            "name": "team",
            "quota": "small",
            "access_control": { "owners": { "users": ["ann"] } },
            "namespaces": {
                "with_tenant_prefix": ["dev", "prod"],
                "sandboxes": { "enabled": true },
                "self_service": { "max": 1 },
            },
            "environment": [
                { "name": "a", "namespaces": [first] },
                { "name": name, "namespaces": second },
            ],
        }))
    };
    let twice = |name| {
        format!("environment[1].namespaces: {name} is in the environment a too; keep it in one")
    };
    assert_eq!(refusal("prod", "b", &["team-prod"]), twice("team-prod"));
    assert_eq!(refusal("sandbox", "b", &["team-ann-sandbox"]), twice("team-ann-sandbox"));
    assert_eq!(refusal("self-service", "b", &["self-service"]), twice("self-service"));
    assert_eq!(
        refusal("dev", "b", &["prd"]),
        r#"environment[1].namespaces: "prd" is none of the tenant's namespaces; did you mean "prod"?"#
    );
    assert_eq!(
        refusal("dev", "a", &["prod"]),
        "environment[1].name: two blocks are named a; merge them"
    );
    assert_eq!(
        refusal("dev", "b", &[]),
        "environment[1].namespaces: it has none; list some of the tenant's namespaces"
    );
}

#[test]
fn only_a_record_with_an_environment_needs_this_release() {
    let revision = |config: &Config| {
        let mut record = Record::new(config.tenant.record_id());
        record.set_document::<Tenant>(config.tenant_document());
        revision_of(record.stored())
    };
    assert_eq!(revision(&Config::default().set("tenant.environment", json!([]))), Some(1));
    assert_eq!(revision(&with_prod(&Config::default(), json!({}))), Some(2));
}

#[test]
fn it_can_be_cordoned_alone_or_be_spared() {
    let cordoned = |tenant: bool, environment: Option<bool>| {
        let base = Config::default().set("tenant.cordoned", tenant);
        let cluster = Cluster::with(&with_prod(&base, json!({ "cordoned": environment })));
        ["dev", "prod"].map(|name| {
            cluster.get(&format!("Namespace/team-{name}")).label("tenancy.tf/cordoned").is_some()
        })
    };
    assert_eq!(cordoned(false, Some(true)), [false, true]);
    assert_eq!(cordoned(true, Some(false)), [true, false]);
    assert_eq!(cordoned(true, None), [true, true]);
}

#[test]
fn an_operator_serves_a_namespace_with_other_members_than_its_own_only_if_that_is_listed() {
    let checked = |namespaces: &[&str], prod| {
        let operator = json!({ "name": "db", "service_account": "team-dev/db", "cluster_roles": ["edit"], "namespaces": namespaces });
        let config = with_prod(&Config::default(), prod).set("tenant.operator", [operator]);
        tenancy_core::resolve::check_operators(&config.tenant).map_err(|it| it.to_string())
    };
    let other_members = || json!({ "access_control": { "editors": {} } });
    assert_eq!(checked(&[], json!({})), Ok(()));
    assert_eq!(checked(&["dev", "prod"], other_members()), Ok(()));
    let refusal = checked(&[], other_members()).unwrap_err();
    assert!(
        refusal.contains("db in team-dev, where it would give the members its roles in team-prod"),
        "{refusal}"
    );
}
