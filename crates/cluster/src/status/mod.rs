//! Reads all that the provider has on a cluster, whichever states it is in.

mod one_tenant;
mod overview;

pub use self::overview::overview;
