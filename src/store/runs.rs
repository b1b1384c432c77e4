//! Runs: the queue of each conversation, its leases, and its history.

use super::db::{Row, json, params};
use super::{Db, Tx};
use crate::domain::{ConversationKey, Input, Run, RunId, RunRecord, RunStatus};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::time::Duration;

/// How long a silent worker keeps a run or a delivery.
pub const LEASE: Duration = Duration::from_secs(10);

/// Whether the run in `runs` is first in line in its conversation.
macro_rules! has_the_turn {
    () => {
        "NOT EXISTS (SELECT 1 FROM runs other WHERE other.conversation = runs.conversation AND other.ended_at IS NULL
                     AND (other.status = 'running' OR other.status = 'queued' AND other.position < runs.position))"
    };
}

/// A conversation's open runs.
pub struct Queue {
    last_position: i64,
    /// A run is running or queued.
    pub is_busy: bool,
    /// The conversation has never had a run.
    pub is_new: bool,
}

fn read(row: &Row) -> Result<Run> {
    Ok(Run {
        id: row.parsed("id")?,
        origin: row.json("origin")?,
        input: row.json("input")?,
        context: row.json("context")?,
        status: row.parsed("status")?,
        fence: row.integer("fence")?,
        takeovers: row.integer("takeovers")?,
        recalled: row.json("recalled")?,
        steps: row.json("steps")?,
        output: row.json("output")?,
        error: row.json("error")?,
        created_at: row.time("created_at")?,
        ended_at: row.maybe_time("ended_at")?,
    })
}

impl Db {
    pub async fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        self.one("SELECT * FROM runs WHERE id = $1", params![id], read).await
    }

    pub async fn run_record(&mut self, id: RunId) -> Result<Option<RunRecord>> {
        let Some(run) = self.run(id).await? else { return Ok(None) };
        Ok(Some(RunRecord { run, calls: self.calls_of_run(id).await? }))
    }

    pub async fn run_by_dedupe_key(&mut self, key: &str) -> Result<Option<Run>> {
        self.one("SELECT * FROM runs WHERE dedupe_key = $1", params![key], read).await
    }

    /// The last `count` runs to end since the conversation was reset, oldest first, and then the open ones.
    /// `remembered_only` leaves out commands and whatever else the model is not to see.
    pub async fn recent_runs(
        &mut self,
        conversation: &ConversationKey,
        count: u32,
        remembered_only: bool,
    ) -> Result<Vec<Run>> {
        let sql =
            "SELECT * FROM (SELECT * FROM runs WHERE conversation = $1 AND ended_at IS NOT NULL AND remembered >= $3
                                  ORDER BY ended_at DESC LIMIT $2) AS ended
                   UNION ALL
                   SELECT * FROM runs WHERE conversation = $1 AND ended_at IS NULL AND remembered >= $3
                                        AND (status <> 'running' OR $3 = 0)";
        let mut runs = self.all(sql, params![conversation, i64::from(count), remembered_only], read).await?;
        runs.sort_by_key(|run| (run.ended_at.unwrap_or(Timestamp::MAX), run.created_at));
        let reset = runs.iter().rposition(|run| run.input == Input::Reset && run.ended_at.is_some());
        Ok(runs.split_off(reset.unwrap_or(0)))
    }

    /// The runs that are queued after one in its conversation, in order.
    pub async fn queued_behind(&mut self, run: &Run) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE conversation = $1 AND ended_at IS NULL AND status = 'queued'
                                      AND position > (SELECT position FROM runs WHERE id = $2)
                   ORDER BY position LIMIT 50";
        self.all(sql, params![&run.origin.conversation, run.id], read).await
    }

    /// Runs whose worker has gone silent, and queued ones whose turn it is.
    pub async fn due_runs(&mut self, now: Timestamp, limit: i64) -> Result<Vec<Run>> {
        let sql = concat!(
            "SELECT * FROM runs WHERE due_at <= $1 AND (status = 'running' OR ",
            has_the_turn!(),
            ") ORDER BY due_at LIMIT $2"
        );
        self.all(sql, params![now, limit], read).await
    }
}

impl Tx {
    pub async fn queue_of(&mut self, conversation: &ConversationKey) -> Result<Queue> {
        let sql = "SELECT COALESCE(MAX(position), 0) AS last, COUNT(due_at) AS active,
                          (SELECT id FROM runs WHERE conversation = $1 LIMIT 1) AS any_run
                   FROM runs WHERE conversation = $1 AND ended_at IS NULL";
        let read = |row: &Row| {
            let is_new = row.maybe_text("any_run")?.is_none();
            Ok(Queue { last_position: row.integer("last")?, is_busy: row.integer("active")? > 0, is_new })
        };
        self.one(sql, params![conversation], read).await?.context("an aggregate gave no row")
    }

