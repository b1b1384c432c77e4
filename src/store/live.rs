//! Tells this process at once what has been committed, so that polling is only a safety net.

use crate::approval::Permit;
use crate::domain::{ApprovalId, Call, ConversationKey, Run, RunRecord};
use std::collections::HashMap;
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
}

#[derive(Clone, Debug)]
pub enum Update {
    Changed,
    /// The next piece of the answer that the model is writing. It is not stored.
    Draft(String),
    /// What the model wrote so far is not going to be the answer.
    DraftDropped,
    /// A run has ended or is waiting.
    AtRest(Arc<RunRecord>),
}

#[derive(Clone, Default)]
pub struct Live(Arc<Mutex<Listeners>>);

#[derive(Default)]
struct Listeners {
    topics: HashMap<Topic, Vec<mpsc::Sender<Update>>>,
    worker: Option<mpsc::UnboundedSender<Claim>>,
    is_draining: bool,
}

impl Live {
    fn listeners(&self) -> MutexGuard<'_, Listeners> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn subscribe(&self, topic: Topic) -> Subscription {
        let (sender, updates) = mpsc::channel(BACKLOG);
        self.listeners().topics.entry(topic.clone()).or_default().push(sender);
        Subscription { live: self.clone(), topic, updates }
    }

    pub fn publish(&self, topic: &Topic, update: Update) {
        for subscriber in self.listeners().topics.get(topic).into_iter().flatten() {
            let _ = subscriber.try_send(update.clone());
        }
    }

    /// The runs that this process claims from now on. Without a receiver it claims none.
    pub fn claims(&self) -> mpsc::UnboundedReceiver<Claim> {
        let (sender, claims) = mpsc::unbounded_channel();
        self.listeners().worker = Some(sender);
        claims
    }

    /// Claims that are already being committed still arrive.
    pub fn stop_claiming(&self) {
        self.listeners().is_draining = true;
    }

    pub(super) fn takes_claims(&self) -> bool {
        let listeners = self.listeners();
        listeners.worker.is_some() && !listeners.is_draining
    }

    pub(super) fn dispatch(&self, claim: Claim) {
        // If the worker has gone, the lease runs out and another takes the run.
        if let Some(worker) = &self.listeners().worker {
            let _ = worker.send(claim);
        }
    }
}

pub struct Subscription {
    live: Live,
    topic: Topic,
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
        let topics = &mut self.live.listeners().topics;
        let is_unwatched = topics.get_mut(&self.topic).is_some_and(|subscribers| {
            subscribers.retain(|subscriber| !subscriber.is_closed());
            subscribers.is_empty()
        });
        if is_unwatched {
            topics.remove(&self.topic);
        }
    }
}
