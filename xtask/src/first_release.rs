//! Builds release 0.1.0 from this repository's history.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::workspace;

const COMMIT: &str = "a9a65fdc2876a34362e7517cbd4a24cd4897b722";

/// Builds it with Cargo's `profile`, and gives the folder of its executables.
pub fn build(profile: &str) -> Result<PathBuf> {
    let folder = workspace::target().join("first-release");
    let source = folder.join("source");
    if !source.join("Cargo.toml").exists() {
        std::fs::create_dir_all(&source)?;
        let archive = folder.join("source.tar");
        let mut git = Command::new("git");
        git.current_dir(workspace::root()).args(["archive", COMMIT, "--output"]).arg(&archive);
        workspace::run(&mut git)
            .context("a shallow clone lacks the release; run `git fetch --unshallow`")?;
        tar::Archive::new(std::fs::File::open(archive)?).unpack(&source)?;
    }
    let mut cargo = workspace::cargo();
    cargo.current_dir(&source).env("CARGO_TARGET_DIR", &folder);
    let packages = ["--package", "terraform-provider-tenancy", "--package", "tenancy-cli"];
    workspace::run(cargo.args(["build", "--locked", "--profile", profile]).args(packages))?;
    Ok(folder.join(if profile == "dev" { "debug" } else { profile }))
}
