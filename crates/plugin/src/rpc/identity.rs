//! The calls for resource identities and for `terraform query`.

use super::{Rpc, Typed, find};
use crate::codec::{self, json, msgpack};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::provider::{Call, Resource};
use crate::value::Value;
use crate::wire;

impl Typed<dyn Resource> {
    /// The identity of the instance `value`.
    pub(super) fn identity_of(&self, value: &Value) -> Result<Option<wire::Identity>, Diagnostics> {
        self.handler.identity(value).map(|it| self.encode_identity(&it)).transpose()
    }

    /// The id in `request`, or that of its identity.
    pub(super) fn import_id(&self, request: &wire::ImportRequest) -> Result<String, Diagnostics> {
        let identity = request.identity.as_ref().and_then(|it| it.data.as_ref());
        let Some(identity) = identity.filter(|_| request.id.is_empty()) else {
            return Ok(request.id.clone());
        };
        let ty = self.handler.identity_schema().value_type();
        Ok(self.handler.import_id(&msgpack::decode(&identity.msgpack, &ty)?))
    }

    fn encode_identity(&self, identity: &Value) -> Result<wire::Identity, Diagnostics> {
        let msgpack = msgpack::encode(identity, &self.handler.identity_schema().value_type())?;
        Ok(wire::Identity { data: Some(wire::DynamicValue { msgpack }) })
    }
}

impl Rpc {
    pub fn identity_schemas(&self) -> wire::IdentitySchemasReply {
        let schemas = (self.resources.iter())
            .map(|(name, it)| ((*name).to_owned(), it.handler.identity_schema().into()));
        wire::IdentitySchemasReply { schemas: schemas.collect() }
    }

    /// There is only one version, so this turns the stored JSON into a value.
    pub async fn upgrade_identity(&self, request: wire::UpgradeRequest) -> wire::IdentityReply {
        let upgrade = async |_: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let stored = request.state.map(|it| it.json).unwrap_or_default();
            let stored =
                serde_json::from_slice(&stored).map_err(|_| codec::Error::Malformed("JSON"))?;
            resource.encode_identity(&json::decode(
                &stored,
                &resource.handler.identity_schema().value_type(),
            )?)
        };
        let (identity, diagnostics) = self.run(upgrade).await;
        wire::IdentityReply { identity, diagnostics }
    }

    pub async fn list(&self, request: wire::ListRequest) -> Vec<wire::ListEvent> {
        let list = async |call: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let values = resource.handler.list(call).await?;
            let limit =
                usize::try_from(request.limit).ok().filter(|it| *it > 0).unwrap_or(usize::MAX);
            if values.len() > limit {
                let title = format!("Only {limit} of {} are listed", values.len());
                call.report([Diagnostic::warning(title, "Raise `limit` in the list block.")]);
            }
            let event = |value: &Value| {
                let identity = resource.handler.identity(value).unwrap_or_default();
                Ok(wire::ListEvent {
                    identity: Some(resource.encode_identity(&identity)?),
                    display_name: resource.handler.import_id(&identity),
                    value: request.wants_values.then(|| resource.encode(value)).transpose()?,
                    diagnostics: Vec::new(),
                })
            };
            values.iter().take(limit).map(event).collect::<Result<Vec<_>, Diagnostics>>()
        };
        let (events, diagnostics) = self.run(list).await;
        let mut events = events.unwrap_or_default();
        // The CLI stops reading at its limit, and at an event without an identity.
        match events.first_mut() {
            Some(first) => first.diagnostics = diagnostics,
            None if diagnostics.is_empty() => {}
            None => events.push(wire::ListEvent { diagnostics, ..wire::ListEvent::default() }),
        }
        events
    }
}
