//! The benchmark: a release build against hashicorp/kubernetes, each run on a fresh control plane.

mod admission;
mod check;
mod cluster;
mod day_two;
mod discover;
mod floor;
mod impact;
mod measure;
mod reach;
mod reconcile;
mod shapes;
#[cfg(target_os = "linux")]
mod verify;

use std::time::Duration;

use anyhow::Result;
use xtask::programs::Program;
use xtask::proxy::Treatment;
use xtask::workspace::{self, cargo};

use self::cluster::{Cluster, OURS, PEER, Root};
use self::measure::{Cost, median};

const TENANTS: usize = 100;
const MANY: usize = 1000;

#[derive(clap::Args)]
pub struct Bench {
    /// The parts to run. The default is all of them.
    parts: Vec<Part>,
    /// How many runs each median is of.
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// The most runs of hashicorp/kubernetes, each of which takes minutes.
    #[arg(long, default_value_t = 3)]
    peer_runs: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Apply, plan and destroy of 100 tenants.
    Ours,
    /// Apply, plan and destroy of the same objects with hashicorp/kubernetes.
    Peer,
    /// The same objects from a plain client.
    Floor,
    /// 1,000 tenants, a slow network, admission and repair.
    Scale,
    /// One tenant with many namespaces, with many sandboxes, and with a chart in each namespace.
    Shapes,
    /// Plans whose impact covers 10,000 workloads.
    Impact,
    /// The admission of a pod with six guardrails, with every rule, and with ten exceptions.
    Admission,
    /// Pools and expiring access.
    Reconcile,
    /// The memory of reconcile, with 1,000 tenants.
    ReconcileMemory,
    /// `tenancy verify`. It takes root, and runs only if it is named.
    #[cfg(target_os = "linux")]
    Verify,
    /// `tenancy check`.
    Check,
    /// `tenancy discover`.
    Discover,
    /// A wake of 100 namespaces.
    Wake,
    /// `tenancy status`, `access`, `cost` and `report`, for 1,000 tenants.
    Reports,
    /// `tenancy reach`, among 1,000 tenants.
    Reach,
}

