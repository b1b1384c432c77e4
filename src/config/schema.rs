//! The form that an agent's input or output must have.

use crate::domain::Json;
use crate::domain::text::shortened;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

const MOST_FAULTS: usize = 8;
const LONGEST_FAULT: usize = 300;

#[derive(Debug)]
pub struct Schema {
    pub source: Value,
    validator: jsonschema::Validator,
}

impl Schema {
    pub fn new(source: Value) -> Result<Self, String> {
        let validator = jsonschema::options().should_validate_formats(true).build(&source);
        let explained = |error: jsonschema::ValidationError| {
            format!("this is not a valid JSON Schema: {}.", placed(&error.instance_path().to_string(), &error))
        };
        Ok(Self { validator: validator.map_err(explained)?, source })
    }

    /// The source of the one that `schema` or `example` gives.
    pub(super) fn either(schema: Option<Written>, example: Option<Written>) -> Result<Option<Value>, String> {
        const SAYS_WHAT: [&str; 8] = ["type", "properties", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"];
        match (schema, example) {
            (Some(_), Some(_)) => Err("`schema` and `example` say the same thing. Remove one.".into()),
            (Some(Written(schema)), None) if SAYS_WHAT.iter().all(|keyword| schema.get(keyword).is_none()) => {
                Err("this `schema` has no `type`, so it would allow anything. If it is a sample, name it `example`."
                    .into())
            }
            (schema, example) => Ok(schema.map(|schema| schema.0).or(example.map(|example| like(&example.0)))),
        }
    }

    /// The error says where and how the value departs from it.
    pub fn check(&self, value: &Json) -> Result<(), String> {
        let value = serde_json::to_value(value).map_err(|error| error.to_string())?;
        // The values are left out: they may be huge, or be those that are to be masked.
        let faults = self.validator.iter_errors(&value).take(MOST_FAULTS).map(|error| {
            let fault = match error.kind() {
                jsonschema::error::ValidationErrorKind::Enum { options } => format!("it must be one of {options}"),
                _ => error.masked_with("it").to_string(),
            };
            shortened(&placed(&error.instance_path().to_string(), &fault), LONGEST_FAULT)
        });
        let faults = Vec::from_iter(faults);
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

fn placed(pointer: &str, fault: &impl std::fmt::Display) -> String {
    if pointer.is_empty() { fault.to_string() } else { format!("at {pointer}, {fault}") }
}

/// Every field of the example is required, and an array's items are like its first.
fn like(example: &Value) -> Value {
    match example {
        Value::Null => json!({}),
        Value::Bool(_) => json!({ "type": "boolean" }),
        Value::Number(_) => json!({ "type": "number" }),
        Value::String(_) => json!({ "type": "string" }),
        Value::Array(items) => json!({ "type": "array", "items": like(items.first().unwrap_or(&Value::Null)) }),
        Value::Object(fields) if fields.is_empty() => json!({ "type": "object" }),
        Value::Object(fields) => {
            let properties = Map::from_iter(fields.iter().map(|(name, field)| (name.clone(), like(field))));
            json!({ "type": "object", "properties": properties, "required": Vec::from_iter(fields.keys()) })
        }
    }
}

/// A TOML value, or JSON in a string.
pub(super) struct Written(Value);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => {
                text.parse().map_err(|error| Error::custom(format!("this is not valid JSON: {error}.")))
            }
            other => Ok(from_toml(other)),
        }
        .map(Self)
    }
}

fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(fields) => fields.into_iter().map(|(name, field)| (name, from_toml(field))).collect(),
        plain => json!(plain),
    }
}
