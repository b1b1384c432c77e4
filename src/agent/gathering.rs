//! People type one thought as several messages. Nothing waits for more of them: the model is asked at once, and asked
//! again with all of them if another arrives before the agent has answered or done anything but read.

use super::LONGEST_MESSAGE;
use crate::approval;
use crate::domain::text::is_longer;
use crate::domain::{Effect, Input, Run};
use crate::memory;
use crate::store::{Claim, Db, Store, Subscription, Topic, Tx, Update};
use anyhow::Result;

/// After this many, the rest are a turn of their own, so that someone who keeps typing still gets answers.
const MOST_RESTARTS: usize = 5;

pub(super) struct Gathering<'s> {
    store: &'s Store,
    updates: Subscription,
    restarts: usize,
}

impl<'s> Gathering<'s> {
    /// `None` if the run takes no more messages.
    pub fn of(claim: &Claim, store: &'s Store) -> Option<Self> {
        let has_only_read =
            claim.calls.iter().all(|call| call.frozen.effect == Effect::Read && call.approval.is_none());
        let is_open = claim.run.origin.gathers && matches!(claim.run.input, Input::Text(_)) && has_only_read;
        let subscribe = || store.live().subscribe(Topic::Conversation(claim.run.origin.conversation.clone()));
        is_open.then(|| Self { store, updates: subscribe(), restarts: 0 })
    }

    /// Adds the messages that are waiting behind the run to its own. Returns whether there were any.
    pub async fn gather(&mut self, run: &mut Run) -> Result<bool> {
        if !self.has_more(run).await? {
            return Ok(false);
        }
        let before = run.clone();
        let gather = async move |tx: &mut Tx| {
            tx.lock(&before.origin.conversation).await?;
            let (text, taken) = joined(tx, &before).await?;
            tx.merge_runs(&before, &text, &taken).await.map(|()| text)
        };
        run.input = Input::Text(self.store.write(gather).await?);
        memory::drop_signatures(&mut run.steps);
        self.restarts += 1;
        Ok(true)
    }

    /// Resolves once there is something to gather.
    pub async fn arrival(&mut self, run: &Run) -> Result<()> {
        while !(matches!(self.updates.next().await, Update::Changed) && self.has_more(run).await?) {}
        Ok(())
    }

    async fn has_more(&self, run: &Run) -> Result<bool> {
        Ok(self.restarts < MOST_RESTARTS && !joined(&mut self.store.read().await?, run).await?.1.is_empty())
    }
}

/// The run's text with that of the messages right behind it, and their runs. A command ends the row, and so does
/// the answer to a reviewer's question.
async fn joined(db: &mut Db, run: &Run) -> Result<(String, Vec<Run>)> {
    let (mut text, mut taken) = (run.input.text().unwrap_or_default().to_owned(), Vec::new());
    let queued = db.queued_behind(run).await?;
    let waiting = if queued.is_empty() { Vec::new() } else { db.waiting_calls(&run.origin.conversation).await? };
    for next in queued {
        let Input::Text(more) = &next.input else { break };
        let longer = format!("{text}\n{more}");
        let begins_answer = approval::answered_by(&waiting, &next) != approval::answered_by(&waiting, run);
        if begins_answer || !next.steps.is_empty() || is_longer(&longer, LONGEST_MESSAGE) {
            break;
        }
        text = longer;
        taken.push(next);
    }
    Ok((text, taken))
}
