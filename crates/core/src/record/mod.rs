//! Records: each resource as the cluster stores it, in `tenancy.tf/v1`.
//!
//! The spec is the user's arguments, spelt in camel case. The [`Status`] is the provider's own.
//! Both change in one write, so there is no status subresource.

mod allocations;
mod records;
mod secret;
mod status;
mod surroundings;
mod withdrawal;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::allocations::Allocations;
pub use self::records::{Declaration, Records};
pub use self::secret::{secret_id, values_for};
pub use self::status::{
    HeldNamespace, HeldNamespaces, Phase, Purge, SleepOverride, StartedJob, Status,
};
pub use self::surroundings::{Holder, Surroundings};
pub use self::withdrawal::{NamesByTemplate, Withdrawal};
use crate::model::{Spec, Workspace};
use crate::object::{Object, ObjectId, elements};
use crate::problem::Problems;
use crate::revision::{REVISION, revision_of};
use crate::schema::Sensitive;
use crate::{keys, words};

/// A record of any kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    object: Object,
    pub status: Status,
    /// Empty as it is read, until they are fetched from the Secret that its status names.
    pub secrets: Secrets,
    /// Why the stored status cannot be read, in which case `status` has only a part of it.
    damage: Option<String>,
}

/// The sensitive parts of a spec, by their JSON pointers.
pub type Secrets = Sensitive<BTreeMap<String, Value>>;

/// Why a record cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("{id} has a status that cannot be read ({cause}); restore it, or delete the record")]
    Status { id: ObjectId, cause: String },
    #[error("{id} is not valid ({problems}); apply the configuration that declares it")]
    Spec { id: ObjectId, problems: Problems },
    #[error(
        "{id} was written by a newer provider (revision {revision}; this one is {REVISION}); \
         upgrade the provider"
    )]
    Newer { id: ObjectId, revision: u32 },
}

impl TryFrom<Object> for Record {
    type Error = Unusable;

    fn try_from(object: Object) -> Result<Self, Unusable> {
        let record = Self::salvage(object);
        record.ensure_readable().map(|()| record)
    }
}

impl Record {
    /// As much of a record as can be read. That is enough to tell whom it concerns, so that one
    /// which is damaged, or from a newer provider, does not stop everyone else.
    pub fn salvage(object: Object) -> Self {
        let stored = &object["status"];
        let (status, damage) = match Option::<Status>::deserialize(stored) {
            Ok(status) => (status.unwrap_or_default(), None),
            Err(error) => (Status::salvage(stored), Some(error.to_string())),
        };
        Self { object, status, secrets: Secrets::default(), damage }
    }

    /// A record that is not stored yet.
    pub fn new(id: ObjectId) -> Self {
        Self {
            object: Object::from_json(id, json!({ "spec": {} })),
            status: Status::default(),
            secrets: Secrets::default(),
            damage: None,
        }
    }

    pub fn id(&self) -> &ObjectId {
        &self.object.id
    }

    pub fn name(&self) -> &str {
        &self.object.id.name
    }

    /// The record as it was read.
    pub fn stored(&self) -> &Object {
        &self.object
    }

    /// The record as it is to be written.
    pub fn to_object(&self) -> Object {
        let mut object = self.object.clone();
        let mut status = Cow::Borrowed(&self.status);
        if !status.allocations.is_empty()
            && let Ok(workspace) = self.spec::<Workspace>()
        {
            status.to_mut().allocations.keep_only(&workspace.limits());
        }
        object.set(&["status"], json!(status));
        object.remove(&["metadata", "labels", keys::RETIRED]);
        object.remove(&["metadata", "labels", keys::RENAMED]);
        if !elements(&object["spec"]["previousNames"]).is_empty() {
            object = object.with_label(keys::RENAMED, "true");
        }
        // An older provider would undo what follows from any of these.
        let has_news = self.status.withdrawal.is_some()
            || self.status.renamed_to.is_some()
            || !self.status.surroundings.is_empty();
        if has_news && revision_of(&object) < Some(Withdrawal::SINCE) {
            object = object.with_annotation(keys::REVISION, &Withdrawal::SINCE.to_string());
        }
        match self.status.phase {
            Phase::Retired => object.with_label(keys::RETIRED, "true"),
            _ => object,
        }
    }

