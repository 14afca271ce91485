//! Which tenant a changed object concerns, and which kinds have to be watched.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use tenancy_core::k8s::api_server_slice;
use tenancy_core::kinds::{ManagedKind, Selection};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::Record;
use tenancy_core::{keys, kinds, pool};

use super::events::WatchEvent;
use crate::client::Query;

/// What the records of tenants have said so far.
#[derive(Default)]
pub struct WatchIndex {
    /// The tenant of each namespace.
    holders: HashMap<String, String>,
    /// The [`fingerprint`] of each watched object, by its UID.
    seen: HashMap<String, u64>,
    /// The tenants whose templates have made each kind.
    templated: BTreeMap<Kind, BTreeSet<String>>,
    /// The tenants whose NetworkPolicies have the API server's addresses.
    api_server_users: BTreeSet<String>,
}

impl WatchIndex {
    /// What has to be watched.
    pub fn queries(&self) -> impl Iterator<Item = Query> {
        let query = |kind: &Kind| {
            // Records have no label to select them by.
            let is_whole = kind.group() == keys::GROUP
                || ManagedKind::find(kind)
                    .is_some_and(|managed| managed.selection == Selection::All);
            if is_whole { Query::all(kind) } else { Query::all(kind).labelled(keys::TENANT) }
        };
        let others = kinds::MANAGED.iter().map(|it| &it.kind).chain(self.templated.keys());
        let fields = Some("metadata.namespace=default,metadata.name=kubernetes".into());
        let api_server = Query { fields, ..Query::all(&Kind::ENDPOINT_SLICE) };
        let api_server = (!self.api_server_users.is_empty()).then_some(api_server);
        [query(&Tenant::KIND)].into_iter().chain(others.map(query)).chain(api_server)
    }

    /// Learns from `event`, and returns the tenants that may have drifted by it.
    pub fn drifted_by(&mut self, event: WatchEvent) -> Vec<String> {
        match event {
            WatchEvent::Present(object) => {
                self.seen.insert(object.uid().to_owned(), fingerprint(&object));
                self.note(object);
                Vec::new()
            }
            WatchEvent::Changed(object) => {
                let now = fingerprint(&object);
                let is_same = self.seen.insert(object.uid().to_owned(), now) == Some(now);
                if is_same { Vec::new() } else { self.note(object) }
            }
            WatchEvent::Deleted(object) => {
                self.seen.remove(object.uid());
                let id = object.id.clone();
                let drifted = self.note(object);
                if id.kind == Tenant::KIND {
                    self.set_templated(&id.name, []);
                    self.api_server_users.remove(&id.name);
                }
                drifted
            }
            WatchEvent::Starting(_) | WatchEvent::Started(_) | WatchEvent::Failed(_) => Vec::new(),
        }
    }

    /// Learns from `object` if it is a tenant's record, and returns the tenants that it concerns.
    fn note(&mut self, object: Object) -> Vec<String> {
        let id = object.id.clone();
        if id == api_server_slice() {
            return self.api_server_users.iter().cloned().collect();
        }
        if id.kind != Tenant::KIND {
            // The label alone will not do, because the label may be just what was changed.
            let namespace = if id.kind == Kind::NAMESPACE { Some(id.name) } else { id.namespace };
            let holder = namespace.and_then(|name| self.holders.get(&name)).map(String::as_str);
            return holder
                .into_iter()
                .chain(object.label(keys::TENANT))
                .map(String::from)
                .collect();
        }
        if let Ok(Record { status, .. }) = Record::try_from(object) {
            self.holders
                .extend(status.namespaces.keys().map(|name| (name.to_string(), id.name.clone())));
            if status.surroundings.api_server.is_empty() {
                self.api_server_users.remove(&id.name);
            } else {
                self.api_server_users.insert(id.name.clone());
            }
            self.set_templated(&id.name, status.inventory.into_iter().map(|it| it.kind));
        }
        vec![id.name]
    }

    fn set_templated(&mut self, tenant: &str, kinds: impl IntoIterator<Item = Kind>) {
        self.templated.retain(|_, tenants| {
            tenants.remove(tenant);
            !tenants.is_empty()
        });
        for kind in kinds {
            self.templated.entry(kind).or_default().insert(tenant.to_owned());
        }
    }
}

/// A hash of the parts of `object` in which drift can be. That leaves out the status, which in a
/// quota changes with every pod.
fn fingerprint(object: &Object) -> u64 {
    let mut hasher = DefaultHasher::new();
    let is_record = object.id.kind.group() == keys::GROUP;
    for (key, value) in object.fields() {
        match key {
            "status" if !is_record => {}
            // The look at a pool that follows every change to its quotas finds drift in `hard`.
            "spec" if pool::is_pooled(object) => {
                (&value["scopes"], &value["scopeSelector"]).hash(&mut hasher);
            }
            "metadata" => ["labels", "annotations", "deletionTimestamp"]
                .map(|field| &value[field])
                .hash(&mut hasher),
            _ => (key, value).hash(&mut hasher),
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::record::HeldNamespace;

    use super::*;

    #[test]
    fn a_record_tells_whose_namespace_is_whose_and_which_kinds_to_watch() {
        let mut index = WatchIndex::default();
        let watches = |index: &WatchIndex, query: &Query| index.queries().any(|it| it == *query);
        assert!(watches(&index, &Query::all(&Kind::ROLE_BINDING)));
        let unlabelled = || Object::new(Kind::ROLE_BINDING.within("ledger", "guest"), json!({}));
        assert_eq!(index.note(unlabelled()), [""; 0]);

        let mut record = Record::new(Tenant::KIND.named("team"));
        record.status.namespaces.insert("ledger".parse().unwrap(), HeldNamespace::default());
        record.status.inventory.insert(Kind::SECRET.within("ledger", "login"));
        let secrets = Query::all(&Kind::SECRET).labelled(keys::TENANT);
        assert_eq!(index.note(record.to_object()), ["team"]);
        assert!(watches(&index, &secrets));
        index.drifted_by(WatchEvent::Deleted(record.to_object()));
        assert!(!watches(&index, &secrets));
        assert_eq!(index.note(unlabelled()), ["team"]);
        assert_eq!(index.note(unlabelled().with_label(keys::TENANT, "other")), ["team", "other"]);
    }

    #[test]
    fn a_quotas_use_is_no_change_but_a_records_status_is() {
        let changes = |kind: &Kind, path: &[&str]| {
            let before = Object::new(kind.named("x"), json!({}));
            let mut after = before.clone();
            after.set(path, "changed");
            fingerprint(&before) != fingerprint(&after)
        };
        assert!(changes(&Kind::RESOURCE_QUOTA, &["spec", "hard", "pods"]));
        assert!(changes(&Kind::RESOURCE_QUOTA, &["metadata", "labels", keys::TENANT]));
        assert!(!changes(&Kind::RESOURCE_QUOTA, &["status", "used", "pods"]));
        assert!(!changes(&Kind::RESOURCE_QUOTA, &["metadata", "resourceVersion"]));
        assert!(changes(&Tenant::KIND, &["status", "phase"]));
    }
}
