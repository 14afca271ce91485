//! Development tasks. Each does its own set-up.

mod bench;
mod demo;
mod dist;
mod fuzz;
mod previous_release;
#[cfg(target_os = "linux")]
mod shell;
mod test;

use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Parser;
use xtask::control_plane::ControlPlane;
use xtask::programs::Program;
use xtask::workspace;

/// Development tasks for terraform-provider-tenancy.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Take a tenant from apply to destroy on a local control plane.
    Demo {
        /// Leave the control plane and the tenant up, and print how to use them.
        #[arg(long)]
        keep: bool,
    },
    /// Stop what `demo --keep` left running.
    Stop,
    /// Run the tests but for the slow ones, or all that have a part of a name.
    Test {
        /// Run the slow tests too.
        #[arg(long)]
        all: bool,
        /// Arguments for the test programs, such as a part of a test's name.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Test on a real kubelet, in Linux namespaces of its own. It takes root or sudo, and Debian's packages.
    #[cfg(target_os = "linux")]
    Node {
        /// Build the previous release, and upgrade reconcile from that.
        #[arg(long)]
        from_previous: bool,
        /// Run a shell on a node, in place of the tests. This takes root.
        #[arg(long)]
        shell: bool,
        /// The start of the tests' names, such as `isolation`.
        #[arg(default_value = "")]
        filter: String,
    },
    /// Run the tests on the oldest and the newest Kubernetes and CLIs that are supported.
    Matrix {
        /// Arguments for the test programs, such as a part of a test's name.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Send many generated rules and objects through the evaluator and the API server.
    Differential {
        #[arg(long, default_value_t = 100_000)]
        pairs: u64,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Break every request of a create, an update and a destroy, in each of four ways.
    Sweep,
    /// Remove each sort of access under each sort of breakage, beside a running reconcile.
    Withdrawal,
    /// Take five tenants through random changes, and compare each plan's findings with what changes.
    Walk {
        #[arg(long, default_value_t = 500)]
        steps: u64,
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// Use a cluster in memory, which is about ten times as fast.
        #[arg(long)]
        in_memory: bool,
    },
    /// Take one tenant through random edits, restores from backup and losses of its record.
    Recovery {
        #[arg(long, default_value_t = 200)]
        steps: u64,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Run the tests of very large tenants and of very many, some over a slow connection.
    Large,
    /// Build the previous release from its commit, and run it beside this build on one cluster.
    Beside,
    /// Test tenants against a real Argo CD, in a network namespace of their own.
    Argocd,
    /// Test which service accounts can log in to a real Vault.
    Vault,
    /// Compare `tenancy reach` with network-config-analyzer, from PyPI, on generated configurations.
    Analyzer {
        #[arg(long, default_value_t = 200)]
        configurations: u64,
    },
    /// Test the bill against a real Prometheus and the validator of FOCUS, and the report in Chromium.
    Reports,
    /// Check the alert rules in deploy/ with promtool.
    Alerts,
    /// Follow the README and each guide as a reader would, and compare the output.
    Guides,
    /// Measure a release build against hashicorp/kubernetes.
    Bench(bench::Bench),
    /// Make the reference pages in docs/ from the schema, and the role in deploy/.
    Docs,
    /// Check the dependencies' licences, sources and duplicates.
    Deny,
    /// Keep this version's state, records, schema and flags, for every later build to be tested on.
    Freeze,
    /// Make the files of a release.
    Dist(dist::Dist),
    /// Fuzz the parsers.
    Fuzz {
        /// For each of them.
        #[arg(long, default_value_t = 60)]
        seconds: u32,
    },
}

fn main() -> ExitCode {
    run(Task::parse()).map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Demo { keep } => demo::run(keep),
        Task::Stop => ControlPlane::stop_kept().map(|it| println!("Control planes stopped: {it}")),
        Task::Test { all: false, arguments } if arguments.is_empty() => test::quick(),
        Task::Test { arguments, .. } => test::run(&arguments, &[]),
        #[cfg(target_os = "linux")]
        Task::Node { shell: true, .. } => shell::run(),
        #[cfg(target_os = "linux")]
        Task::Node { filter, from_previous: false, .. } => test::on_a_node(&filter, &[]),
        #[cfg(target_os = "linux")]
        Task::Node { filter, .. } => test::on_a_node(
            &filter,
            &[("PREVIOUS_RELEASE", &previous_release::build()?.to_string_lossy())],
        ),
        Task::Matrix { arguments } => test::matrix(&arguments),
        Task::Differential { pairs, seed } => test::run(
            &["differential", "--nocapture"],
            &[("PAIRS", &pairs.to_string()), ("SEED", &seed.to_string())],
        ),
        Task::Argocd => test::with_argocd(),
        Task::Vault => {
            xtask::programs::Program::Vault.path()?;
            test::run(&["accounts::vault", "--ignored"], &[])
        }
        Task::Analyzer { configurations } => {
            let program =
                xtask::programs::pypi::install("network-config-analyzer", "2.1.0", "nca")?;
            test::run(
                &["reach::analyzer", "--ignored", "--nocapture"],
                &[
                    ("ANALYZER", &program.to_string_lossy()),
                    ("CONFIGURATIONS", &configurations.to_string()),
                ],
            )
        }
        Task::Reports => reports(),
        Task::Alerts => {
            let mut promtool = Command::new(Program::Promtool.path()?);
            promtool.current_dir(workspace::root().join("deploy"));
            workspace::run(promtool.args(["test", "rules", "alerts-test.yaml"]))
        }
        Task::Guides => test::run(&["transcripts", "--ignored"], &[]),
        Task::Sweep => test::run(&["sweep", "has_no_gap", "--nocapture"], &[("FAULTS", "all")]),
        Task::Withdrawal => {
            test::run(&["access_removal::access", "--nocapture"], &[("EXHAUSTIVE", "1")])
        }
        Task::Walk { steps, seed, in_memory: true } => walk("walk_in_memory::the", steps, seed),
        Task::Walk { steps, seed, in_memory: false } => walk("walk_on_a_cluster::", steps, seed),
        Task::Recovery { steps, seed } => walk("recovery::walk", steps, seed),
        Task::Large => test::run(
            &[
                "large::",
                "many_tenants",
                "many_states",
                "brownfield::",
                "--include-ignored",
                "--test-threads=1",
            ],
            &[("TENANTS", "1000"), ("NAMESPACES", "100"), ("STATES", "20")],
        ),
        Task::Beside => {
            let built = previous_release::build()?;
            test::run(&["beside::", "--ignored"], &[("PREVIOUS_RELEASE", &built.to_string_lossy())])
        }
        Task::Fuzz { seconds } => fuzz::run(seconds),
        Task::Bench(bench) => bench.run(),
        Task::Docs => docs(),
        Task::Deny => deny(),
        Task::Freeze => test::run(&["every_release"], &[("FREEZE", "1")]),
        Task::Dist(dist) => {
            dist.run()?;
            if dist.test { test::run(&["from_the_package"], &[("DIST", "1")]) } else { Ok(()) }
        }
    }
}

fn walk(test: &str, steps: u64, seed: u64) -> Result<()> {
    test::run(&[test, "--nocapture"], &[("STEPS", &steps.to_string()), ("SEED", &seed.to_string())])
}

fn reports() -> Result<()> {
    for program in [Program::Prometheus, Program::Promtool] {
        program.path()?;
    }
    xtask::programs::chromium::find()?;
    xtask::programs::pypi::focus_validator()?;
    test::run(&["reporting::", "--ignored"], &[])
}

fn docs() -> Result<()> {
    for (path, page) in xtask::reference::pages(&workspace::build()?)? {
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        std::fs::write(path, page)?;
    }
    // The manifest comes from tenancy-core, which xtask does not link so that it builds quickly.
    test::run(&["the_manifest_in_deploy_is_current"], &[("UPDATE", "1")])
}

fn deny() -> Result<()> {
    let mut deny = Command::new(Program::CargoDeny.path()?);
    workspace::run(deny.current_dir(workspace::root()).args([
        "--locked",
        "--workspace",
        "check",
        "licenses",
        "bans",
        "sources",
    ]))
}
