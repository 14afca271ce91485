//! `tenancy verify`. What is tried, and what it proves, is decided in [`tenancy_core::verify`].

mod reconcile;
mod trial;

use tenancy_core::disclosure::Disclosure;
use tenancy_core::k8s::NetworkPolicy;
use tenancy_core::model::Direction;
use tenancy_core::model::{Image, IntegrationConfig, PodSecurityLevel, Spec, Tenant};
use tenancy_core::object::Kind;
use tenancy_core::refusal::Outcome;
use tenancy_core::time::Timestamp;
use tenancy_core::verify::{self, Check, Topic, Trial, TrialConnection};
use tenancy_core::{keys, kinds, words};

use crate::client::Query;
use crate::error::{Error, Result};
use crate::or_refuse;
use crate::store::{Mode, Store, install, shared_records};

/// Makes every check. One that cannot be made holds up no other.
pub async fn run(store: &Store, image: &Image) -> Result<Outcome<Vec<Check>>> {
    let reader = store.reader(Mode::Refresh);
    let config = or_refuse!(shared_records::config(&reader).await?);
    let records = reader.records(&Tenant::KIND).await?;
    let tenants: Vec<Tenant> =
        or_refuse!(records.iter().map(|it| Ok(it.spec()?)).collect::<Outcome<_>>());

    tracing::info!("checking the install, Argo CD, Flux and reconcile");
    let mut checks = vec![
        or_unknown(Topic::Install, check_install(store).await)?,
        or_unknown(Topic::Argocd, verify::argocd(&reader, &tenants, &config).await)?,
        or_unknown(Topic::Flux, verify::flux(&reader, Timestamp::now()).await)?,
        or_unknown(Topic::Reconcile, Box::pin(reconcile::check(reader, &config)).await)?,
    ];
    let is_openshift = store.client.served_kind(&Kind::OPENSHIFT_INGRESS_CONFIG).await?.is_some();
    let connections = connections_in_use(store, &config).await?;
    for (connection, topic, detail) in [
        (TrialConnection::FromAnotherTenant, Topic::Isolation, "No tenant is isolated."),
        (TrialConnection::OutOfTenant, Topic::Egress, "No tenant has `restrict_egress`."),
    ] {
        checks.extend((!connections.contains(&connection)).then(|| topic.unused(detail)));
    }
    // The trial may use up the time, so nothing is read after it.
    let stricter =
        format!("{},{}enforce in (baseline,restricted)", keys::TENANT, keys::POD_SECURITY);
    let is_all_privileged = config.pod_security.enforce == Some(PodSecurityLevel::Privileged)
        && store.client.list(&Query::all(&Kind::NAMESPACE).labelled(&stricter)).await?.is_empty();
    checks.extend(
        Box::pin(trial::run(
            &store.client,
            &Trial::new(rand::random(), image, is_openshift, connections),
        ))
        .await?,
    );
    if is_all_privileged {
        checks.retain(|it| it.topic != Topic::PodSecurity);
        checks.push(Topic::PodSecurity.unused("Every tenant has the level `privileged`."));
    }
    checks.sort_by_key(|it| it.topic);
    Ok(Ok(checks))
}

/// What the NetworkPolicies of tenants forbid, or those of the next tenant will.
async fn connections_in_use(
    store: &Store,
    config: &IntegrationConfig,
) -> Result<Vec<TrialConnection>> {
    let policies =
        store.client.list(&Query::all(&Kind::NETWORK_POLICY).labelled(keys::TENANT)).await?;
    let policies: Vec<_> =
        policies.iter().filter(|it| kinds::is_rendered(it)).map(NetworkPolicy::from).collect();
    let closes = |direction| policies.iter().any(|it| it.rules(direction).is_some());
    let restricts_egress = config.network.restricts_egress() || closes(Direction::Egress);
    // The client of another tenant also shows that the port is open, which that for egress relies on.
    let isolates = config.network.isolates() || closes(Direction::Ingress) || restricts_egress;
    let all = [
        (isolates, TrialConnection::WithinTenant),
        (isolates, TrialConnection::FromAnotherTenant),
        (restricts_egress, TrialConnection::OutOfTenant),
    ];
    Ok(all.into_iter().filter_map(|(is_used, connection)| is_used.then_some(connection)).collect())
}

async fn check_install(store: &Store) -> Result<Check> {
    const REMEDY: &str = "Run `tenancy install`, or apply any resource.";
    let drift = match install::drift(store).await? {
        Ok(drift) => drift,
        Err(refusals) => {
            return Ok(Topic::Install.failed(format!("{refusals}."), "Upgrade Kubernetes."));
        }
    };
    // It warns only of an install that it cannot judge.
    Ok(match store.warnings.take().pop() {
        Some(warning) if store.install.is_older() => {
            Topic::Install.failed(warning.title + ".", REMEDY)
        }
        Some(warning) => {
            Topic::Install.unknown(warning.title + ".", "Use the `tenancy` of that version.")
        }
        None if drift.is_empty() => {
            Topic::Install.ok("The CRDs, policies and roles are as this release makes them.")
        }
        None => {
            let parts = words::list(drift.describe(Disclosure::FieldsOnly).into_keys());
            Topic::Install.failed(format!("These are missing or changed: {parts}."), REMEDY)
        }
    })
}

fn or_unknown(topic: Topic, result: Result<Check>) -> Result<Check> {
    result.or_else(|error| unknown(topic, &error).ok_or(error))
}

/// The check that `error` has cut short, unless it is an interrupt.
fn unknown(topic: Topic, error: &Error) -> Option<Check> {
    let remedy = match error {
        Error::Interrupted => return None,
        Error::Timeout { .. } => {
            "Make room for a few small pods without tolerations, or raise --timeout."
        }
        _ if error.is_forbidden() => "Run it with the role `tenancy-apply`.",
        _ if error.is_rejection() => {
            "Exempt the namespaces with the label tenancy.tf/trial from that policy."
        }
        _ => "Run it again.",
    };
    Some(topic.unknown(format!("{error}."), remedy))
}
