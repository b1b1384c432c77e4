//! Moving a run between running, waiting and ended, and passing the turn on within its conversation.

use super::{Gate, alerts, attempts, consequences, handoffs, require_current_config};
use crate::approval::{self, Permit, Start};
use crate::config::{Config, Trouble};
use crate::domain::{Call, Content, Input, Object, Origin, Pausable, Run, RunId, RunRecord, RunStatus};
use crate::store::{Claim, Topic, Tx, Update};
use anyhow::Result;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum RunEnd {
    /// The model's answer, in Markdown.
    Answered(String),
    /// The same, once a review has approved it.
    Released(String),
    Paused,
    /// Staff have the conversation.
    HandedOver,
    /// One of the service's own phrases.
    Said(String),
    /// The cause is for admins. The user gets an apology.
    Failed(String),
    /// The notice of its call has said all that there is to say.
    Silent,
}

impl Gate {
    /// Looks again at a run's open calls. Returns the claim, unless the run now waits.
    pub async fn proceed(&self, run: Run) -> Result<Option<Claim>> {
        let config = self.config.clone();
        let proceed = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            require_current_config(tx).await?;
            let calls = tx.calls_to_work_on(&run).await?;
            let mut claim = claim_of(tx, &config, run, calls).await?;
            start_approved(tx, &config, &mut claim).await?;
            advance(tx, &config, claim).await
        };
        self.store.write(proceed).await
    }

    /// What the run was told when it was claimed may have changed while the model was writing.
    pub async fn end_run(&self, claim: Claim, end: RunEnd) -> Result<()> {
        let (config, record) = (self.config.clone(), RunRecord { run: claim.run, calls: claim.calls });
        let end_run = async move |tx: &mut Tx| {
            let mut record = record;
            tx.lock(&record.run.origin.conversation).await?;
            let is_answer = matches!(end, RunEnd::Answered(_));
            if !is_answer && !matches!(end, RunEnd::HandedOver | RunEnd::Failed(_)) {
                return finish(tx, &config, record, end).await;
            }
            let handoff = handoffs::open_in(tx, &config, &record.run.origin).await?;
            if matches!(end, RunEnd::Failed(_)) && (handoff.is_none() || record.run.input.text().is_none()) {
                return finish(tx, &config, record, end).await;
            }
            let (is_paused, is_current) = (is_paused(tx, &record.run).await?, tx.has_current_config().await?);
            if is_answer && handoff.is_none() && !is_paused && is_current {
                return finish(tx, &config, record, end).await;
            }
            // The history must not say that the user got an answer that was dropped.
            record.run.steps.pop_if(|_| is_answer);
            match handoff {
                Some(handoff) => handoffs::forward_if_unheard(tx, &config, handoff, &record).await?,
                None if is_paused => return finish(tx, &config, record, RunEnd::Paused).await,
                // Staff have just handed back, or a newer config may want the answer reviewed. It is thought about anew.
                None => {
                    tx.save_run(&Run { status: RunStatus::Queued, ..record.run.clone() }).await?;
                    return wake(tx, &config, Some(record.run.id), None).await;
                }
            }
            finish(tx, &config, record, RunEnd::HandedOver).await
        };
        self.store.write(end_run).await
    }

    /// Gives a run up between two steps, for another process to take.
    pub async fn release(&self, run: Run) -> Result<()> {
        let release = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            tx.save_run(&Run { status: RunStatus::Queued, ..run }).await.map(drop)
        };
        self.store.write(release).await
    }

    /// Claims a run that is due, if nobody else has meanwhile.
    pub async fn take_up(&self, run: &Run) -> Result<()> {
        let (config, id, conversation) = (self.config.clone(), run.id, run.origin.conversation.clone());
        let take_up = async move |tx: &mut Tx| {
            tx.lock(&conversation).await?;
            match tx.run(id).await? {
                Some(run) if !run.status.is_at_rest() => wake(tx, &config, Some(id), None).await,
                _ => Ok(()),
            }
        };
        self.store.write(take_up).await
    }
}

pub async fn claim_of(tx: &mut Tx, config: &Config, run: Run, calls: Vec<Call>) -> Result<Claim> {
    let is_handed_over = handoffs::open_in(tx, config, &run.origin).await?.is_some();
    Ok(Claim { is_handed_over, is_paused: is_paused(tx, &run).await?, run, calls, permits: Vec::new() })
}

async fn is_paused(tx: &mut Tx, run: &Run) -> Result<bool> {
    Ok(tx.pauses().await?.find(Pausable::Agent, &run.origin.agent).is_some())
}

/// Gets a run going, or queues it if it is not its turn. `calls` are the run's, if the caller has them.
pub(super) async fn wake(
    tx: &mut Tx,
    config: &Config,
    mut next: Option<RunId>,
    mut calls: Option<Vec<Call>>,
) -> Result<()> {
    while let Some(id) = next {
        let claimed = if tx.may_claim().await? { tx.claim_run(id).await? } else { None };
        let Some(run) = claimed else { return tx.queue_run(id).await };
        let calls = match calls.take() {
            Some(calls) => calls,
            None => tx.calls_to_work_on(&run).await?,
        };
        let mut claim = claim_of(tx, config, run, calls).await?;
        attempts::recover(tx, config, &mut claim).await?;
        attempts::send_again(tx, config, &mut claim).await?;
        start_approved(tx, config, &mut claim).await?;
        if !must_wait(&claim) {
            tx.hand_over(claim);
            break;
        }
        next = rest(tx, RunRecord { run: claim.run, calls: claim.calls }, RunStatus::Waiting).await?;
    }
    Ok(())
}

