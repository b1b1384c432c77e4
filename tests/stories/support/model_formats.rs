//! The wire formats of the stand-in model.

use super::model::{Model, Request, Said, Turn};
use super::{MODEL_KEY, Value, items, json, text};
use axum::http::HeaderMap;
use countersign::domain::sha256;

#[derive(Clone, Copy)]
pub enum Format {
    ChatCompletions,
    Responses,
    Anthropic,
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Content is a string, or a list of parts.
fn text_of(content: &Value) -> String {
    text(content) + &items(content).iter().map(|part| text(&part["text"])).collect::<String>()
}

/// Small enough that every word and every argument arrives in several.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<_> = text.chars().collect();
    characters.chunks((characters.len() / 20).max(4)).map(String::from_iter).collect()
}

/// Anthropic's newest models sign their thinking over the system prompt, the tools and all earlier messages.
fn signature(request: &Value, earlier_messages: usize) -> String {
    sha256(json!([request["system"], request["tools"], items(&request["messages"])[..earlier_messages]]).to_string())
}

impl Format {
    pub fn at(path: &str) -> Result<Self, String> {
        match path {
            "/chat/completions" => Ok(Self::ChatCompletions),
            "/responses" => Ok(Self::Responses),
            "/messages" => Ok(Self::Anthropic),
            _ => Err(format!("no endpoint {path}")),
        }
    }

    pub fn read(self, headers: &HeaderMap, raw: Value) -> Result<Request, String> {
        let (header, key) = match self {
            Self::Anthropic => ("x-api-key", MODEL_KEY.to_owned()),
            _ => ("authorization", format!("Bearer {MODEL_KEY}")),
        };
        require(headers.get(header).is_some_and(|value| *value == key), "wrong API key")?;
        require(raw["stream"] == true && raw["model"].is_string(), "expected a streamed request for a model")?;
        require(raw["tools"] != json!([]), "`tools` cannot be empty")?;
        require(raw["tool_choice"].is_null() || raw["tools"].is_array(), "`tool_choice` needs `tools`")?;
        let mut request = Request { raw, system: String::new(), history: Vec::new() };
        match self {
            Self::ChatCompletions => read_chat(&mut request)?,
            Self::Responses => read_responses(&mut request)?,
            Self::Anthropic => {
                require(headers.contains_key("anthropic-version"), "no anthropic-version")?;
                read_anthropic(&mut request)?;
            }
        }
        Ok(request)
    }

    pub fn write(self, model: &Model, request: &Request, turn: &Turn, is_out_of_tokens: bool) -> Vec<String> {
        let (said, calls) = match turn {
            Turn::Says(text) => (text.as_str(), Vec::new()),
            Turn::Calls(calls) => {
                ("", calls.iter().map(|(name, arguments)| (model.next_call_id(), &**name, &**arguments)).collect())
            }
            other => panic!("{other:?} is no answer"),
        };
        let answer = Answer { said, calls, is_out_of_tokens };
        let named = |frame: Value| format!("event: {}\ndata: {frame}\n\n", text(&frame["type"]));
        match self {
            Self::ChatCompletions => answer
                .chat()
                .iter()
                .map(|frame| format!("data: {frame}\n\n"))
                .chain(["data: [DONE]\n\n".into()])
                .collect(),
            Self::Responses => answer.responses().into_iter().map(named).collect(),
            Self::Anthropic => answer
                .anthropic(signature(&request.raw, items(&request.raw["messages"]).len()))
                .into_iter()
                .map(named)
                .collect(),
        }
    }
}

fn read_chat(Request { raw, system, history }: &mut Request) -> Result<(), String> {
    for message in items(&raw["messages"]) {
        let content = text_of(&message["content"]);
        match text(&message["role"]).as_str() {
            "system" => *system = content,
            "user" => history.push(Said::User(content)),
            "tool" => history.push(Said::Result { id: text(&message["tool_call_id"]), text: content }),
            _ if content.is_empty() && message["tool_calls"].is_array() => {}
            _ => history.push(Said::Assistant(content)),
        }
        for call in items(&message["tool_calls"]) {
            let arguments = serde_json::from_str::<Value>(&text(&call["function"]["arguments"]));
            require(arguments.is_ok_and(|arguments| arguments.is_object()), "arguments must be a JSON object")?;
            history.push(Said::Call { id: text(&call["id"]), name: text(&call["function"]["name"]) });
        }
    }
    Ok(())
}

fn read_responses(Request { raw, system, history }: &mut Request) -> Result<(), String> {
    let is_flat_and_lax = |tool: &Value| tool["name"].is_string() && tool["strict"] == false;
    require(items(&raw["tools"]).iter().all(is_flat_and_lax), "tools must be flat, with `strict: false`")?;
    *system = text(&raw["instructions"]);
    for item in items(&raw["input"]) {
        match (text(&item["type"]).as_str(), text(&item["role"]).as_str()) {
            ("reasoning", _) => require(item["encrypted_content"] == "sealed thoughts", "invalid encrypted content")?,
            ("function_call", _) => history.push(Said::Call { id: text(&item["call_id"]), name: text(&item["name"]) }),
            ("function_call_output", _) => {
                history.push(Said::Result { id: text(&item["call_id"]), text: text(&item["output"]) })
            }
            (_, "system" | "developer") => *system = text_of(&item["content"]),
            (_, "user") => history.push(Said::User(text_of(&item["content"]))),
            _ => history.push(Said::Assistant(text_of(&item["content"]))),
        }
    }
    Ok(())
}

