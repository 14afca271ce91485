//! What a check found, and how it is printed.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_core::guardrail::Enforcement;
use tenancy_core::guardrail::Violation;
use tenancy_core::policy::NotJudged;
use tenancy_core::words;

use crate::input::Unusable;

/// The most findings, and the most errors, that are listed. A few megabytes of input can have
/// millions, whose report would not fit in memory.
const MAX_LISTED: usize = 50_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    /// Also those of a tenant whose enforcement is warn or audit
    Any,
    /// Only those that the API server would refuse
    Deny,
}

pub struct Finding {
    pub file: String,
    /// None for an object in the cluster.
    pub line: Option<usize>,
    pub object: String,
    pub tenant: String,
    pub violation: Violation<String>,
}

#[derive(Default)]
pub struct Report {
    pub objects: usize,
    /// How many objects were held against a tenant's rules.
    pub judged: usize,
    /// How many of those are of a kind that a guardrail or a policy checks.
    pub judged_by_own_rules: usize,
    pub findings: Vec<Finding>,
    pub unusable: Vec<Unusable>,
    /// How many findings and errors there were beyond [`MAX_LISTED`].
    unlisted_findings: usize,
    unlisted_errors: usize,
    /// Whether the API server would refuse any object, listed or not.
    has_denial: bool,
    /// How many objects were in each namespace that belongs to no tenant.
    skipped: BTreeMap<String, usize>,
    /// How many objects there were of each kind that creates pods but that no policy checks.
    unjudged: BTreeMap<String, usize>,
    /// How many objects each rule could not be evaluated for, and how many those are in all.
    undecided: BTreeMap<NotJudged, usize>,
    undecided_objects: usize,
    /// The tenants that have objects in the input but no guardrails.
    pub unguarded: BTreeSet<String>,
    /// The tenants whose own rules were used for an object that may be meant for an environment.
    pub without_environment: BTreeSet<String>,
}

impl Report {
    pub fn add_findings(&mut self, findings: impl Iterator<Item = Finding>) {
        for finding in findings {
            self.has_denial |= finding.violation.enforcement == Enforcement::Deny;
            if self.findings.len() < MAX_LISTED {
                self.findings.push(finding);
            } else {
                self.unlisted_findings += 1;
            }
        }
    }

    pub fn add_unusable(&mut self, unusable: Unusable) {
        if self.unusable.len() < MAX_LISTED {
            self.unusable.push(unusable);
        } else {
            self.unlisted_errors += 1;
        }
    }

    pub fn has_skipped(&self, namespace: &str) -> bool {
        self.skipped.contains_key(namespace)
    }

