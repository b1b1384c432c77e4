//! Finding what there is to erase or to export: of a conversation, of a user, or from before some time.

use super::calls::{read, select_calls};
use super::db::{Query, Row, holding, params, texts};
use super::{Db, Depth};
use crate::domain::{Call, ConversationKey, Handoff, Origin, RunId};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

/// A run, without what was said in it.
#[derive(Clone)]
pub struct Trace {
    pub run: RunId,
    pub origin: Origin,
    /// Whether it is part of its agent's memory.
    pub is_remembered: bool,
    pub ended_at: Option<Timestamp>,
}

fn read_trace(row: &Row) -> Result<Trace> {
    let is_remembered = row.maybe_text("history")?.is_some();
    Ok(Trace {
        run: row.parsed("id")?,
        origin: row.json("origin")?,
        is_remembered,
        ended_at: row.maybe_time("ended_at")?,
    })
}

impl Db {
    pub async fn traces_in(&mut self, conversation: &ConversationKey) -> Result<Vec<Trace>> {
        let sql = "SELECT id, origin, history, ended_at FROM runs WHERE conversation = $1";
        self.all(sql, params![conversation], read_trace).await
    }

    /// Every run whose requester has one of these fields and values, oldest first, and perhaps some others.
    /// It reads all runs, because an index would slow every message for the sake of a rare request.
    pub async fn traces_with(&mut self, fields: &[(&str, &str)]) -> Result<Vec<Trace>> {
        let mut query = Query::new("SELECT id, origin, history, ended_at FROM runs WHERE 1 = 0");
        for (field, value) in fields {
            query.add("OR origin LIKE ?", params![holding(field, value)]);
        }
        let mut traces = self.scan(AssertSqlSafe(query.sql), query.params, read_trace).await?;
        traces.sort_by_key(|trace| trace.run);
        Ok(traces)
    }

    /// The next runs that began before `cutoff` and have not been erased to this depth.
    pub async fn traces_before(
        &mut self,
        cutoff: Timestamp,
        depth: Depth,
        after: RunId,
        limit: i64,
    ) -> Result<Vec<Trace>> {
        let sql = "SELECT id, origin, history, ended_at FROM runs WHERE id > $1 AND id < $2 AND erased < $3 ORDER BY id LIMIT $4";
        self.scan(sql, params![after, RunId::first_at(cutoff), depth as i64, limit], read_trace).await
    }

    /// Whether a run is at work or in line.
    pub async fn has_work_in(&mut self, conversation: &ConversationKey) -> Result<bool> {
        let sql = "SELECT id FROM runs WHERE conversation = $1 AND ended_at IS NULL AND status <> 'waiting' LIMIT 1";
        Ok(self.one(sql, params![conversation], |_| Ok(())).await?.is_some())
    }

    pub async fn has_run_open_since(&mut self, conversation: &ConversationKey, time: Timestamp) -> Result<bool> {
        let sql = "SELECT id FROM runs WHERE conversation = $1 AND ended_at IS NULL AND created_at < $2 LIMIT 1";
        Ok(self.one(sql, params![conversation, time], |_| Ok(())).await?.is_some())
    }

    pub async fn calls_of_all(&mut self, traces: &[Trace]) -> Result<Vec<Call>> {
        let mut calls = Vec::new();
        for some in traces.chunks(super::erasure::RUNS_A_STATEMENT) {
            let mut query = Query::new(select_calls!("FROM calls LEFT JOIN approvals ON approvals.id = approval_id"));
            query.add("WHERE run_id IN (?)", texts(some.iter().map(|trace| trace.run.to_string())));
            calls.extend(self.all(AssertSqlSafe(query.sql), query.params, read).await?);
        }
        Ok(calls)
    }

    pub async fn reviewed_calls_for(&mut self, action: &str) -> Result<Vec<Call>> {
        let sql = select_calls!("FROM calls JOIN approvals ON approvals.id = approval_id WHERE action = $1");
        self.all(sql, params![action], read).await
    }

    pub async fn handoffs_in(&mut self, conversation: &ConversationKey) -> Result<Vec<Handoff>> {
        self.all("SELECT record FROM handoffs WHERE conversation = $1", params![conversation], |row| row.json("record"))
            .await
    }

    /// Where the runs that are still part of a history came from.
    pub async fn origins_of_history(&mut self, history: &str) -> Result<Vec<Origin>> {
        let sql = "SELECT DISTINCT origin FROM runs WHERE history = $1 AND ended_at IS NOT NULL";
        self.all(sql, params![history], |row| row.json("origin")).await
    }

    pub async fn is_in_use(&mut self, history: &str) -> Result<bool> {
        let sql = "SELECT id FROM runs WHERE history = $1 AND ended_at IS NOT NULL LIMIT 1";
        Ok(self.one(sql, params![history], |_| Ok(())).await?.is_some())
    }
}
