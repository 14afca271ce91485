//! The keys of a quota's `hard` that Kubernetes accepts, and then never counts anything against.

use super::ResourceName;

/// The namespaced resources of Kubernetes that a quota can count, by API group.
const COUNTABLE: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "configmaps",
            "endpoints",
            "limitranges",
            "persistentvolumeclaims",
            "pods",
            "podtemplates",
            "replicationcontrollers",
            "resourcequotas",
            "secrets",
            "serviceaccounts",
            "services",
        ],
    ),
    ("apps", &["controllerrevisions", "daemonsets", "deployments", "replicasets", "statefulsets"]),
    ("autoscaling", &["horizontalpodautoscalers"]),
    ("batch", &["cronjobs", "jobs"]),
    ("coordination.k8s.io", &["leases"]),
    ("networking.k8s.io", &["ingresses", "networkpolicies"]),
    ("policy", &["poddisruptionbudgets"]),
    ("rbac.authorization.k8s.io", &["rolebindings", "roles"]),
];

impl ResourceName {
    /// If a quota of this name caps nothing, the name that does what was meant.
    pub(super) fn working_name(&self) -> Option<String> {
        let (prefix, name) = self.split_once('/')?;
        if prefix == "count" {
            return working_count(name).map(|resource| format!("count/{resource}"));
        }
        if prefix.ends_with(".storageclass.storage.k8s.io") {
            let works = ["requests.storage", "persistentvolumeclaims"].contains(&name);
            return (!works).then(|| format!("{prefix}/requests.storage"));
        }
        // An extended resource cannot be overcommitted, so Kubernetes counts only its requests.
        let works = prefix.starts_with("requests.")
            || prefix.ends_with(".deviceclass.resource.k8s.io")
            || prefix == "openshift.io";
        (!works).then(|| format!("requests.{}", self.base()))
    }
}

/// The `<resource>.<group>` that `name` was meant to be, unless it is right or may be a custom kind.
fn working_count(name: &str) -> Option<String> {
    let (resource, group) = name.split_once('.').unwrap_or((name, ""));
    let lowercase = resource.to_lowercase();
    let spellings = [format!("{lowercase}s"), format!("{lowercase}es"), lowercase];
    let groups = COUNTABLE.iter().filter(|(known, _)| group.is_empty() || group == *known);
    let mut known =
        groups.flat_map(|(group, resources)| resources.iter().map(move |it| (*it, *group)));
    let meant = match known.find(|(known, _)| spellings.iter().any(|it| it == known)) {
        Some((resource, "")) => resource.to_owned(),
        Some((resource, group)) => format!("{resource}.{group}"),
        None if group.is_empty() => format!("{resource}.<API group>"),
        None => return None,
    };
    (meant != name).then_some(meant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_caps_nothing_comes_with_the_one_that_does() {
        let gold = "gold.storageclass.storage.k8s.io";
        for (name, expected) in [
            ("nvidia.com/gpu", Some("requests.nvidia.com/gpu")),
            ("limits.nvidia.com/gpu", Some("requests.nvidia.com/gpu")),
            ("count/deployments", Some("count/deployments.apps")),
            ("count/Ingress.networking.k8s.io", Some("count/ingresses.networking.k8s.io")),
            ("count/secret", Some("count/secrets")),
            ("count/widgets", Some("count/widgets.<API group>")),
            (&format!("{gold}/storage"), Some(&*format!("{gold}/requests.storage"))),
            (&format!("{gold}/persistentvolumeclaims"), None),
            ("requests.nvidia.com/gpu", None),
            ("count/secrets", None),
            ("count/jobs.batch", None),
            ("count/jobs.example.org", None),
            ("openshift.io/imagestreams", None),
            ("pods", None),
        ] {
            assert_eq!(
                name.parse::<ResourceName>().unwrap().working_name().as_deref(),
                expected,
                "{name}"
            );
        }
    }
}
