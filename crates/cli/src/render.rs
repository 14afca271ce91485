//! `tenancy render`: a tenant's objects, without a cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use tenancy_core::manifest::Manifest;
use tenancy_core::model::layout;
use tenancy_core::model::{Quota, Spec, TemplateBlock, TemplateInstance, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId, group_of};
use tenancy_core::record::Status;
use tenancy_core::refusal::Refusals;
use tenancy_core::render;
use tenancy_core::resolve::{Placement, ResolvedTenant, SharedRecords, resolve};
use tenancy_core::template::{self, TemplateUse};
use tenancy_core::time::Timestamp;
use tenancy_core::words;
use tenancy_core::yaml::Document;

use crate::declared::Declared;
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
        let declared = Declared::read(&self.paths, &self.targets)?;
        let mut tenants: Vec<_> = declared.tenants.values().collect();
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
        for (tenant, status) in tenants {
            let rendered = objects_of(tenant, status, &declared, &mut notes);
            objects.extend(rendered.with_context(|| format!("tenant {}", tenant.name))?);
        }
        crate::output::print_objects(&objects)?;
        for note in notes {
            eprintln!("note: {note}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The namespaces of the tenants in `files`, with the limits that the provider puts into them.
pub fn namespaces_and_limits<'a>(
    files: impl IntoIterator<Item = (&'a Input, &'a [Document])>,
    targets: &Targets,
) -> Result<Vec<Object>> {
    let mut declared = Declared::default();
    for (input, documents) in files {
        for document in documents {
            declared.add_tenants(input, document, targets)?;
        }
    }
    let mut objects = Vec::new();
    for (tenant, status) in declared.tenants.values() {
        let shared = shared_records(tenant, &declared)
            .map_err(|id| anyhow!("tenant {} uses {id}, which the rules lack", tenant.name))?;
        let desired =
            render::render(&resolve(tenant, &shared, &status.namespaces, Timestamp::now()));
        objects.extend(desired.namespaces.into_iter().chain(desired.limits));
    }
    Ok(objects)
}

type Notes = std::collections::BTreeSet<String>;

fn objects_of(
    tenant: &Tenant,
    status: &Status,
    declared: &Declared,
    notes: &mut Notes,
) -> Result<Vec<Object>> {
    let lacking = |id| anyhow!("it uses {id}, which the input lacks; add that to it");
    let shared = shared_records(tenant, declared).map_err(lacking)?;
    let resolved = resolve(tenant, &shared, &status.namespaces, Timestamp::now());

    Refusals::check(resolved.budget_refusals.clone())?;

    let applies = |instance: &&TemplateInstance| {
        resolved.namespaces.values().any(|namespace| instance.selects(&namespace.metadata.labels))
    };
    let of_blocks = tenant.template.iter().map(TemplateBlock::template_id);
    let of_instances = shared.instances.values().filter(applies).map(TemplateInstance::template_id);
    if let Some(id) = of_blocks.chain(of_instances).find(|id| !shared.templates.contains_key(id)) {
        return Err(lacking(id));
    }

    let mut templated = Vec::new();
    for placement in resolved.placements(|_| true) {
        let usage = placement.template.usage;
        // A record does not show its sensitive arguments. It only names the Secret with them.
        let instance = usage.instance.and_then(|id| declared.instances.get(id));
        let users_status = instance.map_or(status, |(_, status)| status);
        let is_write_only = match instance {
            Some((instance, _)) => instance.sensitive_parameters_wo_version.is_some(),
            None => tenant.template.iter().any(|it| it.sensitive_parameters_wo_version.is_some()),
        };
        if users_status.secret.is_some() || is_write_only || !usage.sensitive_arguments.is_empty() {
            notes.insert(format!(
                "{usage} is left out for tenant {}, as it may have sensitive parameters",
                tenant.name
            ));
            continue;
        }
        let template = declared.templates.get(&usage.template.record_id());
        let has_secret = template.is_some_and(|(_, status)| status.secret.is_some());
        notes.extend(left_out(usage, has_secret));
        let objects = manifests(&placement, &resolved);
        templated.extend(objects.with_context(|| usage.to_string())?);
    }
    let mut held = status.namespaces.clone();
    for name in resolved.namespaces.keys() {
        held.entry(name.clone()).or_default();
    }
    templated.extend(tenancy_core::argocd::project(&resolved, &held).map(|it| it.object));
    let desired = render::render(&resolved);
    Ok([desired.namespaces, desired.limits, templated, desired.access].concat())
}

/// Fails with the address of a quota that is not declared.
fn shared_records(tenant: &Tenant, declared: &Declared) -> Result<SharedRecords, ObjectId> {
    let quota = |id| declared.quotas.get(&id).map(|(quota, _)| quota.clone()).ok_or(id);
    let of_environments =
        tenant.environment_quotas().map(|(name, id)| Ok((name.clone(), quota(id)?)));
    let config = declared.configs.values().next().map(|(config, _)| config.clone());
    let instances =
        declared.instances.iter().map(|(id, (instance, _))| (id.clone(), instance.clone()));
    let templates = declared
        .templates
        .iter()
        .map(|(id, (template, status))| (id.clone(), (template.clone(), status.chart.clone())));
    Ok(SharedRecords {
        quota: quota(Quota::KIND.named(&tenant.quota))?,
        environment_quotas: of_environments.collect::<Result<_, ObjectId>>()?,
        config: config.unwrap_or_default(),
        instances: instances.collect(),
        templates: templates.collect(),
        withdrawals: [].into(),
    })
}

fn left_out(usage: TemplateUse<'_>, has_secret: bool) -> Option<String> {
    let template = usage.template;
    let parts = [
        (
            "sensitive_manifests",
            has_secret
                || template.sensitive_manifests_wo_version.is_some()
                || !template.sensitive_manifests.0.is_empty(),
        ),
        ("go_template", template.go_template.is_some()),
        ("helm", template.helm.is_some()),
        ("copy", !template.copy.is_empty()),
    ];
    let parts = words::list(parts.iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name));
    (!parts.is_empty()).then(|| format!("of {}, this leaves out: {parts}", template.record_id()))
}

fn manifests(placement: &Placement<'_>, tenant: &ResolvedTenant<'_>) -> Result<Vec<Object>> {
    let usage = placement.template.usage;
    let permissions = tenant.template_permissions;
    let parameters = placement.parameters(tenant)?;
    let place = |body: Value| {
        let [api_version, name] =
            ["apiVersion", "kind"].map(|field| body[field].as_str().unwrap_or_default().to_owned());
        // With no cluster to ask, the cluster-scoped kinds are those that the config allows.
        let namespaced = !permissions.allows_cluster_scoped(&name, group_of(&api_version));
        let kind = Kind { name: name.into(), api_version: api_version.into(), plural: "".into() };
        let placed = template::place(&body, (kind, namespaced), usage, &parameters, permissions);
        Ok(placed.map_err(|(cause, _)| cause)?.object)
    };
    let bodies = usage.template.manifests.iter().flat_map(Manifest::objects);
    bodies.map(|body| place(parameters.fill(body))).collect()
}
