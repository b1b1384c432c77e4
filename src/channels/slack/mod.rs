//! Slack: Block Kit cards that are kept up to date, their clicks, the threads of handoffs, and chats with an agent.

mod blocks;
mod chat;
mod clicks;
mod events;
mod http;
mod markdown;
mod socket;
mod threads;

use super::{Link, Service, unsent_parts};
use crate::config::channel::slack::Settings;
use crate::domain::{Address, Channel, Outgoing, Pace, Paces, SendError};
use crate::gate::Presser;
use anyhow::Result;
use async_trait::async_trait;
use axum::Router;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slack_morphism::errors::{SlackClientError, SlackClientHttpProtocolError};
use slack_morphism::prelude::{SlackApiToken, SlackClient, SlackClientHyperConnector, SlackHyperClient};
use slack_morphism::signature_verifier::SlackEventSignatureVerifier;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

const API_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Slack {
    link: Link,
    client: Arc<SlackHyperClient>,
    bot_token: SlackApiToken,
    app_token: Option<SlackApiToken>,
    verifier: Option<SlackEventSignatureVerifier>,
    settings: Settings,
    /// The bot's own, once Slack has said what it is.
    identity: OnceLock<Identity>,
}

/// Where a card is, which is what `chat.update` needs. For a person, `channel` is not the id that it was sent to.
#[derive(Serialize, Deserialize)]
struct Posted {
    channel: String,
    ts: String,
}

#[derive(Deserialize)]
struct Identity {
    team_id: String,
    #[serde(default)]
    user_id: String,
}

impl Slack {
    pub fn new(link: Link, config: &Settings) -> Result<Self> {
        // The library's own connector would refuse an `api_url` on plain HTTP.
        let https = hyper_rustls::HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(rustls::crypto::aws_lc_rs::default_provider())?
            .https_or_http()
            .enable_http1()
            .build();
        let mut connector = SlackClientHyperConnector::with_connector(https);
        if let Some(url) = &config.api_url {
            connector = connector.with_slack_api_url(url.as_str().trim_end_matches('/'));
        }
        Ok(Self {
            link,
            client: Arc::new(SlackClient::new(connector)),
            bot_token: SlackApiToken::new(config.bot_token.expose().into()),
            app_token: config.app_token.as_ref().map(|token| SlackApiToken::new(token.expose().into())),
            verifier: config
                .signing_secret
                .as_ref()
                .map(|secret| SlackEventSignatureVerifier::new(&secret.expose().into())),
            settings: config.clone(),
            identity: OnceLock::new(),
        })
    }

    /// A channel can be shared with other workspaces, whose members count only if the config names the workspace.
    /// `installed_in` is used until we know our own.
    fn presser(&self, member: &str, team: Option<&str>, installed_in: Option<&str>) -> Presser {
        let home = self.identity.get().map(|identity| identity.team_id.as_str()).or(installed_in);
        let at_home = self.link.presser("slack", member);
        let Some(team) = team.or(home) else { return at_home };
        let with_team = self.link.presser("slack", &format!("{team}/{member}"));
        if Some(team) == home { Presser { person: at_home.person.or(with_team.person), ..at_home } } else { with_team }
    }

    /// Nothing is returned for a message that only one member sees.
    async fn post(&self, to: &Address, mut request: Value) -> Result<Option<Posted>, SendError> {
        request["channel"] = to.to.as_str().into();
        if let Some(thread) = &to.thread {
            request["thread_ts"] = thread.as_str().into();
        }
        if let Some(member) = &to.only_for {
            request["user"] = member.as_str().into();
            return self.call::<IgnoredAny>(&self.bot_token, "chat.postEphemeral", request).await.map(|_| None);
        }
        (request["unfurl_links"], request["unfurl_media"]) = (false.into(), false.into());
        self.call(&self.bot_token, "chat.postMessage", request).await.map(Some)
    }

    /// Reads only the fields that we use, so that nothing new in Slack's answer can make a sent card look unsent.
    async fn call<T: DeserializeOwned + Send>(
        &self,
        token: &SlackApiToken,
        method: &str,
        request: Value,
    ) -> Result<T, SendError> {
        let session = self.client.open_session(token);
        let answer =
            tokio::time::timeout(API_TIMEOUT, session.http_session_api.http_post(method, &request, None)).await;
        let answer = answer.map_err(|_| SendError::unanswered("Slack did not answer in time."))?;
        answer.map_err(|error| explained(error, method, request["channel"].as_str().unwrap_or_default()))
    }
}

