//! The kinds that a policy can name.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::guardrail::JudgedKind;
use crate::names::dns_subdomain;
use crate::object::{Kind, group_of};
use crate::problem::{Invalid, invalid};
use crate::words;

const DEVICES: &str = "resource.k8s.io/v1";

/// Kubernetes' own kinds that live in namespaces. A policy can name these without their group.
const BUILT_IN: &[Kind] = &[
    Kind::POD,
    Kind::REPLICATION_CONTROLLER,
    Kind::DEPLOYMENT,
    Kind::STATEFUL_SET,
    Kind::DAEMON_SET,
    Kind::REPLICA_SET,
    Kind::JOB,
    Kind::CRON_JOB,
    Kind::CLAIM,
    Kind::SERVICE,
    Kind::SECRET,
    Kind::RESOURCE_QUOTA,
    Kind::LIMIT_RANGE,
    Kind::INGRESS,
    Kind::NETWORK_POLICY,
    Kind::ROLE,
    Kind::ROLE_BINDING,
    Kind::LEASE,
    Kind::new("v1", "ConfigMap", "configmaps"),
    Kind::new("v1", "Endpoints", "endpoints"),
    Kind::new("v1", "PodTemplate", "podtemplates"),
    Kind::new("v1", "ServiceAccount", "serviceaccounts"),
    Kind::new("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    Kind::new("discovery.k8s.io/v1", "EndpointSlice", "endpointslices"),
    Kind::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    Kind::new(DEVICES, "ResourceClaim", "resourceclaims"),
    Kind::new(DEVICES, "ResourceClaimTemplate", "resourceclaimtemplates"),
];

/// A kind, in whatever version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyKind {
    pub name: String,
    pub group: String,
}

impl PolicyKind {
    pub fn from_object(object: &Value) -> Self {
        let text = |field| object[field].as_str().unwrap_or_default();
        Self { name: text("kind").to_owned(), group: group_of(text("apiVersion")).to_owned() }
    }

    pub fn is(&self, kind: &Kind) -> bool {
        self.name == kind.name && self.group == kind.group()
    }

    /// The kind, if it is Kubernetes' own. For any other, the cluster has to be asked.
    pub fn built_in(&self) -> Option<&'static Kind> {
        BUILT_IN.iter().find(|kind| self.is(kind))
    }

    /// A custom kind may have a pod template where a Deployment has it, as an Argo Rollout does.
    pub(super) fn may_have_pods(&self) -> bool {
        self.built_in().is_none() || JudgedKind::workloads().any(|it| self.is(&it.kind))
    }
}

impl FromStr for PolicyKind {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, group) = match text.split_once('.') {
            Some(parts) => parts,
            None => match BUILT_IN.iter().find(|kind| kind.name == text) {
                Some(kind) => (text, kind.group()),
                None => invalid!(
                    "{text:?} is none of Kubernetes' own kinds that live in a namespace, and \
                     any other is written as Kind.group{}",
                    words::did_you_mean(text, BUILT_IN.iter().map(|kind| &*kind.name))
                ),
            },
        };
        let is_name = name.starts_with(|first: char| first.is_ascii_uppercase())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !is_name || (text.contains('.') && dns_subdomain(group).is_err()) {
            invalid!("{text:?} is not a kind such as \"Certificate.cert-manager.io\"");
        }
        Ok(Self { name: name.to_owned(), group: group.to_owned() })
    }
}

crate::decode_by_parsing!(PolicyKind);

impl fmt::Display for PolicyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}.{}", self.name, self.group).trim_end_matches('.'))
    }
}
