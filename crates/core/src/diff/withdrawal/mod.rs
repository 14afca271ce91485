//! How access is taken away, whatever else is broken.
//!
//! 1. An apply that takes access away first notes a [`Withdrawal`] on its record, with the spec that
//!    it is about to store. [`between`] tells whether it has to.
//! 2. The latest word of each record makes up the [`Declarations`] for a tenant, and those set a
//!    [`Ceiling`] on its access. A record that cannot be read sets no limit, and keeps no other from
//!    setting its own. No quota, template, Secret or lock is needed.
//! 3. The apply cuts the live bindings down to the ceiling, by [`Ceiling::revocations`].
//! 4. Every other writer cuts down what it would grant, by [`Ceiling::limit`].
//!
//! [`Withdrawal`]: crate::record::Withdrawal

mod between;
mod ceiling;
mod connections;
mod declarations;
mod exceptions;
mod overlap;
mod revocations;

pub use self::between::{GivesAccess, between};
pub use self::ceiling::Ceiling;
pub use self::declarations::Declarations;
pub use self::revocations::{LiveAccess, what_remains};
