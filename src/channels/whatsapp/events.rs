//! What Meta sends: presses, other messages, and word that one of ours was not delivered. It sends each again until it gets a 200.

use super::{NOT_WRITTEN_LATELY, Receipt, Whatsapp};
use crate::domain::webhook::{check_signed, header, signer};
use crate::domain::{Address, ApprovalId, items, sha256};
use crate::gate::{Press, Presser};
use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;

const OUTSIDE_24_HOURS: u64 = 131_047;

type Failure = (StatusCode, String);

pub(super) fn label(approval: ApprovalId, to: &str) -> String {
    format!("{approval} {to}")
}

pub(super) async fn confirm_address(
    State(whatsapp): State<Arc<Whatsapp>>,
    Query(mut query): Query<HashMap<String, String>>,
) -> Result<String, Failure> {
    let is_meta = query.get("hub.verify_token").map(sha256) == Some(whatsapp.settings.verify_token.hash());
    query
        .remove("hub.challenge")
        .filter(|_| is_meta)
        .ok_or((StatusCode::FORBIDDEN, "This is not `verify_token`.".into()))
}

pub(super) async fn receive(
    State(whatsapp): State<Arc<Whatsapp>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(), Failure> {
    let signer = signer(whatsapp.settings.app_secret.expose().as_bytes(), &[&body]);
    header(&headers, "x-hub-signature-256")
        .and_then(|signature| check_signed(signer, signature.strip_prefix("sha256=")))
        .map_err(|cause| (StatusCode::UNAUTHORIZED, format!("{cause} Check `app_secret`.")))?;
    whatsapp.on_batch(&serde_json::from_slice(&body).unwrap_or_default()).await.map_err(|error| {
        tracing::warn!("Could not store an event from WhatsApp, which will send it again: {error:#}");
        (StatusCode::SERVICE_UNAVAILABLE, "It could not be stored.".into())
    })
}

impl Whatsapp {
    async fn on_batch(&self, batch: &Value) -> Result<()> {
        for entry in items(&batch["entry"]) {
            for change in items(&entry["changes"]) {
                let value = &change["value"];
                // One app can have several numbers.
                if value["metadata"]["phone_number_id"] != self.settings.phone_number_id {
                    continue;
                }
                for status in items(&value["statuses"]) {
                    self.on_status(status).await?;
                }
                for message in items(&value["messages"]) {
                    self.on_message(message).await?;
                }
            }
        }
        Ok(())
    }

    fn place(&self, account: &str) -> Address {
        Address { channel: self.link.name.clone(), to: account.into(), ..Address::default() }
    }

    /// Someone with a username may come without their number.
    fn sender_of<'m>(&self, message: &'m Value) -> Option<(&'m str, Presser)> {
        let ids = ["from", "from_user_id"].into_iter().filter_map(|field| message[field].as_str());
        ids.map(|id| (id, self.link.presser("whatsapp", id))).min_by_key(|(_, presser)| presser.person.is_none())
    }

    async fn on_message(&self, message: &Value) -> Result<()> {
        let (gate, Some((account, presser))) = (&self.link.gate, self.sender_of(message)) else { return Ok(()) };
        let is_known = presser.person.is_some();
        let answer = match message["interactive"]["button_reply"]["id"].as_str().and_then(Press::from_code) {
            Some(press) => gate.press(press, presser).await?.err().map(|refused| refused.message),
            // Customers may write to the same number.
            None => (message["text"]["body"].as_str().map(str::trim) == Some("/id"))
                .then(|| self.link.introduction(account, account)),
        };
        if let Some(words) = answer {
            gate.tell(self.place(account), words).await?;
        }
        let mut places = gate.config.reviews.values().flat_map(|review| &review.notify);
        if is_known || places.any(|place| place.to.as_deref() == Some(account)) {
            let reopen = |stored: &mut Option<String>| {
                stored.take_if(|stored| {
                    matches!(serde_json::from_str(stored), Ok(Receipt::ShutOut | Receipt::Knocked { .. }))
                });
            };
            gate.resend_cards(self.place(account), None, reopen).await?;
        }
        Ok(())
    }

    async fn on_status(&self, status: &Value) -> Result<()> {
        let mut label = status["biz_opaque_callback_data"].as_str().unwrap_or_default().split(' ');
        let card = label.next().and_then(|approval| approval.parse().ok()).zip(label.next());
        match (status["status"].as_str(), card, label.next()) {
            (Some("failed"), ..) => self.on_failure(status, card).await,
            (Some("delivered" | "read"), Some((approval, to)), Some(digest)) => {
                let (digest, message) = (digest.to_owned(), status["id"].as_str().unwrap_or_default().to_owned());
                let arrive = move |stored: &mut Option<String>| {
                    if !matches!(Receipt::read(stored), Some(Receipt::Shown { digest: shown, .. }) if shown == digest) {
                        *stored =
                            Receipt::Begun { digest: digest.clone(), message: message.clone(), has_arrived: true }
                                .stored();
                    }
                };
                self.link.gate.resend_cards(self.place(to), Some(approval), arrive).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    async fn on_failure(&self, status: &Value, card: Option<(ApprovalId, &str)>) -> Result<()> {
        let error = &status["errors"][0];
        let is_shut_out = error["code"] == OUTSIDE_24_HOURS;
        let cause = format!(
            "WhatsApp did not deliver a message: {} ({}).",
            error["title"].as_str().unwrap_or_default(),
            error["code"]
        );
        let Some((approval, to)) = card else {
            tracing::warn!("{cause}");
            return Ok(());
        };
        let (failed, bounced) = (status["id"].clone(), cause.clone());
        let bounce = move |stored: &mut Option<String>| {
            let is_news = match Receipt::read(stored) {
                Some(
                    Receipt::Begun { message, .. } | Receipt::Shown { message, .. } | Receipt::Knocked { message },
                ) => failed == message,
                // This has overtaken the commit of the send.
                None => true,
                Some(Receipt::ShutOut | Receipt::Bounced(_)) => false,
            };
            if is_news {
                *stored = if is_shut_out { Receipt::ShutOut } else { Receipt::Bounced(bounced.clone()) }.stored();
            }
        };
        let cards = self.link.gate.resend_cards(self.place(to), Some(approval), bounce).await?;
        for mut card in cards.into_iter().filter(|_| !is_shut_out || self.settings.template.is_none()) {
            card.error = Some(if is_shut_out { NOT_WRITTEN_LATELY.into() } else { cause.clone() });
            self.link.gate.alert_undeliverable(card).await?;
        }
        Ok(())
    }
}
