//! Writes and deletes records.

use tenancy_core::model::{IntegrationConfig, Spec, Workspace};
use tenancy_core::object::ObjectId;
use tenancy_core::record::Record;

use super::{Store, reconciler, secrets};
use crate::error::{Error, Result};

/// A record that is being changed, and what the cluster has of it. A write conflicts with any
/// other, and whoever changes objects by the record must hold its lock too.
pub(crate) struct RecordEdit {
    pub record: Record,
    stored: Option<Record>,
}

impl RecordEdit {
    /// The record `id`, or a new one if there is none.
    pub async fn open(store: &Store, id: &ObjectId) -> Result<Self> {
        Ok(match store.fresh().record(id).await? {
            Some(stored) => Self::from_stored(stored),
            None => Self { record: Record::new(id.clone()), stored: None },
        })
    }

    pub fn from_stored(stored: Record) -> Self {
        Self { record: stored.clone(), stored: Some(stored) }
    }

    /// The record as the cluster has it.
    pub fn stored(&self) -> Option<&Record> {
        self.stored.as_ref()
    }

    /// Writes the record, unless nothing in it has changed.
    pub async fn save(&mut self, store: &Store) -> Result<()> {
        let record = &self.record;
        let is_same =
            |stored: &Record| stored.stored() == record.stored() && stored.status == record.status;
        if self.stored().is_some_and(is_same) {
            return Ok(());
        }
        let mut written = self.write_beside_tenants(store).await?;
        let record = &self.record;
        store.install.reconciler.note(self.stored(), Some(&written));
        if self.stored().is_some_and(|stored| stored.status.secret != record.status.secret) {
            secrets::delete(&store.client, record.id(), record.status.secret.as_deref()).await?;
        }
        written.secrets = std::mem::take(&mut self.record.secrets);
        *self = Self::from_stored(written);
        Ok(())
    }

    /// Deletes the record, unless someone has changed it since it was read, and then its Secrets.
    pub async fn delete(self, store: &Store) -> Result<()> {
        let Some(stored) = self.stored else { return Ok(()) };
        // Reconcile serves tenants for as long as their config does, even if that is retired.
        if stored.id().kind == IntegrationConfig::KIND {
            Box::pin(reconciler::remove(store)).await?;
        }
        store.client.delete_unchanged(stored.stored()).await?;
        store.install.reconciler.note(Some(&stored), None);
        if stored.status.secret.is_some() {
            secrets::delete(&store.client, stored.id(), None).await?;
        }
        Ok(())
    }

    /// Tenants write their allocations to a workspace's record all the time, and that is no conflict.
    async fn write_beside_tenants(&mut self, store: &Store) -> Result<Record> {
        loop {
            let result = self.write(store).await;
            let is_workspace = self.record.id().kind == Workspace::KIND;
            if !is_workspace || !result.as_ref().is_err_and(Error::is_conflict) {
                return result;
            }
            let live = store.fresh().record(self.record.id()).await?;
            let both = self.stored().zip(live.as_ref());
            let Some(rebased) = both.and_then(|(read, live)| self.record.rebased(read, live))
            else {
                return result;
            };
            *self = Self { record: rebased, stored: live };
        }
    }

    async fn write(&self, store: &Store) -> Result<Record> {
        let object = self.record.to_object();
        let written = match self.stored {
            Some(_) => store.client.replace(&object).await,
            None if store.install.is_recent() => store.client.create_early(&object).await,
            None => store.client.create(&object).await,
        };
        match written {
            Ok(written) => Ok(written.try_into()?),
            // If the reply to this very write was lost, its retry conflicts with it.
            Err(error) if error.is_conflict() => {
                let is_ours = |live: &Record| {
                    live.status == self.record.status && live.stored()["spec"] == object["spec"]
                };
                store.fresh().record(&object.id).await?.filter(is_ours).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }
}
