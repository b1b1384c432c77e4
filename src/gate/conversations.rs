//! Erasing a conversation: all that was said in it, and the values of its calls. Who decided what stays on record.

use super::withdrawals::withdraw_from;
use super::{Gate, Refused, consequences, handoffs};
use crate::approval::Refusal;
use crate::domain::{Call, CallState, EventKind, Origin, RunId};
use crate::memory;
use crate::store::Tx;
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use jiff::Timestamp;

impl Gate {
    /// Withdraws what is pending. It is refused while a run is at work, or a person has yet to check a call.
    pub async fn erase(&self, origin: Origin, by: String) -> Result<Result<(), Refused>> {
        let config = self.config.clone();
        let erase = async move |tx: &mut Tx| {
            let (key, mark) = (&origin.conversation, RunId::generate().to_string());
            tx.lock(key).await?;
            let now = tx.now();
            if tx.calls_in(key).await?.iter().any(|call| is_unsettled(call, now)) || tx.has_work_in(key).await? {
                return Ok(Err(Refused::plainly(Refusal::Busy, &config)));
            }
            let origins = tx.origins_in(key).await?;
            for address in origins.iter().flat_map(|origin| &origin.reply_to) {
                tx.erase_unsent(address).await?;
            }
            for run in tx.runs_with_waiting_calls(key).await? {
                withdraw_from(tx, &config, run, &by, &|_| true).await?;
            }
            handoffs::cancel_in(tx, &config, key).await?;
            ensure!(!tx.has_work_in(key).await?, "a withdrawal has left a run to be worked on");

            let mut memories = IndexSet::new();
            for origin in origins.iter().filter(|origin| memories.insert(origin.memory().history())) {
                let team = config.team_of(&origin.agent).into_iter();
                for address in team.filter_map(|(agent, _)| origin.memory_of(agent).address()) {
                    tx.erase_unstored(&address).await?;
                }
                memory::forget(tx, &config, origin).await?;
            }
            let mut count = 0;
            for call in tx.calls_in(key).await? {
                consequences::refresh(tx, &call).await?;
                count += tx.erase_call(call, &mark).await?;
            }
            count += tx.erase_runs(&origin, &mark).await?;
            for (agent, _) in config.team_of(origin.first_agent()) {
                tx.erase_history(origin.usual_key(agent)).await?;
            }
            let detail = format!("{count} events lost their values, with a conversation of {}", origin.first_agent());
            tx.audit("service", EventKind::Erased, Some(&by), detail);
            tx.announce_change(key);
            Ok(Ok(()))
        };
        self.store.write(erase).await
    }
}

/// A request that is past its deadline cannot be withdrawn, and its run has yet to hear of it.
fn is_unsettled(call: &Call, now: Timestamp) -> bool {
    call.state == CallState::Unknown
        || call.approval.as_ref().is_some_and(|approval| approval.is_pending() && approval.expires_at <= now)
}
