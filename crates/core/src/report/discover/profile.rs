//! The settings that keep one namespace as it is.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Inventory;
use crate::model::{AllowFrom, Direction, Member, Quota, Role, Spec, Subject};
use crate::object::{Kind, Object, elements};
use crate::rbac::subjects_of;
use crate::schema::Declared;
use crate::traffic::Site;
use crate::words;

pub struct Profile {
    pub members: BTreeSet<Member>,
    /// It has no name of its own yet.
    pub quota: Quota,
    pub quota_document: Value,
    /// None if it is not isolated.
    pub allow_from: Option<AllowFrom>,
}

impl Profile {
    /// The profile of the namespace `site`, whose `team` has those namespaces. Adds to `notes` what
    /// it cannot express.
    pub fn from_namespace(
        inventory: &Inventory,
        site: &Site,
        team: &[&Site],
        notes: &mut Vec<String>,
    ) -> Self {
        let inside = |kind| inventory.inside(&site.name, kind).collect::<Vec<_>>();
        let mut leave =
            |object: &Object, cause: &str| notes.push(format!("{}: {cause}", object.id));
        let bindings = inside(Kind::ROLE_BINDING);
        let members =
            bindings.into_iter().flat_map(|it| members_in(it, &site.name, &mut leave)).collect();
        let (quota, quota_document) =
            quota(&inside(Kind::RESOURCE_QUOTA), &inside(Kind::LIMIT_RANGE), &mut leave);
        // A policy for all pods would cut whatever no policy has selected so far.
        let allow_from = site.isolates_all_pods(Direction::Ingress).then(|| {
            if team.iter().all(|peer| site.admits_all_of(peer)) {
                AllowFrom::Tenant
            } else if site.admits_all_of(site) {
                AllowFrom::Namespace
            } else {
                AllowFrom::Nothing
            }
        });
        for policy in inside(Kind::NETWORK_POLICY) {
            leave(policy, "it stays in force; `tenancy status` will say if it can go");
        }
        Self { members, quota, quota_document, allow_from }
    }
}

/// The service accounts of `namespace` itself are its workloads', and no members.
fn members_in(
    binding: &Object,
    namespace: &str,
    leave: &mut impl FnMut(&Object, &str),
) -> Vec<Member> {
    let mut subjects = subjects_of(binding);
    subjects.retain(|subject| subject.service_account_namespace() != Some(namespace));
    let [kind, name] =
        ["kind", "name"].map(|it| binding["roleRef"][it].as_str().unwrap_or_default());
    let role = match (kind, name) {
        _ if subjects.is_empty() => return Vec::new(),
        _ if !elements(&binding["metadata"]["ownerReferences"]).is_empty() => {
            leave(binding, "a controller manages it");
            return Vec::new();
        }
        ("ClusterRole", "admin") => Role::Owner,
        ("ClusterRole", "edit") => Role::Editor,
        ("ClusterRole", "view") => Role::Viewer,
        _ => {
            leave(binding, &format!("it binds the {kind} {name:?}, which is no member's role"));
            return Vec::new();
        }
    };
    let is_system =
        |subject: &Subject| matches!(subject, Subject::Group(name) if name.starts_with("system:"));
    let (of_system, people): (Vec<_>, Vec<_>) = subjects.into_iter().partition(is_system);
    if !of_system.is_empty() {
        leave(binding, &format!("{} is Kubernetes' own, and no member", words::list(of_system)));
    }
    let (people, unlistable): (Vec<_>, Vec<_>) = people.into_iter().partition(|it| match it {
        Subject::User(name) | Subject::Group(name) => name.is_plain(),
        Subject::ServiceAccount(_) => true,
    });
    if !unlistable.is_empty() {
        leave(binding, &format!("no tenant can list {}", words::list(unlistable)));
    }
    people.into_iter().map(|subject| Member { role, subject }).collect()
}

/// One ResourceQuota and one LimitRange as a quota, with its document.
fn quota(
    quotas: &[&Object],
    ranges: &[&Object],
    leave: &mut impl FnMut(&Object, &str),
) -> (Quota, Value) {
    let read = |spec: &Value| {
        let mut document = Quota::block().to_document(&as_text(spec));
        document["name"] = "unnamed".into();
        Quota::read(&document).map(|quota| (quota, document))
    };
    // The provider's would be one more, and would count against such a cap.
    let caps_quotas = quotas.iter().any(|quota| {
        ["resourcequotas", "count/resourcequotas"]
            .iter()
            .any(|it| !quota["spec"]["hard"][it].is_null())
    });
    let is_scoped =
        |quota: &&Object| ["scopes", "scopeSelector"].iter().any(|it| !quota["spec"][it].is_null());
    let mut quotas = quotas.to_vec();
    quotas.sort_by_key(is_scoped);
    let mut spec = json!({});
    let mut best = read(&spec).expect("a quota needs only a name");
    let objects = quotas
        .iter()
        .map(|it| ("resourcequota", it))
        .chain(ranges.iter().map(|it| ("limitrange", it)));
    for (key, object) in objects {
        let mut extended = spec.clone();
        extended[key] = object["spec"].clone();
        match read(&extended) {
            _ if key == "resourcequota" && caps_quotas => {
                leave(object, "the namespace caps its number of quotas");
            }
            // Kubernetes takes the defaults of any one of them, so a copy would change the odds.
            _ if key == "limitrange" && ranges.len() > 1 => {
                leave(object, "the namespace has several LimitRanges");
            }
            _ if !spec[key].is_null() => leave(object, "a tenant has one quota in a namespace"),
            Ok(quota) => (spec, best) = (extended, quota),
            Err(problems) => leave(object, &problems.to_string()),
        }
    }
    best
}

/// `value` with its numbers as text, as a manifest need not have them.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(fields) => fields.iter().map(|(name, it)| (name, as_text(it))).collect(),
        _ => value.clone(),
    }
}
