//! A stand-in for the Bot API.

use super::http::client;
use super::queue::Queue;
use super::{Answer, TELEGRAM_TOKEN, Value, eventually, items, json, text};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;

#[derive(Default)]
pub struct Telegram {
    /// The bodies of `sendMessage`.
    pub messages: Queue<Value>,
    pub typing: Queue<Value>,
    /// What the next calls of `sendMessage` get: an error, or null to go through.
    pub outcomes: Queue<Value>,
    /// Those that no higher offset has confirmed yet.
    updates: watch::Sender<Vec<Value>>,
    webhook: Mutex<Option<Value>>,
    last_id: AtomicI64,
}

impl Telegram {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().route("/{bot}/{method}", post(handle)).with_state(self.clone())
    }

    fn next_id(&self) -> i64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// A message in a private chat, with `fields` added or replaced.
    pub fn message(&self, user: i64, fields: Value) -> Value {
        let from = json!({ "id": user, "is_bot": false, "first_name": "Robin" });
        let mut message = json!({ "message_id": self.next_id(), "date": 1_800_000_000, "from": from, "chat": { "id": user, "type": "private" } });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!({ "message": message })
    }

    pub async fn says(&self, user: i64, text: &str) {
        self.deliver(self.message(user, json!({ "text": text }))).await;
    }

    /// Returns once the bot has confirmed the update.
    pub async fn deliver(&self, mut update: Value) {
        update["update_id"] = self.next_id().into();
        self.updates.send_modify(|updates| updates.push(update));
        eventually("the bot confirms the update", async || self.updates.borrow().is_empty().then_some(())).await;
    }

    pub async fn next_text(&self) -> String {
        text(&self.messages.next().await["text"])
    }

    /// Posts to the webhook once one is set, with its own secret unless another is given. Returns the status.
    pub async fn call_webhook(&self, update: &Value, secret: Option<&str>) -> u16 {
        let webhook = eventually("a webhook is set", async || self.webhook.lock().unwrap().clone()).await;
        let secret = secret.map_or(text(&webhook["secret_token"]), Into::into);
        Answer::to(client().post(text(&webhook["url"])).header("x-telegram-bot-api-secret-token", secret).json(update))
            .await
            .status
    }

    async fn get_updates(&self, request: &Value) -> Result<Value, Value> {
        if self.webhook.lock().unwrap().is_some() {
            return Err(refusal(409, "Conflict: can't use getUpdates method while webhook is active"));
        }
        self.updates
            .send_modify(|updates| updates.retain(|update| update["update_id"].as_i64() >= request["offset"].as_i64()));
        let (mut updates, patience) = (self.updates.subscribe(), request["timeout"].as_u64().unwrap_or(0).min(50));
        let _ =
            tokio::time::timeout(Duration::from_secs(patience), updates.wait_for(|updates| !updates.is_empty())).await;
        Ok(json!(*self.updates.borrow()))
    }

    fn send_message(&self, request: Value) -> Result<Value, Value> {
        let length = text(&request["text"]).encode_utf16().count() as u64;
        let overruns =
            |entity: &Value| entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap() > length;
        let fault = match () {
            () if text(&request["text"]).trim().is_empty() => "Bad Request: message text is empty",
            () if length > 4096 => "Bad Request: message is too long",
            () if items(&request["entities"]).iter().any(overruns) => {
                "Bad Request: can't parse entities: entity ends after the text"
            }
            () => "",
        };
        if !fault.is_empty() {
            return Err(refusal(400, fault));
        }
        if let Some(error) = self.outcomes.pop().filter(|outcome| !outcome.is_null()) {
            return Err(error);
        }
        let sent = json!({ "message_id": self.next_id(), "date": 1_800_000_000, "chat": { "id": 1, "type": "private" }, "text": request["text"] });
        self.messages.push(request);
        Ok(sent)
    }
}

fn refusal(code: u16, description: &str) -> Value {
    json!({ "ok": false, "error_code": code, "description": description })
}

async fn handle(
    State(telegram): State<Arc<Telegram>>,
    Path((bot, method)): Path<(String, String)>,
    Json(request): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let set_webhook = |webhook| {
        *telegram.webhook.lock().unwrap() = webhook;
        Ok(json!(true))
    };
    let result = match method.to_lowercase().as_str() {
        _ if bot != format!("bot{TELEGRAM_TOKEN}") => Err(refusal(401, "Unauthorized")),
        "getme" => Ok(json!({
            "id": 4242, "is_bot": true, "first_name": "Shop", "username": "ShopBot", "can_join_groups": true,
            "can_read_all_group_messages": false, "supports_inline_queries": false, "can_connect_to_business": false,
            "has_main_web_app": false,
        })),
        "getupdates" => telegram.get_updates(&request).await,
        "deletewebhook" => set_webhook(None),
        "setwebhook" => set_webhook(Some(request)),
        "sendmessage" => telegram.send_message(request),
        "sendchataction" => {
            telegram.typing.push(request);
            Ok(json!(true))
        }
        _ => Err(refusal(404, "Not Found")),
    };
    match result {
        Ok(result) => (StatusCode::OK, Json(json!({ "ok": true, "result": result }))),
        Err(error) => (StatusCode::from_u16(error["error_code"].as_u64().unwrap() as u16).unwrap(), Json(error)),
    }
}
