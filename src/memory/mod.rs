//! Conversation history. It is the runs themselves, so there is no second copy to keep in step.

use crate::domain::{ConversationKey, Exchange, Reasoning, Run, Step};
use crate::store::Store;
use anyhow::Result;

const STILL_PENDING: &str = "PENDING: this call is waiting for a reviewer and has not run. Do not make it again.";
const STILL_WAITING: &str = "I am waiting for a reviewer to decide.";

/// The last `window` exchanges, and then those that are waiting for a review.
pub async fn recall(store: &Store, conversation: &ConversationKey, window: u32) -> Result<Vec<Exchange>> {
    let runs = store.read().await?.recent_runs(conversation, window, true).await?;
    Ok(runs.into_iter().filter_map(exchange_of).collect())
}

/// Providers insist that every call has a result, and some that the assistant speaks before the user does again.
fn exchange_of(run: Run) -> Option<Exchange> {
    let is_next_in_line = run.ended_at.is_none() && run.steps.is_empty();
    let user = run.input.text().filter(|_| !is_next_in_line)?.to_owned();
    let mut steps = run.steps;
    drop_signatures(&mut steps);
    for tool_use in steps.iter_mut().flat_map(|step| &mut step.tool_uses) {
        tool_use.result.get_or_insert_with(|| STILL_PENDING.into());
    }
    if steps.last().is_none_or(|step| !step.tool_uses.is_empty()) {
        // A server that gives reasoning may insist on getting some back with every step.
        let reasoning = steps.last().map(|step| step.reasoning.clone()).unwrap_or_default();
        steps.push(Step { reasoning, ..Step::saying(run.output.unwrap_or(STILL_WAITING.into())) });
    }
    Some(Exchange { user, steps })
}

/// Signed reasoning is only valid after the exact history that it was written under.
pub fn drop_signatures(steps: &mut [Step]) {
    for step in steps.iter_mut().filter(|step| !matches!(step.reasoning[..], [Reasoning::Text(_)])) {
        step.reasoning.clear();
    }
}
