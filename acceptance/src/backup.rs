//! A backup as Velero or a script makes one: objects that come back with all but their UIDs.

use serde_json::Value;

use crate::{Kube, eventually};

const CONTENTS: [&str; 5] =
    ["ResourceQuota", "LimitRange", "NetworkPolicy", "ConfigMap", "RoleBinding"];

/// Some objects, each with its address, in an order in which they can be made.
#[derive(Clone, Debug, Default)]
pub struct Backup(Vec<(String, Value)>);

impl Backup {
    /// The cluster-scoped objects `ids`, and what is in those of them that are namespaces.
    pub fn take(kube: &Kube, ids: &[&str]) -> Self {
        let mut objects = Vec::new();
        for id in ids {
            objects.push(((*id).to_owned(), kube.get(id)));
            let Some(namespace) = id.strip_prefix("Namespace/") else { continue };
            for collection in CONTENTS.map(|kind| format!("{kind}/{namespace}/")) {
                for object in kube.list(&collection, "") {
                    let name = object["metadata"]["name"].as_str().unwrap_or_default();
                    if name != "kube-root-ca.crt" {
                        objects.push((format!("{collection}{name}"), object));
                    }
                }
            }
        }
        for (_, object) in &mut objects {
            for field in ["uid", "resourceVersion", "managedFields"] {
                object["metadata"][field].take();
            }
        }
        Self(objects)
    }

    /// Deletes what is there now, and makes every object again.
    pub fn restore(&self, kube: &Kube) {
        let cluster_scoped =
            || self.0.iter().map(|(id, _)| id).filter(|id| id.matches('/').count() == 1);
        for id in cluster_scoped() {
            kube.send("DELETE", id, "", &Value::Null);
        }
        eventually("they were gone", || cluster_scoped().all(|id| kube.find(id).is_none()));
        for (id, object) in &self.0 {
            kube.create(id, object.clone());
        }
    }
}
