//! The queries that get measured use out of Prometheus, from cAdvisor's series.
//!
//! Use is added up minute by minute. In each minute a container counts once, however many jobs or replicas
//! scrape it, and a minute without samples counts as missing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use crate::ledger::{Days, Ledger, Second, Span};
use crate::model::ResourceName;
use crate::problem::{Invalid, invalid};
use crate::words;

/// The step of every query, in seconds.
pub const STEP: Second = 60;
const CPU: &str = "container_cpu_usage_seconds_total";
const MEMORY: &str = "container_memory_working_set_bytes";
/// cAdvisor's series get no staleness marker, so by default a container would count for five minutes after
/// its end. This is long enough for a scrape every minute.
const LOOKBACK: &str = "90s";
/// A rate shifts use to up to this much later. With a scrape every minute, no shorter window is sure to have two samples.
const RATE_WINDOW: &str = "3m";

/// A query for more namespaces than this asks for all.
const MOST_NAMED: usize = 50;

/// `NAME=VALUE`: a label that the cluster's series have.
#[derive(Clone, Debug)]
pub struct SeriesLabel {
    name: String,
    value: String,
}

impl FromStr for SeriesLabel {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_name = |name: &str| {
            name.starts_with(|it: char| !it.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        match text.split_once('=') {
            Some((name, value)) if is_name(name) && !value.starts_with(['"', '~']) => {
                Ok(Self { name: name.to_owned(), value: value.to_owned() })
            }
            _ => invalid!(
                "{text:?} is not a label and its exact value; write such as cluster=prod, without quotes"
            ),
        }
    }
}

/// As a matcher of PromQL, whose strings take every escape of JSON's.
impl fmt::Display for SeriesLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, serde_json::json!(self.value))
    }
}

/// One instant query, whose result has resource-seconds by the label `namespace`.
#[derive(Clone, Debug)]
pub struct Question {
    pub promql: String,
    /// The time to evaluate it at.
    pub time: String,
    resource: ResourceName,
    day: usize,
    /// The position of the sheet and of the entry of each namespace that it is for.
    entries: Vec<(usize, usize)>,
}

impl Question {
    /// The queries for exactly the time that each entry of `ledger` covers. Most entries share one for each day.
    pub fn all(ledger: &Ledger, labels: &[SeriesLabel]) -> Vec<Self> {
        let mut wanted = BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new();
        for (sheet_at, sheet) in ledger.sheets.iter().enumerate() {
            for (entry_at, entry) in sheet.entries.iter().enumerate() {
                let Some(namespace) = entry.namespace.as_deref() else { continue };
                let covered = sheet.covered.within(entry.period);
                for resource in entry.resources.keys().filter(|it| is_measured(it)) {
                    for (day, whole) in ledger.month.days().enumerate() {
                        for span in covered.within(whole).iter() {
                            let (names, entries) = wanted.entry((day, span, resource)).or_default();
                            names.insert(namespace);
                            entries.push((sheet_at, entry_at));
                        }
                    }
                }
            }
        }
        let question =
            |((day, span, resource), (names, entries)): ((_, Span, &ResourceName), (_, _))| Self {
                promql: use_of(resource, span, &selector(labels, &names)),
                // Half a second later, the range has the same minutes whether or not it includes its start, in
                // which Prometheus 2 and 3 differ.
                time: format!("{}.5", span.end),
                resource: resource.clone(),
                day,
                entries,
            };
        wanted.into_iter().map(question).collect()
    }

    /// Notes the `result` in the `ledger` that the question was made from.
    pub fn answer(&self, ledger: &mut Ledger, result: &BTreeMap<String, f64>) {
        for &(sheet, entry) in &self.entries {
            let entry = &mut ledger.sheets[sheet].entries[entry];
            let amount = entry.namespace.as_deref().and_then(|it| result.get(it)).copied();
            if let Some(account) = entry.resources.get_mut(&self.resource) {
                account.used.get_or_insert_with(Days::default).add(self.day, amount.unwrap_or(0.0));
            }
        }
    }
}

/// A range query that has a point for each minute with samples, by the label `cluster`.
pub fn sampled_minutes(labels: &[SeriesLabel]) -> String {
    format!(
        "count by (cluster) (last_over_time({MEMORY}{}[{LOOKBACK}]))",
        selector(labels, &BTreeSet::new())
    )
}

fn is_measured(resource: &ResourceName) -> bool {
    ["requests.cpu", "requests.memory"].contains(&resource.in_quota().as_str())
}

/// Picks the containers of these `namespaces`, and not the sums that cAdvisor has for their pods.
fn selector(labels: &[SeriesLabel], namespaces: &BTreeSet<&str>) -> String {
    let mut matchers = vec![r#"container!="""#.to_owned(), r#"container!="POD""#.to_owned()];
    matchers.extend(labels.iter().map(ToString::to_string));
    if (1..=MOST_NAMED).contains(&namespaces.len()) {
        // No character of a namespace's name means anything in a regular expression.
        matchers.push(format!(r#"namespace=~"{}""#, words::join(namespaces, "|")));
    }
    format!("{{{}}}", matchers.join(","))
}

fn use_of(resource: &ResourceName, span: Span, selector: &str) -> String {
    // A container that restarts gets a new series. The CPU time of the two adds up, and their memory does not.
    let each = if resource.base() == "cpu" {
        format!("sum without (id, name, image) (rate({CPU}{selector}[{RATE_WINDOW}]))")
    } else {
        format!("last_over_time({MEMORY}{selector}[{LOOKBACK}]) / 2^30")
    };
    let sum = format!("sum by (namespace) (max by (namespace, pod, container) ({each}))");
    format!("{STEP} * sum_over_time({sum}[{}s:{STEP}s])", span.end - span.start)
}
