//! `kind = "discord"`.

use super::{Addressing, ChannelSettings, Mistakes, is_number};
use crate::config::{Config, values};
use crate::domain::Secret;
use serde::Deserialize;
use std::num::NonZeroU32;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub bot_token: Secret,
    /// Ed25519, in hex. It verifies clicks.
    pub public_key: String,
    /// To one channel or user.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        Some(Addressing {
            key: "discord",
            is_account: is_number,
            account_advice: "write the user's numeric id. In Discord's Developer Mode, choose Copy User ID.",
            is_place: is_number,
            place: "a channel's numeric id",
        })
    }

    fn secrets(&self) -> Vec<&Secret> {
        vec![&self.bot_token]
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        let advice = "this is the 64 characters of Public Key, under the application's General Information.";
        mistakes.require(hex::decode(&self.public_key).is_ok_and(|key| key.len() == 32), "public_key", advice);
        mistakes.require_https(config, &self.api_url);
    }
}
