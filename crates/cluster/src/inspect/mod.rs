//! Questions about a cluster that change nothing: what runs, what is the default, what is used.

mod access;
mod adoption;
pub(crate) mod contents;
mod cordon;
mod cost;
mod endings;
mod groups;
mod hosts;
mod stranded;
pub(crate) mod upgrade;
mod usage;
mod workloads;

pub use tenancy_core::k8s::has_finished;

pub use self::access::access;
pub use self::adoption::{inventory, superseded};
pub use self::cordon::cordoned;
pub use self::cost::cost;
pub use self::endings::{endings, users_of_exceptions};
pub use self::groups::openshift_groups;
pub use self::hosts::shared_hosts;
pub(crate) use self::stranded::stranded;
pub use self::usage::{capacity, is_deleted, usage_by_environment};
pub use self::workloads::running;