/// The costs of an apply, a plan without changes, and a destroy.
type Lifecycle = [Cost; 3];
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
        self.compare(wants)?;
        if wants(Part::Scale) {
            self.scale()?;
        }
        if wants(Part::Shapes) {
            shapes::run(self.runs)?;
        }
        if wants(Part::Impact) {
            impact::run(self.runs)?;
        }
        if wants(Part::Admission) {
            let [six, all] = admission::by_rules()?;
            println!("a pod: {six:.2?} with six guardrails, and {all:.2?} with every rule");
            let [none, unused, used] = admission::by_exceptions()?;
            println!(
                "a pod: {none:.2?} with no exception, {unused:.2?} beside ten, and {used:.2?} if \
                 it needs the last of them"
            );
        }
        if wants(Part::Reconcile) {
            let [deployment, bare] = reconcile::pool(self.runs)?;
            println!(
                "pool, 90% in one of 20 namespaces: {deployment:.2?} for a Deployment, {bare:.2?} \
                 for bare pods"
            );
            let waited = reconcile::room_of_a_finished_job(self.runs)?;
            println!("pool, the room of a finished Job in another namespace: after {waited:.2?}");
            let times =
                (0..self.runs).map(|_| reconcile::expiry(TENANTS)).collect::<Result<Vec<_>>>()?;
            let longest = times.into_iter().max().unwrap_or_default();
            println!(
                "expiry, a binding in all namespaces of {TENANTS} tenants: gone after {longest:.2?}"
            );
        }
        if wants(Part::ReconcileMemory) {
            println!(
                "reconcile, {MANY} tenants: {} MB",
                reconcile::memory(MANY)? * 1024 / 1_000_000
            );
        }
        #[cfg(target_os = "linux")]
        if self.parts.contains(&Part::Verify) {
            println!("verify: {:.2?}", verify::longest(self.runs)?);
        }
        self.commands(wants)
    }

    /// This provider, the floor and hashicorp/kubernetes. They take turns, so that other load on the
    /// machine slows all alike.
    fn compare(&self, wants: impl Fn(Part) -> bool) -> Result<()> {
        let [mut ours, mut plain, mut peer] = [Vec::new(), Vec::new(), Vec::new()];
        for run in 0..self.runs {
            if wants(Part::Ours) {
                ours.push(lifecycle(OURS)?);
            }
            if wants(Part::Floor) {
                let cluster = &Cluster::new()?;
                let apply = floor::apply(cluster, TENANTS)?;
                plain.push([apply, Cost::default(), floor::destroy(cluster, TENANTS)?]);
            }
            if wants(Part::Peer) && run < self.peer_runs {
                peer.push(lifecycle(PEER)?);
            }
        }
        for (index, step) in STEPS.iter().enumerate() {
            let median = |runs: &[Lifecycle]| {
                let costs: Vec<_> = runs.iter().map(|costs| costs[index]).collect();
                Some(Cost::of_all(&costs)).filter(|cost| !cost.time.is_zero())
            };
            let [ours, plain, peer] = [median(&ours), median(&plain), median(&peer)];
            for (name, cost) in
                [("tenancy", ours), ("floor", plain), ("hashicorp/kubernetes", peer)]
            {
                if let Some(cost) = cost {
                    println!("{step}, {TENANTS} tenants, {name}: {cost}");
                }
            }
            if let Some((ours, plain)) = ours.zip(plain) {
                println!("{step}: {:.2} times the floor", ours.times(&plain));
            }
            if let Some((ours, peer)) = ours.zip(peer) {
                println!("{step}: {:.1} times as fast as hashicorp/kubernetes", peer.times(&ours));
            }
        }
        Ok(())
    }

    /// The parts that measure the `tenancy` command.
    fn commands(&self, wants: impl Fn(Part) -> bool) -> Result<()> {
        if wants(Part::Wake) {
            println!("wake, 100 namespaces: pods back after {:.2?}", day_two::wake(100)?);
        }
        if wants(Part::Reports) {
            let (costs, html) = day_two::reports(MANY, self.runs)?;
            for (command, cost) in costs {
                println!("{command}, {MANY} tenants: {cost}");
            }
            println!("report, {MANY} tenants: {} KB of HTML", html / 1000);
        }
        if wants(Part::Reach) {
            for (command, cost) in reach::costs(MANY, self.runs)? {
                println!("{command}, {MANY} tenants: {cost}");
            }
        }
        for count in [20_000, 200_000].into_iter().filter(|_| wants(Part::Check)) {
            println!("check, {count} Deployments: {:.0} a second", check::rate(count)?);
        }
        if wants(Part::Discover) {
            println!("discover, 1500 namespaces: {}", discover::cost(500, self.runs)?);
        }
        Ok(())
    }

    fn scale(&self) -> Result<()> {
        let small = {
            let cluster = Cluster::new()?;
            let root = cluster.root(OURS, "t", TENANTS)?;
            let costs = [root.apply()?, root.plan(self.runs)?];
            let [near, far] =
                [0, 50].map(|delay| self.plan_at(&cluster, &root, Duration::from_millis(delay)));
            println!(
                "plan, {TENANTS} tenants, through a proxy: {:.2?}; with 50 ms on each request: \
                 {:.2?}",
                near?, far?
            );
            let [edit, namespace] = reconcile::repair(&cluster)?;
            println!(
                "reconcile: an edit undone in {edit:.2?}, a deleted namespace back in \
                 {namespace:.2?}"
            );
            costs
        };

        let crowded = Cluster::new()?;
        let empty = Cluster::new()?;
        let root = crowded.root(OURS, "t", MANY)?;
        for (step, (large, small)) in
            STEPS.iter().zip([root.apply()?, root.plan(self.runs)?].iter().zip(&small))
        {
            println!(
                "{step}, {MANY} tenants: {large}; {:.1} times that of {TENANTS}",
                large.times(small)
            );
        }
        for (cluster, prefix, place) in [(&empty, "t", "alone"), (&crowded, "u", "among them")] {
            let root = cluster.root(OURS, prefix, 1)?;
            let proxy = cluster.proxy()?;
            root.apply()?;
            root.plan_through(&proxy)?;
            let seen = proxy.take_seen();
            println!(
                "plan, 1 tenant {place}: {} requests, {} bytes",
                seen.len(),
                seen.iter().map(|it| it.bytes).sum::<usize>()
            );
        }
        // Measure both ways: system:masters bypasses RBAC, whose cost grows with the number of
        // ClusterRoleBindings.
        for (group, what) in [("system:masters", "admission alone"), ("t0-edit", "with RBAC")] {
            let [one, many] = admission::of_a_pod([&empty, &crowded], group)?;
            println!("a pod, {what}: {one:.2?} with 1 tenant, {many:.2?} with {MANY}");
        }
        Ok(())
    }

    fn plan_at(&self, cluster: &Cluster, root: &Root<'_>, delay: Duration) -> Result<Duration> {
        let proxy = cluster.proxy()?;
        proxy.treat(move |_| Treatment::Delay(delay));
        let times = (0..self.runs).map(|_| Ok(root.plan_through(&proxy)?.time));
        times.collect::<Result<Vec<_>>>().map(median)
    }
}

fn lifecycle(hcl: &str) -> Result<Lifecycle> {
    let cluster = Cluster::new()?;
    let root = cluster.root(hcl, "t", TENANTS)?;
    Ok([root.apply()?, root.plan(3)?, root.destroy()?])
}
