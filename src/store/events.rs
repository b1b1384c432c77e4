//! The audit log.

use super::db::{params, placeholders};
use super::{Db, Tx};
use crate::domain::{Event, EventId, EventKind};
use anyhow::Result;
use sqlx::AssertSqlSafe;

const COLUMNS: usize = 6;
/// Each number of rows is a prepared statement of its own.
const ROWS_A_STATEMENT: usize = 32;

impl Db {
    /// Oldest first.
    pub async fn events_of(&mut self, subject: &str) -> Result<Vec<Event>> {
        self.all("SELECT * FROM events WHERE subject = $1 ORDER BY at, id", params![subject], |row| {
            Ok(Event {
                at: row.time("at")?,
                subject: row.parsed("subject")?,
                kind: row.parsed("kind")?,
                actor: row.maybe_parsed("actor")?,
                detail: row.parsed("detail")?,
            })
        })
        .await
    }
}

impl Tx {
    pub fn audit(&mut self, subject: impl ToString, kind: EventKind, actor: Option<&str>, detail: impl Into<String>) {
        let (subject, actor) = (subject.to_string(), actor.map(Into::into));
        self.events.push(Event { at: self.now(), subject, kind, actor, detail: detail.into() });
    }

    pub(super) async fn write_events(&mut self) -> Result<()> {
        while !self.events.is_empty() {
            let count = self.events.len().min(ROWS_A_STATEMENT);
            let rows: Vec<_> =
                (0..count).map(|row| format!("({})", placeholders(row * COLUMNS + 1, COLUMNS))).collect();
            let sql = format!("INSERT INTO events (subject, id, at, kind, actor, detail) VALUES {}", rows.join(", "));
            let params = self.events.drain(..count).flat_map(|event| {
                params![
                    event.subject,
                    EventId::generate().to_string(),
                    event.at,
                    <&str>::from(event.kind),
                    event.actor,
                    event.detail
                ]
            });
            self.db.execute(AssertSqlSafe(sql), params.collect()).await?;
        }
        Ok(())
    }
}
