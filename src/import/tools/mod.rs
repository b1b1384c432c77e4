//! Tool nodes. Each module turns one family of them into the fields of a `[tools]` section.

mod calendar;
mod code;
mod gmail;
mod http;
mod json_body;
mod legacy_http;
mod sheets;
mod simple;
mod sql;
mod workflows;

pub(super) use workflows::Chain;

use super::draft::USUAL_REVIEW;
use super::export::{Node, word};
use super::expressions::{Purpose, Reader};
use super::text::{Text, plain};
use super::{Importer, Outcome};
use crate::domain::{REQUESTER, items};
use serde_json::{Value, json};

/// A tool that is being made.
#[derive(Clone, Copy)]
struct Job<'w, 'n> {
    reader: Reader<'w>,
    node: Node<'w>,
    name: &'n str,
    is_in_chat: bool,
}

impl<'w> Importer<'w> {
    pub(super) fn tools_of(&mut self, agent: Node<'w>, root: Node<'w>, is_in_chat: bool) -> Vec<String> {
        let mut names = indexmap::IndexSet::new();
        for node in agent.inputs("ai_tool") {
            let review = node.kind.ends_with("HitlTool").then(|| self.review(node, root));
            for node in if review.is_some() { node.inputs("ai_tool") } else { vec![node] } {
                let Some(name) = self.tool(node, root, is_in_chat) else { continue };
                review.iter().for_each(|review| self.gate(node, &name, review));
                names.insert(name);
            }
        }
        names.into_iter().collect()
    }

    /// A tool has one review. Of two, the user's own confirmation gives way.
    fn gate(&mut self, node: Node, tool: &str, review: &str) {
        let earlier = self.draft.fields_of("tools", tool).map(|fields| word(&fields["review"])).unwrap_or_default();
        if !["", USUAL_REVIEW, review].contains(&earlier.as_str()) {
            node.needs(format!("It was behind the reviews {earlier} and {review}, and can have one. For both, copy the tool or add `rules`."));
            if self.draft.fields_of("reviews", &earlier).is_some_and(|fields| fields["reviewers"] != json!([REQUESTER]))
            {
                return;
            }
        }
        node.verdict.borrow_mut().notes.retain(|note| note != super::reviews::ADDED);
        let Some(fields) = self.draft.fields_of("tools", tool) else { return };
        fields["review"] = review.into();
        // A set's `review` only covers the members that write, and n8n's covers all.
        let members = if fields["kind"] == "catalogue" { items(&fields["include"]).to_vec() } else { Vec::new() };
        members.iter().for_each(|member| fields["tools"][word(member)]["review"] = review.into());
    }

    /// Returns its name, unless it is unsupported.
    fn tool(&mut self, node: Node<'w>, root: Node<'w>, is_in_chat: bool) -> Option<String> {
        if let Some(name) = self.names.get(&node.id()).filter(|_| node.kind != "agentTool") {
            return Some(name.clone());
        }
        let own_name = Some(word(node.get("name")))
            .filter(|name| node.kind.starts_with("tool") && !name.is_empty() && !name.starts_with('='));
        let name = self.draft.name("tools", &own_name.unwrap_or(node.name.clone()));
        // A sub-agent's own section is made first, and is not its tool's.
        self.names.extend((node.kind != "agentTool").then(|| (node.id(), name.clone())));
        let job = Job { reader: Reader::new(node, root, Purpose::Tool), node, name: &name, is_in_chat };
        match self.fields(job) {
            Ok(fields) => {
                self.draft.put("tools", &name, node, described(node, fields));
                Some(name)
            }
            Err(cause) => {
                self.draft.sections.retain(|(table, _), section| *table != "tools" || section.node != Some(node.id()));
                node.refuse(cause);
                None
            }
        }
    }

