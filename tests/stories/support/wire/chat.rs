//! Chat Completions, with the ways of each service that speaks it.

use super::{Answer, call_of, check_schema, image_in, pieces, require, text_of, unnamed};
use crate::support::model::{Request, Said};
use crate::support::{Value, items, json, text};

/// OpenRouter's reasoning, once its pieces are joined.
fn reasoning_details() -> Value {
    json!([
        { "type": "reasoning.text", "index": 0, "text": "Let me think.", "signature": "signed" },
        { "type": "reasoning.encrypted", "index": 1, "data": "sealed" },
    ])
}

pub fn read(Request { service, raw, system, history, images, .. }: &mut Request) -> Result<(), String> {
    check_options(service, raw)?;
    for message in items(&raw["messages"]) {
        let content = text_of(&message["content"]);
        images.extend(items(&message["content"]).iter().filter_map(|part| image_in(&part["image_url"]["url"])));
        match text(&message["role"]).as_str() {
            "system" => *system += &content,
            "user" => history.push(Said::User(content)),
            "tool" => history.push(Said::Result { id: text(&message["tool_call_id"]), text: content }),
            _ => {
                check_assistant(service, message, raw["tools"].is_array())?;
                history.extend(
                    (!content.is_empty() || !message["tool_calls"].is_array()).then_some(Said::Assistant(content)),
                );
                history.extend(
                    items(&message["tool_calls"]).iter().map(|call| call_of(&call["id"], &call["function"]["name"])),
                );
            }
        }
    }
    require(service != "deepseek" || images.is_empty(), "unknown variant `image_url`")?;
    let mentions_json = raw["messages"].to_string().to_lowercase().contains("json");
    require(raw["response_format"]["type"] != "json_object" || mentions_json, "the messages must contain the word json")
}

fn check_options(service: &str, raw: &Value) -> Result<(), String> {
    let (is, format) = (|services: &[&str]| services.contains(&service), &raw["response_format"]);
    require(!is(&["openai", "azure"]) || raw["max_tokens"].is_null(), "use max_completion_tokens")?;
    require(!is(&["mistral"]) || raw["stream_options"].is_null(), "stream_options: extra inputs are not permitted")?;
    let has_foreign_field = !raw["prompt_cache_key"].is_null() || !raw["cache_control"].is_null();
    require(!is(&["mistral", "groq"]) || !has_foreign_field, "a property is unsupported")?;
    require(!is(&["ollama"]) || raw["tool_choice"].is_null(), "tool_choice is not supported")?;
    require(!is(&["deepseek", "qwen", "groq"]) || format["type"] != "json_schema", "json_schema is unavailable")?;
    require(
        is(&["openai", "azure"]) || format.is_null() || raw["tools"].is_null(),
        "a format cannot be used with tools",
    )?;
    check_schema(&format["json_schema"]["schema"], true)
}

fn check_assistant(service: &str, message: &Value, has_tools: bool) -> Result<(), String> {
    let (has_reasoning, details) = (message["reasoning_content"].is_string(), &message["reasoning_details"]);
    require(!["mistral", "groq"].contains(&service) || !has_reasoning, "reasoning_content is unsupported")?;
    require(service != "deepseek" || !has_tools || has_reasoning, "reasoning_content must be passed back")?;
    require(
        details.is_null() || (service == "openrouter" && *details == reasoning_details()),
        "invalid reasoning_details",
    )?;
    for call in items(&message["tool_calls"]) {
        let (id, arguments) = (text(&call["id"]), serde_json::from_str::<Value>(&text(&call["function"]["arguments"])));
        require(arguments.is_ok_and(|arguments| arguments.is_object()), "arguments must be a JSON object")?;
        let is_mistrals = id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
        require(if service == "mistral" { is_mistrals } else { id.len() <= 40 }, &format!("invalid call id {id}"))?;
    }
    Ok(())
}

pub fn write(request: &Request, answer: &Answer) -> Vec<String> {
    let service = request.service.as_str();
    let mut deltas = match service {
        "deepseek" | "qwen" | "xai" => vec![json!({ "reasoning_content": "Hmm." })],
        "groq" | "ollama" => vec![json!({ "reasoning": "Hmm." })],
        "openrouter" => [
            json!({ "type": "reasoning.text", "index": 0, "text": "Let me ", "signature": "" }),
            json!({ "type": "reasoning.text", "index": 0, "text": "think." }),
            json!({ "type": "reasoning.text", "index": 0, "text": "", "signature": "signed" }),
            reasoning_details()[1].clone(),
        ]
        .map(|piece| json!({ "reasoning": piece["text"], "reasoning_details": [piece] }))
        .into(),
        _ => Vec::new(),
    };
    deltas.extend(pieces(answer.said).into_iter().map(|piece| json!({ "content": piece })));
    for (index, (number, name, arguments)) in answer.calls.iter().enumerate() {
        let id = match service {
            "mistral" => format!("Mi{number:07}"),
            // Some of the models behind it count afresh in every step.
            "openrouter" => format!("functions.{name}:{index}"),
            "qwen" => format!("chatcmpl-tool-{number:032x}"),
            _ => format!("call_{number}"),
        };
        let start =
            json!({ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": "" } });
        let rest =
            pieces(arguments).into_iter().map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        deltas.extend([start].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })));
    }
    let choice =
        |delta, end: Option<&str>| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": end }] });
    let mut frames = Vec::from_iter(deltas.into_iter().map(|delta| choice(delta, None)));
    let last = frames.push_mut(choice(json!({}), Some(answer.stop_reason(["stop", "tool_calls", "length"]))));
    let mut usage =
        json!({ "prompt_tokens": 20, "completion_tokens": if service == "xai" { 4 } else { 10 }, "total_tokens": 30 });
    match service {
        "deepseek" => usage["prompt_cache_hit_tokens"] = json!(8),
        _ => usage["prompt_tokens_details"] = json!({ "cached_tokens": 8 }),
    }
    match service {
        "groq" => last["x_groq"] = json!({ "usage": usage }),
        "mistral" | "deepseek" => last["usage"] = usage,
        "openrouter" => frames.push(json!({ "choices": [{ "index": 0, "delta": { "content": "" } }], "usage": usage })),
        "uncounted" => {}
        _ => frames.extend(
            (request.raw["stream_options"]["include_usage"] == true).then(|| json!({ "choices": [], "usage": usage })),
        ),
    }
    let comment = (service == "openrouter").then(|| ": OPENROUTER PROCESSING\n\n".into());
    comment.into_iter().chain(frames.into_iter().map(unnamed)).chain(["data: [DONE]\n\n".into()]).collect()
}
