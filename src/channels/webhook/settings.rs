//! `kind = "webhook"` and `kind = "callback"`.

use super::{Addressing, ChannelSettings, Mistakes};
use crate::config::{Config, values};
use crate::domain::text::check_id;
use crate::domain::{Secret, webhook};
use serde::Deserialize;

/// A program that is sent the results of runs.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Callback {
    /// Such an address often holds a token.
    pub url: Secret,
    pub secret: Secret,
}

/// A program that is sent cards, and passes on what people press.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Settings(pub Callback);

impl ChannelSettings for Callback {
    fn secrets(&self) -> Vec<&Secret> {
        vec![&self.url, &self.secret]
    }

    fn check(&self, _: &Config, mistakes: &mut Mistakes) {
        mistakes.require(webhook::standard_key(&self.secret).is_some(), "secret", webhook::SECRET_ADVICE);
        if let Err(cause) = values::web_url(self.url.expose()) {
            mistakes.require(false, "url", &cause);
        }
    }
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        let is_id = |id: &str| check_id("", id).is_ok();
        Some(Addressing {
            key: "webhook",
            is_account: is_id,
            account_advice: "write the id by which your program knows them.",
            is_place: is_id,
            place: "a name that your program knows",
        })
    }

    fn secrets(&self) -> Vec<&Secret> {
        self.0.secrets()
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        self.0.check(config, mistakes);
    }
}
