//! Prints the reports as JSON. A part that could not be read is null, and `unread` says why.

use serde_json::{Value, json};
use tenancy_core::report::cluster::{ClusterReport, MonthlyCost};
use tenancy_core::report::protection::Protected;
use tenancy_core::report::status::Readable;
use tenancy_core::report::violations::Violation;
use tenancy_core::traffic::{Link, Party};

use super::sections::Subject;
use crate::cost::{moment, month};
use crate::{access, status};

pub fn render(subject: &Subject<'_>) -> Value {
    json!({
        "time": subject.now.to_string(),
        "tenant": subject.tenant,
        "clusters": subject.clusters.iter().map(|it| cluster(subject, it)).collect::<Value>(),
    })
}

fn cluster(subject: &Subject<'_>, cluster: &ClusterReport) -> Value {
    let keys: &[_] = if subject.tenant.is_some() { &["namespace"] } else { &["tenant"] };
    json!({
        "name": cluster.name,
        "unread": cluster.unread(),
        "attention": cluster.concerns(subject.now),
        "status": cluster.status.as_ref().ok().map(|it| status::json::overview(it, subject.disclosure)),
        "cost": cluster.cost.iter().flatten().next().map(|it| moment::json(&["tenant"], it)),
        "months": each(&cluster.months, |it: &MonthlyCost| month::json(keys, &it.bill)),
        "network": each(&cluster.links, link),
        "access": cluster.access.as_ref().ok().map(access::json),
        "protections": each(&cluster.protections, protection),
        "violations": each(&cluster.violations, violation),
    })
}

fn each<T>(part: &Readable<Vec<T>>, print: impl Fn(&T) -> Value) -> Option<Value> {
    part.as_ref().ok().map(|all| all.iter().map(print).collect())
}

fn link(link: &Link) -> Value {
    let peer = match &link.party {
        Party::Anyone => json!({ "anyone": true }),
        Party::ManyTenants(count) => json!({ "tenants": count }),
        Party::Tenant { name, namespaces } => json!({ "tenant": name, "namespaces": namespaces }),
        Party::Addresses(block) => json!({ "addresses": block }),
        Party::Platform(namespaces) => json!({ "platform": namespaces }),
    };
    json!({
        "tenant": link.tenant,
        "namespaces": link.namespaces,
        "direction": link.direction.block(),
        "peer": peer,
        "ports": (!link.ports.is_all()).then(|| link.ports.to_string()),
    })
}

fn protection(Protected { tenant, namespaces, by }: &Protected) -> Value {
    json!({
        "tenant": tenant,
        "namespaces": namespaces,
        "pod_security": by.pod_security,
        "ingress_isolated": by.is_ingress_isolated,
        "egress_isolated": by.is_egress_isolated,
        "quota": by.has_quota,
        "guardrails": by.guardrails.as_ref().ok().map(|all| all.iter().map(|(id, it)| (*id, it.as_str())).collect::<Value>()),
        "policies": by.policies.iter().map(|(name, it)| (name, it.as_str())).collect::<Value>(),
        "exceptions": by.exceptions,
    })
}

fn violation(Violation { tenant, object, rule, enforcement, message }: &Violation) -> Value {
    json!({ "tenant": tenant, "object": object.to_string(), "rule": rule, "enforcement": enforcement, "message": message })
}
