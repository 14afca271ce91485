//! `network.deny_host_ports`: pods may not listen on their node's addresses.

use crate::guardrail::candidate::{CONTAINERS, Candidate, Found, Values};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf};
use crate::guardrail::target::Target;
use crate::schema::block;

block! {
    /// The switch against host ports.
    pub struct HostPorts {
        /// Refuse `hostPort` and `hostNetwork`, whatever `enforcement` is. A tenant cannot turn
        /// this off if the integration config turns it on.
        deny_host_ports: bool,
    }
}

impl Guardrail for HostPorts {
    const RULES: &[(&Rule, SettingOf<Self>)] =
        &[(&RULE, |block| Setting::switch(block.deny_host_ports))];
}

static RULE: Rule = Rule {
    id: "deny-host-ports",
    position: 8,
    targets: &[Target::Workload],
    enforced: Enforced::Always { policy: "tenancy-host-ports" },
    pattern_annotation: None,
    classes: None,
    values,
    values_cel,
    admits: |_, _| false,
    admits_cel: || "false".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "HostPort",
    noun: "host port",
    allowed: &[Phrase::Text("only ports on the pod's own network are allowed")],
    remedy: "remove hostPort and hostNetwork, and use a Service",
};

fn values(workload: &Candidate<'_>) -> Values {
    let host_network = workload.spec.get("hostNetwork")?;
    if host_network.is_true()? {
        return Ok(vec![Found::new("hostNetwork", host_network)]);
    }
    let mut ports = Vec::new();
    for container in workload.containers()? {
        for port in container.each("ports")? {
            let place = port.get("hostPort")?;
            let number = place.number()?.filter(|number| *number != 0);
            ports.extend(number.map(|number| Found::new(number.to_string(), place)));
        }
    }
    Ok(ports)
}

/// CEL in Kubernetes 1.30 cannot flatten a list, so each container's ports are joined with commas,
/// and all are split again.
fn values_cel(_: Target) -> String {
    format!(
        "$spec.?hostNetwork.orValue(false) ? ['hostNetwork'] : \
         {CONTAINERS}.map(c, c.?ports.orValue([])\
         .filter(p, p.?hostPort.orValue(0) != 0).map(p, string(p.hostPort)).join(','))\
         .join(',').split(',').filter(p, p != '')"
    )
}
