//! WhatsApp Cloud. A message cannot be edited, so the ending follows as a reply to the card.

mod cards;
mod events;

use super::rest::{Rest, SignIn, Vendor};
use super::{Link, Service, unsent_parts};
use crate::config::channel::whatsapp::{Settings, is_phone_number};
use crate::domain::{Address, ApprovalState, Card, Channel, Outgoing, Paces, Secret, SendError};
use async_trait::async_trait;
use axum::Router;
use axum::routing::get;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

const EVENTS: &str = "/events";
const AFTER_A_BOUNCE: Duration = Duration::from_secs(10 * 60);
const NOT_WRITTEN_LATELY: &str = "WhatsApp only delivers within 24 hours of a person's last message. They get the card once they write. Set `template` to ask them to.";

const WHATSAPP: Vendor = Vendor {
    name: "WhatsApp",
    usual_url: "https://graph.facebook.com/v23.0",
    // Meta answers most of these with a 400.
    advice: |status, answer| match (status.as_u16(), answer["error"]["code"].as_u64().unwrap_or_default()) {
        (401, _) | (_, 190) => "Give `access_token` a system user's token that does not expire.",
        (403, _) | (_, 10 | 200..=299) => "The token needs the permission whatsapp_business_messaging.",
        (_, 100) if answer["error"]["error_subcode"] == 33 => {
            "Check `phone_number_id`, and that the token's user has that account."
        }
        (_, 4 | 80007 | 130429 | 131048 | 131056) => "It asked us to slow down.",
        (_, 131030) => "A test number only writes to those on its list. Add this one under API Setup.",
        (_, 132000..=132999) => {
            "Check `template`: it must be approved in this language, with one variable and one quick reply."
        }
        _ => "",
    },
};

/// How far a card has got. Each `message` is WhatsApp's id of the latest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Receipt {
    /// The call was too long for the message with the buttons, and has gone ahead. They follow once it has arrived.
    Begun {
        digest: String,
        message: String,
        has_arrived: bool,
    },
    Shown {
        digest: String,
        state: ApprovalState,
        message: String,
    },
    /// It was not delivered, because the person has not written for 24 hours.
    ShutOut,
    /// The template has asked them to.
    Knocked {
        message: String,
    },
    /// It was not delivered, for another cause.
    Bounced(String),
}

impl Receipt {
    fn read(stored: &Option<String>) -> Option<Self> {
        serde_json::from_str(stored.as_ref()?).ok()
    }

    fn stored(self) -> Option<String> {
        Some(json!(self).to_string())
    }
}

pub(super) struct Whatsapp {
    link: Link,
    settings: Settings,
    rest: Rest,
}

impl Whatsapp {
    pub fn new(link: Link, settings: &Settings) -> Self {
        let sign_in = SignIn::Fixed(Secret::new(format!("Bearer {}", settings.access_token.expose())));
        Self { rest: Rest::new(&link, WHATSAPP, settings.api_url.as_ref(), sign_in), settings: settings.clone(), link }
    }

    /// Returns its id.
    async fn post(&self, to: &Address, mut message: Value, answering: Option<&String>) -> Result<String, SendError> {
        message["messaging_product"] = "whatsapp".into();
        message[if is_phone_number(&to.to) { "to" } else { "recipient" }] = to.to.as_str().into();
        answering.iter().for_each(|id| message["context"] = json!({ "message_id": id }));
        let sent =
            self.rest.send(Method::POST, &format!("/{}/messages", self.settings.phone_number_id), &message).await?;
        self.rest.field(&sent["messages"][0]["id"])
    }

    async fn send_card(&self, to: &Address, card: Card, stored: &mut Option<String>) -> Result<(), SendError> {
        let (is_pending, digest, state) = (card.state == ApprovalState::Pending, card.digest.clone(), card.state);
        // It comes back with each status of the message.
        let label = events::label(card.approval, &to.to);
        let earlier = match Receipt::read(stored) {
            // The ending is sent once, so it waits for the call's result.
            _ if card.is_settling => return Ok(()),
            Some(Receipt::Shown { state: shown, digest: of, .. }) if shown == state && of == digest => return Ok(()),
            Some(Receipt::Shown { message, .. }) if !is_pending => Some(message),
            // Someone who never saw the card has no use for its ending.
            _ if !is_pending => return Ok(()),
            Some(Receipt::Knocked { .. }) => return Ok(()),
            Some(Receipt::ShutOut) => {
                let template = self.settings.template.as_ref().ok_or(SendError::temporary(NOT_WRITTEN_LATELY))?;
                *stored =
                    Receipt::Knocked { message: self.post(to, cards::knock(template, &card, &label), None).await? }
                        .stored();
                return Ok(());
            }
            Some(Receipt::Bounced(cause)) => {
                *stored = None;
                return Err(SendError { retry_after: Some(AFTER_A_BOUNCE), ..SendError::temporary(cause) });
            }
            Some(Receipt::Begun { digest: of, has_arrived: false, .. }) if of == digest => return Ok(()),
            Some(Receipt::Begun { digest: of, message, .. }) if of == digest => Some(message),
            _ => None,
        };
        let (details, last) = if is_pending { cards::pending(card, &label) } else { (None, cards::ending(&card)) };
        *stored = match details.filter(|_| earlier.is_none()) {
            Some(details) => {
                Receipt::Begun { digest, message: self.post(to, details, None).await?, has_arrived: false }
            }
            None => Receipt::Shown { digest, state, message: self.post(to, last, earlier.as_ref()).await? },
        }
        .stored();
        Ok(())
    }
}

#[async_trait]
impl Channel for Whatsapp {
    /// WhatsApp takes a message every six seconds to one person.
    fn paces(&self, to: &Address, _is_update: bool) -> Paces {
        Paces::of_bot(&self.link.name, &to.to, (10, 30 * 60), self.settings.sends_a_minute)
    }

    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        if let Outgoing::Card(card) = message {
            return self.send_card(to, *card, receipt).await;
        }
        for (part, progress) in unsent_parts(&message, cards::LONGEST_PART, receipt) {
            self.post(to, cards::text(&part), None).await?;
            *receipt = progress;
        }
        Ok(())
    }
}

#[async_trait]
impl Service for Whatsapp {
    async fn check(&self) -> Result<String, SendError> {
        let number = self.rest.get(&format!("/{}?fields=display_phone_number", self.settings.phone_number_id)).await?;
        let number = self.rest.field(&number["display_phone_number"])?;
        Ok(format!("It sends from {number}. The app's callback URL must be {}.", self.link.url(EVENTS)))
    }

    fn routes(self: Arc<Self>) -> Router {
        Router::new().route(EVENTS, get(events::confirm_address).post(events::receive)).with_state(self)
    }
}
