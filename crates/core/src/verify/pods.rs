//! The pods of a trial. A client reports by its exit code, so nobody needs the right to logs or to `exec`.

use serde_json::{Value, json};

use crate::object::{Object, ObjectId, elements};

/// The busybox of Kubernetes' own conformance tests.
pub const DEFAULT_IMAGE: &str = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1";

/// The port that isolation closes, and the one that the trial opens to everyone.
pub(super) const CLOSED_PORT: u16 = 8080;
pub(super) const OPEN_PORT: u16 = 8081;

/// The exit codes of a client, besides 0.
pub(super) const NO_WAY: i64 = 10;
pub(super) const GOT_THROUGH: i64 = 11;

/// No pod outlives a trial that was killed by more than this.
pub(super) const LIFETIME_SECONDS: i64 = 900;

/// Fetches `$1`, which must answer, and `$2` if there is one, which must not. A network plugin may take a
/// few seconds to know of a new pod, so each gets that long. Only silence between two answers counts.
const CLIENT: &str = r#"
for tool in timeout wget; do command -v $tool >/dev/null || exit 127; done
get() { timeout 2 wget -q -O /dev/null "http://$1/hosts"; }
answers() { for try in 1 2 3 4 5 6 7; do get "$1" && return; sleep 1; done; false; }
answers "$1" || exit 10
[ -n "$2" ] || exit 0
for round in 1 2 3 4 5 6 7 8 9 10; do
  if ! get "$2" && ! get "$2"; then get "$1" && exit 0; exit 10; fi
  sleep 1
done
exit 11
"#;

/// The reasons to wait that no waiting mends.
const HOPELESS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// How the pods of a trial run.
#[derive(Clone, Debug)]
pub(super) struct Runner {
    pub image: String,
    /// None where the cluster assigns one.
    pub user: Option<u32>,
}

impl Runner {
    /// A pod that answers on both ports.
    pub fn server(&self, id: ObjectId) -> Object {
        let script =
            format!("httpd -p {OPEN_PORT} -h /etc && exec httpd -f -p {CLOSED_PORT} -h /etc");
        self.pod(id, &json!(["sh", "-c", script]))
    }

    /// A pod that must get an answer from `open`, and none from `closed`.
    pub fn client(&self, id: ObjectId, open: &str, closed: Option<&str>) -> Object {
        self.pod(id, &json!(["sh", "-c", CLIENT, "client", open, closed.unwrap_or_default()]))
    }

    /// It passes Pod Security's `restricted`.
    fn pod(&self, id: ObjectId, command: &Value) -> Object {
        let container = json!({
            "name": "trial",
            "image": self.image,
            "command": command,
            "resources": { "requests": { "cpu": "10m", "memory": "16Mi" }, "limits": { "memory": "64Mi" } },
            "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
        });
        let spec = json!({
            "restartPolicy": "Never",
            "activeDeadlineSeconds": LIFETIME_SECONDS,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "securityContext": { "runAsNonRoot": true, "runAsUser": self.user, "seccompProfile": { "type": "RuntimeDefault" } },
            "containers": [container],
        });
        Object::from_json(id, json!({ "spec": spec }))
    }
}

/// How far a pod of a trial has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodState {
    /// It may still start. The text says what it waits for.
    Waiting(String),
    /// It never will, or it was ended from outside.
    Broken(String),
    /// With its IP address.
    Running(String),
    Exited(i64),
}

impl PodState {
    pub fn from_pod(pod: &Object) -> Self {
        let status = &pod["status"];
        let cause = |it: &Value| {
            let parts = ["reason", "message"].map(|key| it[key].as_str());
            parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
        };
        // A service mesh may have added containers of its own.
        let container =
            elements(&status["containerStatuses"]).iter().find(|it| it["name"] == "trial");
        let state = container.map_or(&Value::Null, |it| &it["state"]);
        let (ended, waiting) = (&state["terminated"], &state["waiting"]);
        if status["phase"] == "Failed" && status["reason"].is_string() {
            Self::Broken(cause(status))
        } else if ["StartError", "ContainerCannotRun"].iter().any(|it| ended["reason"] == *it) {
            Self::Broken(cause(ended))
        } else if let Some(code) = ended["exitCode"].as_i64() {
            Self::Exited(code)
        } else if HOPELESS.iter().any(|it| waiting["reason"] == *it) {
            Self::Broken(cause(waiting))
        } else if let Some(address) =
            status["podIP"].as_str().filter(|_| state["running"].is_object())
        {
            Self::Running(address.to_owned())
        } else {
            let unmet = elements(&status["conditions"]).iter().find(|it| it["status"] == "False");
            let cause =
                cause(Some(waiting).filter(|it| it.is_object()).or(unmet).unwrap_or(&Value::Null));
            Self::Waiting(if cause.is_empty() { "no node has taken it".into() } else { cause })
        }
    }
}
