//! `[channels]`.

use super::Config;
use super::values::{self, Word};
use crate::domain::Secret;
use lettre::message::Mailbox;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::num::NonZeroU32;
use url::Url;

#[derive(Debug, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChannelConfig {
    Telegram(TelegramConfig),
    Web(WebConfig),
    Slack(SlackConfig),
    Email(EmailConfig),
    Callback(CallbackConfig),
}

impl ChannelConfig {
    /// The one that users talk to on it.
    pub fn agent(&self) -> Option<&str> {
        match self {
            Self::Telegram(telegram) => telegram.agent.as_deref(),
            Self::Web(web) => Some(&web.agent),
            _ => None,
        }
    }
}

/// A program that is sent the results of runs.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallbackConfig {
    /// Such an address often holds a token.
    pub url: Secret,
    pub secret: Secret,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TelegramConfig {
    pub token: Secret,
    /// Without one, the bot only carries cards.
    pub agent: Option<String>,
    pub allow: Option<Allow>,
    #[serde(default)]
    pub mode: TelegramMode,
    #[serde(default = "values::yes")]
    pub gather_messages: bool,
    /// To one chat.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TelegramMode {
    #[default]
    Polling,
    Webhook,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebConfig {
    pub agent: String,
    pub allow: Allow,
    /// Without it, the agent's name.
    pub title: Option<String>,
    /// Shown under the title.
    pub greeting: Option<String>,
    pub embed: Option<Embed>,
}

/// Lets other sites show the chat in a frame.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embed {
    #[serde(deserialize_with = "origins")]
    pub origins: Vec<String>,
    /// Signs the tokens with which a site vouches for its user.
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub secret: Option<Secret>,
}

impl Embed {
    pub const SHORTEST_SECRET: usize = 32;
}

fn origins<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let origin = |text: String| {
        let url = values::web_url(&text).ok().filter(|url| url.path() == "/" && url.query().is_none());
        let is_plain = |origin: &String| origin.chars().all(|c| c.is_ascii_alphanumeric() || ":/.-".contains(c));
        url.map(|url| url.origin().ascii_serialization()).filter(is_plain).ok_or_else(|| {
            Error::custom(format!(
                "`{text}` is not an origin. Write it like \"https://example.com\", with no path or `*`."
            ))
        })
    };
    Vec::<String>::deserialize(deserializer)?.into_iter().map(origin).collect()
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlackConfig {
    pub bot_token: Secret,
    /// For clicks that arrive by HTTP.
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub signing_secret: Option<Secret>,
    /// For clicks that arrive by Socket Mode.
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub app_token: Option<Secret>,
    /// To one channel or member.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmailConfig {
    pub smtp_url: Secret,
    #[serde(deserialize_with = "mailbox")]
    pub from: Mailbox,
    /// To all mailboxes together.
    pub sends_a_minute: Option<NonZeroU32>,
}

impl EmailConfig {
    pub(super) fn has_valid_url(&self) -> bool {
        let Ok(url) = Url::parse(self.smtp_url.expose()) else { return false };
        let has_known_options = matches!(url.query(), None | Some("tls=required" | "tls=opportunistic"));
        matches!(url.scheme(), "smtp" | "smtps") && url.has_host() && has_known_options && url.fragment().is_none()
    }
}

fn mailbox<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mailbox, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(|_| {
        Error::custom(format!("`{text}` is not a sender. Write it like \"Countersign <bot@example.com>\"."))
    })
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

    pub fn web_chats(&self) -> impl Iterator<Item = (&str, &WebConfig)> {
        self.channels.iter().filter_map(|(name, channel)| match channel {
            ChannelConfig::Web(web) => Some((name.as_str(), web)),
            _ => None,
        })
    }
}
