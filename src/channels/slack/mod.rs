//! Slack: Block Kit cards that are kept up to date, their clicks, and the threads of handoffs.

mod blocks;
mod clicks;
mod http;
mod socket;
mod threads;

use super::Link;
use crate::config::SlackConfig;
use crate::domain::{Address, Channel, Outgoing, Pace, Paces, SendError};
use anyhow::Result;
use async_trait::async_trait;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slack_morphism::errors::{SlackClientError, SlackClientHttpProtocolError};
use slack_morphism::prelude::{SlackApiToken, SlackClient, SlackClientHyperConnector, SlackHyperClient};
use slack_morphism::signature_verifier::SlackEventSignatureVerifier;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const API_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Slack {
    link: Link,
    client: Arc<SlackHyperClient>,
    bot_token: SlackApiToken,
    app_token: Option<SlackApiToken>,
    verifier: Option<SlackEventSignatureVerifier>,
    sends_a_minute: Option<NonZeroU32>,
    /// The bot's own workspace, once Slack has said which it is.
    team: OnceLock<String>,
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
}

impl Slack {
    pub fn new(link: Link, config: &SlackConfig) -> Result<Self> {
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
            sends_a_minute: config.sends_a_minute,
            team: OnceLock::new(),
        })
    }

    pub async fn listen(self: Arc<Self>) {
        let Some(identity) =
            self.link.keep_trying(|| self.call::<Identity>(&self.bot_token, "auth.test", json!({}))).await
        else {
            return;
        };
        self.team.get_or_init(|| identity.team_id);
        self.listen_on_socket().await;
    }

    /// A name under `[people]`, or `slack:` and their id. A channel can be shared with other workspaces, whose members
    /// count only if the config names the workspace. `installed_in` is used until we know our own.
    fn person_with(&self, id: &str, team: Option<&str>, installed_in: Option<&str>) -> String {
        let home = self.team.get().map(String::as_str).or(installed_in);
        let full_id = team.or(home).map_or(id.into(), |team| format!("{team}/{id}"));
        let is_at_home = team.is_none() || team == home;
        let is_them = |known: &String| *known == full_id || (is_at_home && known == id);
        let person = self.link.gate.config.find_person(|person| person.slack.as_ref().is_some_and(is_them));
        person.map_or(format!("slack:{full_id}"), Into::into)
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
impl Channel for Slack {
    /// Slack takes a post a second in one channel. Its other methods each have one limit for the whole workspace.
    fn paces(&self, to: &Address, is_update: bool) -> Paces {
        let (place, usual) = match () {
            () if is_update => ("chat.update", 50),
            () if to.only_for.is_some() => ("chat.postEphemeral", 100),
            () => (to.to.as_str(), 60),
        };
        Paces {
            of_place: Some(Pace::of_sends(format!("{} {place}", self.link.name), usual, self.sends_a_minute)),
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
            Outgoing::Plain(text) | Outgoing::Offering(text, _) => blocks::text(&text),
            // The receipt counts the parts of a long answer that have arrived.
            Outgoing::Markdown(text) => {
                let arrived = receipt.as_deref().and_then(|count| count.parse().ok()).unwrap_or(0);
                for (index, part) in blocks::parts_of(&text).into_iter().enumerate().skip(arrived) {
                    self.send(&to, Outgoing::Plain(part), &mut None).await?;
                    *receipt = Some((index + 1).to_string());
                }
                return Ok(());
            }
            Outgoing::Event { .. } | Outgoing::Memory(_) | Outgoing::Mail(_) => return Ok(()),
        };
        if let Some(posted) = receipt.as_deref().and_then(|receipt| serde_json::from_str::<Posted>(receipt).ok()) {
            (request["channel"], request["ts"]) = (posted.channel.into(), posted.ts.into());
            return self.call::<IgnoredAny>(&self.bot_token, "chat.update", request).await.map(drop);
        }
        request["channel"] = to.to.as_str().into();
        if let Some(thread) = &to.thread {
            request["thread_ts"] = thread.as_str().into();
        }
        if let Some(member) = &to.only_for {
            request["user"] = member.as_str().into();
            return self.call::<IgnoredAny>(&self.bot_token, "chat.postEphemeral", request).await.map(drop);
        }
        (request["unfurl_links"], request["unfurl_media"]) = (false.into(), false.into());
        let posted: Posted = self.call(&self.bot_token, "chat.postMessage", request).await?;
        *receipt = Some(json!(posted).to_string());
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
