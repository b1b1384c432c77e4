//! A stand-in for Slack's Web API and Socket Mode.

use super::http::client;
use super::queue::{Hold, Queue};
use super::{Answer, SLACK_APP_TOKEN, SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET, Value, eventually, items, json, text};
use axum::extract::ws::{Message as Frame, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use hmac::{Hmac, KeyInit, Mac};
use std::sync::{Arc, Mutex};

/// A message as it was posted or last updated.
#[derive(Clone, Debug)]
pub struct Message(pub Value);

impl Message {
    /// What a reader sees, without the buttons.
    pub fn text(&self) -> String {
        let blocks = items(&self.0["blocks"]).iter().filter(|block| block["type"] == "rich_text");
        let runs = blocks.flat_map(|block| items(&block["elements"])).flat_map(|element| items(&element["elements"]));
        runs.map(|run| text(&run["text"]) + &text(&run["url"])).collect::<Vec<_>>().join("\n")
    }

    fn all_buttons(&self) -> impl Iterator<Item = &Value> {
        items(&self.0["blocks"])
            .iter()
            .filter(|block| block["type"] == "actions")
            .flat_map(|block| items(&block["elements"]))
    }

    pub fn buttons(&self) -> Vec<String> {
        self.all_buttons().map(|button| text(&button["text"]["text"])).collect()
    }

    pub fn button(&self, label: &str) -> &Value {
        self.all_buttons().find(|button| button["text"]["text"] == label).expect("no such button")
    }

    pub fn approval(&self) -> String {
        text(&self.button("Open the review page")["url"]).rsplit('/').next().unwrap().into()
    }

    /// The event that Slack sends when `member` writes the `number`th reply in this message's thread.
    pub fn reply(&self, number: u32, member: &str, text: &str) -> Value {
        let ts = format!("1900000000.{number:06}");
        json!({
            "type": "event_callback", "team_id": "T0HOME", "api_app_id": "A1", "event_id": format!("Ev{number}"),
            "event_time": 1_900_000_000, "event": {
                "type": "message", "channel": self.0["channel"], "channel_type": "channel", "user": member,
                "team": "T0HOME", "text": text, "ts": ts, "event_ts": ts, "thread_ts": self.0["ts"],
            },
        })
    }

    /// The payload that Slack sends when `member` presses a button.
    pub fn click(&self, member: &str, label: &str) -> Value {
        let (team, member) = member.split_once('/').unwrap_or(("T0HOME", member));
        let (channel, button) = (&self.0["channel"], self.button(label));
        json!({
            "type": "block_actions", "api_app_id": "A1", "trigger_id": "1.2.3", "team": { "id": "T0HOME" },
            "user": { "id": member, "team_id": team }, "channel": { "id": channel },
            "container": { "type": "message", "message_ts": self.0["ts"], "channel_id": channel },
            "message": { "type": "message", "ts": self.0["ts"], "text": self.0["text"], "blocks": self.0["blocks"] },
            "actions": [{ "type": "button", "block_id": "b", "action_id": button["action_id"], "value": button["value"] }],
        })
    }
}

/// A modal, as it was opened.
#[derive(Debug)]
pub struct Form(pub Value);

impl Form {
    /// The payload that Slack sends when `member` fills in the form's one input.
    pub fn submit(&self, member: &str, typed: &str) -> Value {
        let (team, member) = member.split_once('/').unwrap_or(("T0HOME", member));
        let (mut view, input) = (self.0.clone(), &self.0["blocks"][0]);
        let value = json!({ "type": "plain_text_input", "value": Some(typed).filter(|typed| !typed.is_empty()) });
        view["state"] =
            json!({ "values": { text(&input["block_id"]): { text(&input["element"]["action_id"]): value } } });
        (view["id"], view["team_id"], view["hash"]) = ("V1".into(), "T0HOME".into(), "1.a".into());
        json!({ "type": "view_submission", "team": { "id": "T0HOME" }, "user": { "id": member, "team_id": team }, "view": view })
    }
}

#[derive(Debug)]
pub enum Outage {
    Down,
    Error(&'static str),
    RateLimited { seconds: u32 },
}

#[derive(Default)]
pub struct Slack {
    pub posts: Queue<Message>,
    pub ephemerals: Queue<Message>,
    pub forms: Queue<Form>,
    /// Affects the methods that send.
    pub outage: Mutex<Option<Outage>>,
    /// The next post waits on this before it is answered.
    pub holds: Queue<Hold>,
    messages: Mutex<Vec<Message>>,
    sockets: Queue<WebSocket>,
}

impl Slack {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/socket", get(socket))
            .route("/files/{name}", get(file))
            .route("/{method}", post(handle))
            .with_state(self.clone())
    }

    /// The card once it has been updated to say `words`.
    pub async fn updated(&self, card: &Message, words: &str) -> Message {
        let is_it = |message: &&Message| message.0["ts"] == card.0["ts"] && message.text().contains(words);
        eventually(&format!("the card says {words:?}"), async || {
            self.messages.lock().unwrap().iter().find(is_it).cloned()
        })
        .await
    }

    /// Posts a click, signed with `secret` this many seconds ago.
    pub async fn post_click(url: &str, payload: &Value, secret: &str, age: i64) -> Answer {
        let body = serde_urlencoded::to_string([("payload", payload.to_string())]).unwrap();
        let request = signed(&format!("{url}/channels/slack/interactions"), body, secret, age);
        Answer::to(request.header("content-type", "application/x-www-form-urlencoded")).await
    }

    pub async fn post_event(url: &str, callback: &Value, secret: &str) -> Answer {
        let request = signed(&format!("{url}/channels/slack/events"), callback.to_string(), secret, 0);
        Answer::to(request.header("content-type", "application/json")).await
    }

    pub async fn click_by_http(url: &str, payload: &Value) {
        assert_eq!(Self::post_click(url, payload, SLACK_SIGNING_SECRET, 0).await.status, 200);
    }

    /// Returns once the click or event has been acknowledged.
    pub async fn send_by_socket(&self, payload: &Value) {
        let kind = if payload["type"] == "event_callback" { "events_api" } else { "interactive" };
        let mut socket = self.sockets.next().await;
        let envelope =
            json!({ "type": kind, "envelope_id": "e-1", "accepts_response_payload": false, "payload": payload });
        socket.send(Frame::text(envelope.to_string())).await.unwrap();
        let acknowledgement = loop {
            let frame = tokio::time::timeout(super::queue::PATIENCE, socket.recv()).await.expect("no acknowledgement");
            if let Frame::Text(frame) = frame.unwrap().unwrap() {
                break frame;
            }
        };
        assert_eq!(serde_json::from_str::<Value>(&acknowledgement).unwrap(), json!({ "envelope_id": "e-1" }));
        self.sockets.push(socket);
    }

    /// Ends the oldest socket as Slack does every few hours.
    pub async fn refresh_socket(&self) {
        let notice =
            json!({ "type": "disconnect", "reason": "refresh_requested", "debug_info": { "host": "stand-in" } });
        self.sockets.next().await.send(Frame::text(notice.to_string())).await.unwrap();
    }

    fn open_form(&self, request: &Value) -> Result<Value, &'static str> {
        let (view, length) = (&request["view"], |value: &Value| text(value).chars().count());
        let is_well_typed = serde_json::from_value::<slack_morphism::blocks::SlackView>(view.clone()).is_ok();
        let has_labels =
            [&view["title"], &view["submit"]].iter().all(|label| (1..=24).contains(&length(&label["text"])));
        match () {
            () if !request["trigger_id"].is_string() => return Err("invalid_trigger_id"),
            () if !is_well_typed || !has_labels || length(&view["private_metadata"]) > 3000 => {
                return Err("invalid_arguments");
            }
            () => self.forms.push(Form(view.clone())),
        }
        Ok(json!({ "ok": true, "view": { "id": "V1" } }))
    }

    async fn chat(&self, method: &str, mut request: Value) -> Result<Value, &'static str> {
        check_message(&request)?;
        let channel = text(&request["channel"]);
        match method {
            _ if !channel.starts_with(['C', 'D', 'U']) => return Err("channel_not_found"),
            "chat.postMessage" => {
                // A message to a member lands in a direct channel, and only that id can update it.
                request["channel"] =
                    channel.strip_prefix('U').map_or(channel.clone(), |member| format!("D{member}")).into();
                let mut messages = self.messages.lock().unwrap();
                request["ts"] = format!("1800000000.{:06}", messages.len()).into();
                messages.push(Message(request.clone()));
                self.posts.push(Message(request.clone()));
            }
            "chat.update" => {
                let mut messages = self.messages.lock().unwrap();
                let is_it =
                    |message: &&mut Message| message.0["ts"] == request["ts"] && message.0["channel"] == channel;
                messages.iter_mut().find(is_it).ok_or("message_not_found")?.0 = request.clone();
            }
            "chat.postEphemeral" if request["user"].is_string() => self.ephemerals.push(Message(request.clone())),
            _ => return Err("unknown_method"),
        }
        if let Some(hold) = self.holds.pop() {
            hold.pause_here().await;
        }
        Ok(json!({ "ok": true, "channel": request["channel"], "ts": request["ts"] }))
    }
}

