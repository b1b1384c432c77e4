//! `[credentials]`: ways to sign in to a service, which tools share by name.

use super::kinds::KeyError;
use super::load::unreadable;
use super::values;
use crate::domain::Secret;
use aws_lc_rs::signature::RsaKeyPair;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderName, HeaderValue};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use url::Url;

/// What is serialised says who acts, and is part of the definition of each tool that uses it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Credential {
    Bearer {
        #[serde(skip_serializing)]
        token: Secret,
    },
    Header {
        name: String,
        #[serde(skip_serializing)]
        value: Secret,
    },
    Basic {
        user: String,
        #[serde(skip_serializing)]
        password: Secret,
    },
    Oauth2(OAuth),
    Google(Google),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    #[serde(deserialize_with = "values::required_web_url")]
    pub token_url: Url,
    pub client_id: String,
    #[serde(skip_serializing)]
    pub client_secret: Secret,
    /// Without it, the client acts as itself.
    #[serde(default, deserialize_with = "values::optional_secret", skip_serializing)]
    pub refresh_token: Option<Secret>,
    #[serde(default)]
    pub scopes: Vec<String>,
    #[serde(default, skip_serializing)]
    pub client_auth: ClientAuth,
    /// Further fields of the token request, such as `audience`.
    #[serde(default)]
    pub extra: std::collections::BTreeMap<String, String>,
}

/// Where the token request has the client's id and secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Google {
    #[serde(skip_serializing)]
    key_file: PathBuf,
    pub scopes: Vec<String>,
    /// The user to act for, with domain-wide delegation.
    pub subject: Option<String>,
    #[serde(skip_deserializing)]
    pub account: ServiceAccount,
}

/// From the JSON file that Google's console gives.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ServiceAccount {
    pub client_email: String,
    pub token_uri: String,
    #[serde(skip_serializing)]
    private_key: Secret,
}

impl ServiceAccount {
    pub fn key(&self) -> Result<RsaKeyPair, String> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(self.private_key.expose().as_bytes()).ok();
        let key = der.and_then(|der| RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok());
        key.ok_or("its `private_key` is no RSA key. Download the key again.".into())
    }

    fn read(file: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(file).map_err(|error| unreadable(file, error).to_string())?;
        // The parser's own message may quote the key.
        let account: Self =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| match error.is_data() {
                true => {
                    "this is no service account's JSON key, which has `client_email`, `private_key` and `token_uri`."
                        .into()
                }
                false => format!(
                    "this is not valid JSON, at line {} column {}. Download the key again.",
                    error.line(),
                    error.column()
                ),
            })?;
        account.key().map(|_| account)
    }
}

impl Credential {
    /// For a kind that needs no token from a server.
    pub fn fixed_header(&self) -> Option<(&str, Secret)> {
        Some(match self {
            Self::Bearer { token } => ("authorization", Secret::new(format!("Bearer {}", token.expose()))),
            Self::Header { name, value } => (name, value.clone()),
            Self::Basic { user, password } => {
                let pair = BASE64_STANDARD.encode(format!("{user}:{}", password.expose()));
                ("authorization", Secret::new(format!("Basic {pair}")))
            }
            Self::Oauth2(_) | Self::Google(_) => return None,
        })
    }

    pub(super) fn header_name(&self) -> &str {
        if let Self::Header { name, .. } = self { name } else { "authorization" }
    }

    pub(super) fn secrets(&self) -> Vec<Secret> {
        match self {
            Self::Bearer { token: secret } | Self::Header { value: secret, .. } => vec![secret.clone()],
            Self::Basic { password, .. } => {
                self.fixed_header().map(|(_, pair)| pair).into_iter().chain([password.clone()]).collect()
            }
            Self::Oauth2(oauth) => [&oauth.client_secret].into_iter().chain(&oauth.refresh_token).cloned().collect(),
            Self::Google(google) => vec![google.account.private_key.clone()],
        }
    }

    pub(super) fn complete(&mut self, folder: &Path) -> Result<(), KeyError> {
        match self {
            Self::Google(google) if google.scopes.is_empty() => {
                return Err(("scopes", "Google gives no token without a scope. Add one.".into()));
            }
            Self::Google(google) => {
                google.account =
                    ServiceAccount::read(&folder.join(&google.key_file)).map_err(|cause| ("key_file", cause))?;
            }
            Self::Basic { user, .. } if user.contains(':') => return Err(("user", "this cannot have a `:`.".into())),
            Self::Header { name, .. } if HeaderName::try_from(name.as_str()).is_err() => {
                return Err(("name", "a header's name has only letters, digits and `-`.".into()));
            }
            Self::Bearer { token } if token.expose().to_lowercase().starts_with("bearer ") => {
                return Err(("token", "`Bearer` is added for you. Give the token alone.".into()));
            }
            _ => {}
        }
        match self.fixed_header().is_some_and(|(_, value)| HeaderValue::try_from(value.expose()).is_err()) {
            true => Err(("kind", "its secret has a line break or a control character.".into())),
            false => Ok(()),
        }
    }
}
