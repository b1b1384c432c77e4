//! The ways in which a user takes back what is pending: a button, `/cancel`, `/reset`, or telling the agent.

use super::endings::{finish, rest};
use super::{Gate, Refused, RunEnd, consequences, handoffs};
use crate::approval::{self, Refusal};
use crate::config::Config;
use crate::domain::{ApprovalId, Call, CallId, EventKind, Input, Origin, REQUESTER, Run, RunId, RunRecord, RunStatus};
use crate::memory;
use crate::store::Tx;
use anyhow::{Context, Result};

impl Gate {
    /// `is_theirs` says whether whoever asks is behind a request. To anyone else, it does not exist.
    pub async fn withdraw(
        &self,
        id: ApprovalId,
        is_theirs: impl Fn(&Origin) -> bool + Clone + Send + 'static,
    ) -> Result<Result<Call, Refused>> {
        let config = self.config.clone();
        let withdraw = async move |tx: &mut Tx| {
            tx.lock_approval(id).await?;
            let Some(call) = tx.approval(id).await?.filter(|call| is_theirs(&call.origin)) else {
                return Ok(Err(Refused::plainly(Refusal::NotFound, &config)));
            };
            let withdrawn =
                withdraw_from(tx, &config, call.run_id, REQUESTER, &|other| other.id == call.id).await?.pop();
            Ok(withdrawn.ok_or_else(|| Refused::new(Refusal::Ended, &call, REQUESTER, &config, tx.now())))
        };
        self.store.write_first(withdraw).await
    }

    /// Carries out a claimed `/cancel`.
    pub async fn cancel(&self, cancel: Run) -> Result<()> {
        let config = self.config.clone();
        let cancel = async move |tx: &mut Tx| {
            tx.lock(&cancel.origin.conversation).await?;
            let mut phrase = "nothing_to_cancel";
            for run in tx.runs_with_waiting_calls(&cancel.origin.conversation).await? {
                if !withdraw_from(tx, &config, run, REQUESTER, &|call| is_of_same_user(call, &cancel)).await?.is_empty()
                {
                    phrase = "cancelled";
                }
            }
            let done = RunEnd::Said(config.wording_for(&cancel.origin.requester).phrase(phrase, &[]));
            finish(tx, &config, RunRecord::new(cancel, Vec::new()), done).await
        };
        self.store.write(cancel).await
    }

    /// Carries out a claimed `/reset`: withdraws what is pending and closes the history.
    pub async fn reset(&self, reset: Run) -> Result<()> {
        let config = self.config.clone();
        let reset = async move |tx: &mut Tx| {
            tx.lock(&reset.origin.conversation).await?;
            let admin = if let Input::Reset { by } = &reset.input { by.as_deref() } else { None };
            if admin.is_some() {
                tx.audit("service", EventKind::ConversationReset, admin, reset.id.to_string());
            }
            let mut said = Vec::new();
            for run in tx.forget_runs_before(&reset).await? {
                let withdrawn = withdraw_from(tx, &config, run, admin.unwrap_or(REQUESTER), &|_| true).await?;
                // A chat that is drawn from the record will no longer show these calls.
                let unseen = withdrawn.iter().filter(|call| call.origin.reply_to.is_none());
                said.extend(unseen.filter_map(|call| approval::notice_for_user(call, &config)));
            }
            handoffs::cancel_in(tx, &config, &reset.origin.conversation).await?;
            memory::forget(tx, &config, &reset.origin).await?;
            tx.forget_photos(&reset.origin.conversation, reset.created_at).await?;
            said.push(config.wording_for(&reset.origin.requester).phrase("reset", &[]));
            let done = RunEnd::Said(said.join("\n"));
            finish(tx, &config, RunRecord::new(reset, Vec::new()), done).await
        };
        self.store.write(reset).await
    }
}

/// For the model of `run`, which is told the result.
pub(super) async fn for_model(tx: &mut Tx, config: &Config, run: &Run, id: CallId) -> Result<String> {
    let Some(call) = tx.call(id).await?.filter(|call| is_of_same_user(call, run)) else {
        return Ok("FAILED: this user has no such request in this conversation.".into());
    };
    Ok(match withdraw_from(tx, config, call.run_id, REQUESTER, &|other| other.id == id).await?.is_empty() {
        false => "It has been withdrawn, and will not run.".into(),
        true => "FAILED: it is too late, because the request is no longer pending.".into(),
    })
}

fn is_of_same_user(call: &Call, run: &Run) -> bool {
    call.origin.conversation == run.origin.conversation && call.origin.requester.id == run.origin.requester.id
}

/// Cancels the chosen calls of a run that are pending, and all that is pending under those that are delegated.
/// Returns what it has cancelled.
pub(super) async fn withdraw_from(
    tx: &mut Tx,
    config: &Config,
    run: RunId,
    by: &str,
    is_chosen: &dyn Fn(&Call) -> bool,
) -> Result<Vec<Call>> {
    let mut withdrawn = Vec::new();
    for mut call in tx.calls_of_run(run).await?.into_iter().filter(|call| call.state.is_open() && is_chosen(call)) {
        if let Some(helper) = if call.is_delegated() { tx.run_for(call.id).await? } else { None } {
            withdrawn.extend(Box::pin(withdraw_from(tx, config, helper.id, by, &|_| true)).await?);
        } else if approval::withdraw(&mut call, tx.now()) {
            consequences::save_approval(tx, config, &mut call, Some(by)).await?;
            withdrawn.push(call);
        }
    }
    end_if_idle(tx, config, run).await.map(|()| withdrawn)
}

/// A waiting run with nothing left to wait for ends without a word from the model, and so may its callers. One that is
/// in the queue has a decided call to act on, and goes on.
async fn end_if_idle(tx: &mut Tx, config: &Config, mut id: RunId) -> Result<()> {
    loop {
        let mut record = tx.run_record(id).await?.context("the run has gone")?;
        if record.run.status != RunStatus::Waiting || record.calls.iter().any(|call| call.state.is_open()) {
            return Ok(());
        }
        let call = record.run.task().map(|task| task.call);
        record.run.output = None;
        rest(tx, config, record, RunStatus::Cancelled).await?;
        let Some(call) = call else { return Ok(()) };
        id = tx.call(call).await?.context("the call has gone")?.run_id;
    }
}
