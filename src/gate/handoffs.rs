//! Handing a conversation to staff, carrying messages both ways, and handing it back.

use super::endings::say;
use super::{Gate, Refused, delegations};
use crate::approval::{Refusal, handoff};
use crate::config::{Config, Trouble};
use crate::domain::text::{visible, with_lines_marked};
use crate::domain::{
    Call, Content, ConversationKey, EventKind, Given, Handoff, HandoffId, HandoffState, Input, Origin, Run, RunRecord,
};
use crate::memory;
use crate::store::Tx;
use anyhow::{Context, Result};
use serde_json::json;

#[derive(Clone)]
pub struct StaffMessage {
    pub by: String,
    pub via: &'static str,
    pub text: String,
    /// Messages with the same key are one message.
    pub dedupe_key: Option<String>,
}

impl Gate {
    pub async fn answer_user(&self, id: HandoffId, message: StaffMessage) -> Result<Result<(), Refused>> {
        let StaffMessage { by, via, text, dedupe_key } = message;
        self.handle(id, by, async move |tx, config, handoff, by| {
            let signed = config
                .wording_for(&handoff.origin.requester)
                .phrase("staff_message", &[("name", by), ("text", text.trim())]);
            if !say(tx, config, &handoff.origin, Input::Staff, signed.clone(), dedupe_key.as_deref()).await? {
                return Ok(());
            }
            handoff::answered(handoff, by);
            tx.audit(id, EventKind::StaffWrote, Some(by), format!("via {via}"))
                .with_values(&handoff.origin.requester.id, json!({ "text": text }));
            // Or those in the thread would not know that the user has had an answer.
            if via != "slack" {
                tell_threads(tx, id, &signed).await?;
            }
            save(tx, handoff).await
        })
        .await
    }

    /// For an admin who steps in unasked.
    pub async fn take_over(&self, origin: Origin, by: String) -> Result<Result<HandoffId, Refused>> {
        let config = self.config.clone();
        let take_over = async move |tx: &mut Tx| {
            tx.lock(&origin.conversation).await?;
            if tx.open_handoff(&origin.conversation).await?.is_some() {
                return Ok(Err(Refused::plainly(Refusal::HandedOver, &config)));
            }
            if super::customers::has_changed(tx, &config, &origin.requester).await? {
                return Ok(Err(Refused::plainly(Refusal::Relinked, &config)));
            }
            let mut handoff = handoff::open("", &origin, "", &config, tx.now());
            handoff::answered(&mut handoff, &by);
            tx.mark_taken_over(origin.first_agent()).await?;
            tx.audit(handoff.id, EventKind::TakenOver, Some(&by), origin.first_agent());
            let notice = config.wording_for(&origin.requester).phrase("taken_over", &[]);
            say(tx, &config, &origin, Input::Notice, notice, None).await?;
            save(tx, &handoff).await.map(|()| Ok(handoff.id))
        };
        self.store.write_first(take_over).await
    }

    pub async fn hand_back(&self, id: HandoffId, by: String) -> Result<Result<(), Refused>> {
        self.handle(id, by, async |tx, config, handoff, by| {
            handoff::answered(handoff, by);
            end(tx, config, handoff, HandoffState::HandedBack, Some(by)).await
        })
        .await
    }

    /// Gives the conversation back to the agent if staff have still not answered.
    pub async fn miss_handoff(&self, overdue: Handoff) -> Result<()> {
        let config = self.config.clone();
        let miss = async move |tx: &mut Tx| {
            let mut handoff = locked(tx, overdue.id, &overdue.origin.conversation).await?;
            match handoff.due_at.is_some_and(|deadline| deadline <= tx.now()) {
                true => end(tx, &config, &mut handoff, HandoffState::Missed, None).await,
                false => Ok(()),
            }
        };
        self.store.write(miss).await
    }

    async fn handle(
        &self,
        id: HandoffId,
        by: String,
        act: impl AsyncFnOnce(&mut Tx, &Config, &mut Handoff, &str) -> Result<()> + Clone + Send + 'static,
    ) -> Result<Result<(), Refused>> {
        let config = self.config.clone();
        let Some(Handoff { origin, .. }) = self.store.read().await?.handoff(id).await? else {
            return Ok(Err(Refused::plainly(Refusal::NotFound, &config)));
        };
        let handle = async move |tx: &mut Tx| {
            let mut handoff = locked(tx, id, &origin.conversation).await?;
            super::require_current_config(tx).await?;
            match handoff::may_handle(&handoff, &by, &config, tx.now()) {
                Ok(()) => act(tx, &config, &mut handoff, &by).await.map(Ok),
                Err(refusal) => Ok(Err(Refused::plainly(refusal, &config))),
            }
        };
        self.store.write_first(handle).await
    }
}

/// It may have followed a link since it was seen in `conversation`.
async fn locked(tx: &mut Tx, id: HandoffId, conversation: &ConversationKey) -> Result<Handoff> {
    let mut conversation = conversation.clone();
    loop {
        tx.lock(&conversation).await?;
        match tx.handoff(id).await?.context("the handoff has gone")? {
            handoff if handoff.origin.conversation == conversation => return Ok(handoff),
            moved => conversation = moved.origin.conversation,
        }
    }
}

/// An agent that has no handoff tool and was never taken over is spared the look.
pub(super) async fn open_in(tx: &mut Tx, config: &Config, origin: &Origin) -> Result<Option<Handoff>> {
    let has_tool =
        config.agents.get(origin.first_agent()).is_some_and(|agent| config.handoffs_of(agent).next().is_some());
    match has_tool || tx.was_ever_taken_over(origin.first_agent()).await? {
        true => tx.open_handoff(&origin.conversation).await,
        false => Ok(None),
    }
}

