//! Whose rules apply to an object.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use tenancy_cluster::Cluster;
use tenancy_cluster::api::Query;
use tenancy_core::guardrail::Rules;
use tenancy_core::object::{Kind, Object};
use tenancy_core::{keys, words};

/// The rules of some tenants. An entry that is an error could not be read, and fails what needs it.
#[derive(Default)]
pub struct Rulebook {
    by_tenant: BTreeMap<String, Result<Rules, String>>,
    by_namespace: BTreeMap<String, Result<Rules, String>>,
    /// Why a namespace that is not listed here may still be a tenant's.
    gap: Option<String>,
    chosen: Option<String>,
}

impl Rulebook {
    /// Adds a tenant. Without `namespaces`, it is not known which it has.
    pub fn add(
        &mut self,
        tenant: &str,
        rules: &Result<Rules, String>,
        namespaces: Option<Vec<String>>,
    ) {
        if namespaces.is_none() {
            self.gap = Some(format!(
                "the namespaces of tenant {tenant} are not known; choose the tenant with --name"
            ));
        }
        self.by_namespace.extend(namespaces.into_iter().flatten().map(|it| (it, rules.clone())));
        self.by_tenant.insert(tenant.to_owned(), rules.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.by_tenant.is_empty()
    }

    /// The rules that the namespaces carry, which are the ones that the API server uses.
    pub async fn of_cluster(cluster: &Cluster) -> tenancy_cluster::Result<Self> {
        let namespaces = cluster
            .list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT).metadata_only())
            .await?;
        Ok(Self::of_namespaces(&namespaces))
    }

    pub async fn of_namespace(cluster: &Cluster, name: &str) -> Result<Self> {
        let namespace = cluster.get(&Kind::NAMESPACE.named(name)).await?;
        let namespace = namespace.with_context(|| format!("there is no namespace {name}"))?;
        let gap =
            Some(format!("you may not list namespaces, so only the rules of {name} are known"));
        Ok(Self { gap, ..Self::of_namespaces(&[namespace]) })
    }

    fn of_namespaces(namespaces: &[Object]) -> Self {
        let mut rulebook = Self::default();
        // A released namespace keeps the rules that it had, so a held one speaks for the tenant.
        let (released, held): (Vec<_>, Vec<_>) =
            namespaces.iter().partition(|it| it.label(keys::RELEASED).is_some());
        for namespace in released.into_iter().chain(held) {
            let rules = Rules::of_namespace(namespace)
                .map_err(|error| format!("{}: {error}", namespace.id));
            if let (Some(tenant), Some(rules)) = (namespace.label(keys::TENANT), rules.transpose())
            {
                rulebook.add(tenant, &rules, Some(vec![namespace.id.name.clone()]));
            }
        }
        rulebook
    }

    /// Makes the rules of `tenant` apply to everything.
    pub fn choose(&mut self, tenant: &str) -> Result<()> {
        let hint = || words::did_you_mean(tenant, self.by_tenant.keys().map(String::as_str));
        anyhow::ensure!(
            self.by_tenant.contains_key(tenant),
            "there is no tenant {tenant:?} in the rules{}",
            hint()
        );
        self.chosen = Some(tenant.to_owned());
        Ok(())
    }

    /// The rules for an object in `namespace`, or `None` if that is no tenant's.
    pub fn rules_for(&self, namespace: Option<&str>) -> Result<Option<&Rules>, String> {
        let only = self.by_tenant.values().next().filter(|_| self.by_tenant.len() == 1);
        let entry = match (&self.chosen, namespace) {
            (Some(tenant), _) => self.by_tenant.get(tenant),
            // A tenant that lists no namespace is a set of rules, meant for all that is checked.
            (None, Some(_)) if self.by_namespace.is_empty() && only.is_some() => only,
            (None, Some(namespace)) => match (self.by_namespace.get(namespace), &self.gap) {
                (None, Some(gap)) => return Err(gap.clone()),
                (entry, _) => entry,
            },
            (None, None) => Some(only.ok_or_else(|| {
                let tenants = words::count(self.by_tenant.len(), "tenant");
                format!(
                    "it has no namespace, and the rules have {tenants}; pass --namespace or --name"
                )
            })?),
        };
        entry.map(|it| it.as_ref().map_err(Clone::clone)).transpose()
    }

    /// The namespaces to look into: the one that is `given`, or all that have rules.
    pub fn namespaces(&self, given: Option<&str>) -> Vec<String> {
        let is_chosen = |rules: &Result<Rules, _>| match (&self.chosen, rules) {
            (Some(tenant), Ok(rules)) => rules.tenant == *tenant,
            _ => true,
        };
        let all = self
            .by_namespace
            .iter()
            .filter(|(_, rules)| is_chosen(rules))
            .map(|(name, _)| name.clone());
        given.map_or_else(|| all.collect(), |it| vec![it.to_owned()])
    }
}
