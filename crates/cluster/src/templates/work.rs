//! Writes one templated object, or lets go of it.

use tenancy_core::keys;
use tenancy_core::object::{Object, elements};
use tenancy_core::template::{self, Change, Made};

use crate::cluster::Cluster;
use crate::error::{Error, Failure, Result};

/// One object that is missing or changed.
pub struct Work {
    pub made: Made,
    pub live: Option<Object>,
    pub changes: Vec<Change>,
    /// The immutable field for whose sake it is deleted first.
    pub replace_for: Option<String>,
}

impl Work {
    pub async fn run(&self, cluster: &Cluster) -> Result<()> {
        let Self { made, live, changes, replace_for } = self;
        let written = async {
            match live {
                // It was kept in step until now, and from here on is the tenant's.
                Some(live) if !made.sync => return unmark(cluster, live).await,
                Some(live) if replace_for.is_some() => cluster.delete_and_wait(live).await?,
                Some(live) => {
                    let mended = template::mended(made, live, changes);
                    let stored = if let Some(mended) = mended {
                        cluster.replace(&mended).await?
                    } else {
                        live.clone()
                    };
                    forget_own_update(cluster, &stored).await?;
                }
                None => {}
            }
            cluster.apply(&made.object, live.is_some()).await
        };
        written.await.map_err(|error| match error {
            // The API server quotes the values that it refuses.
            Error::Request { action, failure: Failure::Status { code, reason, message } }
                if made.sensitive && !message.contains(" cannot ") =>
            {
                let message = "the reason is withheld, for it can quote a sensitive value".into();
                Error::Request { action, failure: Failure::Status { code, reason, message } }
            }
            error => error,
        })
    }
}

/// A plain update of ours would go on owning its fields, so that no apply could remove them.
async fn forget_own_update(cluster: &Cluster, object: &Object) -> Result<()> {
    let managers = elements(&object.body()["metadata"]["managedFields"]);
    let mut others: Vec<_> = managers
        .iter()
        .filter(|it| it["manager"] != keys::MANAGER || it["operation"] != "Update")
        .cloned()
        .collect();
    if others.len() < managers.len() {
        // An empty list would mean "as they are".
        others.extend(others.is_empty().then(|| serde_json::json!({})));
        let mut object = object.clone();
        object.set(&["metadata", "managedFields"], others);
        cluster.replace(&object).await?;
    }
    Ok(())
}

async fn unmark(cluster: &Cluster, object: &Object) -> Result<()> {
    let mut unmarked = object.clone();
    for key in [keys::PROTECTED, keys::SHARED_WITH_OTHERS, keys::DIGEST] {
        unmarked.remove(&["metadata", "annotations", key]);
    }
    cluster.replace(&unmarked).await.map(drop)
}

pub async fn leave_behind(cluster: &Cluster, object: &Object) -> Result<()> {
    let detail = "No template wants it any more, but it may hold data. Delete it by hand, or set \
                  `prune_data` on the tenant before the next one leaves.";
    cluster.notice(format!("{} was kept", object.id), detail);
    unmark(cluster, object).await
}
