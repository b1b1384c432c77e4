//! Putting something into the outbox by hand.

use super::Gate;
use crate::domain::{Address, Content, EventKind};
use crate::store::{Delivery, Tx};
use anyhow::Result;

impl Gate {
    /// Queues a text.
    pub async fn tell(&self, to: Address, text: String) -> Result<()> {
        self.store.write_first(async move |tx: &mut Tx| tx.send(&to, Content::Plain(text)).await).await
    }

    /// For a delivery that has failed.
    pub async fn retry(&self, delivery: Delivery, by: String) -> Result<()> {
        let retry = async move |tx: &mut Tx| {
            let (subject, place) = match delivery.call_id {
                Some(call) => (call.to_string(), delivery.address.label()),
                None => ("service".into(), delivery.address.channel.clone()),
            };
            tx.audit(subject, EventKind::DeliveryRetried, Some(&by), place);
            tx.retry_delivery(&delivery).await
        };
        self.store.write(retry).await
    }
}
