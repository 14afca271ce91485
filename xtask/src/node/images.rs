//! Makes container images from local executables, because the node has no registry to pull from.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::workspace::capture;

/// An image of one layer.
pub struct Image<'a> {
    pub names: &'a [&'a str],
    /// Each is put into `/bin`, with the libraries that it needs.
    pub executables: &'a [PathBuf],
    /// The further names of the first executable.
    pub links: &'a [&'a str],
    pub entrypoint: &'a [&'a str],
    /// The number of the user that it runs as.
    pub user: &'a str,
}

impl Image<'_> {
    /// Writes it to `path`, in the format of `docker save`.
    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let layer = self.layer()?;
        let config = json!({
            "os": "linux",
            "architecture": crate::workspace::go_names(std::env::consts::ARCH).1,
            "config": { "Env": ["PATH=/bin"], "Entrypoint": self.entrypoint, "User": self.user },
            "rootfs": {
                "type": "layers",
                "diff_ids": [format!("sha256:{}", hex::encode(Sha256::digest(&layer)))],
            },
        });
        let manifest = json!([{ "Config": "config", "Layers": ["layer"], "RepoTags": self.names }]);
        let mut archive = tar::Builder::new(File::create(path)?);
        add_file(&mut archive, "layer", &layer)?;
        add_file(&mut archive, "config", config.to_string().as_bytes())?;
        add_file(&mut archive, "manifest.json", manifest.to_string().as_bytes())?;
        Ok(archive.finish()?)
    }

    fn layer(&self) -> Result<Vec<u8>> {
        let mut layer = tar::Builder::new(Vec::new());
        layer.append_data(&mut header(tar::EntryType::Directory, 0o1777, 0), "tmp", &[][..])?;
        let in_bin = |path: &Path| Path::new("bin").join(path.file_name().unwrap_or_default());
        for executable in self.executables {
            add_file(&mut layer, in_bin(executable), &fs::read(executable)?)?;
            // `ldd` fails on a static executable.
            let libraries = capture(Command::new("ldd").arg(executable)).unwrap_or_default();
            for library in libraries.split_whitespace().filter_map(|it| it.strip_prefix('/')) {
                add_file(&mut layer, library, &fs::read(format!("/{library}"))?)?;
            }
        }
        let first = Path::new("/").join(in_bin(&self.executables[0]));
        for link in self.links.iter().map(|it| in_bin(Path::new(it))) {
            layer.append_link(&mut header(tar::EntryType::Symlink, 0o777, 0), link, &first)?;
        }
        Ok(layer.into_inner()?)
    }
}

fn add_file<W: Write>(
    to: &mut tar::Builder<W>,
    name: impl AsRef<Path>,
    content: &[u8],
) -> Result<()> {
    Ok(to.append_data(&mut header(tar::EntryType::Regular, 0o755, content.len()), name, content)?)
}

fn header(sort: tar::EntryType, mode: u32, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(sort);
    header.set_mode(mode);
    header.set_size(size as u64);
    header
}
