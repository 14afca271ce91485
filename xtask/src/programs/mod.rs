//! Finds the external programs, at pinned versions: on PATH, else from conda-forge, else from their
//! upstream releases.

pub mod chromium;
mod conda;
pub mod debian;
pub mod pypi;
mod release;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{progress, workspace};

/// A program that the tasks or the tests run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Kubelet,
    KubeProxy,
    CoreDns,
    Kubectl,
    Tofu,
    Terraform,
    Helm,
    /// hashicorp/kubernetes, to migrate from and to measure against.
    KubernetesProvider,
    Jq,
    Actionlint,
    CargoDeny,
    Gpg,
    Prometheus,
    Promtool,
    /// For the validator of FOCUS, which takes a later one than Debian has.
    Python,
    /// Its one executable is also each of its servers.
    ArgoCd,
    Redis,
    Vault,
}

impl Program {
    /// What `cargo xtask test` needs.
    pub const FOR_TESTS: &[Self] = &[
        Self::Etcd,
        Self::ApiServer,
        Self::ControllerManager,
        Self::Scheduler,
        Self::Kubectl,
        Self::Tofu,
        Self::Terraform,
        Self::Helm,
        Self::KubernetesProvider,
        Self::Jq,
        Self::Actionlint,
        Self::Gpg,
    ];

