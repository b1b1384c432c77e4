//! The form in which a reviewer changes a call's arguments.

use crate::domain::text::visible;
use crate::domain::{Call, Json, Object};
use crate::gate::Gate;
use crate::tools;
use indexmap::IndexMap;
use minijinja::{Value, context};
use serde::Deserialize;

/// Keeps an argument's name apart from the form's other fields.
const PREFIX: &str = "argument.";

/// What was typed, by the name of its input.
#[derive(Deserialize)]
pub(super) struct Fields(IndexMap<String, String>);

impl Fields {
    pub fn is_empty(&self) -> bool {
        self.arguments().next().is_none()
    }

    fn arguments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(input, text)| Some((input.strip_prefix(PREFIX)?, text.as_str())))
    }

    /// Only what differs, so that no value is changed by its trip through a browser.
    pub async fn changes(&self, call: &Call, gate: &Gate) -> Result<Object, String> {
        let tool = gate.tool_of(&call.origin.agent, &call.frozen.tool).await.ok();
        let typed = self.arguments().map(|(name, text)| (name, text.replace("\r\n", "\n")));
        let is_changed = |(name, text): &(&str, String)| {
            call.frozen.parameters.get(*name).is_none_or(|value| as_typed(value) != *text)
        };
        let value_of =
            |(name, text): (&str, String)| Ok((name.to_owned(), tools::typed_argument(tool.as_deref(), name, text)?));
        typed.filter(is_changed).map(value_of).collect()
    }
}

/// One for each argument. `typed` is what a refused attempt held.
pub(super) fn inputs(call: &Call, typed: Option<&Fields>) -> Vec<Value> {
    let input = |(name, value): (&String, &Json)| {
        let input = format!("{PREFIX}{name}");
        let text = typed.and_then(|typed| typed.0.get(&input)).cloned().unwrap_or_else(|| as_typed(value));
        let rows = text.split('\n').map(|line| 1 + line.len() / 80).sum::<usize>().clamp(1, 16);
        context! { name, input, text, rows, original => as_typed(value) }
    };
    call.frozen.parameters.iter().map(input).collect()
}

/// Hidden characters are spelled out here too. In a value that is then changed, they run as they were shown.
fn as_typed(value: &Json) -> String {
    match value {
        Json::String(text) => visible(text),
        Json::Null => String::new(),
        other => visible(&format!("{other:#}")),
    }
}