async fn start_approved(tx: &mut Tx, config: &Config, claim: &mut Claim) -> Result<()> {
    for call in &mut claim.calls {
        claim.permits.extend(start_call(tx, config, call).await?);
    }
    Ok(())
}

/// Does nothing to a call that is not ready.
pub(super) async fn start_call(tx: &mut Tx, config: &Config, call: &mut Call) -> Result<Option<Permit>> {
    let attempts = call.attempts;
    let permit = match approval::start(call, config, &tx.pauses().await?, tx.now()) {
        Start::Unchanged => return Ok(None),
        Start::Started(permit) => Some(*permit),
        Start::Skipped => None,
    };
    consequences::save_call(tx, config, call, attempts).await?;
    alerts::of_call(tx, config, call).await.map(|()| permit)
}

fn must_wait(claim: &Claim) -> bool {
    claim.permits.is_empty() && claim.calls.iter().any(|call| call.state.is_open())
}

/// Stores a claimed run, which fails if the claim has been lost. Returns the claim, unless the run now waits.
pub(super) async fn advance(tx: &mut Tx, config: &Config, claim: Claim) -> Result<Option<Claim>> {
    if !must_wait(&claim) {
        tx.save_run(&claim.run).await?;
        return Ok(Some(claim));
    }
    let next = rest(tx, RunRecord { run: claim.run, calls: claim.calls }, RunStatus::Waiting).await?;
    wake(tx, config, next, None).await.map(|()| None)
}

pub(super) async fn finish(tx: &mut Tx, config: &Config, mut record: RunRecord, end: RunEnd) -> Result<()> {
    let phrase = |name| Some(config.wording.phrase(name, &[]));
    let (status, output, content): (_, _, fn(String) -> Content) = match end {
        RunEnd::Paused => (RunStatus::Cancelled, phrase("agent_paused"), Content::Plain),
        RunEnd::Answered(text) | RunEnd::Released(text) => (RunStatus::Completed, Some(text), Content::Markdown),
        RunEnd::Said(text) => (RunStatus::Completed, Some(text), Content::Plain),
        RunEnd::Silent | RunEnd::HandedOver => (RunStatus::Completed, None, Content::Plain),
        RunEnd::Failed(cause) => {
            record.run.error = Some(cause);
            let summary = config.wording.phrase("handoff_after_failure", &[]);
            let handed_over = match record.run.input.text() {
                Some(_) => handoffs::on_trouble(tx, config, &record.run.origin, Trouble::Failed, &summary).await?,
                None => None,
            };
            (
                RunStatus::Failed,
                Some(Vec::from_iter(phrase("apology").into_iter().chain(handed_over)).join(" ")),
                Content::Plain,
            )
        }
    };
    if let Some((user, output)) = record.run.origin.reply_to.as_ref().zip(output.clone()) {
        tx.send(user, content(output)).await?;
    }
    record.run.output = output;
    let next = rest(tx, record, status).await?;
    wake(tx, config, next, None).await
}

/// Stores a run that no message began, at the end of its conversation. Returns false if its key is taken.
pub(super) async fn append(tx: &mut Tx, run: &Run, dedupe_key: Option<&str>) -> Result<bool> {
    let queue = tx.queue_of(&run.origin.conversation).await?;
    tx.insert_run(run, &queue, dedupe_key).await
}

/// Puts a text into a conversation, as a run that has ended. Returns false if one with this key is there already.
pub(super) async fn say(
    tx: &mut Tx,
    origin: &Origin,
    input: Input,
    text: String,
    dedupe_key: Option<&str>,
) -> Result<bool> {
    let run = Run::new(origin.clone(), input, Object::new(), tx.now());
    if !append(tx, &run, dedupe_key).await? {
        return Ok(false);
    }
    if let Some(user) = &origin.reply_to {
        tx.send(user, Content::Plain(text.clone())).await?;
    }
    let record = RunRecord { run: Run { output: Some(text), ..run }, calls: Vec::new() };
    rest(tx, record, RunStatus::Completed).await.map(|_| true)
}

/// Lets go of a run that waits or has ended, and tells whoever is watching. Returns the run that is next in line.
pub(super) async fn rest(tx: &mut Tx, mut record: RunRecord, status: RunStatus) -> Result<Option<RunId>> {
    approval::fill_in_results(&mut record.run.steps, &record.calls);
    record.run.status = status;
    if status != RunStatus::Waiting {
        record.run.ended_at = Some(tx.now());
        record.run.recalled = None;
    }
    let next = tx.save_run(&record.run).await?;
    let record = Arc::new(record);
    let approvals = record.calls.iter().filter_map(|call| Some(Topic::Approval(call.approval.as_ref()?.id)));
    for topic in approvals.chain([Topic::Conversation(record.run.origin.conversation.clone())]) {
        tx.announce(topic, Update::AtRest(record.clone()));
    }
    Ok(next)
}
