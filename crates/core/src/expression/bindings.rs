//! The values of the names that an expression reads.

use std::collections::HashMap;
use std::sync::LazyLock;

use kube_cel::KubeCelExt;
use kube_cel::cel::extractors::This;
use kube_cel::cel::{Context, ExecutionError, FunctionContext, Value, functions};
use serde_json::Value as Json;

static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut context = Context::default().with_all();
    context.add_function("size", size);
    context
});

/// The evaluator's own counts the bytes of a string, and CEL its characters.
fn size(
    context: &FunctionContext<'_, '_>,
    This(value): This<Value>,
) -> Result<i64, ExecutionError> {
    match value {
        Value::String(text) => Ok(i64::try_from(text.chars().count()).unwrap_or(i64::MAX)),
        other => functions::size(context, This(other)),
    }
}

pub struct Bindings(Context<'static>);

impl Bindings {
    pub fn new<'a>(values: impl IntoIterator<Item = (&'a str, &'a Json)>) -> Self {
        let mut context = FUNCTIONS.new_inner_scope();
        for (name, value) in values {
            context.add_variable_from_value(name, to_cel(value));
        }
        Self(context)
    }

    pub(super) fn context(&self) -> &Context<'static> {
        &self.0
    }
}

/// As the API server has it: whole numbers are signed, and a field that is null is not there.
fn to_cel(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => {
            number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(elements) => elements.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(entries) => {
            let set = entries.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