    /// This change of the record that was `read`, as a change of the `live` one. It is `None` unless only the
    /// allocations have changed since, and this leaves those alone.
    pub fn rebased(&self, read: &Self, live: &Self) -> Option<Self> {
        let mut as_read = live.status.clone();
        as_read.allocations.clone_from(&read.status.allocations);
        let is_same = live.object.uid() == read.object.uid()
            && live.object["spec"] == read.object["spec"]
            && as_read == read.status;
        let has_new_allocations = live.status.allocations != read.status.allocations;
        if !is_same || !has_new_allocations || self.status.allocations != read.status.allocations {
            return None;
        }
        let mut rebased = self.clone();
        rebased.object.set(&["metadata", "resourceVersion"], live.object.resource_version());
        rebased.status.allocations.clone_from(&live.status.allocations);
        Some(rebased)
    }

    /// The user's document, with as many of its sensitive arguments as have been fetched.
    pub fn document<S: Spec>(&self) -> Value {
        let mut spec = self.object["spec"].clone();
        for (pointer, value) in &self.secrets.0 {
            insert(&mut spec, pointer, value);
        }
        let mut document = S::block().to_document(&spec);
        S::add_identity(&mut document, self.name());
        document
    }

    /// This record as the apply that has noted a withdrawal will leave it, or else as it is. It is
    /// `None` if that is a destroy.
    pub fn latest(&self) -> Option<Cow<'_, Self>> {
        let Some(withdrawal) = &self.status.withdrawal else { return Some(Cow::Borrowed(self)) };
        let mut latest = Self { secrets: Secrets::default(), ..self.clone() };
        latest.object.set(&["spec"], withdrawal.spec.clone()?);
        Some(Cow::Owned(latest))
    }

    /// Replaces the spec with `document`, which ends a withdrawal. Fields that this release does not
    /// know stay.
    pub fn set_document<S: Spec>(&mut self, document: &Value) {
        self.status.withdrawal = None;
        let old = &self.object["spec"];
        let mut spec = S::block().to_spec(document);
        for pointer in S::block().unknown_in(old) {
            insert(&mut spec, &pointer, old.pointer(&pointer).unwrap_or_default());
        }
        self.secrets = Sensitive(S::block().take_secrets(&mut spec));
        self.object.set(&["spec"], spec);
        self.object.remove(&["spec", "name"]);
        let revision = S::revision_for(document);
        self.object.set(&["metadata", "annotations", keys::REVISION], revision.to_string());
    }

    /// A digest of the templates and the selectors of the blocks that have `secrets`, unless no block
    /// has any. Secrets go by position, so after an edit of the spec this tells if they still fit.
    pub fn digest_of_aims(&self, secrets: &Secrets) -> Option<String> {
        let aim = |pointer: &String| {
            let (block, _) = pointer.rsplit_once('/')?;
            block.rsplit('/').next()?.parse::<usize>().ok()?;
            let block = self.object["spec"].pointer(block).unwrap_or_default();
            Some(json!([block["template"], block["version"], block["selector"]]))
        };
        let aims: Vec<_> = secrets.0.keys().filter_map(aim).collect();
        (!aims.is_empty()).then(|| words::digest(json!(aims).to_string()))
    }

    /// The phase as it is stored, which may be one that this release does not know.
    pub fn phase_name(&self) -> &str {
        self.object["status"]["phase"].as_str().unwrap_or("Creating")
    }

    /// Fails if only a part of the status could be read.
    pub fn ensure_readable(&self) -> Result<(), Unusable> {
        let Some(cause) = self.damage.clone() else { return Ok(()) };
        self.ensure_not_newer()?;
        Err(Unusable::Status { id: self.id().clone(), cause })
    }

    /// Fails if a write by this provider could lose a part of the record.
    pub fn ensure_writable(&self) -> Result<(), Unusable> {
        self.ensure_not_newer().and_then(|()| self.ensure_readable())
    }

    fn ensure_not_newer(&self) -> Result<(), Unusable> {
        match revision_of(&self.object) {
            Some(revision) if revision > REVISION => {
                Err(Unusable::Newer { id: self.id().clone(), revision })
            }
            _ => Ok(()),
        }
    }

    /// The spec. That of a newer provider will do, as long as it uses nothing new.
    pub fn spec<S: Spec>(&self) -> Result<S, Unusable> {
        let spec = S::read(&self.document::<S>());
        if spec.is_err() || !S::block().unknown_in(&self.object["spec"]).is_empty() {
            self.ensure_not_newer()?;
        }
        spec.map_err(|problems| Unusable::Spec { id: self.id().clone(), problems })
    }
}

/// Sets the field at the JSON `pointer`, if the mapping that it belongs in is there.
fn insert(spec: &mut Value, pointer: &str, value: &Value) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Value::Object(parent)) = spec.pointer_mut(parent)
    {
        parent.insert(key.replace("~1", "/").replace("~0", "~"), value.clone());
    }
}
