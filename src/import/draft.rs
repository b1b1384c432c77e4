//! The config as it is being put together, and how it is written out.

use super::export::{Node, NodeId};
use crate::domain::text::{is_plain_name, made_plain, visible};
use crate::domain::{FINAL_ANSWER, WITHDRAW_REQUEST};
use crate::template::Variable;
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::fmt::Write;

/// The one person that every config starts with, and the review that writes get.
pub const OWNER: &str = "owner";
pub const USUAL_REVIEW: &str = "default";

const TABLES: [&str; 11] = [
    "server",
    "people",
    "reviews",
    "models",
    "agents",
    "tools",
    "channels",
    "clients",
    "triggers",
    "memories",
    "credentials",
];
const RESERVED: [&str; 5] = ["none", "allow", "deny", FINAL_ANSWER, WITHDRAW_REQUEST];
const LONGEST_INLINE: usize = 110;
/// Room is left for a number, and for the name of a set's member.
const LONGEST_NAME: usize = 48;

pub struct Section {
    pub fields: Value,
    /// The node that it was made for, whose notes stand above it.
    pub node: Option<NodeId>,
    pub comment: String,
}

pub struct Setting {
    pub meaning: String,
    /// Stands in for it while the config is checked. A secret has none to show.
    pub sample: Option<String>,
}

pub struct Draft {
    /// By table and name.
    pub sections: IndexMap<(&'static str, String), Section>,
    pub variables: IndexMap<String, Setting>,
    taken: HashSet<(&'static str, String)>,
}

impl Draft {
    pub fn new() -> Self {
        let mut draft = Self { sections: IndexMap::new(), variables: IndexMap::new(), taken: HashSet::new() };
        let comment = "You. Add your reviewers in the same way, each with an `email`, `slack` or `telegram` if cards are to reach them.";
        draft.add_once("people", OWNER, json!({ "role": "admin", "groups": ["reviewers"] })).comment = comment.into();
        let comment =
            "For each write that had no review in n8n. Its requests are on the dashboard; add `notify` for cards.";
        draft.add_once("reviews", USUAL_REVIEW, json!({ "reviewers": ["reviewers"] })).comment = comment.into();
        draft
    }

    /// Takes a name that is like `wanted`, and free in this table.
    pub fn name(&mut self, table: &'static str, wanted: &str) -> String {
        let mut plain = made_plain(&wanted.replace(|c: char| !c.is_ascii(), " ").replace('\'', ""))
            .trim_matches(['_', '-'])
            .to_owned();
        plain.truncate(LONGEST_NAME);
        if !wanted.contains(|c: char| c.is_ascii_alphanumeric()) || plain.is_empty() {
            plain = table.trim_end_matches('s').into();
        }
        // A model knows a tool by the name in its prompt.
        let plain = if table == "tools" { plain } else { plain.to_lowercase() };
        let mut candidates = (1..).map(|number| if number == 1 { plain.clone() } else { format!("{plain}_{number}") });
        candidates
            .find(|name| !RESERVED.contains(&name.as_str()) && self.taken.insert((table, name.to_lowercase())))
            .unwrap_or_default()
    }

    pub fn put(&mut self, table: &'static str, name: &str, node: Node, fields: Value) {
        node.note("");
        node.verdict.borrow_mut().section.get_or_insert(format!("{table}.{name}"));
        self.sections.insert((table, name.into()), Section { fields, node: Some(node.id()), comment: String::new() });
    }

    /// For a section that several nodes may want.
    pub fn add_once(&mut self, table: &'static str, name: &str, fields: Value) -> &mut Section {
        self.taken.insert((table, name.into()));
        self.sections.entry((table, name.into())).or_insert(Section { fields, node: None, comment: String::new() })
    }

    /// One that says the same is used again.
    pub fn share(&mut self, table: &'static str, wanted: &str, fields: Value) -> String {
        let same = self.sections.iter().find(|((within, _), section)| *within == table && section.fields == fields);
        let name = same.map(|((_, name), _)| name.clone()).unwrap_or_else(|| self.name(table, wanted));
        self.add_once(table, &name, fields);
        name
    }

    pub fn fields_of(&mut self, table: &'static str, name: &str) -> Option<&mut Value> {
        self.sections.get_mut(&(table, name.to_owned())).map(|section| &mut section.fields)
    }

    /// `${OWNER_SUFFIX}`. `sample` is `None` for a secret.
    pub fn variable(&mut self, owner: &str, suffix: &str, meaning: &str, sample: Option<&str>) -> String {
        // A word such as KEY would make a secret of it.
        let is_telling =
            |word: &str| Variable::read(&format!("{word}}}")).is_ok_and(|(variable, _)| variable.is_secret());
        let words =
            owner.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty() && !is_telling(word));
        let name = Vec::from_iter(words.chain([suffix])).join("_").to_uppercase();
        let name = if name.starts_with(|c: char| c.is_ascii_digit()) { format!("N{name}") } else { name };
        self.declare(&name, meaning, sample)
    }

    pub fn declare(&mut self, name: &str, meaning: &str, sample: Option<&str>) -> String {
        self.variables
            .entry(name.into())
            .or_insert(Setting { meaning: meaning.into(), sample: sample.map(Into::into) });
        format!("${{{name}}}")
    }

    /// Returns the text, and the number of the first line of each section.
    pub fn written(&mut self, notes_of: impl Fn(NodeId, &str) -> Vec<String>) -> (String, Vec<usize>) {
        self.sections.sort_by_cached_key(|(table, _), _| TABLES.iter().position(|known| known == table));

        let blocks = Vec::from_iter(self.sections.iter().map(|((table, name), section)| {
            let path = if name.is_empty() { table.to_string() } else { format!("{table}.{name}") };
            let notes = section.node.map(|node| notes_of(node, &path)).unwrap_or_default();
            let mut block = String::from_iter([&section.comment].into_iter().chain(&notes).map(|note| comment(note)));
            write_table(&mut block, &path, &section.fields, false);
            format!("\n{block}")
        }));
        let used = HashSet::<_>::from_iter(
            blocks.iter().flat_map(|block| block.split("${").skip(1)).filter_map(|rest| rest.split('}').next()),
        );
        self.variables.retain(|name, _| used.contains(name.as_str()));

        // Nobody must copy a signing key from here.
        let shown = |sample: &Option<String>| {
            sample.as_ref().filter(|sample| !sample.starts_with("whsec_")).map(|sample| format!(", such as {sample}"))
        };
        let mut text =
            comment("Imported from n8n. Put these in a file named .env beside this one, and run `countersign check`.")
                + "#\n";
        for (name, Setting { meaning, sample }) in &self.variables {
            text += &comment(&format!("  {name}: {meaning}{}", shown(sample).unwrap_or_default()));
        }
        let mut line = 1 + text.matches('\n').count();
        let mut first_lines = Vec::new();
        for block in &blocks {
            first_lines.push(line);
            line += block.matches('\n').count();
        }
        (text + &blocks.concat(), first_lines)
    }
}

fn comment(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("# {}\n", visible(text).replace('\n', " ")) }
}

