//! Whose rules apply to an object.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use tenancy_cluster::client::Query;
use tenancy_cluster::{Cluster, policy};
use tenancy_core::guardrail::{Reservations, Rules};
use tenancy_core::object::{Kind, Object};
use tenancy_core::policy::Policies;
use tenancy_core::resolve::TenantRules;
use tenancy_core::{keys, words};

/// The rules of some tenants.
#[derive(Default)]
pub struct Rulebook {
    pub policies: Policies,
    /// What the tenants and the workspaces in some files reserve.
    pub reservations: Reservations,
    /// Why the cluster's policies are not among those.
    pub unread_policies: Option<&'static str>,
    /// The rules in each tenant's namespaces of no environment.
    by_tenant: BTreeMap<String, Entry>,
    /// By tenant, and then by environment.
    by_environment: BTreeMap<String, BTreeMap<String, Entry>>,
    by_namespace: BTreeMap<String, Entry>,
    /// Why a namespace that is not listed here may still be a tenant's.
    gap: Option<String>,
    /// For the namespaces that owners make, as far as the tenants' arguments are known.
    declared: Vec<TenantRules>,
    chosen: Option<String>,
    pub chosen_environment: Option<String>,
}

#[derive(Clone)]
struct Entry {
    origin: String,
    tenant: String,
    /// If they could not be read, that fails whatever needs them.
    rules: Result<Rules, String>,
}

impl Entry {
    fn rules(&self) -> Result<&Rules, String> {
        self.rules.as_ref().map_err(Clone::clone)
    }

    /// Makes this entry of one namespace stand for all that have the `name` of its tenant or environment. An
    /// exception counts there only if each of them has it.
    fn stand_for(mut self, all: &mut BTreeMap<String, Self>, name: &str) {
        if let (Ok(rules), Some(Ok(earlier))) = (&mut self.rules, all.get(name).map(Self::rules)) {
            rules.exceptions.0.retain(|it| earlier.exceptions.0.contains(it));
        }
        all.insert(name.to_owned(), self);
    }

    /// Adds this entry to `all` under `name`. If other rules are there already, either could be the
    /// ones that are meant, so the entry becomes an error.
    fn enter(&self, all: &mut BTreeMap<String, Self>, what: &str, name: &str) {
        let first = all.entry(name.to_owned()).or_insert_with(|| self.clone());
        if first.rules.is_ok() && first.rules != self.rules {
            first.rules = Err(format!(
                "{} and {} have different rules for the {what} {name}; keep to one cluster's, with \
                 --target or by the files that you name",
                first.origin, self.origin
            ));
        }
    }
}

impl Rulebook {
    /// Adds a tenant. Without `namespaces`, it is not known which it has.
    pub fn add(
        &mut self,
        tenant: &str,
        origin: &str,
        rules: Result<TenantRules, String>,
        namespaces: Option<Vec<String>>,
    ) {
        if namespaces.is_none() {
            self.gap = Some(format!(
                "the namespaces of tenant {tenant} are not known; choose the tenant with --name"
            ));
        }
        let entry = |rules: Result<&Rules, &String>| Entry {
            origin: origin.to_owned(),
            tenant: tenant.to_owned(),
            rules: rules.cloned().map_err(Clone::clone),
        };
        entry(rules.as_ref().map(|it| &it.own)).enter(&mut self.by_tenant, "tenant", tenant);
        for namespace in namespaces.into_iter().flatten() {
            let rules = rules.as_ref().map(|it| it.in_namespace(&namespace).unwrap_or(&it.own));
            entry(rules).enter(&mut self.by_namespace, "namespace", &namespace);
        }
        for (name, rules) in rules.iter().flat_map(|it| &it.environments) {
            let of_tenant = self.by_environment.entry(tenant.to_owned()).or_default();
            entry(Ok(rules)).enter(of_tenant, "environment", name);
        }
        self.declared.extend(rules);
    }

    pub fn is_empty(&self) -> bool {
        self.by_tenant.is_empty()
    }

    /// The rules that the namespaces carry, which are the ones that the API server uses.
    /// A member cannot list namespaces, but can read the `own` one. Returns the namespaces too.
    pub async fn of_cluster(cluster: &Cluster, own: Option<&str>) -> Result<(Self, Vec<Object>)> {
        let query = Query::all(&Kind::NAMESPACE).labelled(keys::TENANT).metadata_only();
        let (namespaces, gap) = match cluster.client().list(&query).await {
            Err(error) if error.code() == Some(403) => {
                let name = own.context(
                    "you may not list the tenants' namespaces; name one of yours with --namespace",
                )?;
                let namespace = cluster.client().get(&Kind::NAMESPACE.named(name)).await?;
                let namespace =
                    namespace.with_context(|| format!("there is no namespace {name}"))?;
                let gap =
                    format!("you may not list namespaces, so only the rules of {name} are known");
                (vec![namespace], Some(gap))
            }
            namespaces => (namespaces?, None),
        };
        let mut rulebook = Self { gap, ..Self::of_namespaces(&namespaces) };
        match policy::all(&cluster.store).await {
            Err(error) if error.code() == Some(403) => {
                rulebook.unread_policies = Some(
                    "you may not list policies.tenancy.tf, as a tenant's members may; ask for that \
                     right, or leave the policies out with --only",
                );
            }
            policies => rulebook.policies = Policies::new(policies??, namespaces.iter().cloned()),
        }
        Ok((rulebook, namespaces))
    }

