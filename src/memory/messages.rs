//! LangChain's messages, which n8n stores too, and how they become exchanges.

use crate::domain::{CallId, Exchange, Step, ToolUse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const NO_QUESTION: &str = "[The user wrote nothing here.]";
const NO_ANSWER: &str = "[No answer was stored.]";
const NO_RESULT: &str = "[No result was stored, so it is not known whether this call ran.]";
/// Our field in `additional_kwargs`, which LangChain keeps and sends to no model.
const OURS: &str = "countersign";

#[derive(Clone, Debug, Default)]
pub struct Message {
    kind: Kind,
    pub(super) id: Option<String>,
    content: String,
    /// Without their results.
    tool_uses: Vec<ToolUse>,
    /// For a result: its call's id and name.
    answers: (String, String),
    /// Only a message that we have written has them.
    marks: Option<Marks>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Human,
    Ai,
    Tool,
    System,
}

/// What the gate must still know when the message is read back. See [`ToolUse`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Marks {
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<CallId>,
    untrusted: bool,
    unsettled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    private: Option<String>,
    /// See [`Exchange::untrusted`].
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

impl Message {
    /// From the flat form, or from `{type, data}`. `None` if it is no message.
    pub(super) fn read(stored: &Value) -> Option<Self> {
        let fields = stored.get("data").filter(|data| data.is_object()).unwrap_or(stored);
        let role = stored["type"].as_str().filter(|&kind| kind != "generic").or(fields["role"].as_str())?;
        let kind = match role.to_lowercase().as_str() {
            "human" | "user" => Kind::Human,
            "ai" | "assistant" => Kind::Ai,
            "tool" => Kind::Tool,
            "system" => Kind::System,
            _ => return None,
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let tool_use = |call: &Value| ToolUse {
            id: text(&call["id"]),
            name: text(&call["name"]),
            arguments: call["args"].as_str().map_or_else(|| call["args"].to_string(), Into::into),
            ..ToolUse::default()
        };
        Some(Self {
            kind,
            id: fields["id"].as_str().map(Into::into),
            content: text_of(fields.get("content").unwrap_or(&fields["text"])),
            tool_uses: fields["tool_calls"]
                .as_array()
                .filter(|_| kind == Kind::Ai)
                .into_iter()
                .flatten()
                .map(tool_use)
                .collect(),
            answers: (text(&fields["tool_call_id"]), text(&fields["name"])),
            marks: fields["additional_kwargs"].get(OURS).and_then(|marks| Marks::deserialize(marks).ok()),
        })
    }

    /// Those that a client sends. None can pass for one of ours, and none would be dropped by a repair.
    pub fn all_from_client(sent: &[Value]) -> Result<Vec<Self>, String> {
        let (mut messages, mut unanswered) = (Vec::new(), Vec::new());
        for (index, sent) in sent.iter().enumerate() {
            let fault = |fault| format!("`messages[{index}]`: {fault}.");
            let message = Self::read(sent).ok_or(fault("`type` must be human, ai, tool or system"))?;
            match message.kind {
                Kind::Tool => {
                    let call = unanswered.iter().position(|id| *id == message.answers.0);
                    unanswered.remove(
                        call.ok_or(fault(
                            "`tool_call_id` names no call before it in this request that lacks a result",
                        ))?,
                    );
                }
                _ if message.is_blank() => return Err(fault("`content` is missing or empty")),
                Kind::Ai => unanswered.extend(message.tool_uses.iter().map(|used| used.id.clone())),
                Kind::Human | Kind::System => unanswered.clear(),
            }
            messages.push(Self { marks: None, ..message });
        }
        Ok(messages)
    }

    fn is_blank(&self) -> bool {
        self.content.trim().is_empty() && self.tool_uses.is_empty()
    }

    /// The flat form, without what is ours.
    fn shown(&self) -> Value {
        let mut shown = json!({ "type": self.kind, "content": self.content });
        let call = |ToolUse { id, name, arguments, .. }: &ToolUse| {
            let args = serde_json::from_str::<serde_json::Map<_, _>>(arguments).unwrap_or_default();
            json!({ "id": id, "name": name, "args": args, "type": "tool_call" })
        };
        match self.kind {
            Kind::Ai => shown["tool_calls"] = self.tool_uses.iter().map(call).collect(),
            Kind::Tool => (shown["tool_call_id"], shown["name"]) = (json!(self.answers.0), json!(self.answers.1)),
            Kind::Human | Kind::System => {}
        }
        shown
    }

    /// The flat form, with a new id by which a second copy would be known.
    pub(super) fn into_stored(self) -> Value {
        let mut stored = self.shown();
        stored["id"] = uuid::Uuid::now_v7().to_string().into();
        stored["additional_kwargs"] = self.marks.map_or(json!({}), |marks| json!({ OURS: marks }));
        stored["response_metadata"] = json!({});
        if self.kind == Kind::Ai {
            stored["invalid_tool_calls"] = json!([]);
        }
        stored
    }
}

/// Content is a text, or a list of blocks of which some are text.
fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|block| block.as_str().or(block["text"].as_str()))).join("\n")
        }
        other => other.to_string(),
    }
}

