//! Keeps CronJobs from making Jobs in a namespace that sleeps, where those would pile up.
//!
//! A quota on Jobs would also refuse those of people and of templates, and a GitOps tool would undo
//! `suspend`. At the wake, each CronJob makes up for its last run, as after any outage.

use super::policy::{Scope, denying, has_label, rule};
use super::protection::IS_CONTROLLER;
use crate::guardrail::cel::{Program, literal};
use crate::keys;
use crate::object::{Kind, Object};

pub(super) fn objects() -> [Object; 2] {
    let holds = format!(
        "!({IS_CONTROLLER}) || \
         !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'CronJob')"
    );
    let message = literal("this namespace is asleep, so the CronJob runs once it wakes");
    let program = Program { variables: Vec::new(), validations: vec![(holds, message)] };
    let requests = vec![rule(Kind::JOB.group(), &[&Kind::JOB.plural], &["CREATE"])];
    let scope = Scope { namespaces: has_label(keys::ASLEEP), ..Scope::anywhere(requests) };
    denying("tenancy-sleep", &scope, &program)
}
