//! One verdict for all of admission: what the API server will say to an object, and to the pods
//! that it will make.
//!
//! | Part | Rule in a [`Verdict`] | Decided in |
//! |---|---|---|
//! | Guardrails | Each has its own | [`crate::guardrail`] |
//! | Policies | `policy/<name>` | [`crate::policy`] |
//! | LimitRanges and their defaults | [`LIMIT_RANGE`] | `limit_range` |
//! | Pod Security | [`POD_SECURITY`] | `pod_security` |
//! | The protection policy, for a member | [`PROTECTION`] | `protection` |
//! | ResourceQuotas | [`QUOTA`] | `quota` |
//!
//! What the known facts do not settle is not judged. A differential test holds each part to a real
//! API server.

mod leftovers;
mod limit_range;
mod namespace;
mod next_pod;
mod pod_security;
mod protection;
mod quota;

use serde_json::Value;

pub use self::leftovers::Leftovers;
pub use self::limit_range::before_defaults;
pub use self::namespace::NamespaceState;
pub use self::next_pod::next_pod;
pub use self::pod_security::minor_of;
pub use self::protection::{is_reserved_in, may_name};
pub use self::quota::{QuotaUse, counted, lacks_room, use_by};
use crate::guardrail::{
    ClusterDefaults, Enforcement, JudgedKind, Rules, Target, Unreadable, Violation, Writer,
    evaluate_as,
};
use crate::k8s::{PodResources, resource_list};
use crate::object::{Kind, Object};
use crate::policy::{NotJudged, Place, Policies, Verdict};
use crate::problem::Path;

pub const LIMIT_RANGE: &str = "limit-range";
pub const POD_SECURITY: &str = "pod-security";
pub const PROTECTION: &str = "protection";
pub const QUOTA: &str = "quota";
/// The rules that are neither guardrails nor policies.
pub const OTHER_RULES: [&str; 4] = [LIMIT_RANGE, POD_SECURITY, PROTECTION, QUOTA];

/// All that is known of what admits objects to one place.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    /// None in a namespace of no tenant, which no policy covers either.
    pub rules: Option<&'a Rules>,
    pub policies: &'a Policies,
    pub defaults: &'a ClusterDefaults,
    pub place: Place<'a>,
    /// Without it, only guardrails and policies are judged.
    pub namespace: Option<&'a NamespaceState>,
}

impl Admission<'_> {
    /// Judges a member's creation of `object`. Also gives what it would then count against quotas.
    pub fn judge(&self, object: &Value) -> Result<(Verdict, QuotaUse), Unreadable> {
        self.judge_as(Writer::Member, object)
    }

    fn judge_as(&self, writer: Writer, object: &Value) -> Result<(Verdict, QuotaUse), Unreadable> {
        let mut verdict = Verdict::default();
        if let Some(rules) = self.rules {
            let violations = evaluate_as(writer, rules, object, None, self.defaults)?;
            verdict.violations.extend(violations.into_iter().map(Violation::by_name));
        }
        let Some(namespace) = self.namespace else {
            self.judge_by_policies(object, None, &mut verdict);
            return Ok((verdict, QuotaUse::default()));
        };
        protection::judge(&namespace.object, object, &mut verdict);
        let pod = PodTemplate::in_workload(object);
        let resources = pod.as_ref().and_then(|pod| {
            pod_security::judge(&namespace.object, pod, self.defaults.minor_version, &mut verdict);
            let mut resources = limit_range::judge_pod(&namespace.limit_ranges, pod, &mut verdict)?;
            let class = pod.spec()["runtimeClassName"].as_str();
            if let Some(class) = class.and_then(|name| self.defaults.runtime_classes.get(name)) {
                resources.overhead = resource_list(&class["overhead"]["podFixed"]);
            }
            Some(resources)
        });
        limit_range::judge_claims(&namespace.limit_ranges, object, &mut verdict);
        self.judge_by_policies(object, resources.as_ref(), &mut verdict);
        let pod = pod.as_ref().zip(resources.as_ref());
        let used = quota::judge(&namespace.quotas, object, pod, self.defaults, &mut verdict);
        Ok((verdict, used))
    }

    /// Policies see a workload as it is written, and its pods with the `resources` that they get.
    fn judge_by_policies(
        &self,
        object: &Value,
        resources: Option<&PodResources<'_>>,
        verdict: &mut Verdict,
    ) {
        let Some(rules) = self.rules.filter(|_| self.policies.concern(object)) else { return };
        let excepted: Vec<_> = rules.exceptions.in_force(self.defaults.now).collect();
        let pod = next_pod(object, self.rules, self.defaults).map(|mut pod| {
            resources.inspect(|resources| resources.write_into(&mut pod["spec"]));
            pod
        });
        let is_a_pod = pod.is_some() && object["kind"] == *Kind::POD.name;
        for object in (!is_a_pod).then_some(object).into_iter().chain(&pod) {
            verdict.add(self.policies.judge(object, self.place, &excepted));
        }
    }

    /// Judges one more pod of the running `workload`. Kubernetes' controller makes that, unless the
    /// workload is itself a pod. Also gives what the pod would count against quotas.
    pub fn judge_next_pod(&self, workload: &Object) -> (Verdict, QuotaUse) {
        let writer = if workload.id.kind == Kind::POD { Writer::Member } else { Writer::Platform };
        let pod = next_pod(workload.body(), self.rules, self.defaults);
        let verdict = pod.map(|pod| self.judge_as(writer, &pod));
        // What the API server has stored is readable.
        verdict.and_then(Result::ok).unwrap_or_default()
    }
}

/// A pod, or the template of one in a workload.
struct PodTemplate<'a> {
    /// It has `metadata` and `spec`.
    body: &'a Value,
    kind: &'static JudgedKind,
}

impl<'a> PodTemplate<'a> {
    fn in_workload(object: &'a Value) -> Option<Self> {
        let kind =
            JudgedKind::from_object(object).ok()?.filter(|kind| kind.target == Target::Workload)?;
        let body = kind.template_fields().try_fold(object, |parent, field| parent.get(field))?;
        Some(Self { body, kind })
    }

    fn spec(&self) -> &'a Value {
        &self.body["spec"]
    }

    /// The path of its dotted `fields` in the whole object.
    fn path(&self, fields: &str) -> Path {
        self.kind.template_fields().fold(Path::default(), |path, it| path.fields(it)).fields(fields)
    }
}

impl Verdict {
    fn refuse(&mut self, rule: &str, field: Path, message: String, remedy: impl Into<String>) {
        self.violations.push(Violation {
            rule: rule.to_owned(),
            enforcement: Enforcement::Deny,
            field,
            value: String::new(),
            message,
            remedy: remedy.into(),
        });
    }

    fn leave_open(&mut self, rule: &str, cause: impl Into<String>) {
        let rule = rule.to_owned();
        self.not_judged.push(NotJudged {
            rule,
            enforcement: Enforcement::Deny,
            cause: cause.into(),
            is_error: false,
        });
    }
}
