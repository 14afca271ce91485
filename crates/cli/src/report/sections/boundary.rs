//! The sections on what keeps tenants apart: network, access, protections and violations.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use tenancy_core::guardrail::Enforcement;
use tenancy_core::model::Direction;
use tenancy_core::report::access::{Access, Maker};
use tenancy_core::report::attention::Topic;
use tenancy_core::report::protection::Protected;
use tenancy_core::report::violations::Violation;
use tenancy_core::traffic::{Link, Party};
use tenancy_core::words;

use super::{Subject, section, time};
use crate::access::made_by;
use crate::report::page::{Cell, Section, Tone};

/// The other end of `link` in words.
fn peer(link: &Link) -> Cell {
    match &link.party {
        Party::Anyone if link.direction == Direction::Egress => Cell::text("anywhere"),
        Party::Anyone => Cell::badge(Tone::Warning, "anyone"),
        Party::ManyTenants(count) => Cell::badge(Tone::Warning, format!("{count} other tenants")),
        Party::Tenant { name, namespaces }
            if *name == link.tenant && *namespaces == link.namespaces =>
        {
            Cell::text("each other")
        }
        Party::Tenant { name, namespaces } if *name == link.tenant => Cell::list(namespaces),
        Party::Tenant { name, namespaces } if namespaces.is_empty() => {
            Cell::text(format!("tenant {name}"))
        }
        Party::Tenant { name, namespaces } => {
            Cell::text(format!("tenant {name}: {}", words::join(namespaces, ", ")))
        }
        Party::Addresses(block) => Cell::text(block),
        Party::Platform(namespaces) => Cell::text(format!("the platform: {namespaces}")),
    }
}

/// Whether `link` is more than what a tenant has by default.
fn is_notable(link: &Link) -> bool {
    match &link.party {
        Party::Anyone => link.direction == Direction::Ingress,
        Party::Tenant { name, .. } => *name != link.tenant,
        Party::ManyTenants(_) | Party::Addresses(_) => true,
        Party::Platform(_) => false,
    }
}

/// The names of `rules`, each with its enforcement unless it denies.
fn rules<'a>(rules: impl IntoIterator<Item = &'a (impl Display + 'a, Enforcement)>) -> Cell {
    let name = |(name, enforcement): &(_, _)| match enforcement {
        Enforcement::Deny => format!("{name}"),
        other => format!("{name} ({other})"),
    };
    Cell::list(rules.into_iter().map(name))
}

