//! The labels and annotations that the provider writes. Once released, none changes its meaning.

/// The API group of the records.
pub const GROUP: &str = "tenancy.tf";
/// Users cannot set keys that start with this.
pub const PREFIX: &str = "tenancy.tf/";
/// The field manager of every write.
pub const MANAGER: &str = "tenancy";
/// Holds the locks, and the secret parts of records.
pub const SYSTEM_NAMESPACE: &str = "tenancy-system";

/// Label: the tenant that an object belongs to.
pub const TENANT: &str = "tenancy.tf/tenant";
/// Label: a namespace's name as its tenant lists it, or `sandbox`.
pub const KIND: &str = "tenancy.tf/kind";
/// Label: the tenant has let go of this namespace without deleting it.
pub const RELEASED: &str = "tenancy.tf/released";
/// Label: part of the install that all tenants share.
pub const SHARED: &str = "tenancy.tf/shared";
/// Label: a deleted record that is kept for those that still use it.
pub const RETIRED: &str = "tenancy.tf/retired";

/// Annotation: the revision of the provider that wrote a record or a part of the install.
pub const REVISION: &str = "tenancy.tf/revision";
/// Annotation: the namespace existed before any tenant had it.
pub const ADOPTED: &str = "tenancy.tf/adopted";
/// Annotation: the keys of the labels that the configuration put on a namespace.
pub const OWN_LABELS: &str = "tenancy.tf/labels";
/// Annotation: the keys of the annotations that the configuration put on a namespace.
pub const OWN_ANNOTATIONS: &str = "tenancy.tf/annotations";

/// The label that Kubernetes gives every namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// What Pod Security admission's labels start with.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/";
