//! Development tasks. Each does its own set-up.

mod demo;

use anyhow::Result;
use clap::Parser;
use xtask::control_plane::ControlPlane;
use xtask::programs::Program;
use xtask::workspace::{cargo, run};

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
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { keep } => demo::run(keep),
        Task::Stop => {
            println!("Control planes stopped: {}", ControlPlane::stop_kept()?);
            Ok(())
        }
        Task::Test { arguments } => test(&arguments),
    }
}

fn test(arguments: &[String]) -> Result<()> {
    for program in Program::FOR_TESTS {
        program.path()?;
    }
    // The acceptance tests run the executables, which they cannot name as dependencies.
    run(cargo().args(["build", "--locked", "--workspace", "--all-targets"]))?;
    run(cargo().args(["test", "--locked", "--workspace", "--no-fail-fast", "--"]).args(arguments))
}
