//! `gateways`: the classes of a tenant's own Gateways, and the Gateways that its routes may join.

use std::collections::BTreeSet;

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::cursor::{Cursor, Unreadable};
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, HoldsFor, Rule, Setting, SettingOf, check_size, lists_cel,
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
        /// Let routes set `useDefaultGateways`, and so attach to whichever Gateways are defaults.
        allow_default_gateways since 3: bool,
        /// The values that the tenant's own Gateways may have in `addresses`, compared as written;
        /// by default none.
        allowed_addresses since 3: BTreeSet<GatewayAddress>,
        /// Let the tenant's own Gateways set `defaultScope`, and so take the routes of any
        /// namespace that ask for a default Gateway.
        allow_default_scope since 3: bool,
    }
}

text! {
    /// The name of a GatewayClass.
    pub struct GatewayClass like DNS_NAME checked by dns_subdomain;
    /// A Gateway, or all Gateways of a namespace.
    pub struct Parent checked by parent;
    /// An IP address, a host name, or a name that the Gateway's implementation knows.
    pub struct GatewayAddress checked by address;
}

/// What stands for all default Gateways among the parents. No namespace can have this name.
const DEFAULT_GATEWAYS: &str = "useDefaultGateways";

fn address(text: &str) -> Result<(), Invalid> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b',') {
        invalid!("{text:?} is not one address such as \"192.0.2.10\"; list each one by itself");
    }
    Ok(())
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
        check_size("allowed_addresses", &self.allowed_addresses, decoder);
    }

    /// Also allows every Gateway in `namespaces`.
    pub fn allow_all_in<'a>(&mut self, namespaces: impl Iterator<Item = &'a NamespaceName>) {
        self.allowed_parents.extend(namespaces.map(|name| Parent(format!("{name}/*"))));
    }
}

impl Guardrail for Gateways {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[
        (&CLASS_RULE, |block| Setting::only_if_given(block.allowed_classes.as_ref())),
        (&PARENT_RULE, |block| {
            let defaults = block.allow_default_gateways.then_some(DEFAULT_GATEWAYS);
            Setting::only(block.allowed_parents.iter().map(Parent::as_str).chain(defaults))
        }),
        (&ADDRESS_RULE, |block| Setting::list(&block.allowed_addresses)),
        (&DEFAULT_SCOPE_RULE, |block| Setting::list(block.allow_default_scope.then_some("All"))),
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
    excepted_by: ExceptedBy::Value,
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
    excepted_by: ExceptedBy::Value,
    cel_name: "GatewayParent",
    noun: "parent",
    allowed: &[Phrase::Text("allowed in other namespaces: "), Phrase::ListOrNone],
    remedy: "attach it to an allowed Gateway, or have this one added to gateways.allowed_parents",
};

const OWN_GATEWAYS: Enforced = Enforced::ByDefault {
    policy: "tenancy-own-gateways",
    holds_for: HoldsFor::MembersOrAllWith(&PARENT_RULE),
};

/// Some implementations put these addresses into a Service's `externalIPs`, with their own rights.
pub(super) static ADDRESS_RULE: Rule = Rule {
    id: "gateway-addresses",
    position: 35,
    targets: &[Target::Gateway],
    enforced: OWN_GATEWAYS,
    pattern_annotation: None,
    classes: None,
    values: addresses,
    values_cel: |_| {
        "$spec.?addresses.orValue([]).map(a, a.?value.orValue('')).filter(a, a != '')".into()
    },
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "GatewayAddress",
    noun: "gateway address",
    allowed: &[Phrase::Text("allowed: "), Phrase::ListOrNone],
    remedy: "remove the address, or have it added to gateways.allowed_addresses",
};

pub(super) static DEFAULT_SCOPE_RULE: Rule = Rule {
    id: "gateway-default-scope",
    position: 36,
    targets: &[Target::Gateway],
    enforced: OWN_GATEWAYS,
    pattern_annotation: None,
    classes: None,
    values: |gateway| scope(gateway.spec.get("defaultScope")?),
    values_cel: |_| scope_cel("defaultScope"),
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "DefaultScope",
    noun: "defaultScope",
    allowed: &[Phrase::Text("the Gateway would take the routes of other tenants")],
    remedy: "remove defaultScope, or have gateways.allow_default_scope set",
};

/// An address without a value is one that the implementation chooses.
fn addresses(gateway: &Candidate<'_>) -> Values {
    let entries = gateway.spec.each("addresses")?;
    let mut values = entries.iter().map(|it| Found::text(it.get("value")?)).collect::<Values>()?;
    values.retain(|it| !it.value.is_empty());
    Ok(values)
}

/// The scope of default Gateways in `field`, unless it has none.
fn scope(field: Cursor<'_>) -> Values {
    let scope = Found::text(field)?;
    Ok(if ["", "None"].contains(&scope.value.as_str()) { Vec::new() } else { vec![scope] })
}

fn scope_cel(field: &str) -> String {
    format!("[?$spec.?{field}].filter(s, !(s in ['', 'None']))")
}

/// Whether the route with `spec` attaches to Services, and to nothing else.
pub(super) fn serves_only_the_mesh(spec: &Cursor<'_>) -> Result<bool, Unreadable> {
    let parents = spec.each("parentRefs")?;
    let kinds = parents.iter().map(|it| it.get("kind")?.text()).collect::<Result<Vec<_>, _>>()?;
    Ok(!kinds.is_empty()
        && kinds.iter().all(|kind| *kind == Some("Service"))
        && scope(spec.get(DEFAULT_GATEWAYS)?)?.is_empty())
}

pub(super) fn serves_only_the_mesh_cel() -> String {
    format!(
        "size($spec.?parentRefs.orValue([])) > 0 && \
         $spec.parentRefs.all(p, p.?kind.orValue('') == 'Service') && size({}) == 0",
        scope_cel(DEFAULT_GATEWAYS)
    )
}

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
    for found in scope(candidate.spec.get(DEFAULT_GATEWAYS)?)? {
        let remedy = "name a Gateway in parentRefs, or have gateways.allow_default_gateways set";
        parents.push(Found {
            value: DEFAULT_GATEWAYS.into(),
            remedy: Some(remedy.into()),
            ..found
        });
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
         .map(p, string(p.namespace) + '/' + string(p.?name.orValue(''))) + \
         {}.map(s, '{DEFAULT_GATEWAYS}')",
        scope_cel(DEFAULT_GATEWAYS)
    )
}
