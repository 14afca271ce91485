//! What an apply would do, worked out without a write.

mod policy;
mod tenant;

pub use self::policy::prospect_of_policy;
pub use self::tenant::{DryRun, PlannedTenant};
