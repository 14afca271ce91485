//! `tenancy mine`: a member's own namespaces.

mod cost;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::membership::{self, Membership};
use tenancy_core::guardrail::{Excepted, Rules};
use tenancy_core::model::Policy;
use tenancy_core::policy::RULE_PREFIX;
use tenancy_core::report::status::namespace_state;
use tenancy_core::time::Timestamp;
use tenancy_core::traffic::NetworkGrant;
use tenancy_core::{keys, words};

use self::cost::OwnCosts;
use crate::connect::Connect;
use crate::output::{Format, print, table};

const EXAMPLES: &str = "\
It uses your own credentials. The platform must have set `member_discovery`.

Examples:
  tenancy mine
  tenancy mine -o json | jq -r '.namespaces[].name'";

/// Show your namespaces, with your role, their quota use, cost, rules, policies and connections
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Mine {
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connect: Connect,
}

impl Mine {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let found = membership::of_caller(cluster.client()).await?;
        let policies = if found.is_empty() {
            Vec::new()
        } else {
            membership::policies(cluster.client()).await?
        };
        if found.is_empty() {
            eprintln!(
                "No tenant lists you as a member, or the platform has not set `member_discovery`. \
                 `kubectl auth whoami` shows who you are."
            );
        }
        let costs = OwnCosts::read(cluster.client(), &found).await;
        print(&match self.output {
            Format::Json => format!(
                "{:#}\n",
                json!({ "namespaces": found.iter().map(|it| to_json(it, &policies)).collect::<Result<Value>>()?, "costs": costs.json() })
            ),
            Format::Text if found.is_empty() => String::new(),
            Format::Text => text(&found, &costs, &policies)?,
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Each rule that is on, under its name in `tenancy check`, with what it lists.
fn rules(Membership { namespace, .. }: &Membership) -> Result<BTreeMap<&'static str, Vec<String>>> {
    let level = namespace.label(&format!("{}enforce", keys::POD_SECURITY));
    let mut all = BTreeMap::from_iter(level.map(|it| ("pod-security", vec![it.to_owned()])));
    for (rule, setting) in Rules::of_namespace(namespace)?.iter().flat_map(Rules::iter) {
        let pattern = setting.pattern.iter().map(|it| format!("/{it}/"));
        all.insert(rule.id, setting.list.iter().cloned().chain(pattern).collect());
    }
    Ok(all)
}

/// The platform's `policies` that hold in the namespace.
fn policies_in<'a>(it: &Membership, policies: &'a [Policy]) -> impl Iterator<Item = &'a Policy> {
    let labels = it.namespace.labels();
    policies.iter().filter(move |policy| policy.selector.matches(&labels))
}

fn messages(policy: &Policy) -> Vec<&str> {
    policy.rule.iter().map(|it| it.message.trim()).collect()
}

/// The traffic that is allowed besides that of the tenant and the platform.
fn connections(found: &[Membership]) -> String {
    let row = |namespace: &str, grant: NetworkGrant| {
        let pods = grant.pods.iter().map(|(key, value)| format!("{key}={value}"));
        let or = |text: String, other: &str| if text.is_empty() { other.to_owned() } else { text };
        [
            namespace.to_owned(),
            or(grant.connection.clone().unwrap_or_default(), "-"),
            format!("{} {}", grant.direction.peers(), grant.peer),
            or(grant.ports.to_listed().join(","), "all"),
            or(words::join(pods, ","), "all"),
            or(words::join(grant.expires, ""), "-"),
        ]
    };
    let of_each = found.iter().flat_map(|Membership { namespace, .. }| {
        NetworkGrant::all_on(namespace).into_iter().map(|grant| row(&namespace.id.name, grant))
    });
    let rows: Vec<_> = of_each.collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{}", table(["NAMESPACE", "CONNECTION", "PEER", "PORTS", "PODS", "EXPIRES"], rows))
}

/// The values that the namespace's rules let through for now.
fn exceptions(it: &Membership) -> Result<Vec<Excepted>> {
    let exceptions =
        Rules::of_namespace(&it.namespace)?.map(|it| it.exceptions).unwrap_or_default();
    Ok(exceptions.in_force(Some(Timestamp::now())).cloned().collect())
}

