//! Takes the rules from files: the output of `show -json`, the provider's records, or the objects of
//! Stakater's Multi-Tenant Operator (MTO).

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;
use tenancy_core::guardrail::Reservations;
use tenancy_core::model::layout::Layout;
use tenancy_core::model::{Policy, Spec, Tenant};
use tenancy_core::object::{elements, entries};
use tenancy_core::policy::Policies;
use tenancy_core::problem::Path;
use tenancy_core::render::declared_namespaces;
use tenancy_core::resolve::{TenantRules, namespace_arguments};
use tenancy_core::schema::{Declared, Decoder};
use tenancy_core::{keys, words};

use super::levels::{Above, Levels};
use super::namespaces::Namespaces;
use super::rulebook::Rulebook;
use super::spelling;
use crate::convert::MTO;
use crate::declared::{Entry, File, Form, namespaces_and_limits};
use crate::input::Input;
use crate::show_json::Targets;

/// The tenants as they will be once the plan in `input` is applied, or as a state has them.
pub fn from_plan(input: &Input, targets: &Targets) -> Result<(Rulebook, Namespaces)> {
    let files = [File::read(input.clone())?];
    ensure!(files[0].is_shown(), input.unusable(None, "this is not the output of `show -json`"));
    let read = read(&File::entries(&files, targets)?, Targets::ADVICE)?;
    ensure!(!read.0.is_empty(), input.unusable(None, "it has no tenancy_tenant"));
    Ok(read)
}

/// The Tenants in `paths`, combined with the IntegrationConfig and the Workspaces that are there too.
pub fn from_records(paths: &[PathBuf], targets: &Targets) -> Result<(Rulebook, Namespaces)> {
    if let Some(absent) = paths.iter().find(|path| path.as_os_str() != "-" && !path.exists()) {
        bail!(
            "{}: there is no such file or folder; to choose a tenant by its name, pass --name",
            absent.display()
        );
    }
    let read = read(&File::entries(&File::read_all(paths)?, targets)?, "name only one of them")?;
    let names = words::list(paths.iter().map(|path| Input::new(path).name()));
    ensure!(!read.0.is_empty(), "{names}: it has no Tenant of {} or {MTO}", keys::GROUP);
    Ok(read)
}

/// `advice` is the remedy for integration configs or workspaces that differ.
fn read(all: &[Entry<'_>], advice: &str) -> Result<(Rulebook, Namespaces)> {
    all.iter().try_for_each(spelling::check)?;
    let levels = Levels::read(all, advice)?;
    let mut rulebook = Rulebook::default();
    rulebook.reservations = levels.reservations();

    // A data source may show a tenant as it is before this plan.
    let name_of = |it: &Entry<'_>| Tenant::name_of(&it.arguments::<Tenant>());
    let declared: BTreeSet<_> =
        all.iter().filter(|it| it.is::<Tenant>()).filter_map(name_of).collect();
    let is_outdated = |it: &Entry<'_>| matches!(it.form, Form::Resource(it) if !it.is_managed && declared.contains(it.name()));
    let tenants: Vec<_> =
        all.iter().filter(|it| it.stands_for::<Tenant>() && !is_outdated(it)).collect();
    let (mut namespaces, mut lacks_config) = (Vec::new(), false);
    for entry in &tenants {
        let document = entry.arguments::<Tenant>();
        let above = levels.above(entry, &document)?;
        lacks_config |= above.documents.config.is_null() && entry.group() != MTO;
        add_tenant(entry, &document, &above, &mut rulebook)?;
        rulebook.reservations.extend(&Reservations::of_resource(&Tenant::KIND, &document));
        if above.tells_namespaces && entry.ensure_known(&namespace_arguments()).is_ok() {
            namespaces.extend(declared_namespaces(&document, &above.documents));
        }
    }
    if lacks_config {
        eprintln!(
            "note: the rules have no integration config, so any guardrails that it sets are not judged"
        );
    }
    let policies = all.iter().filter(|it| it.stands_for::<Policy>()).map(|it| Ok(it.read()?.0));
    rulebook.policies = Policies::new(policies.collect::<Result<_>>()?, namespaces);
    let objects = if tenants.iter().all(|it| it.group() == MTO) {
        Err(anyhow!("MTO's objects tell only the guardrails"))
    } else {
        namespaces_and_limits(all)
    };
    Ok((rulebook, Namespaces::new(objects)))
}

/// A plan may have many tenants with values that are not known, so that fails only what is judged by them.
fn add_tenant(
    entry: &Entry<'_>,
    document: &Value,
    Above { inherited, .. }: &Above,
    rulebook: &mut Rulebook,
) -> Result<()> {
    let rules = TenantRules::of_document(document, inherited);
    match &entry.form {
        Form::Resource(resource) => {
            let with_namespaces =
                TenantRules::need_namespaces(|name| document[name].clone(), inherited);
            let is_known = resource.ensure_known(&TenantRules::arguments(with_namespaces));
            let rules = is_known.and(rules.map_err(|problems| problems.to_string()));
            let lists = ["namespace_names", "sandbox_names"];
            let names = lists.iter().flat_map(|it| elements(&resource.values[it]));
            let names = names.filter_map(Value::as_str).map(String::from).collect();
            let names = resource.ensure_known(&lists).ok().map(|()| names);
            rulebook.add(resource.name(), resource.address, rules, names);
        }
        Form::Object { object, .. } => {
            let rules = rules.map_err(|problems| {
                let first = problems.0.first().map(|it| Tenant::block().path_in_spec(&it.path));
                entry.unusable(
                    &Path::default().fields("spec").concat(&first.unwrap_or_default()),
                    problems,
                )
            })?;
            let in_status = entries(&object["status"]["namespaces"]).map(|(name, _)| name.clone());
            let names = Layout::of_document(document, &mut Decoder::default())
                .map(|layout| layout.0.keys().map(ToString::to_string).chain(in_status).collect());
            rulebook.add(&rules.own.tenant.clone(), &entry.origin(), Ok(rules), names);
        }
    }
    Ok(())
}
