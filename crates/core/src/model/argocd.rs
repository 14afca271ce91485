//! What a tenant and the platform say of Argo CD.

use std::collections::BTreeSet;

use crate::names::NamespaceName;
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, text};

block! {
    /// A tenant's AppProject.
    pub struct TenantArgoCd checked by TenantArgoCd::check {
        /// The repositories that its Applications may deploy from, at least one. `*` matches within one
        /// part of a path, and `**` across `/`.
        source_repos: BTreeSet<Repository>,
        /// The tenant's namespaces in which Applications of this project may be, by full or listed name.
        /// Whoever can create one there deploys to all of the tenant's namespaces. By default they are
        /// only in Argo CD's own.
        source_namespaces since 3: BTreeSet<NamespaceName>,
    }

    /// The cluster's Argo CD.
    pub struct PlatformArgoCd {
        /// Argo CD's namespace. The default is `argocd`.
        namespace: Option<NamespaceName>,
    }
}

text! {
    /// The address of a repository, or a pattern of them.
    pub struct Repository checked by repository;
}

fn repository(text: &str) -> Result<(), Invalid> {
    let authority = text.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    if authority.and_then(|it| it.rsplit_once('@')).is_some_and(|(login, _)| login.contains(':')) {
        invalid!("it has a password, which the record would show; give that to Argo CD instead");
    }
    if text.starts_with('!') {
        invalid!(
            "Argo CD would take {text:?} to allow every other repository; list those that are allowed"
        );
    }
    if text.is_empty() || text.contains(char::is_whitespace) {
        invalid!("{text:?} is not a repository such as \"https://git.example.org/payments/*\"");
    }
    Ok(())
}

impl TenantArgoCd {
    fn check(&self, decoder: &mut Decoder) {
        if self.source_repos.is_empty() {
            decoder.error_at("source_repos", "nothing could be deployed; list a repository");
        }
    }
}

impl PlatformArgoCd {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("argocd")
    }
}
