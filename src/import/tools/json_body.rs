//! n8n pastes values into the text of a JSON body. Here the body is a structure, so that a value cannot break out of its place.

use super::http::Pairs;
use crate::import::Outcome;
use crate::import::text::{Text, pattern};
use crate::template::{Expression, ParameterType};
use regex::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

/// A JSON string, or an expression outside any.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"(?s)"(?:[^"\\]|\\.)*"|({})"#, Text::MARK)));
/// Starts a string that stands for an expression without quotes around it.
const BARE: char = '\u{F8F2}';

pub(super) const NAMED_BY_MODEL: &str = "The model chooses the names of its parameters, and here it only fills in values. Name them in n8n, and export again.";

fn parsed(text: &Text) -> Outcome<Value> {
    let quoted = |found: &Captures| {
        found.get(1).map_or_else(|| found[0].replace('\n', "\\n"), |mark| format!("\"{BARE}{}\"", mark.as_str()))
    };
    serde_json::from_str(&TOKEN.replace_all(&text.marked(), quoted)).map_err(|_| {
        "Its JSON is not valid once each expression counts as one value. Write the tool's `body` by hand.".into()
    })
}

pub(super) fn shape(text: &Text) -> Outcome<Value> {
    restored(parsed(text)?, text)
}

pub(super) fn pairs(text: &Text) -> Outcome<Pairs> {
    let Value::Object(fields) = parsed(text)? else {
        return Err(NAMED_BY_MODEL.into());
    };
    let pair = |(name, value): (String, Value)| {
        Ok((fixed(name)?, text.restored(value.as_str().map_or(value.to_string(), Into::into).trim_start_matches(BARE))))
    };
    fields.into_iter().map(pair).collect()
}

fn fixed(name: String) -> Outcome<String> {
    if Text::has_marks(&name) {
        Err("An expression names a field of its JSON. Write the tool's `body` by hand.".into())
    } else {
        Ok(name)
    }
}

fn restored(value: Value, text: &Text) -> Outcome<Value> {
    Ok(match value {
        Value::Null => Text::script("null").written().into(),
        Value::Array(items) => items.into_iter().map(|item| restored(item, text)).collect::<Outcome<_>>()?,
        Value::Object(fields) => Value::Object(
            fields
                .into_iter()
                .map(|(name, field)| Ok((fixed(name)?, restored(field, text)?)))
                .collect::<Outcome<_>>()?,
        ),
        Value::String(marked) => {
            typed(text.restored(marked.trim_start_matches(BARE)), marked.starts_with(BARE)).written().into()
        }
        other => other,
    })
}

/// Between quotes a value was a string, whatever it is. Without them, a string was read as JSON.
fn typed(text: Text, is_bare: bool) -> Text {
    let Some(source) = text.whole_script().filter(|_| text.0.len() == 1) else { return text };
    let argument = Expression::parse(source)
        .ok()
        .filter(|parsed| parsed.bare_key().is_some())
        .map(|parsed| parsed.parameters()[0].kind);
    match (argument, is_bare) {
        (Some(ParameterType::String), true) => Text::script(format!("JSON.parse({source})")),
        (Some(ParameterType::Number | ParameterType::Boolean), false) => Text::script(format!("String({source})")),
        (None, true) if source.starts_with("JSON.stringify(") => Text::script(format!("JSON.parse({source})")),
        _ => text,
    }
}
