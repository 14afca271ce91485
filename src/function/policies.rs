//! The option `policies` of `provider::tenancy::evaluate`.

use tenancy_core::model::Policy;
use tenancy_core::policy::Policies;
use tenancy_core::render::declared_namespaces;
use tenancy_core::resolve::namespace_arguments;
use tenancy_core::schema::Declared;
use tenancy_core::words;
use tenancy_plugin::Value;

use super::levels::Above;
use crate::document::plain_json;

/// The policies in `options` with the namespaces of `tenant`, or `None` while any of that is unknown.
pub fn read(tenant: &Value, options: &Value, above: &Above) -> Result<Option<Policies>, String> {
    let listed = match options.get("policies") {
        Value::Null => return Ok(Some(Policies::default())),
        Value::Unknown => return Ok(None),
        Value::List(listed) => listed,
        _ => return Err("`policies` must be a list of tenancy_policy resources".into()),
    };
    let names = || Policy::block().fields.iter().map(|field| field.name);
    let mut inputs = (listed.iter().flat_map(|policy| names().map(|name| policy.get(name))))
        .chain(namespace_arguments().into_iter().map(|name| tenant.get(name)));
    if !inputs.all(Value::is_known) || !above.tells_namespaces {
        return Ok(None);
    }
    let mut policies = Vec::new();
    for (index, policy) in listed.iter().map(plain_json).enumerate() {
        // A resource has computed attributes too, but a misspelt argument must not pass as one.
        let keys = policy.as_object().into_iter().flatten().map(|(key, _)| key);
        let mut misspelt = keys.filter_map(|key| Some((key, words::closest(key, names())?)));
        if let Some((key, meant)) = misspelt.find(|(key, meant)| key != meant) {
            return Err(format!("a policy has no argument {key:?}; did you mean {meant:?}?"));
        }
        let read = Policy::of_resource(&policy);
        policies.push(read.map_err(|problems| format!("policies[{index}]: {problems}"))?);
    }
    let namespaces = declared_namespaces(&plain_json(tenant), &above.documents);
    Ok(Some(Policies::new(policies, namespaces)))
}
