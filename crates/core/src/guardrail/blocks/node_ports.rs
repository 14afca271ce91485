//! `network.deny_node_ports`: Services may not be of the type `NodePort`.

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf};
use crate::guardrail::target::Target;
use crate::schema::block;

block! {
    /// The switch against node ports.
    pub struct NodePorts {
        /// Refuse Services of type `NodePort`, whatever `enforcement` is. A tenant cannot turn this
        /// off if the integration config turns it on.
        deny_node_ports: bool,
    }
}

impl Guardrail for NodePorts {
    const RULES: &[(&Rule, SettingOf<Self>)] =
        &[(&RULE, |block| Setting::switch(block.deny_node_ports))];
}

static RULE: Rule = Rule {
    id: "deny-node-ports",
    position: 9,
    targets: &[Target::Service],
    enforced: Enforced::Always { policy: "tenancy-node-ports" },
    pattern_annotation: None,
    classes: None,
    values,
    values_cel: |_| "[$spec.?type.orValue('')].filter(t, t == 'NodePort')".into(),
    admits: |_, _| false,
    admits_cel: || "false".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "NodePort",
    noun: "service type",
    allowed: &[Phrase::Text("allowed: ClusterIP, LoadBalancer and ExternalName")],
    remedy: "use a Service of type ClusterIP or LoadBalancer",
};

fn values(service: &Candidate<'_>) -> Values {
    let service_type = Found::text(service.spec.get("type")?)?;
    Ok(Vec::from_iter((service_type.value == "NodePort").then_some(service_type)))
}
