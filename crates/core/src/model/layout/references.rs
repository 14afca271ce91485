//! Checks the arguments that name some of a tenant's own namespaces.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Layout, Origin, SANDBOX, SELF_SERVICE};
use crate::model::{Namespaces, Operator};
use crate::names::{NamespaceName, TenantName};
use crate::problem::PathStep;
use crate::schema::Decoder;
use crate::words;

pub fn check(layout: &Layout, namespaces: &Namespaces, decoder: &mut Decoder) {
    let specific = namespaces.metadata.specific.iter().flat_map(|block| &block.namespaces);
    let references = (namespaces.adopt.iter().map(|name| ("namespaces.adopt", name)))
        .chain(namespaces.data.iter().map(|name| ("namespaces.data", name)))
        .chain(namespaces.quota_weights.keys().map(|name| ("namespaces.quota_weights", name)))
        .chain(namespaces.quota_amounts.keys().map(|name| ("namespaces.quota_amounts", name)))
        .chain(specific.map(|name| ("namespaces.metadata.specific", name)));
    for (field, reference) in references {
        if !names_a_feature(namespaces, reference) {
            check_reference(layout, field, reference, decoder);
        }
    }
}

/// Checks that `tenant` hands over only what it lists, and each namespace to one other tenant.
pub fn check_hand_over(
    layout: &Layout,
    tenant: &TenantName,
    namespaces: &Namespaces,
    decoder: &mut Decoder,
) {
    let field = "namespaces.hand_over";
    let mut seen = BTreeSet::new();
    for (reference, taker) in &namespaces.hand_over {
        let meant: Vec<_> = layout.0.keys().filter(|it| layout.refers(reference, it)).collect();
        if meant.is_empty() {
            let message = format!(
                "\"{reference}\" is none of the tenant's namespaces; keep it listed until {taker} has \
                 it, and then take it out here too"
            );
            decoder.error_at(field, message);
        }
        if taker == tenant {
            decoder.error_at(
                field,
                format!("{taker} is this tenant; name the one that gets {reference}"),
            );
        }
        for name in meant {
            if !seen.insert(name) {
                decoder.error_at(field, format!("{name} is named twice; keep one entry"));
            }
            // Once it is gone, what the tenant says of it would hold for the other one.
            let mut others = layout.0.iter().filter(|(other, _)| *other != name);
            if let Some((other, _)) = others.find(|(_, origin)| origin.kind() == name.as_str()) {
                let message = format!(
                    "{name} is also the listed name of {other}; list that by its full name, in \
                     `without_tenant_prefix`"
                );
                decoder.error_at(field, message);
            }
        }
    }
}

/// Checks that the environments of a tenant's `document` have distinct names and namespaces.
pub fn check_environments(
    layout: &Layout,
    namespaces: &Namespaces,
    document: &Value,
    decoder: &mut Decoder,
) {
    let mut names = BTreeSet::new();
    let mut taken = BTreeMap::new();
    decoder.each_block(document, "environment", |block, decoder| {
        let Some(name) = block["name"].as_str().map(String::from) else { return };
        if !names.insert(name.clone()) {
            return decoder.error_at("name", format!("two blocks are named {name}; merge them"));
        }
        for reference in &references_of(block) {
            // A feature is taken as a whole, even while it has made no namespace.
            let feature = names_a_feature(namespaces, reference).then_some(reference);
            if feature.is_none() {
                check_reference(layout, "namespaces", reference, decoder);
            }
            let meant = layout.0.keys().filter(|full| layout.refers(reference, full));
            let mut shared = feature.into_iter().chain(meant).filter_map(|namespace| {
                let other = taken.entry(namespace.clone()).or_insert_with(|| name.clone());
                (*other != name).then(|| (namespace, other.clone()))
            });
            if let Some((namespace, other)) = shared.next() {
                let message =
                    format!("{namespace} is in the environment {other} too; keep it in one");
                decoder.error_at("namespaces", message);
            }
        }
    });
}

