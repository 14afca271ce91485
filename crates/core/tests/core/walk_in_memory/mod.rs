//! The walk on the cluster in memory, and whether it has every argument.

mod world;

use std::collections::BTreeSet;

use rand::prelude::*;
use serde_json::Value;
use tenancy_core::model::{
    IntegrationConfig, Policy, Quota, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use tenancy_core::object::elements;
use tenancy_core::schema::{Block, Declared, Schema};

use self::world::InMemory;
use crate::walk::configuration::Configuration;
use crate::walk::walk;

/// The arguments that change no answer, each with the reason. A path also stands for all below it.
const HARMLESS: &[(&str, &str)] = &[
    ("tenancy_tenant.deletion_protection", "it can only refuse a destroy"),
    ("tenancy_tenant.namespaces.purge_only_if_empty", "it can only refuse a purge"),
    ("tenancy_integration_config.deletion", "it can only refuse or put off a purge"),
    ("tenancy_integration_config.quota_valid_range", "it can only refuse a quota"),
    ("tenancy_integration_config.reserved_namespaces", "it can only refuse a namespace"),
    ("tenancy_integration_config.templates", "it can only refuse a template"),
    ("tenancy_integration_config.argocd", "it moves an object outside the tenants"),
    ("tenancy_integration_config.reconcile", "its objects are outside the tenants"),
    ("tenancy_template.helm", "it gives objects, as `manifests` does"),
    ("tenancy_template.go_template", "it gives objects, as `manifests` does"),
    ("tenancy_template.sensitive_manifests", "it gives objects, as `manifests` does"),
    ("tenancy_template.sensitive_manifests_wo_version", "it gives objects, as `manifests` does"),
    ("tenancy_template.scope", "it gives objects, as `manifests` does"),
    ("tenancy_template.copy", "it gives only Secrets and ConfigMaps"),
    ("tenancy_template.name", "it names the template"),
    ("tenancy_template.version", "it names the template"),
    ("tenancy_template_instance.version", "it names the template"),
    ("tenancy_tenant.template.version", "it names the template"),
    ("tenancy_workspace.name", "it names the workspace"),
    ("tenancy_workspace.deletion", "it can only refuse or put off a purge"),
    ("tenancy_quota.name", "it names the quota"),
    ("tenancy_template_instance.sensitive_parameters", "it is as `parameters`"),
    ("tenancy_template_instance.sensitive_parameters_wo_version", "it is as `parameters`"),
    ("tenancy_tenant.template.sensitive_parameters", "it is as `parameters`"),
    ("tenancy_tenant.template.sensitive_parameters_wo_version", "it is as `parameters`"),
];

#[test]
fn the_findings_equal_what_changes() {
    let setting = |name: &str, default| {
        std::env::var(format!("TENANCY_TEST_{name}")).map_or(default, |it| it.parse().unwrap())
    };
    walk(&mut InMemory::default(), setting("SEED", 1), setting("STEPS", 50)).assert_mostly_judged();
}

/// Each argument of `block` by its path below `parent`, with its values in `documents`.
fn arguments<'a>(
    parent: &str,
    block: &Block,
    documents: &[&'a Value],
) -> Vec<(String, Vec<&'a Value>)> {
    let of_field = |field: &tenancy_core::schema::Field| {
        let path = format!("{parent}.{}", field.name);
        let values = documents.iter().map(|it| &it[field.name]);
        match (&field.schema, field.schema.block()) {
            (Schema::Block(block), _) => arguments(&path, block, &values.collect::<Vec<_>>()),
            (_, Some(block)) => {
                arguments(&path, block, &values.flat_map(elements).collect::<Vec<_>>())
            }
            (_, None) => vec![(path, values.filter(|it| !it.is_null()).collect())],
        }
    };
    block.fields.iter().flat_map(of_field).collect()
}

#[test]
fn every_argument_is_edited_or_listed_as_harmless() {
    let blocks = [
        (Tenant::TYPE_NAME, Tenant::block()),
        (Quota::TYPE_NAME, Quota::block()),
        (IntegrationConfig::TYPE_NAME, IntegrationConfig::block()),
        (Template::TYPE_NAME, Template::block()),
        (TemplateInstance::TYPE_NAME, TemplateInstance::block()),
        (Policy::TYPE_NAME, Policy::block()),
        (Workspace::TYPE_NAME, Workspace::block()),
    ];
    let mut untouched = BTreeSet::new();
    for (name, block) in blocks {
        untouched.extend(arguments(name, block, &[]).into_iter().map(|(path, _)| path));
    }
    for (harmless, _) in HARMLESS {
        let count = untouched.len();
        untouched.retain(|path| path != harmless && !path.starts_with(&format!("{harmless}.")));
        assert!(untouched.len() < count, "there is no argument {harmless}");
    }

    let (random, mut before) = (&mut StdRng::seed_from_u64(1), Configuration::default());
    for _ in 0..20_000 {
        let mut after = before.clone();
        after.tidy(random).unwrap_or_else(|| after.edit(random));
        for (address, document) in
            after.0.iter().filter(|(address, it)| before.0.get(address) != Some(it))
        {
            let (name, block) = blocks.iter().find(|(name, _)| *name == address.0).unwrap();
            let old = arguments(name, block, &Vec::from_iter(before.0.get(address)));
            for (new, old) in arguments(name, block, &[document]).into_iter().zip(old) {
                if new != old {
                    untouched.remove(&new.0);
                }
            }
        }
        if untouched.is_empty() {
            return;
        }
        before = after;
    }
    panic!(
        "give these values in tests/walk/arguments.rs, or list them as harmless: {untouched:#?}"
    );
}
