//! The steps around an agent's model: its `input`, its `output` and its `routes`.

use super::schema::{Schema, Written};
use crate::template::{Expression, Shape, Template};
use serde::Deserialize;
use serde_json::json;
use std::num::NonZeroU32;

#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenInput")]
pub struct InputConfig {
    pub schema: Option<Schema>,
    /// Replaces `$input`.
    pub reshape: Option<Shape>,
    /// The fields that the model is not to see.
    pub mask: Vec<String>,
    /// What the model reads. Without it, `$input` as JSON.
    pub text: Option<Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenInput {
    schema: Option<Written>,
    example: Option<Written>,
    reshape: Option<Shape>,
    #[serde(default)]
    mask: Vec<String>,
    text: Option<Template>,
}

impl TryFrom<WrittenInput> for InputConfig {
    type Error = String;

    fn try_from(WrittenInput { schema, example, reshape, mask, text }: WrittenInput) -> Result<Self, String> {
        Ok(Self { schema: Schema::either(schema, example)?.map(Schema::new).transpose()?, reshape, mask, text })
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenOutput")]
pub struct Output {
    pub schema: Schema,
    /// What a person is sent. Without it, the JSON.
    pub reply: Option<Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenOutput {
    schema: Option<Written>,
    example: Option<Written>,
    /// Of what `schema` or `example` describes, or else of strings.
    #[serde(default)]
    list: bool,
    max_items: Option<NonZeroU32>,
    reply: Option<Template>,
}

impl TryFrom<WrittenOutput> for Output {
    type Error = String;

    fn try_from(WrittenOutput { schema, example, list, max_items, reply }: WrittenOutput) -> Result<Self, String> {
        let mut source = match (Schema::either(schema, example)?, list) {
            (None, false) => return Err("this describes nothing. Add `schema`, `example` or `list = true`.".into()),
            (Some(source), _) if !list || source["type"] == "array" => source,
            (item, _) => {
                nested(item.unwrap_or(json!({ "type": "string" })), |item| json!({ "type": "array", "items": item }))
            }
        };
        match max_items {
            Some(most) if source["type"] == "array" => source["maxItems"] = most.get().into(),
            Some(_) => return Err("`max_items` is for a list. Add `list = true`.".into()),
            None => {}
        }
        Ok(Self { schema: Schema::new(source)?, reply })
    }
}

impl Output {
    /// The one field of the object in which a model gives a list.
    pub const ITEMS: &str = "items";

    pub fn is_list(&self) -> bool {
        self.schema.source["type"] == "array"
    }

    /// Providers can only hold a model to an object.
    pub fn schema_for_model(&self) -> serde_json::Value {
        let as_field =
            |list| json!({ "type": "object", "properties": { Self::ITEMS: list }, "required": [Self::ITEMS] });
        if self.is_list() { nested(self.schema.source.clone(), as_field) } else { self.schema.source.clone() }
    }
}

/// Puts a schema inside another. Its definitions stay at the root, where its references look for them.
fn nested(
    mut inner: serde_json::Value,
    around: impl FnOnce(serde_json::Value) -> serde_json::Value,
) -> serde_json::Value {
    let take = |key| Some((key, inner.as_object_mut()?.remove(key)?));
    let of_root = Vec::from_iter(["$schema", "$defs", "definitions"].into_iter().filter_map(take));
    let mut outer = around(inner);
    of_root.into_iter().for_each(|(key, value)| outer[key] = value);
    outer
}

/// A call that follows from the validated output.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// Without it, the call is always made.
    pub when: Option<Expression>,
    pub call: String,
    pub with: Option<Shape>,
}