    /// A node in a sub-workflow has the type of its tool, without `Tool`.
    fn fields(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let kind = job.node.kind.strip_suffix("Tool").unwrap_or(&job.node.kind);
        if ["httpRequest", "toolHttpRequest", "googleSheets"].contains(&kind) && job.node.is_bare() {
            return Err("The export has none of its settings, not even whether it reads or writes. Fill them in, and export again.".into());
        }
        match kind {
            "httpRequest" => self.http(job),
            "toolHttpRequest" => self.legacy_http(job),
            "googleSheets" => self.sheets(job),
            "googleCalendar" => self.calendar(job),
            "gmail" => self.gmail(job),
            "postgres" => self.sql(job, sql::POSTGRES),
            "mySql" => self.sql(job, sql::MYSQL),
            "toolCode" => self.code(job),
            "agent" => self.sub_agent(job),
            "toolWorkflow" => self.sub_workflow(job),
            _ => self.simple(job),
        }
    }

    /// A tool that only a step of the job's own workflow calls. Returns its name.
    fn helper(&mut self, job: Job, purpose: &str, fields: Value) -> String {
        let name = self.draft.name("tools", &format!("{}_{purpose}", job.name));
        let mut helper = json!({ "kind": fields["kind"], "description": format!("A step of {}: {}.", job.name, purpose.replace('_', " ")) });
        helper
            .as_object_mut()
            .into_iter()
            .for_each(|helper| helper.extend(fields.as_object().cloned().unwrap_or_default()));
        self.draft.put("tools", &name, job.node, helper);
        job.node.verdict.borrow_mut().section = Some(format!("tools.{}", job.name));
        name
    }

    /// The template of a parameter, or null.
    fn value(&mut self, job: Job<'w, '_>, path: &str) -> Outcome<Value> {
        Ok(json!(self.optional(job.reader, path)?.map(|text| text.written())))
    }

    /// Published templates leave these blank.
    fn or_variable(&mut self, job: Job<'w, '_>, path: &str, suffix: &str, sample: &str) -> Outcome<Text> {
        Ok(self.optional(job.reader, path)?.unwrap_or_else(|| self.missing(job, path, suffix, sample)))
    }

    fn missing(&mut self, job: Job, path: &str, suffix: &str, sample: &str) -> Text {
        job.node.needs(format!("The export does not say its `{path}`."));
        Text::variable(self.draft.variable(
            job.name,
            suffix,
            &format!("`{path}` of the tool {}", job.name),
            Some(sample),
        ))
    }

    /// The columns or inputs of a resource mapper that have a value.
    fn mapped(&mut self, job: Job<'w, '_>, path: &str) -> Outcome<Vec<(String, Text)>> {
        let mapper = job.node.get(path);
        if mapper["mappingMode"] == "autoMapInputData" {
            return Err(
                "It takes its columns from whatever item comes in. Map each one in n8n, and export again.".into()
            );
        }
        let is_removed = |name: &str| {
            items(&mapper["schema"]).iter().any(|column| column["id"] == name && column["removed"] == true)
        };
        let is_matched = |name: &str| items(&mapper["matchingColumns"]).iter().any(|column| column == name);
        let columns =
            mapper["value"].as_object().into_iter().flatten().filter(|(name, _)| !is_removed(name) || is_matched(name));
        columns.map(|(name, value)| Ok((name.clone(), self.text(job.reader, value)?))).collect()
    }
}

/// With the node's own description in second place, or else the one that it was given, or else its name.
fn described(node: Node, fields: Value) -> Value {
    let is_automatic = node.get("descriptionType") == "auto";
    let own = ["toolDescription", "description"]
        .map(|path| word(node.get(path)))
        .into_iter()
        .find(|text| !text.trim_start_matches('=').trim().is_empty());
    let own = own.filter(|_| !is_automatic).map(|text| {
        if text.starts_with('=') && text.contains("{{") {
            node.needs("A description is plain text here, so its `{{ }}` is not evaluated. Reword it.");
        }
        plain(text.trim_start_matches('=').trim())
    });
    let usual = plain(&format!("{}. {}", node.name, word(&fields["description"]))).trim_end().to_owned();
    let mut tool = json!({ "kind": fields["kind"], "description": own.unwrap_or(usual) });
    fields
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "description")
        .for_each(|(key, field)| tool[key] = field.clone());
    tool
}

fn unknown_operation<T>(operation: &str) -> Outcome<T> {
    Err(format!("Its operation `{operation}` is not imported. Write an `http` or `sql` tool for it."))
}
