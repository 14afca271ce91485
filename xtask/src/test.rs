//! Runs the tests, with the pinned versions of the external programs or with others.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::programs::Program;
use xtask::workspace::{self, cargo};

/// Runs the tests with `arguments`, and with each of `settings` as `TENANCY_TEST_<name>`.
pub fn run(arguments: &[impl AsRef<OsStr>], settings: &[(&str, &str)]) -> Result<()> {
    workspace::run(prepared(settings)?.arg("--").args(arguments))
}

/// Runs the tests, but not the slow ones, which are in modules named `slow`.
pub fn quick() -> Result<()> {
    run(&["--skip", "::slow::"], &[])
}

/// `cargo test`, once all that it needs is there.
fn prepared(settings: &[(&str, &str)]) -> Result<Command> {
    for program in Program::FOR_TESTS {
        program.path()?;
    }
    xtask::programs::pypi::check_jsonschema()?;
    // Build first: the acceptance tests run the executables, but Cargo cannot make those a
    // dependency.
    workspace::build()?;
    let mut cargo = cargo();
    cargo.args(["test", "--locked", "--workspace", "--no-fail-fast"]);
    // The control planes inherit this. They have memory to spare, and the tests no CPU.
    cargo.env("GOGC", "400");
    cargo.envs(settings.iter().map(|(name, value)| (format!("TENANCY_TEST_{name}"), value)));
    Ok(cargo)
}

/// Runs the tests on a real node whose names have `filter`, two at a time.
#[cfg(target_os = "linux")]
pub fn on_a_node(filter: &str, settings: &[(&str, &str)]) -> Result<()> {
    xtask::node::fetch()?;
    let mut cargo = prepared(settings)?;
    if !rustix::process::geteuid().is_root() {
        cargo.args(["--config", r#"target."cfg(unix)".runner = ["sudo", "--preserve-env"]"#]);
    }
    let arguments = ["--test=acceptance", "--", "--ignored", "--test-threads=2"];
    workspace::run(cargo.args(arguments).arg(format!("node::{filter}")))
}

/// Runs the test with a real Argo CD. Its controller listens on every address, so the test gets a
/// network namespace with nothing but loopback.
pub fn with_argocd() -> Result<()> {
    for program in [Program::ArgoCd, Program::Redis] {
        program.path()?;
    }
    // Whatever needs the network is done first.
    run(&["--list", "argocd::server"], &[])?;
    let mut unshare = Command::new("unshare");
    unshare.args([
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        r#"ip link set lo up && exec "$@""#,
        "sh",
    ]);
    let cargo = cargo();
    for (name, _) in cargo.get_envs() {
        unshare.env_remove(name);
    }
    unshare.arg(cargo.get_program()).args([
        "test",
        "--frozen",
        "--workspace",
        "--",
        "argocd::server",
        "--ignored",
    ]);
    workspace::run(unshare.current_dir(workspace::root()).env("TENANCY_TEST_ISOLATED", "1"))
}

/// Runs all tests, the slow ones too, on the oldest supported versions and on the newest.
/// The CLI and Kubernetes interact only through the provider, so the two mixed rows run only the tenant lifecycle tests.
pub fn matrix(arguments: &[String]) -> Result<()> {
    let kubernetes = [("KUBERNETES", "1.30.3")];
    let clis = [("TOFU", "1.9.1"), ("TERRAFORM", "1.5.7")];
    let lifecycle = ["tenant::".to_owned()];
    let subset = if arguments.is_empty() { &lifecycle } else { arguments };
    let rows = [
        ([&kubernetes[..], &clis].concat(), arguments),
        (kubernetes.into(), subset),
        (clis.into(), subset),
        (Vec::new(), arguments),
    ];
    let outcomes = rows.map(|(settings, arguments)| (run(arguments, &settings).is_ok(), settings));
    for (passed, settings) in &outcomes {
        let version = |name, program: Program| {
            settings
                .iter()
                .find(|(setting, _)| *setting == name)
                .map_or_else(|| program.version(), |(_, version)| (*version).to_owned())
        };
        let kubernetes = version("KUBERNETES", Program::ApiServer);
        let tofu = version("TOFU", Program::Tofu);
        let terraform = version("TERRAFORM", Program::Terraform);
        println!(
            "Kubernetes {kubernetes}, OpenTofu {tofu}, Terraform {terraform}: {}",
            if *passed { "passed" } else { "FAILED" }
        );
    }
    ensure!(outcomes.iter().all(|(passed, _)| *passed), "not every row has passed");
    Ok(())
}
