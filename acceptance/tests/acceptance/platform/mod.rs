//! Scenarios of running a real platform. Every example is applied here, so that none can go stale.

mod clusters;
mod convert;
mod migration;
mod operators;
mod reconcile;
mod reconcile_block;
pub mod self_service;
mod spec;
mod team_files;
pub mod team_schema;
pub mod watcher;
mod week;
