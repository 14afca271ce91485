//! Rewrites what `kubectl apply` and `helm install` take, but a server-side apply does not.

use serde_json::Value;

use crate::object::{Kind, Object, elements};
use crate::problem::{Invalid, invalid};

/// The lists of a pod's spec that a server-side apply wants unique keys in, though Kubernetes does
/// not check for that. Each comes with the fields that make up its key.
const KEYED_LISTS: &[(&str, &[&str])] = &[
    ("env", &["name"]),
    ("ports", &["containerPort", "protocol"]),
    ("imagePullSecrets", &["name"]),
    ("hostAliases", &["ip"]),
];

/// `object` in a form that has the same effect, and that the provider can apply and compare.
pub(super) fn normalize(mut object: Object) -> Result<Object, Invalid> {
    // Kubernetes writes the rules of an aggregated role, whatever they were.
    if object.id.kind.is_same_as(&Kind::CLUSTER_ROLE) && !object["aggregationRule"].is_null() {
        object.remove(&["rules"]);
    }
    let Some(path) = pod_spec_path(&object.id.kind) else { return Ok(object) };
    let Some(mut pod) = object.remove(path) else { return Ok(object) };
    let merged = merge_repeats(&mut pod).and_then(|()| {
        let lists = pod.as_object_mut().into_iter().flatten();
        let lists =
            lists.filter(|(name, _)| ["containers", "initContainers"].contains(&name.as_str()));
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten().try_for_each(merge_repeats)
    });
    if let Err(cause) = merged {
        invalid!("{} {cause}", object.id);
    }
    object.set(path, pod);
    Ok(object)
}

fn pod_spec_path(kind: &Kind) -> Option<&'static [&'static str]> {
    match (kind.group(), &*kind.name) {
        ("", "Pod") => Some(&["spec"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        ("", "ReplicationController") | ("apps" | "batch", _) => {
            Some(&["spec", "template", "spec"])
        }
        _ => None,
    }
}

/// Leaves one entry for each key in the keyed lists of `parent`. No message has a value, which may
/// be secret.
fn merge_repeats(parent: &mut Value) -> Result<(), String> {
    for (name, fields) in KEYED_LISTS {
        let Some(Value::Array(list)) = parent.get_mut(name) else { continue };
        let key = |entry: &Value| -> Vec<_> {
            let part = |field: &&str| match (&entry[field], *field) {
                (Value::Null, "protocol") => "TCP".into(),
                (value, _) => value.clone(),
            };
            fields.iter().map(part).collect()
        };
        let mut index = 0;
        while let Some(entry) = list.get(index) {
            let Some(offset) = list[index + 1..].iter().position(|later| {
                later.is_object() && entry.is_object() && key(later) == key(entry)
            }) else {
                index += 1;
                continue;
            };
            let later = index + 1 + offset;
            let earlier = list.remove(index);
            merge(name, &earlier, &mut list[index..later])?;
        }
    }
    Ok(())
}

/// Folds `earlier` into the last of the entries that `follow` it, which has the same key.
fn merge(list: &str, earlier: &Value, follow: &mut [Value]) -> Result<(), String> {
    let name = earlier["name"].as_str().unwrap_or_default();
    let reference = format!("$({name})");
    let is_used =
        follow.iter().filter_map(|it| it["value"].as_str()).any(|it| it.contains(&reference));
    let Some(later) = follow.last_mut() else { return Ok(()) };
    match list {
        // The last value wins in a container, unless another variable was made from the first.
        "env" if is_used => Err(format!(
            "sets the variable {name} twice, and uses its first value in {reference}; give the \
             first another name"
        )),
        "ports" if earlier["name"] != later["name"] || earlier["hostPort"] != later["hostPort"] => {
            Err(format!("declares the port {} twice; keep one", earlier["containerPort"]))
        }
        "hostAliases" => {
            later["hostnames"] =
                [elements(&earlier["hostnames"]), elements(&later["hostnames"])].concat().into();
            Ok(())
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(spec: &Value) -> Result<Value, String> {
        let body = json!({ "spec": { "template": { "spec": spec } } });
        let normalized = normalize(Object::new(Kind::JOB.within("dev", "web"), body));
        normalized
            .map(|it| it["spec"]["template"]["spec"].clone())
            .map_err(|error| error.to_string())
    }

    fn container(list: &str, entries: &Value) -> Result<Value, String> {
        pod(&json!({ "containers": [{ list: entries }] }))
            .map(|pod| pod["containers"][0][list].clone())
    }

    #[test]
    fn the_last_value_of_a_variable_wins_unless_the_first_is_used() {
        let set = |name, value| json!({ "name": name, "value": value });
        let repeated =
            json!([set("A", "1"), set("B", "2"), set("A", "3"), set("A", "4"), set("C", "$(A)")]);
        assert_eq!(
            container("env", &repeated),
            Ok(json!([set("B", "2"), set("A", "4"), set("C", "$(A)")]))
        );
        let error = container("env", &json!([set("A", "1"), set("A", "$(A):2")])).unwrap_err();
        assert!(
            error.starts_with("Job/dev/web sets the variable A twice, and uses its first value")
        );
    }

    #[test]
    fn a_port_may_be_repeated_only_if_nothing_is_lost() {
        let tcp = json!({ "containerPort": 53, "protocol": "TCP" });
        let udp = json!({ "containerPort": 53, "protocol": "UDP" });
        assert_eq!(
            container("ports", &json!([{ "containerPort": 53 }, udp, tcp])),
            Ok(json!([udp, tcp]))
        );
        let named = json!([{ "containerPort": 53, "name": "dns" }, tcp]);
        assert_eq!(
            container("ports", &named),
            Err("Job/dev/web declares the port 53 twice; keep one".into())
        );
    }

    #[test]
    fn the_names_of_one_address_add_up() {
        let alias = |names: &[&str]| json!({ "ip": "192.0.2.1", "hostnames": names });
        let merged = pod(&json!({ "hostAliases": [alias(&["a"]), alias(&["b"])] }));
        assert_eq!(merged, Ok(json!({ "hostAliases": [alias(&["a", "b"])] })));
    }

    #[test]
    fn entries_of_the_wrong_type_are_left_to_the_api_server() {
        assert!(
            pod(&json!({ "hostAliases": [1, 2], "containers": [3, { "env": ["a", "b"] }] }))
                .is_ok()
        );
    }
}
