//! The life of a tenant, with one file for each thing that Terraform or a person does to it.
//!
//! Refresh, plan, apply and repair all get their changes from [`tenancy_core::assess`]. Only `withdraw`
//! comes before that, to take access away whatever else is broken. Nothing here decides what to change
//! or delete.

mod apply;
pub(crate) mod budget;
mod clear;
mod destroy;
mod endings;
mod execute;
mod givers;
mod hosts;
mod inventory;
mod plan;
mod purge;
pub mod queue;
pub(crate) mod quota_watch;
mod refresh;
mod restore;
mod shares;
mod sleep;
pub(crate) mod unrendered;
mod withdraw;

use tenancy_core::assess::{self, observe, ownership};

pub use self::apply::apply;
pub(crate) use self::apply::{conclude_repair, repair, repair_locked};
pub use self::clear::{clear_namespace, clear_record, purge_released, released};
pub use self::destroy::destroy;
pub use self::endings::warn_of_endings;
pub(crate) use self::execute::{execute, execute_or_fail, execute_watched, rehearse_removal};
pub use self::plan::{plan_apply, plan_destroy, plan_purge, would_purge};
pub(crate) use self::refresh::open;
pub use self::refresh::{Reading, drift_and_changes, drift_of, import, refresh, self_served};
pub use self::restore::{restore, unrecorded};
pub use self::withdraw::withdraw;
pub(crate) use self::withdraw::{end_expired, enforce};
