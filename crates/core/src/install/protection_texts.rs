//! What the protection policy says when it refuses a member's object. The policy and
//! [`crate::admission`] share these words.

use crate::keys;
use crate::model::{AllowFrom, Direction};
use crate::traffic::NetworkGrant;

pub const CORDONED: &str =
    "this namespace is cordoned, so you can only read it; ask the platform to lift that";
pub const OWN_NAME: &str = " is the platform's, as are all that are named tenancy or tenancy-*; \
    ask for a change to the tenant";
pub const OUTSIDE_TENANT: &str = " is outside the tenant; roles can be bound to its listed members, \
    and to service accounts of its namespaces other than sandboxes and previews";
pub const OUTSIDE_ENVIRONMENT: &str = " is outside this environment; roles can be bound to the \
    members that it has, and to service accounts of the namespaces that have the same members";

/// The refusal of a NetworkPolicy in a namespace that admits `allow_from` of its tenant.
pub fn opens_beyond(direction: Direction, allow_from: Option<AllowFrom>) -> String {
    let by_tenant = format!(
        ", or of namespace selectors that require the label {} with the tenant's name",
        keys::TENANT
    );
    let (what, selectors) = match allow_from {
        None | Some(AllowFrom::Tenant) => ("tenant", by_tenant),
        Some(AllowFrom::Environment) => {
            let label = keys::ENVIRONMENT;
            ("environment", format!("{by_tenant}, and the label {label} as this namespace has it"))
        }
        Some(AllowFrom::Namespace | AllowFrom::Nothing) => ("namespace", String::new()),
    };
    format!(
        "this NetworkPolicy opens {} beyond the {what}; give each rule a `{}` of pod \
         selectors{selectors}",
        direction.rules(),
        direction.peers()
    )
}

pub fn listed_advice(direction: Direction) -> String {
    format!(
        ". It may also name what the annotation {} of this namespace lists: a tenant by that \
         label, a namespace by the label {}, or the same cidr",
        NetworkGrant::annotation_of_listed(direction),
        keys::NAMESPACE_NAME
    )
}

pub const GRANTED_ADVICE: &str = ". It may also copy a peer from a NetworkPolicy named tenancy-* in \
    this namespace, for no more pods and ports than that has";

pub fn platform_advice() -> String {
    format!(
        ". For a namespace of the platform, such as the ingress controller's, add this to its \
         selector: matchExpressions: [{{key: {}, operator: DoesNotExist}}]",
        keys::TENANT
    )
}
