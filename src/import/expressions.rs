//! n8n's expressions read the items of earlier nodes. Here each such reference is traced to where its value comes from.

use super::export::{Node, word};
use super::text::{Piece, Text, argument, pattern, quoted};
use super::{Importer, Outcome, times};
use crate::domain::items;
use crate::domain::text::shortened;
use crate::template::Expression;
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

pub const MESSAGE: &str = "$input.text";

/// Through Set nodes that read other Set nodes.
const DEEPEST_TRACE: usize = 6;
const MOST_ENDS_TRIED: usize = 8;
/// They hand their items on as they are.
pub const PASSING_ON: [&str; 6] = ["noOp", "if", "filter", "switch", "wait", "limit"];

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let (name, item) = (r#"\s*(?:'([^']*)'|"([^"]*)")\s*"#, r"\.(?:item|first\(\)|last\(\))\.json");
    pattern(&format!(r#"(?:\$json\b|\$input{item}|\$\({name}\){item}|\$node\[{name}\]\.json)((?:{})*)"#, STEP.as_str()))
});
static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\??\.[\p{L}_][\w]*|\[\s*(?:'[^']*'|"[^"]*")\s*\]"#));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\$(?:env|vars)\.([A-Za-z0-9_]+)$"));
static EDITORS_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"/\*n8n-auto-generated-fromAI-override\*/\s*"));
/// What n8n has added to JavaScript's own types. It would only fail once it is run.
static EXTENSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\.(toJsonString|parseJson|isEmpty|isNotEmpty|toDateTime|toNumber|toInt|toBoolean|url(En|De)code|base64(En|De)code|extract\w+|remove\w+|to(Title|Snake|Sentence)Case|first|last|pluck|sum|unique|randomItem|round|hash|quote)\(",
    )
});

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What the model is asked.
    Prompt,
    System,
    Tool,
    MemoryKey,
    Review,
    /// The `with` or the `result` of a workflow.
    Step,
}

#[derive(Clone, Copy)]
pub struct Reader<'w> {
    /// The node whose parameters are read.
    pub node: Node<'w>,
    /// The node in the flow whose input is `$json`. For a tool, that is its agent.
    pub root: Node<'w>,
    pub purpose: Purpose,
    depth: usize,
}

impl<'w> Reader<'w> {
    pub fn new(node: Node<'w>, root: Node<'w>, purpose: Purpose) -> Self {
        Self { node, root, purpose, depth: 0 }
    }
}

/// A field's name as it follows an object.
fn accessor(name: &str) -> String {
    let is_plain =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { format!(".{name}") } else { format!("[{}]", quoted(name)) }
}

pub fn path_text(path: &[String]) -> String {
    path.iter().map(|name| accessor(name)).collect()
}

/// The one node whose items reach this one.
fn feeder(mut node: Node) -> Option<Node> {
    for _ in node.workflow.nodes() {
        let [before] = node.inputs("main")[..] else { return None };
        if !before.is_disabled && !PASSING_ON.contains(&before.kind.as_str()) {
            return Some(before);
        }
        node = before;
    }
    None
}

/// A Set node's names and values, in any of its versions.
pub fn assignments<'w>(set: Node<'w>) -> Vec<(String, &'w Value)> {
    let lists = ["assignments.assignments", "fields.values", "values.string", "values.number", "values.boolean"]
        .map(|path| set.get(path));
    let value = |field: &'w Value| {
        ["value", "stringValue", "numberValue", "booleanValue"]
            .iter()
            .find_map(|key| field.get(key))
            .unwrap_or(&Value::Null)
    };
    lists.into_iter().flat_map(items).map(|field| (word(&field["name"]), value(field))).collect()
}

impl<'w> Importer<'w> {
    /// `None` if it is not set, or blank.
    pub(super) fn optional(&mut self, reader: Reader<'w>, path: &str) -> Outcome<Option<Text>> {
        Ok(Some(self.text(reader, reader.node.get(path))?).filter(|text| !text.is_blank()))
    }

    pub(super) fn required(&mut self, reader: Reader<'w>, path: &str) -> Outcome<Text> {
        self.optional(reader, path)?.ok_or(format!("Its `{path}` is empty. Fill it in, and export the workflow again."))
    }

