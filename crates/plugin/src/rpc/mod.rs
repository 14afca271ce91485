//! Handles each call of the protocol: decodes the request, calls the provider, and encodes the
//! reply.

mod identity;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::codec::{self, json, msgpack};
use crate::diagnostic::{Diagnostic, Diagnostics, Step};
use crate::provider::{
    Call, DataSource, Function, FunctionError, Provider, Resource, ResourceChange, State,
};
use crate::schema::Block;
use crate::value::{Type, Value};
use crate::wire;

/// A provider, with the types of its values worked out once.
pub struct Rpc {
    provider: Typed<dyn Provider>,
    resources: BTreeMap<&'static str, Typed<dyn Resource>>,
    data_sources: BTreeMap<&'static str, Typed<dyn DataSource>>,
    functions: BTreeMap<&'static str, Box<dyn Function>>,
    stop: CancellationToken,
}

struct Typed<T: ?Sized> {
    schema: Block,
    ty: Type,
    handler: Box<T>,
}

impl<T: ?Sized> Typed<T> {
    fn new(schema: Block, handler: Box<T>) -> Self {
        Self { ty: schema.value_type(), schema, handler }
    }

    fn decode(&self, value: Option<&wire::DynamicValue>) -> Result<Value, Diagnostics> {
        value.map_or(Ok(Value::Null), |value| Ok(msgpack::decode(&value.msgpack, &self.ty)?))
    }

    fn encode(&self, value: &Value) -> Result<wire::DynamicValue, Diagnostics> {
        Ok(wire::DynamicValue { msgpack: msgpack::encode(value, &self.ty)? })
    }
}

impl Rpc {
    pub fn new(provider: impl Provider) -> Self {
        let resource =
            |(name, handler): (_, Box<dyn Resource>)| (name, Typed::new(handler.schema(), handler));
        let data_source = |(name, handler): (_, Box<dyn DataSource>)| {
            (name, Typed::new(handler.schema(), handler))
        };
        Self {
            resources: provider.resources().into_iter().map(resource).collect(),
            data_sources: provider.data_sources().into_iter().map(data_source).collect(),
            functions: provider.functions(),
            provider: Typed::new(provider.schema(), Box::new(provider)),
            stop: CancellationToken::new(),
        }
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn schema(&self) -> wire::SchemaReply {
        let resources = self.resources.iter().map(|(name, Typed { handler, .. })| {
            ((*name).to_owned(), wire::Schema::new(handler.state_version(), handler.schema()))
        });
        let data_sources = (self.data_sources.iter()).map(|(name, source)| {
            ((*name).to_owned(), wire::Schema::new(0, source.handler.schema()))
        });
        let list = |name: &&str| {
            let description = format!(
                "Finds every `{name}` that exists, whichever state has it. It takes no arguments."
            );
            ((*name).to_owned(), wire::Schema::new(0, Block { description, ..Block::default() }))
        };
        wire::SchemaReply {
            provider: Some(wire::Schema::new(0, self.provider.handler.schema())),
            resources: resources.collect(),
            data_sources: data_sources.collect(),
            functions: self.functions().functions,
            lists: self.resources.keys().map(list).collect(),
            capabilities: Some(wire::ServerCapabilities {
                plan_destroy: true,
                schema_call_optional: true,
            }),
        }
    }

    pub fn functions(&self) -> wire::FunctionsReply {
        let functions = self.functions.iter();
        let functions =
            functions.map(|(name, function)| ((*name).to_owned(), function.signature().into()));
        wire::FunctionsReply { functions: functions.collect() }
    }

    pub async fn validate_provider(
        &self,
        request: wire::ValidateProviderRequest,
    ) -> wire::ValidateProviderReply {
        let validate = async |call: &Call| {
            let config = self.provider.decode(request.config.as_ref())?;
            call.report(self.provider.handler.validate(&config));
            Ok(())
        };
        wire::ValidateProviderReply { diagnostics: self.run(validate).await.1 }
    }

    pub async fn configure(&self, request: wire::ConfigureRequest) -> wire::DiagnosticsReply {
        let configure = async |_: &Call| {
            self.provider.handler.configure(&self.provider.decode(request.config.as_ref())?)
        };
        wire::DiagnosticsReply { diagnostics: self.run(configure).await.1 }
    }

    pub async fn validate_resource(
        &self,
        request: wire::ValidateResourceRequest,
    ) -> wire::DiagnosticsReply {
        let validate = async |call: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let mut config = resource.decode(request.config.as_ref())?;
            call.report(resource.handler.validate(&config));
            if !request.capabilities.as_ref().is_some_and(|it| it.write_only) {
                call.report(resource.schema.clear_write_only(&mut config).into_iter().map(
                    |name| {
                        let detail = format!(
                            "`{name}` is write-only, which needs Terraform or OpenTofu 1.11."
                        );
                        Diagnostic::error("This CLI would store the value", detail)
                    },
                ));
            }
            Ok(())
        };
        wire::DiagnosticsReply { diagnostics: self.run(validate).await.1 }
    }

