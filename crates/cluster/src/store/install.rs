//! Checks, makes and removes the install: the CRDs, policies and roles that all tenants share.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{self, AtomicBool};
use std::time::Duration;

use tenancy_core::guardrail::Reservations;
use tenancy_core::install::{self, probe, reservations, upgrade};
use tenancy_core::model::{Spec, Tenant, Workspace};
use tenancy_core::object::{Kind, Object, ObjectId, elements};
use tenancy_core::record::Unusable;
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::report::drift::Drift;
use tenancy_core::revision::{REVISION, revision_of};
use tenancy_core::{compare, keys, model, words};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::reconciler::ReconcilerState;
use super::reservations::ReservationState;
use super::{Reader, Store, admission, ledger};
use crate::client::{Client, Query};
use crate::error::Result;
use crate::or_refuse;
use crate::tasks::{all, all_outcomes};

/// What this process has done about the install.
#[derive(Default)]
pub(crate) struct InstallState {
    /// Set once the install is known to be whole, to the time of the last write that this took.
    ensured: OnceCell<Option<Instant>>,
    has_begun_writing: AtomicBool,
    is_older: AtomicBool,
    pub(super) reservations: ReservationState,
    pub(super) reconciler: ReconcilerState,
}

impl InstallState {
    /// Whether the API server may still count the CRDs as new.
    pub(super) fn is_recent(&self) -> bool {
        let written = self.ensured.get().copied().flatten();
        written.is_some_and(|time| time.elapsed() < Duration::from_secs(5))
    }

    /// Whether [`drift`] has found an install of an older provider.
    pub fn is_older(&self) -> bool {
        self.is_older.load(atomic::Ordering::Relaxed)
    }

    /// Whether this process has begun to write, which outdates its snapshot. Every write of a
    /// resource starts with [`ensure`].
    pub fn has_begun_writing(&self) -> bool {
        self.has_begun_writing.load(atomic::Ordering::Relaxed)
    }
}

/// The install as this release makes it, and what the cluster has of it.
struct Install {
    desired: Vec<Object>,
    /// The number by which the probe policy tells one write of the policies from the next.
    epoch: u32,
    /// The kind MutatingAdmissionPolicy, if the cluster serves it and the install is to use it.
    mutating_policies: Option<Kind>,
    /// What the live policy has. Whether that is right is a question for each tenant.
    reservations: Reservations,
    live: BTreeMap<ObjectId, Object>,
}

impl Install {
    async fn read(client: &Client) -> Result<Outcome<Self>> {
        let everywhere = install::objects(0, None, &Reservations::default());
        let (live, served) =
            tokio::try_join!(read_parts(client, &everywhere), client.mutating_policies())?;
        let mut live = or_refuse!(live);
        let mutating_policies = served.filter(|_| !has_older_roles(&live));
        let epoch = live.get(&probe::id()).map_or(0, probe::epoch_of);
        let reservations =
            live.get(&reservations::id()).map(reservations::read).unwrap_or_default();
        let desired = install::objects(epoch, mutating_policies.as_ref(), &reservations);
        let is_optional = |part: &&Object| everywhere.iter().all(|it| it.id != part.id);
        let optional: Vec<_> = desired.iter().filter(is_optional).cloned().collect();
        live.extend(or_refuse!(read_parts(client, &optional).await?));
        Ok(Ok(Self { desired, epoch, mutating_policies, reservations, live }))
    }

    /// The highest revision of any part, so that an upgrade that was cut short counts as made.
    fn revision(&self) -> u32 {
        self.live.values().filter_map(revision_of).max().unwrap_or(REVISION)
    }

    fn differs(&self) -> bool {
        self.desired.iter().any(|part| {
            self.live.get(&part.id).is_none_or(|live| !compare::differences(part, live).is_empty())
        })
    }
}

