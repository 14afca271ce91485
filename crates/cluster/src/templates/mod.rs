//! Writes the objects of templates, and tells which rights that takes. What to write or delete is
//! decided in [`tenancy_core::diff`].

mod needs;
mod write;

pub use self::needs::Needs;
pub(crate) use self::write::{stop_syncing, unprotect, until_finalized, write};
