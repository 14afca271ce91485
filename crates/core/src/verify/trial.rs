//! Tenants that exist for a minute, and what their pods and dry runs prove.
//!
//! They are rendered as any tenant is, under the default config, and have no record.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pods::{CLOSED_PORT, GOT_THROUGH, LIFETIME_SECONDS, NO_WAY, OPEN_PORT, Runner};
use super::{Check, Topic};
use crate::keys;
use crate::model::{Image, Quota, Spec, Subject, Tenant};
use crate::names::SubjectName;
use crate::object::{Kind, Object, ObjectId};
use crate::rbac::binding;
use crate::record::{HeldNamespaces, Surroundings};
use crate::render::render;
use crate::resolve::{Inherited, SharedRecords, resolve};
use crate::time::Timestamp;

const PREFIX: &str = "tenancy-verify-";
const NO_PLUGIN: &str = "Turn on the enforcement of NetworkPolicies. EKS and AKS have it off by default. On \
                         EKS, set `enableNetworkPolicy` in the VPC CNI add-on; on AKS, `--network-policy`; on GKE, \
                         Dataplane V2 or `--enable-network-policy`. If it is on, look for a cluster-wide policy \
                         that allows everything.";

pub struct Trial {
    /// What the names of its namespaces start with.
    name: String,
    runner: Runner,
    /// The connections that its clients try.
    pub connections: Vec<TrialConnection>,
}

/// What one client tries. Each has a tenant with one namespace, and that of the first has the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialConnection {
    WithinTenant,
    FromAnotherTenant,
    /// From a tenant with `restrict_egress`, which has a server of its own too.
    OutOfTenant,
}

impl Trial {
    /// `assigns_users` is for OpenShift, which refuses a pod that names its own.
    pub fn new(
        random: u32,
        image: &Image,
        assigns_users: bool,
        connections: Vec<TrialConnection>,
    ) -> Self {
        let runner = Runner { image: image.to_string(), user: (!assigns_users).then_some(65534) };
        Self { name: format!("{PREFIX}{random:08x}"), runner, connections }
    }

    fn namespace(&self, of: TrialConnection) -> String {
        format!("{}-{}", self.name, ["a", "b", "c"][of as usize])
    }

    /// The selector of its namespaces.
    pub fn selector(&self) -> String {
        format!("{}={}", keys::TRIAL, self.name)
    }

    /// Its namespaces, and what is in them besides pods. The `caller` is their admin.
    pub fn objects(&self, caller: &str) -> [Vec<Object>; 2] {
        let shared = SharedRecords {
            quota: Quota::read(&json!({ "name": "any", "hard": { "pods": "9" } }))
                .expect("a constant quota"),
            environment_quotas: BTreeMap::new(),
            inherited: Inherited::default(),
            instances: BTreeMap::new(),
            templates: BTreeMap::new(),
            withdrawals: BTreeMap::new(),
            surroundings: Surroundings::default(),
        };
        let caller = [Subject::User(SubjectName::as_bound(caller))].into();
        let (mut namespaces, mut contents) = (Vec::new(), vec![self.open_port()]);
        for &connection in
            [TrialConnection::WithinTenant].iter().chain(self.connections.iter().skip(1))
        {
            let name = self.namespace(connection);
            let document = json!({
                "name": name,
                "quota": "any",
                "namespaces": { "without_tenant_prefix": [name] },
                "network": { "restrict_egress": connection == TrialConnection::OutOfTenant },
                "services": { "node_ports": false },
            });
            let tenant = Tenant::read(&document).expect("a constant tenant");
            let desired =
                render(&resolve(&tenant, &shared, &HeldNamespaces::new(), Timestamp::now()));
            namespaces.extend(
                desired.namespaces.into_iter().map(|it| it.with_label(keys::TRIAL, &self.name)),
            );
            contents
                .extend(desired.limits.into_iter().filter(|it| it.id.kind == Kind::NETWORK_POLICY));
            contents.push(binding(Kind::ROLE_BINDING.within(&name, "trial"), "admin", &caller));
        }
        [namespaces, contents]
    }

    /// With this, silence on the other port cannot be for lack of a route.
    fn open_port(&self) -> Object {
        let spec = json!({ "podSelector": {}, "ingress": [{ "ports": [{ "port": OPEN_PORT }] }] });
        Object::from_json(self.in_first(&Kind::NETWORK_POLICY, "open"), json!({ "spec": spec }))
    }

    fn in_first(&self, kind: &Kind, name: &str) -> ObjectId {
        kind.within(&self.namespace(TrialConnection::WithinTenant), name)
    }

    pub fn servers(&self) -> Vec<Object> {
        let with_server =
            self.connections.iter().filter(|it| **it != TrialConnection::FromAnotherTenant);
        with_server
            .map(|it| self.runner.server(Kind::POD.within(&self.namespace(*it), "server")))
            .collect()
    }

    /// The pod that tries `connection`, given the IP `addresses` of the [`servers`](Self::servers).
    pub fn client(&self, connection: TrialConnection, addresses: &[String]) -> Object {
        let at = |server: usize, port| match &addresses[server] {
            address if address.contains(':') => format!("[{address}]:{port}"),
            address => format!("{address}:{port}"),
        };
        let (open, closed) = match connection {
            TrialConnection::WithinTenant => (at(0, CLOSED_PORT), None),
            TrialConnection::FromAnotherTenant => (at(0, OPEN_PORT), Some(at(0, CLOSED_PORT))),
            TrialConnection::OutOfTenant => (at(1, CLOSED_PORT), Some(at(0, OPEN_PORT))),
        };
        self.runner.client(
            Kind::POD.within(&self.namespace(connection), "client"),
            &open,
            closed.as_deref(),
        )
    }

