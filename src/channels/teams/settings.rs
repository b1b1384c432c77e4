//! `kind = "teams"`.

use super::{Addressing, ChannelSettings, Mistakes};
use crate::config::{Config, Credential, values};
use serde::Deserialize;
use std::num::NonZeroU32;
use url::Url;
use uuid::Uuid;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Its `client_id` is the bot's app id.
    pub credential: String,
    pub tenant: String,
    /// To one conversation.
    pub sends_a_minute: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub api_url: Option<Url>,
    /// The OpenID metadata that leads to the keys with which clicks are signed.
    #[serde(default, deserialize_with = "values::optional_web_url")]
    pub keys_url: Option<Url>,
}

impl Settings {
    pub fn app_id<'c>(&self, config: &'c Config) -> Option<&'c String> {
        if let Credential::Oauth2(oauth) = config.credentials.get(&self.credential)? {
            Some(&oauth.client_id)
        } else {
            None
        }
    }
}

/// Of a person or a tenant, as opposed to a conversation's.
pub fn is_directory_id(text: &str) -> bool {
    Uuid::try_parse(text).is_ok_and(|id| id.to_string() == text)
}

impl ChannelSettings for Settings {
    fn addressing() -> Option<Addressing> {
        Some(Addressing {
            key: "teams",
            is_account: is_directory_id,
            account_advice: "write their Object ID in Microsoft Entra, in lower case. The bot tells it to whoever writes to it.",
            is_place: |to| to.starts_with("19:") || to.starts_with("a:") || is_directory_id(to),
            place: "a conversation's id, such as \"19:…@thread.tacv2\". Mention the bot there to learn it",
        })
    }

    fn credential(&self) -> Option<&String> {
        Some(&self.credential)
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        let is_of_other_kind = config.credentials.contains_key(&self.credential) && self.app_id(config).is_none();
        mistakes.require(!is_of_other_kind, "credential", "name a credential of the kind `oauth2`.");
        mistakes.require(
            is_directory_id(&self.tenant),
            "tenant",
            "write the Directory (tenant) ID in lower case, not a domain.",
        );
        mistakes.require_https(config, &self.api_url);
    }
}
