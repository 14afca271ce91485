//! Installs a program from PyPI, into a virtual environment of its own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{progress, workspace};

/// A validator of JSON Schemas that also reads YAML.
pub fn check_jsonschema() -> Result<PathBuf> {
    install("check-jsonschema", "0.40.0", "check-jsonschema")
}

/// The path of the executable `name` of this `version` of `package`.
pub fn install(package: &str, version: &str, name: &str) -> Result<PathBuf> {
    let folder = workspace::target().join("programs").join(format!("{package}-{version}"));
    let program = folder.join("bin").join(name);
    if !program.exists() {
        progress::step(&format!("Getting {package} {version} from PyPI"), || {
            workspace::capture(Command::new("python3").args(["-m", "venv"]).arg(&folder))
                .context("install Python 3 with its module venv")?;
            let mut pip = Command::new(folder.join("bin/pip"));
            workspace::capture(pip.arg("install").arg(format!("{package}=={version}")))
        })?;
    }
    Ok(program)
}
