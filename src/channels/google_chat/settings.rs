//! `kind = "google-chat"`.

use super::{Addressing, ChannelSettings, Mistakes, is_number};
use crate::config::{Config, values};
use serde::Deserialize;
use std::num::NonZeroU32;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub credential: String,
    /// Only clicks on this project's app count.
    #[serde(deserialize_with = "values::word")]
    pub project_number: String,
    /// To one space.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
    /// The host that publishes the keys with which clicks are signed.
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub keys_url: Option<Url>,
}

fn is_user(name: &str) -> bool {
    name.strip_prefix("users/").is_some_and(is_number)
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        Some(Addressing {
            key: "google_chat",
            is_account: is_user,
            account_advice: "write it like \"users/1234567890\". The app tells it to whoever writes to it.",
            is_place: |to| is_user(to) || to.strip_prefix("spaces/").is_some_and(crate::domain::text::is_plain_name),
            place: "a space's name, such as \"spaces/AAAAb1c2\". Mention the app there to learn it",
        })
    }

    fn credential(&self) -> Option<&String> {
        Some(&self.credential)
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        mistakes.require(
            is_number(&self.project_number),
            "project_number",
            "write the Cloud project's number, not its id.",
        );
        mistakes.require_https(config, &self.api_url);
    }
}
