//! Where each of a tenant's templates is rendered.

use std::collections::BTreeSet;

use super::{AppliedTemplate, NamespaceSettings, ResolvedTenant};
use crate::model::{Role, Subject, TemplateScope};
use crate::problem::Invalid;
use crate::template::Parameters;

/// One rendering of one template.
#[derive(Clone, Debug)]
pub struct Placement<'a> {
    pub template: AppliedTemplate<'a>,
    /// Its namespace. For a whole tenant, the first that the template is applied to.
    pub namespace: &'a NamespaceSettings<'a>,
    /// For a whole tenant, all of those.
    namespaces: Option<BTreeSet<String>>,
}

impl ResolvedTenant<'_> {
    /// The renderings for those of its namespaces that `is_held` picks.
    pub fn placements(&self, is_held: impl Fn(&str) -> bool) -> Vec<Placement<'_>> {
        let mut of_namespaces = Vec::new();
        let mut of_tenant = Vec::<Placement<'_>>::new();
        for namespace in self.namespaces.values().filter(|it| is_held(&it.name)) {
            for &template in &namespace.templates {
                let placement = Placement { template, namespace, namespaces: None };
                if template.usage.template.scope == TemplateScope::Namespace {
                    of_namespaces.push(placement);
                    continue;
                }
                // Each block and each instance has arguments of its own.
                let is_same_use = |other: &Placement<'_>| {
                    std::ptr::eq(other.template.usage.arguments, template.usage.arguments)
                };
                let position = of_tenant.iter().position(is_same_use).unwrap_or_else(|| {
                    of_tenant.push(placement);
                    of_tenant.len() - 1
                });
                of_tenant[position]
                    .namespaces
                    .get_or_insert_default()
                    .insert(namespace.name.to_string());
            }
        }
        [of_namespaces, of_tenant].concat()
    }
}

impl Placement<'_> {
    /// The validated arguments, with the defaults and the built-in values.
    pub fn parameters(&self, tenant: &ResolvedTenant<'_>) -> Result<Parameters, Invalid> {
        let parameters = self.template.usage.parameters(&tenant.name, &self.namespace.name)?;
        let Some(namespaces) = self.namespaces.clone() else { return Ok(parameters) };
        let groups = [Role::Owner, Role::Editor, Role::Viewer].map(|role| {
            let members = tenant.members.iter().filter(|member| member.role == role);
            let groups = members.filter_map(|member| match &member.subject {
                Subject::Group(name) => Some(name.as_str()),
                _ => None,
            });
            groups.collect()
        });
        Ok(parameters.for_tenant(namespaces, groups))
    }
}
