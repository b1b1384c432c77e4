//! Signing in through an OpenID provider, by the authorization code flow with PKCE.

use super::enter;
use super::throttle::Knock;
use crate::config::Oidc;
use crate::domain::text::{shortened, url_encoded, visible};
use crate::domain::{Secret, sha256};
use crate::gate::SIGN_IN_LIFETIME;
use crate::web::Web;
use crate::web::auth::{cookie_value, set_cookie};
use crate::web::problem::Problem;
use anyhow::{Context, Result, anyhow, ensure};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use std::time::Duration;
use url::Url;

const ATTEMPT_COOKIE: &str = "attempt";
const PATIENCE: Duration = Duration::from_secs(10);

/// The state, the nonce and the verifier all come from one secret in the browser's cookie, so nothing is stored.
struct Attempt(Secret);

impl Attempt {
    fn part(&self, name: &str) -> String {
        sha256(format!("{name} {}", self.0.expose()))
    }
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: Secret,
    access_token: Secret,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    nonce: Option<String>,
    azp: Option<String>,
    email: Option<String>,
    /// Some providers write it as a string.
    #[serde(default)]
    email_verified: serde_json::Value,
}

struct Provider<'w> {
    settings: &'w Oidc,
    client: &'w Client,
    metadata: Metadata,
    callback: String,
}

async fn answer_to<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let response = request.send().await?;
    let (status, url) = (response.status(), response.url().clone());
    let text = response.text().await?;
    ensure!(status.is_success(), "{url} answered HTTP {status}. {}", shortened(&text, 200));
    // The parser's message could quote a token.
    serde_json::from_str(&text).ok().with_context(|| format!("{url} did not answer as OpenID Connect says"))
}

impl<'w> Provider<'w> {
    async fn discover(web: &'w Web, settings: &'w Oidc) -> Result<Self> {
        let build = || Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none()).build();
        let client =
            web.doors.provider.get_or_init(build).as_ref().map_err(|error| anyhow!("no HTTP client: {error}"))?;
        let issuer = settings.issuer.as_str().trim_end_matches('/');
        let metadata: Metadata = answer_to(client.get(format!("{issuer}/.well-known/openid-configuration"))).await?;
        ensure!(
            metadata.issuer.trim_end_matches('/') == issuer,
            "it calls itself {}. Make that `oidc.issuer`",
            metadata.issuer
        );
        Ok(Self { settings, client, metadata, callback: web.gate.config.server.link("/oidc/callback") })
    }

    fn sign_in_page(self, attempt: &Attempt) -> Url {
        let mut page = self.metadata.authorization_endpoint;
        page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", "openid email"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", &self.callback),
            ("state", &attempt.part("state")),
            ("nonce", &attempt.part("nonce")),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(attempt.part("verifier")))),
            ("code_challenge_method", "S256"),
        ]);
        page
    }

    async fn exchange(&self, code: &str, attempt: &Attempt) -> Result<Tokens> {
        let (Oidc { client_id, client_secret, .. }, verifier) = (self.settings, attempt.part("verifier"));
        let mut request = self.client.post(self.metadata.token_endpoint.clone());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback),
            ("code_verifier", &verifier),
        ];
        let methods = self.metadata.token_endpoint_auth_methods_supported.as_ref();
        match client_secret.as_ref().map(Secret::expose) {
            Some(secret)
                if methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic")) =>
            {
                request = request.basic_auth(url_encoded(client_id), Some(url_encoded(secret)));
            }
            secret => form.extend(
                [("client_id", client_id.as_str())].into_iter().chain(secret.map(|secret| ("client_secret", secret))),
            ),
        }
        answer_to(request.form(&form)).await
    }

    async fn verified(&self, id_token: &str) -> Result<Claims> {
        let header = jsonwebtoken::decode_header(id_token)?;
        ensure!(header.alg.family() != AlgorithmFamily::Hmac, "its ID token is not signed with a key of its own");
        let published: JwkSet = answer_to(self.client.get(self.metadata.jwks_uri.clone())).await?;
        let key = header.kid.as_ref().map_or(published.keys.first(), |id| published.find(id));
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.metadata.issuer]);
        validation.set_audience(&[&self.settings.client_id]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        let key = DecodingKey::from_jwk(key.context("it does not publish the key of its ID token")?)?;
        Ok(jsonwebtoken::decode(id_token, &key, &validation).context("its ID token is not valid")?.claims)
    }

    async fn identify(&self, code: &str, attempt: &Attempt) -> Result<Claims> {
        let tokens = self.exchange(code, attempt).await?;
        let claims = self.verified(tokens.id_token.expose()).await?;
        ensure!(claims.nonce == Some(attempt.part("nonce")), "its ID token is for another sign-in");
        ensure!(
            claims.azp.as_ref().is_none_or(|party| *party == self.settings.client_id),
            "its ID token is for another client"
        );
        let Some(endpoint) = self.metadata.userinfo_endpoint.clone().filter(|_| claims.email.is_none()) else {
            return Ok(claims);
        };
        let details: Claims = answer_to(self.client.get(endpoint).bearer_auth(tokens.access_token.expose())).await?;
        ensure!(details.sub == claims.sub, "it described another user");
        Ok(details)
    }
}

