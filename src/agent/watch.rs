//! Waiting for a run to end or to wait.

use crate::domain::{RunId, RunRecord};
use crate::store::{Store, Subscription, Topic, Update};
use anyhow::{Context, Result};
use std::sync::Arc;
use std::time::Duration;

/// For an announcement that was lost on its way from another process.
const POLL: Duration = Duration::from_secs(1);

pub struct RunWatch {
    store: Store,
    updates: Subscription,
}

impl RunWatch {
    /// Start watching before causing the work, or its end could be missed.
    pub fn new(store: &Store, topic: Topic) -> Self {
        Self { store: store.clone(), updates: store.live().subscribe(topic) }
    }

    /// For a run that may be at rest already.
    pub async fn at_rest(store: &Store, id: RunId, give_up: impl Future) -> Result<Arc<RunRecord>> {
        let look = async || store.read().await?.run_record(id).await?.context("the run has gone");
        let record = look().await?;
        if record.status().is_at_rest() {
            return Ok(Arc::new(record));
        }
        let watch = Self::new(store, Topic::Conversation(record.run.origin.conversation));
        match look().await? {
            record if record.status().is_at_rest() => Ok(Arc::new(record)),
            _ => watch.until(id, |_| true, give_up).await,
        }
    }

    /// The run once it is at rest and `is_done`, or as it stands when `give_up` resolves.
    pub async fn until(
        mut self,
        id: RunId,
        is_done: impl Fn(&RunRecord) -> bool,
        give_up: impl Future,
    ) -> Result<Arc<RunRecord>> {
        let is_awaited = |record: &RunRecord| record.run.id == id && record.status().is_at_rest() && is_done(record);
        let mut give_up = std::pin::pin!(give_up);
        loop {
            let is_last_look = tokio::select! {
                biased;
                update = self.updates.next() => match update {
                    Update::AtRest(record) if is_awaited(&record) => return Ok(record),
                    Update::Elsewhere => false,
                    _ => continue,
                },
                _ = &mut give_up => true,
                () = tokio::time::sleep(POLL) => false,
            };
            let record = self.store.read().await?.run_record(id).await?.context("the run has gone")?;
            if is_last_look || is_awaited(&record) {
                return Ok(Arc::new(record));
            }
        }
    }
}