pub fn shown_messages(exchanges: &[Exchange]) -> Vec<Value> {
    exchanges.iter().flat_map(messages_of).map(|message| message.shown()).collect()
}

pub(super) fn messages_of(exchange: &Exchange) -> Vec<Message> {
    let marks = exchange.untrusted.clone().map(|source| Marks { source: Some(source), ..Marks::default() });
    let mut messages = vec![Message { content: exchange.user.clone(), marks, ..Message::default() }];
    for Step { text, tool_uses, .. } in &exchange.steps {
        messages.push(Message {
            kind: Kind::Ai,
            content: text.clone(),
            tool_uses: tool_uses.clone(),
            ..Message::default()
        });
        messages.extend(tool_uses.iter().cloned().map(|used| Message {
            kind: Kind::Tool,
            content: used.result.unwrap_or_default(),
            answers: (used.id, used.name),
            marks: Some(Marks {
                call: used.call,
                untrusted: used.untrusted,
                unsettled: used.unsettled,
                private: used.private,
                source: None,
            }),
            ..Message::default()
        }));
    }
    messages
}

/// An answer may be added apart from its question. Returns the messages of the exchange that `next` completes.
pub(super) fn completed_by(next: &Message, mut exchange: Exchange) -> Option<Vec<Message>> {
    exchange.steps.pop_if(|step| next.kind == Kind::Ai && step.text == NO_ANSWER)?;
    Some(messages_of(&exchange))
}

/// Whatever the messages are, every provider takes the result: each call has one result, no result is without its
/// call, and the user and the assistant take turns.
pub(super) fn exchanges_of(messages: impl IntoIterator<Item = Message>) -> Vec<Exchange> {
    let mut exchanges = Vec::<Exchange>::new();
    for message in messages {
        match (message.kind, exchanges.last_mut()) {
            (Kind::Tool, latest) => latest.into_iter().for_each(|exchange| add_result(exchange, &message)),
            _ if message.is_blank() => {}
            (Kind::Ai, Some(latest)) => add_step(latest, message),
            (Kind::Ai, None) => add_step(exchanges.push_mut(Exchange::new(NO_QUESTION, Vec::new())), message),
            (_, Some(latest)) if latest.steps.is_empty() => add_question(latest, message),
            _ => add_question(exchanges.push_mut(Exchange::new("", Vec::new())), message),
        }
    }
    for exchange in &mut exchanges {
        for tool_use in exchange.steps.iter_mut().flat_map(|step| &mut step.tool_uses) {
            tool_use.result.get_or_insert_with(|| NO_RESULT.into());
        }
        if exchange.steps.last().is_none_or(|step| !step.tool_uses.is_empty()) {
            exchange.steps.push(Step::saying(NO_ANSWER));
        }
    }
    exchanges
}

fn add_question(exchange: &mut Exchange, Message { kind, content, marks, .. }: Message) {
    let text = if kind == Kind::System { format!("[A note from the system: {content}]") } else { content };
    exchange.user += if exchange.user.is_empty() { "" } else { "\n" };
    exchange.user += &text;
    exchange.untrusted = marks.and_then(|marks| marks.source).or(exchange.untrusted.take());
}

fn add_step(exchange: &mut Exchange, Message { content, tool_uses, .. }: Message) {
    let earlier = exchange.steps.pop_if(|step| step.tool_uses.is_empty()).map(|step| step.text);
    let text = Vec::from_iter(earlier.into_iter().chain([content]).filter(|text| !text.is_empty())).join("\n");
    exchange.steps.push(Step { text, tool_uses, ..Step::default() });
}

