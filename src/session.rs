//! The configured provider, as its resources share it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tenancy_cluster::connect::Connection;
use tenancy_cluster::store::former_clusters;
use tenancy_cluster::{Cluster, Connector};
use tenancy_core::disclosure::Disclosure;
use tenancy_core::schema::block;
use tenancy_plugin::{Call, Diagnostic, Diagnostics, Value};

use crate::diagnostics::CallError;
use crate::purges::PlannedPurges;

block! {
    /// The arguments of the provider block that are not about the connection.
    pub struct Safeguards {
        /// Go on although this is another cluster than the state was applied to. Set it for one
        /// apply after a cluster is rebuilt: what the new one lacks is then created.
        allow_cluster_change: bool,
        /// Fail a change that would strand a workload, open or cut traffic, loosen or release a namespace,
        /// or delete an object that the provider did not make. By default a plan warns. It never holds up
        /// a removal of access, or a freeze.
        refuse_disruption: bool,
        /// The ids of findings that are meant. They pass `refuse_disruption`, and are not warned of.
        accept: BTreeSet<String>,
        /// Plan without a cluster, as for `tofu test`. A refresh, an apply and a data source then fail.
        offline: bool,
        /// By default `drift` quotes amounts and the provider's own values. With `true` it also quotes
        /// labels, annotations and the text in manifests, even from a sensitive variable. With
        /// `false` it only names fields.
        drift_values: Option<bool>,
    }
}

#[derive(Default)]
pub struct Session {
    /// Stays unset while part of the provider block is not known.
    configured: OnceLock<Configured>,
    pub purges: PlannedPurges,
}

struct Configured {
    connector: Arc<Connector>,
    safeguards: Safeguards,
}

impl Session {
    pub fn configure(&self, connection: Connection, safeguards: Safeguards) {
        self.configured
            .get_or_init(|| Configured { connector: Connector::new(connection), safeguards });
    }

    pub fn is_offline(&self) -> bool {
        self.configured.get().is_some_and(|it| it.safeguards.offline)
    }

    /// The cluster for one call, unless the provider is offline or its block is not known yet.
    pub fn open<'a>(&self, call: &'a Call, timeout: Duration) -> Option<ClusterAccess<'a>> {
        let Configured { connector, safeguards } =
            self.configured.get().filter(|_| !self.is_offline())?;
        let mut cluster = connector.operation(timeout, call.stop());
        cluster.refuses_disruption = safeguards.refuse_disruption;
        cluster.store.warnings.accepted = Arc::new(safeguards.accept.clone());
        Some(ClusterAccess {
            cluster,
            disclosure: Disclosure::from_setting(safeguards.drift_values),
            call,
            allow_cluster_change: safeguards.allow_cluster_change,
        })
    }

    /// As [`Self::open`], for a call that cannot do without the cluster.
    pub fn require<'a>(
        &self,
        call: &'a Call,
        timeout: Duration,
    ) -> Result<ClusterAccess<'a>, Diagnostics> {
        self.open(call, timeout).ok_or_else(|| {
            if self.is_offline() {
                let detail = "This needs the cluster, and the provider block has `offline = true`. \
                              Remove that, or only plan, with -refresh=false if there is a state.";
                return Diagnostic::error("The provider is offline", detail).into();
            }
            let detail = "This needs the cluster now. Apply what the provider block depends on \
                          first, with -target.";
            Diagnostic::error("The provider block is not known yet", detail).into()
        })
    }
}

/// One call's use of the cluster. The warnings that it collects are reported, however the call
/// ends.
pub struct ClusterAccess<'a> {
    pub cluster: Cluster,
    /// Which values `drift` quotes.
    pub disclosure: Disclosure,
    call: &'a Call,
    allow_cluster_change: bool,
}

impl ClusterAccess<'_> {
    /// The cluster's id, once it is clear that `state` may be used with this cluster.
    pub async fn check_cluster_id(&self, state: &Value) -> Result<&str, CallError> {
        let id = self.cluster.client().cluster_id().await?;
        match state.get("cluster_id").as_str() {
            Some(applied_to) if applied_to != id && !self.allow_cluster_change => {
                if former_clusters::includes(&self.cluster.store, applied_to).await? {
                    return Ok(id);
                }
                let detail = format!(
                    "The state was applied to the cluster {applied_to}, but the provider has \
                     reached {id} (these are the UIDs of kube-system). Nothing was changed. Check \
                     the provider block and the KUBE_* variables. If the cluster was rebuilt, run \
                     `tenancy restore --from-cluster {applied_to}`, or set \
                     `allow_cluster_change = true` for one apply."
                );
                Err(Diagnostic::error("This is another cluster", detail).into())
            }
            _ => Ok(id),
        }
    }
}

impl Drop for ClusterAccess<'_> {
    fn drop(&mut self) {
        let warnings = self.cluster.warnings().take().into_iter();
        self.call
            .report(warnings.map(|warning| Diagnostic::warning(warning.title, warning.detail)));
    }
}