fn signed(url: &str, body: String, secret: &str, age: i64) -> reqwest::RequestBuilder {
    let timestamp = jiff::Timestamp::now().as_second() - age;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    let signature = hex::encode(mac.chain_update(format!("v0:{timestamp}:{body}")).finalize().into_bytes());
    let request = client().post(url).header("x-slack-request-timestamp", timestamp);
    request.header("x-slack-signature", format!("v0={signature}")).body(body)
}

fn check_message(request: &Value) -> Result<(), &'static str> {
    let length = |value: &Value| text(value).chars().count();
    let is_valid = |element: &Value| match text(&element["type"]).as_str() {
        "button" => (1..=75).contains(&length(&element["text"]["text"])) && length(&element["value"]) <= 2000,
        _ => items(&element["elements"])
            .iter()
            .all(|run| run["type"] == "link" || (1..=3000).contains(&length(&run["text"]))),
    };
    let blocks = items(&request["blocks"]);
    let is_well_typed =
        serde_json::from_value::<Vec<slack_morphism::blocks::SlackBlock>>(request["blocks"].clone()).is_ok();
    if !is_well_typed
        || blocks.len() > 50
        || blocks.iter().any(|block| block["elements"] == json!([]))
        || !blocks.iter().flat_map(|block| items(&block["elements"])).all(is_valid)
    {
        return Err("invalid_blocks");
    }
    if length(&request["text"]) > 4000 { Err("msg_too_long") } else { Ok(()) }
}

