//! Lends a test a control plane of its own, and keeps that for the next if it can be made as new.
//!
//! A start and an install take more CPU time than most tests do.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use xtask::control_plane::ControlPlane;

use crate::kube::Kube;

static SPARE: Mutex<Vec<(Arc<ControlPlane>, Inventory)>> = Mutex::new(Vec::new());

/// What a test may add, and what is deleted afterwards. Each group is gone before the next is deleted: first what could
/// refuse a deletion, and last the kinds of what a namespace may hold.
const GROUPS: [&str; 3] = [
    "ValidatingWebhookConfiguration ValidatingAdmissionPolicyBinding ValidatingAdmissionPolicy",
    "Tenant TemplateInstance Template Workspace Quota IntegrationConfig Policy Namespace \
     Deployment/tenancy-system/ Secret/tenancy-system/ Lease/tenancy-system/ Ledger/tenancy-system/ \
     ServiceAccount/tenancy-system/ ConfigMap/tenancy-system/ Role/tenancy-system/ RoleBinding/tenancy-system/ \
     ClusterRoleBinding ClusterRole StorageClass PriorityClass IngressClass RuntimeClass PersistentVolume Node \
     EndpointSlice/default/ Pod/default/",
    "CustomResourceDefinition APIService",
];
/// The policies that follow the records, and that `tenancy install` renews.
const RENEWED: [&str; 2] = ["tenancy-probe", "tenancy-reservations"];
/// A namespace that takes longer to go is held by a finalizer.
const CLEANING_TIMEOUT: Duration = Duration::from_secs(20);

/// The version of each object, by its address.
#[derive(PartialEq, Eq)]
struct Inventory(BTreeMap<String, Value>);

impl Inventory {
    fn read(kube: &Kube) -> Self {
        let mut versions = BTreeMap::new();
        for collection in GROUPS.iter().flat_map(|group| group.split_whitespace()) {
            for object in kube.list(collection, "") {
                let metadata = &object["metadata"];
                let name = metadata["name"].as_str().unwrap_or_default();
                // A controller writes the status of the kinds that have a generation.
                let version = metadata.get("generation").unwrap_or(&metadata["resourceVersion"]);
                if !RENEWED.contains(&name) {
                    let version =
                        [&metadata["uid"], version, &metadata["labels"], &metadata["annotations"]];
                    let id = format!("{}/{name}", collection.trim_end_matches('/'));
                    versions.insert(id, version.into_iter().cloned().collect());
                }
            }
        }
        Self(versions)
    }
}

pub struct Loan {
    plane: Arc<ControlPlane>,
    kube: Kube,
    /// The objects that it had when it was new.
    as_new: Option<Inventory>,
}

impl Loan {
    /// A control plane that an earlier test has used, if there is one. `client` gives its administrator.
    pub fn of_spare(client: impl FnOnce(&ControlPlane) -> Kube) -> Option<Self> {
        let (plane, as_new) = SPARE.lock().expect("no panic holds it").pop()?;
        Some(Self { kube: client(&plane), plane, as_new: Some(as_new) })
    }

    pub fn of_new(plane: Arc<ControlPlane>, kube: Kube) -> Self {
        Self { as_new: Some(Inventory::read(&kube)), plane, kube }
    }

    pub fn plane(&self) -> Arc<ControlPlane> {
        self.plane.clone()
    }

    /// Deletes what the test has added. Returns whether all is then `as_new`.
    fn clean(&self, as_new: &Inventory) -> bool {
        let now = Inventory::read(&self.kube);
        let added: Vec<_> = now.0.keys().filter(|id| !as_new.0.contains_key(*id)).collect();
        let is_in = |collection: &str, id: &str| {
            id.starts_with(&format!("{}/", collection.trim_end_matches('/')))
        };
        if as_new.0.iter().any(|(id, version)| now.0.get(id) != Some(version)) {
            return false;
        }
        let deadline = Instant::now() + CLEANING_TIMEOUT;
        for group in GROUPS {
            let in_collection = |collection| added.iter().filter(move |id| is_in(collection, id));
            let ids: Vec<_> = group.split_whitespace().flat_map(in_collection).collect();
            for id in &ids {
                self.kube.send("DELETE", id, "", &Value::Null);
            }
            while ids.iter().any(|id| self.kube.find(id).is_some()) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(500));
            }
        }
        Inventory::read(&self.kube) == *as_new
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let as_new = self.as_new.take().filter(|_| !std::thread::panicking());
        if let Some(as_new) = as_new.filter(|it| self.clean(it)) {
            SPARE.lock().expect("no panic holds it").push((self.plane.clone(), as_new));
        }
    }
}
