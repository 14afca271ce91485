//! The paths of the Kubernetes API. Every name in them is escaped.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tenancy_core::keys;
use tenancy_core::object::{Kind, ObjectId};

fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

pub fn collection_path(kind: &Kind, namespace: Option<&str>) -> String {
    let namespace =
        namespace.map(|name| format!("/namespaces/{}", escape(name))).unwrap_or_default();
    format!("{}{namespace}/{}", version_path(&kind.api_version), escape(&kind.plural))
}

pub fn object_path(id: &ObjectId) -> String {
    format!("{}/{}", collection_path(&id.kind, id.namespace.as_deref()), escape(&id.name))
}

/// `path` for a write that is to be made in the name of our field manager.
pub fn managed(path: &str) -> String {
    format!("{path}?fieldManager={}", keys::MANAGER)
}

pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_the_path_or_add_a_query() {
        assert_eq!(
            object_path(&Kind::ROLE_BINDING.within("a/b", "x?dryRun=All#")),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/a%2Fb/rolebindings/x%3FdryRun%3DAll%23"
        );
        assert_eq!(object_path(&Kind::NAMESPACE.named("team-dev")), "/api/v1/namespaces/team-dev");
    }
}
