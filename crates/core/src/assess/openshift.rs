//! Warns of what OpenShift does not hold a tenant to.

use crate::error::Result;
use crate::guardrail::Target;
use crate::model::AllowFrom;
use crate::object::{Kind, Object};
use crate::resolve::ResolvedTenant;
use crate::source::Source;

/// Warns of the gaps that concern `tenant`. Each read is made once for all tenants of a run, and no
/// warning names its tenant, so that a plan shows it once.
pub async fn warn_of_gaps(source: &dyn Source, tenant: &ResolvedTenant<'_>) -> Result<()> {
    let mut namespaces = tenant.namespaces.values();
    let admits_all_others = (namespaces.clone().filter_map(|it| it.isolation.ingress.as_ref()))
        .any(|peers| {
            peers.platform_namespaces.is_none() && peers.own_namespaces != AllowFrom::Nothing
        });
    if admits_all_others {
        let binding = source.get(&Kind::CLUSTER_ROLE_BINDING.named("self-provisioners")).await?;
        if binding.as_ref().is_some_and(is_for_everyone) {
            source.warnings().add(
                "Any user of this OpenShift cluster can reach tenants' pods",
                "The ClusterRoleBinding self-provisioners lets every user make a project, and \
                 isolation admits every namespace that is no tenant's. List the platform's own in \
                 the integration config's `network.platform_namespaces`, or take the group \
                 system:authenticated:oauth out of that binding.",
            );
        }
    }

    let has_host_rules = namespaces.any(|namespace| {
        namespace.rules.iter().any(|(rule, _)| rule.targets.contains(&Target::OpenShiftRoute))
    });
    // OpenShift 4.17 is Kubernetes 1.30. Projects tell it from a cluster that has Routes as a CRD.
    if has_host_rules
        && source.features().await?.minor_version == Some(30)
        && source.kind("project.openshift.io/v1", "Project").await?.is_some()
    {
        source.warnings().add(
            "OpenShift 4.17 does not enforce host rules on Routes",
            "Its own API server, which serves Routes, runs no admission policies. Members can give \
             a Route any host, whatever `host_validation_config` says. Upgrade to the latest 4.18 \
             or later, or take `routes/custom-host` out of members' roles.",
        );
    }
    Ok(())
}

fn is_for_everyone(binding: &Object) -> bool {
    binding.subjects().any(|subject| {
        subject["kind"] == "Group"
            && (subject["name"] == "system:authenticated:oauth"
                || subject["name"] == "system:authenticated")
    })
}