fn exception_table(found: &[Membership]) -> Result<String> {
    let mut rows = Vec::new();
    for it in found {
        for Excepted { rule, expires, name, value } in exceptions(it)? {
            let value = value.map_or_else(|| "all".to_owned(), |it| format!("{it:?}"));
            rows.push([it.namespace.id.name.clone(), name, rule, value, expires.to_string()]);
        }
    }
    if rows.is_empty() {
        return Ok(String::new());
    }
    Ok(format!("\n{}", table(["NAMESPACE", "EXCEPTION", "RULE", "VALUE", "EXPIRES"], rows)))
}

fn is_cordoned(it: &Membership) -> bool {
    it.namespace.label(keys::CORDONED).is_some()
}

fn text(found: &[Membership], costs: &OwnCosts<'_>, policies: &[Policy]) -> Result<String> {
    let row = |it: &Membership| {
        [
            it.tenant.clone(),
            it.namespace.id.name.clone(),
            it.role.to_string(),
            namespace_state(it.is_asleep, is_cordoned(it)).to_owned(),
            it.usage.as_ref().map_or_else(|| "not readable".to_owned(), ToString::to_string),
        ]
    };
    let mut by_rules = BTreeMap::<_, Vec<_>>::new();
    for it in found {
        let enforcement = it.namespace.label(keys::ENFORCEMENT).unwrap_or("deny");
        let line = |policy: &Policy| {
            let Policy { name, enforcement, .. } = policy;
            format!("  {RULE_PREFIX}{name} ({enforcement}): {}\n", messages(policy).join("; "))
        };
        let policies = words::join(policies_in(it, policies).map(line), "");
        by_rules
            .entry((enforcement, rules(it)?, policies))
            .or_default()
            .push(&it.namespace.id.name);
    }
    let sections = by_rules.iter().map(|((enforcement, rules, policies), names)| {
        let line = |(id, list): (&&str, &Vec<String>)| {
            let entries = list.iter().map(|it| if it.is_empty() { "\"\"" } else { it });
            format!("  {id}: {}\n", words::list(entries))
        };
        format!(
            "\nRules in {} ({enforcement}):\n{}{policies}",
            words::list(names),
            words::join(rules.iter().map(line), "")
        )
    });
    Ok(table(["TENANT", "NAMESPACE", "ROLE", "STATE", "USE"], found.iter().map(row))
        + &costs.text()
        + &connections(found)
        + &exception_table(found)?
        + &words::join(sections, ""))
}

fn to_json(it: &Membership, policies: &[Policy]) -> Result<Value> {
    let policy = |it: &Policy| json!({ "name": it.name, "enforcement": it.enforcement, "rules": messages(it) });
    let connection = |it: NetworkGrant| {
        json!({
            "name": it.connection,
            "direction": it.direction.block(),
            "peer": it.peer.to_string(),
            "ports": it.ports.to_listed(),
            "pods": it.pods,
            "expires": it.expires.map(|it| it.to_string()),
        })
    };
    let excepted = |it: Excepted| json!({ "name": it.name, "rule": it.rule, "value": it.value, "expires": it.expires.to_string() });
    let fields = json!({
        "tenant": it.tenant,
        "name": it.namespace.id.name,
        "environment": it.namespace.label(keys::ENVIRONMENT),
        "workspace": it.namespace.label(keys::WORKSPACE),
        "role": it.role,
        "asleep": it.is_asleep,
        "cordoned": is_cordoned(it),
        "enforcement": it.namespace.label(keys::ENFORCEMENT),
        "rules": rules(it)?,
        "policies": policies_in(it, policies).map(policy).collect::<Value>(),
        "connections": NetworkGrant::all_on(&it.namespace).into_iter().map(connection).collect::<Value>(),
        "exceptions": exceptions(it)?.into_iter().map(excepted).collect::<Value>(),
        "used": null,
        "hard": null,
    });
    Ok(match &it.usage {
        Some(usage) => usage.to_json(fields),
        None => fields,
    })
}
