//! Tells in a plan whether one apply can move a namespace from one tenant to another.
//!
//! Nothing orders the two tenants, so the one that takes the namespace waits for the other to let go
//! of it. That works only if Terraform runs the two side by side. It plans as it applies, so the
//! plan is where to find out: if the two could not meet in the plan, they may not in the apply, and
//! the namespace would be left with nobody's access.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use crate::client::Activity;
use crate::memo::lock;

/// How long the taker waits for the giver to be planned, once no other resource is being planned.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the first giver waits for a sign that Terraform runs more than one resource at a time.
const GLANCE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(20);

pub struct Moves {
    activity: Arc<Activity>,
    namespaces: Mutex<HashMap<String, Seen>>,
    glanced: OnceCell<()>,
}

/// What the plan has shown of one namespace so far.
#[derive(Clone, PartialEq, Eq)]
enum Seen {
    LetGo,
    /// This tenant has waited for it in vain.
    MissedBy(String),
}

impl Moves {
    pub(crate) fn new(activity: Arc<Activity>) -> Self {
        Self { activity, namespaces: Mutex::default(), glanced: OnceCell::new() }
    }

    /// Notes that this plan has the tenant `from` let go of `namespaces`.
    pub async fn lets_go(&self, from: &str, namespaces: Vec<String>) -> Outcome {
        if namespaces.is_empty() {
            return Ok(());
        }
        let too_late = namespaces.into_iter().filter_map(|namespace| {
            match lock(&self.namespaces).insert(namespace.clone(), Seen::LetGo)? {
                Seen::MissedBy(to) => {
                    Some(Refusal::MoveOutOfOrder { namespace, from: from.into(), to })
                }
                Seen::LetGo => None,
            }
        });
        Refusals::check(too_late)?;
        let glance = async || {
            let end = Instant::now() + GLANCE;
            while !self.activity.has_overlapped() && Instant::now() < end {
                sleep(POLL).await;
            }
        };
        self.glanced.get_or_init(glance).await;
        Ok(())
    }

    /// Notes that this plan has the tenant `to` adopt `namespace`, which the tenant `from` holds.
    pub(crate) async fn takes(&self, to: &str, namespace: &str, from: &str) -> Outcome {
        let waiting = self.activity.wait();
        let mut end = Instant::now() + PATIENCE;
        while lock(&self.namespaces).get(namespace) != Some(&Seen::LetGo) {
            if waiting.are_others_at_work() {
                end = Instant::now() + PATIENCE;
            } else if Instant::now() >= end {
                // It may be another state that lets go of it, before this one is applied.
                let mut namespaces = lock(&self.namespaces);
                namespaces
                    .entry(namespace.to_owned())
                    .or_insert_with(|| Seen::MissedBy(to.to_owned()));
                return Ok(());
            }
            sleep(POLL).await;
        }
        if self.activity.has_overlapped() {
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
