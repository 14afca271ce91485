//! What an apply would do, worked out without a write.

mod consents;
mod policy;
mod price;
mod tenant;
mod whole_plan;

pub use self::consents::Consents;
pub use self::policy::prospect_of_policy;
pub use self::price::{Money, PriceChange, Repricing};
pub use self::tenant::{DryRun, PlannedTenant};
pub use self::whole_plan::{Plan, ResourceRun, WholePlan};
