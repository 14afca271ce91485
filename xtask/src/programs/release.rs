//! Downloads a program from its upstream release, and verifies it against the published checksum.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use ureq::tls::RootCerts;

use super::Program;
use crate::{api, workspace};

/// One published file.
pub struct Release {
    /// The URL of its folder.
    base: String,
    file: String,
    /// The file beside it that has its SHA-256.
    sums: String,
    /// The name of the executable, which is either the file itself or inside that archive.
    program: String,
}

pub fn locate(program: Program, version: &str) -> Result<Release> {
    let host = workspace::host()?;
    let (os, arch) = workspace::go_names(&host);
    let name = program.name();
    let github =
        |repository| format!("https://github.com/{repository}/releases/download/v{version}");
    let zipped = |base| {
        (base, format!("{name}_{version}_{os}_{arch}.zip"), format!("{name}_{version}_SHA256SUMS"))
    };
    let (base, file, sums) = match program {
        Program::ApiServer
        | Program::ControllerManager
        | Program::Scheduler
        | Program::Kubelet
        | Program::KubeProxy
            if os != "linux" =>
        {
            bail!("Kubernetes publishes {name} for Linux only")
        }
        Program::ApiServer
        | Program::ControllerManager
        | Program::Scheduler
        | Program::Kubelet
        | Program::KubeProxy
        | Program::Kubectl => {
            let base = format!("https://dl.k8s.io/release/v{version}/bin/{os}/{arch}");
            (base, name.to_owned(), format!("{name}.sha256"))
        }
        Program::Gpg | Program::Redis | Program::Python => {
            bail!("the makers of {name} publish only its source")
        }
        Program::Prometheus | Program::Promtool => (
            github("prometheus/prometheus"),
            format!("prometheus-{version}.{os}-{arch}.tar.gz"),
            "sha256sums.txt".into(),
        ),
        Program::CoreDns => {
            let file = format!("{name}_{version}_{os}_{arch}.tgz");
            (github("coredns/coredns"), file.clone(), file + ".sha256")
        }
        Program::ArgoCd => {
            (github("argoproj/argo-cd"), format!("{name}-{os}-{arch}"), "cli_checksums.txt".into())
        }
        Program::Etcd => {
            let format = if os == "linux" { "tar.gz" } else { "zip" };
            (
                github("etcd-io/etcd"),
                format!("etcd-v{version}-{os}-{arch}.{format}"),
                "SHA256SUMS".into(),
            )
        }
        Program::Tofu => zipped(github("opentofu/opentofu")),
        Program::Vault | Program::Terraform | Program::KubernetesProvider => {
            zipped(format!("https://releases.hashicorp.com/{name}/{version}"))
        }
        Program::Jq => {
            let base = format!("https://github.com/jqlang/jq/releases/download/jq-{version}");
            (base, format!("jq-{}-{arch}", os.replace("darwin", "macos")), "sha256sum.txt".into())
        }
        Program::Actionlint => (
            github("rhysd/actionlint"),
            format!("{name}_{version}_{os}_{arch}.tar.gz"),
            format!("{name}_{version}_checksums.txt"),
        ),
        Program::CargoDeny => {
            let system = if os == "linux" { "unknown-linux-musl" } else { "apple-darwin" };
            let file = format!("{name}-{version}-{}-{system}.tar.gz", std::env::consts::ARCH);
            (
                format!("https://github.com/EmbarkStudios/{name}/releases/download/{version}"),
                file.clone(),
                file + ".sha256",
            )
        }
        Program::Helm => {
            let file = format!("helm-v{version}-{os}-{arch}.tar.gz");
            ("https://get.helm.sh".into(), file.clone(), file + ".sha256sum")
        }
    };
    Ok(Release { base, file, sums, program: name.to_owned() })
}

impl Release {
    /// Downloads and checks the file, and leaves its executable in `folder`.
    pub fn fetch(&self, folder: &Path) -> Result<PathBuf> {
        let sums = self.download(&self.sums)?;
        let expected = self.checksum(&String::from_utf8_lossy(&sums))?;
        let bytes = self.download(&self.file)?;
        let actual = hex::encode(Sha256::digest(&bytes));
        ensure!(
            actual == expected,
            "{} has the checksum {actual}, but its makers published {expected}",
            self.file
        );

        let path = folder.join(&self.program);
        self.unpack(&bytes, &mut File::create(&path)?)?;
        workspace::make_executable(&path)?;
        Ok(path)
    }

