//! The ClusterRoles that ship with the provider. Their rules follow from the tables in [`kinds`].

pub use k8s_openapi::api::rbac::v1::PolicyRule;

use crate::guardrail::RuleSource;
use crate::k8s::api_server_slice;
use crate::kinds::{self, INSPECTED, INSTALLED, MANAGED};
use crate::model::{Guardrails, IntegrationConfig, KINDS, Spec, Tenant, Workspace};
use crate::object::{Kind, Object};
use crate::pool::Waiting;
use crate::rbac::self_service::{CONFINED, LABEL, OWNER, RESOURCE, ROOM};
use crate::rbac::{READ, WRITE, cluster_role, previews, read_reservations, rule};
use crate::{argocd, hibernation, keys, ledger};

/// With these two reviews, `tenancy reconcile` tells who may read its metrics.
pub const TOKEN_REVIEW: Kind = Kind::new("authentication.k8s.io/v1", "TokenReview", "tokenreviews");
pub const SUBJECT_ACCESS_REVIEW: Kind =
    Kind::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");

/// The name of reconcile's Deployment, and of its other objects in `tenancy-system`.
pub const RECONCILE_NAME: &str = "reconcile";
/// The Leases that tell when reconcile last ran.
pub const HEARTBEAT_LEASE: &str = "reconcile-last-run";
pub const LEADER_LEASE: &str = "reconcile-leader";

/// Enough for refresh and plan. It cannot write, and cannot read Secrets.
pub(super) fn plan() -> Object {
    cluster_role("tenancy-plan", reads())
}

/// Enough for apply and destroy. Whoever can bind any role can become anything, so treat it as
/// `cluster-admin`.
pub(super) fn apply() -> Object {
    let more = vec![
        rule(Kind::CLUSTER_ROLE.group(), &["clusterroles"], &["bind", "escalate"]),
        rule(Kind::ROLE.group(), &["roles"], &["bind"]),
        rule("", &["secrets"], &[READ, WRITE].concat()),
        list_everything(),
        rule("", &["events"], &["create"]),
        rule("coordination.k8s.io", &["leases"], &["get", "create", "update", "delete"]),
    ];
    let of_reconcile = [Kind::ROLE, Kind::DEPLOYMENT];
    let rules = [
        reads(),
        on_all_that_is_written(WRITE),
        more,
        for_hibernation(),
        named(&[RECONCILE_NAME], on(&of_reconcile, WRITE)),
        // `tenancy verify` asks what reconcile may do.
        on([&SUBJECT_ACCESS_REVIEW], &["create"]),
    ];
    cluster_role("tenancy-apply", rules.concat())
}

/// The role of `tenancy reconcile`, which comes with its Deployment and not with the install. It
/// can repair all that a tenant is made of, but cannot delete a namespace.
pub fn reconcile() -> Object {
    cluster_role("tenancy:reconcile", to_reconcile())
}

pub fn to_reconcile() -> Vec<PolicyRule> {
    let managed = MANAGED.iter().map(|managed| &managed.kind);
    let records = KINDS.into_iter().filter(|kind| *kind != Tenant::KIND).collect::<Vec<_>>();
    let bind_default_roles = PolicyRule {
        resource_names: Some(["admin", "edit", "view"].map(String::from).into()),
        ..rule(Kind::CLUSTER_ROLE.group(), &["clusterroles"], &["bind"])
    };
    let classes = Guardrails::rules().into_iter().filter_map(|rule| rule.classes.as_ref());
    let rules = [
        on([&Kind::NAMESPACE], &[READ, &["create", "update"]].concat()),
        on(
            managed.filter(|kind| **kind != Kind::NAMESPACE),
            &[READ, &["create", "update", "delete"]].concat(),
        ),
        vec![bind_default_roles],
        on([&Tenant::KIND], &[READ, &["update"]].concat()),
        on(&records, &["get", "list"]),
        // A change of prices holds in the ledger from the second in which it is applied.
        on([&IntegrationConfig::KIND], &["watch"]),
        on([&ledger::KIND], &["get", "list", "create", "update", "delete"]),
        on([&TOKEN_REVIEW, &SUBJECT_ACCESS_REVIEW], &["create"]),
        // Kubernetes lets it write a tenant's own ClusterRoles only if it holds all that they
        // grant. The other way would be the verb `escalate`, with which it could grant anything.
        vec![rule(keys::GROUP, &[RESOURCE], &[CONFINED, LABEL, OWNER, ROOM]), read_reservations()],
        on(classes, READ),
        on([&Kind::NODE], &["list"]),
        api_server_endpoints(),
    ];
    rules.concat()
}

