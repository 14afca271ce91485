//! Which providers can work with a record or with the install.
//!
//! Many states and provider versions share a cluster. An older provider leaves alone what has a
//! higher revision than its own. The install has the revision of the provider that wrote it. A
//! record has the lowest one that knows all of its arguments, so that an upgrade alone shuts no
//! older provider out.

use crate::keys;
use crate::object::Object;

/// The revision of release 0.1.0.
pub const FIRST_REVISION: u32 = 1;

/// Goes up with each release that changes the install or what a record can hold.
pub const REVISION: u32 = 3;

/// The revision of a record or of a part of the install.
pub fn revision_of(object: &Object) -> Option<u32> {
    object.annotation(keys::REVISION)?.parse().ok()
}
