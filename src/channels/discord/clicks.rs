//! Interactions, which Discord signs with the application's Ed25519 key and wants answered within three seconds.

use super::{Discord, cards};
use crate::domain::webhook::{check_fresh, header};
use crate::gate::Press;
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use std::sync::Arc;

const PING: u8 = 1;
const FORM_SUBMITTED: u8 = 5;

const PONG: u8 = 1;
const SAY: u8 = 4;
const ACKNOWLEDGE: u8 = 6;
const OPEN_FORM: u8 = 9;

pub(super) async fn receive(
    State(discord): State<Arc<Discord>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>, (StatusCode, &'static str)> {
    discord.verify(&headers, &body).ok_or((
        StatusCode::UNAUTHORIZED,
        "The signature is wrong or more than five minutes old. Check `public_key`.",
    ))?;
    let answer = discord.answer(&serde_json::from_slice(&body).unwrap_or_default()).await;
    answer.map(Json).ok_or((StatusCode::BAD_REQUEST, "This is no press of one of our buttons."))
}

impl Discord {
    fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Option<()> {
        let signature = hex::decode(header(headers, "x-signature-ed25519").ok()?).ok()?;
        let time = header(headers, "x-signature-timestamp").ok()?;
        check_fresh(time, self.link.gate.store.clock().now()).ok()?;
        let signed = [time.as_bytes(), body].concat();
        UnparsedPublicKey::new(&ED25519, hex::decode(&self.settings.public_key).ok()?).verify(&signed, &signature).ok()
    }

    async fn answer(&self, interaction: &Value) -> Option<Value> {
        if interaction["type"] == PING {
            return Some(json!({ "type": PONG }));
        }
        // The first is set in a server, and the second in a direct message.
        let user = interaction["member"]["user"]["id"].as_str().or(interaction["user"]["id"].as_str())?;
        let code = interaction["data"]["custom_id"].as_str()?;
        let (mut press, presser) = (Press::from_code(code)?, self.link.presser("discord", user));
        if interaction["type"] == FORM_SUBMITTED {
            press.text = cards::typed_in(&interaction["data"]);
        } else if let Some(form) = self.link.form_for(&press, &presser).await {
            return Some(json!({ "type": OPEN_FORM, "data": cards::modal(form, code) }));
        }
        Some(match self.link.press(press, presser).await {
            Some(refusal) => json!({ "type": SAY, "data": cards::private_text(&refusal) }),
            None => json!({ "type": ACKNOWLEDGE }),
        })
    }
}
