//! The objects that run `tenancy reconcile --watch`. The `reconcile` block and `deploy/reconcile.yaml`
//! are both made from these, under the same names, so that the block can take the manifest's over.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Need, Needs};
use crate::install::roles::{self, PolicyRule};
use crate::keys::{self, SYSTEM_NAMESPACE};
use crate::model::{Reconcile, Subject};
use crate::names::{ServiceAccountName, SubjectName};
use crate::object::{Kind, Object, ObjectId};
use crate::rbac::{binding, cluster_role, rule};

const NAME: &str = roles::RECONCILE_NAME;
const FEATURES_ROLE: &str = "tenancy:reconcile-templates";
const METRICS_ROLE: &str = "tenancy:metrics";
const SCRAPERS: &str = "tenancy:metrics-scrapers";
const PORT: u16 = 8080;
const DEFAULT_REPLICAS: u32 = 2;

pub(super) fn account() -> ServiceAccountName {
    format!("{SYSTEM_NAMESPACE}/{NAME}").parse().expect("a constant name")
}

pub fn features_role_id() -> ObjectId {
    Kind::CLUSTER_ROLE.named(FEATURES_ROLE)
}

/// The role that has the rights for the features in use. While some `needs` are unknown, the `live` role
/// loses none.
pub fn features_role(needs: &Needs, live: Option<&Object>) -> Object {
    let live = live.filter(|_| needs.0.contains(&Need::Unknown));
    let kept: Vec<PolicyRule> =
        live.and_then(|it| Vec::deserialize(&it["rules"]).ok()).unwrap_or_default();
    let mut new = needs.rules_to_reconcile();
    new.retain(|rule| !kept.iter().any(|it| covers(it, rule)));
    cluster_role(FEATURES_ROLE, [kept, new].concat())
}

/// Whether `wide` names all that `narrow` does.
fn covers(wide: &PolicyRule, narrow: &PolicyRule) -> bool {
    let has_all = |wide: &[String], narrow: &[String]| narrow.iter().all(|it| wide.contains(it));
    let lists = [
        (&wide.api_groups, &narrow.api_groups),
        (&wide.resources, &narrow.resources),
        (&wide.resource_names, &narrow.resource_names),
    ];
    has_all(&wide.verbs, &narrow.verbs)
        && lists.iter().all(|(wide, narrow)| match (wide, narrow) {
            (Some(wide), Some(narrow)) => has_all(wide, narrow),
            (wide, _) => wide.is_none(),
        })
}

/// The addresses of all [`objects`], in their order.
pub fn ids() -> Vec<ObjectId> {
    let everything = json!({ "image": "any", "scrape_from": ["any"] });
    let block = crate::schema::Decoder::read(&everything).expect("a constant block");
    objects(&block, Some(cluster_role(FEATURES_ROLE, Vec::new())))
        .into_iter()
        .map(|it| it.id)
        .collect()
}

/// The objects of `block`, each after those that it needs. Without the [`features_role`] they are the
/// manifest's: `tenancy rbac` then makes that, and any namespace but a tenant's reaches the pods.
pub fn objects(block: &Reconcile, features_role: Option<Object>) -> Vec<Object> {
    let is_manifest = features_role.is_none();
    let account = [Subject::ServiceAccount(account())].into();
    let bound = |role: Object| {
        let binding =
            binding(Kind::CLUSTER_ROLE_BINDING.named(&role.id.name), &role.id.name, &account);
        [role, binding]
    };
    let own = |kind: Kind, body| Object::from_json(kind.within(SYSTEM_NAMESPACE, NAME), body);
    let rules = [
        // The lead, the heartbeat and the lock of each tenant.
        rule(Kind::LEASE.group(), &[&Kind::LEASE.plural], &["get", "create", "update", "delete"]),
        // The sensitive arguments of records.
        rule("", &[&Kind::SECRET.plural], &["get"]),
    ];
    let mut role_binding =
        binding(Kind::ROLE_BINDING.within(SYSTEM_NAMESPACE, NAME), NAME, &account);
    role_binding.set(&["roleRef", "kind"], "Role");
    let read_metrics = json!({ "rules": [{ "nonResourceURLs": ["/metrics"], "verbs": ["get"] }] });

    let mut objects: Vec<_> = features_role.into_iter().flat_map(bound).collect();
    objects.extend(bound(roles::reconcile()));
    objects.extend([
        own(Kind::SERVICE_ACCOUNT, json!({})),
        own(Kind::ROLE, json!({ "rules": rules })),
        role_binding,
        Object::from_json(Kind::CLUSTER_ROLE.named(METRICS_ROLE), read_metrics),
    ]);
    objects.extend(scrapers(block));
    objects.extend([
        own(Kind::NETWORK_POLICY, json!({ "spec": network_policy(block, is_manifest) })),
        own(Kind::DEPLOYMENT, json!({ "spec": deployment(block) })),
    ]);
    objects
}

