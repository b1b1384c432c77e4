//! A value that the model fills in: `$fromAI(key, description?, type?, default?)`.

use crate::domain::Json;
use crate::domain::text::is_plain_name;
use std::sync::Arc;
use strum::EnumString;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub key: String,
    pub description: String,
    pub kind: ParameterType,
    /// Without one, the model must give a value.
    pub default: Option<Json>,
    /// For an argument that an API describes. One that is optional is then left out, and has no default.
    pub schema: Option<Arc<serde_json::Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, strum::Display)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ParameterType {
    String,
    Number,
    Boolean,
    Json,
}

impl ParameterType {
    pub fn admits(self, value: &Json) -> bool {
        matches!(
            (self, value),
            (Self::String, Json::String(_))
                | (Self::Number, Json::Number(_))
                | (Self::Boolean, Json::Bool(_))
                | (Self::Json, Json::Object(_) | Json::Array(_))
        )
    }
}

impl Parameter {
    pub fn described_by(schema: Arc<serde_json::Value>, key: String, is_required: bool) -> Self {
        let choices =
            Vec::from_iter(schema["anyOf"].as_array().into_iter().flatten().filter(|choice| choice["type"] != "null"));
        let types = &if let [only] = choices[..] { only } else { &*schema }["type"];
        let kind = match types.as_str().or(types[0].as_str()) {
            Some("boolean") => ParameterType::Boolean,
            Some("string") => ParameterType::String,
            Some("number" | "integer") => ParameterType::Number,
            _ => ParameterType::Json,
        };
        let description = schema["description"].as_str().unwrap_or_default().into();
        Self { key, description, kind, default: (!is_required).then_some(Json::Null), schema: Some(schema) }
    }

    pub fn is_just_a_key(&self) -> bool {
        self.description.is_empty() && self.kind == ParameterType::String && self.default.is_none()
    }

    pub(super) fn from_arguments(arguments: &[Json]) -> Result<Self, String> {
        let text = |index: usize| match arguments.get(index) {
            Some(Json::String(text)) => Ok(text.as_str()),
            None | Some(Json::Null) => Ok(""),
            Some(other) => Err(format!("argument {} of $fromAI must be a string, not {other}", index + 1)),
        };
        let key = text(0)?;
        if !is_plain_name(key) {
            return Err(format!("`{key}` cannot be a $fromAI key. Use 1 to 64 letters, digits, `_` or `-`."));
        }
        let kind = match text(2)? {
            "" => ParameterType::String,
            name => name
                .parse()
                .map_err(|_| format!("`{name}` is not a $fromAI type. Use string, number, boolean or json."))?,
        };
        let default = arguments.get(3).cloned();
        if let Some(default) = default.as_ref().filter(|value| !matches!(value, Json::Null) && !kind.admits(value)) {
            return Err(format!("the default of `{key}` is {}, but its type is {kind}.", default.type_name()));
        }
        Ok(Self { key: key.to_owned(), description: text(1)?.to_owned(), kind, default, schema: None })
    }
}