pub fn check_bindings(
    layout: &Layout,
    namespaces: &Namespaces,
    document: &Value,
    decoder: &mut Decoder,
) {
    decoder.within(PathStep::Field("access_control".into()), |decoder| {
        decoder.each_block(&document["access_control"], "binding", |block, decoder| {
            check_references_of(block, layout, namespaces, decoder);
        });
        Some(())
    });
}

/// Checks that the repeatable blocks `list` of a tenant's `document` have distinct names, and name
/// namespaces that it has.
pub fn check_blocks(
    list: &str,
    layout: &Layout,
    namespaces: &Namespaces,
    document: &Value,
    decoder: &mut Decoder,
) {
    let mut names = BTreeSet::new();
    decoder.each_block(document, list, |block, decoder| {
        if let Some(name) = block["name"].as_str().filter(|it| !names.insert((*it).to_owned())) {
            decoder.error_at("name", format!("two blocks are named {name}; rename one"));
        }
        check_references_of(block, layout, namespaces, decoder);
    });
}

fn check_references_of(
    block: &Value,
    layout: &Layout,
    namespaces: &Namespaces,
    decoder: &mut Decoder,
) {
    for reference in references_of(block).iter().filter(|it| !names_a_feature(namespaces, it)) {
        check_reference(layout, "namespaces", reference, decoder);
    }
}

/// The valid and known entries of the `namespaces` of `block`.
fn references_of(block: &Value) -> BTreeSet<NamespaceName> {
    Decoder::default().field(block, "namespaces").unwrap_or_default()
}

/// `sandbox` and `self-service` are valid references whenever that feature is on, even if no such
/// namespace exists yet.
fn names_a_feature(namespaces: &Namespaces, reference: &NamespaceName) -> bool {
    (reference.as_str() == SANDBOX && namespaces.sandboxes.enabled)
        || (reference.as_str() == SELF_SERVICE && namespaces.self_service.is_some())
}

/// Checks that the `references` in `field` name namespaces that the tenant lists.
pub fn check_listed(
    layout: &Layout,
    field: &str,
    references: &BTreeSet<NamespaceName>,
    decoder: &mut Decoder,
) {
    let listed = only_listed(layout);
    for reference in references {
        check_reference(&listed, field, reference, decoder);
    }
}

pub fn check_operators(layout: &Layout, operators: &[Operator], decoder: &mut Decoder) {
    let listed = only_listed(layout);
    let mut names = BTreeSet::new();
    for operator in operators {
        if !names.insert(&operator.name) {
            decoder.error_at(
                "operator",
                format!("two blocks are named {}; rename one", operator.name),
            );
        }
        if listed.0.is_empty() {
            // Refuse this, because an operator reads an empty WATCH_NAMESPACE as "all namespaces".
            decoder.error_at(
                "operator",
                format!("{} would serve no namespace; list one in `namespaces`", operator.name),
            );
        }
        for reference in &operator.namespaces {
            check_reference(&listed, "operator", reference, decoder);
        }
    }
}

/// The part of `layout` that `namespaces` lists by name.
fn only_listed(layout: &Layout) -> Layout {
    let mut listed = layout.clone();
    listed.0.retain(|_, origin| matches!(origin, Origin::Listed(_)));
    listed
}

fn check_reference(layout: &Layout, field: &str, reference: &NamespaceName, decoder: &mut Decoder) {
    if !layout.0.keys().any(|name| layout.refers(reference, name)) {
        let known = layout.0.iter().flat_map(|(name, origin)| [name.as_str(), origin.kind()]);
        let hint = words::closest(reference, known).map_or_else(
            || match reference.as_str() {
                SANDBOX => "turn `sandboxes` on".to_owned(),
                SELF_SERVICE => "add a `self_service` block".to_owned(),
                _ => "list it in `with_tenant_prefix` or `without_tenant_prefix` too".to_owned(),
            },
            |closest| format!("did you mean {closest:?}?"),
        );
        decoder
            .error_at(field, format!("\"{reference}\" is none of the tenant's namespaces; {hint}"));
    }
}
