//! `kind = "email"`, `"gmail"` and `"outlook"`.

use super::{Addressing, ChannelSettings, Mistakes};
use crate::config::{Config, values};
use crate::domain::Secret;
use lettre::message::Mailbox;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::num::NonZeroU32;
use url::Url;

pub const KEY: &str = "email";

const ADDRESSING: Addressing = Addressing {
    key: KEY,
    is_account: is_address,
    account_advice: "this is not an address. Write it like \"dana@example.com\".",
    is_place: is_address,
    place: "one email address",
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    pub smtp_url: Secret,
    /// Gives the token for XOAUTH2.
    pub credential: Option<String>,
    #[serde(deserialize_with = "mailbox")]
    pub from: Mailbox,
    /// To all mailboxes together.
    pub sends_a_minute: Option<NonZeroU32>,
}

/// Gmail's, or Microsoft Graph.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Api {
    pub credential: String,
    #[serde(deserialize_with = "mailbox")]
    pub from: Mailbox,
    /// To all mailboxes together.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
}

impl ChannelSettings for Smtp {
    fn addressing() -> Option<Addressing> {
        Some(ADDRESSING)
    }

    fn credential(&self) -> Option<&String> {
        self.credential.as_ref()
    }

    fn check(&self, _: &Config, mistakes: &mut Mistakes) {
        let url = Url::parse(self.smtp_url.expose()).ok().filter(|url| {
            let has_known_options = matches!(url.query(), None | Some("tls=required" | "tls=opportunistic"));
            matches!(url.scheme(), "smtp" | "smtps") && url.has_host() && has_known_options && url.fragment().is_none()
        });
        let advice = "write it like \"smtps://user:password@host\" or \"smtp://host:587?tls=required\", with any `@`, \
                      `#`, `?` or `/` in the password percent-encoded.";
        mistakes.require(url.is_some(), "smtp_url", advice);
        let has_both = self.credential.is_some() && url.is_some_and(|url| url.password().is_some());
        mistakes.require(!has_both, "credential", "`smtp_url` has a password. Remove one of the two.");
    }
}

impl ChannelSettings for Api {
    fn addressing() -> Option<Addressing> {
        Some(ADDRESSING)
    }

    fn credential(&self) -> Option<&String> {
        Some(&self.credential)
    }
}

fn is_address(text: &str) -> bool {
    text.parse::<lettre::Address>().is_ok()
}

fn mailbox<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mailbox, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(|_| {
        Error::custom(format!("`{text}` is not a sender. Write it like \"Countersign <bot@example.com>\"."))
    })
}
