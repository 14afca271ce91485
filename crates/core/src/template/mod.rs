//! From a template and its parameters to objects, and from those and the live ones to drift.
//!
//! Every object goes through [`place`] after it is rendered, whether a manifest, Helm or a copy has
//! made it. So no parameter or list can slip an object past the integration config.

mod drift;
mod helmignore;
mod immutable;
mod injected;
mod normalize;
mod parameters;
mod place;
mod privileges;
mod random;
mod random_text;
mod wanted;

pub use self::drift::{FieldDrift, drift, repaired};
pub use self::helmignore::HelmIgnore;
pub use self::immutable::{holds_data, immutable_change};
pub use self::injected::is_controller;
pub use self::parameters::{Parameters, TemplateUse};
pub use self::place::{TemplatedObject, is_kept_in_sync, place};
pub use self::privileges::added_privilege;
pub use self::random::{RandomFields, Renderings, keep_random_fields};
pub use self::wanted::{Rendering, Wanted};
