//! A cluster in memory, for tests of what the provider decides.
//!
//! It stands in for the I/O of `tenancy-cluster`: it gathers an observation from a map of objects,
//! and carries out a change set on that map. It has one tenant, `team`. That a real API server
//! agrees with it is for the acceptance tests to show.

mod config;
mod execute;
mod observe;
mod withdraw;

use serde_json::{Value, json};
use tenancy_core::diff::destroy::{self, DestroyObservation};
use tenancy_core::diff::namespace_deletion::{DeletionPolicy, Removals};
use tenancy_core::diff::{ChangeSet, Extent, Objects, Operation, Stage, Step, diff};
use tenancy_core::kinds::MANAGED;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId, elements};
use tenancy_core::ownership::unrecorded;
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::{Record, Status};
use tenancy_core::render::render;
use tenancy_core::resolve::resolve;
use tenancy_core::words;

pub use self::config::Config;
pub use self::withdraw::noted;

/// The name of the one tenant.
pub const TEAM: &str = "team";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub objects: Objects,
    /// That of the tenant's record.
    pub status: Status,
    /// None until an apply has succeeded.
    pub private_state: Option<PrivateState>,
    created: u32,
}

impl Cluster {
    /// A cluster to which `config` has been applied.
    pub fn with(config: &Config) -> Self {
        let mut cluster = Self::default();
        cluster.apply(config);
        cluster
    }

    /// What an apply of `config` would do.
    pub fn plan(&self, config: &Config) -> ChangeSet {
        let operation = self.private_state.as_ref().map_or(Operation::Create, Operation::Update);
        self.diff(config, operation)
    }

    pub fn diff(&self, config: &Config, operation: Operation<'_>) -> ChangeSet {
        let status = self.restored_status();
        let ownership = self.ownership(config);
        let tenant = resolve(&config.tenant, &config.shared, &ownership.held, config.now);
        let desired = render(&tenant).confined_to(&ownership.held);
        let observed = self.observe(&tenant, ownership, operation);
        let mut record = Record::new(config.tenant.record_id());
        record.set_document::<Tenant>(config.tenant_document());
        diff(&tenant, &desired, &status, &observed, operation).limited_to_what_fits(&record)
    }

    /// Applies `config`, which must not be refused.
    #[track_caller]
    pub fn apply(&mut self, config: &Config) {
        let changes = self.plan(config);
        assert_eq!(refusals(&changes), "");
        self.execute(&changes);
        self.private_state = Some(PrivateState::new(&config.tenant, &self.status));
    }

    /// What a destroy would do, with the rules for deletion that `config` has for the platform.
    pub fn plan_destroy(&self, config: &Config) -> ChangeSet {
        let private_state = self.private_state.as_ref().unwrap();
        let mut status = self.restored_status();
        let (held, mut strays): (Vec<_>, Vec<_>) =
            self.of_kind(&Kind::NAMESPACE).cloned().partition(|it| status.proves(TEAM, it));
        strays.retain(|namespace| unrecorded::is_marked(namespace, TEAM));
        status.keep_only(|name| held.iter().any(|it| it.id.name == name));
        let policy = DeletionPolicy::on_destroy(private_state, &config.shared.config.deletion);
        let removals = Removals::decide(policy, &held, &status.namespaces).releasing(&strays);
        let cluster_roles = destroy::own_cluster_roles(&status);
        let observed = DestroyObservation {
            bindings: self.leaving_bindings(&removals),
            contents: self.contents(&removals),
            projects: self.of_kind(&Kind::APP_PROJECT).cloned().collect(),
            cluster_roles: cluster_roles.filter_map(|id| self.objects.get(id)).cloned().collect(),
        };
        destroy::destroy(private_state, &status, &removals, &observed)
    }

    /// Carries out as much of `changes` as they allow, and updates the record.
    pub fn execute(&mut self, changes: &ChangeSet) {
        if changes.extent == Extent::Nothing {
            return;
        }
        self.status = changes.status_before.clone();
        for change in allowed_steps(changes).flat_map(|step| &step.changes) {
            self.perform(&change.action);
        }
        if changes.extent == Extent::Everything {
            self.finish(changes);
        }
    }

    /// Creates the object `Kind/namespace/name` as someone else would, with a new UID.
    pub fn create(&mut self, address: &str, body: Value) {
        self.store(Object::from_json(id(address), body));
    }

