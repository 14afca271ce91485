//! Gives a template's object its namespace, labels and annotations. It refuses an object that the
//! integration config does not let templates make.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::injected;
use super::normalize::normalize;
use super::parameters::{Parameters, TemplateUse};
use super::random::RandomFields;
use crate::field_path::{self, FieldPattern, copy_from_live};
use crate::kinds::ManagedKind;
use crate::model::{Spec, TemplatePermissions};
use crate::object::{Kind, Object, ObjectId, entries, without_nulls};
use crate::problem::{Invalid, Path, invalid};
use crate::record::StartedJob;
use crate::refusal::{Outlook, TemplateOrigin};
use crate::{keys, size, words};

/// What the API server sets, and an exported manifest still has.
const SERVER_SET: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "managedFields",
    "selfLink",
];

/// An object that a template wants.
#[derive(Clone)]
pub struct TemplatedObject {
    pub object: Object,
    pub origin: TemplateOrigin,
    /// Whether it is kept as the template has it, or only created.
    pub sync: bool,
    pub replaceable: bool,
    /// Whether its values must not be shown.
    pub sensitive: bool,
    pub random_fields: RandomFields,
    ignored: Vec<FieldPattern>,
    secrets: Vec<String>,
}

/// Shows only the address, because the content may be secret.
impl fmt::Debug for TemplatedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.object.id, self.origin)
    }
}

impl From<TemplateUse<'_>> for TemplateOrigin {
    fn from(usage: TemplateUse<'_>) -> Self {
        Self { template: usage.template.record_id(), instance: usage.instance.cloned() }
    }
}

/// Places `body`, an object of `kind` that `usage` has rendered with `parameters`.
pub fn place(
    body: &Value,
    (kind, namespaced): (Kind, bool),
    usage: TemplateUse<'_>,
    parameters: &Parameters,
    permissions: &TemplatePermissions,
) -> Result<TemplatedObject, (Invalid, Outlook)> {
    let name = body["metadata"]["name"].as_str().unwrap_or_default();
    let named = body["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let id = match named.or(parameters.namespace()) {
        _ if !namespaced => kind.named(name),
        Some(namespace) if !namespace.contains('$') || parameters.namespace().is_some() => {
            kind.within(namespace, name)
        }
        _ => {
            let cause = format!(
                "{} is in no namespace; a template for a whole tenant has no NAMESPACE, so write \
                 one into `metadata.namespace`, such as ${{TENANT}}-prod",
                kind.named(name)
            );
            return Err((Invalid(cause), Outlook::Final));
        }
    };
    // Another resource of the same apply may be about to change the integration config.
    check_reach(&id, parameters, permissions)
        .map_err(|cause| (cause, Outlook::MayPassInThisApply))?;
    marked(id, body, usage, parameters, parameters.tenant())
        .map_err(|cause| (cause, Outlook::Final))
}

