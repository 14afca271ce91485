//! What protects each of the tenants' namespaces, by its live objects.

use std::collections::{BTreeMap, BTreeSet};

use super::status::Readable;
use crate::error::Result;
use crate::guardrail::{Enforcement, Rules};
use crate::impact::PolicyChange;
use crate::k8s::ResourceQuota;
use crate::model::{Direction, Policy};
use crate::object::{Kind, Object};
use crate::source::{Query, Source};
use crate::time::Timestamp;
use crate::{hibernation, keys};

/// Some namespaces of one tenant that are protected alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protected {
    pub tenant: String,
    pub namespaces: Vec<String>,
    pub by: Protection,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protection {
    /// The level that Pod Security admission enforces.
    pub pod_security: Option<String>,
    pub is_ingress_isolated: bool,
    pub is_egress_isolated: bool,
    pub has_quota: bool,
    /// The guardrails that are on, as `tenancy check` names them.
    pub guardrails: Readable<Vec<(&'static str, Enforcement)>>,
    pub policies: Vec<(String, Enforcement)>,
    /// The names of the exceptions that are in force.
    pub exceptions: Vec<String>,
}

/// The live namespaces of the `only` tenant or of all, each after the name of its tenant. One is read at a time.
pub(super) async fn for_each_namespace(
    source: &dyn Source,
    only: Option<&str>,
    mut visit: impl AsyncFnMut(&str, Object) -> Result<()>,
) -> Result<()> {
    for (tenant, site) in source.network().await?.held_by(only) {
        if let Some(namespace) =
            source.get(&Kind::NAMESPACE.named(&site.name)).await?.filter(|it| !it.is_terminating())
        {
            visit(tenant, namespace).await?;
        }
    }
    Ok(())
}

/// The protections of the `only` tenant, or else of all, in the order of the tenants.
pub async fn protections(
    source: &dyn Source,
    only: Option<&str>,
    now: Timestamp,
) -> Result<Vec<Protected>> {
    let (network, policies) = futures::try_join!(source.network(), PolicyChange::in_force(source))?;
    let mut all = BTreeMap::<_, Vec<Protected>>::new();
    for_each_namespace(source, only, async |tenant, namespace| {
        let name = &namespace.id.name;
        let quotas = source
            .list(&Query::all(&Kind::RESOURCE_QUOTA).labelled(keys::TENANT).within(name))
            .await?;
        let caps = |it: &Object| {
            !hibernation::is_quota(&it.id) && !ResourceQuota::from(it).hard.is_empty()
        };
        let (site, rules) = (&network.0[name], Rules::of_namespace(&namespace));
        let selects = |policy: &&Policy| policy.selector.matches(&site.labels);
        let excepted = rules.iter().flatten().flat_map(|it| it.exceptions.in_force(Some(now)));
        let of_rules = |rules: &Rules| {
            rules.iter().map(|(rule, _)| (rule.id, rules.enforcement_of(rule))).collect()
        };
        let by = Protection {
            pod_security: namespace
                .label(&format!("{}enforce", keys::POD_SECURITY))
                .map(String::from),
            is_ingress_isolated: site.isolates_all_pods(Direction::Ingress),
            is_egress_isolated: site.isolates_all_pods(Direction::Egress),
            has_quota: quotas.iter().any(caps),
            policies: policies
                .iter()
                .filter(selects)
                .map(|it| (it.name.to_string(), it.enforcement))
                .collect(),
            exceptions: excepted
                .map(|it| it.name.clone())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            guardrails: match &rules {
                Ok(rules) => Ok(rules.as_ref().map(of_rules).unwrap_or_default()),
                Err(cause) => Err(cause.to_string()),
            },
        };
        let groups = all.entry(tenant.to_owned()).or_default();
        match groups.iter_mut().find(|it| it.by == by) {
            Some(group) => group.namespaces.push(name.clone()),
            None => groups.push(Protected {
                tenant: tenant.to_owned(),
                namespaces: vec![name.clone()],
                by,
            }),
        }
        Ok(())
    })
    .await?;
    Ok(all.into_values().flatten().collect())
}
