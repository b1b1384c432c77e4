//! `countersign import n8n`: from exported workflows to a config, and a report on every node.

mod agents;
mod channels;
mod credentials;
mod draft;
mod export;
mod expressions;
mod memory;
mod models;
mod report;
mod reviews;
mod settling;
mod text;
mod times;
mod tools;
mod triggers;

pub use report::{Report, Status};

use draft::Draft;
use export::{NodeId, Workflow};
use indexmap::IndexMap;
use std::collections::HashMap;

pub struct Imported {
    pub config: String,
    pub report: Report,
}

/// Why a node cannot be carried over, and what to do.
type Outcome<T> = Result<T, String>;

struct Importer<'w> {
    workflows: &'w [Workflow],
    draft: Draft,
    /// The name of each node that has become an agent, a tool, a model or a review.
    names: HashMap<NodeId, String>,
    /// The fields of `$context` that the present agent reads, each with its place in a webhook's body if it has one.
    context: IndexMap<String, Option<String>>,
    /// Set while a sub-workflow is being read.
    chain: Option<tools::Chain>,
}

/// `files` are names and contents. The error names the file and the cause.
pub fn n8n(files: &[(String, Vec<u8>)]) -> Result<Imported, String> {
    let mut workflows = Vec::new();
    for (name, bytes) in files {
        workflows.extend(export::read(name, bytes).map_err(|cause| format!("{name}: {cause}"))?);
    }
    let mut importer = Importer {
        workflows: &workflows,
        draft: Draft::new(),
        names: HashMap::new(),
        context: IndexMap::new(),
        chain: None,
    };
    importer.agents()?;
    let config = settling::settle(importer.draft, &workflows)?;
    Ok(Imported { config, report: Report::on(&workflows) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    /// The same text stands wherever the importer takes one apart.
    #[test]
    fn fuzzed_values_end_in_a_config_that_loads() {
        let samples = [
            r#"={"a": {{ $fromAI('a', `b`, 'number') }}, "é": "{{ $('Set').item.json["b c"].trim() }} {x}"}"#,
            "=https://u:p@a.example/{{ $now.plus(1, 'day').format('dd') }}?key=${1}&q={{ $json.q }}",
            "=SELECT * FROM a WHERE b LIKE '%{{ $json.chatInput }}%' AND c = $1",
        ];
        crate::fuzz::fuzz(&samples, |text| {
            let nodes = json!([
                { "name": "A", "type": "agent", "parameters": { "options": { "systemMessage": text } } },
                { "name": "B", "type": "toolHttpRequest", "parameters": { "url": text } },
                { "name": "C", "type": "toolHttpRequest", "parameters": { "method": "POST", "sendBody": true, "specifyBody": "json", "jsonBody": text } },
                { "name": text, "type": "postgresTool", "parameters": { "operation": "executeQuery", "query": text } },
            ]);
            let to_agent = json!({ "ai_tool": [[{ "node": "A" }]] });
            let export = json!({ "nodes": nodes, "connections": { "B": to_agent, "C": to_agent, text: to_agent } });
            super::n8n(&[(String::new(), export.to_string().into())]).map(drop).expect("no config was made");
        });
    }
}
