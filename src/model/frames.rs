//! Collects tool calls from a stream's raw frames. The client library's own parsing rounds numbers, and repeats
//! or merges calls when a server numbers them in an unusual way.

use crate::domain::ToolUse;
use genai::adapter::AdapterKind;
use serde_json::Value;

#[derive(Default)]
pub(super) struct ToolUseFrames {
    /// Each with the index that the server gave it.
    uses: Vec<(Option<u64>, ToolUse)>,
}

impl ToolUseFrames {
    pub fn read(&mut self, format: AdapterKind, frame: &str) {
        // Most frames are text, and not worth parsing a second time.
        if !["tool_calls", "function_call", "tool_use", "input_json_delta"].iter().any(|word| frame.contains(word)) {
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
            _ => {
                for piece in frame["choices"][0]["delta"]["tool_calls"].as_array().into_iter().flatten() {
                    self.add(
                        &piece["index"],
                        &piece["id"],
                        &piece["function"]["name"],
                        &piece["function"]["arguments"],
                    );
                }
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

    pub fn take(&mut self) -> Vec<ToolUse> {
        self.uses.drain(..).map(|(_, tool_use)| tool_use).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn assembled(pieces: &[Value]) -> Vec<String> {
        let mut frames = ToolUseFrames::default();
        for piece in pieces {
            frames
                .read(AdapterKind::OpenAI, &json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] }).to_string());
        }
        frames.take().iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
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
}
