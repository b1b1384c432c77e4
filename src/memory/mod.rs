//! Conversation history. It is the runs themselves, so there is no second copy to keep in step.

use crate::approval;
use crate::domain::{Exchange, Input, Origin, Reasoning, Recalled, Run, RunStatus, Step};
use crate::store::Store;
use anyhow::Result;

const MOST_NOTES: i64 = 50;
const STILL_PENDING: &str = "PENDING: this call is waiting for a reviewer and has not run. Do not make it again.";
const STILL_WAITING: &str = "I am waiting for a reviewer to decide.";
const STAFF_WROTE: &str = "[A member of staff, and not you, wrote the next message.]";
const WITH_STAFF: &str = "[Staff had the conversation, so I said nothing.]";
const WITHDRAWN: &str = "The request has been withdrawn.";

/// The last `window` exchanges before `run`, and then those that are waiting for a review.
pub async fn recall(store: &Store, run: &Run, window: u32) -> Result<Recalled> {
    let mut db = store.read().await?;
    let mut runs = db.recent_runs(&run.origin.conversation, window, true).await?;
    let (mut has_pending, steps) = (false, runs.iter_mut().flat_map(|run| &mut run.steps));
    for tool_use in steps.filter(|step| !step.is_held).flat_map(|step| &mut step.tool_uses) {
        // A call may have ended, or been resolved, since its run was last stored.
        let Some(id) = tool_use.call.filter(|_| tool_use.result.is_none() || tool_use.unsettled) else { continue };
        if let Some(call) = db.call(id).await? {
            approval::fill_in_result(tool_use, &call);
        }
        has_pending |= tool_use.result.is_none();
        tool_use.result.get_or_insert_with(|| format!("{STILL_PENDING} Its id is {id}."));
    }
    let exchanges = runs.into_iter().filter_map(exchange_of).collect();
    Ok(Recalled { exchanges, has_pending, ..Recalled::default() })
}

/// What the agent has saved about the user, oldest first.
pub async fn notes(store: &Store, origin: &Origin) -> Result<Vec<String>> {
    store.read().await?.notes(origin, MOST_NOTES).await
}

/// Some providers insist that the assistant speaks before the user does again.
fn exchange_of(run: Run) -> Option<Exchange> {
    let is_next_in_line = run.ended_at.is_none() && run.steps.is_empty();
    let user =
        if run.input == Input::Staff { STAFF_WROTE } else { run.input.text().filter(|_| !is_next_in_line)? }.to_owned();
    let mut steps = run.steps;
    drop_signatures(&mut steps);
    if steps.last().is_none_or(|step| !step.tool_uses.is_empty()) {
        // A held answer is remembered as what became of it, and never as its draft.
        let held = steps.pop_if(|step| step.is_held).and_then(|mut step| step.tool_uses.pop()?.result);
        let silence = match run.status {
            RunStatus::Cancelled => WITHDRAWN,
            RunStatus::Completed => WITH_STAFF,
            _ => STILL_WAITING,
        };
        steps.push(Step::saying(run.output.or(held).unwrap_or(silence.into())));
    }
    Some(Exchange { user, steps })
}

/// Signed reasoning is only valid after the exact history that it was written under.
pub fn drop_signatures(steps: &mut [Step]) {
    for step in steps.iter_mut().filter(|step| !matches!(step.reasoning[..], [Reasoning::Text(_)])) {
        step.reasoning.clear();
    }
}
