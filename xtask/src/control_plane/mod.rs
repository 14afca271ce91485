//! etcd, kube-apiserver and kube-controller-manager on loopback.
//!
//! Without a [node](crate::node), pods stay Pending, and NetworkPolicies are stored but carry no packets.

mod pki;
mod supervisor;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub use self::pki::{Authority, Identity};
use self::supervisor::KEEP;
pub use self::supervisor::Supervisor;
use crate::api::Api;
use crate::programs::Program;
use crate::workspace;

/// The address of the Service `kubernetes`, if the control plane has a node.
const ADDRESS_FOR_PODS: &str = "10.96.0.1";

/// Someone with a token. Only the administrator has any rights to begin with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Admin,
    Planner,
    Applier,
}

impl User {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Planner => "planner",
            Self::Applier => "applier",
        }
    }
}

/// A running control plane. It stops when it is dropped, or when this process ends.
pub struct ControlPlane {
    folder: PathBuf,
    url: String,
    authority: Authority,
    secret: u128,
    supervisor: Supervisor,
}

impl ControlPlane {
    pub fn start() -> Result<Self> {
        Self::start_with(&[])
    }

    /// With more `flags` for the API server.
    pub fn start_with(flags: &[&str]) -> Result<Self> {
        // Try twice: another process can take a port after it is found free and before the program
        // binds it.
        Self::try_start(flags).or_else(|_| Self::try_start(flags))
    }

    fn try_start(flags: &[&str]) -> Result<Self> {
        let path = |program: Program| Ok::<_, anyhow::Error>(program.path()?.display().to_string());
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0"));
        let ports = listeners.into_iter().map(|listener| Ok(listener?.local_addr()?.port()));
        let &[port, client, peer] = &ports.collect::<Result<Vec<_>>>()?[..] else {
            bail!("no free ports")
        };
        let etcd = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{client} \
             --advertise-client-urls=http://127.0.0.1:{client} \
             --listen-peer-urls=http://127.0.0.1:{peer}"
        );
        let api_server = format!(
            "--etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1 \
             --advertise-address=127.0.0.1 --secure-port={port} --endpoint-reconciler-type=none \
             --service-cluster-ip-range=127.1.0.0/16 --authorization-mode=RBAC --allow-privileged \
             --token-auth-file=tokens.csv --client-ca-file=ca.pem --tls-cert-file=server.pem \
             --tls-private-key-file=server.key --service-account-issuer=https://localhost \
             --service-account-key-file=server.pem --service-account-signing-key-file=server.key"
        );
        // The guardrails cover image volumes, which came in 1.31 and are off by default.
        let gate = Some("--feature-gates=ImageVolume=true")
            .filter(|_| !Program::ApiServer.version().starts_with("1.30."));
        let api_server = [&[api_server.as_str()], flags, gate.as_slice()].concat().join(" ");
        // Without the controller manager, the role `admin` has no rules and no namespace finishes
        // deleting.
        let controllers = "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false \
                           --use-service-account-credentials \
                           --service-account-private-key-file=server.key --root-ca-file=ca.pem \
                           --flex-volume-plugin-dir=flex --kube-api-qps=500 --kube-api-burst=1000";
        let mut programs = Vec::new();
        for (program, flags) in [
            (Program::Etcd, etcd.as_str()),
            (Program::ApiServer, &api_server),
            (Program::ControllerManager, controllers),
        ] {
            let line = [path(program)?].into_iter().chain(flags.split(' ').map(String::from));
            programs.push((program.name(), line.collect()));
        }

        fs::create_dir_all(planes())?;
        let folder = tempfile::Builder::new().prefix("plane-").tempdir_in(planes())?.keep();
        let url = format!("https://127.0.0.1:{port}");
        let authority = Authority::new()?;
        let secret = rand::random();
        write_credentials(&folder, &url, &authority, secret)?;
        let supervisor = Supervisor::start(&folder, &programs)?;
        let mut plane = Self { folder, url, authority, secret, supervisor };

