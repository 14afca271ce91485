//! What a tenant keeps in Terraform's private state.
//!
//! The right to purge a namespace is kept here, and not in the tenant's record. So to edit the
//! Tenant object with kubectl can neither turn purging on nor add a namespace to a purge.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::keys;
use crate::model::{SelfService, Spec, Tenant};
use crate::names::{NamespaceName, TenantName};
use crate::object::{Object, ObjectId};
use crate::record::{HeldNamespace, Phase, Record, Status};
use crate::refusal::{Outcome, Refusal};

/// The namespaces that the last apply or import found, and what it said a destroy may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrivateState {
    pub tenant: TenantName,
    /// The UID of each namespace. No other is ever purged.
    #[serde(default)]
    pub namespaces: BTreeMap<NamespaceName, String>,
    /// The namespaces that an owner made.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub self_served: BTreeSet<NamespaceName>,
    /// The namespaces that owners had made at the last refresh. Only this is set by a refresh, and it
    /// gives no right.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub seen_at_refresh: BTreeSet<NamespaceName>,
    #[serde(default)]
    pub purge_on_delete: bool,
    #[serde(default)]
    pub only_if_empty: bool,
    #[serde(default)]
    pub protected: bool,
}

impl PrivateState {
    /// One that lists nothing, and so allows no purge.
    pub fn empty(tenant: TenantName) -> Self {
        Self {
            tenant,
            namespaces: BTreeMap::new(),
            self_served: BTreeSet::new(),
            seen_at_refresh: BTreeSet::new(),
            purge_on_delete: false,
            only_if_empty: false,
            protected: false,
        }
    }

    /// The private state after an apply of `tenant` that has left its record with `status`.
    pub fn new(tenant: &Tenant, status: &Status) -> Self {
        let handed_over = tenant.hand_overs();
        let in_use = (status.namespaces.iter())
            .filter(|(name, held)| held.queued.is_none() && !handed_over.contains_key(*name));
        let self_served = status.namespaces.iter().filter(|(_, held)| held.self_served);
        Self {
            tenant: tenant.name.clone(),
            namespaces: in_use
                .filter_map(|(name, held)| Some((name.clone(), held.uid.clone()?)))
                .collect(),
            self_served: self_served.map(|(name, _)| name.clone()).collect(),
            seen_at_refresh: BTreeSet::new(),
            purge_on_delete: tenant.namespaces.on_delete_purge_namespaces,
            only_if_empty: tenant.namespaces.purge_only_if_empty,
            protected: tenant.deletion_protection,
        }
    }

    /// Takes each setting from `tenant` where that is the more careful one. The arguments in the
    /// state can differ from the private state after an edit of the record, and after an apply
    /// that stored the record but never returned.
    pub fn no_looser_than(mut self, tenant: &Tenant) -> Self {
        self.purge_on_delete &= tenant.namespaces.on_delete_purge_namespaces;
        self.only_if_empty |= tenant.namespaces.purge_only_if_empty;
        self.protected |= tenant.deletion_protection;
        let handed_over = tenant.hand_overs();
        self.namespaces.retain(|name, _| !handed_over.contains_key(name));
        self
    }

    /// As [`Self::no_looser_than`], for the live `record`. A state can be older than that, and with
    /// `-refresh=false` nothing has brought it up to date. It works on an invalid record too.
    pub fn no_looser_than_record(mut self, record: &Record) -> Self {
        let document = record.document::<Tenant>();
        self.purge_on_delete &= document["namespaces"]["on_delete_purge_namespaces"] == true;
        self.only_if_empty |= document["namespaces"]["purge_only_if_empty"] == true;
        self.protected |= document["deletion_protection"] == true;
        self
    }

    /// Refuses if the tenant must not be destroyed.
    pub fn check_unprotected(&self) -> Outcome {
        if self.protected { Err(Refusal::Protected(self.record_id()).into()) } else { Ok(()) }
    }

    pub fn record_id(&self) -> ObjectId {
        Tenant::KIND.named(&self.tenant)
    }

    /// Whether `namespace` is the very one that is listed here, and has not been released since.
    pub fn lists(&self, namespace: &Object) -> bool {
        let uid = self.namespaces.get(namespace.id.name.as_str());
        namespace.label(keys::RELEASED).is_none() && uid.is_some_and(|uid| uid == namespace.uid())
    }

    /// Whether `status` can be the one that this state's last apply has left, or a later one. If
    /// not, the record was lost or comes from a backup.
    pub fn is_continued_by(&self, status: &Status) -> bool {
        let has = |(name, uid): (&NamespaceName, &String)| {
            status.namespaces.get(name).is_some_and(|held| held.uid.as_ref() == Some(uid))
        };
        // One that an owner made leaves the record whenever it is deleted.
        let mut listed =
            self.namespaces.iter().filter(|(name, _)| !self.self_served.contains(*name));
        status.phase != Phase::Creating && listed.all(has)
    }

    /// This state without the previews of `tenant`. They come and go between applies, which is no
    /// drift.
    pub fn without_previews(&self, tenant: &Tenant) -> Self {
        let mut state = self.clone();
        if tenant.namespaces.self_service.as_ref().is_some_and(SelfService::makes_previews) {
            let previews = std::mem::take(&mut state.self_served);
            state.namespaces.retain(|name, _| !previews.contains(name));
        }
        state
    }

    /// Puts back into a record's `status` the namespaces that it has lost.
    pub fn restore(&self, status: &mut Status) {
        for (name, uid) in &self.namespaces {
            status.namespaces.entry(name.clone()).or_insert_with(|| HeldNamespace {
                uid: Some(uid.clone()),
                self_served: self.self_served.contains(name),
                ..HeldNamespace::default()
            });
        }
    }

    /// The status of a record that knows only these namespaces.
    pub fn to_status(&self) -> Status {
        let mut status = Status::default();
        self.restore(&mut status);
        status
    }
}

/// A tenant as Terraform's state has it.
#[derive(Clone, Debug)]
pub struct Prior {
    pub tenant: Tenant,
    pub private_state: PrivateState,
}

impl Prior {
    /// What a destroy may do: only what both the arguments and the private state allow.
    pub fn for_destroy(&self) -> PrivateState {
        self.private_state.clone().no_looser_than(&self.tenant)
    }
}
