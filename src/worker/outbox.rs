//! Sends what is in the outbox. Each channel has its own loop, so one that is down holds up no other.

use super::compose::compose;
use super::{POLL, under_lease};
use crate::domain::{ApprovalState, Channel, Content, EventKind, Outgoing, SendError};
use crate::gate::Gate;
use crate::store::{Delivery, DeliveryState, Topic, Tx};
use anyhow::Result;
use jiff::Timestamp;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

const SENDS_AT_ONCE: usize = 8;
const SEND_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A card is tried for as long as its approval is pending, however long that is.
const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// A card that has not arrived by then is worth an alert.
const ALERT_AFTER: Duration = Duration::from_secs(60);
/// For one place, however many cards are held up.
const BETWEEN_ALERTS: Duration = Duration::from_secs(3600);

/// When this process last raised an alert about each place.
#[derive(Clone, Default)]
struct Alerted(Arc<Mutex<HashMap<String, Timestamp>>>);

impl Alerted {
    fn is_due(&self, Delivery { address, content, .. }: &Delivery, now: Timestamp) -> bool {
        let mut times = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        times.retain(|_, last| now < *last + BETWEEN_ALERTS);
        // Each history has an address of its own.
        let place = if let Content::Memory(_) = content { address.channel.clone() } else { address.label() };
        *times.entry(place).or_insert(now) == now
    }
}

/// Returns once `stopping` is cancelled and the sends in flight have finished.
pub async fn deliver(gate: Gate, name: String, channel: Arc<dyn Channel>, stopping: CancellationToken) {
    let clock = gate.store.clock();
    let mut queued = gate.store.live().subscribe(Topic::Outbox(name.clone()));
    let (mut sends, alerted) = (JoinSet::new(), Alerted::default());
    while !stopping.is_cancelled() {
        let (began, room, name) = (clock.now(), SENDS_AT_ONCE - sends.len(), name.clone());
        queued.clear();
        match gate.store.write(async move |tx: &mut Tx| tx.claim_deliveries(&name, room as i64).await).await {
            Ok(due) => due
                .into_iter()
                .for_each(|due| drop(sends.spawn(attempt(gate.clone(), channel.clone(), due, alerted.clone())))),
            Err(error) => tracing::warn!("Could not read the outbox: {error:#}"),
        }
        tokio::select! {
            Some(_) = sends.join_next() => while sends.try_join_next().is_some() {},
            _ = queued.next(), if sends.len() < SENDS_AT_ONCE => {}
            () = clock.sleep(began, POLL) => {}
            () = stopping.cancelled() => {}
        }
    }
    while sends.join_next().await.is_some() {}
}

async fn attempt(gate: Gate, channel: Arc<dyn Channel>, delivery: Delivery, alerted: Alerted) {
    let (id, leased) = (delivery.id, delivery.clone());
    let renew = async || {
        let leased = leased.clone();
        gate.store.write(async move |tx: &mut Tx| tx.renew_delivery(&leased).await).await.unwrap_or(true)
    };
    if let Err(error) = under_lease(send(&gate, &*channel, delivery, &alerted), renew).await {
        tracing::warn!("Could not work on {id}; it will be tried again: {error:#}");
    }
}

async fn send(gate: &Gate, channel: &dyn Channel, mut delivery: Delivery, alerted: &Alerted) -> Result<()> {
    let message = compose(gate, &delivery).await?;
    let is_awaited = matches!(&message, Some(Outgoing::Card(card)) if card.state == ApprovalState::Pending);
    let is_first_copy = delivery.receipt.is_none() && message.is_some();
    let sent = match message {
        Some(message) => {
            tokio::time::timeout(SEND_TIMEOUT, channel.send(&delivery.address, message, &mut delivery.receipt)).await
        }
        None => Ok(Ok(())),
    };
    let now = gate.store.clock().now();

    let event = match sent.unwrap_or_else(|_| Err(SendError::temporary("The service did not answer in time."))) {
        Ok(()) => {
            (delivery.state, delivery.due_at, delivery.failures, delivery.error) = (DeliveryState::Sent, now, 0, None);
            is_first_copy.then_some(EventKind::CardDelivered)
        }
        Err(error) => {
            let cause = gate.config.scrubber.scrub(error.cause);
            let is_news = delivery.error.as_ref() != Some(&cause);
            if is_news {
                tracing::warn!("Could not send through the channel {}: {cause}", delivery.address.channel);
            }
            let is_hopeless = !is_awaited && (error.is_final || now > delivery.queued_at + GIVE_UP_AFTER);
            delivery.state = if is_hopeless { DeliveryState::Failed } else { DeliveryState::Pending };
            delivery.due_at =
                now + pause_after(delivery.failures).max(error.retry_after.unwrap_or_default().min(GIVE_UP_AFTER));
            delivery.failures += 1;
            delivery.error = Some(cause);
            (delivery.failures == 1).then_some(EventKind::DeliveryFailed)
        }
    };
    let is_wanted = is_awaited
        || delivery.handoff_id.is_some()
        || matches!(delivery.content, Content::Report(_) | Content::Memory(_));
    let is_stuck =
        delivery.state == DeliveryState::Failed || (delivery.failures > 1 && now >= delivery.queued_at + ALERT_AFTER);
    if is_first_copy && is_wanted && is_stuck && alerted.is_due(&delivery, now) {
        gate.alert_undeliverable(delivery.clone()).await?;
    }
    let release = async move |tx: &mut Tx| {
        if tx.release_delivery(&delivery).await?
            && let Some((call, kind)) = delivery.call_id.zip(event)
        {
            tx.audit(call, kind, None, delivery.address.label());
        }
        Ok(())
    };
    gate.store.write(release).await
}

/// 1 s, 2 s, 4 s and so on.
fn pause_after(failures: i64) -> Duration {
    Duration::from_secs(1 << failures.min(16)).min(LONGEST_PAUSE)
}
