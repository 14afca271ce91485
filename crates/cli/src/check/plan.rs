//! `tenancy check --plan`: reads tenants' rules from the `show -json` output of a plan or a state.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tenancy_core::guardrail::Rules;
use tenancy_core::model::Policy;
use tenancy_core::object::elements;
use tenancy_core::policy::Policies;
use tenancy_core::render::declared_namespaces;
use tenancy_core::resolve::{NAMESPACE_CONFIG_ARGUMENTS, TenantRules, namespace_arguments};
use tenancy_core::schema::Declared;
use tenancy_core::yaml::Scalars;

use super::namespaces::Namespaces;
use super::rulebook::{Rulebook, one_config};
use crate::declared::{File, namespaces_and_limits};
use crate::input::Input;
use crate::show_json::{ResourceInstance, Targets};

/// The tenants as they will be once the plan in `input` is applied, or as a state has them.
pub fn read(input: &Input, targets: &Targets) -> Result<(Rulebook, Namespaces)> {
    let file = File::read(input.clone(), Scalars::Kubernetes)?;
    let Some(resources) =
        file.documents.iter().find_map(|document| targets.resources(&document.value))
    else {
        bail!(input.unusable(None, "this is not the output of `show -json`"));
    };
    let resources = resources.map_err(|cause| input.unusable(None, cause))?;
    let of_type =
        |name: &'static str| resources.iter().filter(move |resource| resource.type_name == name);

    let configs = || of_type("tenancy_integration_config");
    configs()
        .try_for_each(|config| config.ensure_known(&Rules::CONFIG_ARGUMENTS))
        .map_err(|cause| input.unusable(None, cause))?;
    let of_configs = configs().map(|config| (config.address.to_owned(), config.values.clone()));
    let config = one_config(of_configs, Targets::ADVICE)?;

    let tenants = || of_type("tenancy_tenant");
    let managed: BTreeSet<_> =
        tenants().filter(|tenant| tenant.is_managed).map(ResourceInstance::name).collect();
    let mut rulebook = Rulebook::default();
    for tenant in tenants().filter(|tenant| tenant.is_managed || !managed.contains(tenant.name())) {
        let with_namespaces = TenantRules::need_namespaces(|name| tenant.values[name].clone());
        let rules = tenant.ensure_known(&TenantRules::arguments(with_namespaces)).and_then(|()| {
            TenantRules::of_document(tenant.values, &config).map_err(|error| error.to_string())
        });
        let names = ["namespace_names", "sandbox_names"];
        let listed = names
            .iter()
            .flat_map(|argument| elements(&tenant.values[argument]))
            .filter_map(Value::as_str)
            .map(String::from);
        let namespaces = tenant.ensure_known(&names).is_ok().then(|| listed.collect());
        rulebook.add(tenant.name(), tenant.address, rules, namespaces);
    }
    ensure!(!rulebook.is_empty(), input.unusable(None, "it has no tenancy_tenant"));

    let policies =
        of_type("tenancy_policy").map(|it| policy(it).map_err(|cause| input.unusable(None, cause)));
    let config = configs().next();
    let is_config_known =
        config.is_none_or(|it| it.ensure_known(&NAMESPACE_CONFIG_ARGUMENTS).is_ok());
    let known =
        tenants().filter(|it| is_config_known && it.ensure_known(&namespace_arguments()).is_ok());
    let config = config.map_or(&Value::Null, |config| config.values);
    let namespaces = known.flat_map(|tenant| declared_namespaces(tenant.values, config));
    rulebook.policies = Policies::new(policies.collect::<Result<_, _>>()?, namespaces);
    Ok((rulebook, Namespaces::new(namespaces_and_limits(std::slice::from_ref(&file), targets))))
}

fn policy(resource: &ResourceInstance<'_>) -> Result<Policy, String> {
    resource.ensure_known(&Policy::block().fields.iter().map(|it| it.name).collect::<Vec<_>>())?;
    Policy::of_resource(resource.values)
        .map_err(|problems| format!("{}: {problems}", resource.address))
}
