//! The boundary of a tenant: who is inside it, and what its members may open to those outside.
//!
//! The protection policy reads the boundary from annotations on each namespace, and refuses a
//! member's RoleBinding or NetworkPolicy that crosses it. The methods here judge the objects that
//! the policy never saw or let through: those from before an adoption, those that a privileged
//! user made, and those that a template is about to make.

use std::collections::BTreeSet;
use std::sync::Arc;

use ipnet::IpNet;
use serde_json::Value;

use crate::k8s::{NetworkPolicy, Peer, PolicyRule, Ports};
use crate::model::Direction;
use crate::model::{AllowFrom, Identities, Member, Privileged, Selector, Subject};
use crate::names::{EnvironmentName, NamespaceName, TenantName};
use crate::object::{Object, elements};
use crate::rbac::parse_subject;
use crate::schema::choice;
use crate::traffic::NetworkGrant;
use crate::{keys, words};

/// The namespaces where the API server runs or is reached. Some network plugins count a pod on the
/// host's network as a pod of its namespace.
pub const CONTROL_PLANE: [&str; 5] = [
    "default",
    "kube-system",
    "openshift-apiserver",
    "openshift-host-network",
    "openshift-kube-apiserver",
];

choice! {
    /// Something that members may do in a namespace, and that the protection policy would
    /// otherwise refuse.
    pub enum Allowance {
        /// Bind a role to a subject outside the tenant.
        Outsiders = "outsiders",
        AnyIngress = "any-ingress",
        AnyEgress = "any-egress",
        /// Name the namespaces of no tenant as peers in a NetworkPolicy.
        PlatformPeers = "platform-peers",
        /// As an owner, delete the namespace, provided that an owner has made it.
        Deletion = "deletion",
    }
}

impl Allowance {
    /// The allowance to open anything in `direction`.
    pub fn for_any(direction: Direction) -> Self {
        if direction == Direction::Ingress { Self::AnyIngress } else { Self::AnyEgress }
    }

    /// Whether members of the live `namespace` may name any namespace of the platform in `direction`.
    pub fn has_any_platform(namespace: &Object, direction: Direction) -> bool {
        let is_closed =
            direction == Direction::Egress && namespace.annotation(keys::PLATFORM_EGRESS).is_some();
        Self::PlatformPeers.is_noted_on(namespace) && !is_closed
    }

    /// Whether members have it in the live `namespace`.
    pub fn is_noted_on(self, namespace: &Object) -> bool {
        namespace
            .annotation(keys::ALLOWANCES)
            .is_some_and(|all| all.split(',').any(|it| it == self.as_str()))
    }
}

/// The boundary of a tenant, as seen from one of its namespaces.
#[derive(Clone, Debug)]
pub struct Boundary {
    pub(crate) inside: Arc<Inside>,
    /// Who has which role in the namespace.
    pub(crate) members: Arc<BTreeSet<Member>>,
    pub(crate) namespace: NamespaceName,
    pub(crate) allowances: BTreeSet<Allowance>,

    pub(crate) is_data: bool,
}

/// The part of a boundary that all namespaces of one environment have in common.
#[derive(Clone, Debug)]
pub(crate) struct Inside {
    pub tenant: TenantName,
    /// Whether the environment has members other than the tenant's.
    pub has_own_members: bool,
    /// Without the sandboxes, which can be many and are each one person's.
    pub namespaces: BTreeSet<NamespaceName>,
    /// The namespaces whose service accounts count as inside, unless all of them do.
    /// Whoever runs pods in a namespace can act as its accounts, so these have the same members.
    pub account_namespaces: Option<BTreeSet<NamespaceName>>,
    /// The namespaces that owners have made.
    pub self_service: BTreeSet<NamespaceName>,
    /// Whether those are previews.
    pub has_previews: bool,
    /// The other tenants whose pods may connect.
    pub admitted_tenants: BTreeSet<TenantName>,
    /// The part of the tenant that members may admit traffic from, unless that is all of it.
    pub sources: Option<Sources>,
    /// The address ranges of the cluster's pods, as far as they are known.
    pub pod_ranges: Vec<IpNet>,
    pub allowed_subjects: AllowedSubjects,
    pub privileged: Privileged,
    pub denied: Identities,
}