    /// Its executable, its package, and the arguments that make it print its version.
    fn facts(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::Etcd => ("etcd", "etcd", &["--version"]),
            Self::ApiServer => ("kube-apiserver", "kubernetes-server", &["--version"]),
            Self::ControllerManager => {
                ("kube-controller-manager", "kubernetes-server", &["--version"])
            }
            Self::Scheduler => ("kube-scheduler", "kubernetes-server", &["--version"]),
            Self::Kubelet => ("kubelet", "kubernetes-node", &["--version"]),
            Self::KubeProxy => ("kube-proxy", "kubernetes-node", &["--version"]),
            Self::CoreDns => ("coredns", "coredns", &["-version"]),
            Self::Kubectl => ("kubectl", "kubernetes-client", &["version", "--client"]),
            Self::Tofu => ("tofu", "opentofu", &["version"]),
            Self::Terraform => ("terraform", "terraform", &["version"]),
            Self::Helm => ("helm", "kubernetes-helm", &["version", "--short"]),
            Self::KubernetesProvider => {
                ("terraform-provider-kubernetes", "terraform-provider-kubernetes", &[])
            }
            Self::Gpg => ("gpg", "gnupg", &["--version"]),
            Self::Prometheus => ("prometheus", "prometheus", &["--version"]),
            Self::Python => ("python3.12", "python", &["--version"]),
            Self::Promtool => ("promtool", "prometheus", &["--version"]),
            Self::ArgoCd => ("argocd", "argocd-cli", &["version", "--client"]),
            Self::Redis => ("redis-server", "redis-server", &["--version"]),
            Self::Vault => ("vault", "vault", &["version"]),
            Self::Jq => ("jq", "jq", &["--version"]),
            Self::Actionlint => ("actionlint", "actionlint", &["-version"]),
            Self::CargoDeny => ("cargo-deny", "cargo-deny", &["--version"]),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// The pinned version, unless a variable such as `TENANCY_TEST_KUBERNETES` names another.
    pub fn version(self) -> String {
        let (family, pinned) = match self {
            Self::Etcd => ("ETCD", "3.4.16"),
            Self::ApiServer
            | Self::ControllerManager
            | Self::Scheduler
            | Self::Kubelet
            | Self::KubeProxy
            | Self::Kubectl => ("KUBERNETES", "1.34.3"),
            Self::CoreDns => ("COREDNS", "1.8.4"),
            Self::Tofu => ("TOFU", "1.11.5"),
            Self::Terraform => ("TERRAFORM", "1.15.5"),
            Self::Helm => ("HELM", "4.2.0"),
            Self::KubernetesProvider => ("KUBERNETES_PROVIDER", "3.1.0"),
            Self::Gpg => ("GPG", "2.5.18"),
            Self::Prometheus | Self::Promtool => ("PROMETHEUS", "2.42.0"),
            Self::Python => ("PYTHON", "3.12.15"),
            Self::ArgoCd => ("ARGOCD", "3.4.3"),
            Self::Redis => ("REDIS", "8.8.0"),
            Self::Vault => ("VAULT", "2.0.1"),
            Self::Jq => ("JQ", "1.8.2"),
            Self::Actionlint => ("ACTIONLINT", "1.7.12"),
            Self::CargoDeny => ("CARGO_DENY", "0.19.0"),
        };
        std::env::var(format!("TENANCY_TEST_{family}")).unwrap_or_else(|_| pinned.to_owned())
    }

    /// The program's path. It is installed under `target/programs` if it has to be.
    pub fn path(self) -> Result<PathBuf> {
        let (name, package, _) = self.facts();
        let version = self.version();
        let store = workspace::target().join("programs");
        let path = store.join(format!("{name}-{version}")).join(name);
        if path.exists() {
            return Ok(path);
        }
        // The user's own gpg is the one that has their keys, whatever its version.
        if let Some(found) = on_path(name)
            .find(|candidate| self == Self::Gpg || self.has_version(candidate, &version))
        {
            return Ok(found);
        }

        fs::create_dir_all(&store)?;
        let lock = File::create(store.join("lock"))?;
        lock.lock()?;
        if !path.exists() {
            // Install into a scratch folder and then rename, so that `path` never holds a partial
            // file.
            let scratch = tempfile::tempdir_in(&store)?;
            // conda-forge's package of Prometheus lacks promtool.
            let from_package = if matches!(self, Self::Prometheus | Self::Promtool) {
                on_path("apt-get").next().map(|_| {
                    let what = format!("Getting {name} {version} from Debian");
                    progress::step(&what, || {
                        debian::unpack(package, &version, name, scratch.path())
                    })
                })
            } else {
                conda::installer().map(|installer| {
                    let what = format!("Getting {name} {version} from conda-forge");
                    progress::step(&what, || {
                        installer.install(package, &version, name, scratch.path())
                    })
                })
            };
            let fetched = match from_package {
                Some(Ok(fetched)) => fetched,
                failed_or_skipped => {
                    failed_or_skipped.and_then(Result::err).inspect(|error| eprintln!("{error:#}"));
                    let what = format!("Getting {name} {version} from its makers");
                    progress::step(&what, || release::locate(self, &version)?.fetch(scratch.path()))
                        .with_context(|| {
                            format!("put {name} {version} on PATH, or install micromamba")
                        })?
                }
            };
            fs::create_dir_all(store.join(format!("{name}-{version}")))?;
            // Keep the whole environment and link to it: conda-forge's builds of these programs
            // need the libraries beside them.
            #[cfg(unix)]
            if matches!(self, Self::Jq | Self::Gpg | Self::Redis | Self::Python) {
                let inner = fetched
                    .canonicalize()?
                    .strip_prefix(scratch.path().canonicalize()?)?
                    .to_owned();
                let kept = scratch.keep();
                std::os::unix::fs::symlink(
                    Path::new("..").join(kept.strip_prefix(&store)?).join(inner),
                    &path,
                )?;
                return Ok(path);
            }
            fs::rename(fetched, &path)?;
        }
        Ok(path)
    }

    fn has_version(self, path: &Path, version: &str) -> bool {
        let mut command = Command::new(path);
        // Hide the user's kubeconfig: some builds of kubectl ask the current cluster which version
        // to be.
        command.args(self.facts().2).env("KUBECONFIG", "/dev/null").env("CHECKPOINT_DISABLE", "1");
        workspace::capture(&mut command).is_ok_and(|printed| {
            let first = printed.lines().next().unwrap_or_default();
            let mut numbers = first.split(|c: char| !c.is_ascii_digit() && c != '.');
            numbers.any(|number| number == version)
        })
    }
}

/// Every file on PATH that is called `name`.
fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
}
