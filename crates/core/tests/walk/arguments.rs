//! The values that the walk gives to each argument.
//!
//! In a value, `OWN` stands for one of the tenant's namespaces, `PEER` for any tenant, and `LABEL` for the
//! resource's label.

use serde_json::{Value, json};
use tenancy_core::object::entries;

/// What an edit says outright, so that a plan need not repeat it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Says {
    Nothing,
    Access,
    /// The edit opens traffic to the peers that it lists.
    Peers,
    /// Rules, isolation or a freeze.
    Protection,
    Caps,
    Sleep,
    /// What a template gives, which can be access and caps.
    Objects,
}

use Says::{Access, Caps, Nothing, Objects, Peers, Protection, Sleep};

impl Says {
    pub fn includes(self, other: Self) -> bool {
        self == other || (self == Objects && [Access, Caps].contains(&other))
    }
}

/// An argument by its dotted path, with a list of its values. Null leaves it out.
pub struct Argument {
    pub path: String,
    pub says: Says,
    pub values: Value,
}

/// The address blocks that values name.
pub const BLOCKS: [&str; 2] = ["192.0.2.0/24", "203.0.113.0/24"];
/// The part of the first block that values leave out.
pub const HOLE: &str = "192.0.2.64/26";
pub const API_SERVER: &str = "198.51.100.7/32";

fn argument(path: &str, says: Says, values: Value) -> Argument {
    Argument { path: path.to_owned(), says, values }
}

fn within(block: &str, arguments: Vec<Argument>) -> impl Iterator<Item = Argument> {
    arguments.into_iter().map(move |it| Argument { path: format!("{block}.{}", it.path), ..it })
}

fn subjects() -> Value {
    json!([
        null,
        {},
        { "users": ["ann"] },
        { "users": ["bob"], "groups": ["devs"] },
        { "users": ["bob", "cy"], "service_accounts": ["ci/deployer"] },
    ])
}

fn selectors() -> [Value; 4] {
    let not_gold = json!({ "key": "tier", "operator": "NotIn", "values": ["gold"] });
    [
        json!({ "match_labels": { "tier": "gold" } }),
        json!({ "match_labels": { "tenancy.tf/environment": "prod" } }),
        json!({ "match_labels": { "tenancy.tf/kind": "prod" } }),
        json!({ "match_expressions": [not_gold] }),
    ]
}

/// `block` with each of the selectors, and with none.
fn selecting(block: &Value) -> Vec<Value> {
    let with = |selector| {
        let mut block = block.clone();
        block["selector"] = selector;
        block
    };
    selectors().map(with).into_iter().chain([block.clone()]).collect()
}

/// No block, or one of the `blocks` of a repeatable argument.
fn none_or_one(blocks: impl IntoIterator<Item = Value>) -> Value {
    blocks.into_iter().map(|it| json!([it])).chain([Value::Null, Value::Null]).collect()
}

fn binding(name: &str) -> Value {
    json!({
        "name": name,
        "cluster_roles": ["edit"],
        "roles": ["debug"],
        "users": ["oncall"],
        "groups": ["sre"],
        "service_accounts": ["ci/deployer"],
        "expires": "2999-01-01T00:00:00Z",
    })
}

fn metadata() -> Vec<Argument> {
    vec![
        argument("labels", Nothing, json!([null, { "tier": "gold" }, { "tier": "silver" }])),
        argument("annotations", Nothing, json!([null, { "note": "a" }])),
    ]
}

