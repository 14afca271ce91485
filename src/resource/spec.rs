//! The `spec` of `tenancy_tenant`: its arguments as one value, such as a team's file.
//!
//! [`WithSpec`] spreads that over the arguments before the resource sees it, so nothing else knows of it.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{elements, entries};
use tenancy_core::problem::{Path, Problem};
use tenancy_core::schema::{Declared, Decode, Decoder, type_of};
use tenancy_core::team_file::{FileOrigin, ORIGIN, is_left_out, with_spec};
use tenancy_core::words;
use tenancy_plugin::{
    Attribute, Block, Call, Diagnostic, Diagnostics, Plan, Presence, Resource, ResourceChange,
    State, Step, Type, Value,
};

use crate::diagnostics;
use crate::document::{PartialDocument, plain_json, to_value};

const SPEC: &str = "spec";

/// The tenant resource, with the attribute `spec`.
pub struct WithSpec(pub Box<dyn Resource>);

/// A tenant with its `spec` spread over its arguments.
pub struct Spread {
    pub value: Value,
    /// The top-level arguments that `spec` has a part in.
    from_spec: BTreeSet<&'static str>,
    /// What is wrong with `spec` itself. The rest is for the resource to find.
    problems: Vec<Problem>,
}

impl Spread {
    /// Spreads the `spec` of `tenant`, which is a resource or an object like one.
    pub fn new(tenant: &Value) -> Self {
        let (block, spec) = (Tenant::block(), tenant.get(SPEC));
        let mut spread =
            Self { value: tenant.clone(), from_spec: BTreeSet::new(), problems: Vec::new() };
        if spec.is_null() || !matches!(tenant, Value::Map(_)) {
            return spread;
        }
        spread.value.set(SPEC, Value::Null);
        let mut given = block.typed(&plain_json(spec));
        if !given.is_object() && !given.is_null() {
            let message = format!(
                "expected an object of a tenant's arguments, and found {}",
                type_of(&given)
            );
            spread.problems.push(Problem::error(Path::default(), &message));
            return spread;
        }
        let mut unknown = BTreeSet::new();
        for field in &block.fields {
            let is_open = !spec.get(field.name).is_known();
            if is_open || !is_left_out(field, &given[field.name]) {
                spread.from_spec.insert(field.name);
                if is_open || !tenant.get(field.name).is_known() {
                    unknown.insert(field.name);
                    given.as_object_mut().and_then(|it| it.remove(field.name));
                }
            }
        }
        let own = PartialDocument::new::<Tenant>(tenant);
        let (document, in_both) = with_spec(own.document.clone(), &given);
        let message = "it is set both in `spec` and in the resource; keep one";
        spread.problems.extend(in_both.into_iter().map(|path| Problem::error(path, message)));
        spread.problems.extend(secrets_in(&given));

        // A key or a value that fits no argument would be lost in what follows.
        let mut decoder: Decoder = own.decoder();
        Tenant::decode(&document, &mut decoder);
        let is_of_spec = |it: &Problem| {
            let name = it
                .path
                .0
                .first()
                .map(|step| Path(vec![step.clone()]).to_string())
                .unwrap_or_default();
            it.is_error() && given.get(&name).is_some()
        };
        spread.problems.extend(decoder.into_problems().into_iter().filter(is_of_spec));

        let merged = to_value(block, &document);
        for name in spread.from_spec.iter().filter(|it| **it != "name") {
            let value =
                if unknown.contains(name) { Value::Unknown } else { merged.get(name).clone() };
            spread.value.set(name, value);
        }
        spread
    }

    /// Fails if `spec` cannot be used.
    pub fn check(&self) -> Result<(), Diagnostics> {
        if self.problems.is_empty() {
            return Ok(());
        }
        let in_spec = |diagnostic: Diagnostic| match diagnostic.path.first() {
            Some(_) => diagnostic,
            None => diagnostic.at(SPEC),
        };
        Err(Diagnostics(
            diagnostics::of_problems::<Tenant>("", self.problems.clone())
                .into_iter()
                .map(in_spec)
                .collect(),
        ))
    }

    /// Points each of the `diagnostics` that is about a part of the `spec` of `tenant` at that, and at the team's file.
    fn locate(&self, tenant: &Value, mut diagnostics: Diagnostics) -> Diagnostics {
        let origin = tenant.get(SPEC).get(ORIGIN).as_str().and_then(FileOrigin::parse);
        for diagnostic in &mut diagnostics.0 {
            let argument = match diagnostic.path.first() {
                Some(Step::Attribute(name)) if self.from_spec.contains(name.as_str()) => {
                    Some(name.clone())
                }
                Some(Step::Attribute(name)) if name != SPEC => continue,
                _ => None,
            };
            if let Some(origin) = &origin {
                diagnostic.detail =
                    format!("{}: {}", origin.place(argument.as_deref()), diagnostic.detail);
            }
            if argument.is_some() {
                diagnostic.path = vec![Step::Attribute(SPEC.into())];
            }
        }
        diagnostics
    }

