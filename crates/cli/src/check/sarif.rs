//! Writes a report as SARIF 2.1.0, the format that code scanning services accept.
//!
//! GitHub rejects a whole log if one result lacks a file, and matches only paths that are relative
//! to the repository. So what has no file gets a path that stands for it: `stdin` for standard
//! input, and `cluster/KIND/NAMESPACE/NAME` for a live object.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tenancy_core::admission::OTHER_RULES;
use tenancy_core::guardrail::Enforcement;
use tenancy_core::guardrail::Rule;
use tenancy_core::model::all_rules;
use tenancy_core::policy::RULE_PREFIX;
use tenancy_core::words;

use super::report::{Finding, Report, place_of};
use crate::input::{STDIN, Unusable};

pub fn log(report: &Report) -> Value {
    let rule = |rule: &Rule| {
        json!({
            "id": rule.id,
            "shortDescription": { "text": format!("Guardrail {}", rule.id) },
            "fullDescription": { "text": "An object breaks this guardrail of its tenant." },
            "help": { "text": rule.remedy },
        })
    };
    let broken = report.findings.iter().map(|finding| &finding.violation.rule);
    let others: BTreeSet<_> = broken
        .filter(|id| id.starts_with(RULE_PREFIX) || OTHER_RULES.contains(&id.as_str()))
        .collect();
    let other = |id: &String| {
        json!({
            "id": id,
            "shortDescription": { "text": id },
            "fullDescription": { "text": "An object breaks this rule of the cluster." },
            "help": { "text": "change the object as the message says" },
        })
    };
    let rules: Value =
        all_rules().into_iter().map(rule).chain(others.into_iter().map(other)).collect();
    let failure = |Unusable { file, line, cause }: &Unusable| {
        let locations = [location(file, *line)];
        json!({ "level": "error", "message": { "text": cause }, "locations": locations })
    };
    let note = |text| json!({ "level": "warning", "message": { "text": text } });
    let notes = report.notes().into_iter().chain(report.warning().map(String::from));
    let undecided = report.undecided_lines(true);
    let error = |text| json!({ "level": "error", "message": { "text": text } });
    let errors = report.unusable.iter().map(failure).chain(undecided.iter().map(error));
    let notifications: Value = errors.chain(notes.map(note)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "tenancy",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            } },
            "invocations": [{
                "executionSuccessful": report.unusable.is_empty() && undecided.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "results": report.findings.iter().map(result).collect::<Value>(),
        }],
    })
}

fn result(Finding { file, line, object, violation, .. }: &Finding) -> Value {
    let mut location = match line {
        Some(_) => location(file, *line),
        None => location(&format!("{file}/{object}"), Some(1)),
    };
    location["logicalLocations"] = json!([{ "fullyQualifiedName": object, "kind": "resource" }]);
    let text = format!(
        "{object}: {}: {}. Fix: {}.",
        place_of(violation),
        violation.message,
        violation.remedy
    );
    let mut result = json!({
        "ruleId": violation.rule,
        "level": match violation.enforcement {
            Enforcement::Deny => "error",
            Enforcement::Warn => "warning",
            Enforcement::Audit => "note",
        },
        "message": { "text": text },
        "locations": [location],
    });
    // GitHub follows a result from run to run by a hash of its line, for which it needs a file.
    if line.is_none() || file == STDIN {
        let hash = words::digest(format!("{object} {} {}", violation.rule, violation.field));
        result["partialFingerprints"] = json!({ "primaryLocationLineHash": hash });
    }
    result
}

fn location(file: &str, line: Option<usize>) -> Value {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');
    let path = Path::new(if file == STDIN { "stdin" } else { file });
    let path = path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path);
    let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let uri = utf8_percent_encode(path.trim_start_matches("./"), RESERVED).to_string();
    let mut location = json!({ "physicalLocation": { "artifactLocation": { "uri": uri } } });
    if let Some(line) = line {
        location["physicalLocation"]["region"] = json!({ "startLine": line });
    }
    location
}
