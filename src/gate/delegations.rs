//! An agent as a tool. The sub-agent gets a run of its own in the same conversation, and its caller waits for that
//! as it would for a review: as rows only. The call stays `running` until the run ends.

use super::{alerts, consequences};
use crate::approval::{self, Permit};
use crate::config::Config;
use crate::domain::{Input, Outcome, Run, RunRecord, RunStatus, Task};
use crate::store::Tx;
use anyhow::{Context, Result};

pub(super) async fn begin(tx: &mut Tx, config: &Config, permit: Permit, caller: &Run) -> Result<()> {
    let call = permit.call();
    let origin = call.origin.delegated_to(call.frozen.agent.as_ref().context("the call names no agent")?);
    let untrusted = approval::untrusted_source(caller, config);
    let task = Task { text: call.frozen.text(), call: call.id, root: caller.root(), untrusted };
    let mut run = Run::new(origin, Input::Task(task), caller.given.clone(), tx.now());
    run.batch.clone_from(&caller.batch);
    // A reset that has overtaken the caller has overtaken this too.
    run.history.take_if(|_| caller.history.is_none());
    tx.insert_helper(&run, call).await
}

/// What a sub-agent's caller is told.
pub(super) fn outcome_of(RunRecord { run, calls, .. }: &RunRecord, config: &Config) -> Outcome {
    let answer = run.structured_output().map(ToString::to_string).or(run.output.clone());
    let why = match (run.status, answer) {
        (RunStatus::Completed, Some(answer)) if approval::untrusted_source(run, config).is_some() => {
            return Outcome::Untrusted(answer);
        }
        (RunStatus::Completed, Some(answer)) => return Outcome::Succeeded(answer),
        _ if is_withdrawn(run) => "the user withdrew the request.",
        (RunStatus::Cancelled, _) => "the agent is paused.",
        _ => "the agent gave no answer.",
    };
    // It may have got part of the way.
    let done = calls.iter().filter_map(|call| approval::notice_for_user(call, config));
    Outcome::Failed(Vec::from_iter([why.to_owned()].into_iter().chain(done)).join(" "))
}

/// Ends the call of a sub-agent's run, and puts the caller back in line. After a withdrawal it has nothing to add.
pub(super) async fn end(tx: &mut Tx, config: &Config, run: &Run, outcome: Outcome) -> Result<()> {
    let id = run.task().context("the run has no caller")?.call;
    let mut call = tx.call(id).await?.context("the call has gone")?;
    approval::conclude(&mut call, outcome, tx.now());
    consequences::save_call(tx, config, &call, call.attempts).await?;
    if is_withdrawn(run) {
        return Ok(());
    }
    alerts::of_call(tx, config, &call).await?;
    tx.queue_run(call.run_id).await
}

fn is_withdrawn(run: &Run) -> bool {
    run.status == RunStatus::Cancelled && run.output.is_none()
}
