//! Tells in a plan whether one apply can move a namespace from one tenant to another.
//!
//! Nothing orders the two tenants, so the one that takes the namespace waits for the other to let go
//! of it. That works only if Terraform runs the two side by side. It plans as it applies, so the
//! plan is where to find out: if the two could not meet in the plan, they may not in the apply, and
//! the namespace would be left with nobody's access.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tenancy_core::dry_run::Consents;
use tenancy_core::model::Tenant;
use tenancy_core::names::TenantName;
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use crate::client::Activity;
use crate::memo::lock;

/// How long one tenant of a move waits for the other to be planned, once no other resource is being planned.
const PARTNER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the first giver waits for a sign that Terraform runs more than one resource at a time.
const OVERLAP_TIMEOUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Moves {
    activity: Arc<Activity>,
    namespaces: Mutex<HashMap<String, Move>>,
    /// The namespaces that some tenant of this plan adopts from another.
    taken: Mutex<BTreeSet<String>>,
    has_waited_for_overlap: OnceCell<()>,
    consents: Mutex<Consents>,
}

/// What the plan has shown of one namespace so far.
#[derive(Clone, PartialEq, Eq)]
enum Move {
    LetGo,
    /// Its tenant keeps it until the next one has it, so no order of the two can leave it to nobody.
    HandedOver,
    /// This tenant has waited for it in vain.
    AwaitedInVainBy(String),
}

impl Moves {
    pub(crate) fn new(activity: Arc<Activity>) -> Self {
        Self {
            activity,
            namespaces: Mutex::default(),
            taken: Mutex::default(),
            has_waited_for_overlap: OnceCell::new(),
            consents: Mutex::default(),
        }
    }

    /// Notes that this plan has the tenant `from` let go of `namespaces`.
    pub async fn lets_go(&self, from: &str, namespaces: Vec<String>) -> Outcome {
        if namespaces.is_empty() {
            return Ok(());
        }
        self.note(from, namespaces, &Move::LetGo)?;
        let wait = async || {
            let end = Instant::now() + OVERLAP_TIMEOUT;
            while !self.activity.has_overlapped() && Instant::now() < end {
                sleep(POLL_INTERVAL).await;
            }
        };
        self.has_waited_for_overlap.get_or_init(wait).await;
        Ok(())
    }

    /// Notes what `tenant` hands over by its planned `document`.
    pub(crate) fn hands_over(&self, tenant: &Tenant, document: &Value) -> Outcome {
        lock(&self.consents).add_hand_overs(tenant, document);
        let namespaces = tenant.hand_overs().keys().map(ToString::to_string).collect();
        self.note(&tenant.name, namespaces, &Move::HandedOver)
    }

    pub(crate) fn renames(&self, old: &TenantName, new: &TenantName) {
        lock(&self.consents).add_rename(old.clone(), new.clone());
    }

    /// The renames and hand-overs that have been planned so far.
    pub(crate) fn consents(&self) -> Consents {
        lock(&self.consents).clone()
    }

    /// Refuses those of the `namespaces` of the tenant `from` that their next tenant has stopped waiting for.
    fn note(&self, from: &str, namespaces: Vec<String>, how: &Move) -> Outcome {
        Refusals::check(namespaces.into_iter().filter_map(|namespace| {
            match lock(&self.namespaces).insert(namespace.clone(), how.clone())? {
                Move::AwaitedInVainBy(to) => {
                    Some(Refusal::MoveOutOfOrder { namespace, from: from.into(), to })
                }
                Move::LetGo | Move::HandedOver => None,
            }
        }))
    }

    /// The `namespaces` that another tenant of this plan adopts. It waits until all are, or until
    /// nothing else is being planned.
    pub(crate) async fn taken_among(&self, namespaces: BTreeSet<String>) -> BTreeSet<String> {
        self.activity.wait_for(PARTNER_TIMEOUT, || namespaces.is_subset(&lock(&self.taken))).await;
        &namespaces & &lock(&self.taken)
    }

    /// Notes that this plan has the tenant `to` adopt `namespace`, which the tenant `from` holds.
    pub(crate) async fn takes(&self, to: &str, namespace: &str, from: &str) -> Outcome {
        lock(&self.taken).insert(namespace.to_owned());
        let seen = || lock(&self.namespaces).get(namespace).cloned();
        let is_let_go = || matches!(seen(), Some(Move::LetGo | Move::HandedOver));
        if !self.activity.wait_for(PARTNER_TIMEOUT, is_let_go).await {
            // It may be another state that lets go of it, before this one is applied.
            lock(&self.namespaces)
                .entry(namespace.to_owned())
                .or_insert_with(|| Move::AwaitedInVainBy(to.to_owned()));
            return Ok(());
        }
        if self.activity.has_overlapped() || seen() == Some(Move::HandedOver) {
            return Ok(());
        }
        Err(Refusal::MoveOutOfOrder {
            namespace: namespace.into(),
            from: from.into(),
            to: to.into(),
        }
        .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn give(moves: &Moves) -> Outcome {
        let _running = moves.activity.start();
        moves.lets_go("old", vec!["ledger".into()]).await
    }

    async fn take(moves: &Moves) -> Outcome {
        let _running = moves.activity.start();
        moves.takes("new", "ledger", "old").await
    }

    #[tokio::test(start_paused = true)]
    async fn a_move_is_refused_unless_the_two_tenants_can_run_side_by_side() {
        let refused = Err(Refusal::MoveOutOfOrder {
            namespace: "ledger".into(),
            from: "old".into(),
            to: "new".into(),
        }
        .into());
        let moves = Moves::new(Arc::default());
        assert_eq!([give(&moves).await, take(&moves).await], [Ok(()), refused.clone()]);
        let moves = Moves::new(Arc::default());
        assert_eq!([take(&moves).await, give(&moves).await], [Ok(()), refused]);

        let moves = Moves::new(Arc::default());
        assert_eq!(tokio::join!(give(&moves), take(&moves)), (Ok(()), Ok(())));
        let moves = Moves::new(Arc::default());
        assert_eq!(tokio::join!(take(&moves), give(&moves)), (Ok(()), Ok(())));
    }

    #[tokio::test(start_paused = true)]
    async fn the_taker_waits_for_as_long_as_other_resources_are_planned() {
        let moves = Moves::new(Arc::default());
        let others_and_then_the_giver = async {
            let running = moves.activity.start();
            sleep(10 * PARTNER_TIMEOUT).await;
            drop(running);
            give(&moves).await
        };
        assert_eq!(tokio::join!(take(&moves), others_and_then_the_giver), (Ok(()), Ok(())));
    }
}
