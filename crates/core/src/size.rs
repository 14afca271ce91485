//! How large Kubernetes lets things be. What is larger is refused at plan, before any write.

use crate::object::{Object, entries};

/// For the keys and values of one object's annotations together.
pub const MAX_ANNOTATIONS: usize = 256 << 10;

pub fn of_annotations(object: &Object) -> usize {
    let annotations = entries(&object.body()["metadata"]["annotations"]);
    annotations.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}
