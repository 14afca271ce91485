//! The exceptions of one namespace: values that a rule lets through until some time.
//!
//! They stay on the namespace when they end, and admission compares their ends with the
//! [time of each request](super::request_time). So nothing has to run to end them.

use std::collections::BTreeSet;

use super::request_time;
use super::rule::{ExceptedBy, Rule};
use crate::problem::{Invalid, invalid};
use crate::time::{Deadline, Timestamp};
use crate::{keys, words};

/// What the name of a policy has before it, where guardrails and policies are named together.
pub const POLICY_PREFIX: &str = "policy/";

/// One value of an exception.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Excepted {
    /// The [family](Rule::family) of a guardrail, or `policy/<name>`.
    pub rule: String,
    /// A whole second, as the API server's stamps are.
    pub expires: Deadline,
    /// The name of the `exception` block.
    pub name: String,
    /// `None` lifts a whole policy.
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exceptions(pub BTreeSet<Excepted>);

impl Excepted {
    fn covers(&self, rule: &Rule, value: &str) -> bool {
        let rest = self.value.as_deref().and_then(|own| value.strip_prefix(own));
        let is_below = |rest: &str| {
            rest.starts_with('/') || (rest.starts_with([':', '@']) && !rest.contains('/'))
        };
        self.rule == rule.family()
            && rest.is_some_and(|rest| {
                rest.is_empty() || (rule.excepted_by == ExceptedBy::ValueOrBelow && is_below(rest))
            })
    }

    /// Whether it lets through all that `other` does, apart from the time. `guardrail` is their rule, unless that
    /// is a policy.
    pub fn includes(&self, other: &Self, guardrail: Option<&Rule>) -> bool {
        match guardrail.zip(other.value.as_deref()) {
            Some((rule, value)) => self.covers(rule, value),
            None => self.rule == other.rule && (self.value.is_none() || self.value == other.value),
        }
    }

    fn line(&self) -> String {
        let Self { rule, expires, name, value } = self;
        words::join([rule, &expires.to_string(), name].into_iter().chain(value), ",")
    }

    fn from_line(line: &str) -> Result<Self, Invalid> {
        let fields: Vec<_> = line.splitn(4, ',').collect();
        let [rule, expires, name, value @ ..] = &fields[..] else {
            invalid!("{} has a line that is not `rule,expires,name,value`", keys::EXCEPTIONS);
        };
        Ok(Self {
            rule: (*rule).to_owned(),
            expires: expires.parse()?,
            name: (*name).to_owned(),
            value: value.first().map(ToString::to_string),
        })
    }
}

impl Exceptions {
    /// Reads the text of the annotation [`keys::EXCEPTIONS`].
    pub fn from_annotation(text: &str) -> Result<Self, Invalid> {
        text.lines().map(Excepted::from_line).collect::<Result<_, _>>().map(Self)
    }

    /// The text of the annotation [`keys::EXCEPTIONS`], unless there is no exception.
    pub fn annotation(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| words::join(self.0.iter().map(Excepted::line), "\n"))
    }

    /// The values that are excepted `now`. If the time is not known, none is.
    pub fn in_force(&self, now: Option<Timestamp>) -> impl Iterator<Item = &Excepted> {
        self.0.iter().filter(move |it| now.is_some_and(|now| !it.expires.has_passed(now)))
    }

    pub(super) fn admit(&self, rule: &Rule, value: &str, now: Option<Timestamp>) -> bool {
        self.in_force(now).any(|it| it.covers(rule, value))
    }

    /// What the refusal of `value` adds if an exception would have let it through earlier.
    pub(super) fn hint(&self, rule: &Rule, value: &str, now: Option<Timestamp>) -> String {
        let latest = self.0.iter().rfind(|it| it.covers(rule, value) && now.is_some());
        latest
            .map(|it| format!("; its exception {} ended at {}", it.name, it.expires))
            .unwrap_or_default()
    }
}

/// The CEL variables for the exceptions of a request's namespace: all as `exceptions`, and those that hold
/// for the request as `exceptionsInForce`. Each entry is the list of its line's fields.
pub fn variables() -> Vec<(String, String)> {
    let all = format!(
        "namespaceObject.metadata.?annotations[?'{}'].orValue('').split('\\n')\
         .filter(l, l != '').map(l, l.split(',', 4))",
        keys::EXCEPTIONS
    );
    let in_force = format!("variables.exceptions.filter(e, {})", request_time::is_before("e[1]"));
    let own = [("exceptions".to_owned(), all), ("exceptionsInForce".to_owned(), in_force)];
    request_time::variables().into_iter().chain(own).collect()
}

/// CEL for [`Excepted::covers`], with the entry `e`.
fn covers_cel(rule: &Rule, value: &str) -> String {
    let is_below = if rule.excepted_by == ExceptedBy::ValueOrBelow {
        format!(
            " || ({value}.startsWith(e[3]) && {value}.substring(size(e[3])).matches('^(/|[:@][^/]*$)'))"
        )
    } else {
        String::new()
    };
    format!("e[0] == '{}' && ({value} == e[3]{is_below})", rule.family())
}

/// CEL for [`Exceptions::admit`], on the value `v`. An object can get a value by gaining a field, which is
/// stamped. But it gets "", the account `default` or an absence by losing one.
pub(super) fn admit_cel(rule: &Rule) -> String {
    let is_stamped = match rule.excepted_by {
        ExceptedBy::Absence => request_time::IS_STAMPED.to_owned(),
        _ => format!("(!(v in ['', 'default']) || {})", request_time::IS_STAMPED),
    };
    format!("(variables.exceptionsInForce.exists(e, {}) && {is_stamped})", covers_cel(rule, "v"))
}

/// CEL for [`Exceptions::hint`]. It also says so if the time of the request cannot be told.
pub(super) fn hint_cel(rule: &Rule, value: &str) -> String {
    format!(
        "[variables.exceptions.filter(e, {})].map(all, size(all) == 0 ? '' : [all[size(all) - 1]].map(e, \
         '; its exception ' + e[2] + ({} ? ' ended at ' + e[1] : variables.withoutTime))[0])[0]",
        covers_cel(rule, value),
        request_time::is_not_before("e[1]")
    )
}

/// CEL for the entries of `exceptionsInForce` that are for the policy `name`. A policy can refuse an object for
/// what it has lost.
pub fn of_policy_cel(name: &str) -> String {
    format!(
        "variables.exceptionsInForce.filter(e, e[0] == '{POLICY_PREFIX}{name}' && {})",
        request_time::IS_STAMPED
    )
}
