//! Conversation history. The built-in one is the runs themselves, so there is no second copy to keep in step.
//! An external one is written through the outbox, and read together with what is still on its way there.

mod clearing;
mod exchanges;
mod external;
mod keys;
mod messages;
mod window;

pub use clearing::{erase, expire, forget, keys_of};
pub use exchanges::{drop_signatures, exchange_of};
pub use keys::choose;
pub use messages::{Message, shown_messages};

use crate::config::{self, Config};
use crate::domain::{
    Channel, Content, Exchange, Given, Input, MemoryChange, MemoryKey, Origin, Recalled, Run, RunStatus, Senders,
};
use crate::store::{Store, Tx};
use anyhow::Result;
use external::External;
use jiff::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

const MOST_NOTES: i64 = 50;

pub struct Memory {
    store: Store,
    config: Arc<Config>,
    /// By their names under `[memories]`.
    external: HashMap<String, Arc<External>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the memory {store} cannot be read: {cause}")]
pub struct Unreachable {
    store: String,
    cause: String,
}

impl Memory {
    /// Connects to nothing until it is needed.
    pub fn new(config: Arc<Config>, store: Store) -> Self {
        let external = config.memories.iter().map(|(name, settings)| (name.clone(), Arc::new(External::new(settings))));
        Self { external: external.collect(), store, config }
    }

    pub fn senders(&self) -> Senders {
        let sender =
            |(name, store): (&String, &Arc<External>)| (MemoryKey::channel_of(name), store.clone() as Arc<dyn Channel>);
        self.external.iter().map(sender).collect()
    }

    /// What the model is to know of the past. It may fail with [`Unreachable`].
    pub async fn recall(&self, origin: &Origin, settings: &config::Memory) -> Result<Recalled> {
        let mut recalled = self.latest(origin, settings, settings.window).await?;
        window::fit(&mut recalled.exchanges, settings.max_tokens);
        Ok(recalled)
    }

    /// The last `count` exchanges, and then those that are waiting for a review.
    pub async fn latest(&self, origin: &Origin, settings: &config::Memory, count: u32) -> Result<Recalled> {
        let (key, mut recalled) = (origin.memory(), Recalled::default());
        let history = key.history();
        // One is read in any case, to see how long ago it was.
        let ended = if key.store.is_some() { 0 } else { count.max(1) };
        let mut runs = self.store.read().await?.remembered_runs(&history, ended, &origin.conversation).await?;
        if let Some(until) = settings.ttl.and_then(|ttl| expired_until(&runs, ttl, self.store.clock().now())) {
            let history = history.clone();
            self.store.write(async move |tx: &mut Tx| tx.clear_history(&history, until).await).await?;
            runs.retain(|run| run.ended_at.is_none_or(|at| at > until));
        }
        runs.retain(|run| count > 0 || run.ended_at.is_none());
        recalled.exchanges = self.stored_elsewhere(&key, count).await?;
        recalled.exchanges.extend(runs.into_iter().filter_map(exchange_of));
        recalled.has_pending = exchanges::bring_up_to_date(&self.store, &mut recalled.exchanges).await?;
        if settings.summary_model.is_some() {
            recalled.summary = self.store.read().await?.summary_of(&history).await?;
        }
        Ok(recalled)
    }

    pub async fn stored_elsewhere(&self, key: &MemoryKey, count: u32) -> Result<Vec<Exchange>> {
        let Some((name, address)) = key.store.as_ref().zip(key.address()).filter(|_| count > 0) else {
            return Ok(Vec::new());
        };
        let unreachable = |cause| Unreachable { store: name.clone(), cause: self.config.scrubber.scrub(cause) };
        let external = self.external.get(name).ok_or_else(|| unreachable("it is no longer in the config".into()))?;
        // In this order, a change that is sent in between is seen twice, and not missed.
        let unsent = self.store.read().await?.unsent_to(&address).await?;
        let changes = unsent
            .into_iter()
            .filter_map(|content| if let Content::Memory(change) = content { Some(change) } else { None });
        Ok(external.latest(&key.key, count as usize, changes.collect()).await.map_err(unreachable)?)
    }

