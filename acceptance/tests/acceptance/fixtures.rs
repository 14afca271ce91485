//! Configurations and objects that many tests start from.

use acceptance::{Kube, Root, Scene, User};
use serde_json::{Value, json};
use tenancy_core::yaml::{self, Scalars};

pub const QUOTA: &str = r#"
resource "tenancy_quota" "small" {
  name = "TEAM"
  hard = { "requests.cpu" = 8, pods = 50 }
  limit {
    type            = "Container"
    default_request = { cpu = "100m" }
  }
}
"#;

/// A tenant with an owner, and its quota. `namespaces` goes into the `namespaces` block, and `more`
/// into the resource itself.
pub fn tenant(namespaces: &str, more: &str) -> String {
    format!(
        r#"
resource "tenancy_tenant" "team" {{
  name  = "TEAM"
  quota = tenancy_quota.small.name
  access_control {{
    owners {{ users = ["owner@example.org"] }}
  }}
  namespaces {{
    {namespaces}
  }}
  {more}
}}
{QUOTA}"#
    )
}

pub const DEV: &str = r#"with_tenant_prefix = ["dev"]"#;
pub const DEV_AND_PROD: &str = r#"with_tenant_prefix = ["dev", "prod"]"#;
pub const PURGE: &str = "on_delete_purge_namespaces = true";

/// A tenant with the one namespace `TEAM-dev`.
pub fn team() -> String {
    tenant(DEV, "")
}

/// A second tenant, in any state, that uses the quota `TEAM`.
pub fn other_tenant(name: &str, namespaces: &str) -> String {
    format!(
        r#"
resource "tenancy_tenant" "other" {{
  name  = "{name}"
  quota = "TEAM"
  namespaces {{
    {namespaces}
  }}
}}
"#
    )
}

pub fn owner(scene: &Scene) -> Kube {
    scene.kube.as_user("owner@example.org", &[])
}

/// Puts something into `namespace` that must not be lost.
pub fn put_data(scene: &Scene, namespace: &str) {
    scene
        .kube
        .create(&format!("ConfigMap/{namespace}/ledger"), json!({ "data": { "balance": "42" } }));
}

#[track_caller]
pub fn assert_data_intact(scene: &Scene, namespace: &str) {
    let deleted =
        &scene.kube.get(&format!("Namespace/{namespace}"))["metadata"]["deletionTimestamp"];
    assert_eq!(deleted, &Value::Null, "{namespace} is being deleted");
    assert_eq!(scene.kube.get(&format!("ConfigMap/{namespace}/ledger"))["data"]["balance"], "42");
}

pub fn pod(image: &str) -> Value {
    json!({ "spec": { "containers": [{ "name": "app", "image": image }] } })
}

/// A RoleBinding of the ClusterRole `admin` to one subject.
pub fn admin_binding(kind: &str, name: &str) -> Value {
    json!({
        "roleRef": { "kind": "ClusterRole", "name": "admin" },
        "subjects": [{ "kind": kind, "name": name }],
    })
}

pub fn hard(scene: &Scene, namespace: &str) -> Value {
    scene.kube.get(&format!("ResourceQuota/{namespace}/tenancy"))["spec"]["hard"].take()
}

/// What the step `id` of `job` runs, in the GitHub workflow at `path` below `examples`.
pub fn workflow_script(path: &str, job: &str, id: &str) -> String {
    let text =
        std::fs::read_to_string(xtask::workspace::root().join("examples").join(path)).unwrap();
    let workflow = yaml::parse(&text, Scalars::Text).unwrap();
    let steps = workflow[0].value["jobs"][job]["steps"].as_array().unwrap();
    steps.iter().find(|step| step["id"] == id).unwrap()["run"].as_str().unwrap().to_owned()
}

/// Writes the kubeconfig `file` into `root`, with which the administrator acts as `user`.
pub fn kubeconfig_as(scene: &Scene, root: &Root<'_>, file: &str, user: &str) {
    let admin = std::fs::read_to_string(scene.plane().kubeconfig(User::Admin)).unwrap();
    let as_user = format!("\"as\":\"{user}\",\"token\"");
    root.file(file, &admin.replace("ca.pem", "../ca.pem").replace("\"token\"", &as_user));
}

/// What `command` prints with `-o json`, for a caller who may only plan.
#[track_caller]
pub fn json_of(scene: &Scene, root: &Root<'_>, command: &str) -> Value {
    scene
        .tenancy(root, User::Planner, &format!("{command} -o json"))
        .exits(0)
        .stdout
        .parse()
        .unwrap()
}
