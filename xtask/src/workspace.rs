//! Where things are in the checkout, and how to build them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo's target folder, which also holds all that these tasks download and make.
pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Cargo, in the root of the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root());
    // Remove the variables that `cargo run` set for xtask itself. Build scripts that watch them
    // would otherwise run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds the executables, and returns their folder. Every task builds the whole workspace, so that
/// all of them share one set of features and so one build of the dependencies.
pub fn build() -> Result<PathBuf> {
    run(cargo().args(["build", "--locked", "--workspace", "--all-targets"]))?;
    Ok(target().join("debug"))
}

/// Runs `command` in the foreground, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Runs `command` and gives what it printed. If it fails, the error has that too.
pub fn capture(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{program} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}

/// This machine's Rust target.
pub fn host() -> Result<String> {
    Ok(capture(Command::new("rustc").arg("--print=host-tuple"))?.trim().to_owned())
}

/// The operating system and the architecture of a Rust `target`, by Go's names.
pub fn go_names(target: &str) -> (&'static str, &str) {
    let arch = match target.split('-').next().unwrap_or_default() {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let os = ["darwin", "windows", "freebsd"].into_iter().find(|os| target.contains(os));
    (os.unwrap_or("linux"), arch)
}

pub fn make_executable(path: &Path) -> Result<()> {
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    ensure!(path.is_file(), "{} is not a file", path.display());
    Ok(())
}