    /// What the exit `codes` of the clients prove, in the order of [`Self::connections`].
    pub fn judge(&self, codes: &[i64]) -> Vec<Check> {
        let tried = || self.connections.iter().zip(codes);
        let checks = tried().enumerate().filter_map(|(index, (connection, &code))| {
            let topic = connection.topic()?;
            // Silence proves something only once the clients before it have reached that port.
            let in_vain =
                tried().take(index + 1).find(|(_, code)| ![0, GOT_THROUGH].contains(code));
            Some(match (in_vain, code) {
                (Some((connection, &code)), _) => connection.inconclusive(topic, code),
                (None, 0) => topic.ok(connection.sentence("cannot")),
                (None, _) => topic.failed(connection.sentence("can"), NO_PLUGIN),
            })
        });
        checks.collect()
    }

    /// For each topic, an object that admission must let in, one that it must refuse, and a part of the reason.
    pub fn dry_runs(&self) -> [(Topic, [Object; 2], &'static str); 2] {
        let service = |sort| {
            let spec: Value = json!({ "type": sort, "ports": [{ "port": CLOSED_PORT }] });
            Object::from_json(self.in_first(&Kind::SERVICE, "dry-run"), json!({ "spec": spec }))
        };
        let pod = self.runner.server(self.in_first(&Kind::POD, "dry-run"));
        let mut on_the_host = pod.clone();
        on_the_host.set(&["spec", "hostPID"], true);
        [
            (
                Topic::Guardrails,
                ["ClusterIP", "NodePort"].map(service),
                "ValidatingAdmissionPolicy 'tenancy-",
            ),
            (Topic::PodSecurity, [pod, on_the_host], "violates PodSecurity"),
        ]
    }
}

impl TrialConnection {
    /// None for the one that only shows that pods can connect at all.
    pub fn topic(self) -> Option<Topic> {
        match self {
            Self::WithinTenant => None,
            Self::FromAnotherTenant => Some(Topic::Isolation),
            Self::OutOfTenant => Some(Topic::Egress),
        }
    }

    fn sentence(self, can: &str) -> String {
        match self {
            Self::WithinTenant => format!("A pod {can} reach another in its namespace."),
            Self::FromAnotherTenant => format!("A pod {can} reach one of another tenant."),
            Self::OutOfTenant => {
                format!("A pod with `restrict_egress` {can} connect out of its tenant.")
            }
        }
    }

    fn inconclusive(self, topic: Topic, code: i64) -> Check {
        if code != NO_WAY {
            let detail = format!("A client has ended with the exit code {code}.");
            return topic
                .unknown(detail, "Give --image a busybox with sh, httpd, wget and timeout.");
        }
        let detail = match self {
            Self::FromAnotherTenant => {
                "A pod cannot reach a port that another tenant has opened to it.".into()
            }
            Self::WithinTenant | Self::OutOfTenant => Self::WithinTenant.sentence("cannot"),
        };
        topic.unknown(
            detail,
            "Check the pod network, and any cluster-wide policy that denies traffic by default.",
        )
    }
}

/// Whether `namespace` is of a trial that was killed, and whose pods have all ended by `now`.
pub fn is_left_over(namespace: &Object, now: Timestamp) -> bool {
    let made = namespace.created();
    namespace
        .label(keys::TRIAL)
        .is_some_and(|it| it.starts_with(PREFIX) && namespace.id.name.starts_with(it))
        && made.is_some_and(|made| now.duration_since(made).as_secs() > LIFETIME_SECONDS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::Verdict::{Failed, Ok, Unknown};

    fn trial() -> Trial {
        let all = vec![
            TrialConnection::WithinTenant,
            TrialConnection::FromAnotherTenant,
            TrialConnection::OutOfTenant,
        ];
        Trial::new(1, &"busybox".parse().unwrap(), false, all)
    }

    #[test]
    fn silence_counts_only_after_a_connection_that_worked() {
        for (codes, expected) in [
            ([0, 0, 0], [Ok, Ok]),
            ([0, GOT_THROUGH, 0], [Failed, Ok]),
            ([0, 0, GOT_THROUGH], [Ok, Failed]),
            ([NO_WAY, 0, 0], [Unknown, Unknown]),
            ([0, NO_WAY, 0], [Unknown, Unknown]),
            ([0, 0, 137], [Ok, Unknown]),
        ] {
            let verdicts: Vec<_> = trial().judge(&codes).iter().map(|it| it.verdict).collect();
            assert_eq!(verdicts, expected, "{codes:?}");
        }
    }

    #[test]
    fn only_an_old_namespace_of_a_trial_is_left_over() {
        let [mut namespaces, _] = trial().objects("ann");
        let mut own = namespaces.remove(0);
        own.set(&["metadata", "creationTimestamp"], "2030-01-01T00:00:00Z");
        let mut other = own.clone();
        other.id.name = "payments".into();
        let at = |namespace, time: &str| {
            is_left_over(namespace, format!("2030-01-01T{time}:00Z").parse().unwrap())
        };
        assert_eq!(
            [at(&own, "00:01"), at(&own, "01:00"), at(&other, "01:00")],
            [false, true, false]
        );
    }
}
