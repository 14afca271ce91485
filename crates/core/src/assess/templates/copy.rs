//! Reads the source of a template's `copy` block.

use serde_json::{Value, json};

use crate::error::Result;
use crate::keys;
use crate::model::Copy;
use crate::model::layout::Origin;
use crate::names::{NamespaceName, ObjectName};
use crate::object::{Kind, Object, ObjectId};
use crate::problem::Invalid;
use crate::resolve::ResolvedTenant;
use crate::source::Source;
use crate::template::Parameters;

/// What a `copy` comes to in one namespace.
pub enum Copied {
    Object {
        source: ObjectId,
        body: Value,
    },
    /// The source is in this very namespace, under the name of the copy.
    Nothing,
    /// The tenant has yet to make the source, in a namespace that may not exist yet either.
    Awaited {
        source: ObjectId,
        target: ObjectId,
    },
    Refused(String),
}

pub async fn read(
    cluster: &dyn Source,
    copy: &Copy,
    parameters: &Parameters,
    tenant: &ResolvedTenant<'_>,
    namespace: &str,
) -> Result<Copied> {
    let (from, name) = match source_names(copy, parameters) {
        Ok(names) => names,
        Err(error) => return Ok(Copied::Refused(format!("in a copy, {error}"))),
    };
    let kind = copy.kind.kind();
    let source = kind.within(&from, &name);
    let target_name = copy.target_name.as_ref().map(|name| parameters.fill_text(name));
    let target = kind.within(namespace, target_name.as_deref().unwrap_or(&name));

    // Only a listed namespace counts as the tenant's. A sandbox is one person's, and may be
    // private.
    let is_listed =
        tenant.namespaces.get(&from).is_some_and(|it| matches!(it.origin, Origin::Listed(_)));
    let is_allowed = tenant.template_permissions.copy_from.contains(&from);
    if from.as_str() == keys::SYSTEM_NAMESPACE || !(is_listed || is_allowed) {
        return Ok(Copied::Refused(format!(
            "it copies {source}, which is not the tenant's; to allow that, list \"{from}\" in the \
             integration config's `templates.copy_from`"
        )));
    }
    if source == target {
        return Ok(Copied::Nothing);
    }
    // To list a namespace does not make it the tenant's. Someone else may have it already.
    let may_read = is_allowed || {
        let live = cluster.get(&Kind::NAMESPACE.named(&from)).await?;
        live.is_some_and(|live| live.label(keys::TENANT) == Some(&tenant.name))
    };
    let found = if may_read { cluster.get_any(&source).await? } else { None };
    Ok(match found.as_ref().map(Object::body) {
        Some(body) if body["type"] == "kubernetes.io/service-account-token" => {
            Copied::Refused(format!("{source} is a service account's token, which is never copied"))
        }
        Some(body) => {
            let body = json!({
                "apiVersion": "v1",
                "kind": copy.kind,
                "metadata": { "name": target.name },
                "type": body["type"],
                "data": body["data"],
                "binaryData": body["binaryData"],
            });
            Copied::Object { source, body }
        }
        None if is_listed => Copied::Awaited { source, target },
        None => Copied::Refused(format!("it copies {source}, which does not exist")),
    })
}

fn source_names(
    copy: &Copy,
    parameters: &Parameters,
) -> Result<(NamespaceName, ObjectName), Invalid> {
    Ok((parameters.fill_text(&copy.namespace).parse()?, parameters.fill_text(&copy.name).parse()?))
}
