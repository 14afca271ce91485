//! The part of templates that needs Helm or the cluster: rendering them, reading their live
//! objects, and writing one. What to write or delete is decided in [`tenancy_core::diff`].

mod capabilities;
mod chart;
mod copy;
mod helm;
mod needs;
mod observe;
mod render;
mod write;

pub(crate) use self::chart::pack;
pub(crate) use self::helm::Helm;
pub use self::needs::Needs;
pub(crate) use self::observe::observe;
pub(crate) use self::write::{stop_syncing, unprotect, write};
