//! A channel of one's own: cards are posted to a program as JSON, and it posts back what people press.

mod callback;

pub(super) use callback::Callback;

use super::{Link, Service};
use crate::approval::Ballot;
use crate::config::channel::webhook::Settings;
use crate::domain::{Address, Button, Card, Channel, DeliveryId, Outgoing, SendError, sha256, webhook};
use crate::gate::Press;
use async_trait::async_trait;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

/// In characters.
const LONGEST_SECTION: usize = 20_000;

pub(super) struct Webhook(Callback);

impl Webhook {
    pub fn new(link: Link, settings: &Settings) -> Self {
        Self(Callback::new(link, &settings.0))
    }
}

fn shown(card: Card) -> Value {
    let card = card.within(LONGEST_SECTION);
    let button = |Button { action, label }: &Button| json!({ "action": action, "label": label, "code": Press::new(*action, card.approval, &card.digest).code() });
    let sections = card.sections.iter().map(|section| json!({ "heading": section.heading, "fields": section.fields }));
    json!({
        "approval": card.approval,
        "state": card.state,
        "title": card.title,
        "message": card.message,
        "sections": Vec::from_iter(sections),
        "caveat": card.caveat(),
        "status": card.status,
        "url": card.url,
        "buttons": Vec::from_iter(card.choices().map(button)),
    })
}

#[async_trait]
impl Channel for Webhook {
    /// The receipt is the id of the latest event.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let (kind, mut data) = match message {
            Outgoing::Card(card) => ("card", shown(*card)),
            Outgoing::Plain(text) | Outgoing::Markdown(text) | Outgoing::Offering(text, _) => {
                ("text", json!({ "text": text }))
            }
            _ => return Ok(()),
        };
        data["to"] = to.to.as_str().into();
        // A card is the same event for as long as it says the same. Two texts may be alike and still be two.
        let id = match kind {
            "card" => format!("card_{}", &sha256(data.to_string())[..32]),
            _ => DeliveryId::generate().to_string(),
        };
        let event = json!({ "type": kind, "timestamp": self.0.link.gate.store.clock().now(), "data": data });
        self.0.post(&id, &event.to_string()).await.map(|()| *receipt = Some(id))
    }
}

#[async_trait]
impl Service for Webhook {
    async fn check(&self) -> Result<String, SendError> {
        self.0.check().await
    }

    fn routes(self: Arc<Self>) -> Router {
        Router::new().route("/presses", post(on_press)).with_state(self)
    }
}

/// No event that we sign has these fields, so none can be played back to us.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pressed {
    code: String,
    by: String,
    text: Option<String>,
}

async fn on_press(
    State(channel): State<Arc<Webhook>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>, (StatusCode, String)> {
    let (link, invalid) = (&channel.0.link, |cause: String| (StatusCode::UNPROCESSABLE_ENTITY, cause));
    webhook::verified_standard(&channel.0.settings.secret, &headers, &body, link.gate.store.clock().now())
        .map_err(|cause| (StatusCode::UNAUTHORIZED, cause))?;
    let Pressed { code, by, text } =
        serde_json::from_slice(&body).map_err(|error| invalid(format!("The body is no press: {error}.")))?;
    let press = Press::from_code(&code).ok_or_else(|| invalid("`code` is not that of a button.".into()))?;
    let press = Press { text: Ballot::checked_reason(text).map_err(invalid)?, ..press };
    let answer = link.gate.press(press, link.presser("webhook", &by)).await.map_err(|error| {
        tracing::error!("Could not record a click from the channel {}: {error:#}", link.name);
        (StatusCode::SERVICE_UNAVAILABLE, "It could not be stored. Send it again.".into())
    })?;
    Ok(Json(json!({ "accepted": answer.is_ok(), "message": answer.err().map(|refused| refused.message) })))
}
