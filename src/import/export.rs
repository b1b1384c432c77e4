//! Reading n8n's export, in each of the wrappings that it comes in.

use super::report::{Status, Verdict};
use crate::domain::items;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Deref;

const DEEPEST_WRAPPING: usize = 4;
const PACKAGES: [&str; 2] = ["@n8n/n8n-nodes-langchain.", "n8n-nodes-base."];

pub struct Workflow {
    pub file: String,
    pub id: Option<String>,
    pub name: String,
    pub zone: Option<String>,
    nodes: Vec<NodeData>,
}

pub struct NodeData {
    pub name: String,
    /// Its type, without the package if that is one of n8n's own.
    pub kind: String,
    pub version: f64,
    pub credentials: Value,
    pub is_disabled: bool,
    pub verdict: RefCell<Verdict>,
    parameters: Value,
    /// The paths of the parameters that have been asked for. The rest are reported.
    read: RefCell<HashSet<String>>,
    incoming: Vec<Edge>,
    outgoing: Vec<Edge>,
}

struct Edge {
    kind: String,
    /// The node at its other end.
    other: usize,
    /// Which of the receiving node's inputs it leads to.
    input: u64,
}

#[derive(Clone, Copy)]
pub struct Node<'w> {
    pub workflow: &'w Workflow,
    index: usize,
}

/// Tells nodes apart across workflows.
pub type NodeId = *const NodeData;

pub fn read(file: &str, bytes: &[u8]) -> Result<Vec<Workflow>, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let json: Value = serde_json::from_str(&text).map_err(|error| match text.trim_start().chars().next() {
        None => "the file is empty.".into(),
        Some('<') => "this is a web page. Download the workflow itself, as JSON.".into(),
        _ if bytes.starts_with(b"PK") => "this is a ZIP archive. Unpack it, and name the JSON files in it.".into(),
        _ => format!("this is not valid JSON: {error}. In n8n, choose Download in the workflow's menu."),
    })?;
    let workflows =
        Vec::from_iter(unwrapped(&json, DEEPEST_WRAPPING).into_iter().map(|found| Workflow::new(file, found)));
    match workflows.is_empty() {
        true if json[0].get("data").is_some_and(|_| json[0]["type"].is_string()) => {
            Err("these are credentials. Export the workflows.".into())
        }
        true => Err("this is no n8n workflow, which has a list of `nodes` and their `connections`.".into()),
        false => Ok(workflows),
    }
}

/// A template site's wrapper has a list of `nodes` of its own, so what is inside comes first.
fn unwrapped(json: &Value, depth: usize) -> Vec<&Value> {
    let inner = match json {
        _ if depth == 0 => Vec::new(),
        Value::Array(items) => items.iter().collect(),
        _ => ["workflow", "workflows", "data"].iter().filter_map(|key| json.get(key)).collect(),
    };
    let found = Vec::from_iter(inner.into_iter().flat_map(|inner| unwrapped(inner, depth - 1)));
    if found.is_empty() && json["nodes"].is_array() && json["connections"].is_object() { vec![json] } else { found }
}

