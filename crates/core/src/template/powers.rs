//! Keeps a tenant's parameters from borrowing the platform's reach.
//!
//! The provider applies a template with its own rights, and past the protection policy. So the
//! template is rendered a second time without the tenant's unvalidated values, and they must have
//! brought no power that a member could not have had by themselves.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::boundary::Boundary;
use crate::object::{Kind, Object, elements};

/// The first power that `with` has and `without` lacks, in words.
///
/// In a chart or a Go template, a value with a line break can write whole objects, so with
/// `any_kind` a new kind of object is a power too.
pub fn borrowed(
    boundary: &Boundary<'_>,
    namespace: &str,
    with: &[Value],
    without: &[Value],
    any_kind: bool,
) -> Option<String> {
    let powers = |objects: &[Value]| -> BTreeSet<_> {
        objects.iter().flat_map(|it| powers(boundary, namespace, it, any_kind)).collect()
    };
    powers(with).difference(&powers(without)).next().map(|(what, _)| what.clone())
}

/// Each as what it is, which can be shown, and what it is exactly, which may be secret.
fn powers(
    boundary: &Boundary<'_>,
    namespace: &str,
    body: &Value,
    any_kind: bool,
) -> Vec<(String, String)> {
    let kind = body["kind"].as_str().unwrap_or_default();
    let object = Object::new(Kind::ROLE_BINDING.within(namespace, "any"), body);
    let power = |what: &str, exactly: &dyn std::fmt::Display| {
        (format!("{what} of a {kind}"), exactly.to_string())
    };
    let mut powers = Vec::from_iter(any_kind.then(|| power("the making", &body["apiVersion"])));
    match kind {
        "Role" | "ClusterRole" => {
            powers.extend(elements(&body["rules"]).iter().map(|it| power("the rules", it)));
            powers.extend(body.get("aggregationRule").map(|it| power("the rules", it)));
        }
        "RoleBinding" => {
            // A Role's name can vary, for what it grants is judged where it is made.
            let role = &body["roleRef"];
            let made_here = role["kind"] == "Role";
            powers.push(power("the role", if made_here { &role["kind"] } else { &role["name"] }));
            powers.extend(
                boundary.outsiders(&object).iter().map(|it| power("the outside subjects", it)),
            );
        }
        "ClusterRoleBinding" => {
            powers.push(power("the role", &body["roleRef"]["name"]));
            powers.extend(elements(&body["subjects"]).iter().map(|it| power("the subjects", it)));
        }
        "NetworkPolicy" => {
            let open = boundary.open_peers(&object);
            powers.extend(open.iter().map(|it| power("the outside peers", it)));
        }
        _ => {}
    }
    powers
}