fn key(name: &str) -> String {
    if is_plain_name(name) { name.into() } else { Value::from(name).to_string() }
}

/// TOML has no null, so a field that is null is left out.
fn inline(value: &Value) -> Option<String> {
    fn as_toml(value: &Value) -> Option<toml::Value> {
        Some(match value {
            Value::Array(items) => toml::Value::Array(items.iter().filter_map(as_toml).collect()),
            Value::Object(fields) => toml::Value::Table(
                fields.iter().filter_map(|(name, field)| Some((name.clone(), as_toml(field)?))).collect(),
            ),
            plain => toml::Value::try_from(plain).ok()?,
        })
    }
    as_toml(value).map(|value| value.to_string())
}

/// A table that is too long for its line gets a heading of its own.
fn write_table(text: &mut String, path: &str, fields: &Value, is_item: bool) {
    let _ = if is_item { writeln!(text, "[[{path}]]") } else { writeln!(text, "[{path}]") };
    let mut below = String::new();
    for (name, field) in fields.as_object().into_iter().flatten() {
        let Some(line) = inline(field) else { continue };
        let (name, is_long) = (key(name), line.len() > LONGEST_INLINE || line.contains('\n'));
        let inner = match field {
            Value::Object(_) if is_long => std::slice::from_ref(field),
            Value::Array(items) if is_long && items.iter().all(Value::is_object) => items,
            _ => {
                let _ = writeln!(text, "{name} = {line}");
                continue;
            }
        };
        for table in inner {
            below.push('\n');
            write_table(&mut below, &format!("{path}.{name}"), table, field.is_array());
        }
    }
    *text += &below;
}
