//! Development tasks. Each does its own set-up.

mod bench;
mod demo;
mod fuzz;

use anyhow::Result;
use clap::Parser;
use xtask::control_plane::ControlPlane;
use xtask::programs::Program;
use xtask::workspace::{self, cargo, run};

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
    /// Run every test.
    Test {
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
    /// Measure a release build against hashicorp/kubernetes.
    Bench(bench::Bench),
    /// Make the reference pages in docs/ from the schema.
    Docs,
    /// Fuzz the parsers.
    Fuzz {
        /// For each of them.
        #[arg(long, default_value_t = 60)]
        seconds: u32,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { keep } => demo::run(keep),
        Task::Stop => {
            println!("Control planes stopped: {}", ControlPlane::stop_kept()?);
            Ok(())
        }
        Task::Test { arguments } => test(&arguments, &[]),
        Task::Differential { pairs, seed } => {
            test(&["differential", "--nocapture"], &[("PAIRS", pairs), ("SEED", seed)])
        }
        Task::Sweep => test(&["sweep", "--nocapture"], &[("FAULTS", 0)]),
        Task::Bench(bench) => bench.run(),
        Task::Docs => docs(),
        Task::Fuzz { seconds } => fuzz::run(seconds),
    }
}

/// Runs the tests with `arguments`, and with each of `settings` as `TENANCY_TEST_<name>`.
fn test(arguments: &[impl AsRef<std::ffi::OsStr>], settings: &[(&str, u64)]) -> Result<()> {
    for program in Program::FOR_TESTS {
        program.path()?;
    }
    // The acceptance tests run the executables, which they cannot name as dependencies.
    workspace::build()?;
    let settings =
        settings.iter().map(|(name, value)| (format!("TENANCY_TEST_{name}"), value.to_string()));
    run(cargo()
        .args(["test", "--locked", "--workspace", "--no-fail-fast", "--"])
        .args(arguments)
        .envs(settings))
}

fn docs() -> Result<()> {
    for (path, page) in xtask::reference::pages(&workspace::build()?)? {
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        std::fs::write(path, page)?;
    }
    Ok(())
}