fn settings_of<'w>(web: &'w Web, knock: &Knock) -> Result<&'w Oidc, Problem> {
    web.gate.config.oidc.as_ref().ok_or_else(|| Problem::not_found(knock.wording.phrase("oidc_none", &[])))
}

fn failure(web: &Web, knock: &Knock, error: anyhow::Error) -> Problem {
    tracing::error!("The OpenID provider failed: {}", visible(&web.gate.config.scrubber.scrub(format!("{error:#}"))));
    Problem::new(StatusCode::BAD_GATEWAY, knock.wording.phrase("oidc_failed", &[]))
}

pub(in crate::web) async fn begin(State(web): State<Web>, knock: Knock) -> Result<Response, Problem> {
    let (settings, attempt) = (settings_of(&web, &knock)?, Attempt(Secret::random()));
    knock.count(&web).await?;
    let provider = Provider::discover(&web, settings).await.map_err(|error| failure(&web, &knock, error))?;
    let cookie = set_cookie(&web, ATTEMPT_COOKIE, attempt.0.expose(), SIGN_IN_LIFETIME);
    Ok(([cookie], Redirect::to(provider.sign_in_page(&attempt).as_str())).into_response())
}

#[derive(Deserialize)]
pub(in crate::web) struct Returned {
    state: Option<String>,
    /// Absent if the user or the provider said no.
    code: Option<String>,
}

pub(in crate::web) async fn finish(
    State(web): State<Web>,
    knock: Knock,
    headers: HeaderMap,
    Query(Returned { state, code }): Query<Returned>,
) -> Result<Response, Problem> {
    let settings = settings_of(&web, &knock)?;
    knock.count(&web).await?;
    let attempt =
        cookie_value(&web, &headers, ATTEMPT_COOKIE).map(Attempt).filter(|own| Some(own.part("state")) == state);
    let (attempt, code) =
        attempt.zip(code).ok_or_else(|| Problem::forbidden(knock.wording.phrase("oidc_unfinished", &[])))?;
    let claims = async { Provider::discover(&web, settings).await?.identify(&code, &attempt).await };
    let Claims { sub, email, email_verified, .. } = claims.await.map_err(|error| failure(&web, &knock, error))?;
    let email = email.as_deref().filter(|_| email_verified == true || email_verified == "true");
    let Some(person) = web.gate.config.person_at_provider(&sub, email) else {
        return Err(Problem::forbidden(knock.wording.phrase("oidc_stranger", &[("subject", &visible(&sub))])));
    };
    Ok(enter(&web, &headers, &web.gate.sign_in_vouched(person.into()).await?))
}
