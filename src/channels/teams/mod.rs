//! Microsoft Teams, through a Bot Framework bot: an Adaptive Card that is kept up to date.

mod cards;
mod clicks;

use super::keys::Keys;
use super::rest::{Rest, SignIn, Vendor};
use super::{Link, Service, unsent_parts};
use crate::config::channel::teams::{Settings, is_directory_id};
use crate::domain::text::url_encoded;
use crate::domain::{Address, ApprovalState, Channel, Outgoing, Paces, SendError};
use async_trait::async_trait;
use axum::Router;
use axum::routing::post;
use reqwest::Method;
use serde_json::{Value, json};
use std::sync::Arc;

const CLICKS: &str = "/messages";
const USUAL_KEYS: &str = "https://login.botframework.com/v1/.well-known/openidconfiguration";

const TEAMS: Vendor = Vendor {
    name: "Teams",
    usual_url: "https://smba.trafficmanager.net/teams",
    advice: |status, answer| match (status.as_u16(), answer["error"]["code"].as_str()) {
        (401, _) => "The credential must be the bot's own, with the scope https://api.botframework.com/.default.",
        (403, _) | (_, Some("ConversationNotFound")) => {
            "Check the id, and install the app in that team, chat or for that person."
        }
        (412, _) => "Another change came at the same time.",
        _ => "",
    },
};

pub(super) struct Teams {
    link: Link,
    settings: Settings,
    app_id: String,
    rest: Rest,
    keys: Keys,
}

impl Teams {
    pub fn new(link: Link, settings: &Settings) -> Self {
        Self {
            app_id: settings.app_id(&link.gate.config).cloned().unwrap_or_default(),
            rest: Rest::new(&link, TEAMS, settings.api_url.as_ref(), SignIn::Credential(settings.credential.clone())),
            keys: Keys::at(settings.keys_url.as_ref().map_or(USUAL_KEYS, url::Url::as_str).into()),
            settings: settings.clone(),
            link,
        }
    }

    /// Returns the activity's path.
    async fn post(&self, to: &Address, activity: &Value) -> Result<String, SendError> {
        let conversation = if is_directory_id(&to.to) { self.conversation_with(&to.to).await? } else { to.to.clone() };
        let path = format!("/v3/conversations/{}/activities", url_encoded(&conversation));
        Ok(format!(
            "{path}/{}",
            url_encoded(&self.rest.field(&self.rest.send(Method::POST, &path, activity).await?["id"])?)
        ))
    }

    /// Teams gives the one that exists, if there is one.
    async fn conversation_with(&self, person: &str) -> Result<String, SendError> {
        let (bot, tenant) = (format!("28:{}", self.app_id), &self.settings.tenant);
        let request = json!({ "bot": { "id": bot }, "members": [{ "id": person }], "tenantId": tenant, "channelData": { "tenant": { "id": tenant } } });
        self.rest.field(&self.rest.send(Method::POST, "/v3/conversations", &request).await?["id"])
    }
}

#[async_trait]
impl Channel for Teams {
    /// Teams takes 1,800 messages an hour in one conversation, and 50 requests a second in all.
    fn paces(&self, to: &Address, _is_update: bool) -> Paces {
        Paces::of_bot(&self.link.name, &to.to, (30, 20 * 60), self.settings.sends_a_minute)
    }

    /// A card's receipt is its path.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let Outgoing::Card(card) = message else {
            for (part, progress) in unsent_parts(&message, cards::LONGEST_TEXT, receipt) {
                self.post(to, &cards::text(&part)).await?;
                *receipt = progress;
            }
            return Ok(());
        };
        let (is_pending, activity) =
            (card.state == ApprovalState::Pending, cards::card(*card, self.link.gate.config.wording_at(to)));
        if let Some(path) = receipt
            && (self.rest.edit(Method::PUT, path, &activity).await? || !is_pending)
        {
            return Ok(());
        }
        *receipt = Some(self.post(to, &activity).await?);
        Ok(())
    }
}

#[async_trait]
impl Service for Teams {
    async fn check(&self) -> Result<String, SendError> {
        self.rest.authorization(None).await?;
        self.keys.load(&self.link.gate).await?;
        Ok(format!("It got a token. The bot's messaging endpoint must be {}.", self.link.url(CLICKS)))
    }

    fn routes(self: Arc<Self>) -> Router {
        Router::new().route(CLICKS, post(clicks::receive)).with_state(self)
    }
}