#[async_trait]
impl Service for Slack {
    async fn check(&self) -> Result<String, SendError> {
        let identity = self.call::<Identity>(&self.bot_token, "auth.test", json!({})).await?;
        let team = &self.identity.get_or_init(|| identity).team_id;
        // The library's listener would retry a wrong token for ever without telling us why.
        let clicks = match &self.app_token {
            Some(token) => self
                .call::<IgnoredAny>(token, "apps.connections.open", json!({}))
                .await
                .map(|_| "Socket Mode works".into())?,
            None => format!("the app's request URL must be {}", self.link.url("/interactions")),
        };
        Ok(format!("It is installed in the workspace {team}, and {clicks}."))
    }

    fn routes(self: Arc<Self>) -> Router {
        http::routes(self)
    }

    async fn listen(self: Arc<Self>) {
        self.listen_on_socket().await;
    }
}

#[async_trait]
impl Channel for Slack {
    async fn fetch_file(&self, id: &str) -> Result<Vec<u8>, SendError> {
        self.download(id).await
    }
    /// Slack takes a post a second in one channel. Its other methods each have one limit for the whole workspace.
    fn paces(&self, to: &Address, is_update: bool) -> Paces {
        let (place, usual) = match () {
            () if is_update => ("chat.update", 50),
            () if to.only_for.is_some() => ("chat.postEphemeral", 100),
            () => (to.to.as_str(), 60),
        };
        Paces {
            of_place: Some(Pace::of_sends(format!("{} {place}", self.link.name), usual, self.settings.sends_a_minute)),
            overall: None,
        }
    }

    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let mut to = to.clone();
        let mut request = match message {
            Outgoing::Card(card) => blocks::card(*card),
            Outgoing::Handoff(card) => blocks::handoff(&card, self.link.gate.config.wording_at(&to)),
            Outgoing::InThread { card, text } => {
                let Posted { channel, ts } = serde_json::from_str(&card).map_err(SendError::refused)?;
                (to.to, to.thread) = (channel, Some(ts));
                blocks::text(&text)
            }
            Outgoing::Plain(text) => blocks::text(&text),
            Outgoing::Offering(text, offer) => blocks::offering(&text, &offer),
            Outgoing::Markdown(_) => {
                for (part, progress) in unsent_parts(&message, blocks::LONGEST_SECTION, receipt) {
                    self.post(&to, blocks::markdown(&part)).await?;
                    *receipt = progress;
                }
                return Ok(());
            }
            Outgoing::Event { .. } | Outgoing::Memory(_) | Outgoing::Mail(_) => return Ok(()),
        };
        if let Some(posted) = receipt.as_deref().and_then(|receipt| serde_json::from_str::<Posted>(receipt).ok()) {
            (request["channel"], request["ts"]) = (posted.channel.into(), posted.ts.into());
            return self.call::<IgnoredAny>(&self.bot_token, "chat.update", request).await.map(drop);
        }
        *receipt = self.post(&to, request).await?.map(|posted| json!(posted).to_string());
        Ok(())
    }
}

fn explained(error: SlackClientError, method: &str, channel: &str) -> SendError {
    let code = match error {
        SlackClientError::ApiError(error) => error.code,
        SlackClientError::RateLimitError(error) => {
            return SendError {
                retry_after: error.retry_after,
                ..SendError::temporary("Slack asked us to slow down.")
            };
        }
        SlackClientError::HttpError(error) => {
            return SendError::unanswered(format!("Slack answered HTTP {}.", error.status_code));
        }
        SlackClientError::HttpProtocolError(SlackClientHttpProtocolError { cause: Some(cause) })
            if cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect) =>
        {
            return SendError::temporary(format!(
                "Cannot reach Slack: {}",
                anyhow::Error::from_boxed(cause).root_cause()
            ));
        }
        other => return SendError::unanswered(format!("Cannot reach Slack: {other}")),
    };
    let token = if method == "apps.connections.open" { "app_token" } else { "bot_token" };
    match code.as_str() {
        "invalid_auth"
        | "not_authed"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => {
            SendError::temporary(format!("Slack refused `{token}` ({code}). Copy it again from the app's settings."))
        }
        "missing_scope" => SendError::temporary(format!(
            "`{token}` may not call {method} ({code}). Add the scope and reinstall the app."
        )),
        "not_in_channel" | "channel_not_found" => SendError::temporary(format!(
            "Cannot post to {channel} ({code}). Check the id, and invite the bot to that channel."
        )),
        "message_not_found"
        | "cant_update_message"
        | "edit_window_closed"
        | "invalid_blocks"
        | "is_archived"
        | "user_not_in_channel" => SendError::refused(format!("Slack refused the message to {channel} ({code}).")),
        // Of `internal_error` and `fatal_error`, Slack says that a part may have been done.
        _ => SendError::unanswered(format!("Slack answered {method} with the error {code}.")),
    }
}
