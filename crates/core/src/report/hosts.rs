//! Finds a host and path that several namespaces serve.
//!
//! An admission policy sees one object at a time, so it cannot refuse the second. Which of the two
//! gets the traffic is up to the ingress controller.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::object::{Kind, Object, ObjectId, elements};
use crate::words;

/// The kinds that serve a host.
pub const KINDS: [Kind; 5] =
    [Kind::INGRESS, Kind::OPENSHIFT_ROUTE, Kind::HTTP_ROUTE, Kind::GRPC_ROUTE, Kind::TLS_ROUTE];

/// One host and path, and the objects that serve it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedHost {
    /// Such as `shop.example.org/cart`. The host is `*` in an Ingress that names none.
    pub address: String,
    pub objects: BTreeSet<ObjectId>,
}

impl SharedHost {
    /// Each that `objects` of more than one namespace serve.
    pub fn among(objects: &[Object]) -> Vec<Self> {
        let mut by_address = BTreeMap::<_, BTreeSet<_>>::new();
        for object in objects {
            for (host, path) in served_by(object) {
                let address = format!("{}/{}", host.to_lowercase(), path.trim_matches('/'));
                by_address.entry(address).or_default().insert(object.id.clone());
            }
        }
        let all = by_address.into_iter().map(|(address, objects)| Self { address, objects });
        all.filter(|it| it.namespaces().collect::<BTreeSet<_>>().len() > 1).collect()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().filter_map(|id| id.namespace.as_deref())
    }
}

impl fmt::Display for SharedHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.address.escape_debug(), words::list(&self.objects))
    }
}

/// A route of the Gateway API without `hostnames` has those of its listener, which are not looked up.
fn served_by(object: &Object) -> Vec<(&str, String)> {
    let spec = &object["spec"];
    let kind = &object.id.kind;
    if kind.is_same_as(&Kind::INGRESS) {
        let rules = elements(&spec["rules"]).iter().flat_map(|rule| {
            let host = rule["host"].as_str().unwrap_or("*");
            elements(&rule["http"]["paths"]).iter().map(move |it| (host, text(&it["path"]).into()))
        });
        return rules.collect();
    }
    if kind.is_same_as(&Kind::OPENSHIFT_ROUTE) {
        return Vec::from_iter(
            spec["host"].as_str().map(|host| (host, text(&spec["path"]).into())),
        );
    }
    let matches = or_one(&spec["rules"]).iter().flat_map(|rule| or_one(&rule["matches"]));
    let paths = matches.map(|it| match &it["method"] {
        grpc @ Value::Object(_) => format!("{}/{}", text(&grpc["service"]), text(&grpc["method"])),
        _ => text(&it["path"]["value"]).to_owned(),
    });
    let hosts = elements(&spec["hostnames"]);
    paths.flat_map(|path| hosts.iter().map(move |host| (text(host), path.clone()))).collect()
}

/// The elements of `list`. An empty list of rules or matches means one that matches everything.
fn or_one(list: &Value) -> &[Value] {
    static ANY: [Value; 1] = [Value::Null];
    Some(elements(list)).filter(|elements| !elements.is_empty()).unwrap_or(&ANY)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_same_host_and_path_counts_across_kinds_but_not_within_a_namespace() {
        let object = |kind: Kind, namespace, spec| {
            Object::new(kind.within(namespace, "x"), json!({ "spec": spec }))
        };
        let ingress = |path| json!({ "rules": [{ "host": "a.org", "http": { "paths": [{ "path": path }] } }] });
        let route = |matches| json!({ "hostnames": ["a.org"], "rules": [{ "matches": matches }] });
        let objects = [
            object(Kind::INGRESS, "one", ingress("/cart/")),
            object(
                Kind::HTTP_ROUTE,
                "two",
                route(json!([{ "path": { "value": "/cart" }, "method": "GET" }])),
            ),
            object(Kind::OPENSHIFT_ROUTE, "one", json!({ "host": "A.org" })),
            object(Kind::TLS_ROUTE, "three", json!({ "hostnames": ["a.org"] })),
            object(Kind::INGRESS, "four", ingress("/own")),
            object(Kind::OPENSHIFT_ROUTE, "four", json!({ "host": "a.org", "path": "/own" })),
            object(Kind::GRPC_ROUTE, "five", route(json!([{ "method": { "service": "Pay" } }]))),
        ];
        assert_eq!(
            SharedHost::among(&objects).iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["a.org/: Route/one/x, TLSRoute/three/x", "a.org/cart: HTTPRoute/two/x, Ingress/one/x"]
        );
    }
}
