//! Kubernetes objects of any kind, and how to address them.

mod body;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::body::Body;

/// A kind of object, with what is needed to find it in the API.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    #[serde(rename = "kind")]
    pub name: Cow<'static, str>,
    pub api_version: Cow<'static, str>,
    #[serde(rename = "resource")]
    pub plural: Cow<'static, str>,
}

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const GATEWAY: &str = "gateway.networking.k8s.io/v1";
const NETWORKING: &str = "networking.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

impl Kind {
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts");
    pub const RESOURCE_QUOTA: Self = Self::new("v1", "ResourceQuota", "resourcequotas");
    pub const LIMIT_RANGE: Self = Self::new("v1", "LimitRange", "limitranges");
    pub const NETWORK_POLICY: Self = Self::new(NETWORKING, "NetworkPolicy", "networkpolicies");
    pub const ROLE: Self = Self::new(RBAC, "Role", "roles");
    pub const ROLE_BINDING: Self = Self::new(RBAC, "RoleBinding", "rolebindings");
    pub const CLUSTER_ROLE: Self = Self::new(RBAC, "ClusterRole", "clusterroles");
    pub const CLUSTER_ROLE_BINDING: Self =
        Self::new(RBAC, "ClusterRoleBinding", "clusterrolebindings");
    pub const POLICY: Self =
        Self::new(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
    pub const POLICY_BINDING: Self = Self::new(
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        "validatingadmissionpolicybindings",
    );
    pub const MUTATING_POLICY: Self =
        Self::new(ADMISSION, "MutatingAdmissionPolicy", "mutatingadmissionpolicies");
    pub const MUTATING_POLICY_BINDING: Self =
        Self::new(ADMISSION, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease", "leases");
    pub const CRD: Self = Self::new(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    );
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    pub const CLAIM: Self = Self::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const VOLUME: Self = Self::new("v1", "PersistentVolume", "persistentvolumes");
    pub const ENDPOINT_SLICE: Self =
        Self::new("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    pub const EVENT: Self = Self::new("v1", "Event", "events");
    pub const SERVICE: Self = Self::new("v1", "Service", "services");
    pub const REPLICATION_CONTROLLER: Self =
        Self::new("v1", "ReplicationController", "replicationcontrollers");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment", "deployments");
    pub const STATEFUL_SET: Self = Self::new("apps/v1", "StatefulSet", "statefulsets");
    pub const DAEMON_SET: Self = Self::new("apps/v1", "DaemonSet", "daemonsets");
    pub const REPLICA_SET: Self = Self::new("apps/v1", "ReplicaSet", "replicasets");
    pub const JOB: Self = Self::new("batch/v1", "Job", "jobs");
    pub const CRON_JOB: Self = Self::new("batch/v1", "CronJob", "cronjobs");
    pub const INGRESS: Self = Self::new(NETWORKING, "Ingress", "ingresses");
    pub const INGRESS_CLASS: Self = Self::new(NETWORKING, "IngressClass", "ingressclasses");
    pub const STORAGE_CLASS: Self =
        Self::new("storage.k8s.io/v1", "StorageClass", "storageclasses");
    pub const PRIORITY_CLASS: Self =
        Self::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses");
    pub const RUNTIME_CLASS: Self = Self::new("node.k8s.io/v1", "RuntimeClass", "runtimeclasses");
    pub const OPENSHIFT_ROUTE: Self = Self::new("route.openshift.io/v1", "Route", "routes");
    pub const OPENSHIFT_GROUP: Self = Self::new("user.openshift.io/v1", "Group", "groups");
    /// OpenShift's settings for Routes, in the one object `cluster`.
    pub const OPENSHIFT_INGRESS_CONFIG: Self =
        Self::new("config.openshift.io/v1", "Ingress", "ingresses");
    pub const APP_PROJECT: Self = Self::new("argoproj.io/v1alpha1", "AppProject", "appprojects");
    pub const GATEWAY_CLASS: Self = Self::new(GATEWAY, "GatewayClass", "gatewayclasses");
    pub const GATEWAY: Self = Self::new(GATEWAY, "Gateway", "gateways");
    pub const LISTENER_SET: Self = Self::new(GATEWAY, "ListenerSet", "listenersets");
    pub const HTTP_ROUTE: Self = Self::new(GATEWAY, "HTTPRoute", "httproutes");
    pub const GRPC_ROUTE: Self = Self::new(GATEWAY, "GRPCRoute", "grpcroutes");
    pub const TLS_ROUTE: Self = Self::new(GATEWAY, "TLSRoute", "tlsroutes");
    pub const TCP_ROUTE: Self = Self::new(GATEWAY, "TCPRoute", "tcproutes");
    pub const UDP_ROUTE: Self = Self::new(GATEWAY, "UDPRoute", "udproutes");
    pub const FLUX_KUSTOMIZATION: Self =
        Self::new("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations");
    pub const FLUX_HELM_RELEASE: Self =
        Self::new("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases");

    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self {
            name: Cow::Borrowed(name),
            api_version: Cow::Borrowed(api_version),
            plural: Cow::Borrowed(plural),
        }
    }

    /// The API group; empty for the core one.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Whether both are the same kind, in whatever version.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.group() == other.group()
    }

    /// Whether it is RoleBinding or ClusterRoleBinding.
    pub fn is_binding(&self) -> bool {
        self.is_same_as(&Self::ROLE_BINDING) || self.is_same_as(&Self::CLUSTER_ROLE_BINDING)
    }

    /// Whether its objects say who may do what.
    pub fn gives_access(&self) -> bool {
        self.is_binding() || self.is_same_as(&Self::APP_PROJECT)
    }

    /// The cluster-scoped object `name` of this kind.
    pub fn named(&self, name: &str) -> ObjectId {
        ObjectId { kind: self.clone(), namespace: None, name: name.to_owned() }
    }

    /// The object `name` of this kind in `namespace`.
    pub fn within(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId { namespace: Some(namespace.to_owned()), ..self.named(name) }
    }
}

/// The group of an `apiVersion`; empty for the core one.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The address of one object. It prints as `Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    /// The namespace that the object is in, or that it is.
    pub fn namespace_or_own(&self) -> Option<&str> {
        if self.kind == Kind::NAMESPACE { Some(&self.name) } else { self.namespace.as_deref() }
    }

