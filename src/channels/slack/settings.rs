//! `kind = "slack"`.

use super::{Addressing, Allow, ChannelSettings, Mistakes};
use crate::config::{Config, values};
use crate::domain::Secret;
use serde::Deserialize;
use std::num::NonZeroU32;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub bot_token: Secret,
    /// For clicks that arrive by HTTP.
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub signing_secret: Option<Secret>,
    /// For clicks that arrive by Socket Mode.
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub app_token: Option<Secret>,
    /// Answers direct messages and mentions.
    pub agent: Option<String>,
    pub allow: Option<Allow>,
    #[serde(default = "values::yes")]
    pub gather_messages: bool,
    /// To one channel or member.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        Some(Addressing {
            key: "slack",
            is_account: |id| id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '/'),
            account_advice: "this is not a member id. In Slack, open the profile and choose Copy member ID.",
            is_place: |to| !to.is_empty(),
            place: "a channel's id",
        })
    }

    /// Someone from another workspace is written `TEAM/MEMBER`.
    fn own_place<'a>(&self, account: &'a str) -> &'a str {
        account.rsplit('/').next().unwrap_or(account)
    }

    fn secrets(&self) -> Vec<&Secret> {
        [&self.bot_token].into_iter().chain(&self.signing_secret).chain(&self.app_token).collect()
    }

    fn chat(&self) -> (Option<&String>, Option<&Allow>) {
        (self.agent.as_ref(), self.allow.as_ref())
    }

    fn check(&self, _: &Config, mistakes: &mut Mistakes) {
        let advice = "no click could reach Countersign. Add `app_token` (Socket Mode) or `signing_secret` (HTTP).";
        mistakes.require(self.app_token.is_some() || self.signing_secret.is_some(), "", advice);
    }
}
