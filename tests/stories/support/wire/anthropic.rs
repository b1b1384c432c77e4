//! Anthropic's Messages.

use super::{Answer, call_of, check_schema, pieces, require, text_of};
use crate::support::model::{Request, Said};
use crate::support::{Value, items, json, text};
use axum::http::HeaderMap;
use countersign::domain::sha256;
use countersign::domain::text::is_plain_name;
use std::collections::HashSet;

/// Anthropic's newest models sign their thinking over the system prompt, the tools and all earlier messages.
fn signature(request: &Value, earlier_messages: usize) -> String {
    sha256(json!([request["system"], request["tools"], items(&request["messages"])[..earlier_messages]]).to_string())
}

pub fn read(Request { raw, system, history, images, .. }: &mut Request, headers: &HeaderMap) -> Result<(), String> {
    require(headers.contains_key("anthropic-version"), "no anthropic-version")?;
    require(raw["max_tokens"].is_u64(), "`max_tokens` is required")?;
    require(raw.to_string().matches("\"cache_control\"").count() <= 4, "at most 4 blocks can have cache_control")?;
    require(
        items(&raw["system"]).iter().all(|block| !text(&block["text"]).trim().is_empty()),
        "a system block is empty",
    )?;
    check_schema(&raw["output_config"]["format"]["schema"], false)?;
    *system = text_of(&raw["system"]);
    let mut ids = HashSet::new();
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
                    let id = text(&block["id"]);
                    require(block["input"].is_object(), "`input` must be an object")?;
                    require(is_plain_name(&id) && ids.insert(id), "tool_use ids must be plain and unique")?;
                    history.push(call_of(&block["id"], &block["name"]));
                }
                "tool_result" => {
                    history.push(Said::Result { id: text(&block["tool_use_id"]), text: text_of(&block["content"]) })
                }
                "image" => {
                    images.push(format!("{},{}", text(&block["source"]["media_type"]), text(&block["source"]["data"])))
                }
                "text" => history.push(said(text(&block["text"]))),
                other => return Err(format!("unknown block {other}")),
            }
        }
    }
    Ok(())
}

pub fn write(request: &Request, answer: &Answer) -> Vec<Value> {
    let signature = signature(&request.raw, items(&request.raw["messages"]).len());
    let thinking = vec![
        json!({ "type": "thinking_delta", "thinking": "Hmm." }),
        json!({ "type": "signature_delta", "signature": signature }),
    ];
    let mut blocks = vec![(json!({ "type": "thinking", "thinking": "" }), thinking)];
    if !answer.said.is_empty() {
        let deltas = pieces(answer.said).into_iter().map(|piece| json!({ "type": "text_delta", "text": piece }));
        blocks.push((json!({ "type": "text", "text": "" }), deltas.collect()));
    }
    for (number, name, arguments) in &answer.calls {
        let deltas =
            pieces(arguments).into_iter().map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
        blocks.push((
            json!({ "type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {} }),
            deltas.collect(),
        ));
    }
    let usage = json!({ "input_tokens": 7, "cache_creation_input_tokens": 5, "cache_read_input_tokens": 8, "output_tokens": 1 });
    let mut frames = vec![json!({ "type": "message_start", "message": { "usage": usage } })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        frames.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        frames.extend(
            deltas.into_iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        frames.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = json!({ "stop_reason": answer.stop_reason(["end_turn", "tool_use", "max_tokens"]) });
    frames.extend([
        json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 10 } }),
        json!({ "type": "message_stop" }),
    ]);
    frames
}
