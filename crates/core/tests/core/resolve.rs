//! The settings of each namespace, after defaults and precedence.

use serde_json::json;
use tenancy_core::resolve::NamespaceSettings;
use tenancy_core::words;

use crate::simulation::{Cluster, Config};

/// `describe` of each namespace of `config`, after its name.
fn each(config: &Config, describe: impl Fn(&NamespaceSettings<'_>) -> String) -> Vec<String> {
    let tenant = config.resolved();
    tenant
        .namespaces
        .iter()
        .map(|(name, settings)| format!("{name}: {}", describe(settings)))
        .collect()
}

fn pods(settings: &NamespaceSettings<'_>) -> String {
    words::join(settings.share.hard.values(), ", ")
}

fn grants(settings: &NamespaceSettings<'_>) -> String {
    let grants = settings.grants.iter();
    words::join(
        grants.map(|grant| format!("{} for {}", grant.role.name(), words::list(&grant.subjects))),
        "; ",
    )
}

#[test]
fn a_quota_is_whole_in_each_namespace_unless_it_is_split_by_weight() {
    let config = Config::default()
        .namespaces(&["dev", "prod"])
        .set("tenant.namespaces.quota_weights.prod", 2);
    assert_eq!(each(&config, pods), ["team-dev: 10", "team-prod: 10"]);
    assert_eq!(each(&config.set("quota.scope", "tenant"), pods), ["team-dev: 3", "team-prod: 6"]);
}

#[test]
fn shares_are_held_back_for_the_namespaces_that_owners_may_still_make() {
    let config =
        Config::default().set("quota.scope", "tenant").set("tenant.namespaces.self_service.max", 4);
    assert_eq!(each(&config, pods), ["team-dev: 2"]);
}

#[test]
fn the_more_specific_label_wins() {
    let tier = |config: &Config| each(config, |settings| settings.metadata.labels["tier"].clone());
    let config = Config::default().namespaces(&["dev", "prod"]);
    let config = config.set("platform.metadata.namespaces.labels.tier", "platform");
    assert_eq!(tier(&config), ["team-dev: platform", "team-prod: platform"]);

    let specific = json!([{ "namespaces": ["prod"], "labels": { "tier": "specific" } }]);
    let config = config
        .set("tenant.namespaces.metadata.common.labels.tier", "common")
        .set("tenant.namespaces.metadata.specific", specific);
    assert_eq!(tier(&config), ["team-dev: common", "team-prod: specific"]);
}

#[test]
fn custom_roles_and_templates_follow_the_resolved_labels() {
    let selector = json!({ "match_labels": { "tenancy.tf/kind": "prod" } });
    let config = Config::default()
        .namespaces(&["dev", "prod"])
        .manifests(&["{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"])
        .set("tenant.template", json!([{ "name": "base", "selector": selector }]))
        .set("platform.tenant_roles.custom", json!([{ "selector": selector, "editor": ["view"] }]));
    assert_eq!(
        each(&config, grants),
        [
            "team-dev: admin for User ann; edit for User bob",
            "team-prod: admin for User ann; view for User bob"
        ]
    );
    assert_eq!(
        each(&config, |settings| settings.templates.len().to_string()),
        ["team-dev: 0", "team-prod: 1"]
    );
}

#[test]
fn in_a_sandbox_the_other_members_only_look_unless_it_is_private() {
    let config = Config::default().namespaces(&[]).set("tenant.namespaces.sandboxes.enabled", true);
    assert_eq!(
        each(&config, grants),
        [
            "team-ann-sandbox: admin for User ann; view for User bob",
            "team-bob-sandbox: edit for User bob; view for User ann"
        ]
    );
    assert_eq!(
        each(&config.set("tenant.namespaces.sandboxes.private", true), grants),
        ["team-ann-sandbox: admin for User ann", "team-bob-sandbox: edit for User bob"]
    );
}

#[test]
fn a_tenants_peers_add_to_the_platforms_and_a_data_namespace_has_egress_of_its_own() {
    let config = Config::default()
        .namespaces(&["db", "dev"])
        .set("tenant.namespaces.data", ["db"])
        .set("platform.network.allow_tenants", ["monitoring"])
        .set("tenant.network.allow_tenants", ["web"])
        .set("tenant.network.restrict_egress", true)
        .set("tenant.network.egress_cidrs", ["192.0.2.0/24"])
        .set("tenant.network.data_egress_cidrs", ["198.51.100.0/24"]);
    let peers = |settings: &NamespaceSettings<'_>| {
        let from = settings.isolation.ingress.as_ref().unwrap();
        let from = [&from.own_tenant].into_iter().chain(&from.other_tenants);
        let to = settings.isolation.egress.as_ref().unwrap().cidrs.keys();
        format!("from {}, to {}", words::join(from, " "), words::join(to, " "))
    };
    assert_eq!(
        each(&config, peers),
        [
            "team-db: from team monitoring web, to 198.51.100.0/24",
            "team-dev: from team monitoring web, to 192.0.2.0/24"
        ]
    );
}

#[test]
fn a_tenant_cannot_turn_off_a_switch_that_the_platform_has_on() {
    let config = Config::default()
        .set("platform.network.deny_node_ports", true)
        .set("tenant.network.deny_node_ports", false);
    let rules = |settings: &NamespaceSettings<'_>| {
        words::join(settings.rules.iter().map(|(rule, _)| rule.id), " ")
    };
    assert_eq!(each(&config, rules), ["team-dev: deny-node-ports"]);
}

#[test]
fn a_rule_for_sandboxes_does_not_reach_a_namespace_that_is_listed_under_that_name() {
    for kind in ["sandbox", "self-service"] {
        let selector = json!({ "match_labels": { "tenancy.tf/kind": kind } });
        let config = (Config::default().namespaces(&[kind])).set(
            "platform.tenant_roles.custom",
            json!([{ "selector": selector, "editor": ["admin"] }]),
        );
        let resolved = config.resolved();
        let settings = &resolved.namespaces[format!("team-{kind}").as_str()];
        let roles: Vec<_> = settings.grants.iter().map(|grant| grant.role.name()).collect();
        assert_eq!(roles, ["admin", "edit"]);
        assert_eq!(settings.metadata.labels["tenancy.tf/kind"], format!("listed.{kind}"));
    }
}

#[test]
fn dns_servers_outside_the_cluster_get_port_53_alone() {
    let with_dns = Config::default().set("platform.network.dns_cidrs", ["169.254.20.10/32"]);
    let egress = |config: &Config| {
        let cluster = Cluster::with(config);
        cluster.get("NetworkPolicy/team-dev/tenancy-isolation").body()["spec"]["egress"].clone()
    };
    let rule = json!({
        "to": [{ "ipBlock": { "cidr": "169.254.20.10/32" } }],
        "ports": [{ "port": 53, "protocol": "UDP" }, { "port": 53, "protocol": "TCP" }],
    });
    assert_eq!(egress(&with_dns.set("tenant.network.restrict_egress", true))[2], rule);
    assert_eq!(egress(&with_dns.set("tenant.namespaces.data", ["dev"]))[2], rule);
    assert_eq!(egress(&with_dns), json!(null));
}