    pub async fn validate_data(&self, request: wire::ConfigRequest) -> wire::DiagnosticsReply {
        let validate = async |call: &Call| {
            let source = find(&self.data_sources, &request.type_name)?;
            call.report(source.handler.validate(&source.decode(request.config.as_ref())?));
            Ok(())
        };
        wire::DiagnosticsReply { diagnostics: self.run(validate).await.1 }
    }

    pub async fn upgrade(&self, request: wire::UpgradeRequest) -> wire::StateReply {
        let upgrade = async |_: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let newer = |cause: String| {
                let detail = format!("{cause}. Use the release that wrote it, or a later one.");
                Diagnostics::from(Diagnostic::error("The state is from a newer provider", detail))
            };
            let stored = request.state.map(|it| it.json).unwrap_or_default();
            let mut state =
                serde_json::from_slice(&stored).map_err(|_| codec::Error::Malformed("JSON"))?;
            let found = request.version;
            let current = resource.handler.state_version();
            if found > current {
                return Err(newer(format!("It has version {found}, and this one reads {current}")));
            } else if found < current {
                state = resource.handler.upgrade(found, state)?;
            }
            resource.schema.add_missing_lists(&mut state);
            match json::decode(&state, &resource.ty) {
                Err(codec::Error::UnknownAttribute(name)) => {
                    Err(newer(format!("It has the attribute `{name}`, which this one lacks")))
                }
                decoded => resource.encode(&decoded?),
            }
        };
        let (state, diagnostics) = self.run(upgrade).await;
        wire::StateReply { state, diagnostics }
    }

    pub async fn read(&self, request: wire::ReadRequest) -> wire::ReadReply {
        let read = async |call: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let value = resource.decode(request.state.as_ref())?;
            let prior = State { value, private: request.private.clone() };
            let state = resource.handler.read(call, prior).await?;
            Ok((
                Some(resource.encode(&state.value)?),
                state.private,
                resource.identity_of(&state.value)?,
            ))
        };
        let (state, diagnostics) = self.run(read).await;
        let (state, private, identity) = state.unwrap_or((request.state, request.private, None));
        wire::ReadReply { state, diagnostics, private, identity }
    }

    pub async fn plan(&self, request: wire::ChangeRequest) -> wire::PlanReply {
        let plan = async |call: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let change = change(resource, &request, request.config.as_ref())?;
            let plan = resource.handler.plan(call, change).await?;
            let path = |name: &&str| [Step::Attribute((*name).to_owned())].into_iter().collect();
            let replace = plan.replace.iter().map(path).collect();
            Ok((Some(resource.encode(&plan.value)?), replace, resource.identity_of(&plan.value)?))
        };
        let (plan, diagnostics) = self.run(plan).await;
        let (planned, requires_replace, identity) = plan.unwrap_or_default();
        wire::PlanReply {
            planned,
            requires_replace,
            private: request.private,
            diagnostics,
            identity,
        }
    }

    pub async fn apply(&self, request: wire::ChangeRequest) -> wire::ApplyReply {
        let apply = async |call: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let change = change(resource, &request, request.planned.as_ref())?;
            let state = resource.handler.apply(call, change).await?;
            Ok((
                Some(resource.encode(&state.value)?),
                state.private,
                resource.identity_of(&state.value)?,
            ))
        };
        let (state, diagnostics) = self.run(apply).await;
        let (state, private, identity) = state.unwrap_or((request.prior, request.private, None));
        wire::ApplyReply { state, private, diagnostics, identity }
    }

    pub async fn import(&self, request: wire::ImportRequest) -> wire::ImportReply {
        let import = async |call: &Call| {
            let resource = find(&self.resources, &request.type_name)?;
            let state = resource.handler.import(call, &resource.import_id(&request)?).await?;
            Ok(wire::ImportedResource {
                type_name: request.type_name.clone(),
                state: Some(resource.encode(&state.value)?),
                identity: resource.identity_of(&state.value)?,
                private: state.private,
            })
        };
        let (resource, diagnostics) = self.run(import).await;
        wire::ImportReply { resources: resource.into_iter().collect(), diagnostics }
    }

    pub async fn read_data(&self, request: wire::ConfigRequest) -> wire::StateReply {
        let read = async |call: &Call| {
            let source = find(&self.data_sources, &request.type_name)?;
            let config = source.decode(request.config.as_ref())?;
            source.encode(&source.handler.read(call, config).await?)
        };
        let (state, diagnostics) = self.run(read).await;
        wire::StateReply { state, diagnostics }
    }

    pub fn call(&self, request: &wire::CallRequest) -> wire::CallReply {
        let failure = |message: String| FunctionError { message, argument: None };
        let call = || {
            let function = (self.functions.get(request.name.as_str()))
                .ok_or_else(|| failure(format!("there is no function {}", request.name)))?;
            let signature = function.signature();
            let parameters = signature.parameters.iter().chain(signature.variadic.iter().cycle());
            let arguments = (request.arguments.iter().zip(parameters))
                .map(|(argument, parameter)| msgpack::decode(&argument.msgpack, &parameter.ty))
                .collect::<Result<Vec<_>, _>>()
                .map_err(|error| failure(error.to_string()))?;
            msgpack::encode(&function.call(&arguments)?, &signature.returns)
                .map_err(|error| failure(error.to_string()))
        };
        let result = std::panic::catch_unwind(AssertUnwindSafe(call))
            .unwrap_or_else(|panic| Err(failure(describe_panic(&*panic))));
        match result {
            Ok(msgpack) => {
                wire::CallReply { result: Some(wire::DynamicValue { msgpack }), error: None }
            }
            Err(FunctionError { message: text, argument }) => {
                let argument = argument.and_then(|position| position.try_into().ok());
                wire::CallReply {
                    result: None,
                    error: Some(wire::FunctionError { text, argument }),
                }
            }
        }
    }

    /// Runs one call, and turns its failure or panic into diagnostics.
    async fn run<T>(
        &self,
        body: impl AsyncFnOnce(&Call) -> Result<T, Diagnostics>,
    ) -> (Option<T>, Vec<wire::Diagnostic>) {
        let call = Call::new(self.stop.clone());
        let result = AssertUnwindSafe(body(&call)).catch_unwind().await.unwrap_or_else(|panic| {
            Err(Diagnostic::error("The provider panicked", describe_panic(&*panic)).into())
        });
        let value = result.map_err(|Diagnostics(errors)| call.report(errors)).ok();
        (value, call.into_diagnostics().into_iter().map(Into::into).collect())
    }
}

fn change(
    resource: &Typed<dyn Resource>,
    request: &wire::ChangeRequest,
    next: Option<&wire::DynamicValue>,
) -> Result<ResourceChange, Diagnostics> {
    let value = resource.decode(request.prior.as_ref())?;
    let prior = State { value, private: request.private.clone() };
    let mut next = resource.decode(next)?;
    resource.schema.clear_write_only(&mut next);
    Ok(ResourceChange { prior, next, config: resource.decode(request.config.as_ref())? })
}

fn find<'a, T>(types: &'a BTreeMap<&str, T>, name: &str) -> Result<&'a T, Diagnostics> {
    let detail = || format!("This release of the provider has no `{name}`.");
    types.get(name).ok_or_else(|| Diagnostic::error("Unknown type", detail()).into())
}

fn describe_panic(panic: &(dyn std::any::Any + Send)) -> String {
    let message = (panic.downcast_ref::<String>().map(String::as_str))
        .or_else(|| panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    format!("This is a bug in the provider; please report it: {message}")
}

impl From<codec::Error> for Diagnostics {
    fn from(error: codec::Error) -> Self {
        Diagnostic::error("A value does not match its schema", error.to_string()).into()
    }
}

#[cfg(test)]
mod tests;
