//! The audit log. A commit appends its events to whichever chain no other commit is holding, and starts a new
//! chain if all are held, so no writer ever waits for another. SQLite has one writer, and so one chain.

use super::db::{Row, holding, json, params};
use super::{Db, Tx};
use crate::domain::{ChainHead, Event, EventKind, sha256};
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sqlx::AssertSqlSafe;

macro_rules! select_events {
    ($rest:literal) => {
        concat!("SELECT events.*, content FROM events LEFT JOIN event_values USING (chain, position) ", $rest)
    };
}

/// An event that is waiting for its transaction's commit.
pub struct Draft {
    event: Event,
    owner: Option<String>,
}

impl Draft {
    /// Adds values, a struct or a map, that can be erased with the rest of the user `owner`'s.
    pub fn with_values(&mut self, owner: &str, values: impl Serialize) {
        #[derive(Serialize)]
        struct Salted<T> {
            #[serde(flatten)]
            values: T,
            salt: String,
        }
        let values = json(&Salted { values, salt: hex::encode(rand::random::<[u8; 16]>()) });
        self.event.values_hash = Some(sha256(&values));
        (self.event.values, self.owner) = (Some(values), Some(owner.to_owned()));
    }
}

fn read(row: &Row) -> Result<Event> {
    Ok(Event {
        chain: row.parsed("chain")?,
        position: row.integer("position")?,
        at: row.time("at")?,
        subject: row.parsed("subject")?,
        kind: row.parsed("kind")?,
        actor: row.maybe_parsed("actor")?,
        detail: row.parsed("detail")?,
        values: row.maybe_parsed("content")?,
        values_hash: row.maybe_parsed("values_hash")?,
        hash: row.parsed("hash")?,
    })
}

fn read_head(row: &Row) -> Result<ChainHead> {
    Ok(ChainHead { chain: row.parsed("chain")?, length: row.integer("length")?, hash: row.parsed("hash")? })
}

impl Db {
    /// Oldest first.
    pub async fn events_of(&mut self, subject: &str) -> Result<Vec<Event>> {
        self.all(select_events!("WHERE subject = $1 ORDER BY at, position"), params![subject], read).await
    }

    /// The events of a chain that follow position `after`.
    pub async fn events_in(&mut self, chain: &str, after: i64, limit: i64) -> Result<Vec<Event>> {
        let sql = select_events!("WHERE chain = $1 AND position > $2 ORDER BY position LIMIT $3");
        self.all(sql, params![chain, after, limit], read).await
    }

    /// Those with values about a user, oldest first. It reads all values, so it is not for a transaction.
    pub async fn events_about(&mut self, user: &str) -> Result<Vec<Event>> {
        self.scan(select_events!("WHERE owner = $1 ORDER BY at"), params![user], read).await
    }

    /// The making and undoing of a customer's links.
    pub async fn link_events_of(&mut self, customer: &str) -> Result<Vec<Event>> {
        let sql = select_events!(
            "WHERE subject = 'service' AND kind IN ('linked', 'unlinked') AND content LIKE $1 ORDER BY at"
        );
        let events = self.scan(sql, params![holding("customer", customer)], read).await?;
        Ok(events.into_iter().filter(|event| event.value("customer").as_deref() == Some(customer)).collect())
    }

    pub async fn link_events_before(&mut self, cutoff: Timestamp) -> Result<Vec<Event>> {
        let sql = select_events!(
            "WHERE subject = 'service' AND kind IN ('linked', 'unlinked') AND content IS NOT NULL AND at < $1"
        );
        self.scan(sql, params![cutoff], read).await
    }

    pub async fn chain_heads(&mut self) -> Result<Vec<ChainHead>> {
        self.all("SELECT * FROM event_chains ORDER BY chain", params![], read_head).await
    }

    /// Every chain that has an event or a head.
    pub async fn chains(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT chain FROM events UNION SELECT chain FROM event_chains ORDER BY chain";
        self.scan(sql, params![], |row| row.parsed("chain")).await
    }
}

impl Tx {
    pub fn audit(
        &mut self,
        subject: impl ToString,
        kind: EventKind,
        actor: Option<&str>,
        detail: impl Into<String>,
    ) -> &mut Draft {
        let (subject, kind, actor) = (subject.to_string(), <&str>::from(kind).into(), actor.map(Into::into));
        let event = Event { at: self.now(), subject, kind, actor, detail: detail.into(), ..Event::default() };
        self.events.push_mut(Draft { event, owner: None })
    }

    /// Returns how many of them lost their values.
    pub async fn erase_values_of(&mut self, events: &[Event]) -> Result<u64> {
        let mut count = 0;
        for Event { chain, position, .. } in events {
            let sql = "DELETE FROM event_values WHERE chain = $1 AND position = $2";
            count += self.execute(sql, params![chain.as_str(), *position]).await?;
        }
        Ok(count)
    }

    /// The same for the events of one call or handoff, those of this transaction included.
    pub(super) async fn erase_values_about(&mut self, subject: String) -> Result<u64> {
        self.write_events().await?;
        let sql = "DELETE FROM event_values WHERE (chain, position) IN (SELECT chain, position FROM events WHERE subject = $1)";
        self.execute(sql, params![subject]).await
    }

    pub(super) async fn write_events(&mut self) -> Result<()> {
        if self.events.is_empty() {
            return Ok(());
        }
        let sql =
            AssertSqlSafe(format!("SELECT * FROM event_chains ORDER BY chain LIMIT 1 {}", self.skipping_locked()));
        let new_chain = || ChainHead { chain: hex::encode(rand::random::<[u8; 6]>()), ..ChainHead::default() };
        let mut head = self.one(sql, params![], read_head).await?.unwrap_or_else(new_chain);

        let (mut events, mut values) = (Vec::new(), Vec::new());
        for Draft { mut event, owner } in self.events.drain(..) {
            head.append(&mut event);
            let Event { chain, position, at, subject, kind, actor, detail, values: content, values_hash, hash } = event;
            values.extend(content.map(|content| params![chain.as_str(), position, owner, content]));
            events.push(params![chain, position, at, subject, kind, actor, detail, values_hash, hash]);
        }
        self.insert_all("events (chain, position, at, subject, kind, actor, detail, values_hash, hash)", events, "")
            .await?;
        self.insert_all("event_values (chain, position, owner, content)", values, "").await?;
        let sql = "INSERT INTO event_chains (chain, length, hash) VALUES ($1, $2, $3)
                   ON CONFLICT (chain) DO UPDATE SET length = $2, hash = $3";
        self.execute(sql, params![head.chain, head.length, head.hash]).await.map(drop)
    }
}
