//! The live objects that break a rule of their namespace, and so could not be created again.

use super::protection::for_each_namespace;
use crate::admission::{Admission, NamespaceState, PROTECTION};
use crate::assess::defaults;
use crate::error::Result;
use crate::guardrail::blocks::volumes::before_binding;
use crate::guardrail::{Enforcement, JudgedKind, Rules, Target};
use crate::impact::{PolicyChange, workloads_in};
use crate::object::{Kind, ObjectId};
use crate::policy::{Place, Policies};
use crate::source::{Query, Source};
use crate::time::Timestamp;

/// One object and one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub tenant: String,
    pub object: ObjectId,
    /// As `tenancy check` names it.
    pub rule: String,
    /// None if the rule could not be judged.
    pub enforcement: Option<Enforcement>,
    pub message: String,
}

/// The violations in the `only` tenant, or else in all, among the kinds that guardrails judge.
pub async fn violations(
    source: &dyn Source,
    only: Option<&str>,
    now: Timestamp,
) -> Result<Vec<Violation>> {
    let (policies, defaults) = futures::try_join!(
        PolicyChange::in_force(source),
        defaults::cluster_defaults(source, now)
    )?;
    let mut kinds = Vec::new();
    for JudgedKind { kind, target, .. } in
        JudgedKind::ALL.iter().filter(|it| it.target != Target::Workload)
    {
        kinds.extend(if target.is_custom() {
            source.served_kind(kind).await?
        } else {
            Some(kind.clone())
        });
    }
    let mut found = Vec::new();
    for_each_namespace(source, only, async |tenant, namespace| {
        let name = &namespace.id.name;
        let mut objects = workloads_in(source, name).await?;
        for kind in &kinds {
            let listed =
                source.list(&Query::all(kind).within(name).without_managed_fields()).await?;
            objects.extend(listed.into_iter().map(before_binding));
        }
        if objects.is_empty() {
            return Ok(());
        }
        let mut add = |object: &ObjectId, rule: String, enforcement, message| {
            let is_told = |it: &Violation| it.object == *object && it.rule == rule;
            // The protection policy is about who writes, and these have been written.
            if rule != PROTECTION
                && !found
                    .iter()
                    .rev()
                    .take_while(|it: &&Violation| it.object == *object)
                    .any(is_told)
            {
                found.push(Violation {
                    tenant: tenant.to_owned(),
                    object: object.clone(),
                    rule,
                    enforcement,
                    message,
                });
            }
        };
        let rules = match Rules::of_namespace(&namespace) {
            Ok(rules) => rules,
            Err(cause) => {
                add(&namespace.id, "guardrails".into(), None, cause.to_string());
                None
            }
        };
        let ranges = source.list(&Query::all(&Kind::LIMIT_RANGE).within(name)).await?;
        let admission = Admission {
            rules: rules.as_ref(),
            policies: &Policies::new(policies.clone(), [namespace.clone()]),
            defaults: &defaults,
            place: Place { tenant, environment: None, namespace: Some(name) },
            namespace: Some(&NamespaceState::new(namespace.clone(), &ranges)),
        };
        for object in &objects {
            // What the API server has stored is readable.
            let (verdict, _) = admission.judge(object.body()).unwrap_or_default();
            for it in verdict.violations {
                add(&object.id, it.rule, Some(it.enforcement), it.message);
            }
            for it in verdict.not_judged {
                add(&object.id, it.rule, None, it.cause);
            }
        }
        Ok(())
    })
    .await?;
    Ok(found)
}
