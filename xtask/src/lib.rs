//! A Kubernetes control plane on loopback, a node that runs pods, and the real programs that go with them.
//!
//! The demo, the benchmark and the acceptance tests are all built on this library. None of it reads
//! or writes the user's own kubeconfig or CLI configuration.

pub mod api;
pub mod cli;
pub mod control_plane;
pub mod files;
#[cfg(target_os = "linux")]
pub mod node;
pub mod package;
pub mod programs;
pub mod progress;
pub mod proxy;
pub mod reference;
pub mod workspace;
