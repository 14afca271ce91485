//! The kinds of object that guardrails judge.

use serde_json::Value;

use super::cursor::{Cursor, Unreadable};
use crate::object::{Kind, group_of};
use crate::problem::Path;
use crate::schema::choice;
use crate::words;

/// Where a controller such as a Deployment has the spec of its pods.
pub const POD_TEMPLATE_SPEC: &str = "spec.template.spec";
pub const CRON_JOB_POD_SPEC: &str = "spec.jobTemplate.spec.template.spec";

choice! {
    /// A group of kinds that the same rules judge in the same way. Each has an admission policy,
    /// which is named `tenancy-<word>`.
    pub enum Target {
        /// A pod, or an object that makes pods.
        Workload = "workloads",
        Claim = "claims",
        Service = "services",
        Ingress = "ingresses",
        OpenShiftRoute = "openshift-routes",
        /// A route of the Gateway API that has host names.
        GatewayRoute = "gateway-routes",
        /// One that has none.
        PortRoute = "port-routes",
        /// A Gateway, or a set of listeners that is added to one.
        Gateway = "gateways",
        /// An object that makes Flux deploy something.
        Flux = "flux",
    }
}

impl Target {
    /// Whether its kinds are custom ones, which a cluster may lack or serve in another version.
    pub fn is_custom(self) -> bool {
        self.is_of_gateway_api() || matches!(self, Self::OpenShiftRoute | Self::Flux)
    }

    /// Whether its kinds are defined by the Gateway API's CRDs.
    fn is_of_gateway_api(self) -> bool {
        matches!(self, Self::GatewayRoute | Self::PortRoute | Self::Gateway)
    }
}

/// A kind that guardrails judge.
#[derive(Debug, PartialEq, Eq)]
pub struct JudgedKind {
    pub kind: Kind,
    pub target: Target,
    /// The dotted place of the spec that is judged.
    pub(super) spec: &'static str,
}

const fn judged(kind: Kind, target: Target, spec: &'static str) -> JudgedKind {
    JudgedKind { kind, target, spec }
}

impl JudgedKind {
    pub const ALL: &[Self] = &[
        judged(Kind::POD, Target::Workload, "spec"),
        judged(Kind::REPLICATION_CONTROLLER, Target::Workload, POD_TEMPLATE_SPEC),
        judged(Kind::DEPLOYMENT, Target::Workload, POD_TEMPLATE_SPEC),
        judged(Kind::STATEFUL_SET, Target::Workload, POD_TEMPLATE_SPEC),
        judged(Kind::DAEMON_SET, Target::Workload, POD_TEMPLATE_SPEC),
        judged(Kind::REPLICA_SET, Target::Workload, POD_TEMPLATE_SPEC),
        judged(Kind::JOB, Target::Workload, POD_TEMPLATE_SPEC),
        judged(Kind::CRON_JOB, Target::Workload, CRON_JOB_POD_SPEC),
        judged(Kind::CLAIM, Target::Claim, "spec"),
        judged(Kind::SERVICE, Target::Service, "spec"),
        judged(Kind::INGRESS, Target::Ingress, "spec"),
        judged(Kind::OPENSHIFT_ROUTE, Target::OpenShiftRoute, "spec"),
        judged(Kind::HTTP_ROUTE, Target::GatewayRoute, "spec"),
        judged(Kind::GRPC_ROUTE, Target::GatewayRoute, "spec"),
        judged(Kind::TLS_ROUTE, Target::GatewayRoute, "spec"),
        judged(Kind::TCP_ROUTE, Target::PortRoute, "spec"),
        judged(Kind::UDP_ROUTE, Target::PortRoute, "spec"),
        judged(Kind::GATEWAY, Target::Gateway, "spec"),
        judged(Kind::LISTENER_SET, Target::Gateway, "spec"),
        judged(Kind::FLUX_KUSTOMIZATION, Target::Flux, "spec"),
        judged(Kind::FLUX_HELM_RELEASE, Target::Flux, "spec"),
    ];

    pub fn of_target(target: Target) -> impl Iterator<Item = &'static Self> {
        Self::ALL.iter().filter(move |judged| judged.target == target)
    }

    /// The kinds that are pods, or make pods.
    pub fn workloads() -> impl Iterator<Item = &'static Self> {
        Self::of_target(Target::Workload)
    }

    /// The fields that lead from a workload to its pod template. There are none in a pod.
    pub fn template_fields(&self) -> impl Iterator<Item = &'static str> {
        self.spec.trim_end_matches("spec").split_terminator('.')
    }

    /// The kind of `object`, or `None` if no rule judges that kind. A misspelt kind is an error,
    /// because to pass over the object would count it as clean.
    pub fn from_object(object: &Value) -> Result<Option<&'static Self>, Unreadable> {
        let is_exactly = |Self { kind, .. }: &&Self| {
            object["kind"] == *kind.name && object["apiVersion"] == *kind.api_version
        };
        if let Some(judged) = Self::ALL.iter().find(is_exactly) {
            return Ok(Some(judged));
        }
        let object = Cursor::new(object);
        let required = |field| {
            let text = object.get(field)?.text()?.filter(|text| !text.is_empty());
            text.ok_or_else(|| Unreadable {
                field: Path::default(),
                cause: format!("it has no {field}, so it is not a Kubernetes object"),
            })
        };
        let wrong = |field, cause| Err(Unreadable { field: object.get(field)?.path, cause });
        let name = required("kind")?;
        let group = group_of(required("apiVersion")?);
        // A group without a dot is Kubernetes' own, past or present, and never a custom kind's.
        let is_custom = group.contains('.');
        let is_meant = |Self { kind, .. }: &&Self| {
            [&kind.name, &kind.plural].iter().any(|word| word.eq_ignore_ascii_case(name.trim()))
                && (!is_custom || words::closest(group, [kind.group()]).is_some())
        };
        match Self::ALL.iter().find(is_meant) {
            Some(Self { kind, .. }) if kind.name != name => {
                wrong("kind", format!("there is no kind {name:?}; did you mean {:?}?", kind.name))
            }
            Some(Self { kind, .. }) if is_custom && kind.group() != group => wrong(
                "apiVersion",
                format!("there is no group {group:?}; did you mean {:?}?", kind.group()),
            ),
            Some(judged) => Ok(Some(judged)),
            None => Self::misspelling(name, group).map_or(Ok(None), |cause| wrong("kind", cause)),
        }
    }

    /// Why `name` can be no kind at all.
    fn misspelling(name: &str, group: &str) -> Option<String> {
        // Some real kinds of the Gateway API differ from each other by no more than a typo would.
        let neighbours = Self::ALL
            .iter()
            .filter(|judged| judged.kind.group() == group && !judged.target.is_of_gateway_api());
        let hint = words::did_you_mean(name, neighbours.map(|it| &*it.kind.name));
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        (!is_name || !hint.is_empty()).then(|| format!("there is no kind {name:?}{hint}"))
    }
}
