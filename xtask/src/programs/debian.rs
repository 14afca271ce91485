//! Takes a program out of a Debian package, without installing that.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::workspace::capture;

/// Unpacks `package` below `folder`, and gives the path of its executable `program`.
pub fn unpack(package: &str, version: &str, program: &str, folder: &Path) -> Result<PathBuf> {
    let script = r#"apt-get download "$1=$2*" && dpkg-deb --extract "$1"_*.deb ."#;
    capture(Command::new("sh").args(["-c", script, "sh", package, version]).current_dir(folder))?;
    Ok(folder.join("usr/bin").join(program))
}
