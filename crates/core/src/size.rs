//! How large Kubernetes lets things be. What is larger is refused at plan, before any write.

use serde_json::json;

use crate::object::{Kind, Object, entries};
use crate::problem::{Invalid, invalid};
use crate::record::{Record, Status};
use crate::refusal::{Outcome, Refusal};
use crate::words;

/// For the keys and values of one object's annotations together.
pub const MAX_ANNOTATIONS: usize = 256 << 10;
/// For the values in a ConfigMap or a Secret together.
const MAX_DATA: usize = 1 << 20;
/// etcd takes 1,536 KiB. The rest is for what the API server adds, and what a destroy does.
const MAX_OBJECT: usize = 1440 << 10;

pub fn of_annotations(object: &Object) -> usize {
    let annotations = entries(&object["metadata"]["annotations"]);
    annotations.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}

/// Refuses a `namespace` whose annotations do not fit, and names the largest.
pub fn check_namespace(namespace: &Object) -> Outcome {
    let Some(excess) = excess(of_annotations(namespace), MAX_ANNOTATIONS) else { return Ok(()) };
    let annotations = entries(&namespace["metadata"]["annotations"]);
    let mut sizes: Vec<_> =
        annotations.map(|(key, it)| (it.as_str().map_or(0, str::len), key)).collect();
    sizes.sort_unstable_by(|one, other| other.cmp(one));
    let largest = sizes.iter().take(3).map(|(size, key)| format!("{key} ({} KiB)", size >> 10));
    let cause = format!(
        "its annotations {excess}. The largest are {}; shorten those guardrail lists, or list \
         groups in place of users",
        words::list(largest)
    );
    Err(Refusal::Unfit { id: namespace.id.clone(), cause }.into())
}

/// Refuses if `record` could not be stored with `status`, or its sensitive arguments could not.
pub fn check_record(record: &Record, status: &Status) -> Outcome {
    let size = record.stored()["spec"].to_string().len() + json!(status).to_string().len();
    let cause = if let Some(excess) = excess(size, MAX_OBJECT) {
        // The inventory also lists the tenant's own ClusterRoles and its AppProject.
        let own = status.own_cluster_roles().count()
            + usize::from(record.stored()["spec"]["argocd"].is_object());
        let objects = (status.inventory.len() + status.seeded.len()).saturating_sub(own);
        match objects {
            0 => format!("its record {excess}; split it into several"),
            _ => format!(
                "its record lists {objects} objects of templates, and {excess}. Split the tenant, \
                 or apply its templates to fewer namespaces. Objects that are about to go count \
                 too, so those can be removed in an apply of their own"
            ),
        }
    } else if let Some(excess) = excess(json!(record.secrets.0).to_string().len(), MAX_DATA) {
        format!("its sensitive arguments {excess}; split it into several")
    } else {
        return Ok(());
    };
    Err(Refusal::Unfit { id: record.id().clone(), cause }.into())
}

/// Fails if the API server would not store `object`, which a template has made.
pub fn check_object(object: &Object) -> Result<(), Invalid> {
    let id = &object.id;
    let length = |section: &str| -> usize {
        entries(&object[section]).map(|(_, it)| it.as_str().map_or(0, str::len)).sum()
    };
    let decoded = |section| length(section) / 4 * 3;
    let data = match &*id.kind.name {
        _ if id.kind == Kind::SECRET => decoded("data"),
        "ConfigMap" if id.kind.group().is_empty() => length("data") + decoded("binaryData"),
        _ => 0,
    };
    // Kubernetes stores data as bytes, so its size in JSON says nothing.
    let whole = if data == 0 { object.body().to_string().len() } else { 0 };
    for (what, size, most) in [
        ("the annotations of ", of_annotations(object), MAX_ANNOTATIONS),
        ("the data of ", data, MAX_DATA),
        ("", whole, MAX_OBJECT),
    ] {
        if let Some(excess) = excess(size, most) {
            invalid!("{what}{id} {excess}; make it smaller, or split it");
        }
    }
    Ok(())
}

fn excess(size: usize, most: usize) -> Option<String> {
    (size > most)
        .then(|| format!("would take {} KiB, where {} KiB fit", size.div_ceil(1 << 10), most >> 10))
}
