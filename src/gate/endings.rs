//! Approvals that end without a vote: by their deadline, a changed config or `/reset`.

use super::runs::{finish, rest, wake};
use super::votes::find;
use super::{Gate, RunEnd, consequences};
use crate::approval;
use crate::domain::{ApprovalId, Run, RunRecord, RunStatus, SkipReason};
use crate::store::Tx;
use anyhow::Result;

impl Gate {
    /// Ends an approval if it is still pending, and overdue or outdated.
    pub async fn lapse(&self, id: ApprovalId) -> Result<()> {
        let config = self.config.clone();
        let lapse = async move |tx: &mut Tx| {
            tx.lock_approval(id).await?;
            let mut calls = tx.calls_beside(id).await?;
            let Some(call) = find(&mut calls, id) else { return Ok(()) };
            if tx.has_current_config().await? && approval::lapse(call, &config, tx.now()) {
                consequences::save_approval(tx, &config, call, None).await?;
                wake(tx, &config, Some(call.run_id), Some(calls)).await?;
            }
            Ok(())
        };
        self.store.write(lapse).await
    }

    /// Carries out a claimed `/reset`: withdraws what is pending and closes the history.
    pub async fn reset(&self, reset: Run) -> Result<()> {
        let config = self.config.clone();
        let reset = async move |tx: &mut Tx| {
            tx.lock(&reset.origin.conversation).await?;
            let mut said = Vec::new();
            for run in tx.forget_runs_before(&reset).await? {
                let mut calls = tx.calls_of_run(run.id).await?;
                for call in &mut calls {
                    if approval::cancel(call, SkipReason::Withdrawn, tx.now()) {
                        consequences::save_approval(tx, &config, call, None).await?;
                        // A chat that is drawn from the record will no longer show this call.
                        said.extend(
                            approval::notice_for_user(call, &config.wording).filter(|_| call.origin.reply_to.is_none()),
                        );
                    }
                }
                // A run that is back in the queue has a decided call to act on, and goes on to do that.
                if run.status == RunStatus::Waiting {
                    rest(tx, RunRecord { run, calls }, RunStatus::Cancelled).await?;
                }
            }
            said.push(config.wording.phrase("reset", &[]));
            let done = RunEnd::Said(said.join("\n"));
            finish(tx, &config, RunRecord { run: reset, calls: Vec::new() }, done).await
        };
        self.store.write(reset).await
    }
}