async fn handle(
    State(slack): State<Arc<Slack>>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let refusal = |code| Json(json!({ "ok": false, "error": code }));
    let token = if method == "apps.connections.open" { SLACK_APP_TOKEN } else { SLACK_BOT_TOKEN };
    if headers["authorization"] != format!("Bearer {token}") {
        return refusal("invalid_auth").into_response();
    }
    match (method.as_str(), &*slack.outage.lock().unwrap()) {
        ("auth.test", _) => {
            return Json(json!({ "ok": true, "team_id": "T0HOME", "user_id": "U0BOT" })).into_response();
        }
        ("apps.connections.open", _) => {
            let url = format!("ws://{}/slack/socket", headers["host"].to_str().unwrap());
            return Json(json!({ "ok": true, "url": url })).into_response();
        }
        (_, Some(Outage::Down)) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        (_, Some(Outage::Error(code))) => return refusal(code).into_response(),
        (_, Some(Outage::RateLimited { seconds })) => {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], refusal("ratelimited"))
                .into_response();
        }
        (_, None) => {}
    }
    let answer = if method == "views.open" { slack.open_form(&request) } else { slack.chat(&method, request).await };
    answer.map_or_else(refusal, Json).into_response()
}

/// A file's content is its name.
async fn file(Path(name): Path<String>, headers: HeaderMap) -> Result<String, StatusCode> {
    (headers["authorization"] == format!("Bearer {SLACK_BOT_TOKEN}")).then_some(name).ok_or(StatusCode::FOUND)
}

async fn socket(State(slack): State<Arc<Slack>>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(async move |mut socket| {
        let hello = json!({ "type": "hello", "num_connections": 1, "connection_info": { "app_id": "A1" }, "debug_info": { "host": "stand-in" } });
        socket.send(Frame::text(hello.to_string())).await.unwrap();
        slack.sockets.push(socket);
    })
}
