//! What a team's file may set.

use serde_json::{Value, json};

use super::Reader;
use super::merge::{ENVIRONMENT, without_empty};
use crate::model::Tenant;
use crate::object::{elements, entries};
use crate::problem::PathStep;
use crate::schema::{Block, Declared, Decoder};
use crate::words;

/// The arguments that are a team's own to decide, with all that is in them. Every other argument,
/// and so every new one, is the platform's: a file may set it only where `only` names it.
const TEAM_ARGUMENTS: &[&str] = &[
    "name",
    "quota",
    "description",
    "access_control.owners",
    "access_control.editors",
    "access_control.viewers",
    "namespaces.with_tenant_prefix",
    "namespaces.without_tenant_prefix",
    "namespaces.quota_weights",
    "namespaces.quota_amounts",
    "namespaces.on_delete_purge_namespaces",
    "namespaces.purge_removed",
    "namespaces.purge_only_if_empty",
    "namespaces.prune_data",
    "namespaces.sandboxes",
    "namespaces.self_service.max",
    "namespaces.self_service.ttl",
    "namespaces.self_service.owners_may_delete",
    "namespaces.data",
    "namespaces.metadata.specific.namespaces",
    "environment.name",
    "environment.namespaces",
    "environment.quota",
    "environment.access_control",
    "environment.hibernation",
    "hibernation",
    "deletion_protection",
    "template",
];

/// The blocks that only group the platform's arguments. To name one allows none of those.
const GROUPS: &[&str] = &["namespaces.metadata.common", "namespaces.metadata.sandbox"];

/// The groups that have everyone who can log in, or every workload. A team may let them view.
const EVERYONE: &[&str] =
    &["system:authenticated", "system:authenticated:oauth", "system:serviceaccounts"];

/// Whoever has no credentials at all.
const STRANGERS: &[&str] = &["system:anonymous", "system:unauthenticated"];

impl Reader {
    /// The part of a tenant's valid `document` that a team's file may set, and the rest.
    pub fn split(&self, document: &Value) -> [Value; 2] {
        self.split_block(Tenant::block(), document, "")
            .map(|it| without_empty(Tenant::block(), &it))
    }

    fn split_block(&self, block: &Block, document: &Value, prefix: &str) -> [Value; 2] {
        let [mut own, mut rest] = [json!({}), json!({})];
        for field in &block.fields {
            let (dotted, value) = (format!("{prefix}{}", field.name), &document[field.name]);
            let is_allowed = self
                .why_forbidden(&dotted)
                .or_else(|| self.why_not_a_choice(&dotted, value))
                .is_none();
            let split = |inner, value| self.split_block(inner, value, &format!("{dotted}."));
            match field.schema.block().filter(|_| is_allowed) {
                Some(inner) if dotted == ENVIRONMENT => {
                    let (of_team, mut others): (Vec<_>, Vec<_>) =
                        elements(value).iter().map(|it| <(_, _)>::from(split(inner, it))).unzip();
                    for (other, whole) in others.iter_mut().zip(elements(value)) {
                        *other = without_empty(inner, other);
                        other["name"] = whole["name"].clone();
                    }
                    others.retain(|it| entries(it).count() > 1);
                    (own[field.name], rest[field.name]) = (of_team.into(), others.into());
                }
                Some(inner) if value.is_object() && !field.nullable => {
                    [own[field.name], rest[field.name]] = split(inner, value);
                }
                Some(inner)
                    if elements(value)
                        .iter()
                        .any(|it| self.first_forbidden(inner, it, &dotted).is_some()) =>
                {
                    rest[field.name] = value.clone();
                }
                _ if is_allowed => own[field.name] = value.clone(),
                _ => rest[field.name] = value.clone(),
            }
        }
        [own, rest]
    }

    /// Why a file may not give the argument `dotted` this `value`, if it may not.
    pub(super) fn why_not_a_choice(&self, dotted: &str, value: &Value) -> Option<String> {
        let texts = elements(value).iter().chain([value]).filter_map(Value::as_str);
        let mut given = texts.chain(entries(value).map(|(key, _)| key.as_str()));
        if let Some(choices) = self.options.choices.get(dotted) {
            let wrong = given.find(|it| !choices.contains(*it))?;
            let choices = if choices.is_empty() { "none".into() } else { words::list(choices) };
            return Some(format!(
                "{wrong:?} is not among the platform's choices, which are: {choices}"
            ));
        }
        let is_in = |lists: &[&str]| lists.iter().any(|it| dotted.ends_with(it));
        let is_a_member = dotted.contains("access_control.") && is_in(&[".groups", ".users"]);
        let may_write = is_in(&["owners.groups", "editors.groups"]);
        let name = given.find(|it| {
            (is_a_member && STRANGERS.contains(it)) || (may_write && EVERYONE.contains(it))
        })?;
        Some(format!(
            "{name} is everyone, and only the platform may give everyone this role; name the team's own people"
        ))
    }

