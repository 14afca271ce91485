//! The converted resources as a whole: their addresses, the references between them, and the ways
//! in which they will behave differently from MTO.

use std::collections::BTreeSet;

use serde_json::Value;
use tenancy_core::model::layout::{self, SANDBOX};
use tenancy_core::model::{IntegrationConfig, Spec, Tenant};
use tenancy_core::object::elements;
use tenancy_core::problem::PathStep;
use tenancy_core::schema::Block;
use tenancy_core::{keys, words};

use super::source::{Note, path};
use super::{labels, template};
use crate::hcl::{self, References};

/// The types of resource, in the order in which they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceType {
    Config,
    Quota,
    Template,
    Policy,
    Tenant,
    Instance,
}

impl ResourceType {
    fn type_name(self) -> &'static str {
        match self {
            Self::Config => "tenancy_integration_config",
            Self::Quota => "tenancy_quota",
            Self::Template => "tenancy_template",
            Self::Policy => "tenancy_policy",
            Self::Tenant => "tenancy_tenant",
            Self::Instance => "tenancy_template_instance",
        }
    }
}

pub struct Resource {
    pub ty: ResourceType,
    pub block: &'static Block,
    pub arguments: Value,
    /// The file and line of the MTO object. The note's text is that object's kind and name.
    pub origin: Note,
    /// The label keys that the resource's selectors test.
    pub selector_keys: BTreeSet<String>,
}

impl Resource {
    fn name(&self) -> &str {
        if self.ty == ResourceType::Config {
            "this"
        } else {
            self.arguments["name"].as_str().unwrap_or_default()
        }
    }

    /// The order in which resources are printed. No two resources of a [`Platform`] share it.
    fn key(&self) -> (ResourceType, &str) {
        (self.ty, self.name())
    }

    fn note(&self, text: &str) -> Note {
        Note { text: format!("{}: {text}", self.origin.text), ..self.origin.clone() }
    }
}

/// The resources, sorted by type and name, each with its Terraform address.
#[derive(Default)]
pub struct Platform(Vec<(String, Resource)>);

impl Platform {
    /// Fails if two different resources have the same type and name, because either could be the
    /// one that is meant.
    pub fn new(mut resources: Vec<Resource>) -> anyhow::Result<Self> {
        resources.sort_by(|left, right| left.key().cmp(&right.key()));
        let mut platform = Self::default();
        let mut addresses = BTreeSet::new();
        for resource in resources {
            if let Some((_, previous)) = platform.0.last()
                && previous.key() == resource.key()
            {
                anyhow::ensure!(
                    previous.arguments == resource.arguments,
                    "{}:{}: {} differs from the one of that name at {}:{}; convert one \
                     cluster's files at a time",
                    resource.origin.file,
                    resource.origin.line,
                    resource.origin.text,
                    previous.origin.file,
                    previous.origin.line
                );
                continue;
            }
            let mut address =
                format!("{}.{}", resource.ty.type_name(), hcl::identifier(resource.name()));
            while !addresses.insert(address.clone()) {
                address.push('_');
            }
            platform.0.push((address, resource));
        }
        Ok(platform)
    }

    fn all(&self, ty: ResourceType) -> impl Iterator<Item = &Resource> {
        self.0.iter().map(|(_, resource)| resource).filter(move |resource| resource.ty == ty)
    }

    fn address(&self, ty: ResourceType, name: &str) -> Option<&str> {
        let found = self.0.binary_search_by(|(_, resource)| resource.key().cmp(&(ty, name)));
        found.ok().map(|index| self.0[index].0.as_str())
    }

    /// Lists the namespaces that templates copy from in the config's `copy_from`. MTO's templates
    /// may copy from anywhere, but the provider's only from there.
    pub fn allow_copies(&mut self, notes: &mut Vec<Note>) {
        let sources: BTreeSet<_> = self
            .all(ResourceType::Template)
            .flat_map(|template| template::copy_sources(&template.arguments))
            .filter(|namespace| !namespace.contains('$'))
            .map(String::from)
            .collect();
        let has_config = self.all(ResourceType::Config).next().is_some();
        for template in self.all(ResourceType::Template) {
            for from in template::copy_sources(&template.arguments) {
                let outcome = if has_config && sources.contains(from) {
                    "is now in"
                } else {
                    "has to be listed, unless it is the tenant's own, in"
                };
                notes.push(template.note(&format!(
                    "it copies from {from}, which {outcome} `templates.copy_from` of the \
                     integration config"
                )));
            }
        }
        if let Some((_, config)) =
            self.0.iter_mut().find(|(_, resource)| resource.ty == ResourceType::Config)
        {
            config.arguments["templates"]["copy_from"] = Value::from_iter(sources);
        }
    }

