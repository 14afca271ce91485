//! What is worth knowing of a tenant's changes, though it harms nothing that runs.

use std::collections::BTreeSet;

use super::access::is_of_others;
use super::{Effect, Finding, connections, quota};
use crate::assess::Assessment;
use crate::diff::{Action, ChangeSet, Observation, Stage};
use crate::error::Result;
use crate::guardrail::Rules;
use crate::model::{Policy, Role, Spec, Subject, TemplateBlock, Tenant};
use crate::object::{Kind, Object, ObjectId};
use crate::policy::RULE_PREFIX;
use crate::rbac::{LADDER, RoleRef, cluster_role_in, subjects_of};
use crate::record::Record;
use crate::resolve::{Grantee, ResolvedTenant};
use crate::source::Source;
use crate::tasks::all;
use crate::{keys, words};

/// The shares that are too small, the older bindings that still count, and the names that match nothing.
pub async fn advice(source: &dyn Source, assessment: &Assessment<'_>) -> Result<Vec<Finding>> {
    let Assessment { tenant, observed, changes, .. } = assessment;
    let mut findings = quota::tight_quotas(tenant, observed, changes);
    findings.extend(beyond_role(tenant, observed, changes));
    findings.extend(Box::pin(connections::findings(source, assessment)).await?);
    connections::warn_of_whole_api_server(source, tenant).await?;
    let look = async |id: ObjectId| {
        let is_missing = if [Tenant::KIND, Policy::KIND].contains(&id.kind) {
            source.record(&id).await.map(|it| it.is_none())
        } else {
            source.get_any(&id).await.map(|it| it.is_none())
        };
        match is_missing {
            Ok(true) => Ok(Some(Finding::about(Effect::Unmatched, &id, "name", "there is none"))),
            Err(error) if error.code().is_some_and(|code| code != 403) => Err(error),
            _ => Ok(None),
        }
    };
    let looks: Vec<_> = newly_named(tenant, observed, changes).into_iter().map(look).collect();
    findings.extend(all(looks).await?.into_iter().flatten());
    Ok(findings)
}

/// Each `template` block that the `stored` record lacks, and whose selector picks no namespace.
pub fn unmatched_selectors(
    tenant: &Tenant,
    stored: Option<&Record>,
    resolved: &ResolvedTenant<'_>,
) -> Vec<Finding> {
    let before =
        stored.and_then(|it| it.spec::<Tenant>().ok()).map(|it| it.template).unwrap_or_default();
    let is_unmatched = |block: &&TemplateBlock| {
        !block.selector.is_empty()
            && !before.iter().any(|it| it.name == block.name && it.selector == block.selector)
            && !resolved.namespaces.values().any(|it| block.selector.matches(&it.metadata.labels))
    };
    let detail = "its `selector` picks none of the tenant's namespaces, so it has no effect";
    let blocks = tenant.template.iter().filter(is_unmatched);
    blocks
        .map(|it| Finding::about(Effect::Unmatched, &it.template_id(), "selector", detail))
        .collect()
}

/// Each binding of others that gives someone who becomes a member more than their role does.
fn beyond_role(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
) -> Vec<Finding> {
    let mut joining = BTreeSet::new();
    for action in changes.stage(Stage::Access).map(|change| &change.action) {
        let Some(desired) = action.desired() else { continue };
        let before = observed.objects.get(&desired.id).map(subjects_of).unwrap_or_default();
        joining.extend(
            (&subjects_of(desired) - &before).into_iter().map(|it| (&desired.id.namespace, it)),
        );
    }
    let is_revoked =
        |binding: &Object| changes.stage(Stage::Revoke).any(|it| *it.action.id() == binding.id);
    let finding = |binding: &Object| {
        let grants = &tenant.namespaces.get(binding.id.namespace.as_deref()?)?.grants;
        let role = RoleRef::of_binding(binding)?;
        let name = role.name();
        let gets_more = |subject: &Subject| {
            let mut own = grants.iter().filter(|grant| grant.subjects.contains(subject));
            // What another role than Kubernetes' own grants is not known, but an owner may bind roles anyway.
            let is_covered = own.any(|it| {
                it.role.includes(&role)
                    || (role.rank().is_none() && it.grantee == Grantee::Members(Role::Owner))
            });
            !is_covered && joining.contains(&(&binding.id.namespace, subject.clone()))
        };
        let members = words::list(subjects_of(binding).into_iter().filter(gets_more));
        let detail = format!("it gives {name} to {members}, beyond their role in the tenant");
        (!members.is_empty() && !is_revoked(binding))
            .then(|| Finding::about(Effect::OldObject, &binding.id, "role", detail))
    };
    let bindings =
        observed.objects.values().filter(|it| it.id.kind == Kind::ROLE_BINDING && is_of_others(it));
    bindings.filter_map(finding).collect()
}

/// The ClusterRoles that the `changes` bind, and the classes, policies and tenants that they list for the first time.
fn newly_named(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
) -> BTreeSet<ObjectId> {
    let created = changes.stage(Stage::Access).filter_map(|change| match &change.action {
        Action::Create(binding) if binding.id.kind == Kind::ROLE_BINDING => {
            cluster_role_in(&binding["roleRef"])
        }
        _ => None,
    });
    let roles = created.filter(|name| !LADDER.contains(name) && !name.starts_with("tenancy"));
    let mut names: BTreeSet<_> = roles.map(|name| Kind::CLUSTER_ROLE.named(name)).collect();

    let named_by = |rules: &Rules| -> BTreeSet<ObjectId> {
        let lists = rules
            .iter()
            .filter_map(|(rule, setting)| Some((rule.classes.as_ref()?, &setting.list)));
        let policies = rules.exceptions.0.iter().filter_map(|it| it.rule.strip_prefix(RULE_PREFIX));
        lists
            .flat_map(|(kind, list)| {
                list.iter().filter(|it| !it.is_empty()).map(|it| kind.named(it))
            })
            .chain(policies.map(|name| Policy::KIND.named(name)))
            .collect()
    };
    let live = observed.ownership.live_held().filter_map(|it| Rules::of_namespace(it).ok()?);
    let before: BTreeSet<_> = live.flat_map(|rules| named_by(&rules)).collect();
    let after = tenant.namespaces.values().flat_map(|settings| named_by(&settings.rules));
    names.extend(after.filter(|id| !before.contains(id)));
    let tenants = |namespace: &Object| -> Vec<ObjectId> {
        let lists = [keys::INGRESS_PEERS, keys::EGRESS_PEERS].map(|key| namespace.annotation(key));
        let entries = lists.into_iter().flatten().flat_map(|list| list.split(','));
        entries.filter_map(|it| Some(Tenant::KIND.named(it.strip_prefix("tenant:")?))).collect()
    };
    let known: BTreeSet<_> = observed.ownership.live_held().flat_map(tenants).collect();
    let namespaces = changes.stage(Stage::Namespaces).filter_map(|change| change.action.desired());
    names.extend(
        namespaces.flat_map(tenants).filter(|id| !known.contains(id) && id.name != *tenant.name),
    );
    // A template may bring the object along.
    for change in changes.stage(Stage::Templates) {
        names.remove(change.action.id());
    }
    names
}
