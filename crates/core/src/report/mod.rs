//! What the provider and the `tenancy` command tell of a cluster, as plain values.

pub mod access;
pub mod bill;
pub mod cost;
pub mod discover;
pub mod drift;
pub mod endings;
pub mod hosts;
pub mod meter;
pub mod reach;
pub mod settings;
pub mod status;
pub mod usage;
