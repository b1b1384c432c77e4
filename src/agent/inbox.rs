//! Where every message enters. Once it is accepted it is on disk, and will be answered.

use super::preparing::{Incoming, Prepared, Unfit, prepare};
use crate::domain::{Batch, BatchId, Canned, Input, Origin, Pace, Recalled, Run, RunId, RunStatus};
use crate::gate::{Gate, claim_of, keep_photos};
use crate::store::{Limiter, Tx};
use anyhow::{Context, Result};
use governor::Quota;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

/// In one conversation, whatever its agent's limits are.
const MOST_IN_LINE: i64 = 100;

#[derive(Clone)]
pub enum Accepted {
    New(RunId),
    /// An earlier message had the same key.
    Repeat {
        run: RunId,
        is_same: bool,
    },
    /// Nothing was stored. The user may write again after `wait`.
    TooFast {
        wait: Duration,
        cause: String,
    },
    /// Nothing was stored.
    Unfit(Unfit),
}

impl Accepted {
    fn past_rate(wait: Duration, a_minute: u32) -> Self {
        Self::TooFast { wait, cause: format!("This user is sending more than {a_minute} messages a minute.") }
    }
}

/// What this process's own count says of a message: a refusal, or the limit that it has yet to pass in the database.
type Counted = Result<Option<Pace>, Accepted>;

#[derive(Clone)]
pub struct Inbox {
    pub(super) gate: Gate,
    /// By agent.
    rates: Arc<HashMap<String, Limiter>>,
}

impl Inbox {
    pub fn new(gate: Gate) -> Self {
        let limited =
            gate.config.agents.iter().filter_map(|(name, agent)| Some((name, agent.limits?.messages_a_minute)));
        let limiter = |name, rate| Limiter::new(format!("messages to {name} from"), Quota::per_minute(rate));
        let rates = limited.map(|(name, rate)| (name.clone(), limiter(name, rate))).collect();
        Self { gate, rates: Arc::new(rates) }
    }

