//! The time for which a process works under one config. After a reload the old shift finishes what it has begun, with
//! the tools that its calls were frozen for, while the new one takes everything else.

use super::{Claim, Store};
use crate::config::Config;
use crate::domain::{Origin, Overloaded, Run, RunStatus, Secret, Share};
use anyhow::Result;
use jiff::Timestamp;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

/// With more than this in the queue, a new message would wait for seconds, and make every run wait too.
const MOST_WAITING_WRITES: usize = 2000;

pub(super) struct Shift {
    /// Tells it from those of all other processes.
    pub id: String,
    /// Of its config.
    pub generation: String,
    pub writes: TaskTracker,
    max_runs: usize,
    worker: OnceLock<mpsc::UnboundedSender<(Claim, Share)>>,
    is_over: AtomicBool,
}

impl Shift {
    pub fn new(config: &Config) -> Arc<Self> {
        let (id, generation, writes) = (Secret::random().hash(), config.generation.clone(), TaskTracker::new());
        writes.close();
        let (worker, is_over) = Default::default();
        Arc::new(Self { id, generation, writes, max_runs: config.server.max_runs.get(), worker, is_over })
    }

    pub fn is_at_work(&self) -> bool {
        self.worker.get().is_some() && !self.is_over.load(Relaxed)
    }

    /// For how many more runs, if the process has this `load`.
    pub fn room(&self, load: usize) -> usize {
        if self.is_at_work() { self.max_runs.saturating_sub(load) } else { 0 }
    }

    /// What one entrance may fill with new messages. The rest is left for the others.
    pub fn share(&self) -> usize {
        self.max_runs - self.max_runs / 4
    }

    pub fn dispatch(&self, claim: Claim, share: Share) {
        // If the worker has gone, the lease runs out and another takes the run.
        if let Some(worker) = self.worker.get() {
            let _ = worker.send((claim, share));
        }
    }
}

impl Store {
    /// The same database, for another config.
    pub fn next_shift(&self, config: &Config) -> Self {
        Self { shift: Shift::new(config), ..self.clone() }
    }

    /// The runs that are claimed from now on. Until this is called, none is.
    pub fn claims(&self) -> mpsc::UnboundedReceiver<(Claim, Share)> {
        let (sender, claims) = mpsc::unbounded_channel();
        self.shift.worker.get_or_init(|| sender);
        claims
    }

    /// Claims that are already being committed still arrive.
    pub fn stop_claiming(&self) {
        self.shift.is_over.store(true, Relaxed);
    }

    /// Returns once none of this shift's writes is queued or under way.
    pub async fn flush(&self) {
        self.shift.writes.wait().await;
    }

    /// The runs that this process has in memory, by their weight.
    pub fn load(&self) -> usize {
        self.shared.load.total()
    }

    pub fn waiting_writes(&self) -> usize {
        self.writer.waiting()
    }

    /// Runs whose worker has gone silent, and queued ones whose turn it is, as many as there is room for.
    pub async fn runs_to_take_up(&self, now: Timestamp, most: usize) -> Result<Vec<Run>> {
        let (mut loads, share) = (self.shared.load.by_holder(), self.shift.share());
        let full =
            Vec::from_iter(loads.iter().filter(|(_, load)| **load >= share).map(|(entrance, _)| entrance.as_str()));
        let mut runs = self.read().await?.due_runs(now, &full, self.shift.room(self.load()).min(most)).await?;
        runs.retain(|run| {
            let load = loads.entry(run.origin.entrance()).or_default();
            *load += 1;
            *load <= share || run.status == RunStatus::Running || !run.steps.is_empty()
        });
        Ok(runs)
    }

    /// Keeps room for a new message while it is being stored.
    pub fn make_room(&self, origin: &Origin, weight: usize) -> Result<Share, Overloaded> {
        let most = if self.waiting_writes() < MOST_WAITING_WRITES { self.shift.max_runs } else { 0 };
        self.shared.load.add_within(&origin.entrance(), weight, most, self.shift.share())
    }
}