    /// Puts a run at the end of its conversation's queue. Returns false if one with the same `dedupe_key` exists.
    pub async fn insert_run(&mut self, run: &Run, queue: &Queue, dedupe_key: Option<&str>) -> Result<bool> {
        let sql =
            "INSERT INTO runs (id, conversation, position, status, due_at, fence, takeovers, remembered, dedupe_key,
                                     created_at, origin, input, context, steps)
                   VALUES ($1, $2, $3, $4, $5, $6, 0, $7, $8, $9, $10, $11, $12, '[]')
                   ON CONFLICT (dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING";
        let remembered = matches!(run.input, Input::Text(_) | Input::RaiseAgain(_) | Input::Staff | Input::Reset);
        let params = params![
            run.id,
            &run.origin.conversation,
            queue.last_position + 1,
            <&str>::from(run.status),
            self.due_time(run),
            run.fence,
            remembered,
            dedupe_key,
            run.created_at,
            json(&run.origin),
            json(&run.input),
            json(&run.context),
        ];
        Ok(self.execute(sql, params).await? == 1)
    }

    fn due_time(&self, run: &Run) -> Option<Timestamp> {
        match run.status {
            RunStatus::Running => Some(self.now() + LEASE),
            RunStatus::Queued => Some(self.now()),
            _ => None,
        }
    }

    /// Takes the lease on a run whose turn it is, or whose worker has gone silent.
    pub async fn claim_run(&mut self, id: RunId) -> Result<Option<Run>> {
        let sql = concat!(
            "UPDATE runs SET status = 'running', fence = fence + 1, due_at = $3,
                             takeovers = takeovers + CASE status WHEN 'running' THEN 1 ELSE 0 END
             WHERE id = $1 AND (status = 'running' AND due_at <= $2 OR status IN ('queued', 'waiting') AND ",
            has_the_turn!(),
            ")
             RETURNING *"
        );
        let now = self.now();
        self.one(sql, params![id, now, now + LEASE], read).await
    }

    /// Puts a waiting run back in line.
    pub async fn queue_run(&mut self, id: RunId) -> Result<()> {
        let now = self.now();
        let sql = "UPDATE runs SET status = 'queued', due_at = $2 WHERE id = $1 AND status = 'waiting'";
        self.execute(sql, params![id, now]).await.map(drop)
    }

    /// Returns false if another worker has taken the run.
    pub async fn renew_run(&mut self, id: RunId, fence: i64) -> Result<bool> {
        let until = self.now() + LEASE;
        let sql = "UPDATE runs SET due_at = $3 WHERE id = $1 AND fence = $2 AND status = 'running'";
        Ok(self.execute(sql, params![id, fence, until]).await? == 1)
    }

    /// Stores a run's progress and status. Fails if another worker has taken it.
    /// Returns the run that is next in line in the conversation.
    pub async fn save_run(&mut self, run: &Run) -> Result<Option<RunId>> {
        let sql = "UPDATE runs SET status = $3, due_at = $4, ended_at = $5, output = $6, error = $7, steps = $8, recalled = $9,
                                   takeovers = 0
                   WHERE id = $1 AND fence = $2 AND ended_at IS NULL
                   RETURNING (SELECT next.id FROM runs next WHERE next.conversation = $10 AND next.ended_at IS NULL
                              AND next.status = 'queued' AND next.id <> $1 ORDER BY next.position LIMIT 1) AS next_id";
        let params = params![
            run.id,
            run.fence,
            <&str>::from(run.status),
            self.due_time(run),
            run.ended_at,
            run.output.as_ref().map(json),
            run.error.as_ref().map(json),
            json(&run.steps),
            run.recalled.as_ref().map(json),
            &run.origin.conversation,
        ];
        let saved = self.one(sql, params, |row| row.maybe_parsed("next_id")).await?;
        saved.with_context(|| format!("another worker has taken over {}", run.id))
    }

    /// Gives a claimed run a new text, and ends the queued runs whose messages are now in it.
    pub async fn merge_runs(&mut self, run: &Run, text: &str, merged: &[Run]) -> Result<()> {
        let sql = "UPDATE runs SET input = $3 WHERE id = $1 AND fence = $2 AND status = 'running'";
        let is_ours = self.execute(sql, params![run.id, run.fence, json(&Input::Text(text.into()))]).await? == 1;
        ensure!(is_ours, "another worker has taken over {}", run.id);
        for run in merged {
            let sql = "UPDATE runs SET status = 'completed', due_at = NULL, ended_at = $2, remembered = 0, input = $3 WHERE id = $1";
            let now = self.now();
            self.execute(sql, params![run.id, now, json(&Input::Gathered)]).await?;
        }
        Ok(())
    }

    /// Keeps the open runs that arrived before `reset` out of the history, and returns them.
    pub async fn forget_runs_before(&mut self, reset: &Run) -> Result<Vec<RunId>> {
        let sql = "UPDATE runs SET remembered = 0
                   WHERE conversation = $1 AND ended_at IS NULL AND position < (SELECT position FROM runs WHERE id = $2)
                   RETURNING id";
        self.all(sql, params![&reset.origin.conversation, reset.id], |row| row.parsed("id")).await
    }

    /// Ends every lease, and every pause between deliveries. Only for a server that knows that it is alone.
    pub async fn expire_leases(&mut self) -> Result<()> {
        self.execute("UPDATE runs SET due_at = 0 WHERE due_at IS NOT NULL", params![]).await?;
        self.execute("UPDATE deliveries SET due_at = 0 WHERE state = 'pending'", params![]).await.map(drop)
    }
}