fn network() -> Vec<Argument> {
    let [first, second] = BLOCKS;
    let blocks = || json!([null, [first], [first, second]]);
    let switch = || json!([null, true, false]);
    vec![
        argument("isolation", Protection, switch()),
        argument("restrict_egress", Protection, switch()),
        argument("deny_host_ports", Protection, switch()),
        argument("deny_node_ports", Protection, switch()),
        argument("allow_from", Nothing, json!([null, "environment", "namespace", "nothing"])),
        argument("allow_tenants", Peers, json!([null, ["PEER"]])),
        argument("egress_tenants", Peers, json!([null, ["PEER"]])),
        argument("platform_namespaces", Peers, json!([null, [], ["ingress"]])),
        argument("allow_cidrs", Peers, blocks()),
        argument("egress_cidrs", Peers, blocks()),
        argument("data_egress_cidrs", Peers, blocks()),
        argument("dns_cidrs", Peers, blocks()),
        argument("api_server", Peers, switch()),
        argument("platform_egress", Nothing, switch()),
        argument("pod_cidrs", Nothing, json!([null, [], [HOLE]])),
    ]
}

/// The lists of `inbound` or `outbound` blocks, whose arguments for a peer start with `way`.
fn connections(way: &str) -> Value {
    let block = |name: &str, peer: Value, mut terms: Value| {
        terms["name"] = name.into();
        for (sort, value) in entries(&peer) {
            terms[format!("{way}_{sort}")] = value.clone();
        }
        terms
    };
    let narrow = json!({ "namespaces": ["OWN"], "pods": { "app": "web" }, "ports": ["8080"] });
    let lasting = json!({ "ports": ["80", "53/UDP"], "expires": "2999-01-01T00:00:00Z" });
    let blocks = [
        block("team", json!({ "tenant": "PEER" }), json!({})),
        block("team", json!({ "tenant": "PEER", "environment": "prod" }), narrow.clone()),
        block("team", json!({ "tenant": "PEER", "namespaces": ["dev"] }), lasting.clone()),
        block("named", json!({ "namespaces": ["ingress", "ash-prod"] }), lasting),
        block("named", json!({ "namespaces": ["monitoring"] }), narrow),
        block(
            "outside",
            json!({ "cidr": BLOCKS[0] }),
            json!({ "except": [HOLE], "ports": ["80"] }),
        ),
    ];
    let mut lists = none_or_one(blocks.clone());
    lists[blocks.len()] = json!([blocks[1], blocks[3], blocks[5]]);
    lists
}

/// An argument for protection, which has one of the `values` or is left out.
fn rule(path: &str, mut values: Value) -> Argument {
    values.as_array_mut().unwrap().extend([Value::Null, Value::Null]);
    argument(path, Protection, values)
}

/// What each level has, from the integration config down to an environment.
fn of_each_level() -> Vec<Argument> {
    let classes = || json!([{ "allowed": [""] }, { "allowed": ["", "special"] }]);
    let pools = json!({ "pool": ["general", "gpu"] });
    let mut arguments = vec![
        rule("enforcement", json!(["deny", "warn", "audit"])),
        rule(
            "image_registries",
            json!([{ "allowed": ["ghcr.io"] }, { "allowed": ["ghcr.io", "quay.io"] }]),
        ),
        rule("pod_priority_classes", classes()),
        rule("runtime_classes", classes()),
        rule("storage_classes", classes()),
        rule("ingress_classes", classes()),
        rule("service_accounts", json!([{ "denied": ["special"] }])),
        rule("volumes", json!([{ "allowed": ["special"] }])),
        rule(
            "scheduling",
            json!([
                { "node_selector": { "pool": ["general"] } },
                { "node_selector": pools, "tolerations": ["gpu"] },
                { "allow_any_toleration": true, "allow_node_name": true },
            ]),
        ),
        rule(
            "host_validation_config",
            json!([{ "allowed": ["a.example.org"], "allowed_regex": "^b[.]", "deny_wildcards": true }]),
        ),
        rule(
            "services",
            json!([
                { "allowed_types": ["ClusterIP"] },
                { "node_ports": false, "external_ips": ["192.0.2.1"], "external_names": ["a.example.org"] },
            ]),
        ),
        rule(
            "gateways",
            json!([{
                "allowed_classes": ["special"],
                "allowed_parents": ["ingress/*"],
                "allowed_addresses": ["192.0.2.1"],
                "allow_default_gateways": true,
                "allow_default_scope": true,
            }]),
        ),
        rule("flux", json!([{ "allow_default_account": true, "source_namespaces": ["ingress"] }])),
    ];
    arguments.extend(within("network", network()));
    arguments
}

