//! `tenancy render`: a tenant's objects, without a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use tenancy_core::assess::{shared_records, templated_objects};
use tenancy_core::model::{Spec, Template, Tenant, layout};
use tenancy_core::object::Object;
use tenancy_core::record::Record;
use tenancy_core::refusal::Refusals;
use tenancy_core::resolve::resolve;
use tenancy_core::source::Offline;
use tenancy_core::template::TemplateUse;
use tenancy_core::time::Timestamp;
use tenancy_core::{accounts, argocd, render, words};

use crate::declared::{Declared, File, or_lacking};
use crate::input::Input;
use crate::show_json::Targets;

const EXAMPLES: &str = "\
Of templates it prints the plain manifests, and names on standard error what it leaves out: what is
sensitive, and what needs Helm or the cluster.

Examples:
  tofu show -json plan.bin | tenancy render --name payments
  kubectl get tenancy -o yaml > records.yaml && tenancy render records.yaml";

/// Print the objects that tenants get, without a cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Render {
    /// Records as kubectl prints them, or the output of `show -json`; - or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only this tenant
    #[arg(long, value_name = "TENANT")]
    name: Option<String>,
    #[command(flatten)]
    targets: Targets,
}

impl Render {
    pub fn run(self) -> Result<ExitCode> {
        Input::ensure_any(&self.paths)?;
        let files = File::read_all(&self.paths)?;
        let declared = Declared::from_entries(&File::entries(&files, &self.targets)?)?;
        let mut tenants = declared.tenants()?;
        ensure!(
            !tenants.is_empty(),
            "the input has no Tenant record and no tenancy_tenant; for HCL, team files or what \
             `tenancy convert` makes of MTO's objects, pass the `show -json` of a plan"
        );
        if let Some(clash) = layout::clashes(tenants.iter().map(|(tenant, _)| tenant)).first() {
            bail!("{clash}");
        }
        if let Some(name) = &self.name {
            let hint =
                words::did_you_mean(name, tenants.iter().map(|(tenant, _)| tenant.name.as_str()));
            tenants.retain(|(tenant, _)| *tenant.name == **name);
            ensure!(!tenants.is_empty(), "the input has no tenant {name:?}{hint}");
        }
        let mut objects = Vec::new();
        let mut notes = Notes::new();
        for (tenant, record) in &tenants {
            let rendered = objects_of(tenant, record, &declared, &mut notes);
            objects.extend(rendered.with_context(|| format!("tenant {}", tenant.name))?);
        }
        crate::output::print_objects(&objects)?;
        for note in notes {
            eprintln!("note: {note}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

type Notes = BTreeSet<String>;

fn objects_of(
    tenant: &Tenant,
    record: &Record,
    declared: &Declared,
    notes: &mut Notes,
) -> Result<Vec<Object>> {
    let source = declared.source();
    let mut shared =
        or_lacking(Offline::run(shared_records::read(&source, tenant, Some(record)))?)?;
    let mut left_out = BTreeMap::new();
    for (id, (template, _)) in &mut shared.templates {
        left_out.insert(
            id.clone(),
            take_all_but_manifests(template, declared.with_secret.contains(id)),
        );
    }
    if tenant.connections().any(|it| it.cidr.is_some() || it.bare_names().next().is_some()) {
        notes.insert(
            "an apply also leaves the pods' ranges out of address blocks, and ties a namespace that a \
             connection names to its holder"
                .into(),
        );
    }
    let resolved = resolve(tenant, &shared, &record.status.namespaces, Timestamp::now());
    Refusals::check(resolved.budget_refusals.clone())?;

    let may_be_sensitive = |usage: TemplateUse<'_>| {
        let is_write_only = match usage.instance.and_then(|id| shared.instances.get(id)) {
            Some(instance) => instance.sensitive_parameters_wo_version.is_some(),
            None => tenant.template.iter().any(|it| it.sensitive_parameters_wo_version.is_some()),
        };
        is_write_only
            || !usage.sensitive_arguments.is_empty()
            || declared.with_secret.contains(usage.instance.unwrap_or(record.id()))
    };
    let (sensitive, plain): (Vec<_>, Vec<_>) = resolved
        .placements(|_| true)
        .into_iter()
        .partition(|it| may_be_sensitive(it.template.usage));
    notes.extend(sensitive.iter().map(|it| {
        format!(
            "{} is left out for tenant {}, as it may have sensitive parameters",
            it.template.usage, tenant.name
        )
    }));
    left_out.retain(|id, parts| {
        !parts.is_empty() && plain.iter().any(|it| it.template.usage.template.record_id() == *id)
    });
    notes.extend(left_out.iter().map(|(id, parts)| format!("of {id}, this leaves out: {parts}")));
    let mut templated = Offline::run(templated_objects(&source, &resolved, &plain))??;

    let mut held = record.status.namespaces.clone();
    for name in resolved.namespaces.keys() {
        held.entry(name.clone()).or_default();
    }
    let built_in =
        accounts::objects(&resolved, &held).into_iter().chain(argocd::project(&resolved, &held));
    templated.extend(built_in.map(|it| it.object));
    let desired = render::render(&resolved);
    Ok([desired.namespaces, desired.limits, templated, desired.access].concat())
}

/// Leaves `template` only its plain manifests, and gives the names of the arguments that it has lost.
fn take_all_but_manifests(template: &mut Template, has_secret: bool) -> String {
    let has_sensitive = !std::mem::take(&mut template.sensitive_manifests.0).is_empty();
    let parts = [
        (
            "sensitive_manifests",
            has_sensitive || has_secret || template.sensitive_manifests_wo_version.is_some(),
        ),
        ("go_template", template.go_template.take().is_some()),
        ("helm", template.helm.take().is_some()),
        ("copy", !std::mem::take(&mut template.copy).is_empty()),
    ];
    words::list(parts.iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name))
}
