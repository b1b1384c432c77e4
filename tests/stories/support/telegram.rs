//! A stand-in for the Bot API.

use super::http::client;
use super::queue::Queue;
use super::{Answer, TELEGRAM_TOKEN, Value, eventually, items, json, text};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;

#[derive(Default)]
pub struct Telegram {
    /// The bodies of `sendMessage`, each with its `message_id`.
    pub messages: Queue<Value>,
    /// What each press was answered with.
    alerts: Queue<String>,
    /// Every message as it now is.
    current: Mutex<Vec<Value>>,
    /// The kinds of update that the bot has asked for.
    wanted: Mutex<Value>,
    pub typing: Queue<Value>,
    /// What the next calls of `sendMessage` get: an error, or null to go through.
    pub outcomes: Queue<Value>,
    /// Those that no higher offset has confirmed yet.
    updates: watch::Sender<Vec<Value>>,
    webhook: Mutex<Option<Value>>,
    last_id: AtomicI64,
    most_polls_at_once: AtomicI64,
}

impl Telegram {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/{bot}/{method}", post(handle))
            .route("/file/{bot}/{*path}", get(download))
            .with_state(self.clone())
    }

    /// Telegram would end all but the latest.
    pub fn most_polls_at_once(&self) -> i64 {
        self.most_polls_at_once.load(Ordering::Relaxed)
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

    /// The file's content is [`jpeg`] of its id.
    pub async fn sends_photo(&self, user: i64, id: &str, caption: Option<&str>) {
        self.deliver(self.photo(user, id, caption)).await;
    }

    pub fn photo(&self, user: i64, id: &str, caption: Option<&str>) -> Value {
        let size = |id: &str, side| json!({ "file_id": id, "file_unique_id": id, "width": side, "height": side });
        self.message(user, json!({ "photo": [size("thumbnail", 90), size(id, 1280)], "caption": caption }))
    }

    /// The file's content is its name, which is its id too.
    pub async fn sends_document(&self, user: i64, name: &str, size: usize) {
        let document = json!({ "file_id": name, "file_unique_id": name, "file_name": name, "file_size": size });
        self.deliver(self.message(user, json!({ "document": document }))).await;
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

    pub async fn next_for(&self, chat: i64) -> Value {
        self.messages.next_where(|message| sent_to(message) == chat).await
    }

    /// Returns the alert that the user gets, which is empty if all went well.
    pub async fn presses(&self, user: i64, message: &Value, label: &str) -> String {
        let button =
            items(&message["reply_markup"]["inline_keyboard"][0]).iter().find(|button| button["text"] == label);
        let pressed_in = json!({ "message_id": message["message_id"], "date": 1, "chat": { "id": sent_to(message) } });
        let query = json!({
            "id": self.next_id().to_string(), "from": { "id": user, "is_bot": false, "first_name": "Robin" },
            "chat_instance": "1", "message": pressed_in, "data": button.expect("no such button")["callback_data"],
        });
        assert!(items(&self.wanted.lock().unwrap()).contains(&json!("callback_query")), "the bot gets no presses");
        self.deliver(json!({ "callback_query": query })).await;
        self.alerts.next().await
    }

    /// The message once it has been edited to say `words`.
    pub async fn edited(&self, message: &Value, words: &str) -> Value {
        let is_it = |now: &&Value| now["message_id"] == message["message_id"] && text(&now["text"]).contains(words);
        eventually(&format!("the message says {words:?}"), async || {
            self.current.lock().unwrap().iter().find(is_it).cloned()
        })
        .await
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
        *self.wanted.lock().unwrap() = request["allowed_updates"].clone();
        if self.webhook.lock().unwrap().is_some() {
            return Err(refusal(409, "Conflict: can't use getUpdates method while webhook is active"));
        }
        self.updates
            .send_modify(|updates| updates.retain(|update| update["update_id"].as_i64() >= request["offset"].as_i64()));
        let (mut updates, patience) = (self.updates.subscribe(), request["timeout"].as_u64().unwrap_or(0).min(50));
        self.most_polls_at_once.fetch_max(self.updates.receiver_count() as i64, Ordering::Relaxed);
        let _ =
            tokio::time::timeout(Duration::from_secs(patience), updates.wait_for(|updates| !updates.is_empty())).await;
        Ok(json!(*self.updates.borrow()))
    }

    fn send_message(&self, mut request: Value) -> Result<Value, Value> {
        check_message(&request)?;
        if let Some(error) = self.outcomes.pop().filter(|outcome| !outcome.is_null()) {
            return Err(error);
        }
        request["message_id"] = self.next_id().into();
        self.current.lock().unwrap().push(request.clone());
        self.messages.push(request.clone());
        Ok(as_sent(&request))
    }

    /// Buttons that an edit does not repeat are removed.
    fn edit_message(&self, request: Value) -> Result<Value, Value> {
        let mut current = self.current.lock().unwrap();
        let is_it = |message: &&mut Value| {
            message["message_id"] == request["message_id"] && sent_to(message) == sent_to(&request)
        };
        let message = current.iter_mut().find(is_it).ok_or(refusal(400, "Bad Request: message to edit not found"))?;
        let new_text = request.get("text").unwrap_or(&message["text"]).clone();
        if new_text == message["text"] && buttons(&request) == buttons(message) {
            return Err(refusal(400, NOT_MODIFIED));
        }
        (message["text"], message["reply_markup"]) = (new_text, request["reply_markup"].clone());
        Ok(as_sent(message))
    }
}

const NOT_MODIFIED: &str = "Bad Request: message is not modified: specified new message content and reply markup are \
                            exactly the same as a current content and reply markup of the message";

pub fn sent_to(message: &Value) -> i64 {
    message["chat_id"].as_i64().unwrap()
}

pub fn buttons(message: &Value) -> Vec<String> {
    items(&message["reply_markup"]["inline_keyboard"][0]).iter().map(|button| text(&button["text"])).collect()
}

fn as_sent(message: &Value) -> Value {
    let chat = json!({ "id": sent_to(message), "type": "private" });
    json!({ "message_id": message["message_id"], "date": 1_800_000_000, "chat": chat, "text": message["text"] })
}

fn check_message(request: &Value) -> Result<(), Value> {
    let length = text(&request["text"]).encode_utf16().count() as u64;
    let overruns = |entity: &Value| entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap() > length;
    let has_bad_data = |button: &Value| !(1..=64).contains(&text(&button["callback_data"]).len());
    let fault = match () {
        () if text(&request["text"]).trim().is_empty() => "Bad Request: message text is empty",
        () if length > 4096 => "Bad Request: message is too long",
        () if items(&request["entities"]).iter().any(overruns) => {
            "Bad Request: can't parse entities: entity ends after the text"
        }
        () if items(&request["reply_markup"]["inline_keyboard"][0]).iter().any(has_bad_data) => {
            "Bad Request: BUTTON_DATA_INVALID"
        }
        () => return Ok(()),
    };
    Err(refusal(400, fault))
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
        "editmessagetext" => check_message(&request).and_then(|()| telegram.edit_message(request)),
        "editmessagereplymarkup" => telegram.edit_message(request),
        "answercallbackquery" if text(&request["text"]).chars().count() > 200 => {
            Err(refusal(400, "Bad Request: MESSAGE_TOO_LONG"))
        }
        "answercallbackquery" => {
            telegram.alerts.push(text(&request["text"]));
            Ok(json!(true))
        }
        "getfile" => {
            let id = text(&request["file_id"]);
            Ok(
                json!({ "file_id": id, "file_unique_id": id, "file_size": id.len(), "file_path": format!("photos/{id}") }),
            )
        }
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

/// All that makes a file a JPEG is its start.
pub fn jpeg(content: &str) -> Vec<u8> {
    [b"\xFF\xD8\xFF", content.as_bytes()].concat()
}

async fn download(Path((bot, path)): Path<(String, String)>) -> Result<Vec<u8>, StatusCode> {
    let id = path.strip_prefix("photos/").filter(|&id| bot == format!("bot{TELEGRAM_TOKEN}") && id != "gone");
    id.map(|id| if id.contains('.') { id.into() } else { jpeg(id) }).ok_or(StatusCode::NOT_FOUND)
}
