//! `kind = "whatsapp"`.

use super::{Addressing, ChannelSettings, Mistakes, is_number};
use crate::config::{Config, values};
use crate::domain::Secret;
use serde::Deserialize;
use std::num::NonZeroU32;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub access_token: Secret,
    #[serde(deserialize_with = "values::word")]
    pub phone_number_id: String,
    /// Verifies what Meta sends.
    pub app_secret: Secret,
    /// Meta presents it when the webhook is set up.
    pub verify_token: Secret,
    /// For someone who has not written for 24 hours.
    pub template: Option<Template>,
    /// To one person.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

/// One that Meta has approved, with one variable in its body and one quick reply.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    pub name: String,
    pub language: String,
}

/// As opposed to the id of someone whose number WhatsApp does not pass on, such as `US.13491208655302741918`.
pub fn is_phone_number(account: &str) -> bool {
    is_number(account) && !account.starts_with('0')
}

fn is_account(text: &str) -> bool {
    let is_user_id =
        |(country, id): (&str, &str)| country.len() == 2 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
    is_phone_number(text) || text.split_once('.').is_some_and(is_user_id)
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        Some(Addressing {
            key: "whatsapp",
            is_account,
            account_advice: "write the number with its country code and nothing but digits, such as \"15551234567\".",
            is_place: is_account,
            place: "a number with its country code and nothing but digits",
        })
    }

    fn secrets(&self) -> Vec<&Secret> {
        vec![&self.access_token, &self.app_secret, &self.verify_token]
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        let advice = "write the Phone number ID that Meta shows under API Setup, not the number.";
        mistakes.require(is_number(&self.phone_number_id), "phone_number_id", advice);
        mistakes.require(!self.app_secret.expose().is_empty(), "app_secret", "without it, anyone could forge a click.");
        mistakes.require_https(config, &self.api_url);
    }
}
