//! Recording the calls of one step: each is started, parked or turned back, in one transaction.

use super::runs::{advance, claim_of, give_back, start_ready};
use super::workbench::Proposed;
use super::{Gate, Proposal, consequences, customers, delegations, raising, withdrawals};
use crate::approval::{self, Circumstances};
use crate::config::Config;
use crate::domain::{Approval, Call, CallId, CallState, Effect, Input, Origin, Photo, Run, SkipReason, ToolUse};
use crate::store::{Claim, Tx};
use anyhow::{Context, Result};

const ALREADY_PENDING: &str = "PENDING: this very call is already waiting for a reviewer, and the user will be told \
                               the outcome. It was not made a second time.";

const TWICE_IN_A_STEP: &str = "You made this very call twice in one step. It was made once: see the other result.";

enum Admitted {
    Recorded(CallId),
    /// The model hears what it heard of this earlier call.
    Repeats(Box<Call>),
    Told(String),
}

impl Gate {
    /// `proposals` match the next tool uses of the run's last step. Returns the claim, unless the run now waits.
    pub async fn submit(&self, claim: Claim, proposals: Vec<Result<Proposal, String>>) -> Result<Option<Claim>> {
        let (config, run, calls) = (self.config.clone(), claim.run, claim.calls);
        let submit = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            tx.lock_counts(counts_used(&proposals, &run.origin, &config)).await?;
            if !tx.has_current_config().await? {
                return give_back(tx, run).await;
            }
            let mut claim = claim_of(tx, &config, run, calls).await?;
            // Staff took over while the model was writing. A call that is raised again is not the model's.
            if claim.is_handed_over && raised_again(&claim.run).is_none() {
                claim.run.steps.pop_if(|step| !step.tool_uses.iter().any(ToolUse::is_submitted));
                return advance(tx, &config, claim).await;
            }
            let others = delegations::calls_of_others(tx, &claim.run, &claim.calls).await?;
            // A workflow submits the calls of a loop one by one.
            let first = claim
                .run
                .steps
                .last()
                .map_or(0, |step| step.tool_uses.iter().take_while(|used| used.is_submitted()).count());
            for (index, proposal) in (first..).zip(proposals) {
                let admitted = match proposal {
                    Ok(Proposal::Call(proposed)) => admit(tx, &config, &mut claim, &others, *proposed).await?,
                    Ok(Proposal::Withdrawal(call)) => {
                        Admitted::Told(withdrawals::for_model(tx, &config, &claim.run, call).await?)
                    }
                    Err(fault) => Admitted::Told(format!("INVALID, so nothing ran: {fault}")),
                };
                let step = claim.run.steps.last_mut().context("calls without a step")?;
                match admitted {
                    Admitted::Recorded(call) => step.tool_uses[index].call = Some(call),
                    Admitted::Repeats(earlier) => {
                        approval::fill_in_result(&mut step.tool_uses[index], &earlier);
                        // What becomes of it is told where it was first made.
                        step.tool_uses[index].unsettled = false;
                    }
                    Admitted::Told(result) => step.tool_uses[index].result = Some(result),
                }
            }
            start_ready(tx, &config, &mut claim).await?;
            tx.announce_change(&claim.run.origin.conversation);
            advance(tx, &config, claim).await
        };
        self.store.write(submit).await
    }
}

/// The call that the run's last step raises again.
fn raised_again(run: &Run) -> Option<CallId> {
    match (&run.input, run.steps.len()) {
        (&Input::RaiseAgain(timed_out), 1) => Some(timed_out),
        _ => None,
    }
}

/// The counts that other conversations add to as well: allowances, actions, and the user's pending approvals.
fn counts_used(proposals: &[Result<Proposal, String>], origin: &Origin, config: &Config) -> Vec<String> {
    let is_limited = config.agents_on(origin).any(|agent| agent.limits.is_some());
    let mut counts = Vec::new();
    for proposal in proposals {
        let Ok(Proposal::Call(proposed)) = proposal else { continue };
        counts.extend(proposed.routing.draws.iter().flatten().map(|draw| draw.account.clone()));
        counts.extend(proposed.frozen.action.clone());
        if is_limited && !proposed.routing.is_free(proposed.frozen.effect) {
            counts.push(format!("pending for {}", origin.requester.account()));
        }
    }
    counts
}

