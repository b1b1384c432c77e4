//! Runs: the queue of each conversation, and its leases.

use super::db::{Query, Row, json, params};
use super::{Db, LEASE, Tx};
use crate::domain::{Call, CallId, ConversationKey, Input, Run, RunId, RunRecord, RunStatus};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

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
    /// How many are running or queued.
    pub active: i64,
    /// The conversation has never had a run.
    pub is_new: bool,
}

pub(super) fn read(row: &Row) -> Result<Run> {
    Ok(Run {
        id: row.parsed("id")?,
        origin: row.json("origin")?,
        input: row.json("input")?,
        given: row.json("given")?,
        files: row.json::<Option<_>>("files")?.unwrap_or_default(),
        history: row.maybe_parsed("history")?,
        batch: row.json("batch")?,
        usage: row.json("usage")?,
        charges: Vec::new(),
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

/// By when they ended, with the open ones last.
pub(super) fn oldest_first(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_by_key(|run| (run.ended_at.unwrap_or(Timestamp::MAX), run.created_at));
    runs
}

fn files_of(run: &Run) -> Option<String> {
    (!run.files.is_empty()).then(|| json(&run.files))
}

impl Db {
    pub async fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        self.one("SELECT * FROM runs WHERE id = $1", params![id], read).await
    }

    pub async fn run_record(&mut self, id: RunId) -> Result<Option<RunRecord>> {
        let Some(run) = self.run(id).await? else { return Ok(None) };
        self.record_of(run).await.map(Some)
    }

    pub async fn record_of(&mut self, run: Run) -> Result<RunRecord> {
        let (calls, mut helpers) = (self.calls_of_run(run.id).await?, Vec::new());
        for call in calls.iter().filter(|call| call.is_delegated()) {
            if let Some(helper) = self.run_for(call.id).await? {
                helpers.push(Box::pin(self.record_of(helper)).await?);
            }
        }
        Ok(RunRecord { run, calls, helpers })
    }

    /// The sub-agent's run for a delegated call.
    pub async fn run_for(&mut self, call: CallId) -> Result<Option<Run>> {
        self.run_by_dedupe_key(&call.to_string()).await
    }

    pub async fn run_by_dedupe_key(&mut self, key: &str) -> Result<Option<Run>> {
        self.one("SELECT * FROM runs WHERE dedupe_key = $1", params![key], read).await
    }

    /// The last `count` runs to end since the conversation was reset, oldest first, and then the open ones.
    pub async fn recent_runs(&mut self, conversation: &ConversationKey, count: u32) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM (SELECT * FROM runs WHERE conversation = $1 AND ended_at IS NOT NULL
                                  ORDER BY ended_at DESC LIMIT $2) AS ended
                   UNION ALL
                   SELECT * FROM runs WHERE conversation = $1 AND ended_at IS NULL";
        let mut runs = oldest_first(self.all(sql, params![conversation, i64::from(count)], read).await?);
        let reset = runs.iter().rposition(|run| matches!(run.input, Input::Reset { .. }) && run.ended_at.is_some());
        Ok(runs.split_off(reset.unwrap_or(0)))
    }

    /// The runs that are queued after one in its conversation, in order.
    pub async fn queued_behind(&mut self, run: &Run) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE conversation = $1 AND ended_at IS NULL AND status = 'queued'
                                      AND position > (SELECT position FROM runs WHERE id = $2)
                   ORDER BY position LIMIT 50";
        self.all(sql, params![&run.origin.conversation, run.id], read).await
    }

    pub async fn next_in_line(&mut self, conversation: &ConversationKey) -> Result<Option<RunId>> {
        let sql = "SELECT id FROM runs WHERE conversation = $1 AND ended_at IS NULL AND status = 'queued'
                   ORDER BY position, id LIMIT 1";
        self.one(sql, params![conversation], |row| row.parsed("id")).await
    }

    /// Leaves out the new messages of the `full` entrances.
    pub(super) async fn due_runs(&mut self, now: Timestamp, full: &[&str], limit: usize) -> Result<Vec<Run>> {
        let mut query = Query::new(concat!("SELECT * FROM runs WHERE (status = 'running' OR ", has_the_turn!(), ")"));
        query.add("AND due_at <= ?", params![now]);
        for entrance in full {
            query.add(
                "AND (status = 'running' OR steps <> '[]' OR conversation NOT LIKE ?)",
                params![format!("{entrance}%")],
            );
        }
        query.add("ORDER BY due_at LIMIT ?", params![limit as i64]);
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }
}

impl Tx {
    pub async fn queue_of(&mut self, conversation: &ConversationKey) -> Result<Queue> {
        let sql = "SELECT COALESCE(MAX(position), 0) AS last, COUNT(due_at) AS active,
                          (SELECT id FROM runs WHERE conversation = $1 LIMIT 1) AS any_run
                   FROM runs WHERE conversation = $1 AND ended_at IS NULL";
        let read = |row: &Row| {
            let is_new = row.maybe_text("any_run")?.is_none();
            Ok(Queue { last_position: row.integer("last")?, active: row.integer("active")?, is_new })
        };
        self.one(sql, params![conversation], read).await?.context("an aggregate gave no row")
    }

