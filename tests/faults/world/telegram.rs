//! As on Telegram, an update is sent until a poll confirms it, and a second poll ends the first.

use super::World;
use axum::Json;
use axum::extract::{Path, State};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

#[derive(Default)]
pub struct Updates(watch::Sender<Unconfirmed>);

#[derive(Default)]
struct Unconfirmed {
    updates: VecDeque<Value>,
    last_id: u64,
    last_poll: u64,
}

impl Updates {
    /// Each order has a chat of its own, with its number.
    pub fn push(&self, order: u64, text: &str) {
        let (from, chat) =
            (json!({ "id": order, "is_bot": false, "first_name": "Robin" }), json!({ "id": order, "type": "private" }));
        let message = json!({ "message_id": 1, "date": 1_800_000_000, "from": from, "chat": chat, "text": text });
        self.0.send_modify(|queue| {
            queue.last_id += 1;
            queue.updates.push_back(json!({ "update_id": queue.last_id, "message": message }));
        });
    }

    pub fn unconfirmed(&self) -> usize {
        self.0.borrow().updates.len()
    }
}

pub async fn answer(
    State(world): State<Arc<World>>,
    Path((_, method)): Path<(String, String)>,
    Json(request): Json<Value>,
) -> Json<Value> {
    let result = match method.to_lowercase().as_str() {
        "getme" => json!({
            "id": 4242, "is_bot": true, "first_name": "Shop", "username": "ShopBot", "can_join_groups": true,
            "can_read_all_group_messages": false, "supports_inline_queries": false, "has_main_web_app": false,
        }),
        "getupdates" => return Json(poll(&world, request["offset"].as_u64()).await),
        "sendmessage" => {
            let (chat, text) = (request["chat_id"].as_u64().unwrap(), request["text"].as_str().unwrap());
            world.note(chat, |order| order.texts.insert(text.into()));
            json!({ "message_id": 2, "date": 1_800_000_000, "chat": { "id": chat, "type": "private" }, "text": text })
        }
        _ => true.into(),
    };
    Json(json!({ "ok": true, "result": result }))
}

async fn poll(world: &World, offset: Option<u64>) -> Value {
    let mut this_poll = 0;
    world.updates.0.send_modify(|queue| {
        queue.last_poll += 1;
        this_poll = queue.last_poll;
        while let Some(update) = queue.updates.pop_front_if(|update| update["update_id"].as_u64() < offset) {
            world.note(update["message"]["chat"]["id"].as_u64().unwrap(), |order| order.is_acknowledged = true);
        }
    });
    let mut changes = world.updates.0.subscribe();
    let has_news = changes.wait_for(|queue| !queue.updates.is_empty() || queue.last_poll != this_poll);
    drop(tokio::time::timeout(Duration::from_secs(25), has_news).await);
    match world.updates.0.borrow() {
        queue if queue.last_poll == this_poll => {
            json!({ "ok": true, "result": Vec::from_iter(queue.updates.iter().take(100)) })
        }
        _ => json!({
            "ok": false, "error_code": 409,
            "description": "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
        }),
    }
}