/// Records one call, or gives what the model is told instead. `others` are the calls that other agents have made
/// for the same message.
async fn admit(
    tx: &mut Tx,
    config: &Config,
    claim: &mut Claim,
    others: &[Call],
    proposed: Proposed,
) -> Result<Admitted> {
    let mut call = Call { facts: proposed.facts.clone(), ..Call::new(&claim.run, proposed.frozen.clone(), tx.now()) };
    // The model was told not to repeat these. If it does, it hears the same again.
    let has_written = |workflow: &Call| {
        let is_its_step = |step: &&Call| step.origin.callers.iter().any(|caller| caller.tool == workflow.frozen.tool);
        others.iter().filter(is_its_step).any(|step| step.frozen.effect == Effect::Write && step.attempts > 0)
    };
    let is_closed = |earlier: &&Call| match earlier.state {
        CallState::Skipped | CallState::Unknown => earlier.is_same_as(&call),
        CallState::Failed => earlier.is_same_as(&call) && earlier.frozen.is_workflow && has_written(earlier),
        _ => false,
    };
    if let Some(earlier) = others.iter().chain(&claim.calls).find(is_closed) {
        return Ok(Admitted::Repeats(earlier.clone().into()));
    }

    if claim.calls.iter().any(|earlier| earlier.is_allowed() && earlier.is_same_as(&call)) {
        return Ok(Admitted::Told(TWICE_IN_A_STEP.into()));
    }
    let timed_out = match raised_again(&claim.run) {
        Some(id) => tx.call(id).await?,
        None => None,
    };
    let mut circumstances = match proposed.routing.is_free(call.frozen.effect) {
        true => Circumstances { pauses: tx.pauses().await?, ..Circumstances::default() },
        false => circumstances_of(tx, config, claim, others, &call, &proposed).await?,
    };
    circumstances.is_relinked = customers::has_changed(tx, config, &call.origin.requester).await?;
    timed_out.iter().for_each(|timed_out| circumstances.inherit(timed_out));
    let is_parked_here = |other: &Call| {
        other.state == CallState::Waiting
            && other.origin.conversation == call.origin.conversation
            && other.is_same_as(&call)
    };
    if circumstances.same_action.iter().any(is_parked_here) {
        return Ok(Admitted::Told(ALREADY_PENDING.into()));
    }
    approval::admit(&mut call, &proposed.routing, &circumstances, config);
    if let Some(timed_out) = timed_out {
        raising::undo_if_hindered(tx, timed_out, &call).await?;
    }
    // If the call that it would join has just ended, nobody would pass the outcome on.
    if let Some(first) = call.leader
        && !tx.hold_open(first).await?
    {
        (call.leader, call.skipped) = (None, Some(SkipReason::Duplicate));
    }
    let recipients = approval::recipients(&call, config, call.created_at);
    if let Some(approval) = &mut call.approval {
        (approval.message, approval.has_cards) = (proposed.message_of(&approval.reviews), !recipients.is_empty());
    }
    if !tx.insert_call(&call, approval::due_at(&call, config)).await? {
        return Ok(Admitted::Told(ALREADY_PENDING.into()));
    }
    consequences::of_new_call(tx, config, &call, &proposed.routing, &recipients).await?;
    for draw in proposed.routing.draws.iter().flatten().filter(|_| call.is_allowed()) {
        tx.insert_draw(draw, &call).await?;
    }
    Ok(Admitted::Recorded(claim.calls.push_mut(call).id))
}

async fn circumstances_of(
    tx: &mut Tx,
    config: &Config,
    claim: &Claim,
    others: &[Call],
    call: &Call,
    proposed: &Proposed,
) -> Result<Circumstances> {
    let (cooldown, now) = (config.agents_on(&call.origin).map(|agent| agent.cooldown).max(), call.created_at);
    let untrusted = approval::untrusted_source(&claim.run, config);
    let mut circumstances = Circumstances { pauses: tx.pauses().await?, untrusted, ..Circumstances::default() };
    if call.frozen.answer().is_none() {
        // Within its own run, a refusal holds whoever gave it and however short the cooldown is.
        let was_refused =
            |earlier: &&Call| matches!(earlier.skipped, Some(SkipReason::Rejected | SkipReason::TimedOut));
        let in_this_run = || others.iter().chain(&claim.calls).rfind(was_refused).cloned();
        circumstances.refused = tx.refused_since(call, now - cooldown.unwrap_or_default()).await?.or_else(in_this_run);
    }
    if let Some(action) = &call.frozen.action {
        circumstances.same_action = tx.calls_for_action(action).await?;
    }
    let in_view =
        || claim.run.recalled.iter().flat_map(|recalled| &recalled.exchanges).any(|past| !past.images.is_empty());
    if call.origin.reply_to.is_some() || claim.run.task().is_some() || !claim.run.files.is_empty() || in_view() {
        circumstances.photos =
            tx.photos_since(&call.origin.conversation, now - Photo::COUNTS_FOR, Approval::MOST_PHOTOS as i64).await?;
    }
    for draw in proposed.routing.draws.iter().flatten() {
        let allowance = &config.allowances[&draw.allowance];
        circumstances.overdrawn.extend(draw.overdraws(allowance, tx.spent(draw, now - allowance.within).await?));
    }
    if config.agents_on(&call.origin).any(|agent| agent.limits.is_some()) {
        (circumstances.pending_for_user, circumstances.pending_in_conversation) = tx.others_pending(call).await?;
    }
    Ok(circumstances)
}
