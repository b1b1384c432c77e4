//! From the JSON Schemas of another system to arguments that every model provider takes.

use crate::domain::text::{made_plain, shortened};
use crate::template::{Fixed, Parameter};
use serde_json::{Map, Value, json};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// Schemas that refer to each other can be vast, so an argument's is cut at the depth where it has more parts.
const MOST_PARTS: usize = 150;
const DEEPEST: usize = 6;
const LONGEST_DESCRIPTION: usize = 1000;
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "object", "array", "null"];
const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

/// The document that `$ref`s point into.
#[derive(Clone, Copy)]
pub(super) struct Schemas<'d>(pub &'d Value);

pub(super) struct Property<'d> {
    pub name: &'d str,
    pub schema: &'d Value,
    pub is_required: bool,
}

impl<'d> Schemas<'d> {
    /// Null for a reference that leads nowhere, or out of the document.
    pub fn resolve(self, mut value: &'d Value) -> &'d Value {
        for _ in 0..DEEPEST {
            let Some(reference) = value["$ref"].as_str() else { return value };
            let pointer = reference
                .strip_prefix('#')
                .map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
            value = pointer.and_then(|pointer| self.0.pointer(&pointer)).unwrap_or(&Value::Null);
        }
        &Value::Null
    }

    /// The schema, what it refers to, and the parts of its `allOf`.
    fn layers(self, schema: &'d Value) -> Vec<&'d Value> {
        let (mut layers, mut done) = (vec![schema], 0);
        while let Some(&layer) = layers.get(done).filter(|_| done < MOST_PARTS) {
            let referred = layer.get("$ref").map(|_| self.resolve(layer));
            let more = referred.into_iter().chain(layer["allOf"].as_array().into_iter().flatten());
            layers.extend(Vec::from_iter(more.filter(|new| !layers.iter().any(|known| std::ptr::eq(*known, *new)))));
            done += 1;
        }
        layers
    }

    pub fn keyword(self, schema: &'d Value, keyword: &str) -> &'d Value {
        self.layers(schema).into_iter().find_map(|layer| layer.get(keyword)).unwrap_or(&Value::Null)
    }

    /// Also if that is one of several types that it allows.
    pub fn is_of_type(self, schema: &'d Value, name: &str) -> bool {
        let choices = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| self.keyword(schema, keyword).as_array());
        [schema]
            .into_iter()
            .chain(choices.flatten())
            .map(|schema| self.keyword(schema, "type"))
            .any(|kind| kind == name || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == name)))
    }

    /// Whether its own fields may be in another file.
    pub fn leads_outside(self, schema: &'d Value) -> bool {
        self.layers(schema).iter().any(|layer| layer.get("$ref").is_some() && self.resolve(layer).is_null())
    }

