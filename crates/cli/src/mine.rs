//! `tenancy mine`: a member's own namespaces.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::membership::{self, Membership};
use tenancy_core::guardrail::Rules;
use tenancy_core::{keys, words};

use crate::connect::Connect;
use crate::output::{Format, namespace_state, print, table};

const EXAMPLES: &str = "\
It uses your own credentials. The platform must have set `member_discovery`.

Examples:
  tenancy mine
  tenancy mine -o json | jq -r '.namespaces[].name'";

/// Show your namespaces, with your role, their quota use and their rules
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
        let found = membership::of_caller(self.connect.open()?.client()).await?;
        if found.is_empty() {
            eprintln!(
                "No tenant lists you as a member, or the platform has not set `member_discovery`. \
                 `kubectl auth whoami` shows who you are."
            );
        }
        print(&match self.output {
            Format::Json => format!(
                "{:#}\n",
                json!({ "namespaces": found.iter().map(to_json).collect::<Result<Value>>()? })
            ),
            Format::Text if found.is_empty() => String::new(),
            Format::Text => text(&found)?,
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

fn is_cordoned(it: &Membership) -> bool {
    it.namespace.label(keys::CORDONED).is_some()
}

fn text(found: &[Membership]) -> Result<String> {
    let row = |it: &Membership| {
        [
            it.tenant.clone(),
            it.namespace.id.name.clone(),
            it.role.to_string(),
            namespace_state(it.is_asleep, is_cordoned(it)),
            it.usage.as_ref().map_or_else(|| "not readable".to_owned(), ToString::to_string),
        ]
    };
    let mut by_rules = BTreeMap::<_, Vec<_>>::new();
    for it in found {
        let enforcement = it.namespace.label(keys::ENFORCEMENT).unwrap_or("deny");
        by_rules.entry((enforcement, rules(it)?)).or_default().push(&it.namespace.id.name);
    }
    let sections = by_rules.iter().map(|((enforcement, rules), names)| {
        let line = |(id, list): (&&str, &Vec<String>)| {
            let entries = list.iter().map(|it| if it.is_empty() { "\"\"" } else { it });
            format!("  {id}: {}\n", words::list(entries))
        };
        format!(
            "\nRules in {} ({enforcement}):\n{}",
            words::list(names),
            words::join(rules.iter().map(line), "")
        )
    });
    Ok(table(["TENANT", "NAMESPACE", "ROLE", "STATE", "USE"], found.iter().map(row))
        + &words::join(sections, ""))
}

fn to_json(it: &Membership) -> Result<Value> {
    let fields = json!({
        "tenant": it.tenant,
        "name": it.namespace.id.name,
        "environment": it.namespace.label(keys::ENVIRONMENT),
        "role": it.role,
        "asleep": it.is_asleep,
        "cordoned": is_cordoned(it),
        "enforcement": it.namespace.label(keys::ENFORCEMENT),
        "rules": rules(it)?,
        "used": null,
        "hard": null,
    });
    Ok(match &it.usage {
        Some(usage) => usage.to_json(fields),
        None => fields,
    })
}
