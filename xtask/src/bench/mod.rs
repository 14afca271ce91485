//! The benchmark: a release build against hashicorp/kubernetes, each run on a fresh control plane.

mod floor;
mod measure;
mod probes;
mod site;

use std::time::Duration;

use anyhow::Result;
use xtask::programs::Program;
use xtask::proxy::Treatment;
use xtask::workspace::{self, cargo};

use self::measure::{Cost, median};
use self::site::{OURS, PEER, Root, Site};

const TENANTS: usize = 100;
const MANY: usize = 1000;

#[derive(clap::Args)]
pub struct Bench {
    /// The parts to run. The default is all of them.
    parts: Vec<Part>,
    /// How many runs each median is of.
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// The same for hashicorp/kubernetes and the floor, which take minutes.
    #[arg(long, default_value_t = 3)]
    peer_runs: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Apply, plan and destroy of 100 tenants.
    Ours,
    /// The same with hashicorp/kubernetes.
    Peer,
    /// The same objects from a plain client.
    Floor,
    /// 1,000 tenants, a slow network, admission and repair.
    Scale,
    /// `tenancy check`.
    Check,
}

/// The costs of an apply, a plan without changes, and a destroy.
type Life = [Cost; 3];
const STEPS: [&str; 3] = ["apply", "plan", "destroy"];

impl Bench {
    pub fn run(&self) -> Result<()> {
        workspace::run(cargo().args([
            "build",
            "--locked",
            "--release",
            "--package=terraform-provider-tenancy",
            "--package=tenancy-cli",
        ]))?;
        let cores = std::thread::available_parallelism()?;
        println!(
            "{cores} cores, Kubernetes {}, OpenTofu {}",
            Program::ApiServer.version(),
            Program::Tofu.version()
        );
        let wants = |part| self.parts.is_empty() || self.parts.contains(&part);
        let ours = wants(Part::Ours)
            .then(|| lives("tenancy", self.runs, |it| life(it, OURS)))
            .transpose()?;
        let peer = wants(Part::Peer)
            .then(|| lives("hashicorp/kubernetes", self.peer_runs, |it| life(it, PEER)))
            .transpose()?;
        if let (Some(ours), Some(peer)) = (ours, peer) {
            for (step, (ours, peer)) in STEPS.iter().zip(ours.iter().zip(&peer)) {
                println!("{step}: {:.1} times as fast", peer.times(ours));
            }
        }
        if wants(Part::Floor) {
            lives("floor", self.peer_runs, |it| {
                Ok([floor::apply(it, TENANTS)?, Cost::default(), floor::destroy(it, TENANTS)?])
            })?;
        }
        if wants(Part::Scale) {
            self.scale()?;
        }
        for count in [20_000, 200_000].into_iter().filter(|_| wants(Part::Check)) {
            println!("check, {count} Deployments: {:.0} a second", probes::check(count)?);
        }
        Ok(())
    }

    fn scale(&self) -> Result<()> {
        let small = {
            let site = Site::new()?;
            let root = site.root(OURS, "t", TENANTS)?;
            let costs = [root.apply()?, root.plan(self.runs)?];
            let [near, far] =
                [0, 50].map(|it| self.plan_at(&site, &root, Duration::from_millis(it)));
            println!(
                "plan, {TENANTS} tenants, through a proxy: {:.2?}; with 50 ms on each request: \
                 {:.2?}",
                near?, far?
            );
            let [edit, namespace] = probes::repair(&site)?;
            println!(
                "reconcile: an edit undone in {edit:.2?}, a deleted namespace back in \
                 {namespace:.2?}"
            );
            costs
        };

        let (crowded, empty) = (Site::new()?, Site::new()?);
        let root = crowded.root(OURS, "t", MANY)?;
        for (step, (large, small)) in
            STEPS.iter().zip([root.apply()?, root.plan(self.runs)?].iter().zip(&small))
        {
            println!(
                "{step}, {MANY} tenants: {large}; {:.1} times that of {TENANTS}",
                large.times(small)
            );
        }
        for (site, prefix, place) in [(&empty, "t", "alone"), (&crowded, "u", "among them")] {
            let (root, proxy) = (site.root(OURS, prefix, 1)?, site.proxy()?);
            root.apply()?;
            root.plan_through(&proxy)?;
            let seen = proxy.take_seen();
            println!(
                "plan, 1 tenant {place}: {} requests, {} bytes",
                seen.len(),
                seen.iter().map(|it| it.bytes).sum::<usize>()
            );
        }
        // system:masters is not put through RBAC, which looks at every ClusterRoleBinding.
        for (group, what) in [("system:masters", "admission alone"), ("t0-edit", "with RBAC")] {
            let [one, many] = probes::admission([&empty, &crowded], group)?;
            println!("a pod, {what}: {one:.2?} with 1 tenant, {many:.2?} with {MANY}");
        }
        Ok(())
    }

    fn plan_at(&self, site: &Site, root: &Root<'_>, delay: Duration) -> Result<Duration> {
        let proxy = site.proxy()?;
        proxy.treat(move |_| Treatment::Delay(delay));
        let times = (0..self.runs).map(|_| Ok(root.plan_through(&proxy)?.time));
        times.collect::<Result<Vec<_>>>().map(median)
    }
}

fn life(site: &Site, hcl: &str) -> Result<Life> {
    let root = site.root(hcl, "t", TENANTS)?;
    Ok([root.apply()?, root.plan(3)?, root.destroy()?])
}

/// Prints and gives the medians of `runs` lives, each on a site of its own.
fn lives(name: &str, runs: usize, life: impl Fn(&Site) -> Result<Life>) -> Result<Life> {
    let all = (0..runs).map(|_| life(&Site::new()?)).collect::<Result<Vec<_>>>()?;
    let medians =
        [0, 1, 2].map(|step| Cost::of_all(&all.iter().map(|it| it[step]).collect::<Vec<_>>()));
    for (step, cost) in STEPS.iter().zip(&medians).filter(|(_, it)| !it.time.is_zero()) {
        println!("{step}, {TENANTS} tenants, {name}: {cost}");
    }
    Ok(medians)
}
