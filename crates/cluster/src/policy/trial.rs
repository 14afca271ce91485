//! Has Kubernetes check a policy's expressions before any request depends on them.

use std::time::Duration;

use tenancy_core::install::policy_trial;
use tenancy_core::model::{Policy, Spec};
use tenancy_core::object::{Kind, Object};
use tenancy_core::refusal::{Outcome, Refusal};
use tokio::time::Instant;

use crate::client::Client;
use crate::error::{Error, Result};
use crate::or_refuse;

/// The type checker is in kube-controller-manager, and takes well under a second.
const TYPE_CHECK_TIMEOUT: Duration = Duration::from_mins(1);

/// Refuses `policy` if an expression does not compile, or does not fit the schemas of `kinds`.
pub async fn check(client: &Client, policy: &Policy, kinds: &[Kind]) -> Result<Outcome> {
    for trial in policy_trial::objects(policy, kinds) {
        or_refuse!(run(client, policy, kinds, &trial).await?);
    }
    Ok(Ok(()))
}

async fn run(client: &Client, policy: &Policy, kinds: &[Kind], trial: &Object) -> Result<Outcome> {
    let refusal = |findings: &str| {
        let cause = format!(
            "is refused by Kubernetes, so the rules in force stay as they were: {findings}"
        );
        Ok(Err(Refusal::inapplicable(&policy.record_id(), cause).into()))
    };
    let trial = match client.ensure(trial, None).await {
        Err(error) if error.code() == Some(422) => {
            let message = error.message().unwrap_or_default();
            let findings = message.split_once(" is invalid: ").map_or(message, |(_, rest)| rest);
            return refusal(&findings.replace("spec.validations[", "rule["));
        }
        result => result?,
    };
    let errors = type_errors(client, policy, kinds, trial.clone()).await;
    client.delete(&trial).await?;
    match &errors?[..] {
        [] => Ok(Ok(())),
        errors => refusal(&format!(
            "{}\nIf the rule is right as it is, wrap that value in dyn() to keep it from the check.",
            errors.join("\n")
        )),
    }
}

async fn type_errors(
    client: &Client,
    policy: &Policy,
    kinds: &[Kind],
    mut trial: Object,
) -> Result<Vec<String>> {
    let mut wait = client.wait();
    let started = Instant::now();
    loop {
        if let Some(errors) = policy_trial::type_errors(policy, kinds, &trial) {
            return Ok(errors);
        }
        let seen = format!("{} is not type-checked; is kube-controller-manager running?", trial.id);
        if started.elapsed() > TYPE_CHECK_TIMEOUT {
            return Err(Error::Timeout { last_seen: seen });
        }
        wait.pause(seen).await?;
        trial = client.get(&trial.id).await?.unwrap_or(trial);
    }
}