/// A string, or a number's digits. Anything else is empty.
pub fn word(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

impl Workflow {
    fn new(file: &str, json: &Value) -> Self {
        let mut nodes = Vec::from_iter(items(&json["nodes"]).iter().map(|node| {
            let kind = word(&node["type"]);
            NodeData {
                name: word(&node["name"]),
                kind: PACKAGES.iter().find_map(|package| kind.strip_prefix(package)).unwrap_or(&kind).into(),
                version: word(&node["typeVersion"]).parse().unwrap_or(1.0),
                credentials: node["credentials"].clone(),
                is_disabled: node["disabled"] == true,
                verdict: RefCell::default(),
                parameters: node["parameters"].clone(),
                read: RefCell::default(),
                incoming: Vec::new(),
                outgoing: Vec::new(),
            }
        }));
        let places: HashMap<_, _> = nodes.iter().enumerate().map(|(index, node)| (node.name.clone(), index)).collect();
        for (source, kinds) in json["connections"].as_object().into_iter().flatten() {
            for (kind, outputs) in kinds.as_object().into_iter().flatten() {
                for edge in items(outputs).iter().flat_map(items) {
                    let Some((&from, &to)) = places.get(source).zip(places.get(&word(&edge["node"]))) else { continue };
                    let to_other =
                        |other| Edge { kind: kind.clone(), other, input: edge["index"].as_u64().unwrap_or_default() };
                    nodes[from].outgoing.push(to_other(to));
                    nodes[to].incoming.push(to_other(from));
                }
            }
        }
        nodes.iter_mut().for_each(|node| node.incoming.sort_by_key(|edge| edge.input));
        let optional = |value| Some(word(value)).filter(|word| !word.is_empty());
        Self {
            file: file.into(),
            id: optional(&json["id"]),
            name: word(&json["name"]),
            zone: optional(&json["settings"]["timezone"]),
            nodes,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> + Clone {
        (0..self.nodes.len()).map(|index| Node { workflow: self, index })
    }

    pub fn enabled<'w>(&'w self, kind: &'w str) -> impl Iterator<Item = Node<'w>> {
        self.nodes().filter(move |node| node.kind == kind && !node.is_disabled)
    }
}

impl Deref for Node<'_> {
    type Target = NodeData;

    fn deref(&self) -> &NodeData {
        &self.workflow.nodes[self.index]
    }
}

impl<'w> Node<'w> {
    fn data(self) -> &'w NodeData {
        &self.workflow.nodes[self.index]
    }

    pub fn id(self) -> NodeId {
        self.data()
    }

    /// A node that is switched off passes its data on, but is no model, memory or tool.
    fn along(self, edges: &[Edge], kind: &str) -> Vec<Self> {
        let mut seen = HashSet::new();
        let others = edges
            .iter()
            .filter(|edge| edge.kind == kind && seen.insert(edge.other))
            .map(|edge| Self { index: edge.other, ..self });
        others.filter(|node| kind == "main" || !node.is_disabled).collect()
    }

    pub fn inputs(self, kind: &str) -> Vec<Self> {
        self.along(&self.incoming, kind)
    }

    pub fn outputs(self, kind: &str) -> Vec<Self> {
        self.along(&self.outgoing, kind)
    }

    /// The parameter at a path such as `options.timeout`. For a resource locator, its value.
    pub fn get(self, path: &str) -> &'w Value {
        self.read.borrow_mut().insert(path.into());
        match self.peek(path) {
            locator if locator["__rl"] == true => &locator["value"],
            value => value,
        }
    }

    /// Without counting as carried over.
    pub fn peek(self, path: &str) -> &'w Value {
        path.split('.').fold(&self.data().parameters, |value, key| &value[key])
    }

    /// A choice from a list. n8n leaves one out that is at its default.
    pub fn choice(self, path: &str, usual: &'w str) -> &'w str {
        self.get(path)
            .as_str()
            .map(|choice| choice.trim_start_matches('='))
            .filter(|choice| !choice.is_empty())
            .unwrap_or(usual)
    }

    pub fn number(self, path: &str) -> Option<f64> {
        let number =
            word(self.peek(path)).trim_start_matches('=').parse().ok().filter(|number: &f64| number.is_finite());
        number.inspect(|_| _ = self.get(path))
    }

    /// Its `options.timeout`, as the config writes one.
    pub fn timeout(self) -> Option<String> {
        self.number("options.timeout").map(|millis| format!("{}s", (millis / 1000.0).ceil().max(1.0)))
    }

    /// Some published templates have had every parameter taken out.
    pub fn is_bare(self) -> bool {
        self.parameters.as_object().is_none_or(serde_json::Map::is_empty)
    }

    /// For parameters that mean nothing here.
    pub fn ignore(self, paths: &[&str]) {
        self.read.borrow_mut().extend(paths.iter().map(|&path| path.into()));
    }

    /// The parameters that are set, and that nothing has asked for.
    pub fn unread(self) -> Vec<String> {
        fn gather(value: &Value, path: String, read: &HashSet<String>, unread: &mut Vec<String>) {
            match value {
                _ if read.contains(&path) => {}
                Value::Object(fields) if value["__rl"] != true => {
                    fields.iter().for_each(|(key, field)| {
                        gather(field, if path.is_empty() { key.clone() } else { format!("{path}.{key}") }, read, unread)
                    });
                }
                _ if value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty) => {}
                _ => unread.push(path),
            }
        }
        let mut unread = Vec::new();
        self.ignore(&["notice"]);
        gather(&self.parameters, String::new(), &self.read.borrow(), &mut unread);
        unread
    }

    /// Its status only ever gets worse.
    pub fn mark(self, status: Status, note: impl Into<String>) {
        let (mut verdict, note) = (self.verdict.borrow_mut(), note.into());
        verdict.status = verdict.status.max(Some(status));
        if !note.is_empty() && !verdict.notes.contains(&note) {
            verdict.notes.push(note);
        }
    }

    pub fn note(self, note: impl Into<String>) {
        self.mark(Status::Imported, note);
    }

    pub fn needs(self, note: impl Into<String>) {
        self.mark(Status::NeedsValue, note);
    }

    /// What was noted of it on the way no longer holds.
    pub fn refuse(self, cause: impl Into<String>) {
        self.verdict.take();
        self.mark(Status::Unsupported, cause);
    }
}