/// The object `id` with the fields of `body`, and with the marks of `tenant` and of its template.
fn marked(
    id: ObjectId,
    body: &Value,
    usage: TemplateUse<'_>,
    parameters: &Parameters,
    tenant: &str,
) -> Result<TemplatedObject, Invalid> {
    let ObjectId { kind, name, .. } = id.clone();
    let namespaced = id.namespace.is_some();
    let mut object = normalize(Object::from_json(id, without_nulls(body)))?;
    object.remove(&["status"]);
    for field in SERVER_SET.into_iter().chain((!namespaced).then_some("namespace")) {
        object.remove(&["metadata", field]);
    }
    for section in ["labels", "annotations"] {
        if let Some((key, _)) =
            entries(&object["metadata"][section]).find(|(key, _)| key.starts_with(keys::PREFIX))
        {
            invalid!(
                "{} has the key {key}, and those under {} are the provider's",
                object.id,
                keys::PREFIX
            );
        }
    }
    if kind == Kind::SECRET {
        // The API server does this too, and `stringData` could never be compared with what it
        // stores.
        for (key, value) in entries(&object.remove(&["stringData"]).unwrap_or_default()) {
            // A number cannot be turned back into its text: YAML has read 012345 as 5349.
            let Some(text) = value.as_str() else {
                invalid!("stringData.{key} of {} is not text; put it in quotes", object.id);
            };
            object.set(&["data", key], BASE64_STANDARD.encode(text));
        }
    }

    let mut object =
        object.with_label(keys::TENANT, tenant).with_label(keys::TEMPLATE, &usage.template.name);
    if usage.sync {
        // It names the object, because controllers copy annotations to objects of their own.
        let own = format!("{}/{name}", kind.name);
        let key = if usage.template.ignore_fields.is_empty() {
            keys::PROTECTED
        } else {
            keys::SHARED_WITH_OTHERS
        };
        object = object.with_annotation(key, &own);
    }
    size::check_object(&object)?;
    let secrets: Vec<_> = parameters.secrets().map(String::from).collect();
    let templated = TemplatedObject {
        origin: usage.into(),
        sync: usage.sync,
        replaceable: usage.template.replace_on_immutable_change,
        sensitive: kind == Kind::SECRET || !secrets.is_empty(),
        random_fields: RandomFields::default(),
        ignored: usage.template.ignore_fields.clone(),
        secrets,
        object,
    };
    let content = templated.object.body().to_string();
    Ok(templated.made_from(&content))
}

/// Whether `object` has the marks that [`place`] gives an object which is kept in sync. Unlike a
/// label, they name the object, and so are not true of a copy that a controller has made.
pub fn is_kept_in_sync(object: &Object) -> bool {
    let own = format!("{}/{}", object.id.kind.name, object.id.name);
    let names_it = |key| object.annotation(key) == Some(&own);
    object.label(keys::TEMPLATE).is_some()
        && [keys::PROTECTED, keys::SHARED_WITH_OTHERS].into_iter().any(names_it)
}

fn check_reach(
    id: &ObjectId,
    parameters: &Parameters,
    permissions: &TemplatePermissions,
) -> Result<(), Invalid> {
    let ObjectId { kind, name, .. } = id;
    if name.is_empty() || name.contains(['/', '%']) || [".", ".."].contains(&name.as_str()) {
        invalid!("a {} has the name {name:?}, which no object can have", kind.name);
    }
    let is_ours =
        keys::is_own_name(name) && (id.namespace.is_none() || ManagedKind::find(kind).is_some());
    if is_ours
        || kind.is_same_as(&Kind::NAMESPACE)
        || kind.group() == keys::GROUP
        || name.ends_with(".tenancy.tf")
    {
        invalid!(
            "{id} is the provider's to make, as are all namespaces and what is named tenancy or \
             tenancy-*"
        );
    }

    match id.namespace.as_deref() {
        None if !permissions.allows_cluster_scoped(&kind.name, kind.group()) => {
            invalid!(
                "{id} is cluster-scoped; to allow that, list {:?} in the integration config's \
                 `templates.cluster_scoped_kinds`",
                kind.name
            )
        }
        Some(keys::SYSTEM_NAMESPACE) => invalid!("{id} is in the provider's own namespace"),
        Some(other)
            if !parameters.covers(other) && !permissions.target_namespaces.contains(other) =>
        {
            let namespace = parameters.namespace().unwrap_or("the namespaces");
            invalid!(
                "{id} is outside {namespace}, which the template is applied to; to allow that, list \
             {other:?} in the integration config's `templates.target_namespaces`"
            )
        }
        _ => Ok(()),
    }
}

impl TemplatedObject {
    /// An `object` of `tenant` that the provider itself wants, under the template label `label`.
    pub fn built_in(object: Object, tenant: &str, label: &str) -> Self {
        let own = format!("{}/{}", object.id.kind.name, object.id.name);
        let object = (object.with_label(keys::TENANT, tenant).with_label(keys::TEMPLATE, label))
            .with_annotation(keys::PROTECTED, &own);
        Self::of_record(object.id.clone(), object)
    }