    fn download(&self, file: &str) -> Result<Vec<u8>> {
        let url = format!("{}/{file}", self.base);
        let config = ureq::config::Config::builder()
            .tls_config(api::tls(RootCerts::PlatformVerifier))
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_global(Some(Duration::from_mins(20)));
        let mut bytes = Vec::new();
        let response = config
            .build()
            .new_agent()
            .get(&url)
            .call()
            .with_context(|| format!("cannot get {url}"))?;
        response.into_body().into_reader().read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// A file of sums has a line for each file, or is one bare sum.
    fn checksum(&self, sums: &str) -> Result<String> {
        let sum = sums.lines().find_map(|line| {
            let mut words = line.split_whitespace();
            let sum = words.next()?;
            words
                .next()
                .is_none_or(|name| name.rsplit(['*', '/']).next() == Some(&self.file))
                .then_some(sum)
        });
        sum.map(str::to_lowercase)
            .with_context(|| format!("{} has no checksum for {}", self.sums, self.file))
    }

    fn unpack(&self, bytes: &[u8], to: &mut File) -> Result<()> {
        let is_program = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name == self.program || name.starts_with(&format!("{}_v", self.program))
        };
        let mut copy = |from: &mut dyn Read| Ok(io::copy(from, to).map(drop)?);
        match self.file.rsplit('.').next() {
            Some("zip") => {
                let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
                for index in 0..archive.len() {
                    let mut entry = archive.by_index(index)?;
                    if entry.is_file()
                        && entry.enclosed_name().is_some_and(|path| is_program(&path))
                    {
                        return copy(&mut entry);
                    }
                }
            }
            Some("gz") => {
                for entry in tar::Archive::new(flate2::read::GzDecoder::new(bytes)).entries()? {
                    let mut entry = entry?;
                    if entry.header().entry_type().is_file() && is_program(&entry.path()?) {
                        return copy(&mut entry);
                    }
                }
            }
            _ => return copy(&mut &*bytes),
        }
        bail!("{} has no {}", self.file, self.program)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::Write;
    use std::process::Command;

    use super::*;

    const SCRIPT: &[u8] = b"#!/bin/sh\necho fetched\n";

    /// Fetches `file` from a server on loopback that has `content`, and `sums` beside it.
    fn fetch(file: &str, content: &[u8], sums: &str) -> Result<String> {
        let files =
            HashMap::from([(format!("/{file}"), content.to_vec()), ("/sums".into(), sums.into())]);
        let base = crate::files::serve(|_| files)?;
        let release =
            Release { base, file: file.into(), sums: "sums".into(), program: "tool".into() };
        let folder = tempfile::tempdir()?;
        let path = release.fetch(folder.path())?;
        workspace::capture(Command::new("sh").args(["-c", "test -x \"$0\" && sh \"$0\""]).arg(path))
    }

    fn sum(bytes: &[u8]) -> String {
        hex::encode(Sha256::digest(bytes))
    }

    #[test]
    fn takes_a_bare_file_a_zip_and_a_tarball() {
        assert_eq!(fetch("tool", SCRIPT, &sum(SCRIPT)).unwrap(), "fetched\n");

        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("tool", zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(SCRIPT).unwrap();
        let zip = zip.finish().unwrap().into_inner();
        let sums = format!("{}  other.zip\n{}  tool.zip\n", sum(b"other"), sum(&zip));
        assert_eq!(fetch("tool.zip", &zip, &sums).unwrap(), "fetched\n");

        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            flate2::Compression::fast(),
        ));
        let mut header = tar::Header::new_gnu();
        header.set_size(SCRIPT.len() as u64);
        tar.append_data(&mut header, "tool-v1/tool", SCRIPT).unwrap();
        let tar = tar.into_inner().unwrap().finish().unwrap();
        assert_eq!(
            fetch("tool.tar.gz", &tar, &format!("{} *tool.tar.gz", sum(&tar))).unwrap(),
            "fetched\n"
        );
    }

    #[test]
    fn refuses_a_file_that_its_makers_did_not_publish() {
        let error = fetch("tool", b"something else", &sum(SCRIPT)).unwrap_err().to_string();
        assert!(error.contains(&format!("its makers published {}", sum(SCRIPT))), "{error}");

        let error = fetch("tool", SCRIPT, &format!("{}  other", sum(SCRIPT))).unwrap_err();
        assert_eq!(error.to_string(), "sums has no checksum for tool");
    }
}
