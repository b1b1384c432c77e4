//! Writing a card, a reminder or a report at the moment that it is sent, so that it shows the approval as it is then.

use crate::approval::{self, Audience, handoff};
use crate::config::ChannelConfig;
use crate::domain::{Address, Call, Card, Content, HandoffId, Outgoing, RunId};
use crate::gate::{Gate, SIGN_IN_LIFETIME};
use crate::store::Delivery;
use crate::template::Wording;
use crate::views::{RunView, Viewer};
use anyhow::{Context, Result};
use serde::Serialize;

/// `None` if there is nothing left to say, or its addressee is no longer a reviewer.
pub(super) async fn compose(gate: &Gate, delivery: &Delivery) -> Result<Option<Outgoing>> {
    let (call, reminder) = match delivery.content.clone() {
        Content::Plain(text) => return Ok(Some(Outgoing::Plain(text))),
        Content::Markdown(text) => return Ok(Some(Outgoing::Markdown(text))),
        Content::Offering(text, offer) => return Ok(Some(Outgoing::Offering(text, offer))),
        Content::Memory(change) => return Ok(Some(Outgoing::Memory(change))),
        Content::Report(run) => return report(gate, delivery, run).await,
        Content::SignIn => return sign_in_link(gate, delivery).await,
        Content::Handoff => return handoff_card(gate, delivery).await,
        Content::InThread(handoff, text) => return in_thread(gate, handoff, &delivery.address, text).await,
        Content::Card => (delivery.call_id.context("a card without a call")?, None),
        Content::ErasedCard(call) => (call, None),
        Content::Reminder { call, until, why } => (call, Some((until, why))),
    };
    let call = gate.store.read().await?.call(call).await?.context("the call has gone")?;
    let (config, address, now) = (&gate.config, &delivery.address, gate.store.clock().now());
    let audience = Audience::at(address);
    let is_too_late = reminder.is_some_and(|(until, _)| now >= until || call.pending_approval().is_none());
    if is_too_late || (audience == Audience::Reviewer && !approval::is_reviewers(address, &call, config, now)) {
        return Ok(None);
    }
    let wording = if audience == Audience::Requester {
        config.wording_for(&call.origin.requester)
    } else {
        config.wording_at(address)
    };
    let card = card_for(gate, &call, address, wording).await?;
    Ok(Some(match reminder {
        Some((_, why)) => Outgoing::Plain(approval::reminder(why, &card, wording)),
        None => Outgoing::Card(Box::new(card)),
    }))
}

/// Nobody is waiting any more for one that was held up for long.
async fn sign_in_link(gate: &Gate, Delivery { address, queued_at, .. }: &Delivery) -> Result<Option<Outgoing>> {
    let is_wanted = gate.store.clock().now() < *queued_at + SIGN_IN_LIFETIME;
    let is_still_theirs =
        |person: &&String| gate.config.people.get(*person).is_some_and(|found| found.has_email(&address.to));
    let Some(person) = address.person.as_ref().filter(is_still_theirs).filter(|_| is_wanted) else { return Ok(None) };
    let (url, minutes) = (gate.sign_in_link(person).await?, (SIGN_IN_LIFETIME.as_secs() / 60).to_string());
    let values = [("url", url.as_str()), ("minutes", &minutes)];
    Ok(Some(Outgoing::Plain(gate.config.wording_of(person).phrase("sign_in_email", &values))))
}

/// A program gets the run, and people get what its user would have been told.
async fn report(gate: &Gate, delivery: &Delivery, run: RunId) -> Result<Option<Outgoing>> {
    #[derive(Serialize)]
    struct Event<'a> {
        r#type: String,
        timestamp: Option<jiff::Timestamp>,
        data: RunView<'a>,
    }

    let record = gate.store.read().await?.run_record(run).await?.context("the run has gone")?;
    let data = RunView::of(&record, Viewer { is_client: true, ..Viewer::of(gate) });
    if let Some(ChannelConfig::Callback(_)) = gate.config.channels.get(&delivery.address.channel) {
        let event =
            Event { r#type: format!("run.{}", <&str>::from(record.run.status)), timestamp: record.run.ended_at, data };
        return Ok(Some(Outgoing::Event { id: delivery.id.to_string(), body: serde_json::to_string(&event)? }));
    }
    let parts = Vec::from_iter(data.notices.into_iter().chain(record.run.output.clone()));
    let item = record.run.origin.item.as_ref().map(|id| format!("{}: ", id.text())).unwrap_or_default();
    Ok((!parts.is_empty()).then(|| Outgoing::Markdown(format!("{item}\n\n{}", parts.join("\n\n")).trim().into())))
}

async fn card_for(gate: &Gate, call: &Call, address: &Address, wording: &Wording) -> Result<Card> {
    let (config, approval) = (&gate.config, call.approval.as_ref().context("a card without an approval")?);
    let card = approval::card(call, Audience::at(address), wording, config, gate.store.clock().now());
    let mut card = card.context("a card without an approval")?;
    // An email has no buttons that could say who pressed them, so its link does.
    let is_email = config.channels.get(&address.channel).is_some_and(ChannelConfig::is_email);
    if let Some(person) = address.person.as_ref().filter(|_| is_email && !config.requires_login(&approval.reviews)) {
        card.url = gate.review_link(person, approval).await?;
    }
    Ok(card)
}

/// A channel without threads gets one message, with the link to the dashboard.
async fn handoff_card(gate: &Gate, delivery: &Delivery) -> Result<Option<Outgoing>> {
    let found = gate.store.read().await?.handoff(delivery.handoff_id.context("a card without a handoff")?).await?;
    let wording = gate.config.wording_at(&delivery.address);
    let card = handoff::card(&found.context("the handoff has gone")?, wording, &gate.config);
    if gate.config.has_threads(&delivery.address) {
        return Ok(Some(Outgoing::Handoff(Box::new(card))));
    }
    let is_news = card.is_open && delivery.receipt.is_none();
    Ok(is_news.then(|| Outgoing::Plain(card.as_text())))
}

async fn in_thread(gate: &Gate, handoff: HandoffId, address: &Address, text: String) -> Result<Option<Outgoing>> {
    let cards = gate.store.read().await?.cards_of_handoff(handoff).await?;
    let card = cards.into_iter().find(|card| card.address.is_same_place(address) && gate.config.has_threads(address));
    Ok(card.and_then(|card| card.receipt).map(|card| Outgoing::InThread { card, text }))
}