/// The outsiders that the platform lets into every tenant.
#[derive(Clone, Debug, Default)]
pub struct AllowedSubjects(pub(crate) BTreeSet<Subject>);

impl AllowedSubjects {
    /// The allowed subjects that any of `namespaces` notes, for a caller that has not read the integration config.
    pub fn noted_on<'a>(namespaces: impl IntoIterator<Item = &'a Object>) -> Self {
        let lists = namespaces.into_iter().filter_map(|it| it.annotation(keys::ALLOWED_SUBJECTS));
        Self(lists.flat_map(str::lines).filter_map(Subject::parse).collect())
    }

    pub fn include(&self, subject: &Subject) -> bool {
        subject.is_in(&self.0)
    }
}

/// A part of a tenant that `network.allow_from` confines a namespace's traffic to.
#[derive(Clone, Debug)]
pub(crate) enum Sources {
    /// Its environment, or the namespaces of none. `namespaces` leaves out the sandboxes.
    Environment {
        name: Option<EnvironmentName>,
        namespaces: BTreeSet<NamespaceName>,
    },
    Itself,
}

/// Whom an ingress rule of a NetworkPolicy may admit beyond what isolation does.
#[derive(Clone, Debug)]
pub enum Opening {
    Everyone,
    /// The namespaces that this picks, on these ports. Isolation may or may not keep them out.
    Namespaces(Selector, Ports),
}

impl Boundary {
    /// This boundary with the namespaces that owners have made on the outside. What a template may
    /// do is judged by it, so that the verdict depends on the configuration alone.
    pub fn as_configured(&self) -> Self {
        let mut inside = Inside::clone(&self.inside);
        inside.namespaces = &inside.namespaces - &inside.self_service;
        inside.account_namespaces = inside.account_namespaces.map(|it| &it - &inside.self_service);
        if let Some(Sources::Environment { namespaces, .. }) = &mut inside.sources {
            namespaces.retain(|name| !inside.self_service.contains(name));
        }
        Self { inside: Arc::new(inside), ..self.clone() }
    }

    fn allows(&self, allowance: Allowance) -> bool {
        self.allowances.contains(&allowance)
    }

    /// The annotations from which the protection policy reads this boundary.
    pub(crate) fn annotations(&self) -> impl Iterator<Item = (String, String)> {
        let Inside { namespaces, account_namespaces, privileged, denied, .. } = &*self.inside;
        let members: BTreeSet<_> = self.members.iter().map(|member| &member.subject).collect();
        // With previews in these lists, each that comes or goes would rewrite every namespace. And a
        // role for a preview's account would pass to the next namespace of that name.
        let lasting = |names: &BTreeSet<NamespaceName>| {
            let is_preview = |it: &&NamespaceName| {
                self.inside.has_previews && self.inside.self_service.contains(*it)
            };
            words::join(names.iter().filter(|it| !is_preview(it)), ",")
        };
        // Subjects are separated by line breaks, because a name can hold a comma.
        let annotations = [
            (keys::MEMBERS, words::join(members.iter().rev(), "\n")),
            (keys::ALLOWED_SUBJECTS, words::join(&self.inside.allowed_subjects.0, "\n")),
            (keys::NAMESPACES, lasting(namespaces)),
            (keys::ALLOWANCES, words::join(&self.allowances, ",")),
            (keys::PRIVILEGED_USERS, words::join(privileged.identities().user_matchers(), "\n")),
            (keys::PRIVILEGED_GROUPS, words::join(&privileged.groups, "\n")),
            (keys::PRIVILEGED_NAMESPACES, words::join(&privileged.namespaces, "\n")),
            (keys::DENIED_USERS, words::join(denied.user_matchers(), "\n")),
            (keys::DENIED_GROUPS, words::join(&denied.groups, "\n")),
        ];
        let sources = match &self.inside.sources {
            Some(Sources::Environment { namespaces, .. }) => vec![
                (keys::ALLOW_FROM, AllowFrom::Environment.to_string()),
                (keys::INGRESS_NAMESPACES, lasting(namespaces)),
            ],
            Some(Sources::Itself) => vec![(keys::ALLOW_FROM, AllowFrom::Namespace.to_string())],
            None => Vec::new(),
        };
        // These mean something even when they are empty.
        let of_environments = [
            self.inside.has_own_members.then(|| (keys::ROLES, words::join(&*self.members, "\n"))),
            account_namespaces.as_ref().map(|it| (keys::ACCOUNT_NAMESPACES, lasting(it))),
        ];
        annotations
            .into_iter()
            .chain(sources)
            .filter(|(_, value)| !value.is_empty())
            .chain(of_environments.into_iter().flatten())
            .map(|(key, value)| (key.to_owned(), value))
    }