    /// Puts a run at the end of its conversation's queue. Returns false if one with the same `dedupe_key` exists.
    pub async fn insert_run(&mut self, run: &Run, queue: &Queue, dedupe_key: Option<&str>) -> Result<bool> {
        self.insert_run_at(run, queue.last_position + 1, dedupe_key).await
    }

    /// A sub-agent's run has the place of its caller, so that no later message comes between them.
    pub async fn insert_helper(&mut self, run: &Run, call: &Call) -> Result<()> {
        let sql = "SELECT position FROM runs WHERE id = $1";
        let position = self.one(sql, params![call.run_id], |row| row.integer("position")).await?;
        self.insert_run_at(run, position.context("the call's run has gone")?, Some(&call.id.to_string()))
            .await
            .map(drop)
    }

    /// For a run that is in no queue, because it is held or has ended.
    pub async fn insert_idle_run(&mut self, run: &Run, dedupe_key: Option<&str>) -> Result<bool> {
        self.insert_run_at(run, 0, dedupe_key).await
    }

    async fn insert_run_at(&mut self, run: &Run, position: i64, dedupe_key: Option<&str>) -> Result<bool> {
        let sql = "INSERT INTO runs (id, conversation, position, status, due_at, fence, takeovers, history, dedupe_key,
                                     created_at, origin, input, given, steps, files, batch, usage, ended_at, agent)
                   VALUES ($1, $2, $3, $4, $5, $6, 0, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
                   ON CONFLICT (dedupe_key) WHERE dedupe_key IS NOT NULL DO NOTHING";
        let params = params![
            run.id,
            &run.origin.conversation,
            position,
            <&str>::from(run.status),
            self.due_time(run),
            run.fence,
            run.history.as_deref(),
            dedupe_key,
            run.created_at,
            json(&run.origin),
            json(&run.input),
            json(&run.given),
            json(&run.steps),
            files_of(run),
            run.batch.as_ref().map(json),
            json(&run.usage),
            run.ended_at,
            (run.task().is_none() && run.input != Input::Gathered).then_some(run.origin.first_agent().as_str()),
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

    /// Stores a run's progress and status. Fails if another worker has taken it.
    /// Returns the run that is next in line in the conversation.
    pub async fn save_run(&mut self, run: &mut Run) -> Result<Option<RunId>> {
        for charge in std::mem::take(&mut run.charges) {
            run.usage = run.usage + charge.usage;
            self.charge(&run.origin, &charge);
        }
        let sql = "UPDATE runs SET status = $3, due_at = $4, ended_at = $5, output = $6, error = $7, steps = $8, recalled = $9, takeovers = 0, usage = $11, files = COALESCE($12, files)
                   WHERE id = $1 AND fence = $2 AND ended_at IS NULL
                   RETURNING (SELECT next.id FROM runs next WHERE next.conversation = $10 AND next.ended_at IS NULL
                              AND next.status = 'queued' AND next.id <> $1 ORDER BY next.position, next.id LIMIT 1) AS next_id";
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
            json(&run.usage),
            files_of(run),
        ];
        let saved = self.one(sql, params, |row| row.maybe_parsed("next_id")).await?;
        saved.with_context(|| format!("another worker has taken over {}", run.id))
    }

    /// Stores the new text and files of a claimed run, and ends the queued runs whose messages are now in it.
    pub async fn merge_runs(&mut self, run: &Run, merged: &[Run]) -> Result<()> {
        let sql = "UPDATE runs SET input = $3, files = $4 WHERE id = $1 AND fence = $2 AND status = 'running'";
        let is_ours = self.execute(sql, params![run.id, run.fence, json(&run.input), files_of(run)]).await? == 1;
        ensure!(is_ours, "another worker has taken over {}", run.id);
        for run in merged {
            let sql = "UPDATE runs SET status = 'completed', due_at = NULL, ended_at = $2, history = NULL, files = NULL, agent = NULL, input = $3 WHERE id = $1";
            let now = self.now();
            self.execute(sql, params![run.id, now, json(&Input::Gathered)]).await?;
        }
        Ok(())
    }

    /// Keeps the open runs that arrived before `reset` out of the history, and returns them.
    pub async fn forget_runs_before(&mut self, reset: &Run) -> Result<Vec<RunId>> {
        let sql = "UPDATE runs SET history = NULL
                   WHERE conversation = $1 AND ended_at IS NULL AND CASE status WHEN 'held' THEN id < $2 ELSE position < (SELECT position FROM runs WHERE id = $2) END
                   RETURNING id";
        self.all(sql, params![&reset.origin.conversation, reset.id], |row| row.parsed("id")).await
    }
}