    /// Adds a note on each selector that may match other namespaces than it did under MTO.
    pub fn check_selectors(&self, notes: &mut Vec<Note>) {
        let given: BTreeSet<_> = self
            .0
            .iter()
            .flat_map(|(_, resource)| labels::given(&resource.arguments))
            .map(|(key, _)| key)
            .collect();
        for (_, resource) in &self.0 {
            let is_known = |key: &&String| {
                key.starts_with(keys::PREFIX)
                    || *key == keys::NAMESPACE_NAME
                    || given.contains(key.as_str())
            };
            notes.extend(resource.selector_keys.iter().filter(|key| !is_known(key)).map(|key| {
                resource.note(&format!(
                    "it selects by {key}, which nothing here gives to a namespace; a label from \
                     anywhere else does not count"
                ))
            }));
            let own = labels::given(&resource.arguments)
                .into_iter()
                .filter(|(_, value)| **value != SANDBOX);
            notes.extend(own.filter_map(|(key, _)| {
                Some(resource.note(&format!(
                    "it sets {key} itself, but selectors on that now look at {}; select those \
                     namespaces by another label",
                    labels::equivalent(key)?
                )))
            }));
        }
    }

    /// Reports the namespaces that an apply would refuse, so that they can be fixed while MTO still
    /// runs.
    pub fn check_namespaces(&self, notes: &mut Vec<Note>) {
        let config = self
            .all(ResourceType::Config)
            .find_map(|resource| IntegrationConfig::read(&resource.arguments).ok());
        let tenants: Vec<_> = self
            .all(ResourceType::Tenant)
            .filter_map(|resource| Some((resource, Tenant::read(&resource.arguments).ok()?)))
            .collect();
        let clashes = layout::clashes(tenants.iter().map(|(_, tenant)| tenant));
        for (resource, tenant) in &tenants {
            let reserved = tenant.layout().0.into_keys().filter_map(|name| {
                let pattern = config.as_ref()?.reservation(&name)?;
                Some(format!("the config's {pattern} reserves its namespace {name}; narrow that"))
            });
            let clashing =
                clashes.iter().filter(|clash| clash.second == tenant.name).map(ToString::to_string);
            notes.extend(
                clashing
                    .chain(reserved)
                    .map(|text| Note { is_error: true, ..resource.note(&text) }),
            );
        }
    }

    pub fn hcl(&self, notes: &mut Vec<Note>) -> String {
        let write = |(address, resource): &(String, Resource)| {
            let arguments = &resource.arguments;
            let blocks = elements(&arguments["template"]).iter().enumerate();
            let named = blocks.map(|(index, block)| {
                (
                    path("template").join(PathStep::Index(index)).fields("name"),
                    ResourceType::Template,
                    &block["name"],
                )
            });
            let own = [
                (path("quota"), ResourceType::Quota, &arguments["quota"]),
                (path("template"), ResourceType::Template, &arguments["template"]),
            ];
            let mut references = References::new();
            for (at, ty, name) in
                named.chain(own).filter_map(|(at, ty, name)| Some((at, ty, name.as_str()?)))
            {
                match self.address(ty, name) {
                    Some(target) => drop(references.insert(at, format!("{target}.name"))),
                    None => notes.push(resource.note(&format!(
                        "the {} {name} is not in the input; apply it first",
                        ty.type_name()
                    ))),
                }
            }
            // Tenants and instances depend on the config, so that none is first applied under the
            // default rules.
            let config = self
                .address(ResourceType::Config, "this")
                .filter(|_| resource.ty >= ResourceType::Tenant);
            hcl::resource(address, resource.block, arguments, &references, config)
        };
        words::join(self.0.iter().map(write), "\n")
    }

    pub fn has_tenants(&self) -> bool {
        self.all(ResourceType::Tenant).next().is_some()
    }

    /// The ways in which the provider behaves differently from MTO that the input does not show.
    pub fn differences(&self) -> Vec<&'static str> {
        let has = |ty| self.all(ty).next().is_some();
        let decides_isolation = self
            .all(ResourceType::Config)
            .any(|config| !config.arguments["network"]["isolation"].is_null());
        let differences = [
            (
                has(ResourceType::Tenant) && !decides_isolation,
                "Network isolation between tenants is on by default, and in MTO it is off. To \
                 keep it off, set `network { isolation = false }` in the integration config.",
            ),
            (
                has(ResourceType::Tenant),
                "Pod Security `baseline` is enforced by default, and MTO enforces none. In adopted \
                 namespaces it only warns. To change that, set `pod_security` in the integration \
                 config.",
            ),
            (
                has(ResourceType::Tenant),
                "Owners can create namespaces only with `namespaces { self_service { max = N } \
                 }`. List the namespaces that they have made in `without_tenant_prefix` and \
                 `adopt`.",
            ),
            (
                has(ResourceType::Quota),
                "A quota of scope `pool` follows use only while `tenancy reconcile --watch` runs. \
                 Without that, it is split among the namespaces by `quota_weights`.",
            ),
            (
                has(ResourceType::Template),
                "A template makes objects only in the namespace that it is applied to, unless \
                 `templates` in the integration config allows more. Delete the objects that MTO \
                 made from it, for they are never taken over.",
            ),
            (
                has(ResourceType::Instance),
                "A template instance applies only to tenants' namespaces, and in MTO to any.",
            ),
        ];
        differences.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
    }
}