    /// In a prompt or a review's message, what cannot be translated is left as a visible gap.
    pub(super) fn text(&mut self, reader: Reader<'w>, value: &Value) -> Outcome<Text> {
        let mut rest = match value {
            Value::String(text) if let Some(template) = text.strip_prefix('=') => template,
            Value::String(text) => return Ok(Text::words(text)),
            Value::Null => return Ok(Text::default()),
            other => return Ok(Text::script(other.to_string())),
        };
        let mut pieces = Vec::new();
        while let Some((before, inside)) = rest.split_once("{{") {
            let ends = Vec::from_iter(
                inside
                    .match_indices('}')
                    .map(|(at, _)| at)
                    .filter(|&at| inside[at..].starts_with("}}"))
                    .take(MOST_ENDS_TRIED),
            );
            let Some(&end) = ends.iter().find(|&&end| Expression::parse(&inside[..end]).is_ok()).or(ends.first())
            else {
                break;
            };
            let source = EDITORS_MARK.replace_all(inside[..end].trim(), "");
            pieces.push(Piece::Words(before.into()));
            pieces.extend(match self.expression(reader, &source) {
                Ok(text) => text.0,
                Err(_) if source.is_empty() => Vec::new(),
                Err(cause)
                    if reader.depth > 0
                        || ![Purpose::Prompt, Purpose::System, Purpose::Review].contains(&reader.purpose) =>
                {
                    return Err(cause);
                }
                Err(_) if times::is_one_time(&source) => {
                    reader.node.note(format!("`{source}` has become `$now`, which is an ISO time in UTC."));
                    vec![Piece::Script("$now".into())]
                }
                Err(cause) => {
                    reader.node.needs(format!("{cause} It stands between ‹ and ›."));
                    vec![Piece::Words(format!("‹{source}›"))]
                }
            });
            rest = &inside[end + 2..];
        }
        Ok(pieces.into_iter().chain([Piece::Words(rest.into())]).collect())
    }

    fn expression(&mut self, reader: Reader<'w>, written: &str) -> Outcome<Text> {
        let failure = |cause: &str| format!("The expression `{}` {cause}. Write it anew.", shortened(written, 80));
        if let Some(found) = VARIABLE.captures(written).filter(|_| reader.purpose == Purpose::Tool) {
            return Ok(Text::variable(self.draft.declare(&found[1], "as in n8n", Some("https://example.com"))));
        }
        let source = times::translated(written).ok_or_else(|| failure("uses Luxon, which is not here"))?;
        let outside_n8n = ["Math.round(", ".first().json", ".last().json"]
            .iter()
            .fold(source.clone(), |rest, usual| rest.replace(usual, ""));
        if EXTENSION.is_match(&outside_n8n) {
            return Err(failure("uses a method that only n8n has"));
        }
        let (mut script, mut done) = (String::new(), 0);
        for found in REFERENCE.captures_iter(&source) {
            let mut steps = Vec::from_iter(STEP.find_iter(&found[5]).map(|step| step.as_str()));
            let (start, mut end) = (found.get_match().start(), found.get_match().end());
            // A method, or a length, is no field.
            if source[end..].starts_with('(') || steps.last() == Some(&".length") {
                end -= steps.pop().map_or(0, str::len);
            }
            let path = Vec::from_iter(
                steps
                    .iter()
                    .map(|step| step.trim_matches(['?', '.', '[', ']', ' ']).trim_matches(['\'', '"']).to_owned()),
            );
            let from = match (1..=4).find_map(|group| found.get(group)) {
                Some(name) => reader.root.workflow.nodes().find(|node| node.name == name.as_str()),
                None => feeder(reader.root),
            };
            let value = self.trace(reader, from, &path)?;
            if end - start == source.len() {
                return Ok(value);
            }
            script = script + &source[done..start] + &value.as_script()?;
            done = end;
        }
        script += &source[done..];

        let parsed = Expression::parse(&script).map_err(|cause| {
            failure(&format!(
                "cannot be read ({})",
                cause.rsplit(": ").next().unwrap_or_default().trim_end_matches('.')
            ))
        })?;
        let mut names = vec!["$user", "$session", "$context", "$now"];
        names.extend(match reader.purpose {
            Purpose::Prompt => vec!["$input"],
            Purpose::Tool => vec!["$fromAI"],
            Purpose::Review => vec!["$tool"],
            Purpose::Step => self.chain.iter().flat_map(|chain| chain.names()).collect(),
            Purpose::System | Purpose::MemoryKey => Vec::new(),
        });
        let is_misplaced = reader.purpose != Purpose::Tool && !parsed.parameters().is_empty();
        match if is_misplaced { Some("$fromAI".into()) } else { parsed.name_outside(&names) } {
            Some(name) => Err(failure(&format!("reads `{name}`, which is not known there"))),
            None => Ok(Text::script(script)),
        }
    }

