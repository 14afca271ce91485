//! `tenancy restore`: gives tenants back the namespaces that a backup has returned under new UIDs.

use std::collections::BTreeMap;

use tenancy_core::keys;
use tenancy_core::kinds::is_rendered;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::TenantName;
use tenancy_core::object::{Kind, Object};
use tenancy_core::ownership::{self_service, unrecorded};
use tenancy_core::record::Record;
use tenancy_core::refusal::Outcome;
use tenancy_core::report::status::Unrecorded;
use tenancy_core::source::Projection;
use tenancy_core::words;

use super::ownership;
use crate::client::Query;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Reader, RecordEdit, Store, install};

/// What has the label of the `only` tenant or of any, though none of the records of all `tenants` accounts for it.
pub async fn unrecorded(
    reader: Reader<'_>,
    tenants: &[Record],
    only: Option<&str>,
) -> Result<Unrecorded> {
    let list = |kind: Kind, projection| {
        reader.each(Query::all(&kind).of_tenants(only).keeping(projection))
    };
    let (namespaces, bindings, cluster_bindings) = tokio::try_join!(
        list(Kind::NAMESPACE, Projection::Whole),
        list(Kind::ROLE_BINDING, Projection::LABELS_AND_ANNOTATIONS),
        list(Kind::CLUSTER_ROLE_BINDING, Projection::LABELS_AND_ANNOTATIONS),
    )?;
    Ok(unrecorded_among(namespaces, bindings.chain(cluster_bindings), tenants))
}

fn unrecorded_among(
    namespaces: impl Iterator<Item = Object>,
    bindings: impl Iterator<Item = Object>,
    tenants: &[Record],
) -> Unrecorded {
    let holders: BTreeMap<_, _> = (tenants.iter())
        .flat_map(|record| record.status.namespaces.keys().map(move |name| (name.as_str(), record)))
        .collect();
    let by_name: BTreeMap<_, _> = tenants.iter().map(|it| (it.name(), it)).collect();
    let record_of = |object: &Object| by_name.get(object.label(keys::TENANT)?);
    let is_accounted_for = |namespace: &Object| {
        let holder = holders.get(namespace.id.name.as_str());
        holder.is_some_and(|record| record.status.proves(record.name(), namespace))
            || [keys::RELEASED, keys::TRIAL].iter().any(|key| namespace.label(key).is_some())
            || namespace.is_terminating()
            || record_of(namespace)
                .and_then(|record| record.spec().ok())
                .is_some_and(|tenant| self_service::is_just_made(&tenant, namespace))
    };
    let namespaces: BTreeMap<_, _> = namespaces
        .filter(|namespace| !is_accounted_for(namespace))
        .filter_map(|it| Some((it.id.name.clone(), it.label(keys::TENANT)?.to_owned())))
        .collect();
    let is_left_over = |binding: &Object| match &binding.id.namespace {
        Some(name) => !holders.contains_key(name.as_str()) && !namespaces.contains_key(name),
        None => record_of(binding).is_none(),
    };
    let bindings = bindings.filter(is_rendered).filter(is_left_over).map(|it| it.id).collect();
    Unrecorded { namespaces, bindings }
}

/// Writes each namespace that is marked as one of `tenant` into its record, unless another record
/// holds it, and returns their names. A record that is missing is stored as one whose create has not
/// finished, so that the next apply completes it.
pub async fn restore(store: &Store, tenant: &TenantName) -> Result<Outcome<Vec<String>>> {
    or_refuse!(install::ensure(store).await?);
    let id = Tenant::KIND.named(tenant);
    let attempt = async || {
        let mut edit = RecordEdit::open(store, &id).await?;
        or_refuse!(edit.record.ensure_writable());
        let status = &mut edit.record.status;
        // A destroyed tenant takes nothing back. Its namespaces are for `tenancy clear`.
        if status.phase.is_being_destroyed() {
            return Ok(Ok(Vec::new()));
        }
        let mut namespaces = ownership::strays(&store.fresh(), tenant, status).await?;
        namespaces.retain(|namespace| unrecorded::is_marked(namespace, tenant));
        for namespace in &namespaces {
            let holding =
                namespace.id.name.parse().map(|name| (name, unrecorded::holding(namespace)));
            status.namespaces.extend(holding);
        }
        let names: Vec<_> = namespaces.into_iter().map(|it| it.id.name).collect();
        if !names.is_empty() {
            let did = format!("gave this tenant back {}", words::list(&names));
            store.client.record_event(edit.record.stored(), "Restored", &did).await?;
            edit.save(store).await?;
        }
        Ok(Ok(names))
    };
    store.retry_locked(&id, attempt).await
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::object::ObjectId;

    use super::*;

    #[test]
    fn what_has_a_tenants_label_and_no_record_is_found() {
        let labelled = |id: ObjectId, tenant: &str, uid: &str| {
            Object::new(id, json!({ "metadata": { "uid": uid } })).with_label(keys::TENANT, tenant)
        };
        let namespace = |name, uid| labelled(Kind::NAMESPACE.named(name), "team", uid);
        let binding =
            |name| labelled(Kind::ROLE_BINDING.within(name, "tenancy-owner-admin"), "team", "");
        let classes = |tenant| {
            labelled(
                Kind::CLUSTER_ROLE_BINDING.named(&format!("tenancy-classes-{tenant}")),
                tenant,
                "",
            )
        };
        let mut record = Record::new(Tenant::KIND.named("team"));
        for name in ["held", "restored"] {
            let holding = unrecorded::holding(&namespace(name, "old"));
            record.status.namespaces.insert(name.parse().unwrap(), holding);
        }
        let namespaces = [
            namespace("held", "old"),
            namespace("restored", "new"),
            namespace("released", "old").with_label(keys::RELEASED, "true"),
        ];
        let bindings = [
            binding("held"),
            binding("restored"),
            binding("released"),
            classes("team"),
            classes("gone"),
        ];
        let found = unrecorded_among(namespaces.into_iter(), bindings.into_iter(), &[record]);
        assert_eq!(words::list(found.namespaces.keys()), "restored");
        assert_eq!(
            words::list(found.bindings),
            "RoleBinding/released/tenancy-owner-admin, ClusterRoleBinding/tenancy-classes-gone"
        );
    }
}
