//! The JSON Schema of a team's file, for editors.
//!
//! It accepts every file that the [`Reader`] does. It cannot tell whether the arguments fit together.

use serde_json::{Map, Value, json};

use super::Reader;
use crate::model::Tenant;
use crate::schema::{Block, Declared, Format, Schema};

/// The words that YAML 1.1 reads as booleans, and that an editor takes for text.
const BOOLEANS: &str =
    "^(y|Y|yes|Yes|YES|n|N|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF)$";

impl Reader {
    pub fn json_schema(&self) -> Value {
        let mut schema = self.of_block(Tenant::block(), "");
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["title"] = "A team's file".into();
        schema
    }

    /// The schema of `block`, whose arguments' dotted names start with `prefix`.
    fn of_block(&self, block: &Block, prefix: &str) -> Value {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for field in block.fields.iter().filter(|it| !it.sensitive) {
            let dotted = format!("{prefix}{}", field.name);
            if self.why_forbidden(&dotted).is_some() {
                continue;
            }
            let mut property = self.of_value(&field.schema, &dotted);
            // Outside a list, a default can supply what is required.
            if field.required && !prefix.is_empty() {
                required.push(field.name);
            } else if !(field.nullable && field.schema.is_block()) {
                allow_null(&mut property);
            }
            property["description"] = field.doc.as_str().into();
            properties.insert(field.name.to_owned(), property);
        }
        let mut schema =
            json!({ "type": ["object"], "properties": properties, "additionalProperties": false });
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    fn of_value(&self, schema: &Schema, dotted: &str) -> Value {
        // The reader keeps `2040` and `no` as they are written.
        let text = ["string", "number", "boolean"];
        match schema {
            Schema::Bool => json!({ "type": ["boolean", "string"], "pattern": BOOLEANS }),
            Schema::Integer => {
                json!({ "type": ["integer", "string"], "minimum": 0, "pattern": "^[+]?[0-9]+$" })
            }
            Schema::Text(Format::Any) => json!({ "type": text }),
            Schema::Text(Format::Pattern(pattern)) => json!({ "type": text, "pattern": pattern }),
            Schema::Text(Format::OneOf(words)) => json!({ "type": ["string"], "enum": words }),
            Schema::List(element) | Schema::Set(element) => {
                json!({ "type": ["array"], "items": self.of_value(element, dotted) })
            }
            Schema::Map(element) => {
                let mut entry = self.of_value(element, dotted);
                allow_null(&mut entry);
                json!({ "type": ["object"], "additionalProperties": entry })
            }
            Schema::Block(block) => self.of_block(block, &format!("{dotted}.")),
        }
    }
}

fn allow_null(schema: &mut Value) {
    for (key, null) in [("type", "null".into()), ("enum", Value::Null)] {
        if let Some(Value::Array(allowed)) = schema.get_mut(key) {
            allowed.push(null);
        }
    }
}
