//! A callback: results are posted to a program, signed as Standard Webhooks describes.

use crate::config::CallbackConfig;
use crate::domain::{Address, Channel, Clock, Outgoing, SendError, webhook};
use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Callback {
    config: CallbackConfig,
    clock: Clock,
    client: Client,
}

impl Callback {
    pub fn new(config: &CallbackConfig, clock: &Clock) -> anyhow::Result<Self> {
        let client = Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { config: config.clone(), clock: clock.clone(), client })
    }
}

#[async_trait]
impl Channel for Callback {
    async fn send(&self, _: &Address, message: Outgoing, _: &mut Option<String>) -> Result<(), SendError> {
        let Outgoing::Event { id, body } = message else { return Ok(()) };
        let key = webhook::standard_key(&self.config.secret).ok_or(SendError::temporary("`secret` is not valid."))?;
        let timestamp = self.clock.now().as_second().to_string();
        let request = (self.client.post(self.config.url.expose()).header(CONTENT_TYPE, "application/json"))
            .header("webhook-signature", webhook::standard_signature(&key, &id, &timestamp, &body))
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp);
        let response = request.body(body).send().await.map_err(|error| {
            SendError::temporary(format!("Cannot reach it: {}", anyhow::Error::from(error.without_url()).root_cause()))
        })?;
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        match response.status() {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(SendError::refused("It answered 410, so this is not sent again.")),
            status => Err(SendError {
                retry_after: seconds.map(Duration::from_secs),
                ..SendError::temporary(format!("It answered HTTP {}.", status.as_u16()))
            }),
        }
    }
}
