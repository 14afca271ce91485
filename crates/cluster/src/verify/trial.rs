//! Makes the namespaces of a trial, runs its pods and dry runs, and removes it all.

use std::time::Duration;

use tenancy_core::object::{Kind, Object};
use tenancy_core::time::Timestamp;
use tenancy_core::verify::{Check, PodState, Topic, Trial, is_left_over};
use tenancy_core::{keys, words};
use tokio::time::Instant;

use super::{or_unknown, unknown};
use crate::client::{Client, Query};
use crate::error::Result;
use crate::tasks::all;

/// How long admission and the authorizer get to learn of a new namespace, its account and its RoleBinding.
const SETTLING: Duration = Duration::from_secs(10);
const REMOVAL_TIMEOUT: Duration = Duration::from_mins(2);

/// Whatever comes of it, an interrupt too, its namespaces are gone when it returns.
pub(super) async fn run(client: &Client, trial: &Trial) -> Result<Vec<Check>> {
    let checks = match set_up(client, trial).await {
        Ok(()) => tokio::try_join!(try_connections(client, trial), try_admission(client, trial))
            .map(|(connections, admission)| [connections, admission].concat()),
        Err(error) => {
            let topics = topics_of(trial).chain([Topic::Guardrails, Topic::PodSecurity]);
            topics.map(|topic| unknown(topic, &error)).collect::<Option<_>>().ok_or(error)
        }
    };
    if let Err(error) = remove(&client.for_cleanup_within(REMOVAL_TIMEOUT), trial).await {
        tracing::warn!(
            "namespaces may be left ({error}); run: kubectl delete namespaces -l {}",
            trial.selector()
        );
    }
    checks
}

fn topics_of(trial: &Trial) -> impl Iterator<Item = Topic> {
    trial.connections.iter().filter_map(|it| it.topic())
}

async fn set_up(client: &Client, trial: &Trial) -> Result<()> {
    let [namespaces, contents] = trial.objects(&client.caller().await?.user);
    tracing::info!(
        "making the namespaces {}",
        words::list(namespaces.iter().map(|it| &it.id.name))
    );
    // An interrupt waits for these requests, or one could arrive after the removal.
    let steady = client.for_cleanup_within(SETTLING);
    for namespace in &namespaces {
        steady.create(namespace).await?;
    }
    all(contents.iter().map(|it| client.create(it))).await.map(drop)
}

async fn remove(client: &Client, trial: &Trial) -> Result<()> {
    let query = Query::all(&Kind::NAMESPACE).labelled(&trial.selector());
    let mut namespaces = client.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TRIAL)).await?;
    namespaces.retain(|it| {
        !it.is_terminating() && (query.matches(it) || is_left_over(it, Timestamp::now()))
    });
    if !namespaces.is_empty() {
        tracing::info!("removing {}", words::list(namespaces.iter().map(|it| &it.id.name)));
    }
    all(namespaces.iter().map(|it| client.delete_and_wait(it))).await.map(drop)
}

async fn try_connections(client: &Client, trial: &Trial) -> Result<Vec<Check>> {
    match run_pods(client, trial).await {
        Ok(Ok(codes)) => Ok(trial.judge(&codes)),
        Ok(Err(cause)) => {
            let remedy =
                "Give --image a busybox that the nodes can pull, with sh, httpd, wget and timeout.";
            Ok(topics_of(trial).map(|topic| topic.unknown(&cause, remedy)).collect())
        }
        Err(error) => {
            topics_of(trial).map(|topic| unknown(topic, &error)).collect::<Option<_>>().ok_or(error)
        }
    }
}

/// The exit code of each client, or why a pod has not done its part.
async fn run_pods(client: &Client, trial: &Trial) -> Result<Result<Vec<i64>, String>> {
    let servers = trial.servers();
    if servers.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    tracing::info!("starting pods");
    let address =
        |state| if let PodState::Running(address) = state { Ok(address) } else { Err(state) };
    let addresses = match start(client, &servers, address).await? {
        Ok(addresses) => addresses,
        Err(cause) => return Ok(Err(cause)),
    };
    tracing::info!("trying connections");
    let clients: Vec<_> =
        trial.connections.iter().map(|it| trial.client(*it, &addresses)).collect();
    let code = |state| if let PodState::Exited(code) = state { Ok(code) } else { Err(state) };
    let codes = start(client, &clients, code).await?;
    // A server that has died is silent too.
    let still_up = all(servers.iter().map(|it| until(client, it, address))).await?;
    Ok(still_up.into_iter().collect::<Result<Vec<_>, _>>().and(codes))
}

/// Creates `pods`, and waits until each has `reached` its goal.
async fn start<T>(
    client: &Client,
    pods: &[Object],
    reached: impl Fn(PodState) -> Result<T, PodState> + Copy,
) -> Result<Result<Vec<T>, String>> {
    all(pods.iter().map(|pod| once_admitted(client, || client.create(pod)))).await?;
    Ok(all(pods.iter().map(|pod| until(client, pod, reached))).await?.into_iter().collect())
}

async fn until<T>(
    client: &Client,
    pod: &Object,
    reached: impl Fn(PodState) -> Result<T, PodState>,
) -> Result<Result<T, String>> {
    let (id, mut wait) = (&pod.id, client.wait());
    loop {
        let live = client.get(id).await.map_err(|error| wait.explain(error))?;
        let state =
            live.map_or(PodState::Broken("it was deleted".into()), |it| PodState::from_pod(&it));
        match reached(state) {
            Ok(found) => return Ok(Ok(found)),
            Err(PodState::Broken(cause)) => return Ok(Err(format!("{id} cannot run: {cause}"))),
            Err(PodState::Exited(code)) => {
                return Ok(Err(format!("{id} has ended with the exit code {code}.")));
            }
            Err(PodState::Waiting(cause)) => {
                wait.pause(format!("{id} has not started: {cause}")).await?;
            }
            Err(PodState::Running(_)) => wait.pause(format!("{id} is trying")).await?,
        }
    }
}

async fn try_admission(client: &Client, trial: &Trial) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (topic, [good, bad], reason) in trial.dry_runs() {
        let (what, remedy) = if topic == Topic::Guardrails {
            (
                "A NodePort Service in a tenant without node ports",
                "Run `tenancy install`, and check that the API server has the admission plugin ValidatingAdmissionPolicy on.",
            )
        } else {
            (
                "A pod with `hostPID` under Pod Security's `baseline`",
                "Check that the API server has the admission plugin PodSecurity on, and that its exemptions do not cover you or tenants.",
            )
        };
        let tried = async {
            once_admitted(client, || client.dry_run(&good)).await?;
            match client.dry_run(&bad).await {
                Ok(()) => Ok(topic.failed(format!("{what} is admitted."), remedy)),
                Err(error) if error.message().is_some_and(|it| it.contains(reason)) => {
                    Ok(topic.ok(format!("{what} is refused.")))
                }
                Err(error) => Err(error),
            }
        };
        checks.push(or_unknown(topic, tried.await)?);
    }
    Ok(checks)
}

async fn once_admitted<T, F>(client: &Client, send: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let (mut wait, started) = (client.wait(), Instant::now());
    loop {
        match send().await {
            Err(error) if error.code() == Some(403) && started.elapsed() < SETTLING => {
                wait.pause(error.to_string()).await?;
            }
            result => return result,
        }
    }
}