/// What a tenant and an environment both have.
fn settings() -> Vec<Argument> {
    let asleep =
        json!({ "sleep": "* * * * *", "wake": "0 0 29 2 *", "time_zone": "Europe/Berlin" });
    let mut arguments = of_each_level();
    arguments.extend([
        rule("cordoned", json!([true, false])),
        argument("quota", Caps, quotas()),
        argument("hibernation", Sleep, json!([null, null, null, {}, asleep])),
    ]);
    for role in ["owners", "editors", "viewers"] {
        arguments.push(argument(&format!("access_control.{role}"), Access, subjects()));
    }
    arguments
}

fn quotas() -> Value {
    json!([null, null, "each", "split", "pooled"])
}

/// The lists of `exception` blocks, for the rules that the walk's workloads break. One has ended.
fn exceptions() -> Value {
    let block = |name: &str, rule: &str, values: &[&str], year: u16| {
        let expires = format!("{year}-01-01T00:00:00Z");
        json!({ "name": name, "rule": rule, "values": values, "expires": expires })
    };
    let images = |values, year| block("images", "image-registries", values, year);
    let mut in_one = images(&["quay.io/acme/app"], 2999);
    in_one["namespaces"] = json!(["OWN"]);
    in_one["reason"] = "a ticket".into();
    let all = json!([
        images(&["quay.io", "docker.io"], 2999),
        block("priority", "priority-classes", &["special"], 2999),
        block("account", "denied-service-accounts", &["special"], 2999),
        block("ports", "deny-host-ports", &["80"], 2999),
        block("house", "policy/house", &[], 2999),
    ]);
    json!([null, [in_one], [images(&["quay.io", "docker.io"], 2020)], all, all])
}

pub fn of_tenant() -> Vec<Argument> {
    let mut environment = settings();
    environment.extend(metadata());
    let mut in_one = binding("support");
    in_one["namespaces"] = json!(["OWN"]);
    let accounts = [
        json!({ "name": "deployer", "role": "editor" }),
        json!({ "name": "deployer", "namespaces": ["OWN"], "annotations": { "cloud": "role" } }),
    ];
    let operator = json!({
        "name": "backup",
        "service_account": "monitoring/backup",
        "cluster_roles": ["view"],
        "namespaces": ["OWN"],
    });
    let template = json!({ "name": "base", "parameters": { "NOTE": "b" }, "sync": true });
    let mut arguments = settings();
    arguments.extend(within("environment.ANY", environment));
    arguments.extend(within("namespaces", namespaces()));
    arguments.extend([
        argument("workspace", Nothing, json!([null, "north", "south"])),
        argument("exception", Protection, exceptions()),
        argument("description", Nothing, json!([null, "a team"])),
        argument("access_control.binding", Access, none_or_one([binding("support"), in_one])),
        argument("account", Access, none_or_one(accounts)),
        argument("inbound", Peers, connections("from")),
        argument("outbound", Peers, connections("to")),
        argument("operator", Access, none_or_one([operator])),
        argument(
            "argocd",
            Access,
            json!([null, { "source_repos": ["https://git.example.org/*"], "source_namespaces": ["OWN"] }]),
        ),
        argument("template", Objects, none_or_one(selecting(&template))),
    ]);
    arguments
}

