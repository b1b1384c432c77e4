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
