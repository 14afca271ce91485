//! The CRD of each kind of record, derived from its declaration, and the ledger's.

use serde_json::{Value, json};

use crate::model::Spec;
use crate::object::{Kind, Object};
use crate::{keys, ledger};

/// The CRD of `S`. `columns` are the titles and JSON paths of what `kubectl get` shows besides the
/// phase.
pub fn for_spec<S: Spec>(columns: &[(&str, &str)]) -> Object {
    let columns: Vec<_> = [("Phase", ".status.phase")].iter().chain(columns).copied().collect();
    let mut spec = S::block().openapi();
    if let Some(properties) = spec["properties"].as_object_mut() {
        // The name is stored in `metadata.name`, and not in the spec.
        properties.remove("name");
    }
    let mut crd =
        crd(&S::KIND, "Cluster", &columns, &json!({ "spec": spec, "status": any_object() }));
    crd.set(&["spec", "names", "categories"], json!(["tenancy"]));
    crd
}

/// The CRD of the ledger's sheets. A sheet states its own format, so the schema need not follow that.
pub fn for_ledger() -> Object {
    let columns = [("Tenant", ".spec.tenant"), ("Month", ".spec.month")];
    crd(&ledger::KIND, "Namespaced", &columns, &json!({ "spec": any_object() }))
}

fn any_object() -> Value {
    json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

fn crd(kind: &Kind, scope: &str, columns: &[(&str, &str)], properties: &Value) -> Object {
    let Kind { name, plural, .. } = kind;
    let column = |title, path, ty| json!({ "name": title, "jsonPath": path, "type": ty });
    let columns: Value = (columns.iter().map(|(title, path)| column(*title, *path, "string")))
        .chain([column("Age", ".metadata.creationTimestamp", "date")])
        .collect();
    // kubectl prefers a singular name to a short name, so `quota` would take `kubectl get quota`
    // away from ResourceQuotas for the whole cluster. Other projects have the kinds Policy and Workspace.
    let singular = match &**name {
        "Quota" | "Policy" | "Workspace" => format!("tenancy{}", name.to_lowercase()),
        name => name.to_lowercase(),
    };
    // Every default is spelt out, so that the CRD equals what the API server stores.
    let body = json!({ "spec": {
        "group": keys::GROUP,
        "scope": scope,
        "names": {
            "kind": name,
            "listKind": format!("{name}List"),
            "plural": plural,
            "singular": singular,
        },
        "conversion": { "strategy": "None" },
        "versions": [{
            "name": "v1",
            "served": true,
            "storage": true,
            "additionalPrinterColumns": columns,
            "schema": { "openAPIV3Schema": {
                "type": "object",
                "properties": properties,
            } },
        }],
    } });
    Object::from_json(Kind::CRD.named(&format!("{plural}.{}", keys::GROUP)), body)
}
