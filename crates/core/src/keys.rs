//! The labels and annotations that the provider writes. Once released, none changes its meaning.
//!
//! The annotations that hold the settings of guardrails are named in each guardrail's own file.

/// The API group of the records.
pub const GROUP: &str = "tenancy.tf";
/// Users cannot set keys that start with this.
pub const PREFIX: &str = "tenancy.tf/";
/// The field manager of every write.
pub const MANAGER: &str = "tenancy";
/// Holds the locks, and the secret parts of records.
pub const SYSTEM_NAMESPACE: &str = "tenancy-system";
/// The roles that `tenancy rbac` prints for plans. It is not `tenancy-*`, which in a tenant's
/// namespace would be the provider's to prune.
pub const PLAN_TEMPLATES: &str = "tenancy:plan-templates";

/// Label: the tenant that an object belongs to.
pub const TENANT: &str = "tenancy.tf/tenant";
/// Label: a namespace's name as its tenant lists it, or `sandbox`, or `self-service`. See
/// [`Origin::label`](crate::model::layout::Origin::label).
pub const KIND: &str = "tenancy.tf/kind";
/// Label: whoever created this self-service namespace has asked for one that can go away again.
pub const PREVIEW: &str = "tenancy.tf/preview";
/// Label: the environment of its tenant that a namespace is in, if it is in one.
pub const ENVIRONMENT: &str = "tenancy.tf/environment";
/// Label: the workspace that a namespace's tenant is in, or whose `binding` block a RoleBinding is for.
pub const WORKSPACE: &str = "tenancy.tf/workspace";
/// Label: a tenant holds this namespace, and it is no sandbox. Vault's roles can only select by labels that are there.
pub const ACTIVE: &str = "tenancy.tf/active";
/// The label [`TEMPLATE`] of the objects of `account` blocks. No template's name has a dot.
pub const OF_ACCOUNTS: &str = "tenancy.account";
/// What a namespace's label for one of its tenant's `previous_names` starts with.
pub const WAS: &str = "tenancy.tf/was-";
/// Label: the record of a tenant that has `previous_names`.
pub const RENAMED: &str = "tenancy.tf/renamed";
/// Label: the tenant has let go of this namespace without deleting it.
pub const RELEASED: &str = "tenancy.tf/released";
/// Label: what becomes of objects in this namespace that break a guardrail.
pub const ENFORCEMENT: &str = "tenancy.tf/enforcement";
/// Label: a pod in this namespace gets the default node selector, if the cluster can fill it in.
pub const FILLS_NODE_SELECTOR: &str = "tenancy.tf/fills-node-selector";
/// Label: only the platform and Kubernetes itself may write in this namespace.
pub const CORDONED: &str = "tenancy.tf/cordoned";
/// Label: this namespace sleeps, so its CronJobs make no Jobs.
pub const ASLEEP: &str = "tenancy.tf/asleep";
/// Label: the operator that a RoleBinding is for.
pub const OPERATOR: &str = "tenancy.tf/operator";
/// Label: the `binding` block that a RoleBinding is for.
pub const BINDING: &str = "tenancy.tf/binding";
/// Label: the `inbound` or `outbound` block that a NetworkPolicy is for.
pub const CONNECTION: &str = "tenancy.tf/connection";
/// Label: the template that made an object.
pub const TEMPLATE: &str = "tenancy.tf/template";
/// Label: a digest of the address of the record whose sensitive arguments a Secret holds.
pub const RECORD: &str = "tenancy.tf/record";
/// Label: the month of a sheet of the [ledger](crate::ledger).
pub const MONTH: &str = "tenancy.tf/month";
/// Label: part of the install that all tenants share.
pub const SHARED: &str = "tenancy.tf/shared";
/// Label: a deleted record that is kept for those that still use it.
pub const RETIRED: &str = "tenancy.tf/retired";
/// On the objects that the `reconcile` block has made, and that go with it.
pub const RECONCILE: &str = "tenancy.tf/reconcile";
/// On the namespaces that `tenancy verify` makes and removes.
pub const TRIAL: &str = "tenancy.tf/trial";

