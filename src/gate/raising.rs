//! Asking again for a request that timed out. It goes through the gate from the start, as a new approval.

use super::runs::wake;
use super::{Gate, Refused, consequences};
use crate::approval;
use crate::domain::{ApprovalId, Call, EventKind, Input, Run};
use anyhow::{Context, Result};

impl Gate {
    /// For its requester and its reviewers. Returns the old call.
    pub async fn raise_again(&self, id: ApprovalId, by: String, via: &'static str) -> Result<Result<Call, Refused>> {
        self.act_on(id, by, async move |tx, config, call, by| {
            if let Err(refusal) = approval::may_raise_again(call, by, via, config, tx.now()) {
                return Ok(Err(refusal));
            }
            call.was_raised_again = true;
            tx.update_aftermath(call).await?;
            tx.audit(call.id, EventKind::RaisedAgain, Some(approval::voter_name(call, by)), format!("via {via}"));
            consequences::refresh(tx, call).await?;

            let context = tx.run(call.run_id).await?.context("the call's run has gone")?.context;
            let run = Run::new(call.origin.clone(), Input::RaiseAgain(call.id), context, tx.now());
            let queue = tx.queue_of(&call.origin.conversation).await?;
            tx.insert_run(&run, &queue, None).await?;
            wake(tx, config, Some(run.id), None).await.map(Ok)
        })
        .await
    }
}
