//! The Code Tool, as a workflow without steps.

use super::Job;
use crate::domain::items;
use crate::import::export::{Node, word};
use crate::import::text::{Text, argument, pattern};
use crate::import::{Importer, Outcome};
use regex::Regex;
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

/// What only Node.js or n8n has.
static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:require|fetch|setTimeout)\(|\bawait\b|\b(?:Buffer|DateTime|Intl|process)\.|\bnew URL\b|this\.helpers|\$(?:\(|json\b|input\b|node\b|env\b|vars\b|from[Aa][Ii]\b|getWorkflow\w+|now\b|today\b)",
    )
});

impl<'w> Importer<'w> {
    pub(super) fn code(&mut self, Job { node, .. }: Job) -> Outcome<Value> {
        let code = word(node.get("jsCode"));
        if node.choice("language", "javaScript") != "javaScript" || code.trim().is_empty() {
            return Err("It has no JavaScript. Put its code behind an `http` tool or an MCP server.".into());
        }
        if let Some(found) = FOREIGN.find(&code) {
            return Err(format!(
                "It uses `{}`, and code here has nothing but its arguments. Put it behind an `http` tool or an MCP server.",
                found.as_str()
            ));
        }
        let (inputs, is_object) = arguments_of(node)?;
        let console =
            if code.contains("console.") { "const console = { log() {}, warn() {}, error() {} };\n" } else { "" };
        // A copy, because the code may change it or ask for a field that it lacks.
        let query = if is_object { "JSON.parse(JSON.stringify(inputs))" } else { "inputs.query" };
        node.note("It runs in strict mode, for two seconds at most. Try it with `countersign tools call`.");
        Ok(
            json!({ "kind": "workflow", "inputs": inputs, "result": format!("{{{{ (query => {{\n{console}{}\n}})({query}) }}}}", code.trim_start_matches('=').trim()) }),
        )
    }
}

/// Of a node that has “Specify Input Schema”, and whether it is on. Without it, there is one text named `query`.
pub(super) fn arguments_of(node: Node) -> Outcome<(Map<String, Value>, bool)> {
    let input = |name: &str, description: &str, kind, is_required| {
        (name.into(), Text::script(argument(name, description, kind, is_required)).written().into())
    };
    if node.get("specifyInputSchema") != true {
        node.ignore(&["schemaType", "inputSchema", "jsonSchemaExample"]);
        return Ok((Map::from_iter([input("query", "The input, as text", "string", true)]), false));
    }
    let is_schema = node.choice("schemaType", "fromJson") == "manual";
    let json: Value =
        word(node.get(if is_schema { "inputSchema" } else { "jsonSchemaExample" })).parse().unwrap_or_default();
    let fields = if is_schema { &json["properties"] } else { &json }
        .as_object()
        .ok_or("Its input schema is no JSON object. Mend it, and export again.")?;
    let field = |(name, field): (&String, &Value)| {
        let kind = match (is_schema, field) {
            (true, _) => [("string", "string"), ("number", "number"), ("integer", "number"), ("boolean", "boolean")]
                .into_iter()
                .find(|(theirs, _)| field["type"] == *theirs)
                .map_or("json", |(_, ours)| ours),
            (_, Value::Number(_)) => "number",
            (_, Value::Bool(_)) => "boolean",
            (_, Value::Array(_) | Value::Object(_)) => "json",
            _ => "string",
        };
        let description =
            if kind == "json" || field.get("enum").is_some() { field.to_string() } else { word(&field["description"]) };
        input(name, &description, kind, !is_schema || items(&json["required"]).contains(&name.as_str().into()))
    };
    Ok((fields.iter().map(field).collect(), true))
}
