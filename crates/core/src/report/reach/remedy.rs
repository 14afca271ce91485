//! What would open one blocked side of a connection.

use serde::Serialize;
use serde_json::{Value, json};

use super::lookup::Found;
use crate::k8s::Ports;
use crate::keys;
use crate::model::Direction;
use crate::model::layout::{SANDBOX, SELF_SERVICE};
use crate::names::{Cidr, slug, unique_label};
use crate::object::without_nulls;
use crate::render::ISOLATION_NAME;
use crate::traffic::{Endpoint, Passage};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Remedy {
    /// A `block` with these `arguments` in the resource of `tenant`.
    Block {
        tenant: String,
        block: &'static str,
        arguments: Value,
    },
    Advice {
        advice: String,
    },
}

impl Remedy {
    /// What lets the `other` end through the `passage` of the `own` one, on these `ports`.
    pub(super) fn for_side(
        direction: Direction,
        passage: &Passage,
        (own, other): (&Found, &Found),
        ports: &Ports,
    ) -> Option<Self> {
        let site = &own.endpoint.pods()?.site;
        // A block without `ports` would open them all.
        if !ports.is_all() && ports.to_listed().is_empty() {
            return None;
        }
        let is_isolated = passage.policies.iter().any(|it| it == ISOLATION_NAME);
        let Some(tenant) = site.labels.get(keys::TENANT).filter(|_| is_isolated).cloned() else {
            let advice = format!(
                "Add an {} rule for it to a NetworkPolicy in {}.",
                direction.rules(),
                site.name
            );
            return Some(Self::Advice { advice });
        };
        if site.labels.contains_key(keys::RELEASED) {
            let advice = format!("{} has been released. Adopt it, and ask again.", site.name);
            return Some(Self::Advice { advice });
        }
        let argument = |name: &str| format!("{}_{name}", direction.peers());
        let (name, mut arguments) = match &other.endpoint {
            Endpoint::Address(_) if other.is_api_server && direction == Direction::Egress => {
                return Some(Self::Block {
                    tenant,
                    block: "network",
                    arguments: json!({ "api_server": true }),
                });
            }
            Endpoint::Address(address) => {
                let block = Cidr::from(ipnet::IpNet::from(*address));
                (slug(&format!("address {address}")), json!({ argument("cidr"): block }))
            }
            Endpoint::Pods(pods) => {
                let (name, labels) = (&pods.site.name, &pods.site.labels);
                let is_sandbox = labels.get(keys::KIND).is_some_and(|it| it == SANDBOX);
                if is_sandbox || labels.contains_key(keys::RELEASED) {
                    let sort = if is_sandbox { "a sandbox" } else { "released" };
                    let advice =
                        format!("{name} is {sort}, which no `{}` block admits.", direction.block());
                    return Some(Self::Advice { advice });
                }
                let holder = labels.get(keys::TENANT);
                (
                    name.clone(),
                    json!({ argument("tenant"): holder, argument("namespaces"): [name] }),
                )
            }
        };
        // A block cannot name one of the namespaces that owners make.
        let kind = site.labels.get(keys::KIND).filter(|it| *it == SELF_SERVICE);
        arguments["name"] =
            unique_label(&name, &mut own.connections.iter().cloned().collect()).into();
        arguments["namespaces"] = json!([kind.unwrap_or(&site.name)]);
        arguments["pods"] = json!(Some(&own.selector).filter(|it| !it.is_empty()));
        arguments["ports"] = json!(Some(ports.to_listed()).filter(|it| !it.is_empty()));
        Some(Self::Block { tenant, block: direction.block(), arguments: without_nulls(&arguments) })
    }
}
