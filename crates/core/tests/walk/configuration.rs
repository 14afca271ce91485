//! The configuration that the walk applies, and its random edits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rand::prelude::*;
use serde_json::{Value, json};
use tenancy_core::model::{
    IntegrationConfig, Policy, Quota, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use tenancy_core::object::elements;
use tenancy_core::object::without_nulls;
use tenancy_core::schema::Decoder;

use super::arguments::{self, Argument, Says};

const TENANTS: [&str; 5] = ["ash", "birch", "cedar", "elm", "fir"];
/// The namespaces that exist before any tenant does.
pub const LEGACY: [&str; 3] = ["ledger", "search", "mail"];

static OF_TENANT: LazyLock<Vec<Argument>> = LazyLock::new(arguments::of_tenant);
/// The arguments of connections. They get more turns, because a connection needs the right settings at both ends.
static OF_CONNECTIONS: LazyLock<Vec<Argument>> =
    LazyLock::new(|| of_tenant(&["inbound", "outbound", "network.restrict_egress"]));
/// The arguments that join levels. They get more turns, because they matter only together with a rule.
static BETWEEN_LEVELS: LazyLock<Vec<Argument>> =
    LazyLock::new(|| of_tenant(&["workspace", "exception", "image_registries"]));
static OF_WORKSPACE: LazyLock<Vec<Argument>> = LazyLock::new(arguments::of_workspace);
static OF_QUOTA: LazyLock<Vec<Argument>> = LazyLock::new(arguments::of_quota);
static OF_CONFIG: LazyLock<Vec<Argument>> = LazyLock::new(arguments::of_config);
static OF_TEMPLATE: LazyLock<Vec<Argument>> = LazyLock::new(arguments::of_template);

fn of_tenant(paths: &[&str]) -> Vec<Argument> {
    arguments::of_tenant().into_iter().filter(|it| paths.contains(&it.path.as_str())).collect()
}

/// A resource's type and label.
pub type Address = (&'static str, String);

/// The arguments of each resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration(pub BTreeMap<Address, Value>);

#[derive(Clone, Debug)]
pub struct Edit {
    /// The tenant whose own argument it is. Any other edit may reach every tenant.
    pub tenant: Option<String>,
    pub says: Says,
    pub text: String,
}

impl Default for Configuration {
    fn default() -> Self {
        let mut resources = BTreeMap::new();
        for (name, scope) in [("each", "namespace"), ("split", "tenant"), ("pooled", "pool")] {
            let quota = json!({ "name": name, "scope": scope, "hard": { "pods": "40" } });
            resources.insert((Quota::TYPE_NAME, name.into()), quota);
        }
        for name in ["base", "extra"] {
            let note =
                json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } });
            let template = json!({
                "name": name,
                "manifests": [note.to_string()],
                "parameter": [{ "name": "NOTE" }],
            });
            resources.insert((Template::TYPE_NAME, name.into()), template);
        }
        resources.insert((IntegrationConfig::TYPE_NAME, "this".into()), json!({}));
        let north = json!({ "name": "north", "image_registries": { "allowed": ["ghcr.io"] } });
        for workspace in [north, json!({ "name": "south", "default_quota": "each" })] {
            resources.insert((Workspace::TYPE_NAME, name_of(&workspace)), workspace);
        }
        let quotas = ["each", "split", "pooled"].into_iter().cycle();
        let workspaces = [None, Some("south"), Some("north"), Some("north"), Some("south")];
        for ((name, quota), workspace) in TENANTS.into_iter().zip(quotas).zip(workspaces) {
            let environment = |it| json!({ "name": it, "namespaces": [format!("{name}-{it}")] });
            let tenant = json!({
                "name": name,
                "quota": quota,
                "workspace": workspace,
                "access_control": {
                    "owners": { "users": [format!("{name}-lead")] },
                    "editors": { "users": ["bob"] },
                },
                "namespaces": { "with_tenant_prefix": ["dev", "prod", "tools"] },
                "environment": [environment("dev"), environment("prod")],
            });
            resources.insert((Tenant::TYPE_NAME, name.into()), without_nulls(&tenant));
        }
        Self(resources)
    }
}

