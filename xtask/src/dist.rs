//! Builds a release into `target/dist`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::package;
use xtask::workspace::{self, capture, cargo};

#[derive(clap::Args)]
pub struct Dist {
    /// The Rust target to build for. The default is this machine's, with musl if that is installed.
    #[arg(long, conflicts_with = "only_sign")]
    target: Option<String>,
    /// The RSA key of GPG to sign with. Without one, a key is made and thrown away.
    #[arg(long, env = "GPG_FINGERPRINT")]
    key: Option<String>,
    /// Make this platform's zips, and nothing else.
    #[arg(long, conflicts_with = "only_sign")]
    only_zip: bool,
    /// Sum and sign the zips that are there, and build nothing.
    #[arg(long)]
    only_sign: bool,
    /// Then install it from a registry on loopback, and apply with it.
    #[arg(long, conflicts_with = "only_zip")]
    pub test: bool,
}

impl Dist {
    pub fn run(&self) -> Result<()> {
        let folder = workspace::target().join("dist");
        if !self.only_sign {
            let target = self.target.clone().map_or_else(default_target, Ok)?;
            for zip in package::zip(&build(&target)?, workspace::go_names(&target), &folder)? {
                println!("Made {}", zip.display());
            }
        }
        if !self.only_zip {
            package::seal(&folder, self.key.as_deref())?;
            let key = self.key.as_deref().unwrap_or("a throwaway key; to publish, pass --key");
            println!("Signed {} with {key}", folder.join(package::file("SHA256SUMS")).display());
        }
        Ok(())
    }
}

fn default_target() -> Result<String> {
    let host = workspace::host()?;
    let musl = host.replace("-linux-gnu", "-linux-musl");
    let libraries =
        capture(Command::new("rustc").args(["--print=target-libdir", "--target", &musl]))?;
    Ok(if Path::new(libraries.trim()).exists() { musl } else { host })
}

/// Builds the provider and the command, and returns their folder.
fn build(target: &str) -> Result<std::path::PathBuf> {
    let mut build = cargo();
    build.args(["build", "--locked", "--release", "--target", target]);
    build.args(["--package", package::NAME, "--package", "tenancy-cli"]);
    // Because the build names a target, this flag does not apply to build scripts. macOS is left
    // out, because it has no static executables.
    if !target.contains("darwin") {
        build.env("RUSTFLAGS", "-Ctarget-feature=+crt-static");
    }
    workspace::run(&mut build)?;
    let folder = workspace::target().join(target).join("release");
    if target.contains("linux") {
        for executable in [package::NAME, package::COMMAND].map(|name| folder.join(name)) {
            ensure!(
                !needs_loader(&std::fs::read(&executable)?),
                "{} is not static",
                executable.display()
            );
        }
    }
    Ok(folder)
}

/// Whether a little-endian ELF64 file names an interpreter in its program headers.
fn needs_loader(elf: &[u8]) -> bool {
    const INTERPRETER: usize = 3;
    let number = |at: usize, size: usize| {
        elf.iter().skip(at).take(size).rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte))
    };
    let table_offset = number(0x20, 8);
    let header_size = number(0x36, 2);
    let header_count = number(0x38, 2);
    (0..header_count).any(|index| number(table_offset + index * header_size, 4) == INTERPRETER)
}

#[cfg(all(target_os = "linux", not(target_feature = "crt-static")))]
#[test]
fn a_dynamic_executable_is_detected() {
    assert!(needs_loader(&std::fs::read(std::env::current_exe().unwrap()).unwrap()));
}
