//! Events, which Google signs with a JWT. An app that is a Workspace add-on gets them in another form than an older one.

use super::{CLICKS, GoogleChat, cards};
use crate::channels::keys::Denied;
use crate::domain::Address;
use crate::gate::Press;
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use std::sync::Arc;

pub(super) const CHAT: &str = "chat@system.gserviceaccount.com";
const ACCOUNTS: [&str; 2] = ["https://accounts.google.com", "accounts.google.com"];

struct Event<'a> {
    user: &'a Value,
    space: &'a Value,
    /// The parameters of a button, and what was typed.
    common: &'a Value,
    is_message: bool,
}

pub(super) async fn receive(
    State(chat): State<Arc<GoogleChat>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>, Denied> {
    let event: Value = serde_json::from_slice(&body).unwrap_or_default();
    let verified = chat.verified(&headers, &event).await?;
    chat.act_on(
        verified
            .ok_or((StatusCode::UNAUTHORIZED, "This is not signed by Google for this app. Check `project_number`."))?,
    )
    .await;
    Ok(Json(json!({})))
}

impl GoogleChat {
    /// Anyone's app can be pointed at our address, so only a token that names our project counts.
    async fn verified<'a>(&self, headers: &HeaderMap, event: &'a Value) -> Result<Option<Event<'a>>, Denied> {
        let (gate, project) = (&self.link.gate, &self.settings.project_number);
        let Some(chat) = event.get("chat") else {
            let verified = self.keys_for_apps.verify(gate, headers, &[CHAT], project).await?;
            let is_message = event["type"] == "MESSAGE";
            return Ok(verified.map(|_| Event {
                user: &event["user"],
                space: &event["space"],
                common: &event["common"],
                is_message,
            }));
        };
        let ours = format!("service-{project}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com");
        let verified = self.keys_for_add_ons.verify(gate, headers, &ACCOUNTS, &self.link.url(CLICKS)).await?;
        let message = chat.get("messagePayload");
        Ok(verified.filter(|token| token.claims["email"] == ours && token.claims["email_verified"] == true).map(|_| {
            Event {
                user: &chat["user"],
                space: &message.unwrap_or(&chat["buttonClickedPayload"])["space"],
                common: &event["commonEventObject"],
                is_message: message.is_some(),
            }
        }))
    }

    async fn act_on(&self, event: Event<'_>) -> Option<()> {
        let (user, space) = (event.user["name"].as_str()?, event.space["name"].as_str()?);
        let words = match event.common["parameters"]["code"].as_str().and_then(Press::from_code) {
            Some(press) => {
                let press = Press { text: cards::typed_in(&event.common["formInputs"], press.action), ..press };
                self.link.press(press, self.link.presser("google_chat", user)).await?
            }
            None => event.is_message.then(|| self.link.introduction(space, user))?,
        };
        let them = Address {
            channel: self.link.name.clone(),
            to: space.into(),
            only_for: Some(user.into()),
            ..Address::default()
        };
        self.link.tell_or_send(self, them, words).await;
        Some(())
    }
}
