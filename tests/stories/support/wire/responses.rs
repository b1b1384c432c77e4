//! OpenAI's Responses.

use super::{Answer, call_of, check_schema, image_in, pieces, require, text_of};
use crate::support::model::{Request, Said};
use crate::support::{Value, items, json, text};

pub fn read(Request { raw, system, history, images, .. }: &mut Request) -> Result<(), String> {
    let is_flat_and_lax = |tool: &Value| tool["name"].is_string() && tool["strict"] == false;
    require(items(&raw["tools"]).iter().all(is_flat_and_lax), "tools must be flat, with `strict: false`")?;
    require(
        raw["reasoning"]["summary"].is_null(),
        "your organization must be verified to generate reasoning summaries",
    )?;
    check_schema(&raw["text"]["format"]["schema"], true)?;
    *system = text(&raw["instructions"]);
    for item in items(&raw["input"]) {
        images.extend(items(&item["content"]).iter().filter_map(|part| image_in(&part["image_url"])));
        require(text(&item["call_id"]).len() <= 64, "the call id is too long")?;
        match (text(&item["type"]).as_str(), text(&item["role"]).as_str()) {
            ("reasoning", _) => require(item["encrypted_content"] == "sealed thoughts", "invalid encrypted content")?,
            ("function_call", _) => history.push(call_of(&item["call_id"], &item["name"])),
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

pub fn write(answer: &Answer) -> Vec<Value> {
    let item = |stage: &str, index: usize, item: Value| json!({ "type": format!("response.output_item.{stage}"), "output_index": index, "item": item });
    let mut frames =
        vec![item("done", 0, json!({ "type": "reasoning", "summary": [], "encrypted_content": "sealed thoughts" }))];
    frames.extend(
        pieces(answer.said).into_iter().map(|piece| json!({ "type": "response.output_text.delta", "delta": piece })),
    );
    for (index, (number, name, arguments)) in (1..).zip(&answer.calls) {
        let call = |arguments| json!({ "type": "function_call", "call_id": format!("call_{number}"), "name": name, "arguments": arguments });
        frames.push(item("added", index, call("")));
        let delta =
            |piece| json!({ "type": "response.function_call_arguments.delta", "output_index": index, "delta": piece });
        frames.extend(pieces(arguments).into_iter().map(delta));
        frames.push(item("done", index, call(arguments)));
    }
    let status = answer.stop_reason(["completed", "completed", "incomplete"]);
    let usage = json!({ "input_tokens": 20, "input_tokens_details": { "cached_tokens": 8 }, "output_tokens": 10, "total_tokens": 30 });
    let response = json!({ "id": "resp_1", "status": status, "model": "any", "output": [], "usage": usage });
    frames.push(json!({ "type": format!("response.{status}"), "response": response }));
    frames
}