    /// Puts a namespace back as `backup` has it, with all that it held, under new UIDs.
    pub fn restore(&mut self, backup: &Self, namespace: &str) {
        let id = Kind::NAMESPACE.named(namespace);
        self.delete(&id);
        self.store(backup.objects[&id].clone());
        let inside =
            backup.objects.values().filter(|it| it.id.namespace.as_deref() == Some(namespace));
        inside.for_each(|object| self.store(object.clone()));
    }

    /// Creates a RoleBinding as someone else would.
    pub fn bind(&mut self, address: &str, cluster_role: &str, users: &[&str]) {
        let subject = |name| json!({ "apiGroup": RBAC, "kind": "User", "name": name });
        let role = json!({ "apiGroup": RBAC, "kind": "ClusterRole", "name": cluster_role });
        let subjects: Value = users.iter().map(subject).collect();
        self.create(address, json!({ "roleRef": role, "subjects": subjects }));
    }

    /// Deletes an object. A namespace takes its contents with it.
    pub fn delete(&mut self, id: &ObjectId) {
        self.objects.remove(id);
        if id.kind == Kind::NAMESPACE {
            self.objects.retain(|inside, _| inside.namespace.as_ref() != Some(&id.name));
        }
    }

    #[track_caller]
    pub fn get(&self, address: &str) -> &Object {
        self.objects.get(&id(address)).unwrap_or_else(|| panic!("there is no {address}"))
    }

    /// Sets one field of an object, as `kubectl edit` would.
    #[track_caller]
    pub fn edit(&mut self, address: &str, path: &[&str], value: impl Into<Value>) {
        let mut object = self.get(address).clone();
        object.set(path, value);
        self.objects.insert(object.id.clone(), object);
    }

    pub fn has(&self, address: &str) -> bool {
        self.objects.contains_key(&id(address))
    }

    pub fn of_kind<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        let kind = kind.clone();
        self.objects.values().filter(move |object| object.id.kind == kind)
    }

    fn restored_status(&self) -> Status {
        let mut status = self.status.clone();
        self.private_state.iter().for_each(|private_state| private_state.restore(&mut status));
        status
    }
}

const RBAC: &str = "rbac.authorization.k8s.io";

/// The kind `name`, and whether it is namespaced.
fn kind(name: &str) -> (Kind, bool) {
    let others = [
        Kind::CLAIM,
        Kind::SERVICE,
        Kind::DEPLOYMENT,
        Kind::JOB,
        Kind::POD,
        Kind::CONFIG_MAP,
        Kind::APP_PROJECT,
        Kind::new("v1", "ServiceAccount", "serviceaccounts"),
    ];
    let mut kinds = MANAGED.iter().map(|managed| managed.kind.clone()).chain(others);
    let kind = kinds.find(|kind| kind.name == name).unwrap();
    (kind, name != "Namespace" && !name.starts_with("Cluster"))
}

/// Parses `Kind/name` or `Kind/namespace/name`.
pub fn id(address: &str) -> ObjectId {
    let (kind_name, rest) = address.split_once('/').unwrap();
    let (kind, _) = kind(kind_name);
    rest.split_once('/')
        .map_or_else(|| kind.named(rest), |(inside, name)| kind.within(inside, name))
}

/// The steps that an apply goes through with.
pub fn allowed_steps(changes: &ChangeSet) -> impl Iterator<Item = &Step> {
    changes.steps.iter().filter(|step| match changes.extent {
        Extent::Everything => true,
        Extent::WithoutTemplates => !step.needs_templates,
        Extent::Nothing => false,
    })
}

/// The changes of one stage, such as `delete RoleBinding/team-dev/tenancy-editor-edit`.
pub fn stage(changes: &ChangeSet, stage: Stage) -> Vec<String> {
    changes.stage(stage).map(ToString::to_string).collect()
}

/// Every change, in order.
pub fn all(changes: &ChangeSet) -> Vec<String> {
    changes.changes().map(ToString::to_string).collect()
}

/// Every refusal, one on a line.
pub fn refusals(changes: &ChangeSet) -> String {
    words::join(changes.refusals(), "\n")
}

/// The names of the subjects of a binding.
pub fn subjects(binding: &Object) -> Vec<&str> {
    let entries = elements(&binding.body()["subjects"]).iter();
    entries.filter_map(|entry| entry["name"].as_str()).collect()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
