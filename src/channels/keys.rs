//! Verifying the bearer JWT with which Microsoft and Google sign a click, against the keys that they publish.

use crate::domain::SendError;
use crate::domain::webhook::header;
use crate::gate::Gate;
use anyhow::{Context, Result};
use axum::http::{HeaderMap, StatusCode};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, watch};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(1);
/// A key that we do not know may be new, but anyone can name one.
const BETWEEN_FETCHES: SignedDuration = SignedDuration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(4);
const SKEW_SECONDS: u64 = 5 * 60;

pub(super) type Denied = (StatusCode, &'static str);

#[derive(Clone)]
pub(super) struct Keys {
    /// Of a JWK set, or of OpenID metadata that leads to one.
    url: Arc<str>,
    /// With the time at which they were fetched.
    known: watch::Sender<(Timestamp, Vec<Value>)>,
    /// Whoever fetches them holds this.
    tried_at: Arc<Mutex<Timestamp>>,
}

pub(super) struct Verified {
    pub claims: Value,
    pub key: Value,
}

impl Keys {
    pub fn at(url: String) -> Self {
        Self { url: url.into(), known: watch::Sender::default(), tried_at: Arc::default() }
    }

    /// `None` for a request that is not signed by one of the issuers, for this audience, and in time.
    pub async fn verify(
        &self,
        gate: &Gate,
        headers: &HeaderMap,
        issuers: &[&str],
        audience: &str,
    ) -> Result<Option<Verified>, Denied> {
        let token = header(headers, "authorization").ok().and_then(|value| value.strip_prefix("Bearer "));
        let Some((token, id)) = token.and_then(|token| Some((token, jsonwebtoken::decode_header(token).ok()?.kid?)))
        else {
            return Ok(None);
        };
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(issuers);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.leeway, validation.validate_nbf) = (SKEW_SECONDS, true);
        Ok(self.find(gate, &id).await?.and_then(|key| {
            let public = DecodingKey::from_rsa_components(key["n"].as_str()?, key["e"].as_str()?).ok()?;
            Some(Verified { claims: jsonwebtoken::decode(token, &public, &validation).ok()?.claims, key })
        }))
    }

    /// A click with a key that we know never waits. If they cannot be fetched again, those that we have stay in use.
    async fn find(&self, gate: &Gate, id: &str) -> Result<Option<Value>, Denied> {
        let look = || self.known.borrow().1.iter().find(|key| key["kid"] == id).cloned();
        let is_old = gate.store.clock().now().duration_since(self.known.borrow().0) >= KEPT_FOR;
        if is_old || look().is_none() {
            // A caller who hangs up must not end it.
            let refresh = tokio::spawn(self.clone().refresh(gate.clone()));
            if look().is_none() {
                let _ = refresh.await;
            }
        }
        let has_any = !self.known.borrow().1.is_empty();
        has_any.then(look).ok_or((StatusCode::SERVICE_UNAVAILABLE, "The keys that verify this could not be fetched."))
    }

    async fn refresh(self, gate: Gate) {
        let (mut tried_at, now) = (self.tried_at.lock().await, gate.store.clock().now());
        if now.duration_since(*tried_at) >= BETWEEN_FETCHES {
            *tried_at = now;
            self.load(&gate).await.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
    }

    async fn fetch(&self, gate: &Gate) -> Result<Vec<Value>> {
        let client = gate.tools.http_client().map_err(anyhow::Error::msg)?;
        let get =
            async |url: &str| client.get(url).timeout(PATIENCE).send().await?.error_for_status()?.json::<Value>().await;
        let mut found = get(&self.url).await?;
        if let Some(url) = found["jwks_uri"].as_str() {
            found = get(url).await?;
        }
        found["keys"].as_array().cloned().context("there are none")
    }

    pub async fn load(&self, gate: &Gate) -> Result<(), SendError> {
        let cause = |error| {
            format!("Cannot fetch the keys that verify clicks from {}: {error:#}. Let this server reach it.", self.url)
        };
        let keys = self.fetch(gate).await.map_err(|error| SendError::temporary(cause(error)))?;
        self.known.send_replace((gate.store.clock().now(), keys));
        Ok(())
    }
}
