//! A tenant's AppProject in Argo CD.
//!
//! It is written as the objects of templates are, because its kind is not Kubernetes' own. It also
//! gives access, so it is cut down and deleted as early as a RoleBinding. It has no finalizer and
//! owns nothing, so its deletion takes no Application and no workload with it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::keys;
use crate::model::layout::Origin;
use crate::model::{Member, Role, Subject};
use crate::object::{Kind, Object, ObjectId, elements};
use crate::record::HeldNamespaces;
use crate::resolve::{ArgoCdSettings, NamespaceSettings, ResolvedTenant};
use crate::template::TemplatedObject;
use crate::warning::Warning;
use crate::words;

/// Its label `tenancy.tf/template`. No template's name has a dot.
const LABEL: &str = "tenancy.argocd";
/// The cluster that Argo CD runs in.
const SERVER: &str = "https://kubernetes.default.svc";
/// Argo CD's ConfigMap.
pub const SETTINGS: &str = "argocd-cm";
const IMPERSONATION: &str = "application.sync.impersonation.enabled";
const GUARDED_REVISIONS: &str = "application.sync.requireOverridePrivilegeForRevisionSync";

/// The project of `tenant` for the namespaces that are `held`, if it is to have one.
pub fn project(tenant: &ResolvedTenant<'_>, held: &HeldNamespaces) -> Option<TemplatedObject> {
    let argocd = tenant.argocd.as_ref()?;
    let namespaces = destinations(tenant, held);
    // Each is spelt out: `pay-*` would also match the namespaces of a tenant `pay-eu`.
    let destination =
        |it: &&NamespaceSettings<'_>| json!({ "server": SERVER, "namespace": it.name });
    // For a destination that no entry matches, Argo CD runs an Application's hooks as itself.
    let account = argocd.deployer.replace('/', ":");
    let accounts = json!([{ "server": "*", "namespace": "*", "defaultServiceAccount": account }]);
    let members = lowest_roles(&namespaces);
    let mut spec = json!({
        "description": format!("Tenant {}", tenant.name),
        "sourceRepos": argocd.source_repos,
        "destinations": namespaces.iter().map(destination).collect::<Value>(),
        "destinationServiceAccounts": accounts,
        "roles": Role::ALL.iter().map(|it| role(&tenant.name, *it, &members, argocd.settings)).collect::<Value>(),
    });
    let sources: Vec<_> =
        argocd.source_namespaces.iter().filter(|it| held.contains_key(*it)).collect();
    if !sources.is_empty() {
        spec["sourceNamespaces"] = json!(sources);
    }
    if !argocd.settings.impersonates {
        spec["sourceRepos"] = json!([]);
        spec["destinations"] = json!([]);
    }
    let cordoned = namespaces.iter().filter(|it| it.metadata.labels.contains_key(keys::CORDONED));
    let cordoned: Vec<_> = cordoned.map(|it| &it.name).collect();
    if !cordoned.is_empty() {
        spec["syncWindows"] = json!([{ "kind": "deny", "schedule": "* * * * *", "duration": "1h", "namespaces": cordoned }]);
    }
    let id = Kind::APP_PROJECT.within(argocd.namespace, &tenant.name);
    Some(TemplatedObject::built_in(
        Object::from_json(id, json!({ "spec": spec })),
        &tenant.name,
        LABEL,
    ))
}

/// A sandbox is one person's, and nobody has access to an expired preview.
fn destinations<'a>(
    tenant: &'a ResolvedTenant<'_>,
    held: &HeldNamespaces,
) -> Vec<&'a NamespaceSettings<'a>> {
    let is_shared = |it: &&NamespaceSettings<'_>| {
        held.get(&it.name).is_some_and(|held| !held.expired)
            && !matches!(it.origin, Origin::Sandbox { .. })
    };
    tenant.namespaces.values().filter(is_shared).collect()
}

/// The role that each subject has at least, in all of `namespaces`. Argo CD cannot grant a right for
/// only some of a project's destinations, and must give nobody more than Kubernetes does.
fn lowest_roles<'a>(namespaces: &[&'a NamespaceSettings<'a>]) -> BTreeMap<&'a Subject, Role> {
    let mut roles = namespaces.iter().map(|namespace| {
        // Members are in order from the highest role down, and the last entry for a subject stays.
        let members = namespace.boundary.members.iter().rev();
        members.map(|Member { role, subject }| (subject, *role)).collect::<BTreeMap<_, _>>()
    });
    let first = roles.next().unwrap_or_default();
    roles.fold(first, |so_far, here| {
        let lower = |(subject, role): (_, Role)| Some((subject, role.max(*here.get(subject)?)));
        so_far.into_iter().filter_map(lower).collect()
    })
}

fn role(
    tenant: &str,
    role: Role,
    members: &BTreeMap<&Subject, Role>,
    settings: ArgoCdSettings,
) -> Value {
    // No `*` and no actions: with those, Argo CD's own server edits single resources.
    let verbs: &[&str] = match role {
        Role::Owner if settings.impersonates => &["get", "sync", "create", "update", "delete"],
        Role::Editor if settings.impersonates && settings.guards_revisions => &["get", "sync"],
        _ => &["get"],
    };
    let policy =
        |resource, verb| format!("p, proj:{tenant}:{role}, {resource}, {verb}, {tenant}/*, allow");
    let policies =
        verbs.iter().map(|verb| policy("applications", *verb)).chain([policy("logs", "get")]);
    let subjects = members.iter().filter(|(_, it)| **it == role);
    let groups: BTreeSet<_> = subjects.filter_map(|(subject, _)| as_group(subject)).collect();
    json!({ "name": role, "policies": policies.collect::<Value>(), "groups": groups })
}

