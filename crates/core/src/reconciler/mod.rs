//! What it takes to run `tenancy reconcile` in a cluster, and to tell that it runs.

mod heartbeat;
mod needs;
mod objects;
mod previews;

pub use self::heartbeat::{Heartbeat, election, feature_in};
pub use self::needs::{Need, Needs};
pub use self::objects::{ACCOUNT, deployment_id, features_role, features_role_id, ids, objects};