    /// An `object` that is kept as the `record` makes it.
    pub fn of_record(record: ObjectId, object: Object) -> Self {
        let content = object.body().to_string();
        let templated = Self {
            origin: TemplateOrigin { template: record, instance: None },
            sync: true,
            replaceable: false,
            sensitive: false,
            random_fields: RandomFields::default(),
            ignored: Vec::new(),
            secrets: Vec::new(),
            object,
        };
        templated.made_from(&content)
    }

    /// Annotates the object with a digest of `inputs`. While the live object has the same digest, a
    /// field that differs but that the provider still manages was changed by the API server or a
    /// webhook, and is no drift.
    pub fn made_from(mut self, inputs: &str) -> Self {
        self.object = self.object.with_annotation(keys::DIGEST, &words::digest(inputs)[..32]);
        self
    }

    /// What the record notes of it, if it is a Job that deletes itself once it has finished.
    pub fn as_started_job(&self) -> Option<StartedJob> {
        let object = &self.object;
        let deletes_itself = object.id.kind.is_same_as(&Kind::JOB)
            && object["spec"]["ttlSecondsAfterFinished"].is_number();
        let digest = object.annotation(keys::DIGEST).filter(|_| self.sync && deletes_itself)?;
        Some(StartedJob { id: object.id.clone(), digest: digest.to_owned() })
    }

    /// Whether it can be scaled, and its template decides how many replicas it has.
    pub fn fixes_replicas(&self) -> bool {
        let scalable =
            [Kind::DEPLOYMENT, Kind::STATEFUL_SET, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER];
        let is_scalable = scalable.iter().any(|kind| kind.is_same_as(&self.object.id.kind))
            || self.object["spec"]["replicas"].is_number();
        let Path(replicas) = Path::default().fields("spec.replicas");
        let is_ignored =
            || self.ignored_paths(&self.object).iter().any(|Path(it)| replicas.starts_with(it));
        self.sync && is_scalable && !is_ignored()
    }

    /// The paths of `ignore_fields` in it and in `live`, and of what it asks the cluster to fill in.
    pub(super) fn ignored_paths(&self, live: &Object) -> Vec<Path> {
        self.ignored
            .iter()
            .flat_map(|pattern| pattern.paths([self.object.body(), live.body()]))
            .chain(injected::requested_fields(&self.object))
            .collect()
    }

    /// Takes from `live` the fields of `ignore_fields`, and those at the `volatile` paths.
    pub fn keep_ignored_fields(&mut self, live: &Object, volatile: &[Path]) {
        let mut body = self.object.body().clone();
        let present = volatile.iter().filter(|path| field_path::at(live.body(), &path.0).is_some());
        copy_from_live(&mut body, live.body(), &present.cloned().collect::<Vec<_>>());
        copy_from_live(&mut body, live.body(), &self.ignored_paths(live));
        let mut object = Object::from_json(self.object.id.clone(), body);
        // The provider's own labels and annotations are kept, even if `ignore_fields` covers them.
        for section in ["labels", "annotations"] {
            let marks = entries(&self.object["metadata"][section])
                .filter(|(key, _)| key.starts_with(keys::PREFIX));
            marks.for_each(|(key, value)| object.set(&["metadata", section, key], value.clone()));
        }
        injected::keep_pull_secret(&mut object, live);
        self.object = object;
    }

    /// `text` without the values of sensitive parameters.
    pub fn redact(&self, text: &str) -> String {
        // A very short secret is left, because it would be found inside unrelated words.
        let long_enough = self.secrets.iter().filter(|secret| secret.len() > 3);
        long_enough.fold(text.to_owned(), |text, secret| text.replace(secret, "(sensitive)"))
    }
}
