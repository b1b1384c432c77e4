//! Where every message enters. Once it is accepted it is on disk, and will be answered.

use crate::config::Limits;
use crate::domain::{Canned, Input, Object, Origin, Recalled, Run, RunId, RunStatus};
use crate::gate::Gate;
use crate::store::{Claim, Tx};
use anyhow::{Context, Result};
use governor::clock::Clock as _;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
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
    rate: Arc<DefaultKeyedRateLimiter<String>>,
}

impl Inbox {
    pub fn new(gate: Gate) -> Self {
        Self { gate, rate: Arc::new(RateLimiter::keyed(Quota::per_minute(Limits::MESSAGES_A_MINUTE))) }
    }

    pub async fn accept(&self, message: Incoming) -> Result<Accepted> {
        let Incoming { origin, input, context, dedupe_key } = message;
        let dedupe_key = dedupe_key.map(|key| format!("{} {key}", origin.source));
        if let Some(wait) = self.must_wait(&origin, &input) {
            let earlier = match &dedupe_key {
                Some(key) => self.gate.store.read().await?.run_by_dedupe_key(key).await?,
                None => None,
            };
            return Ok(earlier.map_or(Accepted::TooFast(wait), |run| Accepted::Repeat(Box::new(run))));
        }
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
            tx.announce_change(&run.origin.conversation);
            let id = run.id;
            if run.status == RunStatus::Running {
                // A first message has no history to look for.
                run.recalled = queue.is_new.then(Recalled::default);
                tx.hand_over(Claim { run, calls: Vec::new(), permits: Vec::new() });
            }
            Ok(Accepted::New(id))
        };
        self.gate.store.write(accept).await
    }

    fn must_wait(&self, origin: &Origin, input: &Input) -> Option<Duration> {
        let is_limited = self.gate.config.agents.get(&origin.agent)?.limits == Limits::Default;
        let counts = is_limited && *input != Input::Canned(Canned::SlowDown);
        let refusal = counts.then(|| self.rate.check_key(&origin.requester.id))?.err()?;
        Some(refusal.wait_time_from(self.rate.clock().now()))
    }

    /// Frees the memory held for users who have gone quiet.
    pub fn forget_idle_users(&self) {
        self.rate.retain_recent();
    }
}
