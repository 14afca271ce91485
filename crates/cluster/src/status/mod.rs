//! Reads all that the provider has on a cluster, whichever states it is in.

mod one_tenant;
mod overview;
mod report;

pub use self::overview::overview;
pub use self::report::report;
