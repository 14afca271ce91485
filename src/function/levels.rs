//! The options `config`, `workspaces` and `tenants` of `provider::tenancy::evaluate`.

use serde_json::Value as Json;
use tenancy_core::guardrail::Reservations;
use tenancy_core::model::{Spec, Tenant, Workspace};
use tenancy_core::problem::Problems;
use tenancy_core::resolve::{Inherited, InheritedDocuments, TenantRules};
use tenancy_core::words;
use tenancy_plugin::{Diagnostic, Value};

use crate::document::plain_json;
use crate::resource::Spread;

/// What a tenant inherits.
pub struct Above {
    pub documents: InheritedDocuments,
    /// The levels as far as rules follow from them.
    pub inherited: Inherited,
    /// Whether all is known that the labels and annotations of namespaces follow from.
    pub tells_namespaces: bool,
}

impl Above {
    /// What `tenant` inherits by the `options`, or `None` while its rules are unknown. A data source
    /// brings along the levels that the options lack.
    pub fn read(tenant: &Value, options: &Value) -> Result<Option<Self>, String> {
        let Some(workspaces) = list(options, "workspaces", Workspace::TYPE_NAME)? else {
            return Ok(None);
        };
        let name = tenant.get("workspace").as_str();
        let is_named = |it: &&Value| name.is_some() && it.get("name").as_str() == name;
        let workspace = workspaces.iter().find(is_named).unwrap_or(&Value::Null);
        let (config, attribute) =
            (options.get("config"), tenant.get(InheritedDocuments::ATTRIBUTE));
        let rules = InheritedDocuments::rule_arguments();
        if !attribute.is_known()
            || !workspaces.iter().chain([config]).all(|it| has_known(it, &rules))
        {
            return Ok(None);
        }
        let given =
            InheritedDocuments { config: plain_json(config), workspace: plain_json(workspace) };
        let documents = given.or_attribute(attribute.as_str()).map_err(|it| it.to_string())?;
        let arguments = InheritedDocuments::namespace_arguments();
        Ok(Some(Self {
            inherited: documents.read_rules().map_err(|it| it.to_string())?,
            documents,
            tells_namespaces: [config, workspace].iter().all(|it| has_known(it, &arguments)),
        }))
    }
}

/// `tenant` with the arguments that are in its `spec`.
pub fn spread(tenant: &Value) -> Result<Value, String> {
    let spread = match tenant {
        Value::Dynamic(_, value) => Spread::new(value),
        value => Spread::new(value),
    };
    let describe = |it: &Diagnostic| format!("{}: {}", it.summary, it.detail);
    spread.check().map_err(|it| words::join(it.0.iter().map(describe), "\n"))?;
    Ok(spread.value)
}

/// Whether all is known that the rules of `tenant` follow from.
pub fn has_known_rules(tenant: &Value, inherited: &Inherited) -> bool {
    let with_namespaces =
        TenantRules::need_namespaces(|name| plain_json(tenant.get(name)), inherited);
    has_known(tenant, &TenantRules::arguments(with_namespaces))
}

/// What the `tenants` and the `workspaces` among the `options` reserve, or `None` while that is unknown.
pub fn reservations(options: &Value) -> Result<Option<Reservations>, String> {
    let tenants = list(options, "tenants", Tenant::TYPE_NAME)?;
    let Some((tenants, workspaces)) =
        tenants.zip(list(options, "workspaces", Workspace::TYPE_NAME)?)
    else {
        return Ok(None);
    };
    let tenants = &tenants.iter().map(spread).collect::<Result<Vec<_>, _>>()?;
    let nothing = Inherited::default();
    if !tenants.iter().all(|it| has_known_rules(it, &nothing)) {
        return Ok(None);
    }
    let mut all = reserved_by::<Tenant>("tenants", tenants, Reservations::of_tenant)?;
    all.extend(&reserved_by::<Workspace>("workspaces", workspaces, Reservations::of_workspace)?);
    Ok(Some(all))
}

/// The arguments of `resource`. Unknown keys are allowed, because a resource has computed attributes too.
/// But one that looks like a misspelt rule is refused: to ignore it would mean "allow all".
pub fn arguments<S: Spec>(resource: &Value) -> Result<Json, String> {
    let (document, noun) = (plain_json(resource), S::KIND.name.to_lowercase());
    let Json::Object(arguments) = &document else {
        return Err(format!("expected a {noun}, or an object with its arguments"));
    };
    let mut rules = TenantRules::arguments(false);
    rules.retain(|name| S::block().field(name).is_some());
    for key in arguments.keys().filter(|key| S::block().field(key).is_none()) {
        if let Some(meant) = words::closest(key, rules.iter().copied()) {
            return Err(format!("a {noun} has no argument {key:?}; did you mean {meant:?}?"));
        }
    }
    Ok(document)
}

fn reserved_by<S: Spec>(
    option: &str,
    resources: &[Value],
    reserved: fn(&Json) -> Result<Reservations, Problems>,
) -> Result<Reservations, String> {
    let read = |(index, resource)| {
        let document = arguments::<S>(resource);
        let reservations = document.and_then(|it| reserved(&it).map_err(|it| it.to_string()));
        reservations.map_err(|error| format!("{option}[{index}]: {error}"))
    };
    resources.iter().enumerate().map(read).collect()
}

/// The resources in the `option` of this name, or `None` while those are unknown.
fn list<'a>(
    options: &'a Value,
    option: &str,
    type_name: &str,
) -> Result<Option<&'a [Value]>, String> {
    match options.get(option) {
        Value::Null => Ok(Some(&[])),
        Value::Unknown => Ok(None),
        Value::List(resources) => Ok(Some(resources)),
        _ => Err(format!("`{option}` must be a list of {type_name} resources")),
    }
}

fn has_known(resource: &Value, arguments: &[&str]) -> bool {
    !matches!(resource, Value::Unknown) && arguments.iter().all(|it| resource.get(it).is_known())
}