impl Configuration {
    pub fn of_type(&self, name: &str) -> impl Iterator<Item = (&Address, &Value)> {
        self.0.iter().filter(move |((type_name, _), _)| *type_name == name)
    }

    /// Makes one valid change.
    pub fn edit(&mut self, random: &mut StdRng) -> Edit {
        loop {
            let mut next = self.clone();
            let Some(edit) = next.try_edit(random) else { continue };
            let mut changed = next.0.iter().filter(|(address, it)| self.0.get(address) != Some(it));
            if next != *self
                && changed.all(|((type_name, _), it)| is_valid(type_name, it))
                && next.has_usable_quotas()
            {
                *self = next;
                return edit;
            }
        }
    }

    /// Whether each tenant has a quota at some level, and no quota has scopes while there is a budget. Else
    /// every later change of that tenant would be refused.
    fn has_usable_quotas(&self) -> bool {
        let any_has =
            |type_name, key: &str| self.of_type(type_name).any(|(_, it)| !it[key].is_null());
        let has_a_quota = |tenant: &Value| {
            let mut workspaces = self.of_type(Workspace::TYPE_NAME).map(|(_, it)| it);
            !tenant["quota"].is_null()
                || any_has(IntegrationConfig::TYPE_NAME, "default_quota")
                || workspaces
                    .any(|it| it["name"] == tenant["workspace"] && !it["default_quota"].is_null())
        };
        let has_scopes =
            ["scopes", "scope_selector"].iter().any(|it| any_has(Quota::TYPE_NAME, it));
        self.of_type(Tenant::TYPE_NAME).all(|(_, it)| has_a_quota(it))
            && !(has_scopes && any_has(Workspace::TYPE_NAME, "budget"))
    }

    fn try_edit(&mut self, random: &mut StdRng) -> Option<Edit> {
        let tenant = self.any(Tenant::TYPE_NAME, random);
        let plainly = |text| Edit { tenant: None, says: Says::Nothing, text };
        match random.random_range(0..100) {
            0..32 => self.set(&tenant, &OF_TENANT, random),
            32..39 => self.set(&tenant, &BETWEEN_LEVELS, random),
            39..45 => self.set(&self.any(Workspace::TYPE_NAME, random), &OF_WORKSPACE, random),
            45..50 => self.set(&tenant, &OF_CONNECTIONS, random),
            50..58 => self.set(&self.any(Quota::TYPE_NAME, random), &OF_QUOTA, random),
            58..66 => {
                let config = self.any(IntegrationConfig::TYPE_NAME, random);
                self.set(&config, &OF_CONFIG, random)
            }
            66..69 => self.set(&self.any(Template::TYPE_NAME, random), &OF_TEMPLATE, random),
            69..71 => Some(self.replace::<TemplateInstance>(&arguments::instances(), random)),
            71..75 => Some(self.replace::<Policy>(&arguments::policies(), random)),
            75..82 => self.change_environment(&tenant, random).map(plainly),
            _ if self.hands_over() => None,
            82..85 => self.release_to_another(&tenant, random).map(plainly),
            85..88 => self.split(&tenant, random).map(plainly),
            88..90 => self.merge(&tenant, random).map(plainly),
            90..93 => self.take(&tenant, random).map(plainly),
            93..95 => self.let_go(&tenant, random).map(|it| plainly(format!("{it} leaves"))),
            95..97 => self.replace_tenant(&tenant, random).map(plainly),
            _ => Some(plainly(self.rename(&tenant, random))),
        }
    }

    pub(super) fn any(&self, type_name: &str, random: &mut StdRng) -> Address {
        self.of_type(type_name).choose(random).unwrap().0.clone()
    }

    pub(super) fn document(&mut self, address: &Address) -> &mut Value {
        self.0.get_mut(address).unwrap()
    }

