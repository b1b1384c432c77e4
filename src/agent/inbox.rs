//! Where every message enters. Once it is accepted it is on disk, and will be answered.

use super::preparing::{Incoming, Prepared, Unfit, prepare};
use crate::domain::{Batch, BatchId, Canned, Input, Origin, Recalled, Run, RunId, RunStatus};
use crate::gate::{Gate, claim_of, keep_photos};
use crate::store::Tx;
use anyhow::{Context, Result};
use governor::clock::Clock as _;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub enum Accepted {
    New(RunId),
    /// An earlier message had the same key.
    Repeat {
        run: RunId,
        is_same: bool,
    },
    /// Nothing was stored. The user may write again after this long.
    TooFast(Duration),
    /// Nothing was stored.
    Unfit(Unfit),
}

#[derive(Clone)]
pub struct Inbox {
    pub(super) gate: Gate,
    /// By agent, and then by user.
    rates: Arc<HashMap<String, DefaultKeyedRateLimiter<String>>>,
}

impl Inbox {
    pub fn new(gate: Gate) -> Self {
        let limited =
            gate.config.agents.iter().filter_map(|(name, agent)| Some((name, agent.limits?.messages_a_minute)));
        let rates = limited.map(|(name, rate)| (name.clone(), RateLimiter::keyed(Quota::per_minute(rate)))).collect();
        Self { gate, rates: Arc::new(rates) }
    }

    pub async fn accept(&self, message: Incoming) -> Result<Accepted> {
        let wait = self.must_wait(&message.origin, &message.input);
        let mut message = match self.admit(message, wait).await? {
            Ok(prepared) => prepared,
            Err(refusal) => return Ok(refusal),
        };
        let config = self.gate.config.clone();
        let accept = async move |tx: &mut Tx| {
            let Prepared { run, dedupe_key, photos } = &mut message;
            tx.lock(&run.origin.conversation).await?;
            let queue = tx.queue_of(&run.origin.conversation).await?;
            run.created_at = tx.now();
            if !queue.is_busy && tx.may_claim().await? {
                run.status = RunStatus::Running;
            }
            if !tx.insert_run(run, &queue, dedupe_key.as_deref()).await? {
                return repeat(tx, &message).await;
            }
            tx.insert_images(&run.origin, &run.files).await?;
            keep_photos(tx, &config, &run.origin, photos).await?;
            tx.announce_change(&run.origin.conversation);
            let (id, mut run) = (run.id, message.run);
            if run.status == RunStatus::Running {
                // A first message has no history to look for, unless that is kept under another key.
                run.recalled = (queue.is_new && run.origin.memories.is_empty()).then(Recalled::default);
                let claim = claim_of(tx, &config, run, Vec::new()).await?;
                tx.hand_over(claim);
            }
            Ok(Accepted::New(id))
        };
        self.gate.store.write(accept).await
    }

    /// Stores all that are fit at once, and has `parallel` of them worked on at a time. For each user's rate,
    /// it is one message.
    pub async fn accept_batch(&self, items: Vec<Incoming>, parallel: u32) -> Result<Vec<Accepted>> {
        let (batch, mut prepared) = (Batch { id: BatchId::generate(), parallel }, Vec::new());
        let mut waits = HashMap::new();
        for item in items {
            let wait = *waits
                .entry(item.origin.requester.id.clone())
                .or_insert_with(|| self.must_wait(&item.origin, &item.input));
            prepared.push(self.admit(item, wait).await?);
        }
        let accept = async move |tx: &mut Tx| {
            let mut accepted = Vec::new();
            for item in prepared {
                accepted.push(match item {
                    Ok(item) => hold(tx, item, &batch).await?,
                    Err(refusal) => refusal,
                });
            }
            tx.release_from(&batch).await.map(|()| accepted)
        };
        self.gate.store.write(accept).await
    }

    /// A message that has come before gets its earlier run, however fast its user is writing.
    async fn admit(&self, message: Incoming, wait: Option<Duration>) -> Result<Result<Prepared, Accepted>> {
        match wait {
            Some(wait) if !self.has_come_before(&message).await? => Ok(Err(Accepted::TooFast(wait))),
            _ => Ok(prepare(&self.gate, message).await?.map_err(Accepted::Unfit)),
        }
    }

    fn must_wait(&self, origin: &Origin, input: &Input) -> Option<Duration> {
        let is_users = !matches!(input, Input::Canned(Canned::SlowDown) | Input::Reset { by: Some(_) });
        let rate = self.rates.get(&origin.agent).filter(|_| is_users)?;
        Some(rate.check_key(&origin.requester.id).err()?.wait_time_from(rate.clock().now()))
    }

    async fn has_come_before(&self, message: &Incoming) -> Result<bool> {
        let Some(key) = message.stored_key() else { return Ok(false) };
        Ok(self.gate.store.read().await?.run_by_dedupe_key(&key).await?.is_some())
    }

    /// Frees the memory held for users who have gone quiet.
    pub fn forget_idle_users(&self) {
        self.rates.values().for_each(RateLimiter::retain_recent);
    }
}

async fn hold(tx: &mut Tx, mut item: Prepared, batch: &Batch) -> Result<Accepted> {
    let Prepared { run, dedupe_key, photos } = &mut item;
    (run.status, run.batch, run.created_at) = (RunStatus::Held, Some(batch.clone()), tx.now());
    if !tx.insert_idle_run(run, dedupe_key.as_deref()).await? {
        return repeat(tx, &item).await;
    }
    tx.insert_images(&run.origin, &run.files).await?;
    for photo in photos {
        tx.insert_photo(&run.origin.conversation, photo).await?;
    }
    Ok(Accepted::New(run.id))
}

async fn repeat(tx: &mut Tx, Prepared { run, dedupe_key, .. }: &Prepared) -> Result<Accepted> {
    let earlier =
        tx.run_by_dedupe_key(dedupe_key.as_deref().unwrap_or_default()).await?.context("the earlier run has gone")?;
    let as_sent = |Run { origin, input, given, files, .. }: &Run| {
        serde_json::to_string(&(&origin.conversation, &origin.requester, input, given, files)).ok()
    };
    Ok(Accepted::Repeat { run: earlier.id, is_same: as_sent(&earlier) == as_sent(run) })
}
