//! `[oidc]`, and the other way of signing in that a config can open: a link by email.

use super::{Config, values};
use crate::domain::{Address, Secret};
use serde::Deserialize;
use url::Url;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    #[serde(deserialize_with = "values::required_web_url")]
    pub issuer: Url,
    pub client_id: String,
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub client_secret: Option<Secret>,
}

impl Config {
    /// The one that sign-in links go through.
    pub fn first_email_channel(&self) -> Option<&String> {
        self.channels.iter().find(|(_, channel)| channel.is_email()).map(|(name, _)| name)
    }

    /// Where a sign-in link for this email goes, if it is somebody's.
    pub fn sign_in_address(&self, email: &str) -> Option<Address> {
        self.address_of(self.find_person(|person| person.has_email(email))?, self.first_email_channel()?)
    }

    /// Someone who is tied to a subject is known by that alone.
    pub fn person_at_provider(&self, subject: &str, verified_email: Option<&str>) -> Option<&str> {
        let by_email = |email| self.find_person(|person| person.oidc.is_none() && person.has_email(email));
        self.find_person(|person| person.oidc.as_deref() == Some(subject)).or_else(|| by_email(verified_email?))
    }
}
