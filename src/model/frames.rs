//! Reads from a stream's raw frames what the client library gets wrong or leaves out. It rounds the numbers in tool
//! calls, repeats or merges calls that a server numbers in an unusual way, and knows only one form of usage.

use super::Tokens;
use crate::domain::{ToolUse, items};
use genai::adapter::AdapterKind;
use serde_json::{Value, json};

/// Most frames are text, and not worth parsing a second time.
const TELLING_WORDS: [&str; 9] = [
    "tool_calls",
    "function_call",
    "functionCall",
    "tool_use",
    "input_json_delta",
    "prompt_tokens",
    "reasoning_details",
    "blockReason",
    "response.failed",
];

#[derive(Default)]
pub(super) struct Frames {
    /// Each with the index that the server gave it.
    uses: Vec<(Option<u64>, ToolUse)>,
    /// From Chat Completions.
    pub tokens: Option<Tokens>,
    /// From OpenRouter.
    pub reasoning_details: Vec<Value>,
    /// An error that the library would report without its code.
    pub refusal: Option<Value>,
    pub has_begun: bool,
}

impl Frames {
    pub fn read(&mut self, format: AdapterKind, frame: &str) {
        // A comment only keeps the connection open.
        self.has_begun |= frame.starts_with('{');
        if !TELLING_WORDS.iter().any(|word| frame.contains(word)) {
            return;
        }
        let Ok(frame) = serde_json::from_str::<Value>(frame) else { return };
        match (format, frame["type"].as_str()) {
            (AdapterKind::Anthropic, Some("content_block_start")) if frame["content_block"]["type"] == "tool_use" => {
                let block = &frame["content_block"];
                self.add(&frame["index"], &block["id"], &block["name"], &Value::Null);
            }
            (AdapterKind::Anthropic, Some("content_block_delta")) if frame["delta"]["type"] == "input_json_delta" => {
                self.add(&frame["index"], &Value::Null, &Value::Null, &frame["delta"]["partial_json"]);
            }
            (AdapterKind::OpenAIResp, Some("response.output_item.done"))
                if frame["item"]["type"] == "function_call" =>
            {
                let item = &frame["item"];
                self.add(&frame["output_index"], &item["call_id"], &item["name"], &item["arguments"]);
            }
            (AdapterKind::OpenAIResp, Some("response.failed")) => {
                self.refusal = Some(frame["response"]["error"].clone())
            }
            (AdapterKind::Gemini, _) => self.read_gemini(&frame),
            (AdapterKind::OpenAI, _) => self.read_chat(&frame),
            _ => {}
        }
    }

    fn read_gemini(&mut self, frame: &Value) {
        self.refusal =
            frame["promptFeedback"].get("blockReason").map(|reason| json!({ "code": 400, "blockReason": reason }));
        for call in
            items(&frame["candidates"][0]["content"]["parts"]).iter().filter_map(|part| part.get("functionCall"))
        {
            self.add(&self.uses.len().into(), &call["id"], &call["name"], &call["args"]);
        }
    }

    fn read_chat(&mut self, frame: &Value) {
        let delta = &frame["choices"][0]["delta"];
        for piece in items(&delta["tool_calls"]) {
            self.add(&piece["index"], &piece["id"], &piece["function"]["name"], &piece["function"]["arguments"]);
        }
        items(&delta["reasoning_details"]).iter().for_each(|piece| self.add_reasoning(piece));
        self.tokens = [&frame["usage"], &frame["x_groq"]["usage"]].into_iter().find_map(chat_tokens).or(self.tokens);
    }

