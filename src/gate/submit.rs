//! Recording the calls of one step: each is started, parked or turned back, in one transaction.

use super::runs::advance;
use super::{Gate, Proposal, consequences, require_current_config};
use crate::approval::{self, Route, Start};
use crate::config::{Config, Limits};
use crate::domain::{Approval, Call, CallId, CallState, SkipReason};
use crate::store::{Claim, Tx};
use anyhow::{Context, Result};

const ALREADY_PENDING: &str = "PENDING: this very call is already waiting for a reviewer, and the user will be told \
                               the outcome. It was not made a second time.";

impl Gate {
    /// `proposals` match the tool uses of the run's last step. Returns the claim, unless the run now waits.
    pub async fn submit(&self, claim: Claim, proposals: Vec<Result<Proposal, String>>) -> Result<Option<Claim>> {
        let (config, run, calls) = (self.config.clone(), claim.run, claim.calls);
        let submit = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            require_current_config(tx).await?;
            let mut claim = Claim { run, calls, permits: Vec::new() };
            for (index, proposal) in proposals.into_iter().enumerate() {
                let admitted = match proposal {
                    Ok(proposal) => admit(tx, &config, &mut claim, proposal).await?,
                    Err(fault) => Err(format!("INVALID, so nothing ran: {fault}")),
                };
                let step = claim.run.steps.last_mut().context("calls without a step")?;
                match admitted {
                    Ok(call) => step.tool_uses[index].call = Some(call),
                    Err(result) => step.tool_uses[index].result = Some(result),
                }
            }
            tx.announce_change(&claim.run.origin.conversation);
            advance(tx, &config, claim).await
        };
        self.store.write(submit).await
    }
}

/// Records one call, or gives what the model is told instead.
async fn admit(tx: &mut Tx, config: &Config, claim: &mut Claim, proposal: Proposal) -> Result<Result<CallId, String>> {
    let now = tx.now();
    let mut call = Call::new(&claim.run, proposal.frozen, now);
    // The model was told not to repeat these. If it does, it hears the same again.
    let is_closed = |earlier: &&Call| {
        earlier.digest == call.digest && matches!(earlier.state, CallState::Skipped | CallState::Unknown)
    };
    if let Some(result) = claim.calls.iter().find(is_closed).and_then(approval::result_for_model) {
        return Ok(Err(result));
    }

    let mut recipients = Vec::new();
    match proposal.route {
        Route::Allow => {}
        Route::Deny => approval::skip(&mut call, SkipReason::Denied, now),
        Route::Review(name) if !config.can_be_decided(&name, &call.origin.requester) => {
            approval::skip(&mut call, SkipReason::NoReviewer, now);
        }
        Route::Review(_) if has_too_many_pending(tx, config, &call).await? => {
            approval::skip(&mut call, SkipReason::TooManyPending, now);
        }
        Route::Review(name) => {
            recipients = config.recipients_for(&name, &call.origin.requester);
            let expires_at = now + config.reviews[&name].timeout;
            call.approval = Some(Approval::pending(name, proposal.message, !recipients.is_empty(), expires_at));
        }
    }
    let started = approval::start(&mut call, config, now);
    if !tx.insert_call(&call).await? {
        return Ok(Err(ALREADY_PENDING.into()));
    }
    consequences::of_call(tx, config, &call).await?;
    for recipient in &recipients {
        tx.send_card(recipient, call.id).await?;
    }
    if let Start::Started(permit) = started {
        claim.permits.push(*permit);
    }
    let id = call.id;
    claim.calls.push(call);
    Ok(Ok(id))
}

async fn has_too_many_pending(tx: &mut Tx, config: &Config, call: &Call) -> Result<bool> {
    let is_limited = config.agents[&call.origin.agent].limits == Limits::Default;
    Ok(is_limited && tx.others_pending(call).await? >= Limits::PENDING_APPROVALS)
}
