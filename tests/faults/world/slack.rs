use super::World;
use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use std::sync::Arc;

pub async fn answer(State(world): State<Arc<World>>, Json(message): Json<Value>) -> Json<Value> {
    let blocks = message["blocks"].as_array().into_iter().flatten();
    let mut buttons = blocks.flat_map(|block| block["elements"].as_array().into_iter().flatten());
    let approve = buttons.find(|button| button["action_id"] == "approve").and_then(|button| button["value"].as_str());
    let approval = approve.and_then(|value| value.split(' ').nth(1)).unwrap_or_default();
    world.take_card(&message["blocks"].to_string(), approval, approve);
    Json(
        json!({ "ok": true, "team_id": "T0HOME", "channel": "C0FINANCE", "ts": format!("{}.1", rand::random::<u32>()) }),
    )
}