    /// The text of a block comes in pieces, and its signature after them. It is only valid whole.
    fn add_reasoning(&mut self, piece: &Value) {
        let is_continued = |block: &&mut Value| {
            block["type"] == piece["type"] && block["index"] == piece["index"] && piece["type"] != "reasoning.encrypted"
        };
        let Some(Value::Object(block)) = self.reasoning_details.last_mut().filter(is_continued) else {
            return self.reasoning_details.push(piece.clone());
        };
        for (key, value) in
            piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "")
        {
            match (block.get_mut(key), value) {
                (Some(Value::String(text)), Value::String(more)) if key == "text" || key == "summary" => *text += more,
                _ => drop(block.insert(key.clone(), value.clone())),
            }
        }
    }

    /// A piece continues the latest call with its index, unless it brings another id.
    fn add(&mut self, index: &Value, id: &Value, name: &Value, arguments: &Value) {
        let (index, id, name) = (index.as_u64(), id.as_str().unwrap_or_default(), name.as_str().unwrap_or_default());
        let latest = self.uses.iter().rposition(|(known, _)| index.is_none() || *known == index);
        let continued = latest.filter(|&at| {
            let known = &self.uses[at].1;
            if id.is_empty() { name.is_empty() || known.name.is_empty() || index.is_some() } else { known.id == id }
        });
        let at = continued.unwrap_or_else(|| {
            self.uses.push((index, ToolUse { id: id.into(), ..ToolUse::default() }));
            self.uses.len() - 1
        });
        let tool_use = &mut self.uses[at].1;
        if !name.is_empty() {
            tool_use.name = name.into();
        }
        match arguments {
            Value::Null => {}
            Value::String(piece) => tool_use.arguments += piece,
            whole => tool_use.arguments += &whole.to_string(),
        }
    }

    pub fn tool_uses(&mut self) -> Vec<ToolUse> {
        self.uses.drain(..).map(|(_, tool_use)| tool_use).collect()
    }
}

fn chat_tokens(usage: &Value) -> Option<Tokens> {
    let count = |count: &Value| u32::try_from(count.as_u64()?).ok();
    let (input, details) = (count(&usage["prompt_tokens"])?, &usage["prompt_tokens_details"]);
    // xAI counts reasoning in the total alone.
    let beyond_input = count(&usage["total_tokens"]).map(|total| total.saturating_sub(input));
    Some(Tokens {
        input,
        cached: count(&details["cached_tokens"]).or(count(&usage["prompt_cache_hit_tokens"])).unwrap_or(0),
        cache_written: count(&details["cache_write_tokens"]).unwrap_or(0),
        output: count(&usage["completion_tokens"]).max(beyond_input).unwrap_or(0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assembled(pieces: &[Value]) -> Vec<String> {
        let mut frames = Frames::default();
        for piece in pieces {
            frames
                .read(AdapterKind::OpenAI, &json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] }).to_string());
        }
        frames.tool_uses().iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
    }

    fn start(index: Option<u64>, id: &str, arguments: &str) -> Value {
        json!({ "index": index, "id": id, "function": { "name": "refund", "arguments": arguments } })
    }

    fn more(index: Option<u64>, arguments: &str) -> Value {
        json!({ "index": index, "function": { "arguments": arguments } })
    }

    #[test]
    fn interleaved_pieces_join_by_index() {
        let pieces = [start(Some(0), "a", "{"), start(Some(1), "b", "["), more(Some(0), "}"), more(Some(1), "]")];
        assert_eq!(assembled(&pieces), ["a refund {}", "b refund []"]);
    }

    #[test]
    fn a_first_call_numbered_one_is_one_call() {
        assert_eq!(assembled(&[start(Some(1), "a", "{"), more(Some(1), "}")]), ["a refund {}"]);
    }

    #[test]
    fn calls_that_share_an_index_or_have_none_stay_apart() {
        for index in [Some(0), None] {
            let pieces = [start(index, "a", "{}"), start(index, "b", "["), more(index, "]")];
            assert_eq!(assembled(&pieces), ["a refund {}", "b refund []"]);
        }
    }

    #[test]
    fn fuzzed_frames_give_calls() {
        let samples = [
            r#"{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"a","function":{"name":"b","arguments":"{"}}],"reasoning_details":[{"type":"reasoning.text","index":0,"text":"c"}]}}]}
{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":{}}}],"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"d"}]}}],"usage":{"prompt_tokens":2,"completion_tokens":1,"total_tokens":3}}"#,
            r#"{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a","args":{}}}]}}],"error":{"code":429}}"#,
        ];
        crate::fuzz::fuzz(&samples, |stream| {
            [AdapterKind::OpenAI, AdapterKind::Gemini, AdapterKind::Anthropic].map(|format| {
                let mut frames = Frames::default();
                stream.lines().for_each(|frame| frames.read(format, frame));
                frames.tool_uses()
            })
        });
    }
}
