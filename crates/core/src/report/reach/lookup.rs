//! Finds what a [`NamedEnd`] stands for, from as much as the caller may read.

use std::net::IpAddr;

use serde_json::Value;

use super::NamedEnd;
use crate::assess::surroundings::api_server_if_readable;
use crate::error::Result;
use crate::guardrail::JudgedKind;
use crate::k8s::{Ports, addresses_of, has_finished};
use crate::kinds::{PLUGIN_POLICIES, Scope};
use crate::model::{Spec, Tenant};
use crate::object::{Kind, Object, elements, entries};
use crate::problem::Invalid;
use crate::record::Record;
use crate::source::{Query, Source};
use crate::tasks::all;
use crate::traffic::{Endpoint, Labels, Pods, Site};
use crate::{keys, words};

/// Reads the ends of one connection, and keeps what the answer has to mention.
pub(super) struct Lookup<'a> {
    pub source: &'a dyn Source,
    /// The ports that are asked for. A Service replaces its own by that of its pods.
    pub ports: Ports,
    pub notes: Vec<String>,
    /// What the caller may not read.
    pub not_read: Vec<String>,
    /// Why NetworkPolicies alone do not decide.
    pub doubts: Vec<String>,
}

/// One end, as it was found.
pub(super) struct Found {
    pub endpoint: Endpoint,
    /// The labels by which a workload or a Service picks its pods.
    pub selector: Labels,
    /// Whether it is a workload that the caller may not read, so that any pod may be its.
    pub is_any_of_its_pods: bool,
    /// Whether it is the API server, and the argument `network.api_server` would open the way to it.
    pub is_api_server: bool,
    /// The names of the `inbound` and `outbound` blocks that its namespace has.
    pub connections: Vec<String>,
}

/// The end, or why there is none of that name.
type Finding = Result<Result<Found, Invalid>>;

impl Found {
    fn new(endpoint: Endpoint) -> Self {
        let (selector, connections) = Default::default();
        Self { endpoint, selector, is_any_of_its_pods: false, is_api_server: false, connections }
    }
}