    /// The resource's `result` for this, with `spec` and the arguments that it has a part in as `tenant` has them.
    fn gather(&self, tenant: &Value, mut result: Value) -> Value {
        for name in self.from_spec.iter().chain([&SPEC]) {
            result.set(name, tenant.get(name).clone());
        }
        result
    }

    fn read(&self) -> Option<Tenant> {
        let partial = PartialDocument::new::<Tenant>(&self.value);
        Tenant::read(&partial.document)
            .ok()
            .filter(|_| partial.is_known() && self.problems.is_empty())
    }
}

/// Reports each sensitive argument in `spec`, where nothing would hide it.
fn secrets_in(spec: &Json) -> Option<Problem> {
    let has_secret = |block: &Json| entries(&block["sensitive_parameters"]).next().is_some();
    let message =
        "plans would show its `sensitive_parameters`; write the `template` blocks in the resource";
    elements(&spec["template"])
        .iter()
        .any(has_secret)
        .then(|| Problem::error(Path::default().fields("template"), message))
}

/// `change` as the resource sees it, and its next value.
fn spread(change: &ResourceChange) -> (ResourceChange, Spread) {
    let next = Spread::new(&change.next);
    let prior = State {
        value: Spread::new(&change.prior.value).value,
        private: change.prior.private.clone(),
    };
    (
        ResourceChange {
            prior,
            next: next.value.clone(),
            config: Spread::new(&change.config).value,
        },
        next,
    )
}

/// Keeps the `spec` of the state if the new one means the same. So an edit that only moves lines plans nothing.
fn keep_equal_spec(change: &mut ResourceChange) {
    let (had, has) = (change.prior.value.get(SPEC), change.next.get(SPEC));
    if had.is_null() || has.is_null() || had == has {
        return;
    }
    let mut kept = change.next.clone();
    kept.set(SPEC, had.clone());
    if Spread::new(&kept).read().is_some_and(|it| Some(it) == Spread::new(&change.next).read()) {
        change.next = kept;
    }
}

#[async_trait]
impl Resource for WithSpec {
    fn schema(&self) -> Block {
        let mut block = self.0.schema();
        block.attributes.push(Attribute {
            name: SPEC.into(),
            description: "More of these arguments as one object, such as `decode_tenant` gives. Blocks, maps \
                          and environments of one name are joined. To set an argument both here and in the \
                          resource is an error."
                .into(),
            ty: Type::Dynamic,
            presence: Presence::Optional,
            sensitive: false,
        });
        block
    }

    fn state_version(&self) -> i64 {
        self.0.state_version()
    }

    fn upgrade(&self, version: i64, state: Json) -> Result<Json, Diagnostics> {
        self.0.upgrade(version, state)
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let spread = Spread::new(config);
        let found =
            spread.check().err().unwrap_or_else(|| Diagnostics(self.0.validate(&spread.value)));
        spread.locate(config, found).0
    }

    async fn read(
        &self,
        call: &Call,
        State { value, private }: State,
    ) -> Result<State, Diagnostics> {
        let spread = Spread::new(&value);
        let mut state = self.0.read(call, State { value: spread.value.clone(), private }).await?;
        // A value of `spec` cannot be refreshed in part, so another one in the record is drift.
        let edited = words::list(
            spread.from_spec.iter().filter(|it| state.value.get(it) != spread.value.get(it)),
        );
        if let (Value::Map(mut drift), false) =
            (state.value.get("drift").clone(), edited.is_empty())
        {
            let id = Tenant::KIND.named(value.get("name").as_str().unwrap_or_default()).to_string();
            let others = drift
                .get(&id)
                .and_then(Value::as_str)
                .map(|it| format!("; {it}"))
                .unwrap_or_default();
            drift.insert(
                id,
                Value::String(format!("its record differs from `spec` in {edited}{others}")),
            );
            state.value.set("drift", Value::Map(drift));
        }
        state.value = spread.gather(&value, state.value);
        Ok(state)
    }

    async fn plan(&self, call: &Call, mut change: ResourceChange) -> Result<Plan, Diagnostics> {
        keep_equal_spec(&mut change);
        let (inner, next) = spread(&change);
        let planned = async {
            next.check()?;
            self.0.plan(call, inner).await
        };
        let plan = planned.await.map_err(|it| next.locate(&change.config, it))?;
        Ok(Plan { value: next.gather(&change.next, plan.value), ..plan })
    }

    async fn apply(&self, call: &Call, change: ResourceChange) -> Result<State, Diagnostics> {
        let (inner, next) = spread(&change);
        let applied = async {
            next.check()?;
            self.0.apply(call, inner).await
        };
        let state = applied.await.map_err(|it| next.locate(&change.config, it))?;
        Ok(State { value: next.gather(&change.next, state.value), ..state })
    }

    async fn import(&self, call: &Call, id: &str) -> Result<State, Diagnostics> {
        self.0.import(call, id).await
    }

    fn identity_schema(&self) -> Block {
        self.0.identity_schema()
    }

    fn identity(&self, value: &Value) -> Option<Value> {
        self.0.identity(value)
    }

    fn import_id(&self, identity: &Value) -> String {
        self.0.import_id(identity)
    }

    async fn list(&self, call: &Call) -> Result<Vec<Value>, Diagnostics> {
        self.0.list(call).await
    }
}