    /// A warning if the check passes without having judged anything.
    pub fn warning(&self) -> Option<&'static str> {
        (self.judged == 0 && self.unusable.is_empty()).then_some(
            "nothing was judged: no object is both of a kind that guardrails check and in a \
             tenant's namespace",
        )
    }

    pub fn skip(&mut self, namespace: &str) {
        *self.skipped.entry(namespace.to_owned()).or_default() += 1;
    }

    pub fn note_unchecked(&mut self, object: &Value) {
        *self.unjudged.entry(object["kind"].as_str().unwrap_or_default().into()).or_default() += 1;
    }

    /// Notes the rules that could not be evaluated for one object.
    pub fn note_not_judged(&mut self, rules: Vec<NotJudged>) {
        self.undecided_objects += usize::from(!rules.is_empty());
        for rule in rules {
            *self.undecided.entry(rule).or_default() += 1;
        }
    }

    /// Explains why some objects were not checked, so that "0 violations" is not misread.
    pub fn notes(&self) -> Vec<String> {
        let skipped = format!(
            "no rule applies in {}, which no tenant has; to judge {} there anyway, pass --name",
            words::list(self.skipped.keys()),
            words::count(self.skipped.values().sum(), "object"),
        );
        let unjudged = format!(
            "no rule applies to {}, but any pods that come of that will be judged",
            words::list(self.unjudged.keys())
        );
        let unguarded =
            self.unguarded.iter().map(|tenant| format!("tenant {tenant} has no guardrails"));
        let guessed = self.without_environment.iter().map(|tenant| {
            format!(
                "tenant {tenant} has environments with other rules, which were not used for \
                 objects that name none of its namespaces; pass --namespace or --environment"
            )
        });
        let notes = [(&self.skipped, skipped), (&self.unjudged, unjudged)].into_iter();
        let unlisted = [(self.unlisted_findings, "violation"), (self.unlisted_errors, "error")]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| {
                format!("the list stops at {MAX_LISTED}, and omits {}", words::count(count, noun))
            });
        notes
            .filter(|(counts, _)| !counts.is_empty())
            .map(|(_, note)| note)
            .chain(unguarded)
            .chain(guessed)
            .chain(self.undecided_lines(false))
            .chain(unlisted)
            .collect()
    }

    /// Says which rules have not judged objects, by an error or not. Rules with one cause share a line.
    pub fn undecided_lines(&self, by_error: bool) -> Vec<String> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for (it, count) in self.undecided.iter().filter(|(it, _)| it.is_error == by_error) {
            by_cause.entry((&it.cause, *count)).or_default().push(&it.rule);
        }
        let line = |((cause, count), rules): ((_, _), Vec<_>)| {
            let verb = if rules.len() == 1 { "has" } else { "have" };
            let objects = words::count(count, "object");
            format!("{} {verb} not judged {objects}: {cause}", words::list(rules))
        };
        by_cause.into_iter().map(line).collect()
    }

    pub fn print(mut self, format: Format, fail_on: FailOn) -> Result<ExitCode> {
        self.findings
            .sort_by(|left, right| (&left.file, left.line).cmp(&(&right.file, right.line)));
        crate::output::print(&match format {
            Format::Text => self.text(),
            Format::Json => format!("{:#}\n", self.json()),
            Format::Sarif => format!("{:#}\n", super::sarif::log(&self)),
        })?;
        for unusable in &self.unusable {
            eprintln!("error: {unusable}");
        }
        for line in self.undecided_lines(true) {
            eprintln!("error: {line}; --only can leave a rule out");
        }
        for note in self.notes() {
            eprintln!("note: {note}");
        }
        if let Some(warning) = self.warning() {
            eprintln!("warning: {warning}");
        }
        let fails = self.has_denial || (fail_on == FailOn::Any && !self.findings.is_empty());
        let may_fail = self.undecided.keys().any(|it| {
            it.is_error && (fail_on == FailOn::Any || it.enforcement == Enforcement::Deny)
        });
        Ok(if !self.unusable.is_empty() || (may_fail && !fails) {
            ExitCode::from(crate::UNUSABLE)
        } else if fails {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }

    fn text(&self) -> String {
        let entry = |Finding { file, line, object, violation, .. }: &Finding| {
            let Violation { message, remedy, enforcement, .. } = violation;
            let place = place_of(violation);
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            let mode = if *enforcement == Enforcement::Deny {
                String::new()
            } else {
                format!(" [{enforcement}]")
            };
            format!("{file}{line}: {object}: {place}{mode}\n  {message}\n  fix: {remedy}\n")
        };
        let unread = match self.unusable.len() + self.unlisted_errors {
            0 => String::new(),
            count => format!("; {} could not be checked", words::count(count, "input")),
        };
        let unchecked = self.skipped.values().chain(self.unjudged.values()).sum::<usize>();
        let unchecked = match unchecked + self.undecided_objects {
            0 => String::new(),
            count => format!(", {count} of them not judged"),
        };
        let violations = words::count(self.findings.len() + self.unlisted_findings, "violation");
        let objects = words::count(self.objects, "object");
        format!(
            "{}{violations} in {objects}{unchecked}{unread}\n",
            words::join(self.findings.iter().map(entry), "")
        )
    }

    fn json(&self) -> Value {
        let finding = |Finding { file, line, object, tenant, violation }: &Finding| {
            json!({
                "file": file,
                "line": line,
                "object": object,
                "tenant": tenant,
                "rule": violation.rule,
                "enforcement": violation.enforcement,
                "field": violation.field.to_string(),
                "value": violation.value,
                "message": violation.message,
                "remedy": violation.remedy,
            })
        };
        let error = |error: &Unusable| {
            let Unusable { file, line, cause } = error;
            json!({ "file": file, "line": line, "message": cause })
        };
        let undecided = |(it, objects): (&NotJudged, _)| {
            json!({
                "rule": it.rule,
                "enforcement": it.enforcement,
                "cause": it.cause,
                "error": it.is_error,
                "objects": objects,
            })
        };
        json!({
            "objects": self.objects,
            "judged": self.judged,
            "unlisted": self.unlisted_findings + self.unlisted_errors,
            "skipped": self.skipped,
            "unjudged": self.unjudged,
            "unjudged_rules": self.undecided.iter().map(undecided).collect::<Value>(),
            "violations": self.findings.iter().map(finding).collect::<Value>(),
            "errors": self.unusable.iter().map(error).collect::<Value>(),
        })
    }
}

/// The field that a violation is about. A policy judges the whole object, so it has its name there.
pub fn place_of(violation: &Violation<String>) -> String {
    if violation.field.0.is_empty() { violation.rule.clone() } else { violation.field.to_string() }
}