/// What owners get in a namespace that they may delete.
pub(super) fn delete_previews() -> Object {
    cluster_role(previews::ROLE, for_previews())
}

/// What `tenancy reconcile` needs besides, to delete previews and to let owners do that. Admission
/// keeps it from deleting any other namespace.
pub fn for_previews() -> Vec<PolicyRule> {
    on([&Kind::NAMESPACE], &["delete", previews::CONFINED])
}

/// What `tenancy reconcile` needs besides, to note what tenants hold of a workspace's budget.
pub fn for_budgets() -> Vec<PolicyRule> {
    on([&Workspace::KIND], &["update"])
}

/// What it takes to tell whether a namespace is empty, and what holds up its deletion.
pub fn list_everything() -> PolicyRule {
    rule("*", &["*"], &["list"])
}

/// What `tenancy reconcile` needs besides, to see what waits for a pool and to have it retried.
pub fn for_pools() -> Vec<PolicyRule> {
    let controllers: Vec<_> = Waiting::controllers().collect();
    [
        on([&Kind::EVENT, &Kind::POD], &["list", "watch"]),
        on(&controllers, &["list", "watch", "patch"]),
        on(kinds::PRICED, &["list"]),
    ]
    .concat()
}

/// What it takes to delete the pods of a namespace that sleeps, and to call them back.
pub fn for_hibernation() -> Vec<PolicyRule> {
    [
        on([&Kind::POD], &["list", "delete"]),
        on(hibernation::CONTROLLERS.iter().chain([&Kind::CRON_JOB]), &["list", "patch"]),
        on([&Kind::JOB], &["list", "watch", "patch"]),
        vec![rule(Kind::JOB.group(), &["jobs/status"], &["patch"])],
    ]
    .concat()
}

/// What `tenancy reconcile` needs besides, to add up the costs that no quota counts.
pub fn for_prices() -> Vec<PolicyRule> {
    on(kinds::PRICED, &["list", "watch"])
}

/// What it takes to tell with whose rights Argo CD syncs.
pub fn argocd_settings() -> PolicyRule {
    PolicyRule {
        resource_names: Some(vec![argocd::SETTINGS.into()]),
        ..rule("", &[&Kind::CONFIG_MAP.plural], &["get"])
    }
}

fn api_server_endpoints() -> Vec<PolicyRule> {
    named(&[&api_server_slice().name], on([&Kind::ENDPOINT_SLICE], READ))
}

fn reads() -> Vec<PolicyRule> {
    [
        on_all_that_is_written(READ),
        on(INSPECTED, READ),
        vec![argocd_settings()],
        api_server_endpoints(),
        on(kinds::PLUGIN_POLICIES.iter().map(|it| &it.0), &["list"]),
        named(&[RECONCILE_NAME], on([&Kind::ROLE], &["get"])),
        named(&[HEARTBEAT_LEASE, LEADER_LEASE], on([&Kind::LEASE], &["get"])),
    ]
    .concat()
}

/// `rules`, for the objects of these `names` alone.
fn named(names: &[&str], mut rules: Vec<PolicyRule>) -> Vec<PolicyRule> {
    for rule in &mut rules {
        rule.resource_names = Some(names.iter().map(ToString::to_string).collect());
    }
    rules
}

fn on_all_that_is_written(verbs: &[&str]) -> Vec<PolicyRule> {
    let managed = MANAGED.iter().map(|managed| &managed.kind);
    let mut rules = on(managed.chain(INSTALLED), verbs);
    rules.extend(on([&Kind::APP_PROJECT, &Kind::SERVICE_ACCOUNT], verbs));
    rules.push(rule(keys::GROUP, &["*"], verbs));
    rules
}

/// The rules that grant `verbs` on `kinds`.
fn on<'a>(kinds: impl IntoIterator<Item = &'a Kind>, verbs: &[&str]) -> Vec<PolicyRule> {
    let groups = kinds::by_group(kinds);
    groups.iter().map(|(group, resources)| rule(group, resources, verbs)).collect()
}