    /// What tells this object from all others, in whatever version of its kind it is written.
    pub fn identity(&self) -> (&str, &str, Option<&str>, &str) {
        (self.kind.group(), &self.kind.name, self.namespace.as_deref(), &self.name)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind.name, self.name),
            None => write!(f, "{}/{}", self.kind.name, self.name),
        }
    }
}

/// An object, desired or live.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    pub id: ObjectId,
    /// A diff holds one object in several places, so clones share it.
    body: Arc<Body>,
}

/// Shows only the address, because the content may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.id)
    }
}

/// The top-level field, or null. For `subjects`, use [`Object::subjects`].
impl Index<&str> for Object {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.body.field(key)
    }
}

impl Object {
    /// The object `id` with the fields of `body`, which `id` overrides.
    pub fn new(id: ObjectId, body: impl Serialize) -> Self {
        Self::from_json(id, json!(body))
    }

    /// As [`Self::new`], without a copy.
    pub fn from_json(id: ObjectId, body: Value) -> Self {
        let mut object = Self { id, body: Arc::new(Body::new(body)) };
        let ObjectId { kind, namespace, name } = object.id.clone();
        object.set(&["apiVersion"], kind.api_version);
        object.set(&["kind"], kind.name);
        object.set(&["metadata", "name"], name);
        if let Some(namespace) = namespace {
            object.set(&["metadata", "namespace"], namespace);
        }
        object
    }

    /// All of it as one value. For a binding of many subjects, that takes a copy which lives as
    /// long as the object.
    pub fn body(&self) -> &Value {
        self.body.whole()
    }

    /// The names of its top-level fields.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.body.keys()
    }

    /// Its top-level fields. They serialize as [`Self::body`] does.
    pub fn fields(&self) -> BTreeMap<&str, Cow<'_, Value>> {
        self.body.fields()
    }

    /// The top-level field `key`.
    pub fn get(&self, key: &str) -> Option<Cow<'_, Value>> {
        self.body.get(key)
    }

    /// The entries of a binding's `subjects`.
    pub fn subjects(&self) -> impl Iterator<Item = &Value> {
        self.body.subjects()
    }

    /// Sets the field at `path`, making the mappings on the way.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let Some(first) = path.first() else { return };
        Arc::make_mut(&mut self.body).edit(first, |body| {
            let field = path.iter().fold(body, |parent, key| {
                if !parent.is_object() {
                    *parent = json!({});
                }
                &mut parent[key]
            });
            *field = value.into();
        });
    }

    /// Takes out the field at `path`.
    pub fn remove(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        Arc::make_mut(&mut self.body).edit(path.first()?, |body| {
            let parent = parents.iter().try_fold(body, |parent, key| parent.get_mut(key))?;
            parent.as_object_mut()?.remove(*last)
        })
    }

    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.set(&["metadata", "labels", key], value);
        self
    }

    pub fn with_annotation(mut self, key: &str, value: &str) -> Self {
        self.set(&["metadata", "annotations", key], value);
        self
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let label =
            |(key, value): (&String, &Value)| Some((key.clone(), value.as_str()?.to_owned()));
        entries(&self["metadata"]["labels"]).filter_map(label).collect()
    }

    /// Empty for an object that is only desired.
    pub fn uid(&self) -> &str {
        self["metadata"]["uid"].as_str().unwrap_or_default()
    }

    /// Empty for an object that is only desired.
    pub fn resource_version(&self) -> &str {
        self["metadata"]["resourceVersion"].as_str().unwrap_or_default()
    }

    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        elements(&self["metadata"]["finalizers"]).iter().filter_map(Value::as_str)
    }

    pub fn created(&self) -> Option<Timestamp> {
        self["metadata"]["creationTimestamp"].as_str()?.parse().ok()
    }

    pub fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }
}

/// The elements of a JSON list; none if it is anything else.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a JSON mapping; none if it is anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// `value` without the fields that are null, at any depth.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key, without_nulls(field)))
            .collect(),
        Value::Array(elements) => elements.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
