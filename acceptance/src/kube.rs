//! A client with which tests inspect the cluster and change it behind the provider's back. An
//! object is named as `Kind/namespace/name`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use xtask::api::{Api, Reply};

use crate::alias::Alias;
use crate::eventually;

/// The API version of each kind that the tests use.
const KINDS: &[(&str, &str)] = &[
    ("v1", "Namespace ResourceQuota LimitRange ConfigMap Secret Service ServiceAccount Pod Event"),
    ("v1", "PersistentVolume PersistentVolumeClaim ReplicationController Node"),
    ("apps/v1", "Deployment StatefulSet DaemonSet ReplicaSet"),
    ("batch/v1", "Job CronJob"),
    ("networking.k8s.io/v1", "NetworkPolicy Ingress IngressClass"),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding ClusterRole ClusterRoleBinding"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("cilium.io/v2", "CiliumNetworkPolicy"),
    ("storage.k8s.io/v1", "StorageClass"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("node.k8s.io/v1", "RuntimeClass"),
    ("coordination.k8s.io/v1", "Lease"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    ),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicyBinding"),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("project.openshift.io/v1", "Project"),
    ("tenancy.tf/v1", "Tenant Quota Workspace IntegrationConfig Template TemplateInstance Policy"),
    ("tenancy.tf/v1", "Ledger"),
    ("route.openshift.io/v1", "Route"),
    ("user.openshift.io/v1", "Group"),
    ("gateway.networking.k8s.io/v1", "GatewayClass Gateway ListenerSet ReferenceGrant"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute"),
    ("resource.k8s.io/v1", "ResourceClaim ResourceClaimTemplate"),
    ("argoproj.io/v1alpha1", "AppProject Application ApplicationSet"),
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
    ("source.toolkit.fluxcd.io/v1", "GitRepository"),
    ("example.org/v1", "Widget Gadget"),
];

/// A client with one identity.
#[derive(Clone)]
pub struct Kube {
    pub(crate) api: Api,
    pub(crate) alias: Alias,
}

fn api_version(kind: &str) -> &'static str {
    let found = KINDS.iter().find(|(_, kinds)| kinds.split(' ').any(|known| known == kind));
    found.unwrap_or_else(|| panic!("the harness does not know the kind {kind}")).0
}

fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with('a') => format!("{stem}ies"),
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}

/// The kind, the namespace and the name. An empty name means all of them.
fn parts(id: &str) -> (&str, Option<&str>, &str) {
    match id.splitn(3, '/').collect::<Vec<_>>()[..] {
        [kind, namespace, name] => (kind, Some(namespace), name),
        [kind, name] => (kind, None, name),
        _ => (id, None, ""),
    }
}

fn path(id: &str) -> String {
    let (kind, namespace, name) = parts(id);
    let version = api_version(kind);
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace =
        namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{version}{namespace}/{}/{name}", plural(kind)).trim_end_matches('/').to_owned()
}

impl Kube {
    /// `body` as the whole object `id`.
    pub fn object(id: &str, mut body: Value) -> Value {
        let (kind, namespace, name) = parts(id);
        body["apiVersion"] = api_version(kind).into();
        body["kind"] = kind.into();
        body["metadata"]["name"] = name.into();
        if let Some(namespace) = namespace {
            body["metadata"]["namespace"] = namespace.into();
        }
        body
    }

    /// The same client, impersonating `user` in `groups`.
    pub fn as_user(&self, user: &str, groups: &[&str]) -> Self {
        let api = self.api.clone().with_header("impersonate-user", &self.alias.real(user));
        let api = groups
            .iter()
            .fold(api, |api, group| api.with_header("impersonate-group", &self.alias.real(group)));
        Self { api, alias: self.alias.clone() }
    }

    /// Any request. `suffix` follows the path of `id`.
    pub fn send(&self, method: &str, id: &str, suffix: &str, body: &Value) -> Reply {
        self.request(method, &(path(id) + suffix), body)
    }

    fn request(&self, method: &str, path: &str, body: &Value) -> Reply {
        let reply = self.api.send(method, &self.alias.real(path), &self.alias.real_json(body));
        let reply = reply.expect("the API server answers");
        let warnings = reply.warnings.iter().map(|warning| self.alias.shown(warning)).collect();
        Reply { code: reply.code, body: self.alias.shown_json(&reply.body), warnings }
    }

    pub fn find(&self, id: &str) -> Option<Value> {
        let reply = self.send("GET", id, "", &Value::Null);
        (reply.code != 404).then(|| succeeded(reply))
    }

    #[track_caller]
    pub fn get(&self, id: &str) -> Value {
        succeeded(self.send("GET", id, "", &Value::Null))
    }

    /// The objects in `collection`, such as `Pod/TEAM-dev/` or `Namespace`, that match the selector
    /// `labels`.
    pub fn list(&self, collection: &str, labels: &str) -> Vec<Value> {
        let query = format!("?labelSelector={}", labels.replace('=', "%3D"));
        let list = succeeded(self.send("GET", collection, &query, &Value::Null));
        list["items"].as_array().cloned().unwrap_or_default()
    }

