//! What it takes to run `tenancy reconcile` in a cluster, and to tell that it runs.

mod heartbeat;
mod needs;
mod objects;
mod rendered;

pub use self::heartbeat::{Heartbeat, election, feature_in};
pub use self::needs::{Need, Needs};
pub use self::objects::{features_role, features_role_id, ids, objects};
