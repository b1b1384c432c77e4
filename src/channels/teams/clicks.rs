//! Activities, which the Bot Connector signs with a JWT.

use super::{Teams, cards};
use crate::channels::keys::{Denied, Verified};
use crate::domain::Address;
use crate::gate::Press;
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use std::sync::Arc;

const ISSUER: &str = "https://api.botframework.com";
const CHANNEL: &str = "msteams";

pub(super) async fn receive(
    State(teams): State<Arc<Teams>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>, Denied> {
    let activity: Value = serde_json::from_slice(&body).unwrap_or_default();
    // On the bot's other channels, such as Direct Line, a client can say that it is anyone.
    let is_from_teams = |Verified { claims, key }: Verified| {
        activity["channelId"] == CHANNEL
            && key["endorsements"].as_array().is_some_and(|channels| channels.contains(&CHANNEL.into()))
            && claims["serviceurl"].is_string()
            && claims["serviceurl"] == activity["serviceUrl"]
    };
    match teams.keys.verify(&teams.link.gate, &headers, &[ISSUER], &teams.app_id).await?.is_some_and(is_from_teams) {
        true => Ok(Json(teams.answer(&activity).await.unwrap_or_else(|| json!({})))),
        false => Err((StatusCode::FORBIDDEN, "This is not signed by Teams for this bot.")),
    }
}

impl Teams {
    async fn answer(&self, activity: &Value) -> Option<Value> {
        let account = activity["from"]["aadObjectId"].as_str()?;
        if activity["type"] == "message" {
            let thread = activity["conversation"]["id"].as_str()?;
            let words = self.link.introduction(thread.split(';').next()?, account);
            self.post(&Address { to: thread.into(), ..Address::default() }, &cards::text(&words)).await.ok();
            return None;
        }
        let data = (activity["name"] == "adaptiveCard/action").then_some(&activity["value"]["action"]["data"])?;
        let press = Press::from_code(data["code"].as_str()?)?;
        let (press, presser) =
            (Press { text: cards::typed_in(data, press.action), ..press }, self.link.presser("teams", account));
        let recorded = self.link.gate.config.wording_of(presser.name()).phrase("card_pressed", &[]);
        let words = self.link.press(press, presser).await.unwrap_or(recorded);
        // Only they see this. The card is updated for everyone by the outbox.
        Some(json!({ "statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": words }))
    }
}
