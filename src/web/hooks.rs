//! `/hooks/{name}`: webhooks. Nothing in a request is looked at before its signature has been checked.

use super::Web;
use super::api::patience;
use super::guards::text_of;
use super::problem::Problem;
use crate::agent::{Accepted, Event, RunWatch};
use crate::config::{Signature, TriggerKind, Webhook};
use crate::domain::sha256;
use crate::domain::text::check_id;
use crate::domain::webhook::{check_fresh, check_signed, header, signer, verified_standard};
use crate::views::{RunView, Viewer};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use jiff::Timestamp;
use serde_json::json;

pub(super) async fn receive(
    State(web): State<Web>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    let (gate, now) = (&web.gate, web.gate.store.clock().now());
    let Some((TriggerKind::Webhook(webhook), agent)) =
        gate.config.triggers.get(&name).map(|found| (&found.kind, &found.agent))
    else {
        return Err(Problem::not_found("There is no webhook at this address."));
    };
    let id =
        verified_id(webhook, &headers, &body, now).map_err(|cause| Problem::new(StatusCode::UNAUTHORIZED, cause))?;
    check_id("webhook-id", &id).map_err(Problem::invalid)?;
    let event = encoding_rs::UTF_8.decode(&body).0.parse();
    let event = event.map_err(|error| Problem::invalid(format!("The body is not JSON: {error}.")))?;
    let headers =
        headers.keys().filter_map(|name| Some((name.to_string(), text_of(&headers, name.as_str())?.into()))).collect();
    let run = match web.inbox.fire(&name, Event { id, at: now, body: Some(event), headers }).await? {
        None => return Ok(Json(json!({ "run_id": null, "status": "ignored" })).into_response()),
        Some(Accepted::New(run) | Accepted::Repeat { run, .. }) => run,
        Some(Accepted::TooFast { wait, cause }) => return Err(Problem::too_fast(cause, wait)),
        Some(Accepted::Unfit(unfit)) => {
            // Nobody may be reading what the sender is told.
            gate.alert_failure(
                agent.clone(),
                format!("The webhook {name} refused an event. {}", unfit.clone().cause()),
            )
            .await?;
            return Err(unfit.into());
        }
    };
    if !webhook.wait {
        return Ok((StatusCode::ACCEPTED, Json(json!({ "run_id": run, "status": "accepted" }))).into_response());
    }
    let record = RunWatch::at_rest(&gate.store, run, patience(&web)).await?;
    Ok(Json(RunView::of(&record, Viewer { is_client: true, ..Viewer::of(gate) })).into_response())
}

/// What identifies the event, if the request is signed with the webhook's secret.
fn verified_id(webhook: &Webhook, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<String, String> {
    let secret = webhook.secret.expose().as_bytes();
    match webhook.signature {
        Signature::Standard => verified_standard(&webhook.secret, headers, body, now).map(Into::into),
        Signature::Stripe => {
            let fields = header(headers, "stripe-signature")?.split(',').map(str::trim);
            let time = fields.clone().find_map(|field| field.strip_prefix("t=")).unwrap_or_default();
            check_fresh(time, now)?;
            check_signed(
                signer(secret, &[time.as_bytes(), body]),
                fields.filter_map(|field| field.strip_prefix("v1=")),
            )?;
            // Its retries have the event's id, and not always the same body.
            let event = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
            Ok(event["id"].as_str().map_or_else(|| sha256(body), Into::into))
        }
        Signature::Hmac => {
            let signature = header(headers, webhook.header.as_deref().unwrap_or_default())?;
            check_signed(signer(secret, &[body]), [signature.trim_start_matches("sha256=")]).map(|()| sha256(body))
        }
    }
}
