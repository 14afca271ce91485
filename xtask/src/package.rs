//! Packages a release as the Terraform and OpenTofu registries expect it: a zip for each platform,
//! a manifest, their checksums, and a signature of the checksums. The `tenancy` command gets the same, but no manifest.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use crate::programs::Program;
use crate::workspace::{self, capture};

pub const NAME: &str = "terraform-provider-tenancy";
pub const COMMAND: &str = "tenancy";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The public half of the key that signed. A registry needs it in its settings.
pub const PUBLIC_KEY: &str = "signing-key.asc";

/// The name of the provider's file that ends in `suffix`.
pub fn file(suffix: &str) -> String {
    format!("{NAME}_{VERSION}_{suffix}")
}

/// The name of the `tenancy` command's file that ends in `suffix`.
pub fn file_of_command(suffix: &str) -> String {
    format!("{COMMAND}_{VERSION}_{suffix}")
}

/// Zips the provider and the command, which are in `built`, into `folder`. `os` and `arch` are Go's names for
/// the platform.
pub fn zip(built: &Path, (os, arch): (&str, &str), folder: &Path) -> Result<[PathBuf; 2]> {
    fs::create_dir_all(folder)?;
    let executable = |name: &str| format!("{name}{}", if os == "windows" { ".exe" } else { "" });
    let pack = |file: String, program: &str, name: &str, alias: Option<&str>| {
        let path = folder.join(file);
        let output =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        let mut archive = zip::ZipWriter::new(output);
        archive
            .start_file(executable(name), SimpleFileOptions::default().unix_permissions(0o755))?;
        io::copy(&mut File::open(built.join(executable(program)))?, &mut archive)?;
        if let Some(alias) = alias {
            // A copy, because Windows does not unzip a link.
            archive.deep_copy_file(&executable(name), &executable(alias))?;
        }
        archive.start_file("LICENSE", SimpleFileOptions::default())?;
        io::copy(&mut File::open(workspace::root().join("LICENSE"))?, &mut archive)?;
        archive.finish()?;
        anyhow::Ok(path)
    };
    let suffix = format!("{os}_{arch}.zip");
    Ok([
        pack(file(&suffix), NAME, &format!("{NAME}_v{VERSION}"), None)?,
        pack(file_of_command(&suffix), COMMAND, COMMAND, Some("kubectl-tenancy"))?,
    ])
}

pub fn unzip(archive: &Path, folder: &Path) -> Result<()> {
    Ok(zip::ZipArchive::new(File::open(archive)?)?.extract(folder)?)
}

/// Adds the manifest to the zips in `folder`, writes their checksums, and signs those with the GPG
/// `key`. Without a key, a throwaway one is generated.
pub fn seal(folder: &Path, key: Option<&str>) -> Result<()> {
    let (provider, command) = (zips(folder, &file(""))?, zips(folder, &file_of_command(""))?);
    let manifest = file("manifest.json");
    fs::copy(workspace::root().join("terraform-registry-manifest.json"), folder.join(&manifest))?;
    // The registries take each file in the provider's checksums for a part of the provider.
    let sums = [file("SHA256SUMS"), file_of_command("SHA256SUMS")];
    for (sums, mut names) in sums.iter().zip([[provider, vec![manifest]].concat(), command]) {
        names.sort();
        let line = |name: &String| {
            Ok(format!("{}  {name}\n", hex::encode(Sha256::digest(fs::read(folder.join(name))?))))
        };
        fs::write(folder.join(sums), names.iter().map(line).collect::<Result<String>>()?)?;
    }
    sign(folder, &sums, key)
}

/// The names of the zips in `folder` that start with `prefix`.
fn zips(folder: &Path, prefix: &str) -> Result<Vec<String>> {
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let entries =
        entries.flatten().filter(|it| it.path().extension().is_some_and(|it| it == "zip"));
    let names = entries.filter_map(|it| it.file_name().into_string().ok());
    let names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
    ensure!(!names.is_empty(), "{} has no {prefix}*.zip", folder.display());
    Ok(names)
}

fn sign(folder: &Path, files: &[String], key: Option<&str>) -> Result<()> {
    let program = Program::Gpg.path()?;
    // The gpg-agent of a throwaway key exits when this folder is deleted.
    let home = tempfile::tempdir()?;
    let gpg = |arguments: &[&str]| {
        let mut gpg = Command::new(&program);
        gpg.envs(key.is_none().then_some(("GNUPGHOME", home.path())));
        capture(gpg.current_dir(folder).args(["--batch", "--yes"]).args(arguments))
    };
    let signer = key.unwrap_or("throwaway");
    if key.is_none() {
        gpg(&[
            "--passphrase=",
            "--pinentry-mode=loopback",
            "--quick-generate-key",
            signer,
            "rsa3072",
            "sign",
            "never",
        ])?;
    }
    for sums in files {
        let signature = format!("{sums}.sig");
        gpg(&[
            "--local-user",
            signer,
            "--no-armor",
            "--output",
            &signature,
            "--detach-sign",
            sums,
        ])?;
        if !gpg(&["--list-packets", &signature])?.contains("algo 1,") {
            fs::remove_file(folder.join(signature))?;
            anyhow::bail!("{signer} is not an RSA key, which is what both registries take");
        }
    }
    Ok(fs::write(folder.join(PUBLIC_KEY), gpg(&["--armor", "--export", signer])?)?)
}
