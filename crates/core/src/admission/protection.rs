//! The protection policy's verdict on what a member creates. Like the policy, it reads all that it
//! needs from the namespace.

use serde_json::Value;

use super::PROTECTION;
use crate::boundary::Allowance;
use crate::install::protection_texts::{self as texts, Direction};
use crate::keys;
use crate::kinds::ManagedKind;
use crate::model::AllowFrom;
use crate::object::{Kind, Object, elements, group_of};
use crate::pattern::Pattern;
use crate::policy::Verdict;
use crate::problem::{Path, Step};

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
                    at("subjects").join(Step::Index(index)),
                    &message,
                    "remove it, or have it made a member",
                );
            }
        }
    }
    for direction in Direction::BOTH
        .iter()
        .filter(|it| *kind == Kind::NETWORK_POLICY && !it.allowance.is_noted_on(namespace))
    {
        for (index, rule) in elements(&object["spec"][direction.rules]).iter().enumerate() {
            let peers = elements(&rule[direction.peers]);
            if peers.is_empty() || !peers.iter().all(|peer| marks.admits(direction, peer)) {
                let field = at("spec").fields(direction.rules).join(Step::Index(index));
                refuse(
                    field,
                    &marks.refusal(direction),
                    "name the peers of this rule, or turn the chart's NetworkPolicy off",
                );
            }
        }
    }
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

    fn allow_from(&self, direction: &Direction) -> Option<AllowFrom> {
        self.namespace.annotation(keys::ALLOW_FROM).filter(|_| direction.is_ingress)?.parse().ok()
    }

    fn admits(&self, direction: &Direction, peer: &Value) -> bool {
        let is_listed =
            |sort, name: &str| self.lists(direction.listed, ',', &format!("{sort}:{name}"));
        if !peer["ipBlock"].is_null() {
            return is_listed("cidr", text(&peer["ipBlock"]["cidr"]));
        }
        let selector = &peer["namespaceSelector"];
        let allow_from = self.allow_from(direction);
        let any_platform = Allowance::PlatformPeers.is_noted_on(self.namespace);
        let of_its_environment = || {
            requires(selector, keys::TENANT, |it| it == self.tenant)
                && match self.namespace.label(keys::ENVIRONMENT) {
                    Some(name) => requires(selector, keys::ENVIRONMENT, |it| it == name),
                    None => rules_out(selector, keys::ENVIRONMENT),
                }
        };
        let own = if allow_from.is_none() { keys::NAMESPACES } else { keys::INGRESS_NAMESPACES };
        selector.is_null()
            || requires(selector, keys::TENANT, |it| {
                (it == self.tenant && allow_from.is_none()) || is_listed("tenant", it)
            })
            || (allow_from == Some(AllowFrom::Environment) && of_its_environment())
            || requires(selector, keys::NAMESPACE_NAME, |it| {
                self.names(own, it)
                    || is_listed("namespace", it)
                    || (any_platform && self.is_reserved(it))
            })
            || (any_platform && rules_out(selector, keys::TENANT))
    }

    fn is_reserved(&self, name: &str) -> bool {
        let patterns = self.namespace.annotation(keys::PRIVILEGED_NAMESPACES).unwrap_or_default();
        name == "default"
            || ["kube-", "openshift"].iter().any(|prefix| name.starts_with(prefix))
            || patterns.lines().any(|it| it.parse::<Pattern>().is_ok_and(|it| it.matches(name)))
    }

    fn refusal(&self, direction: &Direction) -> String {
        let platform =
            Allowance::PlatformPeers.is_noted_on(self.namespace).then(texts::platform_advice);
        let listed = self.namespace.annotation(direction.listed).map(|_| direction.listed_advice());
        [direction.opens_beyond(self.allow_from(direction))]
            .into_iter()
            .chain(platform)
            .chain(listed)
            .collect()
    }
}

/// Whether `selector` picks only namespaces whose label `key` has a value that `is_admitted`.
fn requires(selector: &Value, key: &str, is_admitted: impl Fn(&str) -> bool) -> bool {
    selector["matchLabels"][key].as_str().is_some_and(&is_admitted)
        || conditions(selector, key, "In")
            .any(|it| elements(&it["values"]).iter().map(text).all(&is_admitted))
}

fn rules_out(selector: &Value, key: &str) -> bool {
    conditions(selector, key, "DoesNotExist").next().is_some()
}

fn conditions<'a>(
    selector: &'a Value,
    key: &'a str,
    operator: &'a str,
) -> impl Iterator<Item = &'a Value> {
    elements(&selector["matchExpressions"])
        .iter()
        .filter(move |it| it["key"] == key && it["operator"] == operator)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
