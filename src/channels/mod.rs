//! Telegram, Slack, email and callbacks. A channel verifies its sender and translates; it holds no policy and no SQL.

mod callback;
mod email;
mod health;
mod slack;
mod telegram;

pub use health::Health;

use crate::agent::Inbox;
use crate::config::ChannelConfig;
use crate::domain::{Channel, Senders};
use crate::gate::Gate;

use anyhow::{Context, Result};
use axum::Router;
use futures_util::future::BoxFuture;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// The config's channels, ready to be started.
#[derive(Default)]
pub struct Channels {
    pub senders: Senders,
    /// Where the services call us.
    pub routes: Router,
    /// Each checks its credentials and takes in what its service sends, until told to stop.
    pub listeners: Vec<BoxFuture<'static, ()>>,
    pub health: Health,
}

impl Channels {
    /// Contacts nobody, so a service that is down cannot keep the others from starting.
    pub fn new(gate: &Gate, inbox: &Inbox, stopping: &CancellationToken) -> Result<Self> {
        let mut channels = Self::default();
        for (name, config) in &gate.config.channels {
            let link = Link {
                name: name.clone(),
                gate: gate.clone(),
                health: channels.health.clone(),
                stopping: stopping.clone(),
            };
            channels.add(link, config, inbox).with_context(|| format!("Cannot set up the channel {name}"))?;
        }
        Ok(channels)
    }

    fn add(&mut self, link: Link, config: &ChannelConfig, inbox: &Inbox) -> Result<()> {
        let name = link.name.clone();
        let (sender, routes, listener): (Arc<dyn Channel>, _, BoxFuture<_>) = match config {
            ChannelConfig::Web(_) => return Ok(()),
            ChannelConfig::Callback(config) => {
                self.senders.insert(name, Arc::new(callback::Callback::new(config, link.gate.store.clock())?));
                return Ok(());
            }
            ChannelConfig::Telegram(config) => {
                let telegram = Arc::new(telegram::Telegram::new(link, config, inbox.clone())?);
                (telegram.clone(), telegram.routes(), Box::pin(telegram.listen()))
            }
            ChannelConfig::Slack(config) => {
                let slack = Arc::new(slack::Slack::new(link, config)?);
                (slack.clone(), slack.routes(), Box::pin(slack.listen()))
            }
            ChannelConfig::Email(config) => {
                let email = Arc::new(email::Email::new(link, config)?);
                (email.clone(), Router::new(), Box::pin(email.check_connection()))
            }
        };
        self.routes = std::mem::take(&mut self.routes).nest(&format!("/channels/{name}"), routes);
        self.senders.insert(name, sender);
        self.listeners.push(listener);
        Ok(())
    }
}

/// A channel's ties to the rest of the service.
struct Link {
    name: String,
    gate: Gate,
    health: Health,
    stopping: CancellationToken,
}
