//! Tells this process at once what has been committed, so that polling is only a safety net.

use crate::approval::Permit;
use crate::domain::{ApprovalId, Call, ConversationKey, Run, RunRecord};
use jiff::Timestamp;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::mpsc;

/// A subscriber that falls further behind misses updates, and finds out by polling.
const BACKLOG: usize = 1024;

/// A run that this process holds the lease on, and the attempts that it has recorded as started.
#[derive(Debug)]
pub struct Claim {
    pub run: Run,
    pub calls: Vec<Call>,
    pub permits: Vec<Permit>,
    /// When the lease was last known to be ours.
    pub leased_at: Timestamp,
    /// An admin has paused the run's agent.
    pub is_paused: bool,
    /// Staff have the conversation, so the agent is silent.
    pub is_handed_over: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Conversation(ConversationKey),
    /// The run that an approval belongs to.
    Approval(ApprovalId),
    /// One has been asked for, or a call has changed.
    Approvals,
    /// A channel's deliveries.
    Outbox(String),
    /// Runs that have been queued for the timer to take up.
    DueRuns,
    DueSummaries,
    /// A process has given up a lead.
    Leads,
}

impl Topic {
    /// The same in every process.
    pub(super) fn key(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self)
    }
}

#[derive(Clone, Debug)]
pub enum Update {
    Changed,
    /// Another process has announced something, and only the database knows what.
    Elsewhere,
    /// The next piece of the answer that the model is writing. It is not stored.
    Draft(String),
    /// What the model wrote so far is not going to be the answer.
    DraftDropped,
    /// A run has ended or is waiting.
    AtRest(Arc<RunRecord>),
}

#[derive(Clone, Default)]
pub struct Live(Arc<Mutex<Subscribers>>);

/// By the key of their topic, which two topics could share.
type Subscribers = HashMap<u64, Vec<(Topic, mpsc::Sender<Update>)>>;

impl Live {
    fn subscribers(&self) -> MutexGuard<'_, Subscribers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn subscribe(&self, topic: Topic) -> Subscription {
        let ((sender, updates), key) = (mpsc::channel(BACKLOG), topic.key());
        self.subscribers().entry(key).or_default().push((topic, sender));
        Subscription { live: self.clone(), key, updates }
    }

    pub fn publish(&self, topic: &Topic, update: Update) {
        self.tell(topic.key(), update, |wanted| wanted == topic);
    }

    pub(super) fn hear(&self, key: u64) {
        self.tell(key, Update::Elsewhere, |_| true);
    }

    fn tell(&self, key: u64, update: Update, is_meant: impl Fn(&Topic) -> bool) {
        for (_, subscriber) in self.subscribers().get(&key).into_iter().flatten().filter(|(topic, _)| is_meant(topic)) {
            let _ = subscriber.try_send(update.clone());
        }
    }
}

pub struct Subscription {
    live: Live,
    key: u64,
    updates: mpsc::Receiver<Update>,
}

impl Subscription {
    pub async fn next(&mut self) -> Update {
        self.updates.recv().await.expect("the sender stays until the subscription is dropped")
    }

    /// Forgets the updates so far, because the caller is about to look at the database anyway.
    pub fn clear(&mut self) {
        while self.updates.try_recv().is_ok() {}
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.updates.close();
        let mut topics = self.live.subscribers();
        let is_unwatched = topics.get_mut(&self.key).is_some_and(|subscribers| {
            subscribers.retain(|(_, subscriber)| !subscriber.is_closed());
            subscribers.is_empty()
        });
        if is_unwatched {
            topics.remove(&self.key);
        }
    }
}
