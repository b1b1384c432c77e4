//! Calls. Each is read together with its approval.

use super::db::{Query, Row, json, params};
use super::{Db, Tx, Visibility};
use crate::domain::{Call, CallId, ConversationKey, Input, Origin, Run, RunId};
use anyhow::{Context, Result};
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

/// Selects what [`read`] needs from a join of `calls` and `approvals`.
macro_rules! select_calls {
    ($rest:literal) => {
        concat!(
            "SELECT calls.id, run_id, digest, first_digest, policy, calls.state, attempts, untrusted, skipped, created_at, ended_at,
                    origin, frozen, facts, leader, doubtful, raised_again, sequels, result, record ",
            $rest
        )
    };
}
pub(super) use select_calls;

pub(super) fn read(row: &Row) -> Result<Call> {
    Ok(Call {
        id: row.parsed("id")?,
        run_id: row.parsed("run_id")?,
        origin: row.json("origin")?,
        frozen: row.json("frozen")?,
        digest: row.parsed("digest")?,
        first_digest: row.parsed("first_digest")?,
        policy: row.parsed("policy")?,
        facts: row.json("facts")?,
        leader: row.maybe_parsed("leader")?,
        is_doubtful: row.integer("doubtful")? == 1,
        was_raised_again: row.integer("raised_again")? == 1,
        sequels: row.json("sequels")?,
        state: row.parsed("state")?,
        attempts: row.integer("attempts")?,
        result: row.json("result")?,
        is_untrusted: row.integer("untrusted")? == 1,
        skipped: row.maybe_parsed("skipped")?,
        approval: row.json("record")?,
        created_at: row.time("created_at")?,
        ended_at: row.maybe_time("ended_at")?,
    })
}

impl Db {
    pub async fn call(&mut self, id: CallId) -> Result<Option<Call>> {
        let sql = select_calls!("FROM calls LEFT JOIN approvals ON approvals.id = approval_id WHERE calls.id = $1");
        self.one(sql, params![id], read).await
    }

    /// The call whose approval covers this one: the one that it follows up, or itself.
    pub async fn first_of(&mut self, call: &Call) -> Result<Call> {
        match call.leader.filter(|_| call.is_follow_up()) {
            Some(first) => self.call(first).await?.context("the first call has gone"),
            None => Ok(call.clone()),
        }
    }

    pub async fn follow_ups_of(&mut self, first: CallId) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id WHERE leader = $1 AND skipped IS NULL ORDER BY calls.id"
        );
        self.all(sql, params![first], read).await
    }

    pub async fn calls_of_run(&mut self, run: RunId) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id WHERE run_id = $1 ORDER BY calls.id"
        );
        self.all(sql, params![run], read).await
    }

    /// A run's own calls, or the one that it is to send again.
    pub async fn calls_to_work_on(&mut self, run: &Run) -> Result<Vec<Call>> {
        match run.input {
            Input::SendAgain { call, .. } => Ok(Vec::from_iter(self.call(call).await?)),
            _ => self.calls_of_run(run.id).await,
        }
    }

    pub async fn waiting_calls(&mut self, conversation: &ConversationKey) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE conversation = $1 AND calls.state = 'waiting' AND leader IS NULL"
        );
        self.all(sql, params![conversation], read).await
    }

    pub async fn runs_with_waiting_calls(&mut self, conversation: &ConversationKey) -> Result<Vec<RunId>> {
        let sql = "SELECT DISTINCT run_id FROM calls WHERE conversation = $1 AND state = 'waiting' AND leader IS NULL
                   ORDER BY run_id";
        self.all(sql, params![conversation], |row| row.parsed("run_id")).await
    }

    /// The latest calls for an action that reached a reviewer or the target. One that is under way comes first,
    /// then successes and then rejections, however old.
    pub async fn calls_for_action(&mut self, action: &str) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE action = $1 AND (skipped IS NULL OR skipped IN ('rejected', 'timed_out'))
             ORDER BY calls.state IN ('waiting', 'running', 'unknown') DESC, calls.state = 'succeeded' DESC,
                      skipped IS NOT NULL AND skipped = 'rejected' DESC, ended_at DESC LIMIT 5"
        );
        self.all(sql, params![action], read).await
    }

    /// The calls of its conversation that ask for the same.
    pub async fn repeats_of(&mut self, call: &Call) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE run_id IN (SELECT id FROM runs WHERE runs.conversation = $1) AND (digest IN ($2, $3) OR first_digest IN ($2, $3))"
        );
        let params = params![&call.origin.conversation, call.digest.as_str(), call.first_digest.as_str()];
        self.all(sql, params, read).await
    }

    /// The newest approved calls and follow-ups that have failed.
    pub async fn failed_calls(&mut self, visibility: &Visibility, since: Timestamp, limit: u32) -> Result<Vec<Call>> {
        let mut query = Query::new(select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE calls.state = 'failed' AND (approval_id IS NOT NULL OR leader IS NOT NULL)"
        ));
        visibility.narrow(&mut query);
        query.add("AND ended_at > ?", params![since]);
        query.add("ORDER BY ended_at DESC LIMIT ?", params![i64::from(limit)]);
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }

    /// The newest calls whose outcome nobody knows.
    pub async fn unknown_calls(&mut self, visibility: &Visibility, limit: u32) -> Result<Vec<Call>> {
        let mut query = Query::new(select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id WHERE calls.state = 'unknown'"
        ));
        visibility.narrow(&mut query);
        query.add("ORDER BY calls.id DESC LIMIT ?", params![i64::from(limit)]);
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }
}

