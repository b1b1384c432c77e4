//! Histories in PostgreSQL, Redis or MongoDB, laid out as n8n and LangChain lay them out.

mod mongo;
mod postgres;
mod redis;

use super::messages::{Message, exchanges_of};
use crate::config::MemoryStore;
use crate::domain::{Address, Channel, Exchange, MemoryChange, Outgoing, SendError};
use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);
/// No window reaches further back.
const MOST_MESSAGES: usize = 10_000;
/// How many messages others may add between an append and its repeat.
const SLACK: usize = 50;

/// Messages go in flat, and come out as they are stored.
#[async_trait]
trait History: Send + Sync {
    /// The last `count`, oldest first. No more are fetched.
    async fn tail(&self, key: &str, count: usize) -> Result<Vec<Value>>;
    /// All or none.
    async fn append(&self, key: &str, messages: Vec<Value>, ttl: Option<Duration>) -> Result<()>;
    async fn clear(&self, key: &str) -> Result<()>;
}

pub(super) struct External(Box<dyn History>);

impl External {
    pub fn new(settings: &MemoryStore) -> Self {
        Self(match settings {
            MemoryStore::Postgres { url, table } => Box::new(postgres::Table::new(url, table)),
            MemoryStore::Redis { url } => Box::new(redis::Lists::new(url)),
            MemoryStore::Mongodb { url, database, collection } => {
                Box::new(mongo::Documents::new(url, database, collection))
            }
        })
    }

    /// The last `count` exchanges, as they will be once the `unsent` changes have been made.
    pub async fn latest(&self, key: &str, count: usize, unsent: Vec<MemoryChange>) -> Result<Vec<Exchange>, String> {
        let (mut is_cleared, mut coming) = (false, Vec::new());
        for change in unsent {
            match change {
                MemoryChange::Append(messages, _) => coming.extend(messages.iter().filter_map(Message::read)),
                MemoryChange::Clear => (is_cleared, coming) = (true, Vec::new()),
            }
        }
        let coming_ids: HashSet<_> = coming.iter().filter_map(|message| message.id.as_ref()).collect();
        // An exchange has two messages, and two more for each call.
        let mut wanted = (count + 1) * 4;
        loop {
            let stored = if is_cleared { Vec::new() } else { in_time(self.0.tail(key, wanted)).await? };
            let is_whole = stored.len() < wanted || wanted >= MOST_MESSAGES;
            let is_settled = |message: &Message| message.id.as_ref().is_none_or(|id| !coming_ids.contains(id));
            let settled = stored.iter().filter_map(Message::read).filter(is_settled);
            let mut exchanges = exchanges_of(settled.chain(coming.iter().cloned()));
            // The oldest one may lack its start, so one more is needed.
            if is_whole || exchanges.len() > count {
                return Ok(exchanges.split_off(exchanges.len().saturating_sub(count)));
            }
            wanted *= 4;
        }
    }

    /// The outbox may send a change twice.
    async fn apply(&self, key: &str, change: MemoryChange) -> Result<()> {
        let MemoryChange::Append(messages, ttl) = change else { return self.0.clear(key).await };
        let last_id = messages.last().and_then(Message::read).and_then(|message| message.id);
        match self.0.tail(key, SLACK).await?.iter().filter_map(Message::read).any(|stored| stored.id == last_id) {
            true => Ok(()),
            false => self.0.append(key, messages, ttl).await,
        }
    }
}

#[async_trait]
impl Channel for External {
    async fn send(&self, to: &Address, message: Outgoing, _: &mut Option<String>) -> Result<(), SendError> {
        let Outgoing::Memory(change) = message else { return Ok(()) };
        self.apply(&to.to, change).await.map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                SendError::temporary(format!("Cannot write the history: {}", error.root_cause()))
            })
        })
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T, String> {
    let done = tokio::time::timeout(PATIENCE, work).await.map_err(|_| "it did not answer in time")?;
    done.map_err(|error| error.root_cause().to_string())
}

/// The form of Redis and MongoDB.
fn nested(mut message: Value) -> Value {
    let kind = message.as_object_mut().and_then(|fields| fields.shift_remove("type"));
    json!({ "type": kind, "data": message })
}

/// Neither PostgreSQL's JSONB nor a name in BSON can hold a NUL.
fn without_nul(value: Value) -> Value {
    let cleaned = |text: String| text.replace('\0', "\u{fffd}");
    match value {
        Value::String(text) => cleaned(text).into(),
        Value::Array(items) => items.into_iter().map(without_nul).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (cleaned(name), without_nul(field))).collect(),
        plain => plain,
    }
}

fn warn_of_no_index(place: &str, cause: impl std::fmt::Display) {
    tracing::warn!("Could not index the histories in {place}, so reading one gets slower as they grow: {cause}");
}