/// Annotation: the [revision](crate::revision) of a record or of a part of the install.
pub const REVISION: &str = "tenancy.tf/revision";
/// Annotation: the time at which a RoleBinding or a NetworkPolicy ends, or a namespace with a `ttl`.
pub const EXPIRES: &str = "tenancy.tf/expires";
/// Annotation: on the ResourceQuota of a namespace in a pool, the share that a split gives it.
pub const BASE_SHARE: &str = "tenancy.tf/base-share";
/// Annotation: on a workload that waited for its pool, the resource version of the ResourceQuota
/// that had room for it; on a workload that slept, the time at which it woke. Any change to a
/// workload makes its controller try again at once.
pub const RETRIED: &str = "tenancy.tf/retried";
/// Annotation: a sleep has suspended this Job, and the wake resumes it.
pub const SUSPENDED: &str = "tenancy.tf/suspended";
/// Annotation: the namespace's own UID, if an owner created it. Admission lets nobody add this
/// later.
pub const MADE_BY_OWNER: &str = "tenancy.tf/made-by-owner";
/// Annotation: the user whose sandbox a namespace is.
pub const USER: &str = "tenancy.tf/user";
/// Annotation: the namespace existed before any tenant had it.
pub const ADOPTED: &str = "tenancy.tf/adopted";
/// Annotation: the Pod Security level that a namespace enforced when its tenant took it over.
pub const LEVEL_FOUND: &str = "tenancy.tf/pod-security-found";
/// Annotation: the exceptions to a namespace's guardrails and policies, as `rule,expires,name,value` on each line.
pub const EXCEPTIONS: &str = "tenancy.tf/exceptions";
/// Annotation: the namespace's expression for hosts comes from a level above its tenant.
pub const INHERITS_HOST_PATTERN: &str = "tenancy.tf/inherits-host-pattern";
/// Annotation: the keys of the labels that the configuration put on a namespace.
pub const OWN_LABELS: &str = "tenancy.tf/labels";
/// Annotation: the keys of the annotations that the configuration put on a namespace or an account.
pub const OWN_ANNOTATIONS: &str = "tenancy.tf/annotations";
/// Annotation: the tenant's members in this namespace, one to a line, such as `User jo`.
pub const MEMBERS: &str = "tenancy.tf/members";
/// Annotation: the same with their roles, such as `owner User jo`, where an environment sets those.
pub const ROLES: &str = "tenancy.tf/roles";
/// Annotation: the outsiders whom members may bind roles to, as in [`MEMBERS`].
pub const ALLOWED_SUBJECTS: &str = "tenancy.tf/allowed-subjects";
/// Annotation: the namespaces whose service accounts members may bind here, unless that is all of
/// [`NAMESPACES`].
pub const ACCOUNT_NAMESPACES: &str = "tenancy.tf/account-namespaces";
/// Annotation: the tenant's namespaces, but for sandboxes and previews.
pub const NAMESPACES: &str = "tenancy.tf/namespaces";
/// Annotation: what the protection policy lets members do here.
pub const ALLOWANCES: &str = "tenancy.tf/allowances";
/// Annotations: the tenants, namespaces and address blocks that isolation lists, such as
/// `tenant:search,cidr:10.0.0.0/8`. Members may name them in their own NetworkPolicies.
pub const INGRESS_PEERS: &str = "tenancy.tf/ingress-peers";
pub const EGRESS_PEERS: &str = "tenancy.tf/egress-peers";
/// Annotations: the [traffic](crate::traffic::NetworkGrant) that is allowed besides, one grant to a line.
pub const INGRESS_GRANTS: &str = "tenancy.tf/ingress-grants";
pub const EGRESS_GRANTS: &str = "tenancy.tf/egress-grants";
/// Annotation: `false`, if members may not let their pods out to the platform's namespaces.
pub const PLATFORM_EGRESS: &str = "tenancy.tf/platform-egress";
/// Annotation: `environment` or `namespace`, if members may admit no more of their tenant than
/// that.
pub const ALLOW_FROM: &str = "tenancy.tf/allow-from";
/// Annotation: with [`ALLOW_FROM`], the namespaces of the tenant that members may admit by name.
pub const INGRESS_NAMESPACES: &str = "tenancy.tf/ingress-namespaces";
/// Annotations: who passes the protection policy, one name or expression to a line.
pub const PRIVILEGED_USERS: &str = "tenancy.tf/privileged-users";
pub const PRIVILEGED_GROUPS: &str = "tenancy.tf/privileged-groups";
pub const PRIVILEGED_NAMESPACES: &str = "tenancy.tf/privileged-namespaces";
/// Annotations: who never passes it, one name or expression to a line.
pub const DENIED_USERS: &str = "tenancy.tf/denied-users";
pub const DENIED_GROUPS: &str = "tenancy.tf/denied-groups";
/// Annotation: what templates had made in a namespace when it was released, as in a record.
pub const INVENTORY: &str = "tenancy.tf/inventory";
/// Annotation: the templated workloads of a namespace that members may not scale, such as
/// `deployments.apps/web`.
pub const FIXED_REPLICAS: &str = "tenancy.tf/fixed-replicas";
/// Annotation: a digest of what a templated object was made from.
pub const DIGEST: &str = "tenancy.tf/digest";
/// Annotation: the `renew_random_values` with which a templated object's random values were made.
pub const RENEWAL: &str = "tenancy.tf/renewal";
/// Annotation: `Kind/name` of this templated object, which members can neither change nor delete.
pub const PROTECTED: &str = "tenancy.tf/protected";
/// Annotation: as [`PROTECTED`], for an object with `ignore_fields`, which others may change.
pub const SHARED_WITH_OTHERS: &str = "tenancy.tf/undeletable";

/// The label that Kubernetes gives every namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// What Pod Security admission's labels start with.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/";
/// What the labels start with that add a ClusterRole's rules to another's.
pub const AGGREGATE_TO: &str = "rbac.authorization.k8s.io/aggregate-to-";

/// Whether an object of one of the kinds that the provider renders has a name that is kept for it.
pub fn is_own_name(name: &str) -> bool {
    name == "tenancy" || name.starts_with("tenancy-")
}

/// The label on the namespaces of the tenant that once had `name`, unless that is too long for a label.
pub fn was(name: &str) -> Option<String> {
    let key = format!("{WAS}{name}");
    (key.len() - PREFIX.len() <= 63).then_some(key)
}
