//! An export names its credentials and holds none. Each becomes variables.

use super::export::{Node, word};
use super::text::plain;
use super::{Importer, Outcome};
use crate::domain::text::made_plain;
use serde_json::{Value, json};

pub const GOOGLE_TOKENS: &str = "https://oauth2.googleapis.com/token";

pub enum SignIn {
    /// A name under `[credentials]`.
    Credential(String),
    /// A name and a value for the query.
    Query(String, String),
}

/// A plain name for the account that a node uses, which two nodes have alike if they share it.
pub fn name_of(node: Node, usual: &str) -> String {
    let named = node
        .credentials
        .as_object()
        .and_then(|all| all.values().next())
        .map(|credential| word(&credential["name"]))
        .unwrap_or_default();
    let is_usable = named.contains(|c: char| c.is_ascii_alphabetic()) && named.len() < 40;
    let named = named.to_lowercase().replace(" account", "");
    match () {
        () if !is_usable => usual.into(),
        () if named.contains(usual.split('_').next().unwrap_or(usual)) => made_plain(&named),
        () => made_plain(&format!("{usual} {named}")),
    }
}

impl Importer<'_> {
    /// `kind` is n8n's type of credential.
    pub(super) fn sign_in(&mut self, node: Node, kind: &str) -> Outcome<SignIn> {
        let service = kind.trim_end_matches("Api").trim_end_matches("OAuth2").trim_end_matches("Auth").to_lowercase();
        // Without a name, two nodes must not be taken to share one: a key for one host would go to another.
        let is_named = node.credentials[kind]["name"]
            .as_str()
            .is_some_and(|name| name.contains(|c: char| c.is_ascii_alphabetic()));
        let name = name_of(
            node,
            &if is_named || !kind.starts_with("http") && kind != "oAuth2Api" {
                service
            } else {
                made_plain(&node.name).to_lowercase()
            },
        );
        let mut variable = |suffix, meaning: &str, sample| {
            self.draft.variable(&name, suffix, &format!("{meaning} of the credential {name}"), sample)
        };
        let fields = match kind {
            "httpBearerAuth" => json!({ "kind": "bearer", "token": variable("TOKEN", "the token", None) }),
            "httpBasicAuth" => {
                json!({ "kind": "basic", "user": variable("USER", "the user", Some("agent")), "password": variable("PASSWORD", "the password", None) })
            }
            "httpQueryAuth" => {
                return Ok(SignIn::Query(
                    variable("PARAMETER", "the name", Some("api_key")),
                    variable("TOKEN", "the value", None),
                ));
            }
            "serpApi" => return Ok(SignIn::Query("api_key".into(), variable("KEY", "the key", None))),
            "aws" | "httpCustomAuth" | "httpDigestAuth" | "oAuth1Api" | "httpMultipleHeadersAuth" => {
                return Err(format!(
                    "It signs in by {kind}, which is no kind of credential here. Write the tool by hand, with `headers`."
                ));
            }
            _ if kind.starts_with("google") || kind.starts_with("gmail") => {
                return Ok(SignIn::Credential(self.oauth(&name, Some(GOOGLE_TOKENS))));
            }
            _ if kind.to_lowercase().contains("oauth2") => return Ok(SignIn::Credential(self.oauth(&name, None))),
            _ => {
                let header = variable("HEADER", "the header's name", Some("Authorization"));
                json!({ "kind": "header", "name": header, "value": variable("TOKEN", "the header's whole value", None) })
            }
        };
        Ok(SignIn::Credential(self.draft.share("credentials", &name, fields)))
    }

    pub(super) fn google(&mut self, node: Node, service: &str) -> String {
        if node.choice("authentication", "oAuth2") == "serviceAccount" {
            node.needs(
                "It used a service account. Give its credential `kind = \"google\"`, with `key_file` and `scopes`.",
            );
        }
        self.oauth(&name_of(node, service), Some(GOOGLE_TOKENS))
    }

    /// One that acts for a user.
    pub(super) fn oauth(&mut self, name: &str, token_url: Option<&str>) -> String {
        let mut fields = self.client_credential(name, token_url.map(plain));
        fields["refresh_token"] = self
            .draft
            .variable(name, "REFRESH_TOKEN", &format!("the refresh token of the credential {name}"), None)
            .into();
        self.draft.share("credentials", name, fields)
    }

    pub(super) fn client_credential(&mut self, name: &str, token_url: Option<String>) -> Value {
        let mut variable = |suffix, meaning: &str, sample| {
            self.draft.variable(name, suffix, &format!("{meaning} of the credential {name}"), sample)
        };
        json!({
            "kind": "oauth2",
            "token_url": token_url.unwrap_or_else(|| variable("OAUTH_URL", "the Access Token URL", Some("https://example.com/oauth/token"))),
            "client_id": variable("CLIENT_ID", "the client id", Some("1234")),
            "client_secret": variable("CLIENT_SECRET", "the client secret", None),
            "client_auth": "body",
        })
    }
}
