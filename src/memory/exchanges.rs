//! A run as the model remembers it.

use crate::approval;
use crate::domain::text::shortened;
use crate::domain::{Exchange, Input, Reasoning, Run, RunStatus, Step};
use crate::store::Store;
use anyhow::Result;

const STILL_PENDING: &str = "PENDING: this call is waiting for a reviewer and has not run. Do not make it again.";
const STILL_WAITING: &str = "I am waiting for a reviewer to decide.";
const STAFF_WROTE: &str = "[A member of staff, and not you, wrote the next message.]";
const WITH_STAFF: &str = "[Staff had the conversation, so I said nothing.]";
const NOTHING_TO_ADD: &str = "[The user has been told the outcome.]";
const WITHDRAWN: &str = "The request has been withdrawn.";
/// In characters.
const LONGEST_UNANSWERED: usize = 8000;

/// `None` for a run that has no place in a history.
pub fn exchange_of(run: Run) -> Option<Exchange> {
    let mut exchange = match (&run.input, run.input.text()) {
        (Input::Staff, _) => Exchange::new(STAFF_WROTE, Vec::new()),
        // The message may be what the model failed on, and must not fail the next ones too.
        (_, Some(text)) if run.status == RunStatus::Failed => Exchange {
            untrusted: run.untrusted_input(),
            ..Exchange::new(shortened(text, LONGEST_UNANSWERED), run.steps)
        },
        (_, Some(_)) => run.exchange(),
        (_, None) => return None,
    };
    let steps = &mut exchange.steps;
    steps.retain(|step| !step.was_sent_back());
    drop_signatures(steps);
    for step in steps.iter_mut() {
        step.remark = None;
        // The calls of routes are not the model's, and may hold what is masked from it.
        if step.output.take().is_some() {
            step.tool_uses.clear();
        }
    }
    // Some providers insist that the assistant speaks before the user does again.
    if steps.last().is_none_or(|step| !step.tool_uses.is_empty()) {
        // A held answer is remembered as what became of it, and never as its draft.
        let held = steps.pop_if(|step| step.is_held).and_then(|mut step| step.tool_uses.pop()?.result);
        let silence = match (run.status, &run.input) {
            (RunStatus::Cancelled, _) => WITHDRAWN,
            (RunStatus::Completed, Input::RaiseAgain(_)) => NOTHING_TO_ADD,
            (RunStatus::Completed, _) => WITH_STAFF,
            _ => STILL_WAITING,
        };
        steps.push(Step::saying(run.output.or(held).unwrap_or(silence.into())));
    }
    Some(exchange)
}

/// A call may have ended, or been resolved, since its exchange was stored. Returns whether any is still pending.
pub(super) async fn bring_up_to_date(store: &Store, exchanges: &mut [Exchange]) -> Result<bool> {
    let (mut has_pending, steps) = (false, exchanges.iter_mut().flat_map(|exchange| &mut exchange.steps));
    for tool_use in steps.flat_map(|step| &mut step.tool_uses) {
        let Some(id) = tool_use.call.filter(|_| tool_use.result.is_none() || tool_use.unsettled) else { continue };
        if let Some(call) = store.read().await?.call(id).await? {
            approval::fill_in_result(tool_use, &call);
        }
        has_pending |= tool_use.result.is_none();
        tool_use.result.get_or_insert_with(|| format!("{STILL_PENDING} Its id is {id}."));
    }
    Ok(has_pending)
}

/// Signed reasoning is only valid after the exact history that it was written under.
pub fn drop_signatures(steps: &mut [Step]) {
    for step in steps.iter_mut().filter(|step| !matches!(step.reasoning[..], [Reasoning::Text(_)])) {
        step.reasoning.clear();
    }
}