/// The roles of an older install give no right to MutatingAdmissionPolicies. So an upgrade takes
/// two rounds: the first renews the roles, and the second uses them.
fn has_older_roles(live: &BTreeMap<ObjectId, Object>) -> bool {
    let roles = live.values().filter(|part| part.id.kind == Kind::CLUSTER_ROLE);
    roles.filter_map(revision_of).any(|revision| revision < REVISION)
}

/// All that the cluster has of the install, in the kinds of the `desired` parts.
async fn read_parts(
    client: &Client,
    desired: &[Object],
) -> Result<Outcome<BTreeMap<ObjectId, Object>>> {
    let kinds: BTreeSet<_> = desired.iter().map(|it| &it.id.kind).collect();
    let listed =
        or_refuse!(all_outcomes(kinds.into_iter().map(|kind| list_parts(client, kind))).await?);
    let mut live: BTreeMap<_, _> =
        listed.into_iter().flatten().map(|part| (part.id.clone(), part)).collect();
    // Someone may have taken the label off a part.
    let unlisted = desired.iter().filter(|part| !live.contains_key(&part.id));
    let found = all(unlisted.map(|part| client.get(&part.id)).collect::<Vec<_>>()).await?;
    live.extend(found.into_iter().flatten().map(|part| (part.id.clone(), part)));
    Ok(Ok(live))
}

async fn list_parts(client: &Client, kind: &Kind) -> Result<Outcome<Vec<Object>>> {
    match client.list(&Query::all(kind).labelled(keys::SHARED)).await {
        Err(error) if error.is_not_served() && kind.group() == Kind::POLICY.group() => {
            // A proxy's 404 looks the same. If this next read works, Kubernetes has answered.
            client.cluster_id().await?;
            let cause = "it does not serve them in admissionregistration.k8s.io/v1";
            Ok(Err(Refusal::NoAdmissionPolicies(cause).into()))
        }
        result => result.map(Ok),
    }
}

/// How the install has been tampered with, read once for all resources of a run. Only an install
/// of this provider's own revision can be judged.
pub async fn drift(store: &Store) -> Result<Outcome<Drift>> {
    let read = async || {
        let install = or_refuse!(Install::read(&store.client).await?);
        let mut drift = Drift::default();
        match install.revision().cmp(&REVISION) {
            Ordering::Equal => {
                for part in &install.desired {
                    drift.add_comparison(part, install.live.get(&part.id));
                }
                store.install.reservations.note(install.reservations);
            }
            Ordering::Less => {
                store.install.is_older.store(true, atomic::Ordering::Relaxed);
                store.warnings.extend([upgrade::warning(install.revision())]);
            }
            Ordering::Greater => store.warnings.add(
                "The shared install is from a newer provider",
                "This provider works with it, but neither checks nor changes it.",
            ),
        }
        Ok(Ok(drift))
    };
    store.snapshot.install_drift.get_or_try_init(read).await.cloned()
}

/// What [`install`] has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installed {
    New,
    Upgraded {
        from: u32,
    },
    Repaired,
    Unchanged,
    /// A newer provider has written it, so it was left alone.
    Newer {
        revision: u32,
    },
}

/// Makes, repairs or upgrades the install without writing any record.
pub async fn install(store: &Store) -> Result<Outcome<Installed>> {
    let before = or_refuse!(Install::read(&store.client).await?);
    or_refuse!(ensure(store).await?);
    let revision = before.revision();
    let is_stale =
        revision == REVISION && before.reservations != recorded_reservations(store.fresh()).await?;
    if is_stale {
        or_refuse!(renew_reservations(store).await?);
    }
    Ok(Ok(match revision.cmp(&REVISION) {
        Ordering::Less => Installed::Upgraded { from: revision },
        Ordering::Greater => Installed::Newer { revision },
        Ordering::Equal if before.live.is_empty() => Installed::New,
        Ordering::Equal if is_stale || before.differs() => Installed::Repaired,
        Ordering::Equal => Installed::Unchanged,
    }))
}