        let admin = plane.api(User::Admin)?;
        plane.wait_for(Program::ApiServer, || {
            admin.get("/readyz").is_ok_and(|reply| reply.is_ok())
        })?;
        plane.supervisor.proceed()?;
        plane.wait_for(Program::ControllerManager, || {
            // `admin` aggregates its rules from `edit`, and `edit` from `view`. Only `view` has
            // pods/log of its own, so that rule shows that the aggregation is complete.
            let role = admin.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin");
            role.is_ok_and(|reply| reply.body["rules"].to_string().contains("\"pods/log\""))
                && admin
                    .get("/api/v1/namespaces/default/serviceaccounts/default")
                    .is_ok_and(|reply| reply.is_ok())
        })?;
        Ok(plane)
    }

    /// The flags with which the API server serves MutatingAdmissionPolicies, if its version can.
    pub fn flags_for_mutating_policies() -> Option<[&'static str; 2]> {
        (Program::ApiServer.version().as_str() >= "1.34").then_some([
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ])
    }

    /// Runs kube-scheduler until the result is dropped.
    pub fn start_scheduler(&self) -> Result<Supervisor> {
        let folder = self.folder.join("scheduler");
        fs::create_dir(&folder)?;
        let program = Program::Scheduler.path()?.display().to_string();
        self.write_kubeconfig(&folder, "scheduler", "system:kube-scheduler", "system:components")?;
        let flags =
            ["--kubeconfig=scheduler.kubeconfig", "--secure-port=0", "--leader-elect=false"];
        let line = [program].into_iter().chain(flags.map(String::from)).collect();
        Supervisor::start(&folder, &[(Program::Scheduler.name(), line)])
    }

    /// Writes `<name>.kubeconfig` into `folder`, with a certificate for `user` in `group`. Admission tells
    /// the parts of Kubernetes by their users, so each must have the one that it has in a real cluster.
    pub fn write_kubeconfig(
        &self,
        folder: &Path,
        name: &str,
        user: &str,
        group: &str,
    ) -> Result<()> {
        let Identity { certificate, key } = self.authority.issue(user, group)?;
        let [certificate_file, key_file] = ["pem", "key"].map(|it| format!("{name}.{it}"));
        fs::write(folder.join("ca.pem"), self.authority.pem())?;
        fs::write(folder.join(&certificate_file), certificate)?;
        fs::write(folder.join(&key_file), key)?;
        let credentials = json!({ "client-certificate": certificate_file, "client-key": key_file });
        let config = kubeconfig_text(&self.url, name, &credentials);
        Ok(fs::write(folder.join(format!("{name}.kubeconfig")), config)?)
    }

    fn wait_for(&self, program: Program, is_ready: impl Fn() -> bool) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(90);
        while !is_ready() {
            if Instant::now() > deadline {
                let log = fs::read_to_string(self.folder.join(format!("{}.log", program.name())))?;
                let last = &log[log.floor_char_boundary(log.len().saturating_sub(3000))..];
                bail!("{} did not come up. Its log ends:\n{last}", program.name());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    /// A folder that is deleted when the control plane stops.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub fn token(&self, user: User) -> String {
        token(user, self.secret)
    }

    pub fn kubeconfig(&self, user: User) -> PathBuf {
        kubeconfig(&self.folder, user)
    }

    /// A client that has no credentials.
    pub fn anonymous(&self) -> Result<Api> {
        Api::new(&self.url, &self.authority.pem())
    }

    pub fn api(&self, user: User) -> Result<Api> {
        Ok(self.anonymous()?.with_header("authorization", &format!("Bearer {}", self.token(user))))
    }

    /// Leaves the control plane running after this process ends, until [`Self::stop_kept`].
    pub fn keep(self) -> Result<()> {
        fs::write(self.folder.join(KEEP), "")?;
        std::mem::forget(self);
        Ok(())
    }

    /// Stops every control plane that was kept, and says how many there were.
    pub fn stop_kept() -> Result<usize> {
        let folders = planes().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let kept: Vec<_> = folders.filter(|folder| folder.join(KEEP).exists()).collect();
        for folder in &kept {
            fs::remove_file(folder.join(KEEP))
                .with_context(|| format!("cannot stop {}", folder.display()))?;
        }
        let deadline = Instant::now() + Duration::from_secs(10);
        while kept.iter().any(|folder| folder.exists()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(kept.len())
    }
}

fn planes() -> PathBuf {
    workspace::target().join("control-planes")
}

fn token(user: User, secret: u128) -> String {
    format!("{}-{secret:032x}", user.name())
}

fn kubeconfig(folder: &Path, user: User) -> PathBuf {
    folder.join(format!("{}.kubeconfig", user.name()))
}

fn write_credentials(folder: &Path, url: &str, authority: &Authority, secret: u128) -> Result<()> {
    let server = authority.issue("kube-apiserver", "servers")?;
    fs::write(folder.join("ca.pem"), authority.pem())?;
    fs::write(folder.join("server.pem"), server.certificate)?;
    fs::write(folder.join("server.key"), server.key)?;
    let mut tokens = Vec::new();
    for (user, group) in
        [(User::Admin, "system:masters"), (User::Planner, "ci"), (User::Applier, "ci")]
    {
        let name = user.name();
        let token = token(user, secret);
        tokens.push(format!("{token},{name},{name},{group}\n"));
        fs::write(
            kubeconfig(folder, user),
            kubeconfig_text(url, name, &json!({ "token": token })),
        )?;
    }
    Ok(fs::write(folder.join("tokens.csv"), tokens.concat())?)
}

/// A kubeconfig for a folder that also has `ca.pem`.
fn kubeconfig_text(url: &str, user: &str, credentials: &Value) -> String {
    let cluster = json!({ "server": url, "certificate-authority": "ca.pem" });
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": "local", "cluster": cluster }],
        "users": [{ "name": user, "user": credentials }],
        "contexts": [{ "name": "local", "context": { "cluster": "local", "user": user } }],
        "current-context": "local",
    });
    config.to_string()
}
