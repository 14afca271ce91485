//! A fresh control plane, and root modules on it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::api::Api;
use xtask::control_plane::{ControlPlane, User};
use xtask::programs::Program;
use xtask::proxy::Proxy;
use xtask::{cli, workspace};

use super::measure::Cost;

pub const OURS: &str = include_str!("ours.tf");
pub const PEER: &str = include_str!("peer.tf");

pub fn built() -> PathBuf {
    workspace::target().join("release")
}

pub struct Cluster {
    pub plane: ControlPlane,
    pub admin: Api,
}

impl Cluster {
    /// Everything that is measured runs as a user with `cluster-admin`. Unlike `system:masters`,
    /// such a user goes through RBAC and the API server's queues, as on a real cluster.
    pub fn new() -> Result<Self> {
        let plane = ControlPlane::start()?;
        let admin = plane.api(User::Admin)?;
        let binding = json!({
            "metadata": { "name": "bench" },
            "roleRef": { "kind": "ClusterRole", "name": "cluster-admin" },
            "subjects": [{ "kind": "User", "name": User::Applier.name() }],
        });
        let reply = admin.send(
            "POST",
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            &binding,
        )?;
        ensure!(reply.is_ok(), "{}", reply.message());
        settle();
        Ok(Self { plane, admin })
    }

    /// A root module of `tenants` tenants, whose names start with `prefix`.
    pub fn root(&self, hcl: &str, prefix: &str, tenants: usize) -> Result<Root<'_>> {
        let folder = self.plane.folder().join(prefix);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("main.tf"), hcl)?;
        fs::write(
            folder.join("terraform.tfvars.json"),
            json!({ "prefix": prefix, "tenants": tenants }).to_string(),
        )?;
        cli::use_both_providers(&folder, &built())?;
        Ok(Root { cluster: self, folder })
    }

    /// The `tenancy` command with `arguments`.
    pub fn command(&self, arguments: &str) -> Command {
        let mut tenancy = cli::isolated(&built().join("tenancy"), self.plane.folder());
        tenancy.env("KUBECONFIG", self.plane.kubeconfig(User::Applier)).args(arguments.split(' '));
        tenancy
    }

    /// Runs the `tenancy` command.
    pub fn tenancy(&self, arguments: &str) -> Result<Cost> {
        self.counting(|| Cost::measure(&mut self.command(arguments)))
    }

    /// The median cost of so many `runs` of `tenancy` with each of the `commands`.
    pub fn medians<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a str>,
        runs: usize,
    ) -> Result<Vec<(&'a str, Cost)>> {
        let measure = |command| {
            let costs = (0..runs).map(|_| self.tenancy(command)).collect::<Result<Vec<_>>>()?;
            Ok((command, Cost::of_all(&costs)))
        };
        commands.into_iter().map(measure).collect()
    }

    /// Waits until the cluster has `count` pods.
    pub fn wait_for_pods(&self, count: usize) -> Result<()> {
        let deadline = Instant::now() + Duration::from_mins(10);
        loop {
            let page = self.admin.get("/api/v1/pods?limit=1")?.body;
            let rest = page["metadata"]["remainingItemCount"].as_u64().unwrap_or_default();
            let found = page["items"].as_array().map_or(0, Vec::len) + usize::try_from(rest)?;
            if found == count {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "the cluster has {found} pods, and not {count}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn proxy(&self) -> Result<Proxy> {
        Proxy::start(self.plane.anonymous()?)
    }

    /// Runs `work`, and adds to its cost the number of requests that the API server has counted.
    /// Only the measured user's requests fall under the flow schema `global-default`, so counting
    /// needs no proxy, which would slow them.
    pub fn counting(&self, work: impl FnOnce() -> Result<Cost>) -> Result<Cost> {
        let count = || {
            let metrics = self.admin.get("/metrics")?.body;
            let name =
                r#"apiserver_flowcontrol_dispatched_requests_total{flow_schema="global-default""#;
            let line =
                metrics.as_str().unwrap_or_default().lines().find(|line| line.starts_with(name));
            Ok::<_, anyhow::Error>(
                line.and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap_or(0_u64),
            )
        };
        let before = count()?;
        let cost = work()?;
        Ok(Cost { requests: count()? - before, ..cost })
    }
}

/// Lets the controllers finish with what has just been made.
pub fn settle() {
    std::thread::sleep(Duration::from_secs(3));
}

pub struct Root<'a> {
    cluster: &'a Cluster,
    folder: PathBuf,
}

impl Root<'_> {
    pub fn command(&self, arguments: &str) -> Result<Command> {
        let mut tofu = cli::command(Program::Tofu, &self.folder)?;
        tofu.env("KUBE_CONFIG_PATH", self.cluster.plane.kubeconfig(User::Applier))
            .env("TENANCY_HELM", Program::Helm.path()?)
            .args(arguments.split(' '))
            .arg("-no-color");
        Ok(tofu)
    }

    pub fn run(&self, arguments: &str) -> Result<Cost> {
        self.cluster.counting(|| Cost::measure(&mut self.command(arguments)?))
    }

    pub fn apply(&self) -> Result<Cost> {
        self.run("apply -auto-approve").inspect(|_| settle())
    }

    /// The median of some plans, which must all be empty.
    pub fn plan(&self, runs: usize) -> Result<Cost> {
        let costs = (0..runs).map(|_| self.run("plan -detailed-exitcode"));
        Ok(Cost::of_all(&costs.collect::<Result<Vec<_>>>()?))
    }

    /// One empty plan, through `proxy`.
    pub fn plan_through(&self, proxy: &Proxy) -> Result<Cost> {
        Cost::measure(self.command("plan -detailed-exitcode")?.env("KUBE_HOST", proxy.url()))
    }

    pub fn destroy(&self) -> Result<Cost> {
        self.run("destroy -auto-approve")
    }
}
