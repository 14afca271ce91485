//! The CRD of a kind of record, derived from its declaration.

use serde_json::{Value, json};

use crate::keys;
use crate::model::Spec;
use crate::object::{Kind, Object};

/// The CRD of `S`. `columns` are the titles and JSON paths of what `kubectl get` shows besides the
/// phase.
pub fn for_spec<S: Spec>(columns: &[(&str, &str)]) -> Object {
    let Kind { name, plural, .. } = S::KIND;
    let column = |title, path, ty| json!({ "name": title, "jsonPath": path, "type": ty });
    let columns: Value = ([("Phase", ".status.phase")].iter().chain(columns))
        .map(|(title, path)| column(*title, *path, "string"))
        .chain([column("Age", ".metadata.creationTimestamp", "date")])
        .collect();
    let mut spec = S::block().openapi();
    if let Some(properties) = spec["properties"].as_object_mut() {
        // The name is stored in `metadata.name`, and not in the spec.
        properties.remove("name");
    }
    let status = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    // kubectl prefers a singular name to a short name, so `quota` would take `kubectl get quota`
    // away from ResourceQuotas for the whole cluster. Other projects have the kinds Policy and Workspace.
    let singular = match &*name {
        "Quota" | "Policy" | "Workspace" => format!("tenancy{}", name.to_lowercase()),
        name => name.to_lowercase(),
    };
    // Every default is spelt out, so that the CRD equals what the API server stores.
    let body = json!({ "spec": {
        "group": keys::GROUP,
        "scope": "Cluster",
        "names": {
            "kind": name,
            "listKind": format!("{name}List"),
            "plural": plural,
            "singular": singular,
            "categories": ["tenancy"],
        },
        "conversion": { "strategy": "None" },
        "versions": [{
            "name": "v1",
            "served": true,
            "storage": true,
            "additionalPrinterColumns": columns,
            "schema": { "openAPIV3Schema": {
                "type": "object",
                "properties": { "spec": spec, "status": status },
            } },
        }],
    } });
    Object::from_json(Kind::CRD.named(&format!("{plural}.{}", keys::GROUP)), body)
}