fn read_anthropic(Request { raw, system, history }: &mut Request) -> Result<(), String> {
    require(raw["max_tokens"].is_u64(), "`max_tokens` is required")?;
    *system = text_of(&raw["system"]);
    for (index, message) in items(&raw["messages"]).iter().enumerate() {
        require(message["role"] == ["user", "assistant"][index % 2], "roles must alternate")?;
        let said = if index % 2 == 0 { Said::User } else { Said::Assistant };
        history.extend(message["content"].as_str().map(|content| said(content.into())));
        for block in items(&message["content"]) {
            match text(&block["type"]).as_str() {
                "thinking" => {
                    require(block["signature"] == signature(raw, index), "the thinking block's signature is invalid")?
                }
                "tool_use" => {
                    require(block["input"].is_object(), "`input` must be an object")?;
                    history.push(Said::Call { id: text(&block["id"]), name: text(&block["name"]) });
                }
                "tool_result" => {
                    history.push(Said::Result { id: text(&block["tool_use_id"]), text: text_of(&block["content"]) })
                }
                _ => history.push(said(text(&block["text"]))),
            }
        }
    }
    Ok(())
}

struct Answer<'a> {
    said: &'a str,
    /// Ids, names and arguments.
    calls: Vec<(String, &'a str, &'a str)>,
    is_out_of_tokens: bool,
}

impl Answer<'_> {
    fn stop_reason<'r>(&self, [said, called, cut]: [&'r str; 3]) -> &'r str {
        if self.is_out_of_tokens {
            cut
        } else if self.calls.is_empty() {
            said
        } else {
            called
        }
    }

    fn chat(&self) -> Vec<Value> {
        let delta = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] });
        let mut frames: Vec<_> =
            pieces(self.said).into_iter().map(|piece| delta(json!({ "content": piece }))).collect();
        for (index, (id, name, arguments)) in self.calls.iter().enumerate() {
            let call = |call: Value| delta(json!({ "tool_calls": [call] }));
            frames.push(call(
                json!({ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": "" } }),
            ));
            frames.extend(
                pieces(arguments)
                    .into_iter()
                    .map(|piece| call(json!({ "index": index, "function": { "arguments": piece } }))),
            );
        }
        frames.push(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": self.stop_reason(["stop", "tool_calls", "length"]) }] }));
        frames.push(
            json!({ "choices": [], "usage": { "prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30 } }),
        );
        frames
    }

    fn responses(&self) -> Vec<Value> {
        let item = |stage: &str, index: usize, item: Value| json!({ "type": format!("response.output_item.{stage}"), "output_index": index, "item": item });
        let mut frames = vec![item(
            "done",
            0,
            json!({ "type": "reasoning", "summary": [], "encrypted_content": "sealed thoughts" }),
        )];
        frames.extend(
            pieces(self.said).into_iter().map(|piece| json!({ "type": "response.output_text.delta", "delta": piece })),
        );
        for (index, (id, name, arguments)) in (1..).zip(&self.calls) {
            let call =
                |arguments| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments });
            frames.push(item("added", index, call("")));
            let delta = |piece| json!({ "type": "response.function_call_arguments.delta", "output_index": index, "delta": piece });
            frames.extend(pieces(arguments).into_iter().map(delta));
            frames.push(item("done", index, call(arguments)));
        }
        let status = self.stop_reason(["completed", "completed", "incomplete"]);
        let usage = json!({ "input_tokens": 20, "output_tokens": 10, "total_tokens": 30 });
        let response = json!({ "id": "resp_1", "status": status, "model": "any", "output": [], "usage": usage });
        frames.push(json!({ "type": format!("response.{status}"), "response": response }));
        frames
    }

    fn anthropic(&self, signature: String) -> Vec<Value> {
        let thinking = vec![
            json!({ "type": "thinking_delta", "thinking": "Hmm." }),
            json!({ "type": "signature_delta", "signature": signature }),
        ];
        let mut blocks = vec![(json!({ "type": "thinking", "thinking": "" }), thinking)];
        if !self.said.is_empty() {
            let deltas = pieces(self.said).into_iter().map(|piece| json!({ "type": "text_delta", "text": piece }));
            blocks.push((json!({ "type": "text", "text": "" }), deltas.collect()));
        }
        for (id, name, arguments) in &self.calls {
            let deltas =
                pieces(arguments).into_iter().map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
            blocks.push((json!({ "type": "tool_use", "id": id, "name": name, "input": {} }), deltas.collect()));
        }
        let mut frames = vec![
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": 20, "output_tokens": 1 } } }),
        ];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            frames.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
            frames.extend(
                deltas
                    .into_iter()
                    .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
            );
            frames.push(json!({ "type": "content_block_stop", "index": index }));
        }
        let delta = json!({ "stop_reason": self.stop_reason(["end_turn", "tool_use", "max_tokens"]) });
        frames.extend([
            json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 10 } }),
            json!({ "type": "message_stop" }),
        ]);
        frames
    }
}
