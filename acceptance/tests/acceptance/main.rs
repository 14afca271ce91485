//! The acceptance tests. They are one program, so that they can share a control plane.

#![expect(clippy::unwrap_used, reason = "clippy does not know that these functions are tests")]

mod access_removal;
mod accounts;
mod adoption;
mod argocd;
mod bad_input;
mod brownfield;
mod config;
mod connection;
mod connections;
mod cordon;
mod day_two;
mod documentation;
mod drift;
mod environments;
mod exceptions;
mod expiry;
mod faults;
mod fixtures;
mod guardrails;
mod guards;
mod hardened;
mod hibernation;
mod impact;
mod import;
mod install;
mod large;
mod network;
mod node;
mod offline;
mod openshift;
mod platform;
mod policies;
mod pool;
mod previews;
mod protection;
mod quota;
mod recovery;
mod release;
mod removal;
mod reorganising;
mod reporting;
mod requests;
mod revocation;
mod snapshots;
mod spelling;
mod templates;
mod tenant;
#[path = "../../../crates/core/tests/topology/mod.rs"]
mod topology;
#[path = "../../../crates/core/tests/walk/mod.rs"]
mod walk;
mod walk_on_a_cluster;
mod workspaces;
mod write_only;
