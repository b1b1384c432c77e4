//! Gemini's own API, as from Gemini 3 on.

use super::{Answer, pieces, require, text_of};
use crate::support::model::{Request, Said};
use crate::support::{Value, items, json, text};

const SIGNATURE: &str = "c2lnbmVkIGJ5IEdlbWluaQ==";

pub fn read(Request { raw, system, history, images, .. }: &mut Request) -> Result<(), String> {
    let known = ["systemInstruction", "contents", "tools", "toolConfig", "generationConfig"];
    require(raw.as_object().unwrap().keys().all(|key| known.contains(&key.as_str())), "unknown field")?;
    let mut declarations = items(&raw["tools"][0]["functionDeclarations"]).iter();
    require(declarations.all(|tool| tool["parameters"].is_null()), "`parameters` has no additionalProperties")?;
    let has_format = !raw["generationConfig"]["responseMimeType"].is_null();
    require(!has_format || raw["tools"].is_null(), "function calling with a JSON response is unsupported")?;
    *system = text_of(&raw["systemInstruction"]["parts"]);
    for (index, content) in items(&raw["contents"]).iter().enumerate() {
        require(content["role"] == ["user", "model"][index % 2], "roles must alternate")?;
        let parts = items(&content["parts"]);
        let is_valid = |signature: &Value| signature == SIGNATURE || signature == "skip_thought_signature_validator";
        let first_call = parts.iter().find(|part| part["functionCall"].is_object());
        require(
            first_call.is_none_or(|part| is_valid(&part["thoughtSignature"])),
            "a function call lacks its signature",
        )?;
        for part in parts {
            require(part.get("thoughtSignature").is_none_or(is_valid), "corrupted thought signature")?;
            let (call, result, image) = (&part["functionCall"], &part["functionResponse"], &part["inline_data"]);
            match () {
                () if call.is_object() => history.push(super::call_of(&call["id"], &call["name"])),
                () if result.is_object() => {
                    history.push(Said::Result { id: text(&result["id"]), text: text(&result["response"]["content"]) })
                }
                () if image.is_object() => {
                    images.push(format!("{},{}", text(&image["mime_type"]), text(&image["data"])))
                }
                () => history.push([Said::User, Said::Assistant][index % 2](text(&part["text"]))),
            }
        }
    }
    Ok(())
}

/// Calls come whole, without ids, and end with `STOP` like any answer.
pub fn write(answer: &Answer) -> Vec<Value> {
    let mut parts = vec![json!({ "text": "Hmm.", "thought": true })];
    parts.extend(pieces(answer.said).into_iter().map(|piece| json!({ "text": piece })));
    for (index, (_, name, arguments)) in answer.calls.iter().enumerate() {
        let arguments = serde_json::from_str(arguments).unwrap_or(json!({}));
        let part = parts.push_mut(json!({ "functionCall": { "name": name, "args": arguments } }));
        if index == 0 {
            part["thoughtSignature"] = SIGNATURE.into();
        }
    }
    parts.push(if answer.calls.is_empty() {
        json!({ "text": "", "thoughtSignature": SIGNATURE })
    } else {
        json!({ "text": "" })
    });
    let frame = |part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] });
    let mut frames = Vec::from_iter(parts.into_iter().map(frame));
    let last = frames.push_mut(frame(json!({ "text": "" })));
    last["candidates"][0]["finishReason"] = answer.stop_reason(["STOP", "STOP", "MAX_TOKENS"]).into();
    last["usageMetadata"] = json!({
        "promptTokenCount": 20, "cachedContentTokenCount": 8, "candidatesTokenCount": 4, "thoughtsTokenCount": 6, "totalTokenCount": 30,
    });
    frames
}