impl Subject<'_> {
    pub(super) fn network(&self) -> Section {
        let lead = "Who reaches whom, by the live NetworkPolicies, whoever made them. A network plugin's own policies are not judged.";
        let mut section = section(Topic::Network, "Network", lead, "There are no namespaces.");
        let (mut notable, mut usual) = (Vec::new(), Vec::new());
        for (cluster, links) in self.parts(&mut section, |it| &it.links) {
            for link in links {
                let rows = if is_notable(link) { &mut notable } else { &mut usual };
                rows.push([
                    cluster.clone(),
                    self.tenant_cell(&link.tenant),
                    Cell::list(&link.namespaces),
                    Cell::name(if link.direction == Direction::Ingress {
                        "← from"
                    } else {
                        "→ to"
                    }),
                    peer(link),
                    if link.ports.is_all() { Cell::text("all") } else { Cell::text(&link.ports) },
                ]);
            }
        }
        let titles = ["Cluster", "Tenant", "Namespaces", "Direction", "Peer", "Ports"];
        section.add("With other tenants and addresses", titles, notable);
        section.add("Within a tenant, with the platform, and outwards", titles, usual);
        section
    }

    pub(super) fn access(&self) -> Section {
        let lead = match self.tenant {
            Some(_) => {
                "Every RoleBinding in the tenant's namespaces. The platform's cluster-wide bindings hold besides."
            }
            None => {
                "Every binding that gives rights in tenants' namespaces, but for those of Kubernetes' own controllers."
            }
        };
        let mut section = section(Topic::Access, "Access", lead, "There is no such binding.");
        let (mut rows, mut cluster_wide) = (Vec::new(), Vec::new());
        for (cluster, report) in self.parts(&mut section, |it| &it.access) {
            for (tenant, all) in &report.tenants {
                let mut alike = BTreeMap::<_, (&Access, BTreeSet<_>)>::new();
                for it in all {
                    let key = (&it.kind, &it.name, &it.role, &it.maker, it.expires);
                    alike
                        .entry(key)
                        .or_insert((it, BTreeSet::new()))
                        .1
                        .extend(&it.binding.namespace);
                }
                for (it, namespaces) in alike.into_values() {
                    let [subject, kind, role, maker, expires] = self.access_cells(it);
                    rows.push([
                        cluster.clone(),
                        self.tenant_cell(tenant),
                        subject,
                        kind,
                        role,
                        Cell::list(namespaces),
                        maker,
                        expires,
                    ]);
                }
            }
            for it in report.cluster_wide.iter().filter(|it| !it.is_of_kubernetes()) {
                let [subject, kind, role, ..] = self.access_cells(it);
                cluster_wide.push([
                    cluster.clone(),
                    subject,
                    kind,
                    role,
                    Cell::text(&it.binding.name),
                ]);
            }
        }
        let title = if cluster_wide.is_empty() { "" } else { "In a tenant" };
        section.add(
            title,
            ["Cluster", "Tenant", "Subject", "Kind", "Role", "Namespaces", "Made by", "Expires"],
            rows,
        );
        section.add(
            "In every namespace",
            ["Cluster", "Subject", "Kind", "Role", "Binding"],
            cluster_wide,
        );
        section
    }

    fn access_cells(&self, access: &Access) -> [Cell; 5] {
        let maker = made_by(access);
        [
            Cell::text(&access.name),
            Cell::text(&access.kind),
            Cell::text(access.role.strip_prefix("ClusterRole/").unwrap_or(&access.role)),
            if access.maker == Maker::Other {
                Cell::badge(Tone::Plain, maker)
            } else {
                Cell::Text(maker)
            },
            match access.expires {
                Some(end) if end.has_passed(self.now) => Cell::badge(Tone::Bad, "overdue"),
                end => Cell::optional(end.map(|it| time(it.0))),
            },
        ]
    }

    pub(super) fn protections(&self) -> Section {
        let lead = "What the API server and the network enforce in each namespace. Namespaces that are protected alike share a row.";
        let mut section =
            section(Topic::Protections, "Protections", lead, "There are no namespaces.");
        let mut rows = Vec::new();
        for (cluster, all) in self.parts(&mut section, |it| &it.protections) {
            for Protected { tenant, namespaces, by } in all {
                rows.push([
                    cluster.clone(),
                    self.tenant_cell(tenant),
                    Cell::list(namespaces),
                    match by.pod_security.as_deref() {
                        Some(level @ "restricted") => Cell::badge(Tone::Good, level),
                        Some(level @ "baseline") => Cell::badge(Tone::Plain, level),
                        level => Cell::badge(Tone::Warning, level.unwrap_or("not set")),
                    },
                    match (by.is_ingress_isolated, by.is_egress_isolated) {
                        (true, true) => Cell::badge(Tone::Good, "both ways"),
                        (true, false) => Cell::badge(Tone::Plain, "ingress"),
                        (false, true) => Cell::badge(Tone::Warning, "egress"),
                        (false, false) => Cell::badge(Tone::Warning, "none"),
                    },
                    if by.has_quota {
                        Cell::text("yes")
                    } else {
                        Cell::badge(Tone::Warning, "none")
                    },
                    by.guardrails
                        .as_ref()
                        .map_or_else(|_| Cell::badge(Tone::Unknown, "could not be read"), rules),
                    rules(&by.policies),
                    Cell::list(&by.exceptions),
                ]);
            }
        }
        let titles = [
            "Cluster",
            "Tenant",
            "Namespaces",
            "Pod Security",
            "Isolation",
            "Quota",
            "Guardrails",
            "Policies",
            "Exceptions",
        ];
        section.add("", titles, rows);
        section
    }

    pub(super) fn violations(&self) -> Section {
        let lead = "Workloads, claims, Services, Ingresses, routes, Gateways and Flux objects that break a rule of their \
                    namespace. Where the rule denies, they could not be created again.";
        let mut section =
            section(Topic::Violations, "Violations", lead, "None of them breaks a rule.");
        let mut rows = Vec::new();
        for (cluster, all) in self.parts(&mut section, |it| &it.violations) {
            for Violation { tenant, object, rule, enforcement, message } in all {
                let badge = match enforcement {
                    None => Cell::badge(Tone::Unknown, "not judged"),
                    Some(it @ Enforcement::Deny) => Cell::badge(Tone::Bad, it),
                    Some(it) => Cell::badge(Tone::Plain, it),
                };
                rows.push([
                    badge,
                    cluster.clone(),
                    self.tenant_cell(tenant),
                    Cell::text(object),
                    Cell::name(rule),
                    Cell::text(message),
                ]);
            }
        }
        section.add("", ["Effect", "Cluster", "Tenant", "Object", "Rule", "Message"], rows);
        section
    }
}
