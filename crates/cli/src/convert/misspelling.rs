//! Recognises a misspelt kind or API group. `tenancy convert` and `tenancy check` both skip objects
//! of other types, so without this a typo would silently drop a tenant or its rules.

use tenancy_core::words;

/// Real API groups that are close to one of ours. Template Operator v2 has kinds of the same names
/// as its predecessor's, but with another schema.
const UNRELATED_GROUPS: [&str; 1] = ["templates.v2.stakater.com"];

/// The API group and kind that an object was probably meant to have.
#[derive(Clone, Copy)]
pub struct IntendedType<'a> {
    pub group: &'a str,
    pub kind: &'a str,
}

/// The type among `groups` and `kinds` of which `group` and `kind` are a misspelling. `None` if
/// both are spelt correctly, or if either is not close to any known one.
pub fn intended_type<'a>(
    group: &str,
    kind: &str,
    groups: &[&'a str],
    kinds: &[&'a str],
) -> Option<IntendedType<'a>> {
    if UNRELATED_GROUPS.contains(&group) {
        return None;
    }
    let intended = IntendedType {
        group: words::closest(group, groups.iter().copied())?,
        kind: words::closest(kind, kinds.iter().copied())?,
    };
    (intended.group != group || intended.kind != kind).then_some(intended)
}