impl Tx {
    /// Stores a call and its approval. Returns false, storing nothing, if the same call is already waiting in
    /// its conversation.
    pub async fn insert_call(&mut self, call: &Call, approval_due_at: Option<Timestamp>) -> Result<bool> {
        let sql =
            "INSERT INTO calls (id, run_id, conversation, approval_id, digest, state, attempts, skipped, created_at,
                                      ended_at, origin, frozen, result, untrusted, policy,
                                action, leader, facts, first_digest, doubtful, raised_again, sequels, agent)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $5, 0, 0, '{}', $19)
                   ON CONFLICT (conversation, first_digest) WHERE state = 'waiting' AND leader IS NULL DO NOTHING";
        let params = params![
            call.id,
            call.run_id,
            &call.origin.conversation,
            call.approval.as_ref().map(|approval| approval.id),
            call.digest.as_str(),
            <&str>::from(call.state),
            call.attempts,
            call.skipped.map(<&str>::from),
            call.created_at,
            call.ended_at,
            json(&call.origin),
            json(&call.frozen),
            call.result.as_ref().map(json),
            call.is_untrusted,
            call.policy.as_str(),
            call.frozen.action.as_deref(),
            call.leader,
            json(&call.facts),
            call.origin.first_agent().as_str(),
        ];
        let is_new = self.execute(sql, params).await? == 1;
        if let Some(approval) = call.approval.as_ref().filter(|_| is_new) {
            self.insert_approval(call, approval, approval_due_at).await?;
        }
        Ok(is_new)
    }

    /// Stores a call's new state, if its latest attempt is still number `attempts` and has no certain outcome.
    pub async fn update_call(&mut self, call: &Call, attempts: i64) -> Result<bool> {
        let sql = "UPDATE calls SET state = $3, attempts = $4, skipped = $5, ended_at = $6, result = $7, untrusted = $8, doubtful = $9
                   WHERE id = $1 AND attempts = $2 AND (state IN ('waiting', 'running')
                                                        OR state = 'unknown' AND $3 IN ('succeeded', 'failed', 'skipped'))";
        let params = params![
            call.id,
            attempts,
            <&str>::from(call.state),
            call.attempts,
            call.skipped.map(<&str>::from),
            call.ended_at,
            call.result.as_ref().map(json),
            call.is_untrusted,
            call.is_doubtful,
        ];
        Ok(self.execute(sql, params).await? == 1)
    }

    /// Stores an edit or a new routing.
    pub async fn update_frozen(&mut self, call: &Call) -> Result<()> {
        let sql =
            "UPDATE calls SET frozen = $2, digest = $3, policy = $4, facts = $5 WHERE id = $1 AND state = 'waiting'";
        self.execute(
            sql,
            params![call.id, json(&call.frozen), call.digest.as_str(), call.policy.as_str(), json(&call.facts)],
        )
        .await
        .map(drop)
    }

    /// Stores what has happened since a call ended.
    pub async fn update_aftermath(&mut self, call: &Call) -> Result<()> {
        let sql = "UPDATE calls SET sequels = $2, raised_again = $3 WHERE id = $1";
        self.execute(sql, params![call.id, json(&call.sequels), call.was_raised_again]).await.map(drop)
    }

    /// Keeps a call of another conversation from ending until this transaction has. Returns false if it has ended.
    pub async fn hold_open(&mut self, id: CallId) -> Result<bool> {
        let sql = "UPDATE calls SET attempts = attempts WHERE id = $1 AND state IN ('waiting', 'running')";
        Ok(self.execute(sql, params![id]).await? == 1)
    }

    /// Returns where the calls that joined `first` came from.
    pub async fn set_result_of_joined(&mut self, first: CallId, notice: &str) -> Result<Vec<Origin>> {
        let sql =
            "UPDATE calls SET result = $2, ended_at = $3 WHERE leader = $1 AND skipped = 'joined' RETURNING origin";
        let now = self.now();
        self.all(sql, params![first, json(&notice), now], |row| row.json("origin")).await
    }

    /// Lets [`Tx::update_call`] start another attempt at a call that is unknown or has failed.
    pub async fn reopen_call(&mut self, id: CallId) -> Result<()> {
        self.execute("UPDATE calls SET state = 'running' WHERE id = $1 AND state IN ('unknown', 'failed')", params![id])
            .await
            .map(drop)
    }
}
