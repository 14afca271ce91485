//! Reads [`Records`] from files: records as kubectl prints them, or the output of `show -json`.

mod file;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail};
use tenancy_core::assess::shared_records;
use tenancy_core::model::{
    IntegrationConfig, KINDS, Quota, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::problem::Path;
use tenancy_core::record::{Declaration, Record, Records};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::resolve::{SharedRecords, resolve};
use tenancy_core::source::{Mode, Offline, Warnings};
use tenancy_core::time::Timestamp;
use tenancy_core::{keys, render, words};

pub use self::file::{Entry, File, Form};
use crate::show_json::Targets;

#[derive(Default)]
pub struct Declared {
    pub records: Records,
    /// The records whose sensitive arguments are in a Secret, and so not in the files.
    pub with_secret: BTreeSet<ObjectId>,
}

impl Declared {
    pub fn from_entries(entries: &[Entry<'_>]) -> Result<Self> {
        let mut declared = Self::without_templates(entries)?;
        declared.add::<Template>(entries)?;
        declared.add::<TemplateInstance>(entries)?;
        Ok(declared)
    }

    fn without_templates(entries: &[Entry<'_>]) -> Result<Self> {
        entries.iter().try_for_each(ensure_known_kind)?;
        let mut declared = Self::default();
        declared.add::<Tenant>(entries)?;
        declared.add::<Quota>(entries)?;
        declared.add::<Workspace>(entries)?;
        declared.add::<IntegrationConfig>(entries)?;
        Ok(declared)
    }

    /// The records as a cluster that has nothing else.
    pub fn source(&self) -> Offline<'_> {
        static NO_OBJECTS: BTreeMap<ObjectId, Object> = BTreeMap::new();
        Offline {
            records: &self.records,
            objects: &NO_OBJECTS,
            mode: Mode::Plan,
            warnings: Warnings::default(),
        }
    }

    pub fn tenants(&self) -> Result<Vec<(Tenant, &Record)>> {
        let records = self.records.of_kind(&Tenant::KIND).map(|it| &it.record);
        records.map(|record| Ok((record.spec()?, record))).collect()
    }

    fn add<S: Spec + PartialEq>(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        for entry in entries.iter().filter(|it| it.is::<S>()) {
            let fail = |cause: String| entry.unusable(&Path::default(), cause);
            let (spec, arguments) = entry.read::<S>()?;
            let id = spec.record_id();
            if self.records.known(&id).is_some_and(|first| first.spec::<S>().as_ref() != Ok(&spec))
            {
                let advice = if entry.object().is_null() { Targets::ADVICE } else { "keep one" };
                bail!(fail(format!("{} differs from an earlier {id}; {advice}", entry.name())));
            }
            let mut stored = Object::new(id.clone(), entry.object());
            stored.set(&["status"], entry.status().clone());
            let status = Record::try_from(stored).map_err(|error| fail(error.to_string()))?.status;
            let mut record = Declaration::planned::<S>(&id.name, &arguments).record;
            self.with_secret.extend(status.secret.is_some().then_some(id));
            record.status.update_from(status);
            self.records.insert(record);
        }
        Ok(())
    }
}

/// The namespaces of the tenants among `entries`, with the limits that the provider puts into them.
pub fn namespaces_and_limits(entries: &[Entry<'_>]) -> Result<Vec<Object>> {
    let declared = Declared::without_templates(entries)?;
    let mut objects = Vec::new();
    for (tenant, record) in declared.tenants()? {
        let shared = Offline::run(shared_records::without_templates(
            &declared.source(),
            &tenant,
            Some(record),
        ))?;
        let shared = or_lacking(shared).with_context(|| format!("tenant {}", tenant.name))?;
        let desired =
            render::render(&resolve(&tenant, &shared, &record.status.namespaces, Timestamp::now()));
        objects.extend(desired.namespaces.into_iter().chain(desired.limits));
    }
    Ok(objects)
}

/// Words the refusal of a missing record for someone who has passed files.
pub fn or_lacking(shared: Outcome<SharedRecords>) -> Result<SharedRecords> {
    shared.map_err(|refusals| {
        if let Some(Refusal::Missing { id, .. }) = refusals.iter().next() {
            return anyhow!("it uses {id}, which the input lacks; add that to it");
        }
        refusals.into()
    })
}

/// Fails on an object of the provider's API group that is no known kind of record. It was meant to
/// be one, and skipping it would hide the mistake.
fn ensure_known_kind(entry: &Entry<'_>) -> Result<()> {
    let [version, kind] =
        ["apiVersion", "kind"].map(|field| entry.object()[field].as_str().unwrap_or_default());
    let is_same_kind = |known: &Kind| known.api_version == version && known.name == kind;
    if entry.group() == keys::GROUP && !KINDS.iter().any(is_same_kind) {
        let supported = Tenant::KIND.api_version;
        let kinds = words::list(KINDS.map(|known| known.name));
        let cause = format!("there is no {kind:?} of {version}; {supported} has {kinds}");
        bail!(entry.unusable(&Path::default(), cause));
    }
    Ok(())
}
