//! Writing a card or a reminder at the moment that it is sent, so that it shows the approval as it is then.

use crate::approval::{self, Audience};
use crate::config::ChannelConfig;
use crate::domain::{Address, Call, Card, Content, Outgoing};
use crate::gate::Gate;
use crate::store::Delivery;
use anyhow::{Context, Result};

/// `None` if there is nothing left to say, or its addressee is no longer a reviewer.
pub(super) async fn compose(gate: &Gate, delivery: &Delivery) -> Result<Option<Outgoing>> {
    let (call, reminds_until) = match delivery.content.clone() {
        Content::Plain(text) => return Ok(Some(Outgoing::Plain(text))),
        Content::Markdown(text) => return Ok(Some(Outgoing::Markdown(text))),
        Content::Waiting(text, approval) => return Ok(Some(Outgoing::Waiting(text, approval))),
        Content::Card => (delivery.call_id.context("a card without a call")?, None),
        Content::Reminder { call, until } => (call, Some(until)),
    };
    let call = gate.store.read().await?.call(call).await?.context("the call has gone")?;
    let (config, address, now) = (&gate.config, &delivery.address, gate.store.clock().now());
    let audience = Audience::at(address);
    let is_too_late = reminds_until.is_some_and(|until| now >= until || call.pending_approval().is_none());
    if is_too_late || (audience == Audience::Reviewer && !approval::is_reviewers(address, &call, config, now)) {
        return Ok(None);
    }
    let card = card_for(gate, &call, address).await?;
    Ok(Some(match reminds_until {
        Some(_) => Outgoing::Plain(approval::reminder(&call, &card, &config.wording)),
        None => Outgoing::Card(Box::new(card)),
    }))
}

async fn card_for(gate: &Gate, call: &Call, address: &Address) -> Result<Card> {
    let (config, approval) = (&gate.config, call.approval.as_ref().context("a card without an approval")?);
    let card = approval::card(call, Audience::at(address), config, gate.store.clock().now());
    let mut card = card.context("a card without an approval")?;
    // An email has no buttons that could say who pressed them, so its link does.
    let is_email = matches!(config.channels.get(&address.channel), Some(ChannelConfig::Email(_)));
    if let Some(person) = address.person.as_ref().filter(|_| is_email && !config.requires_login(&approval.reviews)) {
        card.url = gate.review_link(person, approval).await?;
    }
    Ok(card)
}
