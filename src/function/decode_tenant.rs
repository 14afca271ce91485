//! `provider::tenancy::decode_tenant`, for modules that keep one file for each team.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};
use tenancy_core::model::Tenant;
use tenancy_core::names::EnvironmentName;
use tenancy_core::object::entries;
use tenancy_core::schema::{Declared, Decoder, block};
use tenancy_core::team_file::{
    self, Environments, FileOrigin, ORIGIN, Reader, TeamFile, with_empty, without_empty,
};
use tenancy_core::words;
use tenancy_plugin::{Function, FunctionError, Number, Signature, Type, Value};

use super::{argument_error, parameter};
use crate::document::{plain_json, to_value};
use crate::schema;

block! {
    /// The options other than `defaults` and `platform`.
    struct Options {
        /// The name of the file, for errors.
        file: Option<String>,
        /// The arguments that the file may set.
        only: Option<BTreeSet<String>>,
        /// The values that the file may give some arguments.
        choices: BTreeMap<String, BTreeSet<String>>,
        /// The platform's arguments for this team.
        platform_yaml: Option<String>,
        /// The only environments that the cluster has.
        in_environments: Option<BTreeSet<EnvironmentName>>,
        /// The environments that the cluster lacks.
        outside_environments: Option<BTreeSet<EnvironmentName>>,
        /// Whether the result has only the arguments that are set.
        omit_empty: bool,
    }
}

pub struct DecodeTenant;

impl Function for DecodeTenant {
    fn signature(&self) -> Signature {
        let options = "An object with any of: `file`, a name for errors. `defaults`, an object of \
            arguments for a file that leaves them out. `only`, the arguments that the file may set, such \
            as `namespaces.with_tenant_prefix`; what is the platform's to set, such as a binding, a \
            guardrail or a label, is allowed only if `only` names that very argument. `choices`, the \
            values that the file may give an argument, or its keys if that is a map. `platform`, an \
            object of arguments that are added to the file's, and `platform_yaml`, more of those as \
            text. `in_environments` or `outside_environments`, to keep only the namespaces of one \
            cluster. `omit_empty`, for a result with only the arguments that are set.";
        Signature {
            summary: "Reads a tenant's arguments from YAML, strictly".into(),
            description: "Gives an object with every argument of `tenancy_tenant`, for its `spec`. Unlike \
                          `yamldecode`, it refuses a misspelt key or an invalid value, with its \
                          line, and it keeps `no` and `007` as they are written. An argument that \
                          is left out is empty, or null where empty would mean something else. With `file`, \
                          the key `origin` lets the tenant's errors name the file and the line."
                .into(),
            parameters: vec![parameter(
                "yaml",
                Type::String,
                "One YAML or JSON document, with the arguments of `tenancy_tenant` for keys.",
            )],
            variadic: Some(parameter("options", Type::Dynamic, options)),
            returns: Type::Dynamic,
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
        let [defaults, platform] = ["defaults", "platform"]
            .map(|name| options.as_object_mut().and_then(|it| it.remove(name)).unwrap_or_default());
        let Options {
            file,
            only,
            choices,
            platform_yaml,
            in_environments,
            outside_environments,
            omit_empty,
        } = Decoder::read(&options).map_err(|error| argument_error(1, &error))?;
        let environments = match (in_environments, outside_environments) {
            (None, None) => Environments::All,
            (Some(names), None) => Environments::Only(names),
            (None, Some(names)) => Environments::AllBut(names),
            (Some(_), Some(_)) => {
                return Err(argument_error(
                    1,
                    &"set `in_environments` or `outside_environments`, and not both",
                ));
            }
        };
        let options =
            team_file::Options { defaults, only, choices, platform, platform_yaml, environments };
        let reader = Reader::new(options).map_err(|error| argument_error(1, &error))?;
        let TeamFile { document, lines } =
            reader.read(text.as_str().unwrap_or_default()).map_err(|errors| {
                let file = file.as_ref().map(|name| format!("{name}, ")).unwrap_or_default();
                argument_error(
                    0,
                    &words::join(errors.iter().map(|error| format!("{file}{error}")), "\n"),
                )
            })?;
        let block = Tenant::block();
        let (mut ty, mut value) = if omit_empty {
            typed(&without_empty(block, &document))
        } else {
            (schema::block(block).value_type(), to_value(block, &with_empty(block, &document)))
        };
        if let (Some(file), Type::Object(attributes)) = (file, &mut ty) {
            attributes.insert(ORIGIN.into(), Type::String);
            value.set(ORIGIN, Value::String(FileOrigin { file, lines }.to_string()));
        }
        Ok(Value::Dynamic(ty, Box::new(value)))
    }
}

/// `json` with the type that it would have as a literal of HCL.
fn typed(json: &Json) -> (Type, Value) {
    match json {
        Json::Null => (Type::String, Value::Null),
        Json::Bool(flag) => (Type::Bool, Value::Bool(*flag)),
        Json::Number(number) => (Type::Number, Value::Number(Number::Decimal(number.to_string()))),
        Json::String(text) => (Type::String, text.as_str().into()),
        Json::Array(elements) => {
            let (types, values) = elements.iter().map(typed).unzip();
            (Type::Tuple(types), Value::List(values))
        }
        Json::Object(_) => {
            let attribute = |(name, json): (&String, &Json)| {
                let (ty, value) = typed(json);
                ((name.clone(), ty), (name.clone(), value))
            };
            let (types, values) = entries(json).map(attribute).unzip();
            (Type::Object(types), Value::Map(values))
        }
    }
}
