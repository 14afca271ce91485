//! Checks and makes the shared install.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use tenancy_core::install::{self, REVISION};
use tenancy_core::keys;
use tenancy_core::object::{Kind, Object, ObjectId, elements};

use crate::api::Query;
use crate::cluster::{Cluster, all};
use crate::drift::Drift;
use crate::error::Result;

/// The install as this release makes it, and what the cluster has of it.
struct Install {
    desired: Vec<Object>,
    live: BTreeMap<ObjectId, Object>,
}

impl Install {
    /// The highest revision of any part, so that an upgrade that was cut short counts as made.
    fn revision(&self) -> u32 {
        self.live.values().filter_map(install::revision_of).max().unwrap_or(REVISION)
    }
}

impl Cluster {
    async fn read_install(&self) -> Result<Install> {
        let desired = install::objects();
        let kinds: BTreeSet<_> = desired.iter().map(|it| &it.id.kind).collect();
        let queries: Vec<_> =
            kinds.iter().map(|it| Query::all(it).labelled(keys::SHARED)).collect();
        let listed = all(queries.iter().map(|query| self.list(query))).await?.into_iter().flatten();
        let mut live: BTreeMap<_, _> = listed.map(|it| (it.id.clone(), it)).collect();
        let missed = desired.iter().filter(|it| !live.contains_key(&it.id));
        let found = all(missed.map(|it| self.get(&it.id)).collect::<Vec<_>>()).await?;
        live.extend(found.into_iter().flatten().map(|it| (it.id.clone(), it)));
        Ok(Install { desired, live })
    }

    /// How the install has been tampered with. Only one of our own revision can be judged.
    pub(crate) async fn install_drift(&self) -> Result<Drift> {
        let install = self.read_install().await?;
        let mut drift = Drift::default();
        match install.revision().cmp(&REVISION) {
            Ordering::Equal => {
                install.desired.iter().for_each(|it| drift.compare(it, install.live.get(&it.id)));
            }
            Ordering::Less => self.notice(
                "The shared install is from an older provider",
                "The next apply that changes anything upgrades it. Until then it is not checked for drift.",
            ),
            Ordering::Greater => self.notice(
                "The shared install is from a newer provider",
                "This provider works with it, but neither checks nor changes it.",
            ),
        }
        Ok(drift)
    }

    /// Makes, mends or upgrades the install, once in the life of this process.
    pub(crate) async fn ensure_installed(&self) -> Result<()> {
        self.begin_writing();
        let install = || self.persist(|| self.install());
        self.link.installed.get_or_try_init(install).await.copied()
    }

    async fn install(&self) -> Result<()> {
        let install = self.read_install().await?;
        if install.revision() > REVISION {
            return Ok(());
        }
        // A conflict starts over, because the other writer may have been a newer provider.
        let stored =
            all(install.desired.iter().map(|it| self.put(it, install.live.get(&it.id)))).await?;
        all(stored
            .iter()
            .filter(|it| it.id.kind == Kind::CRD)
            .map(|it| self.until_established(it)))
        .await?;
        Ok(())
    }

    async fn until_established(&self, crd: &Object) -> Result<()> {
        let is_established = |crd: &Object| {
            let conditions = elements(&crd.body()["status"]["conditions"]);
            conditions.iter().any(|it| it["type"] == "Established" && it["status"] == "True")
        };
        let (mut wait, mut seen) = (self.wait(), Some(crd.clone()));
        while !seen.as_ref().is_some_and(is_established) {
            wait.pause(format!("{} is not established", crd.id)).await?;
            seen = self.get(&crd.id).await?;
        }
        Ok(())
    }
}
