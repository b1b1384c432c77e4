//! `[channels]`. The settings of each kind are in its own folder, and are part of this module because the gate needs them.

#[path = "../channels/discord/settings.rs"]
pub mod discord;
#[path = "../channels/email/settings.rs"]
pub mod email;
#[path = "../channels/google_chat/settings.rs"]
pub mod google_chat;
#[path = "../channels/slack/settings.rs"]
pub mod slack;
#[path = "../channels/teams/settings.rs"]
pub mod teams;
#[path = "../channels/telegram/settings.rs"]
pub mod telegram;
#[path = "../channels/webhook/settings.rs"]
pub mod webhook;
#[path = "../channels/whatsapp/settings.rs"]
pub mod whatsapp;

use super::values::Word;
use super::{Config, WebConfig};
use crate::domain::Secret;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

macro_rules! kinds {
    ($($kind:ident($settings:ty),)*) => {
        #[derive(Debug, Deserialize, strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum ChannelConfig {
            $($kind($settings),)*
        }

        impl ChannelConfig {
            pub fn settings(&self) -> &dyn ChannelSettings {
                match self {
                    $(Self::$kind(settings) => settings,)*
                }
            }

            /// `None` for a kind that carries no cards.
            pub fn addressing(&self) -> Option<Addressing> {
                match self {
                    $(Self::$kind(_) => <$settings>::addressing(),)*
                }
            }
        }

        impl Addressing {
            pub fn of_every_kind() -> impl Iterator<Item = Self> + Clone {
                [$(<$settings>::addressing(),)*].into_iter().flatten()
            }
        }
    };
}

kinds! {
    Telegram(telegram::Settings),
    Web(WebConfig),
    Slack(slack::Settings),
    Email(email::Smtp),
    Gmail(email::Api),
    Outlook(email::Api),
    Discord(discord::Settings),
    Teams(teams::Settings),
    GoogleChat(google_chat::Settings),
    Whatsapp(whatsapp::Settings),
    Webhook(webhook::Settings),
    Callback(webhook::Callback),
}

/// What the rest of the config needs to know of a kind of channel.
pub trait ChannelSettings {
    fn addressing() -> Option<Addressing>
    where
        Self: Sized,
    {
        None
    }

    /// Where a person with this account is written to.
    fn own_place<'a>(&self, account: &'a str) -> &'a str {
        account
    }

    fn secrets(&self) -> Vec<&Secret> {
        Vec::new()
    }

    /// A name under `[credentials]`.
    fn credential(&self) -> Option<&String> {
        None
    }

    /// The agent that users talk to, and who may.
    fn chat(&self) -> (Option<&String>, Option<&Allow>) {
        (None, None)
    }

    fn check(&self, _config: &Config, _mistakes: &mut Mistakes) {}
}

/// How a service names people, and the places that cards go to.
#[derive(Clone, Copy)]
pub struct Addressing {
    /// Under `[people]`. It also starts the id of a stranger.
    pub key: &'static str,
    pub is_account: fn(&str) -> bool,
    pub account_advice: &'static str,
    pub is_place: fn(&str) -> bool,
    /// What `to` must be.
    pub place: &'static str,
}

/// Each with the key that it is about, unless that is the whole channel.
#[derive(Default)]
pub struct Mistakes(pub(super) Vec<(&'static str, String)>);

impl Mistakes {
    pub(super) fn require(&mut self, holds: bool, key: &'static str, mistake: &str) {
        self.0.extend((!holds).then(|| (key, mistake.into())));
    }

    /// For a service that sends its clicks to us. A stand-in, at `api_url`, is not so particular.
    fn require_https(&mut self, config: &Config, api_url: &Option<Url>) {
        let advice = "this service only sends clicks to HTTPS addresses. Set `server.public_url` to one.";
        self.require(config.server.is_secure() || api_url.is_some(), "", advice);
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl ChannelConfig {
    /// The one that users talk to on it.
    pub fn agent(&self) -> Option<&String> {
        self.settings().chat().0
    }

    pub fn is_email(&self) -> bool {
        self.addressing().is_some_and(|addressing| addressing.key == email::KEY)
    }
}

/// Who may talk to the agent.
#[derive(Clone, Debug)]
pub enum Allow {
    Anyone,
    /// People, groups and chat ids.
    Only(Vec<String>),
}

impl<'de> Deserialize<'de> for Allow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        if value.as_str() == Some("anyone") {
            return Ok(Self::Anyone);
        }
        match value.try_into::<Vec<Word>>() {
            Ok(words) => Ok(Self::Only(words.into_iter().map(String::from).collect())),
            Err(_) => Err(Error::custom("`allow` is \"anyone\", or a list of people, groups and chat ids.")),
        }
    }
}

impl Config {
    /// `ids` are the chat's and the sender's.
    pub fn allows(&self, allow: &Allow, person: Option<&str>, ids: &[&str]) -> bool {
        match allow {
            Allow::Anyone => true,
            Allow::Only(names) => {
                person.is_some_and(|person| self.names_include(names, person))
                    || names.iter().any(|name| ids.contains(&name.as_str()))
            }
        }
    }
}
