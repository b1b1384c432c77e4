//! The built-in memory: the runs of one history, and their summary.

use super::db::{Row, json, params};
use super::runs::{oldest_first, read};
use super::{Db, Topic, Tx, Update};
use crate::domain::{ConversationKey, Origin, Run, RunId};
use anyhow::Result;
use jiff::Timestamp;

/// A summary that this process has taken on to bring up to date.
#[derive(Clone)]
pub struct SummaryJob {
    pub history: String,
    /// Of the latest message.
    pub origin: Origin,
    pub summary: Option<String>,
    /// The end of the last run that is in it, or that was forgotten.
    pub summarised_until: Timestamp,
    claimed_until: Timestamp,
}

impl Db {
    /// The last `count` runs of a history to end, oldest first, and then those of `conversation` that have begun and
    /// are not running.
    pub async fn remembered_runs(
        &mut self,
        history: &str,
        count: u32,
        conversation: &ConversationKey,
    ) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM (
                       SELECT * FROM runs
                       WHERE history = $1 AND ended_at > COALESCE((SELECT cleared_at FROM memories WHERE history = $1), 0)
                       ORDER BY ended_at DESC LIMIT $2) AS ended
                   UNION ALL
                   SELECT * FROM runs WHERE conversation = $3 AND ended_at IS NULL AND history = $1
                                        AND status IN ('queued', 'waiting') AND steps <> '[]'";
        Ok(oldest_first(self.all(sql, params![history, i64::from(count), conversation], read).await?))
    }

    pub async fn summary_of(&mut self, history: &str) -> Result<Option<String>> {
        let sql = "SELECT summary FROM memories WHERE history = $1";
        Ok(self.one(sql, params![history], |row| row.json("summary")).await?.flatten())
    }

    pub async fn has_due_summaries(&mut self, now: Timestamp) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM memories WHERE due_at <= $1 LIMIT 1", params![now], |_| Ok(())).await?.is_some())
    }

    /// The first `limit` runs that have left the window and are not in the summary. It goes back at most 1,000, so
    /// that switching summaries on does not have years of chat read.
    pub async fn runs_to_summarise(&mut self, job: &SummaryJob, window: u32, limit: u32) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE id IN (SELECT id FROM runs WHERE history = $1 AND ended_at > $2
                                                   ORDER BY ended_at DESC LIMIT 1000 OFFSET $4)
                   ORDER BY ended_at LIMIT $3";
        let params = params![job.history.as_str(), job.summarised_until, i64::from(limit), i64::from(window)];
        self.all(sql, params, read).await
    }
}

impl Tx {
    /// The runs themselves stay on record.
    pub async fn clear_history(&mut self, history: &str, until: Timestamp) -> Result<()> {
        let sql = "INSERT INTO memories (history, cleared_at, summarised_until) VALUES ($1, $2, $2)
                   ON CONFLICT (history) DO UPDATE SET cleared_at = $2, summarised_until = $2, summary = NULL,
                                                       due_at = NULL, origin = NULL
                   WHERE memories.cleared_at < $2";
        self.execute(sql, params![history, until]).await.map(drop)
    }

    pub async fn forget_run(&mut self, run: RunId) -> Result<()> {
        self.execute("UPDATE runs SET history = NULL WHERE id = $1", params![run]).await.map(drop)
    }

    pub async fn want_summary(&mut self, history: &str, origin: &Origin) -> Result<()> {
        // If it is being written, its worker will find the time changed and go round again.
        let sql =
            "INSERT INTO memories (history, cleared_at, summarised_until, due_at, origin) VALUES ($1, 0, 0, $2, $3)
                   ON CONFLICT (history) DO UPDATE SET due_at = COALESCE(memories.due_at + 1, $2), origin = $3";
        self.announce(Topic::DueSummaries, Update::Changed);
        let now = self.now();
        self.execute(sql, params![history, now, json(origin)]).await.map(drop)
    }

    pub async fn claim_summaries(&mut self, until: Timestamp, limit: i64) -> Result<Vec<SummaryJob>> {
        let sql = "UPDATE memories SET due_at = $2 WHERE due_at <= $1
                     AND history IN (SELECT history FROM memories WHERE due_at <= $1 ORDER BY due_at LIMIT $3)
                   RETURNING *";
        let read = |row: &Row| {
            Ok(SummaryJob {
                history: row.parsed("history")?,
                origin: row.json("origin")?,
                summary: row.json("summary")?,
                summarised_until: row.time("summarised_until")?,
                claimed_until: row.time("due_at")?,
            })
        };
        let now = self.now();
        self.all(sql, params![now, until, limit], read).await
    }

    /// Does nothing if the history has been cleared meanwhile.
    pub async fn save_summary(&mut self, job: &SummaryJob, summary: &str, until: Timestamp) -> Result<()> {
        let sql =
            "UPDATE memories SET summary = $3, summarised_until = $4 WHERE history = $1 AND summarised_until = $2";
        self.execute(sql, params![job.history.as_str(), job.summarised_until, json(&summary), until]).await.map(drop)
    }

    pub async fn release_summary(&mut self, job: &SummaryJob) -> Result<()> {
        let sql = "UPDATE memories SET due_at = CASE due_at WHEN $2 THEN NULL ELSE $3 END
                   WHERE history = $1 AND due_at IS NOT NULL";
        let now = self.now();
        self.execute(sql, params![job.history.as_str(), job.claimed_until, now]).await.map(drop)
    }
}
