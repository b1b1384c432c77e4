//! What became of each node.

use super::export::{Node, Workflow};
use crate::domain::text::visible;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Imported,
    NeedsValue,
    Unsupported,
}

#[derive(Default)]
pub struct Verdict {
    /// `None` until something has looked at the node.
    pub status: Option<Status>,
    /// Such as `tools.refund`.
    pub section: Option<String>,
    pub notes: Vec<String>,
}

pub struct Report {
    /// Each workflow's title, and its nodes.
    pub workflows: Vec<(String, Vec<Entry>)>,
    /// For each agent, the types of its model, memory and tools that are unsupported, and whether any needs a value.
    pub agents: Vec<(Vec<String>, bool)>,
}

pub struct Entry {
    pub node: String,
    pub kind: String,
    pub status: Status,
    pub section: Option<String>,
    pub notes: Vec<String>,
}

impl Report {
    pub(super) fn on(workflows: &[Workflow]) -> Self {
        let listed = |workflow: &Workflow| {
            let title = if workflow.name.is_empty() {
                workflow.file.clone()
            } else {
                format!("{} ({})", workflow.name, workflow.file)
            };
            let mut entries = Vec::from_iter(workflow.nodes().filter(|node| node.kind != "stickyNote").map(entry));
            entries.sort_by_key(|entry| entry.status);
            (title, entries)
        };
        let gaps = |agent: Node| {
            let parts = parts_of(agent);
            let with = |status| parts.iter().filter(move |&&part| entry(part).status == status);
            (
                with(Status::Unsupported).map(|part| part.kind.clone()).collect(),
                with(Status::NeedsValue).next().is_some(),
            )
        };
        let agents = workflows.iter().flat_map(|workflow| workflow.enabled("agent")).map(gaps).collect();
        Self { workflows: workflows.iter().map(listed).collect(), agents }
    }
}

/// An agent, and its models, memory and tools at every depth.
fn parts_of(agent: Node) -> Vec<Node> {
    let (mut parts, mut done) = (vec![agent], 0);
    while let Some(&part) = parts.get(done) {
        let has_parts = ["agent", "agentTool"].contains(&part.kind.as_str()) || part.kind.ends_with("HitlTool");
        for inner in ["ai_languageModel", "ai_memory", "ai_tool"]
            .into_iter()
            .filter(|_| has_parts)
            .flat_map(|kind| part.inputs(kind))
        {
            parts.extend(parts.iter().all(|known| known.id() != inner.id()).then_some(inner));
        }
        done += 1;
    }
    parts
}

fn entry(node: Node) -> Entry {
    let verdict = node.verdict.borrow();
    let notes = if verdict.status.is_some() { verdict.notes.clone() } else { vec![advice_on_untouched(node).into()] };
    let status = verdict.status.unwrap_or(Status::Unsupported);
    Entry { node: node.name.clone(), kind: node.kind.clone(), status, section: verdict.section.clone(), notes }
}

fn advice_on_untouched(node: Node) -> &'static str {
    let kind = node.kind.to_lowercase();
    match () {
        () if node.is_disabled => "It is switched off.",
        () if kind.ends_with("trigger") || kind == "webhook" => {
            "It starts no agent here. Have its source call the API or a webhook trigger."
        }
        () if node.inputs("main").is_empty() && node.outputs("main").is_empty() => {
            "No agent that was imported uses it."
        }
        () => {
            "It is a step outside any agent. Keep it in n8n around a call of the API, or make it a tool, a lookup or a route."
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |text: &str| visible(text).replace('\n', " ");
        let mut counts = [0; 3];
        for (title, entries) in &self.workflows {
            writeln!(f, "{}", line(title))?;
            for Entry { node, kind, status, section, notes } in entries {
                counts[*status as usize] += 1;
                let (status, section) = (
                    ["imported", "needs a value", "unsupported"][*status as usize],
                    section.iter().map(|name| format!(" → {name}")),
                );
                writeln!(f, "  {status:13}  {} ({}){}", line(node), line(kind), String::from_iter(section))?;
                notes.iter().try_for_each(|note| writeln!(f, "{:19}{}", "", line(note)))?;
            }
        }
        let [imported, in_need, unsupported] = counts;
        write!(f, "{imported} imported, {in_need} in need of a value, {unsupported} unsupported.")
    }
}