    /// Those that can be sent.
    pub fn properties(self, schema: &'d Value) -> Vec<Property<'d>> {
        let layers = self.layers(schema);
        let required = Vec::from_iter(layers.iter().filter_map(|layer| layer["required"].as_array()).flatten());
        let all = layers.iter().rev().filter_map(|layer| layer["properties"].as_object()).flatten();
        (indexmap::IndexMap::<_, _>::from_iter(all).into_iter())
            .filter(|(_, schema)| self.keyword(schema, "readOnly") != true)
            .map(|(name, schema)| Property { name, schema, is_required: required.iter().any(|needed| *needed == name) })
            .collect()
    }

    /// With no reference left in it.
    fn inline(self, schema: &'d Value) -> Value {
        let (mut deepest, mut left_before) = (self.outline(schema).into(), MOST_PARTS - 1);
        for depth in 1..=DEEPEST {
            let mut parts_left = MOST_PARTS;
            match self.cut(schema, depth, &mut parts_left) {
                Some(cut) if parts_left < left_before => (deepest, left_before) = (cut, parts_left),
                _ => break,
            }
        }
        deepest
    }

    /// `None` if it has more parts than are left.
    fn cut(self, schema: &'d Value, depth: usize, parts_left: &mut usize) -> Option<Value> {
        *parts_left = parts_left.checked_sub(1)?;
        let mut cut = self.outline(schema);
        let Some(depth) = depth.checked_sub(1) else { return Some(cut.into()) };
        if let items @ Value::Object(_) = self.keyword(schema, "items") {
            cut.insert("items".into(), self.cut(items, depth, parts_left)?);
        }
        // Alternatives that have been cut may overlap, which `oneOf` would refuse.
        if let Some(choices) = self
            .keyword(schema, "anyOf")
            .as_array()
            .or(self.keyword(schema, "oneOf").as_array())
            .filter(|choices| !choices.is_empty())
        {
            cut.insert(
                "anyOf".into(),
                choices.iter().map(|choice| self.cut(choice, depth, parts_left)).collect::<Option<_>>()?,
            );
        }
        let properties = self.properties(schema);
        if !properties.is_empty() {
            let each = properties
                .iter()
                .map(|property| Some((property.name.to_owned(), self.cut(property.schema, depth, parts_left)?)));
            cut.insert("properties".into(), each.collect::<Option<Map<_, _>>>()?.into());
            cut.insert(
                "required".into(),
                properties.iter().filter(|property| property.is_required).map(|property| property.name).collect(),
            );
        }
        Some(cut.into())
    }

    /// The keywords that hold no further schema. The target still checks what is left out here.
    fn outline(self, schema: &'d Value) -> Map<String, Value> {
        let layers = self.layers(schema);
        let keyword = |name: &str| layers.iter().find_map(|layer| layer.get(name));
        let mut types = Vec::from_iter(TYPES.into_iter().filter(|&name| {
            keyword("type")
                .is_some_and(|kind| kind == name || kind.as_array().is_some_and(|kinds| kinds.contains(&name.into())))
        }));
        if !types.is_empty() && !types.contains(&"null") && keyword("nullable") == Some(&Value::Bool(true)) {
            types.push("null");
        }
        let choices = keyword("enum")
            .filter(|choices| choices.as_array().is_some_and(|choices| (1..=MOST_PARTS).contains(&choices.len())));
        let text = |name| Some(json!(shortened(keyword(name)?.as_str()?, LONGEST_DESCRIPTION)));
        let fields = [
            ("type", types.first().map(|first| if types.len() == 1 { json!(first) } else { json!(types) })),
            ("description", text("description")),
            ("format", text("format")),
            ("enum", choices.cloned().or(keyword("const").map(|only| json!([only])))),
            ("default", keyword("default").cloned()),
            // OpenAI refuses an array without it.
            ("items", types.contains(&"array").then(|| json!({}))),
        ];
        let bounds = BOUNDS.map(|name| {
            (
                name,
                keyword(name).filter(|bound| bound.is_u64() || (name.ends_with("mum") && bound.is_number())).cloned(),
            )
        });
        fields.into_iter().chain(bounds).filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// At any depth of a schema that has no references left.
pub(super) fn has_field(schema: &Value, key: &str) -> bool {
    let mut fields = schema["properties"].as_object().into_iter().flatten();
    let mut others = schema.get("items").into_iter().chain(schema["anyOf"].as_array().into_iter().flatten());
    fields.any(|(name, field)| made_plain(name) == key || has_field(field, key))
        || others.any(|other| has_field(other, key))
}

/// Gives the arguments of one operation their keys.
pub(super) struct Arguments<'d> {
    pub schemas: Schemas<'d>,
    fixed: Fixed,
    taken: Vec<String>,
    inlined: Inlined,
}

/// By their references. The operations of a document share most of their schemas.
pub(super) type Inlined = Rc<RefCell<HashMap<String, Arc<Value>>>>;

impl<'d> Arguments<'d> {
    pub fn new(schemas: Schemas<'d>, fixed: Fixed, inlined: Inlined) -> Self {
        Self { schemas, fixed, taken: Vec::new(), inlined }
    }

    pub fn add(&mut self, place: &str, property: &Property<'d>, description: Option<&str>) -> Parameter {
        self.add_as(property.name, place, property, description)
    }

    /// A name that stands in two places is two arguments, unless it is fixed: the model must then have neither.
    pub fn add_as(&mut self, name: &str, place: &str, property: &Property<'d>, description: Option<&str>) -> Parameter {
        // `filter[owner]` is fixed by `owner` too.
        let mut key =
            Some(made_plain(property.name)).filter(|key| self.fixed.contains_key(key)).unwrap_or(made_plain(name));
        while self.taken.contains(&key) && !self.fixed.contains_key(&key) {
            key = made_plain(&format!("{place}_{key}"));
        }
        let inline = || Arc::new(self.schemas.inline(property.schema));
        let is_alone = property.schema.as_object().is_some_and(|keywords| keywords.len() == 1);
        let mut schema = match property.schema["$ref"].as_str().filter(|_| is_alone) {
            Some(reference) => self.inlined.borrow_mut().entry(reference.into()).or_insert_with(inline).clone(),
            None => inline(),
        };
        if let Some(description) = description {
            Arc::make_mut(&mut schema)["description"] = shortened(description, LONGEST_DESCRIPTION).into();
        }
        Parameter::described_by(schema, self.taken.push_mut(key).clone(), property.is_required)
    }
}