/// Makes, repairs or upgrades the install, once in the life of this process.
pub(crate) async fn ensure(store: &Store) -> Result<Outcome> {
    store.install.has_begun_writing.store(true, atomic::Ordering::Relaxed);
    let client = &store.client;
    // Neither an error nor a refusal is remembered, so the next resource tries again.
    let write = async || match client.retry(|| write(store)).await {
        Ok(Ok(written)) => Ok(written),
        Ok(Err(refusals)) => Err(Ok(Err(refusals))),
        Err(error) => Err(Err(error)),
    };
    store.install.ensured.get_or_try_init(write).await.err().unwrap_or(Ok(Ok(())))
}

/// Writes what differs. Returns the time of its last write, if it made any.
async fn write(store: &Store) -> Result<Outcome<Option<Instant>>> {
    let mut install = or_refuse!(Install::read(&store.client).await?);
    let mut written = None;
    if has_older_roles(&install.live) {
        written = or_refuse!(write_round(store, &install).await?);
        install = or_refuse!(Install::read(&store.client).await?);
    }
    Ok(write_round(store, &install).await?.map(|last| last.or(written)))
}

async fn write_round(store: &Store, install: &Install) -> Result<Outcome<Option<Instant>>> {
    let client = &store.client;
    let terminating = install.live.values().filter(|part| part.is_terminating());
    or_refuse!(Refusals::check(terminating.map(|part| Refusal::BeingDestroyed(part.id.clone()))));

    let mut epoch = install.epoch;
    let mut written = None;
    let mut reserved = install.reservations.clone();
    if install.revision() <= REVISION && install.differs() {
        epoch = epoch.wrapping_add(1);
        reserved = recorded_reservations(store.fresh()).await?;
        // The probe goes last, so that its new epoch shows that the other policies are in force.
        let (probe, parts): (Vec<_>, Vec<_>) =
            install::objects(epoch, install.mutating_policies.as_ref(), &reserved)
                .into_iter()
                .partition(|part| part.id == probe::id());
        // After a conflict the whole attempt starts over, because the other writer may have been
        // a newer provider.
        let live = &install.live;
        let stored = all(parts.iter().map(|part| client.put(part, live.get(&part.id)))).await?;
        let changes = parts
            .iter()
            .zip(&stored)
            .filter_map(|(part, stored)| compare::changed_by_admission(part, stored));
        store.warnings.extend(changes);
        let crds = stored.iter().filter(|part| part.id.kind == Kind::CRD);
        all(crds.map(|crd| until_established(client, crd))).await?;
        all(probe.iter().map(|part| client.put(part, live.get(&part.id)))).await?;
        written = Some(Instant::now());
    }
    if install.revision() <= REVISION {
        store.install.reservations.note(reserved);
    }
    or_refuse!(admission::until_in_force(client, epoch).await?);
    // This is the second epoch of `until_policies_are_in_force`. A first install needs none, because a load
    // lists all bindings as it begins, and the probe's is the last to be written.
    if written.is_some() && install.live.contains_key(&probe::id()) {
        or_refuse!(raise_epoch(client).await?);
    }
    Ok(Ok(written))
}

/// What all tenants and workspaces reserve, by their records.
pub(crate) async fn recorded_reservations(reader: Reader<'_>) -> Result<Reservations> {
    let kinds = [Tenant::KIND, Workspace::KIND];
    let records = all(kinds.iter().map(|kind| reader.records(kind))).await?.concat();
    Ok(Reservations::of_records(records.iter().filter(|it| !it.status.phase.is_being_destroyed())))
}

/// Gives the policy that holds the reservations what the records have, and waits until that is in
/// force.
pub(super) async fn renew_reservations(store: &Store) -> Result<Outcome> {
    let client = &store.client;
    let id = reservations::id();
    let attempt = async || {
        // The policy is read before the records, so that it has changed if they are outdated.
        let live = client.get(&id).await?;
        if live.as_ref().and_then(revision_of).is_some_and(|revision| revision > REVISION) {
            return Ok(Ok(()));
        }
        let reserved = recorded_reservations(store.fresh()).await?;
        for policy in install::objects(0, None, &reserved).iter().filter(|part| part.id == id) {
            client.put(policy, live.as_ref()).await?;
        }
        store.install.reservations.note(reserved);
        raise_epoch(client).await
    };
    client.retry(attempt).await
}

