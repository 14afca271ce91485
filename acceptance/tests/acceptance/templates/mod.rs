//! Templates, and the two ways to apply them.

mod applying;
mod broken;
mod drift;
pub mod helm;
mod kubectl;
mod leaving;
mod parameters;
mod secrets;
mod trust;

use acceptance::Scene;
use serde_json::Value;

use crate::fixtures::{DEV, tenant};

/// The template `TEAM`, with `yaml` as its one manifest. `${` in `yaml` is escaped, so that it
/// refers to a template parameter and not to HCL.
pub fn template(yaml: &str, more: &str) -> String {
    let yaml = yaml.replace("${", "$${");
    format!(
        "resource \"tenancy_template\" \"t\" {{\n  name = \"TEAM\"\n  manifests = [<<YAML\n\
         {yaml}\nYAML\n  ]\n  {more}\n}}\n"
    )
}

/// A tenant's block for that template.
pub fn using(more: &str) -> String {
    format!("template {{\n name = tenancy_template.t.name\n {more}\n}}")
}

/// A tenant with the namespace `TEAM-dev`, and a template that it uses.
pub fn team_with(yaml: &str, in_template: &str, in_block: &str) -> String {
    tenant(DEV, &using(in_block)) + &template(yaml, in_template)
}

pub const SETTINGS: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {size: \"1000\"}";

pub const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null}
spec:
  replicas: 0
  strategy: {}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, tier: a}, creationTimestamp: null}
    spec:
      hostNetwork: false
      containers:
      - name: web
        image: ghcr.io/web:1
        ports: [{containerPort: 80}]
        resources: {requests: {cpu: 0.5, memory: 1024Mi}}
status: {}";

pub fn data(scene: &Scene, id: &str) -> Value {
    scene.kube.get(id)["data"].take()
}
