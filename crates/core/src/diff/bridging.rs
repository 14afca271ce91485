//! Keeps traffic flowing while a namespace passes from one tenant to another.
//!
//! Isolation admits a tenant by its label, and the labels change one namespace at a time. So before the
//! first does, each namespace's policy admits what it has admitted and what it is going to.

use super::{Action, Change, LiveObjects, Reason};
use crate::model::Direction;
use crate::object::{Kind, Object, elements};
use crate::ownership::NamespaceOwnership;
use crate::render::{Desired, ISOLATION_NAME};

/// The changes to the isolation of the namespaces that still have a giver's label.
pub(super) fn isolation(
    desired: &Desired,
    ownership: &NamespaceOwnership,
    live: &mut LiveObjects,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for (namespace, _) in ownership.given() {
        let id = Kind::NETWORK_POLICY.within(&namespace.id.name, ISOLATION_NAME);
        let next = desired.limits.iter().find(|it| it.id == id);
        let Some(had) = live.objects.get_mut(&id) else { continue };
        let both = admitting_both(had, next);
        if both["spec"] != had["spec"] {
            let before = std::mem::replace(had, both.clone());
            changes.push(Action::Update { desired: both, live: before }.because(Reason::NotDrift));
        }
    }
    changes
}

/// The `live` policy, with the rules of the `next` one added. In a direction that the `next` does not
/// restrict, it admits everyone.
fn admitting_both(live: &Object, next: Option<&Object>) -> Object {
    let mut both = live.clone();
    for direction in Direction::BOTH {
        let restricts = |it: &&Object| {
            elements(&it["spec"]["policyTypes"]).contains(&direction.policy_type().into())
        };
        if !restricts(&live) {
            continue;
        }
        let everyone = [serde_json::json!({})];
        let more = next
            .filter(restricts)
            .map_or(&everyone[..], |it| elements(&it["spec"][direction.rules()]));
        let had = elements(&live["spec"][direction.rules()]);
        let rules: Vec<_> =
            had.iter().chain(more.iter().filter(|it| !had.contains(it))).cloned().collect();
        if rules != had {
            both.set(&["spec", direction.rules()], rules);
        }
    }
    both
}