    /// The subjects of a RoleBinding that are not inside the tenant, privileged or allowed.
    pub fn outsiders(&self, binding: &Value) -> Vec<Subject> {
        let is_for_plans = binding["metadata"]["name"] == keys::PLAN_TEMPLATES
            && binding["roleRef"]["name"] == keys::PLAN_TEMPLATES;
        if is_for_plans || self.allows(Allowance::Outsiders) {
            return Vec::new();
        }
        let Inside { namespaces, account_namespaces, privileged, .. } = &*self.inside;
        let namespaces = account_namespaces.as_ref().unwrap_or(namespaces);
        let is_own = |name: &str| name == self.namespace.as_str() || namespaces.contains(name);
        let is_inside = |subject: &Subject| {
            self.members.iter().any(|member| member.subject.is_same_as(subject))
                || subject.service_account_namespace().is_some_and(is_own)
                || privileged.includes(subject)
                || self.inside.allowed_subjects.include(subject)
        };
        let entries = elements(&binding["subjects"]).iter();
        let subjects = entries.filter_map(|entry| parse_subject(entry, &self.namespace));
        subjects.filter(|subject| !is_inside(subject)).collect()
    }

    /// What a NetworkPolicy admits that isolation may be meant to keep out.
    pub fn openings(&self, policy: &Object) -> Vec<Opening> {
        let opening = |rule: PolicyRule| match rule.peer {
            Peer::Anyone | Peer::Invalid => Some(Opening::Everyone),
            // The provider's own such block has the pods' ranges as its `except`.
            Peer::Addresses { block, except } => (block.prefix_len() == 0
                && !self.is_without_pods(&except))
            .then_some(Opening::Everyone),
            Peer::Pods { namespaces, .. } => match namespaces? {
                all if all.is_empty() => Some(Opening::Everyone),
                own if self.inside.sources.is_none()
                    && own.has_label(keys::TENANT, &self.inside.tenant) =>
                {
                    None
                }
                selector => Some(Opening::Namespaces(selector, rule.ports)),
            },
        };
        self.limited_rules(policy, Direction::Ingress).into_iter().filter_map(opening).collect()
    }

    /// Whether the `holes` of an address block have all of the pods' ranges, and those are known.
    fn is_without_pods(&self, holes: &[IpNet]) -> bool {
        let ranges = &self.inside.pod_ranges;
        !ranges.is_empty() && ranges.iter().all(|range| holes.iter().any(|it| it.contains(range)))
    }

    /// The rules of `policy` for `direction`, unless members may allow anything that way.
    fn limited_rules(&self, policy: &Object, direction: Direction) -> Vec<PolicyRule> {
        if self.allows(Allowance::for_any(direction)) {
            return Vec::new();
        }
        NetworkPolicy::from(policy).rules(direction).unwrap_or_default().to_vec()
    }

    /// Whether a NetworkPolicy undoes isolation by an ingress rule that names nobody, and so admits
    /// everyone.
    pub fn is_opened_by_omission(&self, policy: &Object) -> bool {
        self.limited_rules(policy, Direction::Ingress).iter().any(|it| it.peer == Peer::Anyone)
    }

    /// Whether a NetworkPolicy admits a namespace of a tenant that it does not name.
    pub fn admits_any_tenant(&self, policy: &Object) -> bool {
        let labels =
            [keys::TENANT, keys::NAMESPACE_NAME].map(|key| (key.to_owned(), "?".to_owned()));
        self.openings(policy).iter().any(|opening| match opening {
            Opening::Everyone => true,
            Opening::Namespaces(selector, _) => selector.matches(&labels.clone().into()),
        })
    }