    /// What stands for the field at `path` in the items of the node `from`.
    fn trace(&mut self, reader: Reader<'w>, from: Option<Node<'w>>, path: &[String]) -> Outcome<Text> {
        let steps = Vec::from_iter(path.iter().map(String::as_str));
        if let Some(value) = self.value_in_chain(reader, from, path)? {
            return Ok(value);
        }
        Ok(Text::script(match (from.as_ref().map_or("", |node| node.kind.as_str()), &steps[..]) {
            ("set", [_, ..]) if let Some(value) = from.and_then(|set| self.assigned(reader, set, path)) => {
                return Ok(value);
            }
            ("telegramTrigger", ["message", "chat", "id"]) if reader.purpose == Purpose::MemoryKey => "$session",
            // `$session` has more in it for a group or a linked customer.
            ("telegramTrigger", ["message", "chat", "id"]) => "$session.split(':')[0]",
            ("telegramTrigger", ["message", "from", "id"]) => "$user.external_id",
            ("telegramTrigger", ["message", "from" | "chat", "first_name"]) if reader.purpose != Purpose::MemoryKey => {
                "$user.name"
            }
            ("telegramTrigger", ["message", "text"]) | (_, ["chatInput"]) => return message_for(reader),
            ("webhook", ["body", ..]) => return Ok(self.supplied(reader, from, &path[1..])),
            (_, ["sessionId"]) => "$session",
            _ => return Ok(self.supplied(reader, from, path)),
        }))
    }

    /// `None` if that Set node's value cannot be followed.
    fn assigned(&mut self, reader: Reader<'w>, set: Node<'w>, path: &[String]) -> Option<Text> {
        let (inner, fields) = (Reader { root: set, depth: reader.depth + 1, ..reader }, assignments(set));
        let found = fields.iter().find_map(|(name, value)| {
            (1..=path.len()).find(|&length| path[..length].join(".") == *name).map(|length| (*value, length))
        });
        let text = match found {
            _ if reader.depth >= DEEPEST_TRACE => return None,
            None if set.get("includeOtherFields") == true => self.trace(inner, feeder(set), path).ok()?,
            None => return None,
            Some((value, length)) => match (self.text(inner, value).ok()?, &path[length..]) {
                (text, []) => text,
                (text, rest) => Text::script(text.whole_script().and(text.as_script().ok())? + &path_text(rest)),
            },
        };
        set.note("Its values stand where they were read.");
        Some(text)
    }

    /// A value that an earlier node gave, and that the caller must now send. A user can type `$input`, so only the prompt reads that.
    fn supplied(&mut self, reader: Reader<'w>, from: Option<Node>, path: &[String]) -> Text {
        let (is_in_body, is_prompt) =
            (from.is_some_and(|node| node.kind == "webhook"), reader.purpose == Purpose::Prompt);
        let source = format!("{}{}", if is_prompt { "$input" } else { "$context" }, path_text(path));
        if let Some(field) = path.first().filter(|_| !is_prompt) {
            self.context.insert(field.clone(), is_in_body.then(|| format!("$body{}", accessor(field))));
        }
        if !is_in_body {
            let origin = from.map_or("an earlier node".into(), |node| format!("“{}”", node.name));
            reader.node.needs(format!("`{source}` came from {origin}. Send it with each message, or replace it."));
        }
        Text::script(source)
    }
}

fn message_for(reader: Reader) -> Outcome<Text> {
    match reader.purpose {
        Purpose::Prompt => Ok(Text::script(MESSAGE)),
        Purpose::Tool => {
            reader.node.note("The model now passes the user's message on, as the argument `user_message`.");
            Ok(Text::script(argument("user_message", "The user's message, word for word", "string", true)))
        }
        _ => Err("It reads the user's message, which only the model's prompt can. Take it out.".into()),
    }
}
