//! Asking again for a request that timed out. It goes through the gate from the start, as a new approval.

use super::runs::{append, wake};
use super::{Gate, Refused, consequences, customers};
use crate::approval::{self, Refusal};
use crate::domain::{ApprovalId, Call, EventKind, Input, Run, SkipReason};
use crate::store::Tx;
use anyhow::{Context, Result};

impl Gate {
    /// For its requester and its reviewers. Returns the old call.
    pub async fn raise_again(&self, id: ApprovalId, by: String, via: &'static str) -> Result<Result<Call, Refused>> {
        self.act_on(id, by, async move |tx, config, call, by| {
            if let Err(refusal) = approval::may_raise_again(call, by, via, config, tx.now()) {
                return Ok(Err(refusal));
            }
            if customers::has_changed(tx, config, &call.origin.requester).await? {
                return Ok(Err(Refusal::Relinked));
            }
            let earlier = tx.run(call.run_id).await?.context("the call's run has gone")?;
            if earlier.input == Input::Erased {
                return Ok(Err(Refusal::Erased));
            }
            mark(tx, call, true).await?;
            tx.audit(call.id, EventKind::RaisedAgain, Some(approval::voter_name(call, by)), format!("via {via}"));

            let mut routed = earlier.steps.iter().filter(|step| step.output.is_some()).flat_map(|step| &step.tool_uses);
            let is_routed = routed.any(|used| used.call == Some(call.id));
            let was_hidden = matches!(earlier.input, Input::RaiseAgain(_)) && earlier.history.is_none();
            let mut run = Run::new(call.origin.clone(), Input::RaiseAgain(call.id), earlier.given, tx.now());
            // A route's arguments may hold what is masked from the model.
            run.history.take_if(|_| is_routed || was_hidden);
            append(tx, &run, None).await?;
            wake(tx, config, Some(run.id), None).await.map(Ok)
        })
        .await
    }
}

/// Lets a request be raised once more if its `new` call met an obstacle that will pass.
pub(super) async fn undo_if_hindered(tx: &mut Tx, mut timed_out: Call, new: &Call) -> Result<()> {
    use SkipReason::{ConversationFull, LookupFailed, Paused, TooManyPending};
    match new.skipped {
        Some(LookupFailed | Paused | TooManyPending | ConversationFull) => mark(tx, &mut timed_out, false).await,
        _ => Ok(()),
    }
}

async fn mark(tx: &mut Tx, call: &mut Call, was_raised_again: bool) -> Result<()> {
    call.was_raised_again = was_raised_again;
    tx.update_aftermath(call).await?;
    consequences::refresh(tx, call).await
}
