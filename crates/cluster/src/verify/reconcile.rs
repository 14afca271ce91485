//! Whether reconcile runs, with all the rights that it needs.

use serde_json::{Value, json};
use tenancy_core::install::roles::{self, PolicyRule, SUBJECT_ACCESS_REVIEW};
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Tenant, Workspace};
use tenancy_core::reconciler::{Heartbeat, Needs, feature_in};
use tenancy_core::revision::REVISION;
use tenancy_core::time::Timestamp;
use tenancy_core::verify::{Check, Topic};
use tenancy_core::words;

use crate::error::Result;
use crate::reconcile::how_to_run;
use crate::store::Reader;
use crate::tasks::all;

const TOPIC: Topic = Topic::Reconcile;

pub(super) async fn check(reader: Reader<'_>, config: &IntegrationConfig) -> Result<Check> {
    let now = Timestamp::now();
    let mut records = Vec::new();
    for kind in [Tenant::KIND, Quota::KIND, Workspace::KIND, IntegrationConfig::KIND] {
        records.extend(reader.records(&kind).await?);
    }
    let Some((id, feature)) = records.iter().find_map(|it| Some((it.id(), feature_in(it, now)?)))
    else {
        return Ok(TOPIC
            .unused("There is no `expires`, `hibernation`, preview, pool or `reconcile` block."));
    };
    let has_block = config.reconcile.is_some();
    let last = Heartbeat::read(&reader, has_block).await?;
    let Some(Heartbeat { identity, revision, .. }) = last.clone().filter(|it| it.is_recent(now))
    else {
        let detail =
            format!("It {}. Until it runs, {id} {feature}.", Heartbeat::describe(last.as_ref()));
        return Ok(TOPIC.failed(detail, how_to_run(has_block)));
    };
    let Some((user, groups)) = identity.filter(|_| revision >= Some(REVISION)) else {
        return Ok(TOPIC.failed("It is of an older release.", "Give it the image of this one."));
    };
    let needs = match Needs::read_for_reconcile(&reader).await? {
        Ok(needs) => needs,
        Err(refusals) => {
            return Ok(TOPIC.unknown(format!("{refusals}."), "Apply the integration config."));
        }
    };
    let rules = [roles::to_reconcile(), needs.rules_to_reconcile()].concat();
    let requests: Vec<_> = rules.iter().flat_map(requests_of).collect();
    let lacks = async |request: &Value| {
        let spec = json!({ "user": user, "groups": groups, "resourceAttributes": request });
        let review = reader.client().review(&SUBJECT_ACCESS_REVIEW, Some(spec)).await?;
        let parts = ["verb", "resource", "name"].map(|key| request[key].as_str());
        Ok((review["allowed"] != true).then(|| words::join(parts.into_iter().flatten(), " ")))
    };
    let lacking = all(requests.iter().map(lacks).collect::<Vec<_>>()).await?;
    let lacking = words::list(lacking.into_iter().flatten());
    let remedy = if has_block {
        "Apply the integration config."
    } else {
        "Apply deploy/reconcile.yaml and what `tenancy rbac --for reconcile` prints, or add a `reconcile` block."
    };
    Ok(if lacking.is_empty() {
        TOPIC.ok(format!("It runs as {user}, with all the rights that it needs."))
    } else {
        TOPIC.failed(format!("It runs as {user}, who may not: {lacking}."), remedy)
    })
}

/// Each request that `rule` allows, as an access review names it.
fn requests_of(rule: &PolicyRule) -> Vec<Value> {
    let names = rule.resource_names.as_ref().map_or(vec![None], |it| it.iter().map(Some).collect());
    let group = rule.api_groups.iter().flatten().next();
    let mut requests = Vec::new();
    for resource in rule.resources.iter().flatten() {
        for verb in &rule.verbs {
            // The authorizer takes `a/b` for a resource with its subresource.
            let request =
                |name| json!({ "group": group, "resource": resource, "verb": verb, "name": name });
            requests.extend(names.iter().map(request));
        }
    }
    requests
}
