//! Turns the rules by which a team's namespaces admit other teams into `inbound` blocks.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Inventory, TeamKey};
use crate::k8s::{NetworkPolicy, Peer, PolicyRule};
use crate::keys;
use crate::model::{Direction, Selector};
use crate::names::{QualifiedName, unique_label};
use crate::object::{Kind, Object, without_nulls};
use crate::traffic::Site;

/// All that a block says, but for its name and the namespaces that it holds in.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Admitted {
    tenant: String,
    /// With none, it is the whole tenant.
    names: Vec<String>,
    pods: BTreeMap<String, String>,
    ports: Vec<String>,
}

/// The tenants to be, each with its namespaces.
pub struct Teams<'a> {
    pub members: &'a BTreeMap<String, Vec<&'a Object>>,
    pub team_key: &'a TeamKey,
}

impl Teams<'_> {
    /// The blocks of `team` that say the same as the policies of its `sites`. `listed` gives the name by
    /// which the tenant lists a namespace.
    pub fn inbound(
        &self,
        inventory: &Inventory,
        team: &str,
        sites: &[&Site],
        listed: impl Fn(&str) -> String,
    ) -> Value {
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        // Elsewhere, the tenant has no isolation for a block to open.
        for site in sites.iter().filter(|it| it.isolates_all_pods(Direction::Ingress)) {
            for policy in
                inventory.inside(&site.name, Kind::NETWORK_POLICY).map(NetworkPolicy::from)
            {
                let Some(pods) = policy.pods.as_ref().filter(|it| it.match_expressions.is_empty())
                else {
                    continue;
                };
                let rules = policy.rules(Direction::Ingress).unwrap_or_default();
                for admitted in rules.iter().flat_map(|rule| self.admitted_by(rule, pods)) {
                    if admitted.tenant != team {
                        places.entry(admitted).or_default().insert(listed(&site.name));
                    }
                }
            }
        }
        let mut taken = BTreeSet::new();
        let block = |(Admitted { tenant, names, pods, ports }, namespaces): (
            Admitted,
            BTreeSet<String>,
        )| {
            without_nulls(&json!({
                "name": unique_label(&tenant, &mut taken),
                "from_tenant": tenant,
                "from_namespaces": names,
                "namespaces": namespaces,
                "pods": pods,
                "ports": ports,
            }))
        };
        places.into_iter().map(block).collect()
    }

    /// What `rule` admits of each team to these `pods`, if a block can say that.
    fn admitted_by(&self, rule: &PolicyRule, pods: &Selector) -> Vec<Admitted> {
        let Peer::Pods { namespaces: Some(selector), pods: callers } = &rule.peer else {
            return Vec::new();
        };
        let expressions = selector.match_expressions.iter().map(|it| it.key.as_str());
        let keys: BTreeSet<_> =
            selector.match_labels.keys().map(QualifiedName::as_str).chain(expressions).collect();
        let is_by_team =
            matches!(self.team_key, TeamKey::Label(key) if keys == [key.as_str()].into());
        // Any other label may come to pick other namespaces than it does now.
        let is_by_name = selector.example().contains_key(keys::NAMESPACE_NAME);
        let names_its_peers =
            is_by_name || (is_by_team && selector.example().values().any(|it| !it.is_empty()));
        if !names_its_peers || !callers.is_empty() || !rule.ports.can_be_listed() {
            return Vec::new();
        }
        let of_team = |(tenant, namespaces): (&String, &Vec<&Object>)| {
            let picked = namespaces.iter().filter(|it| selector.matches(&it.labels()));
            let mut names: Vec<_> = picked.map(|it| it.id.name.clone()).collect();
            // In a block, a name without the tenant's prefix also means the one with it.
            let has_twin = |name: &String| {
                namespaces.iter().any(|it| it.id.name == format!("{tenant}-{name}"))
            };
            if names.is_empty() || (is_by_name && names.iter().any(has_twin)) {
                return None;
            }
            names.retain(|_| is_by_name);
            Some(Admitted {
                tenant: tenant.clone(),
                names,
                pods: pods.example(),
                ports: rule.ports.to_listed(),
            })
        };
        self.members.iter().filter_map(of_team).collect()
    }
}
