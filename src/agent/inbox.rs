//! Where every message enters. Once it is accepted it is on disk, and will be answered.

use crate::domain::{Canned, Input, Object, Origin, Photo, Recalled, Run, RunId, RunStatus};
use crate::gate::{Gate, claim_of, keep_photos};
use crate::store::Tx;
use anyhow::{Context, Result};
use governor::clock::Clock as _;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// In characters.
pub const LONGEST_MESSAGE: usize = 100_000;

pub struct Incoming {
    pub origin: Origin,
    pub input: Input,
    pub context: Object,
    /// Messages from one source with the same key are one message.
    pub dedupe_key: Option<String>,
    pub photos: Vec<Photo>,
}

impl Incoming {
    pub fn new(origin: Origin, input: Input) -> Self {
        Self { origin, input, context: Object::new(), dedupe_key: None, photos: Vec::new() }
    }
}

pub enum Accepted {
    New(RunId),
    /// The run of the first message with this key.
    Repeat(Box<Run>),
    /// Nothing was stored. The user may write again after this long.
    TooFast(Duration),
}

#[derive(Clone)]
pub struct Inbox {
    gate: Gate,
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
        let Incoming { origin, input, context, dedupe_key, photos } = message;
        let dedupe_key = dedupe_key.map(|key| format!("{} {key}", origin.source));
        if let Some(wait) = self.must_wait(&origin, &input) {
            let earlier = match &dedupe_key {
                Some(key) => self.gate.store.read().await?.run_by_dedupe_key(key).await?,
                None => None,
            };
            return Ok(earlier.map_or(Accepted::TooFast(wait), |run| Accepted::Repeat(Box::new(run))));
        }
        let config = self.gate.config.clone();
        let accept = async move |tx: &mut Tx| {
            tx.lock(&origin.conversation).await?;
            let mut run = Run::new(origin, input, context, tx.now());
            let queue = tx.queue_of(&run.origin.conversation).await?;
            if !queue.is_busy && tx.may_claim().await? {
                run.status = RunStatus::Running;
            }
            if !tx.insert_run(&run, &queue, dedupe_key.as_deref()).await? {
                let earlier = tx.run_by_dedupe_key(&dedupe_key.unwrap_or_default()).await?;
                return Ok(Accepted::Repeat(Box::new(earlier.context("the earlier run has gone")?)));
            }
            keep_photos(tx, &config, &run.origin, &photos).await?;
            tx.announce_change(&run.origin.conversation);
            let id = run.id;
            if run.status == RunStatus::Running {
                // A first message has no history to look for.
                run.recalled = queue.is_new.then(Recalled::default);
                let claim = claim_of(tx, &config, run, Vec::new()).await?;
                tx.hand_over(claim);
            }
            Ok(Accepted::New(id))
        };
        self.gate.store.write(accept).await
    }

    fn must_wait(&self, origin: &Origin, input: &Input) -> Option<Duration> {
        let rate = self.rates.get(&origin.agent).filter(|_| *input != Input::Canned(Canned::SlowDown))?;
        Some(rate.check_key(&origin.requester.id).err()?.wait_time_from(rate.clock().now()))
    }

    /// Frees the memory held for users who have gone quiet.
    pub fn forget_idle_users(&self) {
        self.rates.values().for_each(RateLimiter::retain_recent);
    }
}
