//! Pod Security admission: the levels `baseline` and `restricted`, in each version since 1.19.
//!
//! A field of the wrong type counts as set to what is forbidden, so that it never passes as clean.

mod baseline;
mod restricted;

use serde_json::Value;

use super::{POD_SECURITY, PodTemplate};
use crate::guardrail::{Enforcement, Violation};
use crate::keys;
use crate::model::PodSecurityLevel;
use crate::object::{Object, elements};
use crate::policy::Verdict;
use crate::problem::{Path, PathStep};

/// The minor versions of Kubernetes that a cluster may have: the oldest that is supported, and the
/// newest whose checks are known.
const OLDEST: u16 = 30;
const NEWEST: u16 = 37;
/// Before this, seccomp was set by annotations.
const FIRST_KNOWN: u16 = 19;

/// The minor number of a version such as `v1.34.3` or `1.34`.
pub fn minor_of(version: &str) -> Option<u16> {
    let rest = version.trim_start_matches('v').strip_prefix("1.")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Judges `pod` by the labels of `namespace`, on a cluster of the version `server` if that is known.
pub(super) fn judge(
    namespace: &Object,
    pod: &PodTemplate<'_>,
    server: Option<u16>,
    verdict: &mut Verdict,
) {
    for (mode, enforcement) in [("enforce", Enforcement::Deny), ("warn", Enforcement::Warn)] {
        let label = |suffix| namespace.label(&format!("{}{mode}{suffix}", keys::POD_SECURITY));
        let Some(level) = label("").and_then(|level| level.parse().ok()) else { continue };
        let version = label("-version").unwrap_or("latest");
        let pinned = minor_of(version).unwrap_or(u16::MAX);
        if pinned < FIRST_KNOWN && level != PodSecurityLevel::Privileged {
            return verdict
                .leave_open(POD_SECURITY, format!("the namespace has the version {version}"));
        }
        let minor = match server {
            Some(server) => pinned.min(server),
            None => minor_of(version).unwrap_or(NEWEST),
        };
        // A newer version may refuse more. What the newest known one refuses is still reported.
        if minor > NEWEST && level != PodSecurityLevel::Privileged && mode == "enforce" {
            let cause =
                format!("the checks of v1.{minor} are not known, only those up to v1.{NEWEST}");
            verdict.leave_open(POD_SECURITY, cause);
        }
        let mut found = faults(pod, level, minor);
        if server.is_none() && found.depends_on_version {
            let on_oldest = faults(pod, level, pinned.min(OLDEST)).faults;
            if on_oldest != found.faults {
                verdict.leave_open(POD_SECURITY, "it depends on the version of Kubernetes");
                found.faults.retain(|fault| on_oldest.contains(fault));
            }
        }
        verdict.violations.extend(found.faults.iter().map(|fault| Violation {
            rule: POD_SECURITY.into(),
            enforcement,
            field: fault.field.clone(),
            value: String::new(),
            message: format!("violates PodSecurity \"{level}:{version}\": {}", fault.reason),
            remedy: fault.remedy.into(),
        }));
        // A pod that is refused gets no warning.
        if !found.faults.is_empty() {
            return;
        }
    }
}

fn faults<'a>(pod: &'a PodTemplate<'a>, level: PodSecurityLevel, minor: u16) -> Inspection<'a> {
    let mut inspection = Inspection { pod, minor, depends_on_version: false, faults: Vec::new() };
    if level != PodSecurityLevel::Privileged {
        baseline::check(&mut inspection, level);
    }
    if level == PodSecurityLevel::Restricted {
        restricted::check(&mut inspection);
    }
    inspection
}

#[derive(PartialEq, Eq)]
struct Fault {
    /// As Kubernetes words it.
    reason: &'static str,
    field: Path,
    remedy: &'static str,
}

/// One look at a pod.
struct Inspection<'a> {
    pod: &'a PodTemplate<'a>,
    minor: u16,
    depends_on_version: bool,
    faults: Vec<Fault>,
}

/// The pod's spec or an element of one of its lists. The spec and containers have a
/// `securityContext`.
#[derive(Clone, Copy)]
struct Part<'a> {
    body: &'a Value,
    element: Option<(&'static str, usize)>,
}

impl<'a> Part<'a> {
    fn context(self) -> &'a Value {
        &self.body["securityContext"]
    }
}

impl<'a> Inspection<'a> {
    fn spec(&self) -> Part<'a> {
        Part { body: self.pod.spec(), element: None }
    }

    fn each(&self, list: &'static str) -> impl Iterator<Item = Part<'a>> + use<'a> {
        let bodies = elements(&self.pod.spec()[list]).iter().enumerate();
        bodies.map(move |(index, body)| Part { body, element: Some((list, index)) })
    }

    fn containers(&self) -> impl Iterator<Item = Part<'a>> + use<'a> {
        (self.each("initContainers").chain(self.each("containers")))
            .chain(self.each("ephemeralContainers"))
    }

    fn spec_and_containers(&self) -> impl Iterator<Item = Part<'a>> + use<'a> {
        [self.spec()].into_iter().chain(self.containers())
    }

    /// Whether the checks are those of `minor` or later. Ask only where the answer matters.
    fn is_since(&mut self, minor: u16) -> bool {
        self.depends_on_version |= minor > OLDEST;
        self.minor >= minor
    }

    /// From 1.35, some checks spare a pod that has its own user namespace.
    fn spares_user_namespace(&mut self) -> bool {
        self.spec().body["hostUsers"] == false && self.is_since(35)
    }

    fn report(&mut self, reason: &'static str, part: Part<'_>, fields: &str, remedy: &'static str) {
        let spec = self.pod.path("spec");
        let parent = part
            .element
            .map_or(spec.clone(), |(list, it)| spec.fields(list).join(PathStep::Index(it)));
        self.faults.push(Fault { reason, field: parent.fields(fields), remedy });
    }
}

/// Whether a switch is anything but off.
fn is_on(switch: &Value) -> bool {
    !switch.is_null() && *switch != false
}

/// Whether `value` is there, and is none of `allowed`.
fn is_outside(value: &Value, allowed: &[&str]) -> bool {
    !value.is_null() && !value.as_str().is_some_and(|text| allowed.contains(&text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    #[test]
    fn a_version_whose_checks_are_not_known_is_not_judged() {
        let verdict = |level: &str, version: &str, server, host_pid: bool| {
            let key = format!("{}enforce", keys::POD_SECURITY);
            let labels = json!({ format!("{key}-version"): version, key: level });
            let namespace = Object::new(
                Kind::NAMESPACE.named("a"),
                json!({ "metadata": { "labels": labels } }),
            );
            let pod = json!({ "apiVersion": "v1", "kind": "Pod", "spec": { "hostPID": host_pid } });
            let mut verdict = Verdict::default();
            judge(&namespace, &PodTemplate::in_workload(&pod).unwrap(), server, &mut verdict);
            verdict
        };
        for (version, server) in [("v1.99", None), ("latest", Some(99)), ("v1.100", Some(99))] {
            let open = verdict("baseline", version, server, false).not_judged;
            assert!(open[0].cause.starts_with("the checks of v1.99 are not known"), "{open:?}");
            assert!(verdict("baseline", version, server, true).denial().is_some());
            assert_eq!(verdict("privileged", version, server, true), Verdict::default());
        }
        for (version, server) in [("v1.99", Some(NEWEST)), ("v1.30", Some(99)), ("latest", None)] {
            assert_eq!(verdict("baseline", version, server, false), Verdict::default());
        }
    }
}
