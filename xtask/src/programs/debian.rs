//! Takes programs out of Debian's packages, without installing those.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::progress;
use crate::workspace::{self, capture};

/// Unpacks `package` below `folder`, and returns the path of its executable `program`.
pub(super) fn unpack(
    package: &str,
    version: &str,
    program: &str,
    folder: &Path,
) -> Result<PathBuf> {
    let script = r#"apt-get download "$1=$2*" && dpkg-deb --extract "$1"_*.deb ."#;
    capture(Command::new("sh").args(["-c", script, "sh", package, version]).current_dir(folder))?;
    Ok(folder.join("usr/bin").join(program))
}

/// A folder under `target/programs` with the files of `packages`, and of the libraries that they need and
/// this machine lacks. The versions are those of the machine's own release.
pub fn tree(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let store = workspace::target().join("programs");
    let tree = store.join(name);
    if tree.exists() {
        return Ok(tree);
    }
    fs::create_dir_all(&store)?;
    let scratch = tempfile::tempdir_in(&store)?;
    // apt gets an index and a cache of its own, so that it needs no root and changes nothing.
    let apt = |arguments: &[&str]| {
        let mut apt = Command::new("apt-get");
        for option in ["Dir::Cache", "Dir::State::Lists"] {
            apt.arg(format!("--option={option}={}", scratch.path().display()));
        }
        capture(apt.args(["--option=Debug::NoLocking=true", "--yes"]).args(arguments))
    };
    let files = scratch.path().join("files");
    progress::step(&format!("Getting {} from Debian", packages.join(", ")), || {
        let archives = scratch.path().join("archives");
        fs::create_dir_all(archives.join("partial"))?;
        apt(&["update"]).context("this takes Debian, or a system that derives from it")?;
        let install = ["install", "--download-only", "--reinstall", "--no-install-recommends"];
        apt(&[&install, packages].concat())?;
        for archive in archives.read_dir()? {
            let archive = archive?.path();
            if archive.extension().is_some_and(|it| it == "deb") {
                capture(Command::new("dpkg-deb").arg("--extract").args([&archive, &files]))?;
            }
        }
        Ok(())
    })?;
    fs::rename(files, &tree)?;
    Ok(tree)
}
