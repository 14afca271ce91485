//! How the provider runs `tenancy reconcile` in the cluster.

use std::collections::BTreeSet;

use crate::names::{NamespaceName, ObjectName};
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, text};

block! {
    /// The Deployment `reconcile` in `tenancy-system`.
    pub struct Reconcile checked by Reconcile::check {
        /// An image whose entrypoint is `tenancy`, of the provider's own version.
        image: Image,
        /// The Secrets in `tenancy-system` with which nodes pull the image.
        image_pull_secrets: BTreeSet<ObjectName>,
        /// How many pods run, from 1 to 5. One works, and the others stand by. The default is 2.
        replicas: Option<u32>,
        /// The namespaces whose pods may read `/metrics`, which has every tenant's quotas and costs.
        /// The default is none.
        scrape_from: BTreeSet<NamespaceName>,
    }
}

text! {
    /// The name of a container image.
    pub struct Image checked by image;
}

fn image(text: &str) -> Result<(), Invalid> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@[]".contains(&byte);
    if text.is_empty() || text.contains("://") || !text.bytes().all(is_allowed) {
        invalid!("{text:?} is not an image; write such as \"registry.example.org/tenancy:0.3.0\"");
    }
    Ok(())
}

impl Reconcile {
    fn check(&self, decoder: &mut Decoder) {
        match self.replicas {
            Some(0) => decoder
                .error_at("replicas", "it must be 1 or more; to stop reconcile, remove the block"),
            Some(6..) => decoder
                .error_at("replicas", "it must be 5 or fewer, as only one pod works at a time"),
            _ => {}
        }
    }
}