fn namespaces() -> Vec<Argument> {
    let level = |level| json!({ "pod-security.kubernetes.io/enforce": level });
    let specific =
        |labels| json!({ "namespaces": ["OWN"], "labels": labels, "annotations": { "note": "c" } });
    let levels = [level("privileged"), level("restricted"), json!({ "tier": "gold" })];
    let sandboxes = json!({
        "enabled": true,
        "private": true,
        "group_members": { "devs": ["di"] },
        "names": { "ann": "anna" },
    });
    let previews =
        json!({ "max": 2, "ttl": "72h", "owners_may_delete": true, "allowed_labels": ["branch"] });
    let mut arguments = vec![
        argument("metadata.specific", Protection, none_or_one(levels.map(specific))),
        argument("quota_weights", Nothing, json!([null, { "OWN": 4 }])),
        argument("quota_amounts", Nothing, json!([null, { "OWN": { "pods": "1" } }])),
        argument("data", Protection, json!([null, ["OWN"]])),
        argument("sandboxes", Access, json!([null, null, null, { "enabled": true }, sandboxes])),
        argument("self_service", Access, json!([null, { "max": 1 }, previews, previews])),
        argument("purge_removed", Nothing, json!([null, true])),
        argument("on_delete_purge_namespaces", Nothing, json!([null, null, true])),
        argument("prune_data", Nothing, json!([null, true])),
    ];
    arguments.extend(within("metadata.common", metadata()));
    arguments.extend(within("metadata.sandbox", metadata()));
    arguments
}

pub fn of_quota() -> Vec<Argument> {
    let cpu = |amount| json!({ "cpu": amount });
    let bounds = json!({
        "type": "Container",
        "min": cpu("50m"),
        "max": cpu("0.5"),
        "max_limit_request_ratio": cpu("10"),
    });
    let defaults =
        json!({ "type": "Container", "default": cpu("1"), "default_request": cpu("200m") });
    let low_default = json!({ "type": "Container", "default": cpu("400m") });
    let special = json!({ "scope_name": "PriorityClass", "operator": "In", "values": ["special"] });
    vec![
        argument("hard.pods", Caps, json!(["2", "6", "12", "40", "40"])),
        argument("hard.cpu", Caps, json!([null, null, "1", "8"])),
        argument("limit", Caps, none_or_one([bounds, defaults, low_default])),
        argument("scope", Caps, json!(["namespace", "tenant", "pool"])),
        argument("scopes", Caps, json!([null, null, ["NotTerminating"]])),
        argument("scope_selector", Caps, json!([null, null, { "match_expression": [special] }])),
    ]
}

pub fn of_config() -> Vec<Argument> {
    let roles = json!({ "owner": ["edit"], "editor": ["view"], "viewer": ["edit"] });
    let identities =
        json!({ "users": ["root"], "groups": ["admins"], "service_accounts": ["ci/root"] });
    let mut privileged = identities.clone();
    privileged["namespaces"] = json!(["^monitoring$"]);
    let outsiders =
        json!({ "users": ["eve"], "groups": ["audit"], "service_accounts": ["ci/audit"] });
    let protection = json!({
        "allow_open_network_policies": true,
        "allow_outsider_bindings": true,
        "allowed_subjects": outsiders,
    });
    let levels = json!([
        null,
        { "enforce": "privileged", "warn": "baseline" },
        { "enforce": "restricted", "audit": "restricted", "version": "v1.30" },
    ]);
    let custom = selecting(&roles).into_iter().filter(|it| !it["selector"].is_null());
    let mut arguments = vec![
        argument("default_quota", Caps, quotas()),
        argument("pod_security", Protection, levels),
        argument("binding", Access, none_or_one(selecting(&binding("platform")))),
        argument("tenant_roles.default", Access, json!([null, null, roles])),
        argument("tenant_roles.custom", Access, none_or_one(custom)),
        argument("foreign_objects", Nothing, json!([null, "remove", "ignore"])),
        argument("member_discovery", Access, json!([null, true])),
        argument("protection", Protection, json!([null, protection])),
        argument("privileged", Nothing, json!([null, privileged])),
        argument("namespace_access_policy.deny", Nothing, json!([null, identities])),
        argument(
            "prices",
            Nothing,
            json!([null, { "currency": "EUR", "monthly": { "cpu": "9" } }]),
        ),
    ];
    arguments.extend(of_each_level());
    arguments.extend(within("metadata.namespaces", metadata()));
    arguments.extend(within("metadata.sandboxes", metadata()));
    arguments
}

