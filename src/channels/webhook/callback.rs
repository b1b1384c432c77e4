//! A callback: events are posted to a program, signed as Standard Webhooks describes.

use crate::channels::rest::{Rest, SignIn, Vendor};
use crate::channels::{Link, Service};
use crate::config::channel::webhook::Callback as Settings;
use crate::domain::{Address, Channel, Outgoing, SendError, webhook};
use async_trait::async_trait;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};

/// The standard has every status but 410 tried again.
const PROGRAM: Vendor = Vendor {
    name: "The program",
    usual_url: "",
    advice: |status, _| if status == StatusCode::GONE { "" } else { "It must answer with a 2xx." },
};

pub(in crate::channels) struct Callback {
    pub(super) link: Link,
    pub(super) settings: Settings,
    rest: Rest,
}

impl Callback {
    pub fn new(link: Link, settings: &Settings) -> Self {
        Self { rest: Rest::new(&link, PROGRAM, None, SignIn::Nobody), settings: settings.clone(), link }
    }

    pub(super) async fn post(&self, id: &str, body: &str) -> Result<(), SendError> {
        let key = webhook::standard_key(&self.settings.secret).ok_or(SendError::temporary("`secret` is not valid."))?;
        let timestamp = self.link.gate.store.clock().now().as_second().to_string();
        let signature = webhook::standard_signature(&key, id, &timestamp, body);
        let posted = self.rest.call(Method::POST, self.settings.url.expose(), |request| {
            (request.header(CONTENT_TYPE, "application/json").body(body.to_owned()))
                .header("webhook-id", id)
                .header("webhook-timestamp", &timestamp)
                .header("webhook-signature", &signature)
        });
        posted.await.map(drop)
    }
}

#[async_trait]
impl Channel for Callback {
    async fn send(&self, _: &Address, message: Outgoing, _: &mut Option<String>) -> Result<(), SendError> {
        let Outgoing::Event { id, body } = message else { return Ok(()) };
        self.post(&id, &body).await
    }
}

#[async_trait]
impl Service for Callback {
    async fn check(&self) -> Result<String, SendError> {
        Ok("It has no credentials that could be tried without sending an event.".into())
    }
}
