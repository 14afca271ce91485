//! The life of a tenant, with one file for each thing that Terraform or a person does to it.
//!
//! ```text
//! ownership ─► resolve ─► render ─► observe ─► diff ─► ChangeSet ─┬─► drift      (refresh)
//!    (I/O)                           (I/O)                        ├─► impact     (plan)
//!                                                                 └─► execute    (apply, repair)
//! ```
//!
//! `assess` is that way up to the [`ChangeSet`](tenancy_core::diff::ChangeSet), and all of refresh,
//! plan, apply and repair go through it. Only `withdraw` comes before it, to take access away whatever
//! else is broken. Nothing here decides what to change or delete.

mod apply;
mod assess;
mod clear;
mod destroy;
mod execute;
mod hibernate;
mod hosts;
mod inventory;
mod observe;
mod ownership;
mod plan;
mod preview;
pub(crate) mod previews;
mod purge;
pub mod queue;
mod quota_watch;
mod rebalance;
mod refresh;
mod restore;
mod shares;
pub(crate) mod unrendered;
mod withdraw;

pub use self::apply::apply;
pub(crate) use self::apply::repair;
pub use self::clear::{clear_namespace, clear_record, purge_released, released};
pub use self::destroy::destroy;
pub use self::hibernate::{ByHand, Hibernated, hibernate};
pub use self::plan::{plan_apply, plan_destroy, plan_purge, refuse_disruption, would_purge};
pub use self::preview::{Preview, preview_apply, preview_destroy, preview_repair};
pub(crate) use self::rebalance::rebalance;
pub(crate) use self::refresh::open;
pub use self::refresh::{Reading, drift_of, import, refresh};
pub use self::restore::{Unrecorded, restore};
pub use self::withdraw::withdraw;
pub(crate) use self::withdraw::{enforce, expired_bindings};
