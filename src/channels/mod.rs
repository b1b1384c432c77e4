//! The services that carry cards and chats. A channel verifies its sender and translates; it holds no policy and no SQL.
//! Each kind is one folder, with a line in [`connect`] and in `config/channel.rs`.

mod discord;
mod email;
mod forms;
mod google_chat;
mod keys;
mod link;
mod rest;
mod slack;
mod teams;
mod telegram;
pub mod trial;
mod webhook;
mod whatsapp;

pub use link::Health;

use crate::agent::Inbox;
use crate::config::ChannelConfig;
use crate::domain::text::parts_of;
use crate::domain::{Channel, Outgoing, SendError, Senders};
use crate::gate::Gate;
use anyhow::{Context, Result};
use async_trait::async_trait;
use axum::Router;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use link::Link;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// What a kind of channel does besides sending.
#[async_trait]
pub trait Service: Channel + 'static {
    /// Tries the credentials, and changes nothing. Returns what it has found.
    async fn check(&self) -> Result<String, SendError>;

    /// Under `/channels/NAME`.
    fn routes(self: Arc<Self>) -> Router {
        Router::new()
    }

    /// Takes in what does not come by a route. It starts once the check has passed, and ends when the link stops.
    async fn listen(self: Arc<Self>) {}
}

/// Contacts nobody, so a service that is down cannot keep the others from starting.
fn connect(link: Link, config: &ChannelConfig) -> Result<Option<Arc<dyn Service>>> {
    Ok(Some(match config {
        ChannelConfig::Web(_) => return Ok(None),
        ChannelConfig::Telegram(settings) => Arc::new(telegram::Telegram::new(link, settings)?),
        ChannelConfig::Slack(settings) => Arc::new(slack::Slack::new(link, settings)?),
        ChannelConfig::Email(settings) => Arc::new(email::Email::by_smtp(link, settings)?),
        ChannelConfig::Gmail(settings) => Arc::new(email::Email::by_gmail(link, settings)),
        ChannelConfig::Outlook(settings) => Arc::new(email::Email::by_outlook(link, settings)),
        ChannelConfig::Discord(settings) => Arc::new(discord::Discord::new(link, settings)),
        ChannelConfig::Teams(settings) => Arc::new(teams::Teams::new(link, settings)),
        ChannelConfig::GoogleChat(settings) => Arc::new(google_chat::GoogleChat::new(link, settings)),
        ChannelConfig::Whatsapp(settings) => Arc::new(whatsapp::Whatsapp::new(link, settings)),
        ChannelConfig::Webhook(settings) => Arc::new(webhook::Webhook::new(link, settings)),
        ChannelConfig::Callback(settings) => Arc::new(webhook::Callback::new(link, settings)),
    }))
}

/// The config's channels, ready to be started.
#[derive(Default)]
pub struct Channels {
    pub services: IndexMap<String, Arc<dyn Service>>,
    /// Where the services call us.
    pub routes: Router,
    /// Each checks its credentials and takes in what its service sends, until told to stop.
    pub listeners: Vec<BoxFuture<'static, ()>>,
    pub health: Health,
}

impl Channels {
    pub fn new(gate: &Gate, inbox: &Inbox, stopping: &CancellationToken) -> Result<Self> {
        let mut channels = Self::default();
        for (name, config) in &gate.config.channels {
            let link = Link {
                name: name.clone(),
                gate: gate.clone(),
                inbox: inbox.clone(),
                health: channels.health.clone(),
                stopping: stopping.clone(),
            };
            let connected =
                connect(link.clone(), config).with_context(|| format!("Cannot set up the channel {name}"))?;
            let Some(service) = connected else { continue };
            channels.routes = channels.routes.nest(&format!("/channels/{name}"), service.clone().routes());
            channels.services.insert(name.clone(), service.clone());
            channels.listeners.push(Box::pin(async move {
                if link.keep_trying(|| service.check()).await.is_some() {
                    service.listen().await;
                }
            }));
        }
        Ok(channels)
    }

    pub fn senders(&self) -> Senders {
        self.services.iter().map(|(name, service)| (name.clone(), service.clone() as Arc<dyn Channel>)).collect()
    }
}

/// The parts of a text that have yet to arrive, each with the receipt for once it has. Anything but a text has none.
fn unsent_parts(message: &Outgoing, limit: usize, receipt: &Option<String>) -> Vec<(String, Option<String>)> {
    let (Outgoing::Plain(text) | Outgoing::Markdown(text) | Outgoing::Offering(text, _)) = message else {
        return Vec::new();
    };
    let arrived = receipt.as_deref().and_then(|count| count.parse().ok()).unwrap_or(0);
    let parts = parts_of(text, limit).into_iter().zip(1..).skip(arrived);
    parts.map(|(part, count): (_, usize)| (part.into(), Some(count.to_string()))).collect()
}
