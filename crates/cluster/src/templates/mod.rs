//! A tenant's templated objects: rendering them, which can take Helm and the cluster, and keeping
//! them in step.

mod chart;
mod check;
mod copy;
mod helm;
mod needs;
mod render;
mod sync;
mod work;

pub(crate) use self::chart::pack;
pub(crate) use self::helm::Charts;
pub use self::needs::Needs;
pub use self::sync::Templated;
pub(crate) use self::sync::prune_outside;
