//! Cuts a tenant down to the environments that one cluster has, so that several clusters share one file.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::layout::{SANDBOX, SELF_SERVICE};
use crate::model::{Spec, Tenant};
use crate::names::{EnvironmentName, NamespaceName};
use crate::object::elements;

/// The lists and maps in `namespaces` that name some of the tenant's own.
const REFERENCES: [&str; 5] = ["adopt", "data", "hand_over", "quota_amounts", "quota_weights"];

/// The repeatable blocks that hold in the `namespaces` which they list.
const BLOCKS: [&str; 8] = [
    "/access_control/binding",
    "/account",
    "/environment",
    "/exception",
    "/inbound",
    "/namespaces/metadata/specific",
    "/operator",
    "/outbound",
];

/// Which of a team's namespaces a cluster has.
#[derive(Clone, Debug, Default)]
pub enum Environments {
    #[default]
    All,
    Only(BTreeSet<EnvironmentName>),
    /// It also has those that are in no environment.
    AllBut(BTreeSet<EnvironmentName>),
}

impl Environments {
    pub(super) fn named(&self) -> impl Iterator<Item = &EnvironmentName> {
        let names = match self {
            Self::All => None,
            Self::Only(names) | Self::AllBut(names) => Some(names),
        };
        names.into_iter().flatten()
    }

    fn include(&self, environment: Option<&EnvironmentName>) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => environment.is_some_and(|it| names.contains(it)),
            Self::AllBut(names) => environment.is_none_or(|it| !names.contains(it)),
        }
    }

    /// Takes the other namespaces out of a tenant's valid `document`, with all that it says of them.
    pub(super) fn cut_down(&self, document: &mut Value) {
        if matches!(self, Self::All) {
            return;
        }
        let Ok(tenant) = Tenant::read(document) else { return };
        let layout = tenant.layout();
        let has = |name: &NamespaceName| {
            self.include(layout.environment_of(&tenant.environment, name).map(|it| &it.name))
        };
        let has_feature = |feature: &str| {
            self.include(
                tenant
                    .environment
                    .iter()
                    .find(|it| it.namespaces.contains(feature))
                    .map(|it| &it.name),
            )
        };
        let stays = |reference: &str| {
            let Ok(reference) = reference.parse::<NamespaceName>() else { return true };
            let is_feature = [SANDBOX, SELF_SERVICE].contains(&reference.as_str());
            if is_feature && !layout.0.contains_key(&reference) {
                return has_feature(&reference);
            }
            layout.0.keys().any(|name| layout.refers(&reference, name) && has(name))
        };
        let prefix = tenant.prefix();
        if let Some(namespaces) = document.get_mut("namespaces").and_then(Value::as_object_mut) {
            retain(namespaces.get_mut("with_tenant_prefix"), |it| stays(&format!("{prefix}-{it}")));
            retain(namespaces.get_mut("without_tenant_prefix"), stays);
            for list in REFERENCES {
                retain(namespaces.get_mut(list), stays);
            }
            for (block, feature) in [("sandboxes", SANDBOX), ("self_service", SELF_SERVICE)] {
                if !has_feature(feature) {
                    namespaces.remove(block);
                }
            }
        }
        retain(document.pointer_mut("/argocd/source_namespaces"), stays);
        for pointer in BLOCKS {
            let Some(Value::Array(blocks)) = document.pointer_mut(pointer) else { continue };
            blocks.retain_mut(|block| {
                // With an empty list it would hold everywhere.
                let was_for_all = elements(&block["namespaces"]).is_empty();
                retain(block.get_mut("namespaces"), stays);
                was_for_all || !elements(&block["namespaces"]).is_empty()
            });
        }
        if !layout.names(false).any(has) {
            document["operator"] = Value::Null;
        }
    }
}

/// Keeps in a list of names, or in a map by name, those that `stay`.
pub(super) fn retain(names: Option<&mut Value>, stay: impl Fn(&str) -> bool + Copy) {
    let Some(names) = names else { return };
    match names {
        Value::Array(names) => names.retain(|it| it.as_str().is_none_or(stay)),
        Value::Object(by_name) => by_name.retain(|name, _| stay(name)),
        _ => {}
    }
}
