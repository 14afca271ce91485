//! Runs the real `helm`. It never talks to the cluster, and values reach it on standard input.

mod capabilities;
mod chart;

use std::process::Stdio;

use serde_json::{Value, json};
use tenancy_core::manifest::Manifest;
use tenancy_core::model;
use tenancy_core::source::release::{Chart, Release, Rendered};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use self::capabilities::Questions;
use self::chart::Files;
pub(crate) use self::chart::pack;
use crate::client::{Client, ServedApis};
use crate::error::{Error, Result};
use crate::memo::Memo;

/// Helm, as all operations of a process share it.
pub(crate) struct Helm {
    /// The charts that have been fetched or unpacked, by their digests.
    ready: Memo<String, Prepared>,
    /// One run for each core, unless it is [limited](Self::limit_to).
    running: Semaphore,
}

impl Default for Helm {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, Into::into);
        Self { ready: Memo::default(), running: Semaphore::new(cores) }
    }
}

/// A chart that is ready to be rendered.
struct Prepared {
    folder: tempfile::TempDir,
    questions: Questions,
}

impl Helm {
    /// Allows no more than so many `runs` at once. Call it before the first.
    pub fn limit_to(&self, runs: usize) {
        self.running.forget_permits(self.running.available_permits().saturating_sub(runs));
    }

    /// What `helm template` makes of `release`, or what it finds wrong with the chart or its values.
    ///
    /// Each release has a run of its own. As a subchart in a shared run, a chart would see other
    /// values, dependencies and `.Chart`.
    pub async fn render(
        &self,
        client: &Client,
        served_apis: &Memo<(), ServedApis>,
        release: &Release<'_>,
    ) -> Result<Result<Rendered, String>> {
        let Release { chart, name, namespace, values } = release;
        let digest = chart.digest();
        let prepared = self.ready.get(&digest, self.prepare(client, chart)).await?;
        let mut inputs = vec![json!(digest), json!(name), json!(namespace), values.clone()];

        let mut command = command();
        command.args(["template", "--no-hooks", "--skip-tests", "--values=-"]);
        command.arg(format!("--kube-version={}", client.version().await?));
        if !prepared.questions.is_empty() {
            let served = served_apis.get(&(), client.served_apis()).await?;
            prepared.questions.ensure_answerable(&served)?;
            command.args(capabilities::arguments(&served));
            inputs.extend(prepared.questions.answers(&served).into_iter().map(Value::from));
        }
        command.arg(format!("--namespace={namespace}"));
        command.args(["--", name]).arg(prepared.folder.path());
        let printed = run(self, client, command, &values.to_string()).await?;
        Ok(printed.and_then(|text| {
            let manifest: Manifest =
                text.parse().map_err(|error| format!("in what it renders, {error}"))?;
            let inputs = Value::Array(inputs).to_string();
            Ok(Rendered { objects: manifest.objects().to_vec(), inputs })
        }))
    }

    async fn prepare(&self, client: &Client, chart: &Chart<'_>) -> Result<Prepared> {
        let mut files = match chart {
            Chart::Files(files) => Files::from_record(files),
            Chart::Remote(remote) => Files::from_archive(&pull(self, client, remote).await?),
        }
        .map_err(not_unpacked)?;
        files.unpack_subcharts();
        let questions = Questions::in_chart(&files);
        if !questions.is_empty() {
            capabilities::add_override(&mut files);
        }
        let folder = tempfile::tempdir().map_err(not_unpacked)?;
        files.write_into(folder.path()).map_err(not_unpacked)?;
        Ok(Prepared { folder, questions })
    }
}

/// The archive of a chart in a repository or a registry.
async fn pull(helm: &Helm, client: &Client, remote: &model::Helm) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().map_err(not_unpacked)?;
    let mut command = command();
    // A pod has no home to write to.
    let cache = tempfile::tempdir().map_err(not_unpacked)?;
    command.env("HELM_CACHE_HOME", cache.path());
    command.arg("pull").arg("--destination").arg(folder.path());
    command.args(remote.repository.iter().map(|url| format!("--repo={url}")));
    command
        .args(remote.version.iter().map(|version| format!("--version={version}")))
        .args(["--", &remote.chart]);
    let unfetched =
        |cause| Error::Helm(format!("cannot fetch the chart {}: {cause}", remote.chart));
    run(helm, client, command, "").await?.map_err(unfetched)?;
    let archive = folder.path().read_dir().map_err(not_unpacked)?.flatten().next();
    let archive = archive.ok_or_else(|| unfetched("helm left no file".into()))?;
    std::fs::read(archive.path()).map_err(not_unpacked)
}

#[expect(clippy::needless_pass_by_value, reason = "it is for `map_err`")]
fn not_unpacked(error: std::io::Error) -> Error {
    Error::Helm(format!("cannot unpack a chart: {error}"))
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