impl Lookup<'_> {
    pub async fn find(&mut self, place: &NamedEnd, is_target: bool) -> Finding {
        match place {
            NamedEnd::Namespace(name) => self.in_namespace(name, None, is_target).await,
            NamedEnd::Workload(namespace, name) => {
                self.in_namespace(namespace, Some((name, None)), is_target).await
            }
            NamedEnd::Address(address) => Box::pin(self.at_address(*address, is_target)).await,
        }
    }

    /// `None` if the caller may not read `what`.
    fn readable<T>(&mut self, what: impl FnOnce() -> String, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if error.is_forbidden() => {
                let what = what();
                if !self.not_read.contains(&what) {
                    self.not_read.push(what);
                }
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    async fn at_address(&mut self, address: IpAddr, is_target: bool) -> Finding {
        let source = self.source;
        let endpoints = api_server_if_readable(source).await?;
        if let Some(endpoint) = endpoints.iter().find(|it| it.ip() == address) {
            let is_api_server = self.ports.includes(&Ports::one(endpoint.port(), "TCP"));
            return Ok(Ok(Found { is_api_server, ..Found::new(Endpoint::Address(address)) }));
        }
        // The field has only a pod's first address, which is of the same family as the API server's.
        let is_first = endpoints.iter().any(|it| it.is_ipv4() == address.is_ipv4());
        let fields = is_first.then(|| format!("status.podIP={address}"));
        let of_pod = Query { fields, ..Query::all(&Kind::POD).without_managed_fields() };
        let services = Query::all(&Kind::SERVICE).without_managed_fields();
        let (pods, services) = futures::join!(source.list(&of_pod), source.list(&services));
        let what = || format!("whether {address} is a pod or a Service");
        let (pods, services) = (self.readable(what, pods)?, self.readable(what, services)?);
        let pod = pods
            .iter()
            .flatten()
            .find(|it| addresses_of(it).contains(&address) && !has_finished(it));
        let has_it = |it: &&Object| {
            elements(&it["spec"]["clusterIPs"]).contains(&address.to_string().into())
        };
        let Some(id) = pod.or(services.iter().flatten().find(has_it)).map(|it| &it.id) else {
            if pods.is_none() || services.is_none() {
                self.doubts.push(format!(
                    "The two sides are as for a host outside. {address} may be a pod's."
                ));
            }
            return Ok(Ok(Found::new(Endpoint::Address(address))));
        };
        self.notes.push(format!("{address} is {id}."));
        let namespace = id.namespace.as_deref().unwrap_or_default();
        self.in_namespace(namespace, Some((&id.name, Some(&id.kind))), is_target).await
    }

    /// `within` the namespace, the end has this name, and this kind if that is known.
    async fn in_namespace(
        &mut self,
        name: &str,
        within: Option<(&str, Option<&Kind>)>,
        is_target: bool,
    ) -> Finding {
        let source = self.source;
        let (workload, kind) = (within.map(|it| it.0), within.and_then(|it| it.1));
        if is_target && (name, workload) == ("default", Some("kubernetes")) {
            return self.api_server().await;
        }
        let id = Kind::NAMESPACE.named(name);
        let [policies, pods] = [Kind::NETWORK_POLICY, Kind::POD]
            .map(|it| Query::all(&it).within(name).without_managed_fields());
        let (namespace, policies, pods) =
            futures::join!(source.get(&id), source.list(&policies), source.list(&pods));
        let labels = match self.readable(|| format!("the labels of {name}"), namespace)? {
            Some(None) => return Ok(Err(Invalid(format!("there is no namespace {name}")))),
            namespace => namespace.flatten().map(|it| it.labels()),
        };
        let policies = self.readable(|| format!("the NetworkPolicies in {name}"), policies)?;
        let mut running =
            self.readable(|| format!("the pods in {name}"), pods)?.unwrap_or_default();
        running.retain(|it| !has_finished(it));
        if labels.iter().any(|it| it.contains_key(keys::ASLEEP)) {
            self.notes.push(format!("{name} is asleep, so no pod runs there now."));
        }
        let mut pods = Pods {
            are_labels_hidden: labels.is_none(),
            are_policies_hidden: policies.is_none(),
            site: Site::new(name, labels.unwrap_or_default(), policies.iter().flatten()),
            ..Pods::default()
        };
        let connections = policies.iter().flatten().filter_map(|it| it.label(keys::CONNECTION));
        let connections = connections.map(String::from).collect();

        let mut specs = Vec::new();
        let (mut selector, mut service) = (Labels::new(), None);
        if let Some(workload) = workload {
            let named = match self.named(name, workload, kind, &running).await? {
                Ok(named) => named,
                Err(cause) => return Ok(Err(cause)),
            };
            pods.labels = named.template.as_ref().map(|it| labels_in(&it["metadata"]["labels"]));
            running.retain(|pod| {
                pods.labels.iter().flatten().all(|(key, value)| pod.label(key) == Some(value))
            });
            specs.extend(named.template.map(|mut it| it["spec"].take()));
            if specs.iter().any(|it| it["hostNetwork"] == true) {
                self.doubts.push(format!(
                    "{name}/{workload} is on its node's network, where plugins differ."
                ));
            }
            (selector, service) = (named.selector, named.service);
        }
        specs.extend(running.iter().map(|it| it["spec"].clone()));
        let containers = specs.iter().flat_map(|it| elements(&it["containers"]));
        let ports: Vec<_> = containers.flat_map(|it| elements(&it["ports"])).collect();
        let named = ports.iter().filter(|it| it["name"].is_string());
        pods.named_ports =
            named.map(|it| (port_in(it, "name"), port_in(it, "containerPort"))).collect();
        pods.addresses = running.iter().flat_map(addresses_of).collect();
        let is_a_pods_port =
            kind.is_none() && ports.iter().any(|it| port_in(it, "containerPort") == self.ports);
        if let Some(service) = service.filter(|_| is_target && !is_a_pods_port) {
            self.follow(&service, &pods.named_ports);
        }
        let is_any_of_its_pods = workload.is_some() && pods.labels.is_none();
        Ok(Ok(Found {
            selector,
            is_any_of_its_pods,
            connections,
            ..Found::new(Endpoint::Pods(pods))
        }))
    }

    async fn api_server(&mut self) -> Finding {
        let Some(endpoint) = api_server_if_readable(self.source).await?.pop_first() else {
            return Ok(Err(Invalid(
                "the API server's endpoints cannot be read; name its address and port".into(),
            )));
        };
        self.notes.push(format!("Policies see the API server as {endpoint}."));
        self.ports = Ports::one(endpoint.port(), "TCP");
        Ok(Ok(Found { is_api_server: true, ..Found::new(Endpoint::Address(endpoint.ip())) }))
    }

    /// The workload `name` in `namespace`, or else the one of the `running` pods that its Service picks.
    /// With a `kind`, objects of other kinds do not count.
    async fn named(
        &mut self,
        namespace: &str,
        name: &str,
        kind: Option<&Kind>,
        running: &[Object],
    ) -> Result<Result<Named, Invalid>> {
        let source = self.source;
        let kinds: Vec<_> = JudgedKind::workloads().collect();
        let ids: Vec<_> = kinds
            .iter()
            .map(|it| &it.kind)
            .chain([&Kind::SERVICE])
            .map(|it| it.within(namespace, name))
            .collect();
        let read = all(ids.iter().map(|id| source.get(id)).collect::<Vec<_>>()).await;
        let Some(mut objects) = self.readable(|| format!("{namespace}/{name}"), read)? else {
            return Ok(Ok(Named::default()));
        };
        for object in &mut objects {
            object.take_if(|it| kind.is_some_and(|kind| it.id.kind != *kind));
        }
        let service = objects.pop().flatten();
        if let Some((kind, workload)) =
            kinds.iter().zip(objects).find_map(|(kind, it)| Some((kind, it?)))
        {
            let template =
                kind.template_fields().fold(workload.body(), |parent, field| &parent[field]);
            let selector = labels_in(&workload["spec"]["selector"]["matchLabels"]);
            return Ok(Ok(Named { template: Some(template.clone()), selector, service }));
        }
        let Some(service) = service else {
            return Ok(Err(Invalid(format!(
                "{namespace} has no workload, pod or Service named {name}"
            ))));
        };
        let selector = labels_in(&service["spec"]["selector"]);
        if selector.is_empty() {
            return Ok(Err(Invalid(format!(
                "{} picks no pods; name the address that it leads to",
                service.id
            ))));
        }
        let is_picked =
            |pod: &&Object| selector.iter().all(|(key, value)| pod.label(key) == Some(value));
        let template = running.iter().find(is_picked).map_or_else(
            || serde_json::json!({ "metadata": { "labels": selector } }),
            |pod| pod.body().clone(),
        );
        Ok(Ok(Named { template: Some(template), selector, service: Some(service) }))
    }

    /// Replaces the port that is asked for by the one to which `service` sends it.
    fn follow(&mut self, service: &Object, named_ports: &[(Ports, Ports)]) {
        let mut entries = elements(&service["spec"]["ports"]).iter();
        let entry =
            entries.find(|it| port_in(it, "port") == self.ports && !it["targetPort"].is_null());
        let Some(target) = entry.map(|it| port_in(it, "targetPort")) else { return };
        let target = named_ports
            .iter()
            .find(|(name, _)| *name == target)
            .map_or(target.clone(), |it| it.1.clone());
        if !target.can_be_listed() {
            self.doubts.push(format!(
                "No pod of {} runs that says which number that port has.",
                service.id
            ));
        }
        if target != self.ports {
            let note = format!(
                "{} sends {} to {target}, which is what policies see.",
                service.id, self.ports
            );
            self.notes.push(note);
            self.ports = target;
        }
    }

    /// Whether `network.api_server` would hold for `end`. It does not in a data namespace.
    pub async fn can_open_api_server(&mut self, end: &Found) -> Result<bool> {
        let site = end.endpoint.pods().map(|it| &it.site);
        let Some((site, name)) = site.and_then(|it| Some((it, it.labels.get(keys::TENANT)?)))
        else {
            return Ok(false);
        };
        let record = self.source.record(&Tenant::KIND.named(name)).await;
        let record = self.readable(|| format!("the record of tenant {name}"), record)?.flatten();
        let is_data = |record: Record| {
            let tenant: Tenant = record.spec().ok()?;
            let layout = tenant.layout_with(&record.status.namespaces);
            Some(layout.is_among(&tenant.namespaces.data, &site.name.parse().ok()?))
        };
        Ok(record.and_then(is_data) != Some(true))
    }

    /// Doubts the answer if a network plugin's own policies may hold in one of the `namespaces`.
    pub async fn plugin_policies(&mut self, namespaces: &[&str]) -> Result<()> {
        let source = self.source;
        let served = PLUGIN_POLICIES.iter().map(|(it, _)| source.kind(&it.api_version, &it.name));
        let served = all(served.collect::<Vec<_>>()).await?;
        let mut found = Vec::new();
        for ((kind, scope), _) in PLUGIN_POLICIES.iter().zip(served).filter(|(_, it)| it.is_some())
        {
            let everywhere = Query::all(kind).metadata_only();
            let queries = match scope {
                Scope::Cluster => vec![everywhere],
                Scope::Namespaced => {
                    namespaces.iter().map(|it| everywhere.clone().within(it)).collect()
                }
            };
            let what = format!("{}.{}", kind.plural, kind.group());
            let lists = all(queries.iter().map(|it| source.list(it)).collect::<Vec<_>>()).await;
            match self.readable(|| what.clone(), lists)? {
                Some(lists) => found.extend(
                    lists.concat().into_iter().map(|it| format!("{} of {}", it.id, kind.group())),
                ),
                None => {
                    self.doubts
                        .push(format!("The network plugin's {what} may allow or deny more."));
                }
            }
        }
        if !found.is_empty() {
            let policies = words::list(found);
            self.doubts.push(format!(
                "The network plugin's own policies may allow or deny more: {policies}."
            ));
        }
        Ok(())
    }
}

/// What has the name of a workload.
#[derive(Default)]
struct Named {
    /// The metadata and the spec of its pods, unless the caller may not read it.
    template: Option<Value>,
    selector: Labels,
    service: Option<Object>,
}

fn labels_in(map: &Value) -> Labels {
    entries(map)
        .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
        .collect()
}

/// The port in the `field` of a container's or a Service's `entry`.
fn port_in(entry: &Value, field: &str) -> Ports {
    Ports::one(entry[field].clone(), entry["protocol"].as_str().unwrap_or("TCP"))
}
