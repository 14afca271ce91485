//! Installs a program from PyPI, into a virtual environment of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Program;
use crate::{progress, workspace};

/// A validator of JSON Schemas that also reads YAML.
pub fn check_jsonschema() -> Result<PathBuf> {
    install("check-jsonschema", "0.40.0", "check-jsonschema")
}

/// The FinOps Foundation's validator of FOCUS files.
pub fn focus_validator() -> Result<PathBuf> {
    // It takes NumPy 1, which the latest pyarrow refuses.
    let pinned = ["pyarrow==21.0.0"];
    install_with(&Program::Python.path()?, &pinned, "focus-validator", "2.2.1", "focus-validator")
}

/// The path of the executable `name` of this `version` of `package`.
pub fn install(package: &str, version: &str, name: &str) -> Result<PathBuf> {
    install_with(Path::new("python3"), &[], package, version, name)
}

fn install_with(
    python: &Path,
    pinned: &[&str],
    package: &str,
    version: &str,
    name: &str,
) -> Result<PathBuf> {
    let folder = workspace::target().join("programs").join(format!("{package}-{version}"));
    let program = folder.join("bin").join(name);
    if !program.exists() {
        progress::step(&format!("Getting {package} {version} from PyPI"), || {
            workspace::capture(Command::new(python).args(["-m", "venv"]).arg(&folder))
                .context("install Python 3 with its module venv")?;
            let mut pip = Command::new(folder.join("bin/pip"));
            workspace::capture(pip.arg("install").args(pinned).arg(format!("{package}=={version}")))
        })?;
    }
    Ok(program)
}
