//! Labels and annotations for namespaces.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{NoExpand, Regex};

use super::PodSecurityLevel;
use super::config::PodSecurityVersion;
use crate::keys;
use crate::names::{self, LabelValue, MetadataKey, NamespaceName};
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, text};

/// Kubernetes allows an object 256 KiB of annotations in all. Several blocks and the provider's own
/// annotations share that, so each block gets a quarter.
const MAX_ANNOTATIONS: usize = 64 << 10;

static USER_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*TENANT\.USERNAME\s*\}\}").expect("a constant pattern"));

block! {
    /// Labels and annotations of a tenant's namespaces.
    pub struct TenantMetadata {
        /// For all of the tenant's namespaces.
        common: Metadata,
        /// For sandboxes. `{{ TENANT.USERNAME }}` in a value stands for the sandbox's user.
        sandbox: SandboxMetadata,
        /// For the namespaces that the block names. A later block overrides an earlier one.
        specific: Vec<SpecificMetadata>,
    }

    /// Labels and annotations.
    pub struct Metadata checked by Metadata::check {
        /// Labels. Keys under `tenancy.tf/` are reserved.
        labels: BTreeMap<MetadataKey, LabelValue>,
        /// Annotations. Keys under `tenancy.tf/` are reserved.
        annotations: BTreeMap<MetadataKey, String>,
    }

    /// Labels and annotations that can name a sandbox's user.
    pub struct SandboxMetadata checked by SandboxMetadata::check {
        /// Labels. Characters of the user name that a label cannot hold become `-`.
        labels: BTreeMap<MetadataKey, SandboxLabelValue>,
        /// Annotations. They get the user name as it is.
        annotations: BTreeMap<MetadataKey, String>,
    }

    /// Labels and annotations of some namespaces.
    pub struct SpecificMetadata checked by SpecificMetadata::check {
        /// The namespaces, by full or listed name.
        namespaces: BTreeSet<NamespaceName>,
        /// Labels. Keys under `tenancy.tf/` are reserved.
        labels: BTreeMap<MetadataKey, LabelValue>,
        /// Annotations. Keys under `tenancy.tf/` are reserved.
        annotations: BTreeMap<MetadataKey, String>,
    }
}

text! {
    /// Text that is a valid label value once the user name is filled in.
    pub struct SandboxLabelValue
        checked by |text| names::label_value(&USER_NAME.replace_all(text, "user"));
}

/// Labels and annotations, ready to go on a namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamespaceMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl NamespaceMetadata {
    fn new<V: ToString>(
        labels: &BTreeMap<MetadataKey, V>,
        annotations: &BTreeMap<MetadataKey, String>,
    ) -> Self {
        Self {
            labels: labels
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            annotations: annotations
                .iter()
                .map(|(key, value)| (key.to_string(), value.clone()))
                .collect(),
        }
    }

    /// Adds `other`, which wins where both have a key.
    pub fn overlay(&mut self, other: Self) {
        self.labels.extend(other.labels);
        self.annotations.extend(other.annotations);
    }

    fn check(&self, decoder: &mut Decoder) {
        for (key, value) in &self.labels {
            if let Err(error) = check_pod_security_label(key, value) {
                decoder.error_at("labels", format!("{key}: {error}"));
            }
        }
        check_annotations(
            self.annotations.iter().map(|(key, value)| (key.as_str(), value)),
            decoder,
        );
    }
}

/// Reports `annotations` that are too large.
pub(super) fn check_annotations<'a>(
    annotations: impl Iterator<Item = (&'a str, &'a String)>,
    decoder: &mut Decoder,
) {
    let size: usize = annotations.map(|(key, value)| key.len() + value.len()).sum();
    if size > MAX_ANNOTATIONS {
        let message = format!("they take {size} bytes, and the most is {MAX_ANNOTATIONS}");
        decoder.error_at("annotations", message);
    }
}

/// The API server refuses a namespace with a Pod Security label that it does not understand.
fn check_pod_security_label(key: &str, value: &str) -> Result<(), Invalid> {
    let Some(name) = key.strip_prefix(keys::POD_SECURITY) else { return Ok(()) };
    let mode = name.trim_end_matches("-version");
    if !["enforce", "warn", "audit"].contains(&mode) {
        invalid!("Pod Security's labels are enforce, warn and audit, and each with \"-version\"");
    } else if mode == name {
        value.parse::<PodSecurityLevel>().map(drop)
    } else {
        value.parse::<PodSecurityVersion>().map(drop)
    }
}

impl Metadata {
    pub fn to_namespace_metadata(&self) -> NamespaceMetadata {
        NamespaceMetadata::new(&self.labels, &self.annotations)
    }

    pub(super) fn check(&self, decoder: &mut Decoder) {
        self.to_namespace_metadata().check(decoder);
    }
}

impl SandboxMetadata {
    pub fn to_namespace_metadata(&self, user: &str) -> NamespaceMetadata {
        let mut metadata = NamespaceMetadata::new(&self.labels, &self.annotations);
        for value in metadata.labels.values_mut() {
            *value = names::as_label_value(&USER_NAME.replace_all(value, NoExpand(user)));
        }
        for value in metadata.annotations.values_mut() {
            *value = USER_NAME.replace_all(value, NoExpand(user)).into_owned();
        }
        metadata
    }

    fn check(&self, decoder: &mut Decoder) {
        self.to_namespace_metadata("user").check(decoder);
    }
}

impl SpecificMetadata {
    pub fn to_namespace_metadata(&self) -> NamespaceMetadata {
        NamespaceMetadata::new(&self.labels, &self.annotations)
    }

    fn check(&self, decoder: &mut Decoder) {
        self.to_namespace_metadata().check(decoder);
    }
}