/// Lets the service accounts of the `scrape_from` namespaces read the metrics.
fn scrapers(block: &Reconcile) -> Option<Object> {
    let accounts_of =
        |namespace| SubjectName::as_bound(&format!("system:serviceaccounts:{namespace}"));
    let groups: BTreeSet<_> =
        block.scrape_from.iter().map(accounts_of).map(Subject::Group).collect();
    (!groups.is_empty())
        .then(|| binding(Kind::CLUSTER_ROLE_BINDING.named(SCRAPERS), METRICS_ROLE, &groups))
}

fn pod_labels() -> Value {
    json!({ "app.kubernetes.io/name": "tenancy-reconcile" })
}

fn network_policy(block: &Reconcile, admits_the_platform: bool) -> Value {
    let mut spec =
        json!({ "podSelector": { "matchLabels": pod_labels() }, "policyTypes": ["Ingress"] });
    let mut terms = vec![json!({ "key": keys::TENANT, "operator": "DoesNotExist" })];
    if !admits_the_platform {
        terms = vec![
            json!({ "key": keys::NAMESPACE_NAME, "operator": "In", "values": block.scrape_from }),
        ];
    }
    if admits_the_platform || !block.scrape_from.is_empty() {
        let from = json!([{ "namespaceSelector": { "matchExpressions": terms } }]);
        spec["ingress"] =
            json!([{ "from": from, "ports": [{ "port": "metrics", "protocol": "TCP" }] }]);
    }
    spec
}

fn deployment(block: &Reconcile) -> Value {
    let container = json!({
        "name": NAME,
        "image": block.image,
        "args": ["reconcile", "--watch", "--in-cluster", format!("--health=0.0.0.0:{PORT}")],
        // Without this there is a thread, and its memory, for each core of the node.
        "env": [{ "name": "TOKIO_WORKER_THREADS", "value": "2" }],
        "ports": [{ "name": "metrics", "containerPort": PORT, "protocol": "TCP" }],
        "livenessProbe": { "httpGet": { "path": "/healthz", "port": PORT } },
        "readinessProbe": { "httpGet": { "path": "/readyz", "port": PORT } },
        "resources": { "requests": { "cpu": "50m", "memory": "128Mi" }, "limits": { "memory": "512Mi" } },
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
        "volumeMounts": [{ "name": "charts", "mountPath": "/tmp" }],
    });
    let mut pod = json!({
        "serviceAccountName": NAME,
        // The user is the image's, or the one that OpenShift assigns.
        "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
        "topologySpreadConstraints": [{
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "maxSkew": 1,
            "labelSelector": { "matchLabels": pod_labels() },
        }],
        "containers": [container],
        "volumes": [{ "name": "charts", "emptyDir": {} }],
    });
    if !block.image_pull_secrets.is_empty() {
        pod["imagePullSecrets"] =
            block.image_pull_secrets.iter().map(|name| json!({ "name": name })).collect();
    }
    json!({
        "replicas": block.replicas.unwrap_or(DEFAULT_REPLICAS),
        "selector": { "matchLabels": pod_labels() },
        "template": { "metadata": { "labels": pod_labels() }, "spec": pod },
    })
}
