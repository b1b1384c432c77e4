//! Letting go of a run that has ended or must wait, and telling all who are concerned.

use super::runs::{append, is_paused, wake};
use super::{Gate, alerts, delegations, handoffs};
use crate::approval;
use crate::config::{Config, Trouble};
use crate::domain::{Call, Content, Given, Input, Origin, Run, RunId, RunRecord, RunStatus};
use crate::memory;
use crate::store::{Claim, Topic, Tx, Update};
use crate::telemetry::Milestone;
use anyhow::{Context, Result};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum RunEnd {
    /// The model's answer, in Markdown.
    Answered(String),
    /// The same, once a review has approved it or its routes have been followed.
    Released(String),
    Paused,
    /// Staff have the conversation.
    HandedOver,
    /// One of the service's own phrases.
    Said(String),
    /// The cause is for admins. The user gets an apology.
    Failed(String),
    /// A workflow cannot go on. The cause is for its caller.
    Stopped(String),
    OverBudget(Spent),
    /// The notice of its call has said all that there is to say.
    Silent,
}

/// A budget for the day that has run out.
#[derive(Clone, Debug)]
pub struct Spent {
    pub agent: String,
    /// If the budget is this user's, and not the agent's own.
    pub account: Option<String>,
    /// Such as `tokens_a_day = 1000`.
    pub setting: String,
}

impl Gate {
    /// What the run was told when it was claimed may have changed while the model was writing.
    pub async fn end_run(&self, claim: Claim, end: RunEnd) -> Result<()> {
        let (config, record) = (self.config.clone(), RunRecord::new(claim.run, claim.calls));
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
                    tx.save_run(&mut Run { status: RunStatus::Queued, ..record.run.clone() }).await?;
                    return wake(tx, &config, Some(record.run.id), None).await;
                }
            }
            finish(tx, &config, record, RunEnd::HandedOver).await
        };
        self.store.write(end_run).await
    }
}

pub(super) async fn finish(tx: &mut Tx, config: &Config, mut record: RunRecord, end: RunEnd) -> Result<()> {
    let wording = config.wording_for(&record.run.origin.requester);
    let (run, phrase) = (&mut record.run, |name| Some(wording.phrase(name, &[])));
    let (status, output, content): (_, _, fn(String) -> Content) = match end {
        RunEnd::Paused => (RunStatus::Cancelled, phrase("agent_paused"), Content::Plain),
        RunEnd::Answered(text) | RunEnd::Released(text) => (RunStatus::Completed, Some(text), Content::Markdown),
        RunEnd::Said(text) => (RunStatus::Completed, Some(text), Content::Plain),
        RunEnd::Silent | RunEnd::HandedOver => (RunStatus::Completed, None, Content::Plain),
        RunEnd::Failed(cause) => (RunStatus::Failed, Some(fail(tx, config, run, cause).await?), Content::Plain),
        RunEnd::Stopped(cause) => {
            run.error = Some(cause);
            (RunStatus::Failed, None, Content::Plain)
        }
        RunEnd::OverBudget(spent) => {
            run.error = Some(alerts::of_budget(tx, config, &run.origin, &spent).await?);
            let name = if spent.account.is_some() { "user_budget_spent" } else { "agent_budget_spent" };
            (RunStatus::Failed, phrase(name), Content::Plain)
        }
    };
    // A sub-agent answers its caller.
    if let Some((user, output)) = run.origin.reply_to.as_ref().zip(output.clone()).filter(|_| run.task().is_none()) {
        tx.send(user, content(output)).await?;
    }
    run.output = output;
    let next = rest(tx, config, record, status).await?;
    wake(tx, config, next, None).await
}

/// Returns what the user is told.
async fn fail(tx: &mut Tx, config: &Config, run: &mut Run, cause: String) -> Result<String> {
    alerts::of_failure(tx, config, &run.origin.agent, Some(&run.origin), run.error.insert(cause)).await?;
    let summary = config.wording.phrase("handoff_after_failure", &[]);
    let handed_over = match run.input.text().filter(|_| run.task().is_none()) {
        Some(_) => handoffs::on_trouble(tx, config, &run.origin, Trouble::Failed, &summary).await?,
        None => None,
    };
    Ok(Vec::from_iter(
        [config.wording_for(&run.origin.requester).phrase("apology", &[])].into_iter().chain(handed_over),
    )
    .join(" "))
}

/// Puts a text into a conversation, as a run that has ended. Returns false if one with this key is there already.
pub(super) async fn say(
    tx: &mut Tx,
    config: &Config,
    origin: &Origin,
    input: Input,
    text: String,
    dedupe_key: Option<&str>,
) -> Result<bool> {
    let run = Run::new(origin.at_first_agent(), input, Given::default(), tx.now());
    if !append(tx, &run, dedupe_key).await? {
        return Ok(false);
    }
    if let Some(user) = &origin.reply_to {
        tx.send(user, Content::Plain(text.clone())).await?;
    }
    let record = RunRecord::new(Run { output: Some(text), ..run }, Vec::new());
    rest(tx, config, record, RunStatus::Completed).await.map(|_| true)
}

/// Stores a run that waits or has ended. Returns the run that is next in line.
pub(super) async fn rest(
    tx: &mut Tx,
    config: &Config,
    mut record: RunRecord,
    status: RunStatus,
) -> Result<Option<RunId>> {
    approval::fill_in_results(&mut record.run.steps, &record.calls);
    let has_ended = status != RunStatus::Waiting;
    (record.run.status, record.run.ended_at) = (status, has_ended.then(|| tx.now()));
    let outcome = record.run.task().filter(|_| has_ended).map(|_| delegations::outcome_of(&record, config));
    record.run.recalled.take_if(|_| has_ended);
    let mut next = tx.save_run(&mut record.run).await?;
    let run = &record.run;
    if has_ended {
        tx.report(Milestone::of_run(run));
        memory::remember(tx, config, run).await?;
    }
    if let Some(outcome) = outcome {
        delegations::end(tx, config, run, outcome).await?;
        next = tx.next_in_line(&run.origin.conversation).await?;
    } else if has_ended && run.input.text().is_some() {
        for address in &run.origin.report_to {
            tx.send_unordered(address, Content::Report(run.id)).await?;
        }
    }
    if let Some(batch) = &run.batch {
        tx.release_from(batch).await?;
    }
    announce(tx, record).await.map(|()| next)
}

/// Those who are watching wait for the run that the user began, with all of its sub-agents.
async fn announce(tx: &mut Tx, mut record: RunRecord) -> Result<()> {
    if record.run.task().is_some() || record.calls.iter().any(Call::is_delegated) {
        record = tx.run_record(record.run.root()).await?.context("the first run has gone")?;
    }
    let record = Arc::new(record);
    let update = if record.status().is_at_rest() { Update::AtRest(record.clone()) } else { Update::Changed };
    let approvals = record.all_calls().into_iter().filter_map(|call| Some(Topic::Approval(call.approval.as_ref()?.id)));
    for topic in approvals.chain([Topic::Conversation(record.run.origin.conversation.clone())]) {
        tx.announce(topic, update.clone());
    }
    Ok(())
}
