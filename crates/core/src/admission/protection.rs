//! The protection policy's verdict on what a member creates. Like the policy, it reads all that it
//! needs from the namespace.

use serde_json::Value;

use super::PROTECTION;
use crate::boundary::Allowance;
use crate::install::protection_texts as texts;
use crate::k8s::Selection;
use crate::keys;
use crate::kinds::ManagedKind;
use crate::model::{AllowFrom, Direction};
use crate::object::{Kind, Object, elements, group_of};
use crate::pattern::Pattern;
use crate::policy::Verdict;
use crate::problem::{Path, PathStep};
use crate::traffic::NetworkGrant;

pub fn judge(namespace: &Object, object: &Value, verdict: &mut Verdict) {
    let Some(tenant) = namespace.label(keys::TENANT) else { return };
    let mut refuse = |field: Path, message: &str, remedy: &str| {
        verdict.refuse(PROTECTION, field, format!("tenant {tenant}: {message}"), remedy);
    };
    let at = |fields| Path::default().fields(fields);
    if namespace.label(keys::CORDONED).is_some() {
        refuse(at("kind"), texts::CORDONED, "wait until the cordon is lifted");
    }
    let group = object["apiVersion"].as_str().map(group_of);
    let Some(ManagedKind { kind, .. }) = ManagedKind::namespaced()
        .find(|it| object["kind"] == *it.kind.name && group == Some(it.kind.group()))
    else {
        return;
    };
    let name = text(&object["metadata"]["name"]);
    if keys::is_own_name(name) || name.starts_with("tenancy:") {
        let message = format!("{} {name}{}", kind.name, texts::OWN_NAME);
        return refuse(at("metadata.name"), &message, "give it another name");
    }
    let marks = Marks { namespace, tenant };
    if *kind == Kind::ROLE_BINDING && !Allowance::Outsiders.is_noted_on(namespace) {
        let has_own_members = namespace.annotation(keys::ACCOUNT_NAMESPACES).is_some();
        let outside =
            if has_own_members { texts::OUTSIDE_ENVIRONMENT } else { texts::OUTSIDE_TENANT };
        for (index, subject) in elements(&object["subjects"]).iter().enumerate() {
            if !marks.is_inside(subject) {
                let message =
                    format!("{} {}{outside}", text(&subject["kind"]), text(&subject["name"]));
                refuse(
                    at("subjects").join(PathStep::Index(index)),
                    &message,
                    "remove it, or have it made a member",
                );
            }
        }
    }
    for direction in Direction::BOTH.into_iter().filter(|_| *kind == Kind::NETWORK_POLICY) {
        let spec = &object["spec"];
        for (index, rule) in elements(&spec[direction.rules()]).iter().enumerate() {
            let peers = elements(&rule[direction.peers()]);
            let is_within = !peers.is_empty()
                && peers.iter().all(|peer| may_name(namespace, direction, spec, rule, peer));
            if !is_within && !Allowance::for_any(direction).is_noted_on(namespace) {
                let field = at("spec").fields(direction.rules()).join(PathStep::Index(index));
                refuse(
                    field,
                    &marks.refusal(direction),
                    "name the peers of this rule, or turn the chart's NetworkPolicy off",
                );
            }
        }
    }
}

/// Whether a member of `namespace` may have this `peer` in this `rule` of a NetworkPolicy's `spec`.
pub fn may_name(
    namespace: &Object,
    direction: Direction,
    spec: &Value,
    rule: &Value,
    peer: &Value,
) -> bool {
    let marks = Marks { namespace, tenant: namespace.label(keys::TENANT).unwrap_or_default() };
    let covers = |it: &NetworkGrant| it.direction == direction && it.covers(spec, rule, peer);
    Allowance::for_any(direction).is_noted_on(namespace)
        || marks.admits(direction, peer)
        || NetworkGrant::noted_on(namespace).iter().any(covers)
}

/// Whether no tenant can have a namespace of this `name`, by what `namespace` notes.
pub fn is_reserved_in(namespace: &Object, name: &str) -> bool {
    let patterns = namespace.annotation(keys::PRIVILEGED_NAMESPACES).unwrap_or_default();
    name == "default"
        || ["kube-", "openshift"].iter().any(|prefix| name.starts_with(prefix))
        || patterns.lines().any(|it| it.parse::<Pattern>().is_ok_and(|it| it.matches(name)))
}