    /// Gives one of the `arguments` of a resource one of its values.
    fn set(&mut self, address: &Address, all: &[Argument], random: &mut StdRng) -> Option<Edit> {
        let Argument { path, says, values } = all.choose(random)?;
        let peer = self.0[&self.any(Tenant::TYPE_NAME, random)]["name"].to_string();
        let document = self.document(address);
        let own = listed(document).into_iter().choose(random).unwrap_or_default();
        let value = elements(values).choose(random)?.to_string();
        let value =
            value.replace("OWN", &own).replace("LABEL", &address.1).replace("\"PEER\"", &peer);
        let environment = random.random_range(0..2);
        let tenant = (address.0 == Tenant::TYPE_NAME).then(|| name_of(document));
        *path.split('.').fold(&mut *document, |parent, key| match key {
            "ANY" => &mut parent[environment],
            key => &mut parent[key],
        }) = value.parse().unwrap();
        *document = without_nulls(document);
        let path = path.replace("ANY", &environment.to_string());
        Some(Edit { tenant, says: *says, text: format!("{}.{path} = {value}", address.1) })
    }

    /// Creates, changes or destroys the one resource of a type.
    fn replace<S: Spec>(&mut self, documents: &[Value], random: &mut StdRng) -> Edit {
        let address = (S::TYPE_NAME, "this".to_owned());
        let document = documents.choose(random).filter(|_| random.random_bool(0.75));
        match document {
            Some(document) => self.0.insert(address, document.clone()),
            None => self.0.remove(&address),
        };
        let says = if S::KIND == Policy::KIND { Says::Protection } else { Says::Objects };
        Edit { tenant: None, says, text: format!("{} = {}", S::TYPE_NAME, json!(document)) }
    }

    /// Puts a namespace into another environment or into none, or renames an environment.
    fn change_environment(&mut self, tenant: &Address, random: &mut StdRng) -> Option<String> {
        let tenant = self.document(tenant);
        if random.random_bool(0.15) {
            let name = *["prod", "live"].choose(random)?;
            tenant["environment"][1]["name"] = name.into();
            return Some(format!("{} calls production {name}", name_of(tenant)));
        }
        let name = listed(tenant).into_iter().choose(random)?;
        forget(&mut tenant["environment"], &name);
        let Some(environment) = tenant["environment"].get_mut(random.random_range(0..3)) else {
            return Some(format!("{name} is in no environment"));
        };
        push(&mut environment["namespaces"], &name);
        Some(format!("{name} is in {}", name_of(environment)))
    }
}

pub fn name_of(document: &Value) -> String {
    document["name"].as_str().unwrap().to_owned()
}

/// What the names of a tenant's `with_tenant_prefix` start with.
pub(super) fn prefix_of(document: &Value) -> String {
    document["namespaces"]["prefix"].as_str().map_or_else(|| name_of(document), String::from)
}

/// The full names of the namespaces that a tenant's `document` lists, and does not hand over.
pub fn listed(document: &Value) -> BTreeSet<String> {
    let names =
        |list: &str| elements(&document["namespaces"][list]).iter().filter_map(Value::as_str);
    let prefixed = names("with_tenant_prefix").map(|it| format!("{}-{it}", prefix_of(document)));
    let all = prefixed.chain(names("without_tenant_prefix").map(String::from));
    all.filter(|it| document["namespaces"]["hand_over"][it].is_null()).collect()
}

pub(super) fn push(list: &mut Value, name: &str) {
    *list = elements(list).iter().cloned().chain([name.into()]).collect();
}

/// Takes `name` out of every list and map in `value`.
pub(super) fn forget(value: &mut Value, name: &str) {
    match value {
        Value::Array(elements) => {
            elements.retain(|it| it != name);
            for element in elements {
                forget(element, name);
            }
        }
        Value::Object(entries) => {
            entries.remove(name);
            entries.values_mut().for_each(|it| forget(it, name));
        }
        _ => {}
    }
}

/// Whether `validate` passes `document`.
fn is_valid(type_name: &str, document: &Value) -> bool {
    fn passes<S: Spec>(type_name: &str, document: &Value) -> bool {
        let mut decoder = Decoder::default();
        type_name == S::TYPE_NAME
            && S::check(document, &mut decoder).is_some()
            && !decoder.into_problems().iter().any(tenancy_core::problem::Problem::is_error)
    }
    passes::<Tenant>(type_name, document)
        || passes::<Quota>(type_name, document)
        || passes::<IntegrationConfig>(type_name, document)
        || passes::<Template>(type_name, document)
        || passes::<TemplateInstance>(type_name, document)
        || passes::<Policy>(type_name, document)
        || passes::<Workspace>(type_name, document)
}