/// Waits until admission has caught up with every policy that has been written so far.
///
/// The API server loads the policies one by one. A load that was under way can have the probe's next epoch and an
/// older version of another policy. The epoch after that comes from a load that began later.
pub(crate) async fn until_policies_are_in_force(client: &Client) -> Result<Outcome> {
    or_refuse!(raise_epoch(client).await?);
    raise_epoch(client).await
}

/// Raises the probe's epoch, and waits until admission has loaded that.
async fn raise_epoch(client: &Client) -> Result<Outcome> {
    let id = probe::id();
    loop {
        let Some(live) = client.get(&id).await? else {
            return Ok(Err(Refusal::inapplicable(&id, "is gone; run `tenancy install`").into()));
        };
        let next = probe::at_next_epoch(&live);
        match client.replace(&next).await {
            Err(error) if error.is_conflict() => {}
            result => return admission::until_in_force(client, probe::epoch_of(&result?)).await,
        }
    }
}

fn has_condition(crd: &Object, name: &str, status: &str) -> bool {
    let conditions = elements(&crd["status"]["conditions"]);
    conditions.iter().any(|condition| condition["type"] == name && condition["status"] == status)
}

/// Whether the API server has neither established `crd` yet, nor refused its names.
pub(super) fn is_pending(crd: &Object) -> bool {
    !has_condition(crd, "Established", "True") && !has_condition(crd, "NamesAccepted", "False")
}

async fn until_established(client: &Client, crd: &Object) -> Result<()> {
    let is_established = |crd: &Object| has_condition(crd, "Established", "True");
    let mut wait = client.wait();
    let mut seen = Some(crd.clone());
    while !seen.as_ref().is_some_and(is_established) {
        wait.pause(format!("{} is not established", crd.id)).await?;
        seen = client.get(&crd.id).await?;
    }
    Ok(())
}

/// Removes the install, unless any record is left, or any sheet of the ledger.
pub async fn uninstall(store: &Store) -> Result<Outcome> {
    let client = &store.client;
    let install = or_refuse!(Install::read(client).await?);
    let mut refusals = Vec::new();
    for kind in model::KINDS {
        let cause = "is still there; destroy it, or see `tenancy status`";
        let left = store.fresh().records(&kind).await?;
        refusals.extend(left.iter().map(|record| Refusal::inapplicable(record.id(), cause)));
    }
    let months = ledger::months(client).await?;
    if !months.is_empty() {
        let cause = format!(
            "has the ledger of {}; save the bills that you need with `tenancy cost --month`, and then run \
             `kubectl delete ledgers.tenancy.tf --all -n {}`",
            words::list(months),
            keys::SYSTEM_NAMESPACE
        );
        refusals.push(Refusal::inapplicable(&Kind::NAMESPACE.named(keys::SYSTEM_NAMESPACE), cause));
    }
    if install.revision() > REVISION {
        let id = Kind::NAMESPACE.named(keys::SYSTEM_NAMESPACE);
        refusals.push(Unusable::Newer { id, revision: install.revision() }.into());
    }
    or_refuse!(Refusals::check(refusals));
    // The roles go last, and tenancy-apply last of all, because the caller may be using it.
    let (roles, others): (Vec<_>, Vec<_>) =
        install.live.values().partition(|part| part.id.kind == Kind::CLUSTER_ROLE);
    all(others.into_iter().map(|part| client.delete_and_wait(part))).await?;
    for role in roles.into_iter().rev() {
        client.delete(role).await?;
    }
    Ok(Ok(()))
}
