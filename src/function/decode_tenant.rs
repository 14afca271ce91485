//! `provider::tenancy::decode_tenant`, for modules that keep one file for each team.

use std::collections::BTreeSet;

use serde_json::json;
use tenancy_core::model::Tenant;
use tenancy_core::schema::{Declared, Decoder, block};
use tenancy_core::team_file::Reader;
use tenancy_core::words;
use tenancy_plugin::{Function, FunctionError, Signature, Type, Value};

use super::{argument_error, parameter};
use crate::document::{plain_json, to_value};
use crate::schema;

block! {
    /// The options other than `defaults`.
    struct Options {
        /// The name of the file, for errors.
        file: Option<String>,
        /// The arguments that the file may set.
        only: Option<BTreeSet<String>>,
    }
}

pub struct DecodeTenant;

impl Function for DecodeTenant {
    fn signature(&self) -> Signature {
        let options = "An object with any of `file`, a name for errors; `defaults`, an object of \
                       arguments for a file that leaves them out; and `only`, the arguments that \
                       the file may set, such as `namespaces.with_tenant_prefix`. What is the \
                       platform's to set, such as a binding, a guardrail or a label, is allowed \
                       only if `only` names that very argument.";
        Signature {
            summary: "Reads a tenant's arguments from YAML, strictly".into(),
            description: "Gives an object with every argument of `tenancy_tenant`. Unlike \
                          `yamldecode`, it refuses a misspelt key or an invalid value, with its \
                          line, and it keeps `no` and `007` as they are written. An argument that \
                          is left out is empty, or null where empty would mean something else."
                .into(),
            parameters: vec![parameter(
                "yaml",
                Type::String,
                "One YAML or JSON document, with the arguments of `tenancy_tenant` for keys.",
            )],
            variadic: Some(parameter("options", Type::Dynamic, options)),
            returns: schema::block(Tenant::block()).value_type(),
        }
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        let (text, mut options) = match arguments {
            _ if !arguments.iter().all(Value::is_known) => return Ok(Value::Unknown),
            [text] => (text, json!({})),
            [text, options] => (text, plain_json(options)),
            _ => {
                return Err(argument_error(
                    2,
                    &"it takes the YAML, and at most one object of options",
                ));
            }
        };
        let defaults = options
            .as_object_mut()
            .and_then(|fields| fields.remove("defaults"))
            .unwrap_or_default();
        let Options { file, only } =
            Decoder::read(&options).map_err(|error| argument_error(1, &error))?;
        let reader = Reader::new(defaults, only).map_err(|error| argument_error(1, &error))?;
        let document = reader.read(text.as_str().unwrap_or_default()).map_err(|errors| {
            let file = file.map(|name| format!("{name}, ")).unwrap_or_default();
            argument_error(
                0,
                &words::join(errors.iter().map(|error| format!("{file}{error}")), "\n"),
            )
        })?;
        Ok(to_value(Tenant::block(), &document))
    }
}
