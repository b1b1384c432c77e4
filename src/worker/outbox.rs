//! Sends what is in the outbox. Each channel has its own loop, so one that is down holds up no other.

use super::POLL;
use super::compose::compose;
use crate::domain::{ApprovalState, Channel, Content, EventKind, Outgoing, Paces, SendError};
use crate::gate::Gate;
use crate::store::{Delivery, DeliveryState, Topic, Tx};
use crate::telemetry::metrics;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

const SENDS_AT_ONCE: usize = 8;
const SEND_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A card is tried for as long as its approval is pending, however long that is.
const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// A card that has not arrived by then is worth an alert.
const ALERT_AFTER: Duration = Duration::from_secs(60);

/// A delivery that this process has claimed, and whose turn has come in its place.
struct Turn {
    delivery: Delivery,
    leased_at: Timestamp,
    /// Under the channel's limit for all places together.
    not_before: Timestamp,
}

/// Returns once `stopping` is cancelled and the sends in flight have finished.
pub async fn deliver(gate: Gate, name: String, channel: Arc<dyn Channel>, stopping: CancellationToken) {
    let clock = gate.store.clock();
    let mut queued = gate.store.live().subscribe(Topic::Outbox(name.clone()));
    let mut sends = JoinSet::new();
    while !stopping.is_cancelled() {
        while sends.try_join_next().is_some() {}
        let (began, room, name, paced) = (clock.now(), SENDS_AT_ONCE - sends.len(), name.clone(), channel.clone());
        queued.clear();
        match gate.store.write(async move |tx: &mut Tx| claim(tx, &name, &*paced, room).await).await {
            Ok((turns, has_deferred)) => {
                turns.into_iter().for_each(|turn| drop(sends.spawn(attempt(gate.clone(), channel.clone(), turn))));
                if has_deferred {
                    continue;
                }
            }
            Err(error) => tracing::warn!("Could not read the outbox: {error:#}"),
        }
        tokio::select! {
            Some(_) = sends.join_next() => {}
            _ = queued.next(), if sends.len() < SENDS_AT_ONCE => {}
            () = clock.sleep(began, POLL) => {}
            () = stopping.cancelled() => {}
        }
    }
    while sends.join_next().await.is_some() {}
}

/// One whose place has had its fill is booked a turn and put back, so that it holds up no other place.
/// Returns whether any was.
async fn claim(tx: &mut Tx, name: &str, channel: &dyn Channel, room: usize) -> Result<(Vec<Turn>, bool)> {
    let (leased_at, mut turns, mut has_deferred) = (tx.now(), Vec::new(), false);
    // An older config would not know whom a card is for, or what it must hide.
    let mut due =
        if tx.has_current_config().await? { tx.claim_deliveries(name, room as i64).await? } else { Vec::new() };
    if !due.is_empty() {
        tx.lock_counts(vec![format!("rates of {name}")]).await?;
    }
    due.sort_by_key(|delivery| delivery.id);
    for delivery in due {
        let Paces { of_place, overall } = channel.paces(&delivery.address, delivery.is_update());
        if let Some(pace) = of_place {
            let turn = tx.book_turn(&pace, delivery.booked_for).await?;
            if turn > tx.now() {
                tx.defer_delivery(&delivery, turn).await?;
                has_deferred = true;
                continue;
            }
        }
        let not_before = if let Some(pace) = overall { tx.book_turn(&pace, None).await? } else { leased_at };
        turns.push(Turn { delivery, leased_at, not_before });
    }
    Ok((turns, has_deferred))
}

async fn attempt(gate: Gate, channel: Arc<dyn Channel>, turn: Turn) {
    let Delivery { id, address, call_id, .. } = &turn.delivery;
    let (id, _lease) = (*id, gate.store.keep(turn.delivery.lease()));
    let span = tracing::info_span!("delivery", channel = address.channel, call_id = call_id.map(display));
    if let Err(error) = send(&gate, &*channel, turn).instrument(span).await {
        tracing::warn!("Could not work on {id}; it will be tried again: {error:#}");
    }
}

async fn send(gate: &Gate, channel: &dyn Channel, Turn { mut delivery, leased_at, not_before }: Turn) -> Result<()> {
    gate.store.clock().sleep(leased_at, leased_at.duration_until(not_before).try_into().unwrap_or_default()).await;
    let pace = channel.paces(&delivery.address, delivery.is_update()).of_place;
    let message = compose(gate, &delivery).await?;
    let is_awaited = matches!(&message, Some(Outgoing::Card(card)) if card.state == ApprovalState::Pending);
    let is_first_copy = delivery.receipt.is_none() && message.is_some();
    // It would overwrite a newer card, or repeat a text.
    ensure!(gate.store.still_holds(delivery.lease(), leased_at).await?, "another worker has taken it over");
    let sent = match message {
        Some(message) => transmit(channel, &mut delivery, message).await,
        None => Ok(()),
    };
    let now = gate.store.clock().now();
    let rest_until = sent.as_ref().err().and_then(|error| error.retry_after).map(|wait| now + wait.min(GIVE_UP_AFTER));

    let event = match sent {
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
            delivery.due_at = (now + pause_after(delivery.failures)).max(rest_until.unwrap_or(now));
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
    if is_first_copy && is_wanted && is_stuck {
        gate.alert_undeliverable(delivery.clone()).await?;
    }
    let release = async move |tx: &mut Tx| {
        if let Some((pace, until)) = pace.zip(rest_until) {
            tx.rest(&pace, until).await?;
        }
        if tx.release_delivery(&delivery).await?
            && let Some((call, kind)) = delivery.call_id.zip(event)
        {
            tx.audit(call, kind, None, delivery.address.label());
        }
        Ok(())
    };
    gate.store.write(release).await
}

async fn transmit(channel: &dyn Channel, delivery: &mut Delivery, message: Outgoing) -> Result<(), SendError> {
    let began = Instant::now();
    let sent =
        tokio::time::timeout(SEND_TIMEOUT, channel.send(&delivery.address, message, &mut delivery.receipt)).await;
    let sent = sent.unwrap_or_else(|_| Err(SendError::temporary("The service did not answer in time.")));
    metrics::delivery_attempted(&delivery.address.channel, began.elapsed(), sent.is_ok());
    sent
}

/// 1 s, 2 s, 4 s and so on.
fn pause_after(failures: i64) -> Duration {
    Duration::from_secs(1 << failures.min(16)).min(LONGEST_PAUSE)
}