    pub fn names(&self, collection: &str, labels: &str) -> Vec<String> {
        let name =
            |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let mut names: Vec<_> = self.list(collection, labels).iter().map(name).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn uid(&self, id: &str) -> Value {
        self.get(id)["metadata"]["uid"].take()
    }

    #[track_caller]
    pub fn labels(&self, id: &str) -> Value {
        self.get(id)["metadata"]["labels"].take()
    }

    /// Creates `id`. `query` is empty, or such as `?dryRun=All`.
    pub fn post(&self, id: &str, query: &str, body: Value) -> Reply {
        let collection = id.rsplit_once('/').map_or(id, |(collection, _)| collection);
        self.send("POST", &format!("{collection}/"), query, &Self::object(id, body))
    }

    /// Creates `id`, once the controllers have made a new namespace or kind ready for it, and the
    /// authorizer has learnt of a new binding.
    #[track_caller]
    #[expect(clippy::needless_pass_by_value, reason = "tests write the body in place")]
    pub fn create(&self, id: &str, body: Value) -> Value {
        succeeded(self.post_when_ready(id, "", &body, &["cannot create resource"]))
    }

    /// What the API server would say to the creation of `id`.
    pub fn dry_run(&self, id: &str, body: &Value) -> Reply {
        self.post_when_ready(id, "?dryRun=All", body, &[])
    }

    /// `more` has further messages that only mean "not yet".
    fn post_when_ready(&self, id: &str, query: &str, body: &Value, more: &[&str]) -> Reply {
        let not_ready_messages =
            [&["status unknown for quota", "error looking up service account"], more].concat();
        let mut reply = self.post(id, query, body.clone());
        eventually(&format!("{id} could be created, which first got {}", reply.message()), || {
            let is_not_ready = reply.body.is_string()
                || (reply.code == 404 && reply.message().starts_with("namespace \""))
                || not_ready_messages.iter().any(|message| reply.message().contains(message));
            if is_not_ready {
                reply = self.post(id, query, body.clone());
            }
            !is_not_ready
        });
        reply
    }

    /// A merge patch, or a JSON patch if `patch` is a list.
    #[track_caller]
    #[expect(clippy::needless_pass_by_value, reason = "tests write the patch in place")]
    pub fn patch(&self, id: &str, patch: Value) {
        succeeded(self.send("PATCH", id, "?fieldManager=by-hand", &patch));
    }

    /// Deletes `id`, and waits until it is gone.
    #[track_caller]
    pub fn delete(&self, id: &str) {
        succeeded(self.send("DELETE", id, "", &Value::Null));
        eventually("the object was gone", || self.find(id).is_none());
    }

    /// Installs a CRD for `kind` that takes any content.
    pub fn define(&self, kind: &str, scope: &str) {
        let (group, version) =
            api_version(kind).split_once('/').expect("a custom kind has a group");
        let schema = json!({
            "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true },
        });
        let crd = json!({
            "metadata": {
                "annotations": { "api-approved.kubernetes.io": "unapproved, for tests" },
            },
            "spec": {
                "group": group,
                "scope": scope,
                "names": { "kind": kind, "plural": plural(kind) },
                "versions": [{
                    "name": version,
                    "served": true,
                    "storage": true,
                    "schema": schema,
                }],
            },
        });
        let reply =
            self.post(&format!("CustomResourceDefinition/{}.{group}", plural(kind)), "", crd);
        assert!(reply.is_ok() || reply.code == 409, "{}", reply.message());
        eventually("the kind was served", || self.send("GET", kind, "", &Value::Null).is_ok());
    }

    /// Asks the API server's own authorizer whether this identity may `verb` the object `id`.
    pub fn can(&self, verb: &str, id: &str) -> bool {
        let (kind, namespace, name) = parts(id);
        let group = api_version(kind).split_once('/').map_or("", |(group, _)| group);
        self.is_authorized(&json!({
            "verb": verb,
            "group": group,
            "resource": plural(kind),
            "namespace": namespace,
            "name": name,
        }))
    }

    /// Every rule that the authorizer has for this identity in `namespace`.
    pub fn rules_in(&self, namespace: &str) -> BTreeSet<String> {
        let rules = self.review_rules(namespace)["resourceRules"].take();
        rules.as_array().into_iter().flatten().map(Value::to_string).collect()
    }

    /// The authorizer's complaint about each Role that is bound to this identity in `namespace`, and does not exist.
    pub fn missing_roles_in(&self, namespace: &str) -> BTreeSet<String> {
        let errors = self.review_rules(namespace)["evaluationError"].take();
        let errors = errors.as_str().unwrap_or_default().trim_matches(['[', ']']).split(", ");
        errors.filter(|error| error.starts_with("role.")).map(String::from).collect()
    }

    fn review_rules(&self, namespace: &str) -> Value {
        let review = json!({ "spec": { "namespace": namespace } });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
        succeeded(self.request("POST", path, &review))["status"].take()
    }

    /// Whether the authorizer allows the `resourceAttributes` of an access review.
    pub fn is_authorized(&self, attributes: &Value) -> bool {
        let review = json!({ "spec": { "resourceAttributes": attributes } });
        let reply =
            self.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review);
        succeeded(reply)["status"]["allowed"] == true
    }
}

#[track_caller]
fn succeeded(reply: Reply) -> Value {
    assert!(reply.is_ok(), "the API server answered {}: {}", reply.code, reply.body);
    reply.body
}
