//! Keeps a cluster in line with its records. All that is I/O is here, and all that is decided is in
//! [`tenancy_core`].
//!
//! Every write of a resource is the same two steps: store its record, and then bring each tenant
//! that it affects in line. A tenant changes under its own lock, from records read inside that
//! lock. Refresh and plan only read.
//!
//! The modules are layers, from the bottom up. None imports one that comes after it.
//!
//! | Module | Job |
//! |---|---|
//! | [`connect`] | From the provider block or a kubeconfig to a connection |
//! | [`client`] | Requests, with their deadlines and retries |
//! | `helm` | Runs Helm |
//! | [`store`] | Records, their Secrets and locks, the install, and the snapshot that plans share |
//! | [`inspect`] | Questions that change nothing, such as what runs in a namespace |
//! | `source` | The cluster as a [`Source`](tenancy_core::source::Source) of what core has to know |
//! | `templates` | Server-side apply |
//! | [`tenant`] | Refresh, plan, apply and destroy of a tenant |
//! | [`shared`] | The same for quotas, templates, instances and the integration config |
//! | [`policy`] | The same for the platform's own policies |
//! | [`status`] | All tenants at once, for `tenancy status` and `tenancy report` |
//! | [`reconcile`] | Repairs between applies |
//! | [`verify`] | Whether the cluster enforces what the records declare |
//! | [`prometheus`] | Measured use, for a bill |
//! | [`self_service`] | What an owner does with their own credentials |
//! | [`membership`] | What a member can see with theirs |

pub mod client;
mod cluster;
pub mod connect;
mod helm;
pub mod inspect;
pub mod membership;
mod memo;
mod moves;
mod plan_notes;
pub mod policy;
pub mod prometheus;
pub mod reconcile;
pub mod self_service;
pub mod shared;
mod source;
pub mod status;
pub mod store;
mod tasks;
mod templates;
pub mod tenant;
pub mod verify;

pub use error::{Error, Failure, Result};
use tenancy_core::{error, or_refuse};

pub use cluster::{Cluster, Connector};
pub use tenant::Reading;
