//! What the provider and the `tenancy` command tell of a cluster, as plain values.

pub mod access;
pub mod attention;
pub mod bill;
pub mod cluster;
pub mod cost;
pub mod discover;
pub mod drift;
pub mod endings;
pub mod hosts;
pub mod meter;
pub mod one_tenant;
pub mod protection;
pub mod reach;
pub mod settings;
pub mod status;
pub mod usage;
pub mod violations;
