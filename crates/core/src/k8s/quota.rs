//! A ResourceQuota.

use serde::Deserialize;

use super::{ResourceList, resource_list};
use crate::object::{Object, elements};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceQuota {
    pub hard: ResourceList,
    /// The `hard` of its status. Admission goes by this one, which follows the spec a moment later.
    pub enforced: ResourceList,
    pub used: ResourceList,
    /// Its `scopes` and its `scopeSelector`. It counts only the objects that are in all of them.
    pub scopes: Vec<ScopeRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScopeRequirement {
    pub scope_name: String,
    pub operator: String,
    pub values: Vec<String>,
}

impl From<&Object> for ResourceQuota {
    fn from(object: &Object) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let named = elements(&spec["scopes"]).iter().filter_map(|it| it.as_str());
        let named = named.map(|name| ScopeRequirement {
            scope_name: name.into(),
            ..ScopeRequirement::default()
        });
        let selected = elements(&spec["scopeSelector"]["matchExpressions"]).iter();
        Self {
            hard: resource_list(&spec["hard"]),
            enforced: resource_list(&status["hard"]),
            used: resource_list(&status["used"]),
            scopes: named
                .chain(selected.filter_map(|it| ScopeRequirement::deserialize(it).ok()))
                .collect(),
        }
    }
}
