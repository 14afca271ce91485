//! Builds the previous release from this repository's history.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::workspace;

/// The commit of release 0.2.0.
const COMMIT: &str = "15b809df6c9c873cc295d9b55c740905b4f5223a";

/// Builds the release, and returns the folder of its executables.
pub fn build() -> Result<PathBuf> {
    let folder = workspace::target().join("previous-release").join(COMMIT);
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
    workspace::run(cargo.args(["build", "--locked"]).args(packages))?;
    Ok(folder.join("debug"))
}
