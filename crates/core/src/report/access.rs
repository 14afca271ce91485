//! Who has rights in tenants' namespaces, and by which binding.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::diff::expiry_of;
use crate::keys;
use crate::kinds::is_rendered;
use crate::object::{Object, ObjectId, elements};
use crate::rbac::READ;
use crate::record::Status;
use crate::time::Deadline;

/// Every subject that has rights in some tenants' namespaces.
#[derive(Clone, Debug, Default)]
pub struct AccessReport {
    /// By RoleBindings in each tenant's namespaces.
    pub tenants: BTreeMap<String, Vec<Access>>,
    /// The workspace of each of those tenants that is in one.
    pub workspaces: BTreeMap<String, String>,
    /// By ClusterRoleBindings, which hold in all of them.
    pub cluster_wide: Vec<Access>,
}

/// One subject of one binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub binding: ObjectId,
    /// `User`, `Group` or `ServiceAccount`.
    pub kind: String,
    /// The name of a service account is `namespace/name`.
    pub name: String,
    /// Such as `ClusterRole/admin`.
    pub role: String,
    pub maker: Maker,
    pub expires: Option<Deadline>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Maker {
    Provider,
    Template(String),
    Other,
}

impl Access {
    /// Each subject of `binding`. `status` is that of the tenant that it may be of. Its record must
    /// list a template's binding, because an owner can give their own any label.
    pub fn all_of(binding: &Object, status: Option<&Status>) -> Vec<Self> {
        let id = &binding.id;
        let is_listed =
            status.is_some_and(|it| it.inventory.contains(id) || it.seeded.contains(id));
        let maker = match binding.label(keys::TEMPLATE) {
            _ if is_rendered(binding) => Maker::Provider,
            Some(template) if is_listed => Maker::Template(template.to_owned()),
            _ => Maker::Other,
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let role = &binding["roleRef"];
        let access = |subject: &Value| {
            let mut name = text(&subject["name"]);
            if subject["kind"] == "ServiceAccount" {
                let home = subject["namespace"].as_str().or(id.namespace.as_deref());
                name = format!("{}/{name}", home.unwrap_or_default());
            }
            Self {
                binding: id.clone(),
                kind: text(&subject["kind"]),
                name,
                role: format!("{}/{}", text(&role["kind"]), text(&role["name"])),
                maker: maker.clone(),
                expires: expiry_of(binding),
            }
        };
        binding.subjects().map(access).collect()
    }

    /// Whether it is what Kubernetes gives one of its own controllers.
    pub fn is_of_kubernetes(&self) -> bool {
        let is_component = match self.kind.as_str() {
            "ServiceAccount" => self.name.starts_with("kube-system/"),
            kind => kind == "User" && self.name.starts_with("system:kube-"),
        };
        is_component && self.binding.namespace.is_none() && self.binding.name.starts_with("system:")
    }
}

/// The API's resources that live in namespaces.
#[derive(Debug, Default)]
pub struct NamespacedResources {
    /// By group and plural.
    pub known: BTreeSet<(String, String)>,
    /// The groups that could not be read, and so may have any.
    pub unknown_groups: BTreeSet<String>,
}

impl NamespacedResources {
    /// Whether `cluster_role`, bound cluster-wide, gives anything in a namespace, or over one, or a
    /// way to get that.
    pub fn are_reached_by(&self, cluster_role: &Object) -> bool {
        elements(&cluster_role["rules"]).iter().any(|rule| {
            let list = |name: &str| elements(&rule[name]).iter().filter_map(Value::as_str);
            list("apiGroups").any(|group| {
                list("resources").any(|resource| {
                    list("verbs").any(|verb| {
                        self.may_hold(group, resource) || leads_into_namespaces(resource, verb)
                    })
                })
            })
        })
    }

    /// Whether `resource`, as a rule names it in `group`, may live in namespaces.
    fn may_hold(&self, group: &str, resource: &str) -> bool {
        let plural = resource.split('/').next().unwrap_or_default();
        plural == "*"
            || self.unknown_groups.contains(group)
            || self.known.iter().any(|it| it.1 == plural && (group == "*" || it.0 == group))
    }
}

/// Whether `verb` on a cluster-scoped `resource` can give something in a namespace. Nearly every
/// write can, as to a ClusterRole, a webhook, a volume or a record, so this lists those that cannot.
fn leads_into_namespaces(resource: &str, verb: &str) -> bool {
    const HARMLESS_TO_CREATE: [&str; 8] = [
        "certificatesigningrequests",
        "namespaces",
        "projectrequests",
        "selfsubjectaccessreviews",
        "selfsubjectreviews",
        "selfsubjectrulesreviews",
        "subjectaccessreviews",
        "tokenreviews",
    ];
    let is_read = READ.contains(&verb);
    match resource.split_once('/').unwrap_or((resource, "")) {
        _ if verb == "create" => !HARMLESS_TO_CREATE.contains(&resource),
        ("nodes", "" | "status" | "healthz" | "metrics" | "spec" | "stats") => !is_read,
        // Even a `get` of the kubelet's API shows its pods and their logs, or runs commands in them.
        ("namespaces" | "nodes", _) => true,
        _ => !is_read,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    #[test]
    fn a_cluster_role_counts_if_it_reaches_into_namespaces_or_may() {
        let resources = NamespacedResources {
            known: [(String::new(), "pods".to_owned())].into(),
            unknown_groups: ["metrics.k8s.io".to_owned()].into(),
        };
        for (group, resource, verb, expected) in [
            ("", "pods/exec", "create", true),
            ("*", "pods", "get", true),
            ("", "namespaces", "delete", true),
            ("metrics.k8s.io", "pods", "get", true),
            ("", "users", "impersonate", true),
            ("", "users", "*", true),
            ("rbac.authorization.k8s.io", "clusterroles", "*", true),
            ("", "nodes/proxy", "get", true),
            ("", "nodes/log", "get", true),
            ("", "persistentvolumes", "create", true),
            ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "patch", true),
            ("certificates.k8s.io", "certificatesigningrequests/approval", "update", true),
            ("tenancy.tf", "tenants", "update", true),
            ("rbac.authorization.k8s.io", "clusterroles", "list", false),
            ("authorization.k8s.io", "selfsubjectaccessreviews", "create", false),
            ("", "nodes/metrics", "get", false),
            ("", "namespaces", "create", false),
            ("", "nodes", "get", false),
        ] {
            let rules = json!([{ "apiGroups": [group], "resources": [resource], "verbs": [verb] }]);
            let role = Object::new(Kind::CLUSTER_ROLE.named("a"), json!({ "rules": rules }));
            assert_eq!(resources.are_reached_by(&role), expected, "{rules}");
        }
    }
}