    /// It may fail with [`crate::domain::Overloaded`].
    pub async fn accept(&self, message: Incoming) -> Result<Accepted> {
        // A chat service hands over its users' votes in the same line as their messages, which can wait as rows.
        let weight = message.input.weight(message.uploads.iter().map(|upload| upload.bytes.len()));
        let can_come_back = message.origin.reply_to.is_none();
        let _room = can_come_back.then(|| self.gate.store.make_room(&message.origin, weight)).transpose()?;
        let counted = self.count(&message.origin, &message.input);
        let mut message = match self.admit(message, &counted).await? {
            Ok(prepared) => prepared,
            Err(refusal) => return Ok(refusal),
        };
        let config = self.gate.config.clone();
        let accept = async move |tx: &mut Tx| {
            let Prepared { run, dedupe_key, photos } = &mut message;
            tx.lock(&run.origin.conversation).await?;
            let queue = tx.queue_of(&run.origin.conversation).await?;
            let refusal = match queue.active >= MOST_IN_LINE && is_users(&run.input) {
                true => Some(Accepted::TooFast {
                    wait: Duration::from_secs(1),
                    cause: format!("{MOST_IN_LINE} messages of this conversation are waiting for an answer."),
                }),
                false => count_for_all(tx, &counted).await?,
            };
            if let Some(refusal) = refusal {
                return Ok(repeat(tx, &message).await?.unwrap_or(refusal));
            }
            run.created_at = tx.now();
            if queue.active == 0 && tx.may_begin(&run.origin, if can_come_back { weight } else { 0 }).await? {
                run.status = RunStatus::Running;
            }
            if !tx.insert_run(run, &queue, dedupe_key.as_deref()).await? {
                return repeat(tx, &message).await?.context("the earlier run has gone");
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
        let _room = items.first().map(|item| self.gate.store.make_room(&item.origin, 1)).transpose()?;
        let (batch, mut prepared) = (Batch { id: BatchId::generate(), parallel }, Vec::new());
        let mut counts = BTreeMap::new();
        for item in items {
            let counted =
                counts.entry(item.origin.requester.id.clone()).or_insert_with(|| self.count(&item.origin, &item.input));
            prepared.push(self.admit(item, counted).await?);
        }
        let accept = async move |tx: &mut Tx| {
            let (mut accepted, mut refusals) = (Vec::new(), HashMap::new());
            for (user, counted) in &counts {
                refusals.extend(count_for_all(tx, counted).await?.map(|refusal| (user, refusal)));
            }
            for item in prepared {
                accepted.push(match item {
                    Ok(item) => match refusals.get(&item.run.origin.requester.id) {
                        Some(refusal) => repeat(tx, &item).await?.unwrap_or(refusal.clone()),
                        None => hold(tx, item, &batch).await?,
                    },
                    Err(refusal) => refusal,
                });
            }
            tx.release_from(&batch).await.map(|()| accepted)
        };
        self.gate.store.write(accept).await
    }

    /// A message that has come before gets its earlier run, however fast its user is writing.
    async fn admit(&self, message: Incoming, counted: &Counted) -> Result<Result<Prepared, Accepted>> {
        match counted {
            Err(refusal) if !self.has_come_before(&message).await? => Ok(Err(refusal.clone())),
            _ => Ok(prepare(&self.gate, message).await?.map_err(Accepted::Unfit)),
        }
    }

    fn count(&self, origin: &Origin, input: &Input) -> Counted {
        let Some(rate) = self.rates.get(&origin.agent).filter(|_| is_users(input)) else { return Ok(None) };
        let a_minute = self.gate.config.agents[&origin.agent].limits.unwrap_or_default().messages_a_minute;
        rate.count(&origin.requester.id, &self.gate.store).map_err(|wait| Accepted::past_rate(wait, a_minute.get()))
    }

    async fn has_come_before(&self, message: &Incoming) -> Result<bool> {
        let Some(key) = message.stored_key() else { return Ok(false) };
        Ok(self.gate.store.read().await?.run_by_dedupe_key(&key).await?.is_some())
    }
}

/// Whether it counts towards the user's limits.
fn is_users(input: &Input) -> bool {
    !matches!(input, Input::Canned(Canned::SlowDown) | Input::Reset { by: Some(_) })
}

/// Returns the refusal, if the user has written too much through all processes together.
async fn count_for_all(tx: &mut Tx, counted: &Counted) -> Result<Option<Accepted>> {
    let Ok(Some(pace)) = counted else { return Ok(None) };
    Ok((!tx.take_turn(pace).await?).then(|| Accepted::past_rate(pace.every, pace.burst)))
}

async fn hold(tx: &mut Tx, mut item: Prepared, batch: &Batch) -> Result<Accepted> {
    let Prepared { run, dedupe_key, photos } = &mut item;
    (run.status, run.batch, run.created_at) = (RunStatus::Held, Some(batch.clone()), tx.now());
    if !tx.insert_idle_run(run, dedupe_key.as_deref()).await? {
        return repeat(tx, &item).await?.context("the earlier run has gone");
    }
    tx.insert_images(&run.origin, &run.files).await?;
    for photo in photos {
        tx.insert_photo(&run.origin.conversation, photo).await?;
    }
    Ok(Accepted::New(run.id))
}

/// `None` if no message has had its key.
async fn repeat(tx: &mut Tx, Prepared { run, dedupe_key, .. }: &Prepared) -> Result<Option<Accepted>> {
    let earlier = tx.run_by_dedupe_key(dedupe_key.as_deref().unwrap_or_default()).await?;
    let as_sent = |Run { origin, input, given, files, .. }: &Run| {
        serde_json::to_string(&(&origin.conversation, &origin.requester, input, given, files)).ok()
    };
    Ok(earlier.map(|earlier| Accepted::Repeat { run: earlier.id, is_same: as_sent(&earlier) == as_sent(run) }))
}