/// Returns false if the conversation is with staff already.
pub(super) async fn open(tx: &mut Tx, config: &Config, tool: &str, origin: &Origin, summary: &str) -> Result<bool> {
    if tx.open_handoff(&origin.conversation).await?.is_some() {
        return Ok(false);
    }
    let (handoff, settings) =
        (handoff::open(tool, origin, summary, config, tx.now()), config.handoff(tool).context("not a handoff")?);
    tx.save_handoff(&handoff).await?;
    tx.audit(handoff.id, EventKind::HandedOver, None, format!("{tool} by {}", origin.agent))
        .with_values(&origin.requester.id, json!({ "requester": origin.requester.id, "summary": handoff.summary }));
    let on_duty = config
        .people_named(&settings.owner)
        .map(|owner| config.stand_in_for(owner, handoff.created_at).unwrap_or(owner))
        .filter(|person| config.is_in_reach(person, origin));
    for address in config.addresses(&settings.notify, &Vec::from_iter(on_duty)) {
        tx.send_about_handoff(&address, handoff.id, Content::Handoff).await?;
    }
    Ok(true)
}

/// Hands over if one of the agent's tools says so. Returns what the user is then to be told.
pub(super) async fn on_trouble(
    tx: &mut Tx,
    config: &Config,
    origin: &Origin,
    trouble: Trouble,
    summary: &str,
) -> Result<Option<String>> {
    let origin = &origin.at_first_agent();
    let mut tools = config.agents.get(&origin.agent).into_iter().flat_map(|agent| config.handoffs_of(agent));
    let pauses = tx.pauses().await?;
    let Some((tool, _)) = tools.find(|(name, tool)| tool.also_on.contains(&trouble) && !pauses.stop_tool(name, origin))
    else {
        return Ok(None);
    };
    if super::customers::has_changed(tx, config, &origin.requester).await? {
        return Ok(None);
    }
    Ok(open(tx, config, tool, origin, summary).await?.then(|| handoff::notice(tool, origin, tx.now(), config)))
}

/// Staff know of a message that has led to an approval or to the handoff itself.
pub(super) async fn forward_if_unheard(
    tx: &mut Tx,
    config: &Config,
    handoff: Handoff,
    record: &RunRecord,
) -> Result<()> {
    let has_reached_staff = |call: &Call| call.approval.is_some() || config.handoff(&call.frozen.tool).is_some();
    let of_helpers = delegations::calls_of_others(tx, &record.run, &record.calls).await?;
    match matches!(record.run.input, Input::Text(_)) && !record.calls.iter().chain(&of_helpers).any(has_reached_staff) {
        true => forward(tx, config, handoff, &record.run).await,
        false => Ok(()),
    }
}

/// Passes on a message that the agent would otherwise have answered.
pub(super) async fn forward(tx: &mut Tx, config: &Config, mut handoff: Handoff, run: &Run) -> Result<()> {
    let was_answered = handoff.due_at.is_none();
    handoff::await_staff(&mut handoff, config, tx.now());
    for card in if was_answered { tx.cards_of_handoff(handoff.id).await? } else { Vec::new() } {
        if !config.has_threads(&card.address) {
            tx.send_unordered(
                &card.address,
                Content::Plain(handoff::card(&handoff, config.wording_at(&card.address), config).as_text()),
            )
            .await?;
        }
    }
    let text = with_lines_marked(&visible(run.input.text().unwrap_or_default()));
    tell_threads(tx, handoff.id, &config.wording.phrase("handoff_user_wrote", &[("text", &text)])).await?;
    save(tx, &handoff).await
}

pub(super) async fn follow_link(
    tx: &mut Tx,
    config: &Config,
    conversation: &ConversationKey,
    customer: &str,
) -> Result<()> {
    let Some(mut handoff) = tx.open_handoff(conversation).await? else { return Ok(()) };
    (handoff.origin, handoff.earlier) = (handoff.origin.linked_to(customer), Some(conversation.clone()));
    handoff.origin.memories.clear();
    // What staff write belongs in the customer's history. A key that cannot be built is reported with the next message.
    let _ = memory::choose(config, &mut handoff.origin, &Given::default()).await;
    tx.announce_change(conversation);
    save(tx, &handoff).await
}

pub(super) async fn cancel_in(tx: &mut Tx, config: &Config, conversation: &ConversationKey) -> Result<()> {
    match tx.open_handoff(conversation).await? {
        Some(mut handoff) => end(tx, config, &mut handoff, HandoffState::Cancelled, None).await,
        None => Ok(()),
    }
}

async fn end(
    tx: &mut Tx,
    config: &Config,
    handoff: &mut Handoff,
    ending: HandoffState,
    by: Option<&str>,
) -> Result<()> {
    handoff::end(handoff, ending, tx.now());
    tx.audit(handoff.id, EventKind::HandoffEnded, by, <&str>::from(ending));
    if ending != HandoffState::Cancelled {
        let notice = config
            .wording_for(&handoff.origin.requester)
            .phrase(if ending == HandoffState::Missed { "handoff_missed" } else { "handed_back" }, &[]);
        say(tx, config, &handoff.origin, Input::Notice, notice, None).await?;
    }
    save(tx, handoff).await
}

async fn save(tx: &mut Tx, handoff: &Handoff) -> Result<()> {
    tx.save_handoff(handoff).await?;
    tx.announce_change(&handoff.origin.conversation);
    tx.refresh_handoff_cards(handoff.id).await
}

async fn tell_threads(tx: &mut Tx, id: HandoffId, text: &str) -> Result<()> {
    for card in tx.cards_of_handoff(id).await? {
        tx.send_about_handoff(&card.address, id, Content::InThread(id, text.into())).await?;
    }
    Ok(())
}
