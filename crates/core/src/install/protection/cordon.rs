//! Freezes the namespaces that have the label [`keys::CORDONED`].

use super::{IS_CONTROLLER, RUNS_PODS, caller_variables};
use crate::guardrail::cel::literal;
use crate::install::policy::{Scope, denying, has_label, rule};
use crate::install::protection_texts::CORDONED;
use crate::keys;
use crate::object::Object;

pub fn policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    // Operators must be able to remove their finalizers, or a purge never ends.
    program.forbid("!has(namespaceObject.metadata.deletionTimestamp)", &literal(CORDONED));
    // `*/*` has the subresources too, and CONNECT is `exec`, `attach`, `port-forward` and `proxy`.
    let mut everything = rule("*", &["*/*"], &["*"]);
    everything["scope"] = "Namespaced".into();
    let scope = Scope {
        namespaces: has_label(keys::CORDONED),
        except: Some(format!("{IS_CONTROLLER} || {RUNS_PODS}")),
        ..Scope::anywhere(vec![everything])
    };
    denying("tenancy-cordon", &scope, &program)
}
