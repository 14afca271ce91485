//! Takes all that is another tenant's out of the report for one tenant.
//!
//! What stays of the others is the names in the tenant's own NetworkPolicies. A message that names one
//! is replaced whole, because it may also have that tenant's amounts or hosts.

use std::collections::BTreeSet;

use super::cluster::ClusterReport;
use super::drift::Drift;
use super::status::{Overview, Readable, TenantStatus};
use crate::diff::foreign::Exposure;
use crate::model::{Spec, Tenant};
use crate::traffic::{Network, Party};

const WITHHELD: &str = "this concerns another tenant, and the platform's report has the details";
const ANOTHER: &str = "of another tenant";

/// The names of the other tenants and of their namespaces.
pub struct Strangers(BTreeSet<String>);

impl Strangers {
    /// All in `network` and among the `tenants` but for those that are the `own`.
    pub fn new(
        network: &Network,
        tenants: impl IntoIterator<Item = String>,
        own: &[String],
    ) -> Self {
        let mut names: BTreeSet<_> = tenants.into_iter().collect();
        let mut kept: BTreeSet<_> = own.iter().cloned().collect();
        for (site, tenant) in network.0.values().filter_map(|it| Some((it, it.tenant()?))) {
            let whose = if own.iter().any(|it| it == tenant) { &mut kept } else { &mut names };
            whose.extend([site.name.clone(), tenant.to_owned()]);
        }
        Self(&names - &kept)
    }

    pub fn are_named_in(&self, text: &str) -> bool {
        text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-')
            .any(|word| self.0.contains(word))
    }

    fn withhold(&self, text: &mut String) {
        if self.are_named_in(text) {
            WITHHELD.clone_into(text);
        }
    }

    fn withhold_cause<T>(&self, part: &mut Readable<T>) {
        if let Err(cause) = part {
            self.withhold(cause);
        }
    }
}

impl ClusterReport {
    /// Confines a report that was read for `tenant` alone.
    pub fn confine_to(&mut self, tenant: &str, strangers: &Strangers) {
        for link in self.links.iter_mut().flatten() {
            match &mut link.party {
                Party::Tenant { name, namespaces } if name != tenant => namespaces.clear(),
                _ => {}
            }
        }
        if let Ok(status) = &mut self.status {
            confine_status(status, tenant, strangers);
        }
        if let Ok(access) = &mut self.access {
            access.cluster_wide.clear();
            for all in access.tenants.values_mut() {
                // A namespace that was just handed over is still in its giver's record.
                all.retain(|it| {
                    !strangers.0.contains(it.binding.namespace.as_deref().unwrap_or_default())
                });
                for it in all {
                    let is_account =
                        it.kind == "ServiceAccount" || it.name.starts_with("system:serviceaccount");
                    if is_account && strangers.are_named_in(&it.name) {
                        ANOTHER.clone_into(&mut it.name);
                    }
                }
            }
        }
        self.violations.iter_mut().flatten().for_each(|it| strangers.withhold(&mut it.message));
        strangers.withhold_cause(&mut self.status);
        strangers.withhold_cause(&mut self.cost);
        strangers.withhold_cause(&mut self.months);
        strangers.withhold_cause(&mut self.links);
        strangers.withhold_cause(&mut self.access);
        strangers.withhold_cause(&mut self.protections);
        strangers.withhold_cause(&mut self.violations);
    }
}

fn confine_status(status: &mut Overview, tenant: &str, strangers: &Strangers) {
    // Each field is named, so that a new one cannot be forgotten here.
    let Overview {
        workspaces,
        tenants,
        install_drift,
        policy_drift,
        unrecorded,
        shared_hosts,
        capacity,
        unfinished,
        retired,
        superseded,
        endings: _,
        released: _,
    } = status;
    workspaces.clear();
    retired.clear();
    unrecorded.bindings.clear();
    (*install_drift, *policy_drift, *capacity) =
        (Drift::default(), Drift::default(), Ok(Vec::new()));
    unfinished.retain(|(id, _)| *id == Tenant::KIND.named(tenant));
    superseded.retain(|id| !strangers.are_named_in(&id.to_string()));
    for own in tenants.iter_mut() {
        confine_tenant(own, strangers);
    }
    let is_own =
        |name: &str| tenants.iter().flat_map(TenantStatus::held).any(|(held, _)| held == name);
    for host in shared_hosts.iter_mut().flatten() {
        host.objects.retain(|id| id.namespace.as_deref().is_some_and(is_own));
    }
    if let Ok(hosts) = shared_hosts {
        hosts.retain(|it| !it.objects.is_empty());
    }
    strangers.withhold_cause(shared_hosts);
}

fn confine_tenant(tenant: &mut TenantStatus, strangers: &Strangers) {
    let held = tenant.held().count();
    for environment in &mut tenant.environments {
        environment.namespaces.retain(|name, _| !strangers.0.contains(name));
        environment.usage = environment.namespaces.values().sum();
    }
    if tenant.held().count() < held {
        tenant.usage = tenant.environments.iter().map(|it| &it.usage).sum();
    }
    for names in [&mut tenant.asleep, &mut tenant.deleted, &mut tenant.queued] {
        names.retain(|it| !strangers.0.contains(it));
    }
    tenant.unchecked.iter_mut().for_each(|it| strangers.withhold(it));
    tenant.drift.withhold(|text| strangers.are_named_in(text), WITHHELD);
    for it in
        tenant.foreign.iter_mut().filter(|it| strangers.are_named_in(&it.exposure.to_string()))
    {
        it.exposure = Exposure::UnnamedTenant;
    }
    for (_, cause) in tenant.unconnected.iter_mut().filter(|(_, it)| strangers.are_named_in(it)) {
        "the other side is missing or closed".clone_into(cause);
    }
}
