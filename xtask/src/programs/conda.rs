//! Installs a program from conda-forge, with whichever installer is on PATH.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::on_path;
use crate::workspace::capture;

pub struct Installer {
    name: &'static str,
    path: PathBuf,
}

pub fn installer() -> Option<Installer> {
    let find = |name| Some(Installer { name, path: on_path(name).next()? });
    ["micromamba", "mamba", "conda", "pixi"].into_iter().find_map(find)
}

impl Installer {
    /// Installs `package` below `folder`, and returns the path of its executable `program`.
    pub fn install(
        &self,
        package: &str,
        version: &str,
        program: &str,
        folder: &Path,
    ) -> Result<PathBuf> {
        let prefix = folder.join("environment");
        let spec = format!("{package}=={version}");
        let command = || Command::new(&self.path);
        if self.name == "pixi" {
            capture(command().args(["init", "--channel", "conda-forge"]).arg(&prefix))?;
            capture(command().args(["add", &spec]).current_dir(&prefix))?;
        } else {
            let create =
                ["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
            capture(command().args(create).arg(&prefix).arg(&spec))?;
        }
        find(&prefix, program).with_context(|| format!("{spec} has no {program}"))
    }
}

/// Finds `program` below `folder`. Most programs are in `bin`, but a provider is deep in a plugin
/// folder and has its version in its name.
fn find(folder: &Path, program: &str) -> Option<PathBuf> {
    folder.read_dir().ok()?.flatten().find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let kind = entry.file_type().ok()?;
        let is_program = (name == program && folder.ends_with("bin"))
            || name.starts_with(&format!("{program}_v"));
        match (kind.is_dir(), is_program) {
            (true, _) => find(&entry.path(), program),
            (false, true) => entry.path().canonicalize().ok(),
            (false, false) => None,
        }
    })
}
