//! The policies that enforce every tenant's guardrails. Their number is fixed: one for each of
//! 1,000 tenants took the API server from 260 MB to 1,150 MB, and slowed pods outside any tenant.

use serde_json::{Value, json};

use super::policy::{Scope, binding, denying, policy, rule};
use crate::guardrail::{Rule, Target, cel};
use crate::keys;
use crate::object::Object;

const WORKLOADS: &[Target] = &[Target::Pod, Target::Controller, Target::CronJob];

pub fn objects() -> Vec<Object> {
    let mut objects = Vec::new();
    for (name, targets) in [
        ("tenancy-workloads", WORKLOADS),
        ("tenancy-claims", &[Target::Claim]),
        ("tenancy-ingresses", &[Target::Ingress]),
        ("tenancy-openshift-routes", &[Target::OpenShiftRoute]),
        ("tenancy-gateway-routes", &[Target::GatewayRoute]),
    ] {
        let rules: Vec<_> =
            targets[0].rules().iter().copied().filter(|it| it.follows_enforcement()).collect();
        objects.push(policy(
            name,
            &Scope::in_tenants(requests(targets)),
            &cel::program(targets, &rules),
        ));
        // Deny is whatever is not one of the others, so that a missing label enforces.
        for (action, operator, values) in [
            ("Deny", "NotIn", &["warn", "audit"][..]),
            ("Warn", "In", &["warn"]),
            ("Audit", "In", &["audit"]),
        ] {
            let condition =
                json!({ "key": keys::ENFORCEMENT, "operator": operator, "values": values });
            objects.push(binding(name, action, &json!({ "matchExpressions": [condition] })));
        }
    }
    for (name, targets, rule) in [
        ("tenancy-host-ports", WORKLOADS, Rule::HostPort),
        ("tenancy-node-ports", &[Target::Service], Rule::NodePort),
    ] {
        let scope = Scope::in_tenants(requests(targets));
        objects.extend(denying(name, &scope, &cel::program(targets, &[rule])));
    }
    objects
}

fn requests(targets: &[Target]) -> Vec<Value> {
    let kinds = Target::KINDS.iter().filter(|(_, target)| targets.contains(target));
    let request = |(kind, target): &(crate::object::Kind, Target)| {
        // `kubectl debug` adds its container through a subresource.
        let debug = (*target == Target::Pod).then_some("pods/ephemeralcontainers");
        let resources: Vec<_> = [&*kind.plural].into_iter().chain(debug).collect();
        rule(kind.group(), &resources, &["CREATE", "UPDATE"])
    };
    kinds.map(request).collect()
}
