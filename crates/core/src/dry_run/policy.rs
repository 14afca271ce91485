//! The namespaces that a new or changed policy reaches.

use crate::error::Result;
use crate::guardrail::Enforcement;
use crate::impact::Prospect;
use crate::keys;
use crate::model::{Policy, PolicyKind};
use crate::object::Kind;
use crate::source::{Query, Source};

/// The namespaces in which `policy` may refuse pods. It warns of what a plan cannot tell of the policy.
pub async fn prospect_of_policy(source: &dyn Source, policy: &Policy) -> Result<Prospect> {
    let mut namespaces = source.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT)).await?;
    let has_tenants = !namespaces.is_empty();
    namespaces.retain(|namespace| policy.selector.matches(&namespace.labels()));
    let warn =
        |title, detail| source.warnings().add(format!("Policy {} {title}", policy.name), detail);
    if has_tenants && namespaces.is_empty() {
        warn("covers no namespace", "No tenant's namespace has the labels of its selector yet.");
    }
    let denies = policy.enforcement == Enforcement::Deny && !namespaces.is_empty();
    let is_made_by_controllers = |kind: &PolicyKind| {
        [Kind::JOB, Kind::REPLICA_SET, Kind::CLAIM].iter().any(|it| kind.is(it))
    };
    if denies && policy.kinds.iter().any(is_made_by_controllers) {
        warn(
            "also holds for controllers",
            "It can refuse the Jobs of a CronJob, the ReplicaSets of a Deployment or the claims of \
             a StatefulSet. A plan previews only pods.",
        );
    }
    let mut prospect = Prospect::default();
    if denies && policy.covers_pods() {
        prospect.under_new_rules.extend(namespaces.into_iter().map(|namespace| namespace.id.name));
    }
    Ok(prospect)
}