fn add_result(exchange: &mut Exchange, result: &Message) {
    let mut calls = exchange.steps.iter_mut().rev().flat_map(|step| &mut step.tool_uses);
    let Some(used) = calls.find(|used| used.result.is_none() && used.id == result.answers.0) else { return };
    // Nothing is known about where another program's result came from.
    let Marks { call, untrusted, unsettled, private, .. } =
        result.marks.clone().unwrap_or(Marks { untrusted: true, ..Marks::default() });
    *used = ToolUse { result: Some(result.content.clone()), call, untrusted, unsettled, private, ..used.clone() };
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    fn repaired(stored: &[Value]) -> Vec<Exchange> {
        exchanges_of(stored.iter().filter_map(Message::read))
    }

    #[test]
    fn a_malformed_history_is_repaired() {
        let stored = [
            json!({ "type": "tool", "tool_call_id": "gone", "content": "an orphan" }),
            json!({ "type": "human", "data": { "content": [{ "type": "text", "text": "Hi" }, { "type": "image_url" }] } }),
            json!("no message"),
            json!({ "type": "human", "content": "Anyone?" }),
            json!({ "type": "ai", "tool_calls": [{ "id": "a", "name": "find", "args": { "n": 1 } }, { "id": "b", "name": "find" }] }),
            json!({ "type": "tool", "tool_call_id": "b", "content": "Found." }),
            json!({ "type": "tool", "tool_call_id": "b", "content": "Found twice." }),
            json!({ "type": "ai", "content": "" }),
            json!({ "type": "human", "content": "Well?" }),
        ];
        let line = |message: &Value| format!("{} {}", message["type"].as_str().unwrap(), message["content"]);
        insta::assert_snapshot!(Vec::from_iter(shown_messages(&repaired(&stored)).iter().map(line)).join("\n"), @r#"
    human "Hi\nAnyone?"
    ai ""
    tool "[No result was stored, so it is not known whether this call ran.]"
    tool "Found."
    ai "[No answer was stored.]"
    human "Well?"
    ai "[No answer was stored.]"
    "#);
    }

    #[test]
    fn any_sequence_of_messages_gives_a_history_that_is_valid_and_stays_as_it_is() {
        let call = |id| json!({ "id": id, "name": "find", "args": {} });
        let pieces = [
            json!({ "type": "human", "content": "Hi" }),
            json!({ "type": "human", "content": " " }),
            json!({ "type": "human", "tool_calls": [call("a")] }),
            json!({ "type": "system", "content": "Be kind." }),
            json!({ "type": "ai", "content": "Hello" }),
            json!({ "type": "ai" }),
            json!({ "type": "ai", "tool_calls": [call("a")] }),
            json!({ "type": "ai", "content": "Both.", "tool_calls": [call("a"), call("b")] }),
            json!({ "type": "tool", "tool_call_id": "a", "content": "A" }),
            json!({ "type": "tool", "tool_call_id": "b" }),
            json!({ "type": "tool" }),
        ];
        for seed in 0..500 {
            let mut random = StdRng::seed_from_u64(seed);
            let stored =
                Vec::from_iter((0..random.random_range(0..12)).filter_map(|_| pieces.choose(&mut random).cloned()));
            let exchanges = repaired(&stored);
            for exchange in &exchanges {
                let (answer, before) = exchange.steps.split_last().unwrap();
                assert!(!exchange.user.trim().is_empty() && !answer.text.trim().is_empty(), "seed {seed}");
                assert!(
                    answer.tool_uses.is_empty() && before.iter().all(|step| !step.tool_uses.is_empty()),
                    "seed {seed}"
                );
                assert!(exchange.tool_uses().all(|used| used.result.is_some()), "seed {seed}");
            }
            let shown = shown_messages(&exchanges);
            assert_eq!(shown_messages(&repaired(&shown)), shown, "seed {seed}");
        }
    }

    #[test]
    fn fuzzed_histories_give_exchanges() {
        let sample = r#"{"type":"human","data":{"content":[{"type":"text","text":"a"}]}}
{"type":"ai","content":"","tool_calls":[{"id":"b","name":"c","args":{"d":1}}]}
{"type":"tool","tool_call_id":"b","content":"e"}
{"type":"ai","data":{"content":"f","additional_kwargs":{}}}"#;
        crate::fuzz::fuzz(&[sample], |lines| {
            let stored = Vec::from_iter(lines.lines().filter_map(|line| line.parse().ok()));
            (Message::all_from_client(&stored), shown_messages(&exchanges_of(stored.iter().filter_map(Message::read))))
        });
    }
}
