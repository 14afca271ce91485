//! Tests on a real kubelet. They need root, so only `cargo xtask node` runs them. Each has a node of its own.

mod enforcer;
mod isolation;
mod pods;
mod pool;
mod reach;
mod reconcile;
mod upkeep;
mod verify;
