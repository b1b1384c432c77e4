//! `/hooks/{name}`: webhooks. Nothing in a request is looked at before its signature has been checked.

use super::Web;
use super::api::patience;
use super::guards::text_of;
use super::problem::Problem;
use crate::agent::{Accepted, Event, RunWatch};
use crate::config::{Signature, TriggerKind, Webhook};
use crate::domain::sha256;
use crate::domain::text::check_id;
use crate::domain::webhook::{Signer, signer, standard_key};
use crate::views::{RunView, Viewer};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::Mac;
use jiff::Timestamp;
use serde_json::json;

const TOLERANCE_SECONDS: u64 = 5 * 60;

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
    let header = |name: &str| text_of(headers, name).ok_or(format!("The header {name} is missing."));
    let fresh = |time: &'_ str| match time.parse::<i64>() {
        Ok(second) if second.abs_diff(now.as_second()) <= TOLERANCE_SECONDS => Ok(time.to_owned()),
        _ => Err("The signature's time is more than five minutes from ours.".to_owned()),
    };
    let secret = webhook.secret.expose().as_bytes();
    let (signer, signatures, id): (Signer, Vec<_>, _) = match webhook.signature {
        Signature::Standard => {
            let (id, time) = (header("webhook-id")?, fresh(header("webhook-timestamp")?)?);
            let signatures = header("webhook-signature")?.split(' ').filter_map(|one| one.strip_prefix("v1,"));
            let key = standard_key(&webhook.secret).ok_or("The webhook has no valid secret.")?;
            (signer(&key, &[id.as_bytes(), time.as_bytes(), body]), signatures.collect(), id.into())
        }
        Signature::Stripe => {
            let fields = header("stripe-signature")?.split(',').map(str::trim);
            let time = fresh(fields.clone().find_map(|field| field.strip_prefix("t=")).unwrap_or_default())?;
            let signatures = fields.filter_map(|field| field.strip_prefix("v1=")).collect();
            // Its retries have the event's id, and not always the same body.
            let id = serde_json::from_slice::<serde_json::Value>(body)
                .ok()
                .and_then(|event| Some(event["id"].as_str()?.into()));
            (signer(secret, &[time.as_bytes(), body]), signatures, id.unwrap_or_else(|| sha256(body)))
        }
        Signature::Hmac => {
            let signature = header(webhook.header.as_deref().unwrap_or_default())?;
            (signer(secret, &[body]), vec![signature.trim_start_matches("sha256=")], sha256(body))
        }
    };
    let mut candidates =
        signatures.iter().flat_map(|text| [hex::decode(text).ok(), STANDARD.decode(text).ok()]).flatten();
    let is_signed = candidates.any(|signature| signer.clone().verify_slice(&signature).is_ok());
    if is_signed { Ok(id) } else { Err("The signature does not match.".into()) }
}