    /// What the agent has saved about the user, oldest first.
    pub async fn notes(&self, origin: &Origin) -> Result<Vec<String>> {
        self.store.read().await?.notes(origin, MOST_NOTES).await
    }

    /// Adds what was said elsewhere.
    pub async fn append(&self, origin: Origin, messages: Vec<Message>) -> Result<()> {
        let config = self.config.clone();
        let append = async move |tx: &mut Tx| {
            tx.lock(&origin.conversation).await?;
            if origin.memory().store.is_some() {
                // Without a run under its key, neither retention nor `forget` would find this history.
                let run = Run::new(origin.clone(), Input::Gathered, Given::default(), tx.now());
                let (history, ended_at) = (Some(origin.memory().history()), Some(run.created_at));
                tx.insert_idle_run(&Run { history, status: RunStatus::Completed, ended_at, ..run }, None).await?;
                return send(tx, &config, &origin, messages).await;
            }
            let earlier = take_unanswered(tx, &origin, &messages).await?;
            for Exchange { user, steps, .. } in messages::exchanges_of(earlier.into_iter().chain(messages)) {
                let run = Run::new(origin.clone(), Input::Appended(user), Given::default(), tx.now());
                let ended = Run { steps, status: RunStatus::Completed, ended_at: Some(run.created_at), ..run };
                tx.insert_idle_run(&ended, None).await?;
            }
            want_summary(tx, &config, &origin).await
        };
        self.store.write(append).await
    }

    pub async fn clear(&self, origin: Origin) -> Result<()> {
        let config = self.config.clone();
        let clear = async move |tx: &mut Tx| {
            tx.lock(&origin.conversation).await?;
            forget(tx, &config, &origin).await
        };
        self.store.write(clear).await
    }
}

/// Takes the latest exchange out of the history if it was appended without the answer that now `follows`.
async fn take_unanswered(tx: &mut Tx, origin: &Origin, follows: &[Message]) -> Result<Vec<Message>> {
    let runs = tx.remembered_runs(&origin.memory().history(), 1, &origin.conversation).await?;
    let appended = runs.into_iter().find(|run| matches!(run.input, Input::Appended(_)));
    let taken = appended.and_then(|run| Some((run.id, messages::completed_by(follows.first()?, run.exchange())?)));
    let Some((run, messages)) = taken else { return Ok(Vec::new()) };
    tx.forget_run(run).await?;
    Ok(messages)
}

/// The end of the last run that was followed by a silence as long as `ttl`.
fn expired_until(runs: &[Run], ttl: Duration, now: Timestamp) -> Option<Timestamp> {
    let times = Vec::from_iter(runs.iter().filter_map(|run| run.ended_at).chain([now]));
    times.array_windows().rfind(|[earlier, later]| *earlier + ttl <= *later).map(|[earlier, _]| *earlier)
}

/// For a run that has just ended.
pub async fn remember(tx: &mut Tx, config: &Config, run: &Run) -> Result<()> {
    if run.history.is_none() {
        return Ok(());
    }
    if run.origin.memory().store.is_none() {
        return want_summary(tx, config, &run.origin).await;
    }
    send(tx, config, &run.origin, exchange_of(run.clone()).iter().flat_map(messages::messages_of).collect()).await
}

async fn send(tx: &mut Tx, config: &Config, origin: &Origin, messages: Vec<Message>) -> Result<()> {
    let Some(address) = origin.memory().address().filter(|_| !messages.is_empty()) else { return Ok(()) };
    let ttl = config.agents.get(&origin.agent).and_then(|agent| agent.memory.ttl);
    let stored = messages.into_iter().map(Message::into_stored).collect();
    tx.send(&address, Content::Memory(MemoryChange::Append(stored, ttl))).await
}

async fn want_summary(tx: &mut Tx, config: &Config, origin: &Origin) -> Result<()> {
    match config.agents.get(&origin.agent).is_some_and(|agent| agent.memory.summary_model.is_some()) {
        true => tx.want_summary(&origin.memory().history(), origin).await,
        false => Ok(()),
    }
}
