//! What the model may pass to a tool: the schema that it is given, and the check of what it sends.

use crate::config::{Schema, Tool};
use crate::domain::text::shortened;
use crate::domain::{CallId, FrozenCall, Json, Object};
use crate::template::{Parameter, ParameterType};
use serde_json::{Map, Value, json};

const LARGEST_ARGUMENTS: usize = 256 * 1024;

pub fn schema(tool: &Tool) -> Value {
    let property = |parameter: &Parameter| {
        let mut property = match parameter.kind {
            _ if let Some(schema) = &parameter.schema => Value::clone(schema),
            ParameterType::Json => json!({ "anyOf": [{ "type": "object" }, { "type": "array", "items": {} }] }),
            kind => json!({ "type": kind.to_string() }),
        };
        if !parameter.description.is_empty() {
            property["description"] = parameter.description.as_str().into();
        }
        (parameter.key.clone(), property)
    };
    let properties: Map<_, _> = tool.parameters.iter().map(property).collect();
    let required: Vec<_> = tool.parameters.iter().filter(|p| p.default.is_none()).map(|p| &p.key).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// Returns the arguments in the tool's own order with defaults filled in, or everything that is wrong with them.
pub fn read_arguments(tool: &Tool, written: &str) -> Result<Object, String> {
    if written.len() > LARGEST_ARGUMENTS {
        return Err(format!("the arguments are larger than {} KiB", LARGEST_ARGUMENTS / 1024));
    }
    let mut given = match written.parse::<Json>() {
        Ok(Json::Object(given)) => given,
        Ok(other) => return Err(format!("the arguments must be a JSON object, not {}", other.type_name())),
        Err(_) if written.trim().is_empty() => Object::new(),
        Err(error) => return Err(format!("the arguments are not valid JSON: {error}")),
    };
    let (mut arguments, mut faults) = (Object::new(), Vec::new());
    for Parameter { key, kind, default, schema, .. } in &tool.parameters {
        let must_be_sent = schema.is_some() && default.is_none();
        match (given.swap_remove(key).filter(|value| must_be_sent || !matches!(value, Json::Null)), default) {
            (Some(value), _) if let Some(schema) = schema => {
                let checked = Schema::new(Value::clone(schema)).and_then(|schema| schema.check(&value));
                faults.extend(checked.err().map(|fault| format!("`{key}` is not valid: {fault}")));
                arguments.insert(key.clone(), value);
            }
            (None, Some(_)) if schema.is_some() => {}
            (Some(value), _) if !kind.admits(&value) => {
                faults.push(format!("`{key}` must have the type {kind}, but is {}", value.type_name()));
            }
            (Some(value), _) => drop(arguments.insert(key.clone(), value)),
            (None, Some(default)) => drop(arguments.insert(key.clone(), default.clone())),
            (None, None) => faults.push(format!("`{key}` is missing")),
        }
    }
    faults.extend(
        given.keys().take(10).map(|key| format!("`{}` is not an argument that you can set", shortened(key, 64))),
    );
    if faults.is_empty() { Ok(arguments) } else { Err(faults.join("; ")) }
}

/// A frozen call's arguments with a reviewer's changes, which pass the same checks as the model's. `None` if they
/// are as they were.
pub fn changed_arguments(tool: &Tool, call: &FrozenCall, changes: Object) -> Result<Option<Object>, String> {
    if let Some(name) =
        changes.keys().find(|&name| call.fixed.contains_key(name) && !call.parameters.contains_key(name))
    {
        return Err(format!("`{name}` is a fixed value, which cannot be edited"));
    }
    let as_text = |arguments: Object| Json::Object(arguments).to_string();
    let merged = call.parameters.clone().into_iter().chain(changes).collect();
    let arguments = read_arguments(tool, &as_text(merged))?;
    Ok((as_text(arguments.clone()) != as_text(call.parameters.clone())).then_some(arguments))
}

/// An argument as a person types it: a string without quotes, and anything else as JSON. What is not valid stays
/// a string, which the check then names as the wrong type.
pub fn typed_argument(tool: Option<&Tool>, name: &str, text: String) -> Result<Json, String> {
    let parameter = tool.and_then(|tool| tool.parameters.iter().find(|parameter| parameter.key == name));
    let could_be_thousands =
        |(whole, rest): (&str, &str)| rest.len() == 3 && matches!(whole.parse::<i16>().map(i16::abs), Ok(1..1000));
    match parameter.map(|parameter| parameter.kind) {
        None | Some(ParameterType::String) => Ok(Json::String(text)),
        Some(_) if text.trim().is_empty() => Ok(Json::Null),
        Some(ParameterType::Number) => match text.trim().split_once(['.', ',']) {
            Some((whole, rest)) if could_be_thousands((whole, rest)) => Err(format!(
                "`{name}` is {}, which could be read in two ways. Write {whole}{rest}, or {whole}.{rest}0.",
                text.trim()
            )),
            _ => Ok(text.replacen(',', ".", 1).parse().unwrap_or(Json::String(text))),
        },
        Some(_) => Ok(text.parse().unwrap_or(Json::String(text))),
    }
}

pub fn withdrawal_schema() -> Value {
    let request = json!({ "type": "string", "description": "The id in the call's PENDING result" });
    json!({ "type": "object", "properties": { "request": request }, "required": ["request"], "additionalProperties": false })
}

pub fn read_withdrawal(written: &str) -> Result<CallId, String> {
    #[derive(serde::Deserialize)]
    struct Withdrawal {
        request: CallId,
    }
    let withdrawal = serde_json::from_str::<Withdrawal>(written);
    withdrawal.map(|withdrawal| withdrawal.request).map_err(|_| "`request` must be the id in a PENDING result".into())
}