    /// Why a file may not set the argument `dotted`, if it may not.
    pub(super) fn why_forbidden(&self, dotted: &str) -> Option<String> {
        let reaches = |entry: &&String| is_within(dotted, entry) || is_within(entry, dotted);
        let entries = || self.options.only.iter().flatten().filter(reaches);
        if let Some(only) = &self.options.only
            && entries().next().is_none()
        {
            let only = words::list(only);
            return Some(format!("this is not for a team's file to set, which has only {only}"));
        }
        let kept = platform_argument(dotted)?;
        if entries().any(|entry| is_within(entry, kept)) {
            return None;
        }
        Some(format!(
            "this is the platform's to set; to let a team's file set it, add {dotted:?} to `only`"
        ))
    }

    /// An argument that a file may not set, and that the default for the list of blocks at `dotted`
    /// does set. A file's list replaces the default one whole.
    fn forbidden_default(&self, block: &Block, dotted: &str) -> Option<String> {
        let default = dotted.split('.').fold(&self.options.defaults, |parent, name| &parent[name]);
        elements(default).iter().find_map(|element| self.first_forbidden(block, element, dotted))
    }

    fn first_forbidden(&self, block: &Block, value: &Value, prefix: &str) -> Option<String> {
        block.fields.iter().filter(|field| !value[field.name].is_null()).find_map(|field| {
            let dotted = format!("{prefix}.{}", field.name);
            match self.why_forbidden(&dotted) {
                Some(_) => Some(dotted),
                None => self.first_forbidden(field.schema.block()?, &value[field.name], &dotted),
            }
        })
    }

    /// Reports each argument that `value` sets and that a team file may not set.
    pub(super) fn check_allowed(
        &self,
        block: &Block,
        value: &Value,
        prefix: &str,
        decoder: &mut Decoder,
    ) {
        for field in block.fields.iter().filter(|field| value.get(field.name).is_some()) {
            let dotted = format!("{prefix}{}", field.name);
            let value = &value[field.name];
            if let Some(cause) =
                self.why_forbidden(&dotted).or_else(|| self.why_not_a_choice(&dotted, value))
            {
                decoder.error_at(field.name, cause);
            } else if field.sensitive {
                decoder.error_at(
                    field.name,
                    "plans would show it; set it in HCL, from a sensitive value",
                );
            } else if field.nullable && field.schema.is_block() && value.is_null() {
                // A bare key is ambiguous: an empty block turns a rule on, and null leaves it off.
                decoder.error_at(
                    field.name,
                    "it has nothing in it; fill it in, write {} for an empty block, or remove it",
                );
            } else if let Some(inner) = field.schema.block() {
                if value.is_array()
                    && let Some(erased) = self.forbidden_default(inner, &dotted)
                {
                    let cause = format!(
                        "it would replace the default, which sets {erased}; that is not for a team's file to change"
                    );
                    decoder.error_at(field.name, cause);
                }
                decoder.within(PathStep::Field(field.name.to_owned()), |decoder| {
                    let prefix = format!("{dotted}.");
                    match value {
                        Value::Array(elements) => {
                            for (index, element) in elements.iter().enumerate() {
                                decoder.within(PathStep::Index(index), |decoder| {
                                    self.check_allowed(inner, element, &prefix, decoder);
                                    Some(())
                                });
                            }
                        }
                        _ => self.check_allowed(inner, value, &prefix, decoder),
                    }
                    Some(())
                });
            }
        }
    }
}

/// Whether the argument `dotted` is `outer`, or is inside that block.
fn is_within(dotted: &str, outer: &str) -> bool {
    dotted.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The outermost argument of the platform's that `dotted` is, or is inside.
fn platform_argument(dotted: &str) -> Option<&str> {
    let ends = dotted.match_indices('.').map(|(end, _)| end).chain([dotted.len()]);
    ends.map(|end| &dotted[..end]).find(|outer| {
        !GROUPS.contains(outer)
            && !TEAM_ARGUMENTS.iter().any(|own| is_within(outer, own) || is_within(own, outer))
    })
}
