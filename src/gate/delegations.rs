//! An agent or a workflow as a tool. It gets a run of its own in the same conversation, and its caller waits for that
//! as it would for a review: as rows only. The call stays `running` until the run ends.

use super::{alerts, consequences};
use crate::approval::{self, Permit};
use crate::config::Config;
use crate::domain::{Call, Input, Outcome, Run, RunRecord, RunStatus, Task};
use crate::store::{Db, Tx};
use crate::template::{Shape, Values};
use anyhow::{Context, Result};

pub(super) async fn begin(tx: &mut Tx, config: &Config, permit: Permit, caller: &Run) -> Result<()> {
    let call = permit.call();
    let (origin, frozen) = (call.origin.delegated_by(&call.frozen), &call.frozen);
    let text = match config.tool_of(&call.origin.agent, &frozen.tool).and_then(|tool| tool.kind.workflow()) {
        Some(workflow) => Shape::Object(workflow.inputs.clone())
            .value(Values::masked(&frozen.parameters, &frozen.computed))
            .to_string(),
        None => frozen.text(),
    };
    // A run that raises a request again has read nothing itself.
    let untrusted = approval::untrusted_source(caller, config).or_else(|| call.approval.as_ref()?.untrusted_source());
    let task = Task { text, call: call.id, root: caller.root(), untrusted };
    let mut run = Run::new(origin, Input::Task(task), caller.given.clone(), tx.now());
    run.batch.clone_from(&caller.batch);
    // A reset that has overtaken the caller has overtaken this too.
    run.history.take_if(|_| caller.history.is_none() || frozen.is_workflow);
    tx.insert_helper(&run, call).await
}

/// Those of the other runs that are working on the same message. Asking another agent must be no way round what one
/// of them was told.
pub(super) async fn calls_of_others(db: &mut Db, run: &Run, own: &[Call]) -> Result<Vec<Call>> {
    if run.task().is_none() && !own.iter().any(Call::is_delegated) {
        return Ok(Vec::new());
    }
    let root = db.run_record(run.root()).await?.context("the first run has gone")?;
    Ok(root.all_calls().into_iter().filter(|call| call.run_id != run.id).cloned().collect())
}

/// What the caller is told.
pub(super) fn outcome_of(RunRecord { run, calls, .. }: &RunRecord, config: &Config) -> Outcome {
    let notices = || calls.iter().filter_map(|call| approval::notice_for_user(call, config));
    // A structured output was written before its routes were followed, and says nothing of how they ended.
    let structured =
        run.structured_output().map(|output| Vec::from_iter([output.to_string()].into_iter().chain(notices())));
    let answer = structured.map(|lines| lines.join("\n")).or(run.output.clone());
    let why = match (run.status, answer) {
        (RunStatus::Completed, Some(answer)) if approval::untrusted_source(run, config).is_some() => {
            return Outcome::Untrusted(answer);
        }
        (RunStatus::Completed, Some(answer)) => return Outcome::Succeeded(answer),
        _ if is_withdrawn(run) => "the user withdrew the request.",
        (RunStatus::Cancelled, _) => "the agent is paused.",
        _ if run.origin.workflow().is_some() => run.error.as_deref().unwrap_or("the workflow was stopped."),
        _ => "the agent gave no answer.",
    };
    // It may have got part of the way.
    Outcome::Failed(Vec::from_iter([why.to_owned()].into_iter().chain(notices())).join(" "))
}

/// Ends the call of a sub-agent's run, and puts the caller back in line. After a withdrawal it has nothing to add.
pub(super) async fn end(tx: &mut Tx, config: &Config, run: &Run, outcome: Outcome) -> Result<()> {
    let id = run.task().context("the run has no caller")?.call;
    let mut call = tx.call(id).await?.context("the call has gone")?;
    // Even the reason for which a workflow stopped may quote what it has read.
    call.is_untrusted |= call.frozen.is_workflow && approval::untrusted_source(run, config).is_some();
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
