//! Putting something into the outbox by hand.

use super::Gate;
use crate::domain::{Address, ApprovalId, Content, EventKind};
use crate::store::{Delivery, Tx};
use anyhow::Result;

impl Gate {
    /// Queues a text.
    pub async fn tell(&self, to: Address, text: String) -> Result<()> {
        self.store.write_first(async move |tx: &mut Tx| tx.send(&to, Content::Plain(text)).await).await
    }

    /// For a service that only says later that a card has not arrived. Each card at this place whose receipt `amend`
    /// changes is sent again. Without an approval, those are the cards of all that are pending. Returns them.
    pub async fn resend_cards(
        &self,
        place: Address,
        approval: Option<ApprovalId>,
        amend: impl Fn(&mut Option<String>) + Clone + Send + Sync + 'static,
    ) -> Result<Vec<Delivery>> {
        let resend = async move |tx: &mut Tx| {
            let mut resent = Vec::new();
            for mut card in tx.cards_of_pending(&place.channel, approval).await? {
                let before = card.receipt.clone();
                amend(&mut card.receipt);
                if card.address.is_same_place(&place) && card.receipt != before {
                    tx.resend_delivery(&card).await?;
                    resent.push(card);
                }
            }
            Ok(resent)
        };
        self.store.write(resend).await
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
