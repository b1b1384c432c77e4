//! `kind = "telegram"`.

use super::{Addressing, Allow, ChannelSettings, Mistakes, is_number};
use crate::config::{Config, values};
use crate::domain::Secret;
use serde::Deserialize;
use std::num::NonZeroU32;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub token: Secret,
    /// Without one, the bot only carries cards.
    pub agent: Option<String>,
    pub allow: Option<Allow>,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default = "values::yes")]
    pub gather_messages: bool,
    /// To one chat.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Polling,
    Webhook,
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        Some(Addressing {
            key: "telegram",
            is_account: is_number,
            account_advice: "write the user's numeric id, not their @name.",
            is_place: |to| to.parse::<i64>().is_ok(),
            place: "a chat's numeric id",
        })
    }

    fn secrets(&self) -> Vec<&Secret> {
        vec![&self.token]
    }

    fn chat(&self) -> (Option<&String>, Option<&Allow>) {
        (self.agent.as_ref(), self.allow.as_ref())
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        let is_reachable = self.api_url.is_some() || config.server.is_secure();
        let advice = "Telegram only calls HTTPS addresses. Set `server.public_url` to one, or use \"polling\".";
        mistakes.require(self.mode == Mode::Polling || is_reachable, "mode", advice);
    }
}
