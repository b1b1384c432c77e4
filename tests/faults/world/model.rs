//! A model that never says the same thing twice, so that work which was done twice shows.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::{Value, json};

/// To `refund 17` it calls that tool for that order, and to `count 3` it lists the numbers that it has been told.
pub async fn answer(Json(request): Json<Value>) -> impl IntoResponse {
    let (messages, chance) = (request["messages"].as_array().unwrap(), rand::random_range(1..1_000_000_000));
    let of_user = messages.iter().filter(|message| message["role"] == "user");
    let said = Vec::from_iter(of_user.filter_map(|message| message["content"].as_str()?.split_once(' ')));
    let (delta, end) = match said.last().unwrap() {
        ("count", _) => {
            (json!({ "content": Vec::from_iter(said.iter().map(|(_, number)| *number)).join(",") }), "stop")
        }
        (_, order) if messages.last().unwrap()["role"] == "tool" => {
            (json!({ "content": format!("Answer {chance} to {order}") }), "stop")
        }
        (tool, order) => {
            let function = json!({ "name": tool, "arguments": format!(r#"{{"order":{order},"amount":{chance}}}"#) });
            (
                json!({ "tool_calls": [{ "index": 0, "id": format!("call_{chance}"), "type": "function", "function": function }] }),
                "tool_calls",
            )
        }
    };
    let frame = |delta, end: Option<&str>| {
        format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": end }] }))
    };
    ([("content-type", "text/event-stream")], frame(delta, None) + &frame(json!({}), Some(end)) + "data: [DONE]\n\n")
}
