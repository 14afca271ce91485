//! Runs the tests, on the pinned versions of the outside programs or on others.

use std::ffi::OsStr;

use anyhow::{Result, ensure};
use xtask::programs::Program;
use xtask::workspace::{self, cargo};

/// Runs the tests with `arguments`, and with each of `settings` as `TENANCY_TEST_<name>`.
pub fn run(arguments: &[impl AsRef<OsStr>], settings: &[(&str, &str)]) -> Result<()> {
    for program in Program::FOR_TESTS {
        program.path()?;
    }
    // The acceptance tests run the executables, which they cannot name as dependencies.
    workspace::build()?;
    let settings = settings.iter().map(|(name, value)| (format!("TENANCY_TEST_{name}"), value));
    workspace::run(
        cargo()
            .args(["test", "--locked", "--workspace", "--no-fail-fast", "--"])
            .args(arguments)
            .envs(settings),
    )
}

/// Runs all tests on the oldest of everything and on the newest. A CLI and Kubernetes never meet
/// but through the provider, so for the two mixed rows a tenant's life is enough.
pub fn matrix(arguments: &[String]) -> Result<()> {
    let (kubernetes, clis) =
        ([("KUBERNETES", "1.30.3")], [("TOFU", "1.9.1"), ("TERRAFORM", "1.5.7")]);
    let life = ["tenant::".to_owned()];
    let some = if arguments.is_empty() { &life } else { arguments };
    let rows = [
        ([&kubernetes[..], &clis].concat(), arguments),
        (kubernetes.into(), some),
        (clis.into(), some),
        (Vec::new(), arguments),
    ];
    let outcomes = rows.map(|(settings, arguments)| (run(arguments, &settings).is_ok(), settings));
    for (passed, settings) in &outcomes {
        let version = |name, program: Program| {
            settings
                .iter()
                .find(|(it, _)| *it == name)
                .map_or_else(|| program.version(), |(_, it)| (*it).to_owned())
        };
        let [kubernetes, tofu, terraform] = [
            version("KUBERNETES", Program::ApiServer),
            version("TOFU", Program::Tofu),
            version("TERRAFORM", Program::Terraform),
        ];
        println!(
            "Kubernetes {kubernetes}, OpenTofu {tofu}, Terraform {terraform}: {}",
            if *passed { "passed" } else { "FAILED" }
        );
    }
    ensure!(outcomes.iter().all(|(passed, _)| *passed), "not every row has passed");
    Ok(())
}
