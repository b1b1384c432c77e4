//! How long a config takes to load with an OpenAPI document of 1 MB and of 10 MB, whose schemas all refer to each other.

use anyhow::Result;
use countersign::config::Config;
use serde_json::{Map, Value, json};
use std::time::Instant;

fn document(things: usize) -> Value {
    let reference = |number: usize| json!({ "$ref": format!("#/components/schemas/Thing{}", number % things) });
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for thing in 0..things {
        let field = |number: usize| match number % 5 {
            0 => (format!("link{number}"), reference(thing * 7 + number)),
            _ => (
                format!("field{number}"),
                json!({ "type": "string", "description": "What this field is for, in a sentence. ".repeat(3) }),
            ),
        };
        schemas.insert(
            format!("Thing{thing}"),
            json!({ "type": "object", "properties": Map::from_iter((0..30).map(field)) }),
        );
        let content = json!({ "content": { "application/json": { "schema": reference(thing) } } });
        let item = json!({
            "parameters": [{ "name": "id", "in": "path", "required": true, "schema": { "type": "string" } }],
            "get": { "operationId": format!("get{thing}"), "responses": { "200": content } },
            "put": { "operationId": format!("put{thing}"), "requestBody": content, "responses": { "200": content } },
        });
        paths.insert(format!("/things{thing}/{{id}}"), item);
    }
    json!({ "openapi": "3.1.0", "servers": [{ "url": "https://example.com" }], "paths": paths, "components": { "schemas": schemas } })
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("script.toml"), "rules = []")?;
    for things in [225, 2250] {
        let document = document(things);
        for (form, text) in [("JSON", document.to_string()), ("YAML", yaml_serde::to_string(&document)?)] {
            std::fs::write(folder.path().join("api"), &text)?;
            for include in ["'get1?', 'put1?'", ""] {
                let config = format!(
                    "models.main = {{ provider = 'scripted', script = 'script.toml' }}
                     agents.desk = {{ model = 'main', tools = ['api'] }}
                     tools.api = {{ kind = 'openapi', spec = 'api', review = 'none', include = [{include}] }}"
                );
                let (began, config) =
                    (Instant::now(), Config::parse(&config, &folder.path().join("config.toml"), &Default::default())?);
                println!(
                    "{:.1} MB of {form}, {} tools: {} ms",
                    text.len() as f64 / 1e6,
                    config.tools.len(),
                    began.elapsed().as_millis()
                );
            }
        }
    }
    Ok(())
}