    fn of_namespaces(namespaces: &[Object]) -> Self {
        let mut rulebook = Self::default();
        // A released namespace keeps the rules that it had. The others come last, so that their
        // newer rules count as the tenant's.
        let (released, held): (Vec<_>, Vec<_>) =
            namespaces.iter().partition(|namespace| namespace.label(keys::RELEASED).is_some());
        for namespace in released.into_iter().chain(held) {
            let rules = Rules::of_namespace(namespace)
                .map_err(|error| format!("{}: {error}", namespace.id));
            if let (Some(tenant), Some(rules)) = (namespace.label(keys::TENANT), rules.transpose())
            {
                let entry =
                    Entry { origin: namespace.id.to_string(), tenant: tenant.to_owned(), rules };
                rulebook.by_namespace.insert(namespace.id.name.clone(), entry.clone());
                let Some(environment) = namespace.label(keys::ENVIRONMENT) else {
                    entry.stand_for(&mut rulebook.by_tenant, tenant);
                    continue;
                };
                let cause = format!(
                    "each namespace of tenant {tenant} is in an environment; pass --namespace or \
                     --environment"
                );
                rulebook
                    .by_tenant
                    .entry(tenant.to_owned())
                    .or_insert(Entry { rules: Err(cause), ..entry.clone() });
                let of_tenant = rulebook.by_environment.entry(tenant.to_owned()).or_default();
                entry.stand_for(of_tenant, environment);
            }
        }
        rulebook
    }

    /// Makes the rules of `tenant` apply to everything.
    pub fn choose(&mut self, tenant: &str) -> Result<()> {
        let hint = || words::did_you_mean(tenant, self.by_tenant.keys().map(String::as_str));
        ensure!(
            self.by_tenant.contains_key(tenant),
            "there is no tenant {tenant:?} in the rules{}",
            hint()
        );
        self.chosen = Some(tenant.to_owned());
        Ok(())
    }

    /// Makes the rules of one environment apply to everything. It is of the chosen or the only
    /// tenant.
    pub fn choose_environment(&mut self, name: &str) -> Result<()> {
        let tenant = self.chosen.as_ref().or(self.only_tenant());
        let tenant = tenant
            .context("the rules have several tenants; say whose --environment it is with --name")?;
        let known = || self.by_environment.get(tenant).into_iter().flat_map(BTreeMap::keys);
        ensure!(
            known().any(|known| known == name),
            "tenant {tenant} has no environment {name:?}{}",
            words::did_you_mean(name, known().map(String::as_str))
        );
        self.chosen = Some(tenant.clone());
        self.chosen_environment = Some(name.to_owned());
        Ok(())
    }

    fn only_tenant(&self) -> Option<&String> {
        self.by_tenant.keys().next().filter(|_| self.by_tenant.len() == 1)
    }

    /// Fails if no rule applies in `namespace`, because a typo in that flag would pass everything.
    pub fn ensure_covers(&self, namespace: &str) -> Result<()> {
        if self.rules_for(Some(namespace)) != Ok(None) {
            return Ok(());
        }
        let names = || self.by_namespace.keys().map(String::as_str);
        let prefixed = names().find(|name| name.ends_with(&format!("-{namespace}")));
        let hint = words::did_you_mean(prefixed.unwrap_or(namespace), names());
        bail!(
            "no tenant has the namespace {namespace:?}, so name one with --name, or correct \
             --namespace{hint}"
        )
    }

    /// The rules for an object in `namespace`, or `None` if that is no tenant's.
    pub fn rules_for(&self, namespace: Option<&str>) -> Result<Option<&Rules>, String> {
        let tenant = match (&self.chosen, namespace) {
            (Some(tenant), _) => tenant,
            // A tenant that lists no namespace is a set of rules, meant for all that is checked.
            (None, Some(_))
                if self.by_namespace.is_empty()
                    && let Some(only) = self.only_tenant() =>
            {
                only
            }
            (None, Some(namespace)) => match (self.by_namespace.get(namespace), &self.gap) {
                (Some(entry), _) => &entry.tenant,
                (None, Some(gap)) => return Err(gap.clone()),
                (None, None) => return Ok(None),
            },
            (None, None) => self.only_tenant().ok_or_else(|| {
                let tenants = words::count(self.by_tenant.len(), "tenant");
                format!(
                    "it has no namespace, and the rules have {tenants}; pass --namespace or --name"
                )
            })?,
        };
        let by_default = || self.by_tenant.get(tenant).map(Entry::rules);
        self.rules_by_place(tenant, namespace).or_else(by_default).transpose()
    }

    /// The rules of `tenant` that the chosen environment or `namespace` calls for, if either tells.
    fn rules_by_place(
        &self,
        tenant: &str,
        namespace: Option<&str>,
    ) -> Option<Result<&Rules, String>> {
        if let Some(name) = &self.chosen_environment {
            return self.by_environment.get(tenant)?.get(name).map(Entry::rules);
        }
        let namespace = namespace?;
        let listed = self.by_namespace.get(namespace).filter(|entry| entry.tenant == tenant);
        listed.map(Entry::rules).or_else(|| {
            self.declared.iter().find(|it| it.own.tenant == tenant)?.in_namespace(namespace).map(Ok)
        })
    }

    /// Whether an object in `namespace` gets the `rules` of its tenant only because it is not known
    /// which environment it is for, and one of those has other rules.
    pub fn is_a_guess(&self, rules: &Rules, namespace: Option<&str>) -> bool {
        let mut environments =
            self.by_environment.get(&rules.tenant).into_iter().flat_map(BTreeMap::values);
        self.rules_by_place(&rules.tenant, namespace).is_none()
            && environments.any(|it| it.rules.as_ref() != Ok(rules))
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
            .filter(|(_, entry)| is_chosen(&entry.rules))
            .map(|(name, _)| name.clone());
        given.map_or_else(|| all.collect(), |namespace| vec![namespace.to_owned()])
    }
}
