//! Whom the NetworkPolicies of each tenant's namespaces let in, and where they let pods go.
//!
//! It goes by the rules and not by the pairs of namespaces, so its work and its result grow with the number
//! of policies.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Labels, Network, Site};
use crate::k8s::{Peer, PolicyRule, Ports};
use crate::keys;
use crate::model::{Direction, Selector};
use crate::words;

/// A rule that admits more other tenants than this is told as their number.
const MOST_TENANTS: usize = 20;

/// Traffic between each of some `namespaces` of `tenant` and all of `party`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub tenant: String,
    pub namespaces: Vec<String>,
    pub direction: Direction,
    pub party: Party,
    /// The ports that are open on some pod. Between two tenants, both ends allow them.
    pub ports: Ports,
}

/// The other end of a [`Link`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    /// Every pod and every address.
    Anyone,
    ManyTenants(usize),
    Tenant {
        name: String,
        namespaces: Vec<String>,
    },
    /// An address block, with its exceptions.
    Addresses(String),
    /// Some namespaces of no tenant, in words.
    Platform(String),
}

/// The namespaces that one selector picks.
#[derive(Default)]
struct Picked<'a> {
    platform: Option<Party>,
    by_tenant: BTreeMap<&'a str, Vec<&'a Site>>,
}

struct Finder<'a> {
    network: &'a Network,
    by_tenant: HashMap<&'a str, Vec<&'a Site>>,
    /// Most selectors are those of a whole tenant or of the platform, and recur.
    picked: HashMap<String, Rc<Picked<'a>>>,
}

impl Site {
    /// The tenant that its label names, even if that has released it.
    pub fn tenant(&self) -> Option<&str> {
        self.labels.get(keys::TENANT).map(String::as_str)
    }
}

impl Network {
    /// The namespaces that the `only` tenant holds, or else any, each after the name of its tenant.
    pub fn held_by<'a>(
        &'a self,
        only: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a str, &'a Site)> {
        let held = self.0.values().filter(|it| !it.labels.contains_key(keys::RELEASED));
        let with_tenants = held.filter_map(|it| Some((it.tenant()?, it)));
        with_tenants.filter(move |(tenant, _)| only.is_none_or(|it| it == *tenant))
    }

    /// The links of the `only` tenant, or else of all.
    pub fn links(&self, only: Option<&str>) -> Vec<Link> {
        let mut finder =
            Finder { network: self, by_tenant: HashMap::new(), picked: HashMap::new() };
        for (tenant, site) in self.0.values().filter_map(|it| Some((it.tenant()?, it))) {
            finder.by_tenant.entry(tenant).or_default().push(site);
        }
        let mut links = BTreeMap::new();
        for (tenant, site) in self.held_by(only) {
            for direction in Direction::BOTH {
                for (party, ports) in finder.parties(tenant, site, direction) {
                    let key = (tenant, direction, party.clone(), ports.clone());
                    let new = || Link {
                        tenant: tenant.to_owned(),
                        namespaces: Vec::new(),
                        direction,
                        party,
                        ports,
                    };
                    links.entry(key).or_insert_with(new).namespaces.push(site.name.clone());
                }
            }
        }
        links.into_values().collect()
    }
}

impl<'a> Finder<'a> {
    fn parties(&mut self, tenant: &str, site: &Site, direction: Direction) -> Vec<(Party, Ports)> {
        if !site.isolates_all_pods(direction) {
            return vec![(Party::Anyone, Ports::all())];
        }
        let mut parties = BTreeMap::<_, Ports>::new();
        let mut of_tenants = BTreeMap::<_, (&Site, Ports)>::new();
        for PolicyRule { peer, ports } in
            site.policies.values().filter_map(|it| it.rules(direction)).flatten()
        {
            let mut add = |party| parties.entry(party).or_default().add(ports);
            match peer {
                Peer::Anyone | Peer::Invalid => add(Party::Anyone),
                Peer::Addresses { block, except } if except.is_empty() => {
                    add(Party::Addresses(block.to_string()));
                }
                Peer::Addresses { block, except } => {
                    add(Party::Addresses(format!("{block} except {}", words::list(except))));
                }
                Peer::Pods { namespaces: None, .. } => {}
                Peer::Pods { namespaces: Some(selector), .. } => {
                    let picked = self.pick(selector);
                    picked.platform.iter().cloned().for_each(&mut add);
                    let others =
                        picked.by_tenant.len() - usize::from(picked.by_tenant.contains_key(tenant));
                    if others > MOST_TENANTS {
                        add(Party::ManyTenants(others));
                    }
                    for (name, sites) in picked
                        .by_tenant
                        .iter()
                        .filter(|it| others <= MOST_TENANTS || *it.0 == tenant)
                    {
                        for other in sites.iter().filter(|it| it.name != site.name) {
                            of_tenants
                                .entry((*name, &other.name))
                                .or_insert((other, Ports::default()))
                                .1
                                .add(ports);
                        }
                    }
                }
            }
        }
        let mut by_ports = BTreeMap::<_, Vec<_>>::new();
        // Traffic within a tenant is told once, by the namespace that it comes to.
        of_tenants.retain(|(name, _), _| *name != tenant || direction == Direction::Ingress);
        for ((name, _), (other, mut ports)) in of_tenants {
            if other.isolates_all_pods(direction.opposite()) {
                ports =
                    ports.within(&other.most_passage(direction.opposite(), site, &Labels::new()));
            }
            if !ports.is_empty() {
                by_ports.entry((name, ports)).or_default().push(other);
            }
        }
        let mut all: Vec<_> = parties.into_iter().collect();
        for ((name, ports), sites) in by_ports {
            let mut namespaces: Vec<_> = sites.iter().map(|it| it.name.clone()).collect();
            // With its own name among them, all namespaces that admit each other share one link.
            if name == tenant && ports.is_all() {
                namespaces.push(site.name.clone());
                namespaces.sort_unstable();
            }
            all.push((Party::Tenant { name: name.to_owned(), namespaces }, ports));
        }
        all
    }

    fn pick(&mut self, selector: &Selector) -> Rc<Picked<'a>> {
        let pick = || {
            let (mut picked, mut platform) = (Picked::default(), Vec::new());
            let candidates = match selector.match_labels.get(keys::TENANT) {
                Some(tenant) => self.by_tenant.get(tenant.as_str()).cloned().unwrap_or_default(),
                None => self.network.0.values().collect(),
            };
            for site in candidates.into_iter().filter(|it| selector.matches(&it.labels)) {
                match site.tenant() {
                    Some(tenant) => picked.by_tenant.entry(tenant).or_default().push(site),
                    None => platform.push(&site.name),
                }
            }
            picked.platform = match platform.len() {
                0 => None,
                1..=3 => Some(Party::Platform(words::list(platform))),
                count => Some(Party::Platform(words::count(count, "namespace"))),
            };
            Rc::new(picked)
        };
        self.picked.entry(format!("{selector:?}")).or_insert_with(pick).clone()
    }
}
