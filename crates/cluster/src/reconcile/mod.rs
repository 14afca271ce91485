//! Repairs tenants between applies, from their records.
//!
//! A repair is the same that a change of the tenant's quota would cause. So it never purges or
//! releases a namespace, never prunes a claim, and leaves the shared install alone.
//!
//! Besides, reconcile does what depends on time or on use: it ends expired bindings and previews,
//! moves the shares of pools, and follows the schedules of hibernation. A leader also keeps the ledger.

mod events;
mod heartbeat;
mod hibernate;
mod index;
mod job;
mod leader;
mod ledger;
mod metrics;
mod once;
mod pools;
mod previews;
mod queue;
mod rebalance;
mod repair;
mod sleepers;
mod watch;
mod woken;

pub(crate) use self::heartbeat::how_to_run;
pub use self::heartbeat::warn_unless_running;
pub use self::hibernate::{Hibernated, hibernate};
pub use self::metrics::Metrics;
pub use self::once::once;
pub use self::repair::Repair;
pub use self::watch::{Leadership, Watch};
pub use self::woken::not_back;

/// So many runs of Helm fit in the memory of reconcile's pod, however many cores its node has.
const HELM_RUNS: usize = 2;
