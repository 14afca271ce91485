//! A cluster in memory, for tests of what the provider decides.
//!
//! It is a map of objects, which the product's own assessment reads. Its tests are about the tenant
//! `team`, and `others` has any more. That a real API server agrees with it is for the acceptance
//! tests to show.

mod assess;
mod config;
mod execute;
mod withdraw;

use serde_json::{Value, json};
use tenancy_core::diff::{ChangeSet, Extent, Objects, Operation, Stage, Step};
use tenancy_core::kinds::{INSPECTED, MANAGED};
use tenancy_core::object::{Kind, Object, ObjectId, elements};
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::{Records, Status};
use tenancy_core::source::Offline;
use tenancy_core::words;

pub use self::config::Config;
pub use self::withdraw::noted;

/// The name of the one tenant.
pub const TEAM: &str = "team";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub objects: Objects,
    /// The status of the tenant's record.
    pub status: Status,
    /// None until an apply has succeeded.
    pub private_state: Option<PrivateState>,
    /// The records of other tenants, and of policies.
    pub others: Records,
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
        self.diff(config, self.operation())
    }

    /// The tenant's next apply.
    pub fn operation(&self) -> Operation<'_> {
        self.private_state.as_ref().map_or(Operation::Create, Operation::Update)
    }

    /// Applies `config`, which must not be refused.
    #[track_caller]
    pub fn apply(&mut self, config: &Config) {
        let changes = self.plan(config);
        assert_eq!(refusals(&changes), "");
        self.execute(&changes);
        self.private_state = Some(PrivateState::new(&config.tenant, &self.status));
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

    /// Installs an Argo CD that deploys with only a tenant's rights.
    pub fn install_argocd(&mut self) {
        let settings = ["impersonation.enabled", "requireOverridePrivilegeForRevisionSync"];
        let data: Value =
            settings.iter().map(|it| (format!("application.sync.{it}"), "true")).collect();
        self.create("Namespace/argocd", json!({}));
        self.create("ConfigMap/argocd/argocd-cm", json!({ "data": data }));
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

fn kind(name: &str) -> Kind {
    let mut known = MANAGED.iter().map(|managed| &managed.kind).chain(INSPECTED).cloned();
    let api_version = if name == "AppProject" { &Kind::APP_PROJECT.api_version } else { "v1" };
    known.find(|kind| kind.name == name).unwrap_or_else(|| Offline::kind_named(api_version, name))
}

/// Parses `Kind/name` or `Kind/namespace/name`.
pub fn id(address: &str) -> ObjectId {
    let (kind_name, rest) = address.split_once('/').unwrap();
    let kind = kind(kind_name);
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
