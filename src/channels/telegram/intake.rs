//! Receiving updates, by long polling or by webhook. Either way an update is stored before it is confirmed.

use super::{Telegram, explained};
use crate::channels::Service;
use crate::config::channel::telegram::Mode;
use crate::domain::{Secret, SendError, sha256};
use async_trait::async_trait;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;
use teloxide::payloads::{SetWebhook, SetWebhookSetters};
use teloxide::requests::{JsonRequest, Payload, Requester};
use teloxide::types::AllowedUpdate;
use tokio_util::sync::CancellationToken;

const POLL_SECONDS: u32 = 25;
const WANTED: [AllowedUpdate; 2] = [AllowedUpdate::Message, AllowedUpdate::CallbackQuery];

/// `getUpdates`, left as raw JSON: the library loses a whole update over one field that it does not know.
#[derive(Serialize)]
struct GetRawUpdates {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    timeout: u32,
    allowed_updates: [AllowedUpdate; 2],
}

impl Payload for GetRawUpdates {
    type Output = Vec<Value>;
    const NAME: &'static str = "getUpdates";
}

#[async_trait]
impl Service for Telegram {
    async fn check(&self) -> Result<String, SendError> {
        let me = self.bot.get_me().await.map_err(explained)?;
        Ok(format!("It is the bot https://t.me/{}", self.me.get_or_init(|| me).username()))
    }

    fn routes(self: Arc<Self>) -> Router {
        match self.config.mode {
            Mode::Webhook => Router::new().route("/updates", post(webhook)).with_state(self),
            Mode::Polling => Router::new(),
        }
    }

    async fn listen(self: Arc<Self>) {
        if self.link.keep_trying(|| self.choose_mode()).await.is_none() || self.config.mode == Mode::Webhook {
            return;
        }
        // A second poll would end the first. Whoever takes over is sent what was not confirmed, and notices repeats.
        let (bot, telegram) = (self.me.get().map(|me| me.id.0).unwrap_or_default(), &self);
        let work =
            |deposed: CancellationToken| async move { _ = deposed.run_until_cancelled(telegram.keep_polling()).await };
        self.link.when_leading(&[format!("Telegram bot {bot}")], work).await;
    }
}

impl Telegram {
    async fn keep_polling(&self) {
        let mut offset = None;
        while let Some(next) = self.link.keep_trying(|| self.poll(offset)).await {
            offset = next;
        }
    }

    async fn choose_mode(&self) -> Result<(), SendError> {
        let username = self.me.get().map(|me| me.username()).unwrap_or_default();
        match self.config.mode {
            // Telegram refuses to be polled while a webhook is set.
            Mode::Polling => self.bot.delete_webhook().await,
            Mode::Webhook => {
                let url = self.link.url("/updates");
                let request =
                    JsonRequest::new(self.bot.clone(), SetWebhook::new(url.parse().map_err(SendError::refused)?));
                request.secret_token(self.webhook_secret().expose()).allowed_updates(WANTED).await
            }
        }
        .map_err(explained)?;
        tracing::info!("The channel {} is on Telegram at https://t.me/{username}", self.link.name);
        Ok(())
    }

    /// Returns the offset that confirms what was stored. An empty answer means that all is confirmed, and
    /// the offset is dropped: after an idle week Telegram may number its updates from lower down.
    async fn poll(&self, offset: Option<i64>) -> Result<Option<i64>, SendError> {
        let request = GetRawUpdates { offset, timeout: POLL_SECONDS, allowed_updates: WANTED };
        let updates = JsonRequest::new(self.bot.clone(), request).await.map_err(explained)?;
        let next = updates.last().and_then(|update| update["update_id"].as_i64()).map(|id| id + 1);

        // Chats are stored side by side, and the messages of each in order.
        let mut chats = indexmap::IndexMap::<_, Vec<_>>::new();
        for update in updates {
            let chat = update["message"]["chat"]["id"].as_i64().or(update["callback_query"]["from"]["id"].as_i64());
            chats.entry(chat).or_default().push(update);
        }
        let store = async |updates: Vec<Value>| {
            for update in updates {
                self.on_update(update).await?;
            }
            Ok(())
        };
        let stored: anyhow::Result<()> = join_all(chats.into_values().map(store)).await.into_iter().collect();
        stored.map(|()| next).map_err(|error| SendError::temporary(format!("Cannot store a message: {error:#}")))
    }

    /// Derived from the token, so that every process has the same one and there is nothing to configure.
    fn webhook_secret(&self) -> Secret {
        Secret::new(sha256(format!("webhook secret of {}", self.config.token.expose())))
    }
}

/// Telegram sends an update again until it gets a 2xx.
async fn webhook(State(telegram): State<Arc<Telegram>>, headers: HeaderMap, Json(update): Json<Value>) -> StatusCode {
    let presented = headers.get("x-telegram-bot-api-secret-token").map(|value| sha256(value.as_bytes()));
    if presented != Some(telegram.webhook_secret().hash()) {
        return StatusCode::UNAUTHORIZED;
    }
    match telegram.on_update(update).await {
        Ok(()) => StatusCode::OK,
        Err(error) => {
            tracing::warn!("Could not store a message from Telegram, which will send it again: {error:#}");
            StatusCode::SERVICE_UNAVAILABLE
        }
    }
}
