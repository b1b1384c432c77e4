//! Google Chat: a card that is kept up to date.

mod cards;
mod clicks;

use super::keys::Keys;
use super::rest::{Rest, SignIn, Vendor};
use super::{Link, Service, unsent_parts};
use crate::config::channel::google_chat::Settings;
use crate::domain::text::url_encoded;
use crate::domain::{Address, ApprovalState, Channel, Outgoing, Paces, SendError, sha256};
use async_trait::async_trait;
use axum::Router;
use axum::routing::post;
use reqwest::Method;
use serde_json::{Value, json};
use std::sync::Arc;

const CLICKS: &str = "/events";

const GOOGLE_CHAT: Vendor = Vendor {
    name: "Google Chat",
    usual_url: "https://chat.googleapis.com/v1",
    advice: |status, _| match status.as_u16() {
        401 => "The credential needs the scope https://www.googleapis.com/auth/chat.bot.",
        403 | 404 => {
            "Turn on and configure the Chat API in the key's project, and add the app to that space. A person must write to it first."
        }
        _ => "",
    },
};

pub(super) struct GoogleChat {
    link: Link,
    settings: Settings,
    rest: Rest,
    keys_for_add_ons: Keys,
    keys_for_apps: Keys,
}

impl GoogleChat {
    pub fn new(link: Link, settings: &Settings) -> Self {
        let host =
            settings.keys_url.as_ref().map_or("https://www.googleapis.com", url::Url::as_str).trim_end_matches('/');
        Self {
            rest: Rest::new(
                &link,
                GOOGLE_CHAT,
                settings.api_url.as_ref(),
                SignIn::Credential(settings.credential.clone()),
            ),
            keys_for_add_ons: Keys::at(format!("{host}/oauth2/v3/certs")),
            keys_for_apps: Keys::at(format!("{host}/service_accounts/v1/jwk/{}", clicks::CHAT)),
            settings: settings.clone(),
            link,
        }
    }

    /// Returns the message's name.
    async fn post(&self, to: &Address, query: &str, message: &Value) -> Result<String, SendError> {
        let space = match to.to.starts_with("users/") {
            true => self.rest.field(
                &self.rest.get(&format!("/spaces:findDirectMessage?name={}", url_encoded(&to.to))).await?["name"],
            )?,
            false => to.to.clone(),
        };
        self.rest.field(&self.rest.send(Method::POST, &format!("/{space}/messages{query}"), message).await?["name"])
    }
}

#[async_trait]
impl Channel for GoogleChat {
    /// Google takes a write a second in one space, and 3,000 a minute in all.
    fn paces(&self, to: &Address, _is_update: bool) -> Paces {
        Paces::of_bot(&self.link.name, &to.to, (55, 2400), self.settings.sends_a_minute)
    }

    /// A card's receipt is its name.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let Outgoing::Card(card) = message else {
            for (part, progress) in unsent_parts(&message, cards::LONGEST_TEXT, receipt) {
                let mut message = cards::text(&part);
                to.only_for.iter().for_each(|user| message["privateMessageViewer"] = json!({ "name": user }));
                self.post(to, "", &message).await?;
                *receipt = progress;
            }
            return Ok(());
        };
        let is_pending = card.state == ApprovalState::Pending;
        let message = cards::card(*card, &self.link.url(CLICKS), self.link.gate.config.wording_at(to));
        if let Some(name) = receipt
            && (self.rest.edit(Method::PATCH, &format!("/{name}?updateMask=cardsV2"), &message).await? || !is_pending)
        {
            return Ok(());
        }
        // An attempt whose answer was lost then makes no second card.
        let query = format!("?requestId={}", &sha256(format!("{} {message}", to.to))[..32]);
        *receipt = Some(self.post(to, &query, &message).await?);
        Ok(())
    }
}

#[async_trait]
impl Service for GoogleChat {
    async fn check(&self) -> Result<String, SendError> {
        self.rest.get("/spaces?pageSize=1").await?;
        self.keys_for_add_ons.load(&self.link.gate).await?;
        Ok(format!("It can call the Chat API. The app's HTTP endpoint URL must be {}.", self.link.url(CLICKS)))
    }

    fn routes(self: Arc<Self>) -> Router {
        Router::new().route(CLICKS, post(clicks::receive)).with_state(self)
    }
}