pub fn of_workspace() -> Vec<Argument> {
    let mut arguments = of_each_level();
    arguments.extend(metadata());
    arguments.extend([
        argument("budget", Nothing, json!([null, { "pods": "50" }, { "pods": "250" }])),
        argument("default_quota", Caps, quotas()),
        argument("binding", Access, none_or_one(selecting(&binding("department")))),
    ]);
    arguments
}

pub fn of_template() -> Vec<Argument> {
    let object = |api_version, kind, mut body: Value| {
        body["apiVersion"] = json!(api_version);
        body["kind"] = json!(kind);
        body["metadata"] = json!({ "name": "LABEL" });
        body.to_string()
    };
    let note = object("v1", "ConfigMap", json!({ "data": { "note": "${NOTE}" } }));
    let view =
        json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view" });
    let auditor =
        json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "auditor" });
    let binding = object(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        json!({ "roleRef": view, "subjects": [auditor] }),
    );
    let monitoring = json!({ "matchLabels": { "kubernetes.io/metadata.name": "monitoring" } });
    let rule =
        json!({ "from": [{ "namespaceSelector": monitoring }], "ports": [{ "port": 8080 }] });
    let web = json!({ "matchLabels": { "app": "web" } });
    let policy = object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        json!({ "spec": { "podSelector": web, "ingress": [rule] } }),
    );
    let quota = object("v1", "ResourceQuota", json!({ "spec": { "hard": { "pods": "1" } } }));
    let parameter = json!({ "name": "NOTE", "value": "a", "description": "a note", "required": true, "validation": "^.$" });
    vec![
        argument(
            "manifests",
            Objects,
            json!([[note], [note, binding], [note, policy], [note, quota]]),
        ),
        argument(
            "parameter",
            Nothing,
            json!([[{ "name": "NOTE" }], [parameter, { "name": "MORE" }]]),
        ),
        argument("ignore_fields", Nothing, json!([null, ["ConfigMap:data"]])),
        argument("renew_random_values", Nothing, json!([null, "again"])),
        argument("replace_on_immutable_change", Nothing, json!([null, true])),
    ]
}

/// Each whole instance that the walk may have.
pub fn instances() -> Vec<Value> {
    let instance = json!({ "name": "extra", "template": "extra", "parameters": { "NOTE": "c" }, "sync": true });
    let mut all = selecting(&instance);
    all.last_mut().unwrap()["namespace"] = "ash-prod".into();
    all
}

/// Each whole policy that the walk may have.
pub fn policies() -> Vec<Value> {
    let expressions = [
        "'team' in variables.pod.metadata.?labels.orValue({})",
        "variables.pod.spec.containers.all(c, !c.image.endsWith(':latest'))",
        "object.kind != 'Pod' || !('pod-template-hash' in object.metadata.?labels.orValue({}))",
        "object.kind != 'Pod' || object.spec.priority < 500",
        "object.kind != 'Pod' || has(object.spec.nodeSelector)",
        "variables.pod.spec.containers.all(c, c.terminationMessagePath.startsWith('/dev/'))",
        "variables.pod.spec.containers.all(c, c.resources.?limits.?cpu.orValue('') != '500m')",
    ];
    let policy = |(expression, enforcement)| {
        let rule = json!({ "expression": expression, "message": "the policy refuses it" });
        json!({ "name": "house", "kinds": ["Pod"], "enforcement": enforcement, "rule": [rule] })
    };
    let denying = expressions.map(|it| (it, "deny"));
    denying
        .into_iter()
        .chain([(expressions[0], "warn")])
        .flat_map(|it| selecting(&policy(it)))
        .collect()
}
