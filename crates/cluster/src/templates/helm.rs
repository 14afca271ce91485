//! Runs the real `helm`. It never talks to the cluster, and values reach it on standard input.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tenancy_core::manifest::Manifest;
use tenancy_core::model;
use tenancy_core::words;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::chart;
use crate::client::Client;
use crate::error::{Error, Result};
use crate::memo::Memo;

/// Helm, as all operations of a process share it.
pub(crate) struct Helm {
    /// The charts that have been fetched or unpacked, by their digests.
    ready: Memo<String, (tempfile::TempDir, PathBuf)>,
    /// One run for each core.
    running: Semaphore,
}

impl Default for Helm {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, Into::into);
        Self { ready: Memo::default(), running: Semaphore::new(cores) }
    }
}

/// Where a chart comes from.
pub enum Chart<'a> {
    Remote(&'a model::Helm),
    Files(std::borrow::Cow<'a, BTreeMap<String, String>>),
}

/// One call of `helm template`.
pub struct Release<'a> {
    pub chart: Chart<'a>,
    pub name: &'a str,
    pub namespace: &'a str,
    pub values: Value,
}

impl Chart<'_> {
    fn digest(&self) -> String {
        words::digest(match self {
            Self::Remote(remote) => {
                json!([remote.chart, remote.repository, remote.version]).to_string()
            }
            Self::Files(files) => json!(files).to_string(),
        })
    }
}

impl Release<'_> {
    /// All that its output follows from, but for chance and the clock.
    pub fn inputs(&self) -> String {
        json!([self.chart.digest(), self.name, self.namespace, self.values]).to_string()
    }

    /// The objects, or what Helm found wrong with the chart or its values.
    pub async fn render(&self, helm: &Helm, client: &Client) -> Result<Result<Vec<Value>, String>> {
        let prepared = helm.ready.get(&self.chart.digest(), self.prepare(helm, client)).await?;
        let mut command = command();
        command.args(["template", "--no-hooks", "--skip-tests", "--values=-"]);
        command.arg(format!("--kube-version={}", client.version().await?));
        command
            .arg(format!("--namespace={}", self.namespace))
            .args(["--", self.name])
            .arg(&prepared.1);
        let printed = run(helm, client, command, &self.values.to_string()).await?;
        Ok(printed.and_then(|text| match text.parse::<Manifest>() {
            Ok(manifest) => Ok(manifest.objects().to_vec()),
            Err(error) => Err(format!("in what it renders, {error}")),
        }))
    }

    async fn prepare(&self, helm: &Helm, client: &Client) -> Result<(tempfile::TempDir, PathBuf)> {
        let broken = |error: std::io::Error| Error::Helm(format!("cannot unpack a chart: {error}"));
        let folder = tempfile::tempdir().map_err(broken)?;
        let path = match &self.chart {
            Chart::Files(files) => chart::unpack(files, folder.path()).map_err(broken)?,
            Chart::Remote(remote) => {
                let mut command = command();
                command.arg("pull").arg("--destination").arg(folder.path());
                command.args(remote.repository.iter().map(|url| format!("--repo={url}")));
                command
                    .args(remote.version.iter().map(|version| format!("--version={version}")))
                    .args(["--", &remote.chart]);
                let unfetched = |cause| {
                    Error::Helm(format!("cannot fetch the chart {}: {cause}", remote.chart))
                };
                run(helm, client, command, "").await?.map_err(unfetched)?;
                let archive = folder.path().read_dir().map_err(broken)?.flatten().next();
                archive.ok_or_else(|| unfetched("helm left no file".into()))?.path()
            }
        };
        Ok((folder, path))
    }
}

fn command() -> Command {
    let mut command =
        Command::new(std::env::var_os("TENANCY_HELM").unwrap_or_else(|| "helm".into()));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// What `command` printed, or what it said when it failed.
async fn run(
    helm: &Helm,
    client: &Client,
    mut command: Command,
    input: &str,
) -> Result<Result<String, String>> {
    let finished = async {
        let _permit = helm.running.acquire().await;
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        // If helm has stopped reading, its own error says why.
        let feed = async { stdin?.write_all(input.as_bytes()).await.ok() };
        tokio::join!(feed, child.wait_with_output()).1
    };
    let output = client
        .within_deadline("helm has not finished", Box::pin(finished))
        .await?
        .map_err(|error| Error::NoHelm(error.to_string()))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr).trim().to_owned())
    })
}
