//! Clicks and events that arrive by signed HTTP.

use super::Slack;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use serde::Deserialize;
use serde_json::Value;
use slack_morphism::signature_verifier::SlackEventSignatureVerifier as Verifier;
use std::sync::Arc;

type Failure = (StatusCode, &'static str);

const UNSTORED: Failure = (StatusCode::SERVICE_UNAVAILABLE, "It could not be stored.");

#[derive(Deserialize)]
struct Form {
    payload: String,
}

pub(super) fn routes(slack: Arc<Slack>) -> Router {
    Router::new().route("/interactions", post(interaction)).route("/events", post(event)).with_state(slack)
}

impl Slack {
    fn verify(&self, headers: &HeaderMap, body: &str) -> Result<(), Failure> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (signature, timestamp) =
            (header(Verifier::SLACK_SIGNED_HASH_HEADER), header(Verifier::SLACK_SIGNED_TIMESTAMP));
        match self.verifier.as_ref().is_some_and(|verifier| verifier.verify(signature, body, timestamp).is_ok()) {
            true => Ok(()),
            false => Err((
                StatusCode::UNAUTHORIZED,
                "The signature is wrong or more than five minutes old. Check `signing_secret`.",
            )),
        }
    }
}

async fn interaction(State(slack): State<Arc<Slack>>, headers: HeaderMap, body: String) -> Result<(), Failure> {
    slack.verify(&headers, &body)?;
    let form = serde_urlencoded::from_str::<Form>(&body).ok();
    if let Some(interaction) = form.and_then(|form| serde_json::from_str(&form.payload).ok()) {
        slack.on_interaction(interaction).await.transpose().map_err(|_| UNSTORED)?;
    }
    Ok(())
}

/// Slack tests the address with a `challenge`, which it wants back.
async fn event(State(slack): State<Arc<Slack>>, headers: HeaderMap, body: String) -> Result<String, Failure> {
    slack.verify(&headers, &body)?;
    let callback: Value = body.parse().unwrap_or_default();
    slack.on_event(&callback).await.map_err(|error| {
        tracing::warn!("Could not store a message from Slack, which will send it again: {error:#}");
        UNSTORED
    })?;
    Ok(callback["challenge"].as_str().unwrap_or_default().into())
}
