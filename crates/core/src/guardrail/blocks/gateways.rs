//! `gateways`: the classes of a tenant's own Gateways, and the Gateways that its routes may join.

use std::collections::BTreeSet;

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{
    Enforced, Guardrail, Rule, Setting, SettingOf, check_size, lists_cel,
};
use crate::guardrail::target::Target;
use crate::names::{NamespaceName, dns_subdomain};
use crate::object::Kind;
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, text};

block! {
    /// What a tenant may do with the Gateway API.
    pub struct Gateways checked by Gateways::check {
        /// The GatewayClasses that the tenant's own Gateways may have, which members may `get`.
        /// With an empty list, it can make no Gateway. Without a list, every class is allowed and
        /// members may list them all.
        allowed_classes: Option<BTreeSet<GatewayClass>>,
        /// The Gateways that routes and ListenerSets may attach to, as `namespace/name` or
        /// `namespace/*`. Those in the tenant's listed namespaces are always allowed.
        allowed_parents: BTreeSet<Parent>,
    }
}

text! {
    /// The name of a GatewayClass.
    pub struct GatewayClass checked by dns_subdomain;
    /// A Gateway, or all Gateways of a namespace.
    pub struct Parent checked by parent;
}

fn parent(text: &str) -> Result<(), Invalid> {
    let Some((namespace, name)) = text.split_once('/') else {
        invalid!("{text:?} lacks a namespace; write it as \"platform/edge\" or \"platform/*\"");
    };
    namespace.parse::<NamespaceName>()?;
    if name == "*" { Ok(()) } else { dns_subdomain(name) }
}

impl Gateways {
    fn check(&self, decoder: &mut Decoder) {
        if let Some(classes) = &self.allowed_classes {
            check_size("allowed_classes", classes, decoder);
        }
        check_size("allowed_parents", &self.allowed_parents, decoder);
    }

    /// Also allows every Gateway in `namespaces`.
    pub fn allow_all_in<'a>(&mut self, namespaces: impl Iterator<Item = &'a NamespaceName>) {
        self.allowed_parents.extend(namespaces.map(|name| Parent(format!("{name}/*"))));
    }
}

impl Guardrail for Gateways {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[
        (&CLASS_RULE, |block| Setting::only_if_given(block.allowed_classes.as_ref())),
        (&PARENT_RULE, |block| Setting::only(&block.allowed_parents)),
    ];
}

static CLASS_RULE: Rule = Rule {
    id: "gateway-classes",
    position: 15,
    targets: &[Target::Gateway],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: Some(Kind::GATEWAY_CLASS),
    values: class,
    values_cel: |_| {
        "request.kind.kind == 'Gateway' ? [$spec.?gatewayClassName.orValue('')] : []".into()
    },
    admits: Setting::lists,
    admits_cel: lists_cel,
    cel_name: "GatewayClass",
    noun: "gateway class",
    allowed: &[Phrase::Text("allowed: "), Phrase::ListOrNone],
    remedy: "set gatewayClassName to an allowed class, or attach a route to an allowed Gateway",
};

/// Every `gateways` block sets this one.
static PARENT_RULE: Rule = Rule {
    id: "gateway-parents",
    position: 16,
    targets: &[Target::GatewayRoute, Target::PortRoute, Target::Gateway],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: parents,
    values_cel: parents_cel,
    admits: |setting, parent| {
        let namespace = parent.split('/').next().unwrap_or_default();
        setting.lists(parent) || setting.lists(&format!("{namespace}/*"))
    },
    admits_cel: || "v in $list || v.split('/')[0] + '/*' in $list".into(),
    cel_name: "GatewayParent",
    noun: "parent",
    allowed: &[Phrase::Text("allowed in other namespaces: "), Phrase::ListOrNone],
    remedy: "attach it to an allowed Gateway, or have this one added to gateways.allowed_parents",
};

fn class(gateway: &Candidate<'_>) -> Values {
    if gateway.kind.kind != Kind::GATEWAY {
        return Ok(Vec::new());
    }
    Ok(vec![Found::text(gateway.spec.get("gatewayClassName")?)?])
}

/// The parents in other namespaces. A Service there does not count: in a mesh, such a route steers
/// only the requests that come from the route's own namespace.
fn parents(candidate: &Candidate<'_>) -> Values {
    let references = match candidate.kind.target {
        Target::Gateway => vec![candidate.spec.get("parentRef")?],
        _ => candidate.spec.each("parentRefs")?,
    };
    let mut parents = Vec::new();
    for reference in references {
        let text = |field| Ok(reference.get(field)?.text()?.unwrap_or_default());
        let namespace = text("namespace")?;
        if !["", candidate.namespace].contains(&namespace) && text("kind")? != "Service" {
            parents.push(Found::new(format!("{namespace}/{}", text("name")?), reference));
        }
    }
    Ok(parents)
}

fn parents_cel(target: Target) -> String {
    let references = match target {
        Target::Gateway => "[?$spec.?parentRef]",
        _ => "$spec.?parentRefs.orValue([])",
    };
    format!(
        "{references}.filter(p, !(p.?namespace.orValue('') in ['', string(request.namespace)]) && \
         p.?kind.orValue('') != 'Service')\
         .map(p, string(p.namespace) + '/' + string(p.?name.orValue('')))"
    )
}
