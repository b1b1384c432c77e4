//! People type one thought as several messages. Nothing waits for more of them: the model is asked at once, and asked
//! again with all of them if another arrives before the agent has answered or done anything but read.
//! Only an album is waited for, because its parts are sure to come one by one.

use super::LONGEST_MESSAGE;
use crate::approval;
use crate::domain::text::is_longer;
use crate::domain::{Call, Effect, File, Input, Run};
use crate::store::{Claim, Db, Store, Subscription, Topic, Tx, Update};
use crate::{files, memory};
use anyhow::Result;
use std::time::Duration;

/// After this many, the rest are a turn of their own, so that someone who keeps typing still gets answers.
const MOST_RESTARTS: usize = 5;

/// Telegram does not say how many parts an album has. It is complete once none has come for this long.
const ALBUM_PAUSE: Duration = Duration::from_millis(800);

pub(super) struct Gathering<'s> {
    store: &'s Store,
    updates: Subscription,
    restarts: usize,
    /// The one that has been waited for.
    whole_album: Option<String>,
}

impl<'s> Gathering<'s> {
    /// `None` if the run takes no more messages.
    pub fn of(claim: &Claim, store: &'s Store) -> Option<Self> {
        let only_reads =
            |call: &Call| call.frozen.effect == Effect::Read && call.approval.is_none() && !call.is_delegated();
        let gathers = claim.run.origin.gathers || album_of(&claim.run).is_some();
        let is_open = gathers && matches!(claim.run.input, Input::Text(_)) && claim.calls.iter().all(only_reads);
        let subscribe = || store.live().subscribe(Topic::Conversation(claim.run.origin.conversation.clone()));
        is_open.then(|| Self { store, updates: subscribe(), restarts: 0, whole_album: None })
    }

    /// Adds the messages that are waiting behind the run to its own. Returns whether there were any.
    pub async fn gather(&mut self, run: &mut Run) -> Result<bool> {
        let mut has_grown = self.has_more(run).await? && self.take_more(run).await?;
        let is_new_album = album_of(run).is_some() && album_of(run) != self.whole_album.as_deref();
        while is_new_album && self.pause_and_take_more(run).await? {
            has_grown = true;
        }
        self.whole_album = album_of(run).map(Into::into);
        self.restarts += usize::from(has_grown);
        Ok(has_grown)
    }

    async fn pause_and_take_more(&self, run: &mut Run) -> Result<bool> {
        tokio::time::sleep(ALBUM_PAUSE).await;
        self.take_more(run).await
    }

    async fn take_more(&self, run: &mut Run) -> Result<bool> {
        let before = run.clone();
        let take = async move |tx: &mut Tx| {
            tx.lock(&before.origin.conversation).await?;
            let (whole, taken) = joined(tx, &before).await?;
            tx.merge_runs(&whole, &taken).await.map(|()| (whole, !taken.is_empty()))
        };
        let (whole, has_grown) = self.store.write(take).await?;
        if has_grown {
            *run = whole;
            memory::drop_signatures(&mut run.steps);
        }
        Ok(has_grown)
    }

    /// Resolves once there is something to gather.
    pub async fn arrival(&mut self, run: &Run) -> Result<()> {
        while !(matches!(self.updates.next().await, Update::Changed | Update::Elsewhere) && self.has_more(run).await?) {
        }
        Ok(())
    }

    async fn has_more(&self, run: &Run) -> Result<bool> {
        Ok(self.restarts < MOST_RESTARTS && !joined(&mut self.store.read().await?, run).await?.1.is_empty())
    }
}

fn album_of(run: &Run) -> Option<&str> {
    run.files.last().and_then(File::album)
}

/// The run with the messages right behind it, and their runs. A command ends the row, and so does the answer to a
/// reviewer's question.
async fn joined(db: &mut Db, run: &Run) -> Result<(Run, Vec<Run>)> {
    let (mut whole, mut taken) = (run.clone(), Vec::new());
    let queued = db.queued_behind(run).await?;
    let waiting = if queued.is_empty() { Vec::new() } else { db.waiting_calls(&run.origin.conversation).await? };
    for next in queued {
        let Input::Text(more) = &next.input else { break };
        let text = format!("{}\n{more}", whole.input.text().unwrap_or_default());
        let all_files = [whole.files.clone(), next.files.clone()].concat();
        let begins_answer = approval::answered_by(&waiting, &next) != approval::answered_by(&waiting, run);
        // Each message with data has its own `$input`. An album is not split between two turns.
        let has_room = files::check(&all_files).is_ok() && (whole.files.is_empty() || album_of(&next).is_none());
        let follows = run.origin.gathers && next.given.input.is_none() && has_room && !begins_answer;
        let is_same_album = album_of(&whole).is_some_and(|album| album_of(&next) == Some(album));
        if !(follows || is_same_album) || !next.steps.is_empty() || is_longer(&text, LONGEST_MESSAGE) {
            break;
        }
        (whole.input, whole.files) = (Input::Text(text), all_files);
        taken.push(next);
    }
    Ok((whole, taken))
}