    /// The peers of a template's NetworkPolicy that are outside the tenant, where isolation holds, as
    /// they are written. A rule without peers admits everyone, and stands for them in the result.
    pub fn open_peers<'p>(&self, policy: &'p Value) -> Vec<&'p Value> {
        let is_inside = |peer: &Value, sources: Option<&Sources>| {
            let selector = &peer["namespaceSelector"];
            let is_named = |names: &BTreeSet<NamespaceName>| {
                let name = selector["matchLabels"][keys::NAMESPACE_NAME].as_str();
                name.is_some_and(|name| names.contains(name))
            };
            let picks_only_those = match sources {
                None => self.selects_own_tenant(selector) || is_named(&self.inside.namespaces),
                Some(Sources::Environment { name, namespaces }) => {
                    let label = &selector["matchLabels"][keys::ENVIRONMENT];
                    let is_same = name.as_ref().is_some_and(|name| *label == **name);
                    (is_same && self.selects_own_tenant(selector)) || is_named(namespaces)
                }
                Some(Sources::Itself) => is_named(&[self.namespace.clone()].into()),
            };
            peer["ipBlock"].is_null() && (selector.is_null() || picks_only_those)
        };
        let directions = [
            ("ingress", "from", self.inside.sources.as_ref(), Allowance::AnyIngress),
            ("egress", "to", None, Allowance::AnyEgress),
        ];
        let mut open = Vec::new();
        for (rules, peers, sources, _) in
            directions.iter().filter(|(.., allowance)| !self.allows(*allowance))
        {
            for rule in elements(&policy["spec"][rules]) {
                match elements(&rule[peers]) {
                    [] => open.push(rule),
                    peers => open.extend(peers.iter().filter(|peer| !is_inside(peer, *sources))),
                }
            }
        }
        open
    }

    /// Whether `policy` lets pods of a data namespace connect to addresses or to the control plane, beyond
    /// what its `connections` do.
    pub fn lets_data_out(&self, policy: &Object, connections: &[NetworkGrant]) -> bool {
        if !self.is_data {
            return false;
        }
        let is_way_out = |rule: &PolicyRule| match &rule.peer {
            Peer::Anyone | Peer::Addresses { .. } | Peer::Invalid => true,
            Peer::Pods { namespaces, .. } => namespaces.as_ref().is_some_and(|selector| {
                let labels =
                    |name: &str| [(keys::NAMESPACE_NAME.to_owned(), name.to_owned())].into();
                CONTROL_PLANE.iter().any(|name| selector.matches(&labels(name)))
            }),
        };
        let spec = &policy["spec"];
        let is_granted = |rule: &Value| {
            let covers = |peer| {
                connections
                    .iter()
                    .any(|it| it.direction == Direction::Egress && it.covers(spec, rule, peer))
            };
            !elements(&rule["to"]).is_empty() && elements(&rule["to"]).iter().all(covers)
        };
        let mut beyond = policy.clone();
        let rules = elements(&spec["egress"]).iter().filter(|it| !is_granted(it));
        beyond.set(&["spec", "egress"], rules.cloned().collect::<Value>());
        let mut rules = self.limited_rules(&beyond, Direction::Egress).into_iter();
        rules.any(|it| is_way_out(&it) && !it.ports.without(&Ports::dns()).is_empty())
    }

    /// Whether isolation is meant to keep the pods of `tenant` out.
    pub fn keeps_out(&self, tenant: &str) -> bool {
        tenant != self.inside.tenant.as_str() && !self.inside.admitted_tenants.contains(tenant)
    }

    /// Whether isolation is meant to keep out the pods of the tenant's own `namespace`, which is in
    /// `environment`.
    pub fn keeps_out_own(
        &self,
        namespace: &NamespaceName,
        environment: Option<&EnvironmentName>,
    ) -> bool {
        match &self.inside.sources {
            Some(Sources::Environment { name, .. }) => name.as_ref() != environment,
            Some(Sources::Itself) => *namespace != self.namespace,
            None => false,
        }
    }

    fn selects_own_tenant(&self, selector: &Value) -> bool {
        selector["matchLabels"][keys::TENANT] == *self.inside.tenant
    }
}