/// What a tenant's namespace notes of its boundary.
struct Marks<'a> {
    namespace: &'a Object,
    tenant: &'a str,
}

impl Marks<'_> {
    fn lists(&self, key: &str, separator: char, entry: &str) -> bool {
        self.namespace
            .annotation(key)
            .is_some_and(|list| list.split(separator).any(|it| it == entry))
    }

    /// Whether `name` is this namespace, or is among those of the annotation `key`.
    fn names(&self, key: &str, name: &str) -> bool {
        name == self.namespace.id.name || (!name.is_empty() && self.lists(key, ',', name))
    }

    fn is_inside(&self, subject: &Value) -> bool {
        let accounts = match self.namespace.annotation(keys::ACCOUNT_NAMESPACES) {
            Some(_) => keys::ACCOUNT_NAMESPACES,
            None => keys::NAMESPACES,
        };
        let (kind, name) = (text(&subject["kind"]), text(&subject["name"]));
        let (home, name) = match kind {
            "ServiceAccount" => {
                let home = subject["namespace"].as_str().filter(|it| !it.is_empty());
                let home = home.unwrap_or(&self.namespace.id.name);
                (Some(home), format!("{home}/{name}"))
            }
            "Group" => (name.strip_prefix("system:serviceaccounts:"), name.to_owned()),
            _ => {
                let account = name.strip_prefix("system:serviceaccount:");
                (account.and_then(|it| it.split_once(':')).map(|(home, _)| home), name.to_owned())
            }
        };
        home.is_some_and(|home| self.names(accounts, home))
            || [keys::MEMBERS, keys::ALLOWED_SUBJECTS]
                .iter()
                .any(|key| self.lists(key, '\n', &format!("{kind} {name}")))
    }

    fn allow_from(&self, direction: Direction) -> Option<AllowFrom> {
        let noted = self.namespace.annotation(keys::ALLOW_FROM);
        noted.filter(|_| direction == Direction::Ingress)?.parse().ok()
    }

    fn admits(&self, direction: Direction, peer: &Value) -> bool {
        let listed = NetworkGrant::annotation_of_listed(direction);
        let is_listed = |sort, name: &str| self.lists(listed, ',', &format!("{sort}:{name}"));
        if !peer["ipBlock"].is_null() {
            return is_listed("cidr", text(&peer["ipBlock"]["cidr"]));
        }
        let selection = Selection::of_namespaces(peer);
        let allow_from = self.allow_from(direction);
        let any_platform = Allowance::has_any_platform(self.namespace, direction);
        let of_its_environment = || {
            selection.requires(keys::TENANT, |it| it == self.tenant)
                && match self.namespace.label(keys::ENVIRONMENT) {
                    Some(name) => selection.requires(keys::ENVIRONMENT, |it| it == name),
                    None => selection.rules_out(keys::ENVIRONMENT),
                }
        };
        let own = if allow_from.is_none() { keys::NAMESPACES } else { keys::INGRESS_NAMESPACES };
        selection.0.is_null()
            || selection.requires(keys::TENANT, |it| {
                (it == self.tenant && allow_from.is_none()) || is_listed("tenant", it)
            })
            || selection.previous_names().any(|it| is_listed("tenant", it))
            || (allow_from == Some(AllowFrom::Environment) && of_its_environment())
            || selection.requires(keys::NAMESPACE_NAME, |it| {
                self.names(own, it)
                    || is_listed("namespace", it)
                    || (any_platform && is_reserved_in(self.namespace, it))
            })
            || (any_platform && selection.rules_out(keys::TENANT))
    }

    fn refusal(&self, direction: Direction) -> String {
        let is_noted = |key| self.namespace.annotation(key).is_some();
        let parts = [
            (true, texts::opens_beyond(direction, self.allow_from(direction))),
            (Allowance::has_any_platform(self.namespace, direction), texts::platform_advice()),
            (
                is_noted(NetworkGrant::annotation_of_listed(direction)),
                texts::listed_advice(direction),
            ),
            (is_noted(NetworkGrant::annotation(direction)), texts::GRANTED_ADVICE.to_owned()),
        ];
        parts.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
