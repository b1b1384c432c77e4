//! Asking an OAuth 2 server for a token.

use crate::config::{ClientAuth, Google, OAuth};
use crate::domain::text::{shortened, url_encoded};
use crate::domain::{Clock, Scrubber};
use crate::tools::http::{cause_of, read_up_to};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::RSA_PKCS1_SHA256;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::ACCEPT;
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;

/// Longer than a call waits, because giving up may lose the only valid refresh token.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: usize = 100_000;
/// In seconds, for a token whose server does not say.
const USUAL_LIFE: u32 = 300;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    /// `Bearer …`
    pub header: String,
    /// A little before it expires.
    pub good_until: Timestamp,
    pub refresh_token: Option<String>,
}

pub(super) struct Exchange<'a> {
    pub http: &'a Client,
    pub clock: &'a Clock,
}

impl Exchange<'_> {
    pub async fn as_client(&self, oauth: &OAuth, refresh_token: Option<&str>) -> Result<Token, String> {
        let (mut request, scope) = (self.http.post(oauth.token_url.clone()), oauth.scopes.join(" "));
        let (id, secret) = (oauth.client_id.as_str(), oauth.client_secret.expose());
        let mut form = match refresh_token {
            Some(token) => vec![("grant_type", "refresh_token"), ("refresh_token", token)],
            None => vec![("grant_type", "client_credentials")],
        };
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        form.extend(oauth.extra.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        match oauth.client_auth {
            // RFC 6749 has both encoded before they are joined.
            ClientAuth::Basic => request = request.basic_auth(url_encoded(id), Some(url_encoded(secret))),
            ClientAuth::Body => form.extend([("client_id", id), ("client_secret", secret)]),
        }
        let token = self.ask(request.form(&form), refresh_token).await?;
        // A server that sends no new refresh token lets the old one stand.
        Ok(Token { refresh_token: token.refresh_token.or(refresh_token.map(Into::into)), ..token })
    }

    pub async fn as_service_account(&self, google: &Google) -> Result<Token, String> {
        let (account, key, now) = (&google.account, google.account.key()?, self.clock.now().as_second());
        let (issuer, scope, audience) = (&account.client_email, google.scopes.join(" "), &account.token_uri);
        let mut claims = json!({ "iss": issuer, "scope": scope, "aud": audience, "iat": now, "exp": now + 3600 });
        google.subject.iter().for_each(|subject| claims["sub"] = subject.as_str().into());
        let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| "its key cannot sign")?;
        let assertion = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
        self.ask(self.http.post(audience).form(&form), Some(&assertion)).await
    }

    /// `secret` is what the request holds that the config's scrubber does not know.
    async fn ask(&self, request: RequestBuilder, secret: Option<&str>) -> Result<Token, String> {
        let asked_at = self.clock.now();
        let response = request.header(ACCEPT, "application/json").timeout(PATIENCE).send().await.map_err(cause_of)?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&read_up_to(response, LARGEST_ANSWER).await.0).unwrap_or_default();
        let Some(token) = answer["access_token"].as_str().filter(|token| status.is_success() && !token.is_empty())
        else {
            let mut scrubber = Scrubber::default();
            secret.iter().for_each(|secret| scrubber.add(secret));
            let said = Vec::from_iter(["error", "error_description"].iter().filter_map(|field| answer[field].as_str()));
            let cause = scrubber.scrub(format!("HTTP {status}. {}", said.join(": ")));
            return Err(shortened(cause.trim_end(), 2000));
        };
        // Some servers quote the number.
        let life = answer["expires_in"].to_string().trim_matches('"').parse().unwrap_or(USUAL_LIFE);
        Ok(Token {
            header: format!("Bearer {token}"),
            good_until: asked_at + SignedDuration::from_secs((life - (life / 10).min(60)).into()),
            refresh_token: answer["refresh_token"].as_str().filter(|token| !token.is_empty()).map(Into::into),
        })
    }
}
