//! Discord: an embed with buttons that is kept up to date.

mod cards;
mod clicks;

use super::rest::{Rest, SignIn, Vendor};
use super::{Link, Service, unsent_parts};
use crate::config::channel::discord::Settings;
use crate::domain::{Address, ApprovalState, Channel, Outgoing, Paces, Secret, SendError, sha256};
use async_trait::async_trait;
use axum::Router;
use axum::routing::post;
use reqwest::Method;
use serde_json::{Value, json};
use std::sync::Arc;

const CLICKS: &str = "/interactions";
const USER_AGENT: &str = concat!("DiscordBot (countersign, ", env!("CARGO_PKG_VERSION"), ")");

const DISCORD: Vendor = Vendor {
    name: "Discord",
    usual_url: "https://discord.com/api/v10",
    advice: |status, answer| match (status.as_u16(), answer["code"].as_u64()) {
        (401, _) => "Copy `bot_token` again from the application's Bot page.",
        (_, Some(50007)) => "This person must share a server with the bot, and allow direct messages from it.",
        (403, _) | (_, Some(10003)) => {
            "Check the channel's id, and let the bot view it, send messages and embed links."
        }
        _ => "",
    },
};

pub(super) struct Discord {
    link: Link,
    settings: Settings,
    rest: Rest,
}

impl Discord {
    pub fn new(link: Link, settings: &Settings) -> Self {
        let sign_in = SignIn::Fixed(Secret::new(format!("Bot {}", settings.bot_token.expose())));
        let rest = Rest::new(&link, DISCORD, settings.api_url.as_ref(), sign_in).known_as(USER_AGENT);
        Self { link, settings: settings.clone(), rest }
    }

    /// Returns the message's path.
    async fn post(&self, to: &Address, message: &Value) -> Result<String, SendError> {
        let channel = match to.person {
            Some(_) => self.rest.field(
                &self.rest.send(Method::POST, "/users/@me/channels", &json!({ "recipient_id": to.to })).await?["id"],
            )?,
            None => to.to.clone(),
        };
        let path = format!("/channels/{channel}/messages");
        Ok(format!("{path}/{}", self.rest.field(&self.rest.send(Method::POST, &path, message).await?["id"])?))
    }
}

#[async_trait]
impl Channel for Discord {
    /// Discord takes five messages in five seconds in one channel, and 50 requests a second in all.
    fn paces(&self, to: &Address, _is_update: bool) -> Paces {
        Paces::of_bot(&self.link.name, &to.to, (50, 20 * 60), self.settings.sends_a_minute)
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
        let (is_pending, mut message) = (card.state == ApprovalState::Pending, cards::card(*card));
        if let Some(path) = receipt
            && (self.rest.edit(Method::PATCH, path, &message).await? || !is_pending)
        {
            return Ok(());
        }
        // An attempt whose answer was lost then makes no second card.
        (message["nonce"], message["enforce_nonce"]) =
            (sha256(format!("{} {message}", to.to))[..25].into(), true.into());
        *receipt = Some(self.post(to, &message).await?);
        Ok(())
    }
}

#[async_trait]
impl Service for Discord {
    async fn check(&self) -> Result<String, SendError> {
        let (application, ours) = (self.rest.get("/applications/@me").await?, self.link.url(CLICKS));
        if !self.rest.field(&application["verify_key"])?.eq_ignore_ascii_case(&self.settings.public_key) {
            return Err(SendError::temporary(
                "`public_key` is not this bot's. Copy it from the application's General Information.",
            ));
        }
        if application["interactions_endpoint_url"] != ours {
            let advice = format!(
                "No click would arrive. While the server runs, make {ours} the application's Interactions Endpoint URL."
            );
            return Err(SendError::temporary(advice));
        }
        Ok(format!("It is the application {}.", self.rest.field(&application["name"])?))
    }

    fn routes(self: Arc<Self>) -> Router {
        Router::new().route(CLICKS, post(clicks::receive)).with_state(self)
    }
}