/// How a role lists `subject`. Argo CD pastes that into a line of CSV, and matches it against a
/// login's groups and its subject. A name that it could read as anything else is left out.
fn as_group(subject: &Subject) -> Option<String> {
    let (Subject::User(name) | Subject::Group(name)) = subject else { return None };
    let is_plain = !name.contains(|c: char| c == '"' || c.is_control())
        && name.trim() == name.as_str()
        && !["role:", "proj:"].iter().any(|prefix| name.starts_with(prefix));
    is_plain.then(|| if name.contains(',') { format!("\"{name}\"") } else { name.to_string() })
}

/// What a plan says of the members who get less in Argo CD than the tenant gives them.
pub fn lesser_roles(tenant: &ResolvedTenant<'_>, held: &HeldNamespaces) -> Option<Warning> {
    tenant.argocd.as_ref()?;
    let namespaces = destinations(tenant, held);
    let roles = lowest_roles(&namespaces);
    let people =
        tenant.members.iter().filter(|it| !matches!(it.subject, Subject::ServiceAccount(_)));
    let lacking: BTreeSet<_> = people
        .map(|it| &it.subject)
        .filter(|subject| !roles.contains_key(subject) || as_group(subject).is_none())
        .collect();
    (!lacking.is_empty() && !namespaces.is_empty()).then(|| {
        let detail = format!(
            "{}. A member needs a role in every environment, because a role in Argo CD holds for \
             all of the project's namespaces, and a name with no quotation mark that starts with \
             neither `role:` nor `proj:`.",
            words::list(lacking)
        );
        Warning::new(format!("Tenant {}: some members get no role in Argo CD", tenant.name), detail)
    })
}

/// Where the record of `tenant` says that its project may be.
pub fn recorded<'a>(
    tenant: &'a str,
    inventory: &'a BTreeSet<ObjectId>,
) -> impl Iterator<Item = &'a ObjectId> {
    inventory.iter().filter(move |id| id.kind.is_same_as(&Kind::APP_PROJECT) && id.name == tenant)
}

/// Warns that the Applications of `tenant` lose their project as it is renamed from its `old` name.
pub fn renamed(tenant: &ResolvedTenant<'_>, old: &str) -> Option<Warning> {
    let new = &tenant.name;
    tenant.argocd.as_ref()?;
    let detail = format!(
        "The AppProject {old} is replaced by {new}. Applications stop syncing until their \
         `spec.project` is {new}. What they have deployed keeps running."
    );
    Some(Warning::new(format!("Tenant {new}: its project in Argo CD is renamed"), detail))
}

/// Whether `object` is the project that the provider has made for `tenant`, and not a template's.
pub fn is_project_of(object: &Object, tenant: &str) -> bool {
    object.label(keys::TEMPLATE) == Some(LABEL) && object.label(keys::TENANT) == Some(tenant)
}

/// The `live` project without the members, destinations and repositories that the `desired` one
/// lacks, or `None` if it has no such.
pub fn cut_down(live: &Object, desired: &Object) -> Option<Object> {
    let keep_common = |list: Option<&mut Value>, wanted: &Value| {
        if let Some(Value::Array(entries)) = list {
            entries.retain(|entry| elements(wanted).contains(entry));
        }
    };
    let wanted = &desired["spec"];
    let mut spec = live["spec"].clone();
    for list in ["destinations", "sourceNamespaces", "sourceRepos"] {
        keep_common(spec.get_mut(list), &wanted[list]);
    }
    for role in spec.get_mut("roles").and_then(Value::as_array_mut).into_iter().flatten() {
        let same = elements(&wanted["roles"]).iter().find(|it| it["name"] == role["name"]);
        keep_common(role.get_mut("groups"), same.map_or(&Value::Null, |it| &it["groups"]));
    }
    with_spec(live, spec)
}

/// `None` if that changes nothing.
fn with_spec(live: &Object, spec: Value) -> Option<Object> {
    (spec != live["spec"]).then(|| {
        let mut changed = live.clone();
        changed.set(&["spec"], spec);
        changed
    })
}

/// Whether `id` is the ConfigMap with the settings of Argo CD.
pub fn is_settings(id: &ObjectId) -> bool {
    id.kind == Kind::CONFIG_MAP && id.name == SETTINGS
}

/// What Argo CD's ConfigMap [`SETTINGS`] has turned on, if there is one.
pub fn settings_in(config_map: Option<&Object>) -> ArgoCdSettings {
    let is_on = |key| config_map.is_some_and(|it| it["data"][key] == "true");
    ArgoCdSettings {
        impersonates: is_on(IMPERSONATION),
        guards_revisions: is_on(GUARDED_REVISIONS),
    }
}

/// What a plan says if the `settings` of Argo CD in `namespace` keep a project from allowing all that it could. It names
/// no tenant, so that a plan shows it once.
pub fn held_back(namespace: &str, settings: ArgoCdSettings) -> Option<Warning> {
    let set = |key| format!("Set `{key}: \"true\"` in the ConfigMap {namespace}/{SETTINGS}");
    if !settings.impersonates {
        let detail = format!(
            "Argo CD would deploy a team's repository with its own rights, which are usually \
             cluster-admin's. {}. That needs Argo CD 3.3 or later, and `destinationServiceAccounts` in \
             all other AppProjects too.",
            set(IMPERSONATION)
        );
        return Some(Warning::new("The tenants' AppProjects let nothing sync", detail));
    }
    let detail = format!(
        "Argo CD would let them sync any branch, unreviewed and with an owner's rights. {}.",
        set(GUARDED_REVISIONS)
    );
    (!settings.guards_revisions).then(|| Warning::new("Editors cannot sync in Argo CD", detail))
}
