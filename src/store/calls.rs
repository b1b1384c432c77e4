//! Calls. Each is read together with its approval.

use super::db::{Query, Row, json, params};
use super::{Db, Tx, Visibility};
use crate::domain::{Call, CallId, ConversationKey, Input, Run, RunId};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

/// Selects what [`read`] needs from a join of `calls` and `approvals`.
macro_rules! select_calls {
    ($rest:literal) => {
        concat!(
            "SELECT calls.id, run_id, digest, first_digest, policy, calls.state, attempts, untrusted, skipped, created_at, ended_at,
                    origin, frozen, result, record ",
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

    pub async fn runs_with_waiting_calls(&mut self, conversation: &ConversationKey) -> Result<Vec<RunId>> {
        let sql = "SELECT DISTINCT run_id FROM calls WHERE conversation = $1 AND state = 'waiting' ORDER BY run_id";
        self.all(sql, params![conversation], |row| row.parsed("run_id")).await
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
                                      ended_at, origin, frozen, result, untrusted, policy, first_digest)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $5)
                   ON CONFLICT (conversation, first_digest) WHERE state = 'waiting' DO NOTHING";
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
        ];
        let is_new = self.execute(sql, params).await? == 1;
        if let Some(approval) = call.approval.as_ref().filter(|_| is_new) {
            self.insert_approval(call, approval, approval_due_at).await?;
        }
        Ok(is_new)
    }

    /// Stores a call's new state, if its latest attempt is still number `attempts` and has no certain outcome.
    pub async fn update_call(&mut self, call: &Call, attempts: i64) -> Result<bool> {
        let sql = "UPDATE calls SET state = $3, attempts = $4, skipped = $5, ended_at = $6, result = $7, untrusted = $8
                   WHERE id = $1 AND attempts = $2 AND (state IN ('waiting', 'running')
                                                        OR state = 'unknown' AND $3 IN ('succeeded', 'failed'))";
        let params = params![
            call.id,
            attempts,
            <&str>::from(call.state),
            call.attempts,
            call.skipped.map(<&str>::from),
            call.ended_at,
            call.result.as_ref().map(json),
            call.is_untrusted,
        ];
        Ok(self.execute(sql, params).await? == 1)
    }

    /// Stores an edit or a new routing.
    pub async fn update_frozen(&mut self, call: &Call) -> Result<()> {
        let sql = "UPDATE calls SET frozen = $2, digest = $3, policy = $4 WHERE id = $1 AND state = 'waiting'";
        self.execute(sql, params![call.id, json(&call.frozen), call.digest.as_str(), call.policy.as_str()])
            .await
            .map(drop)
    }

    /// Lets [`Tx::update_call`] start another attempt at a call that is unknown.
    pub async fn reopen_call(&mut self, id: CallId) -> Result<()> {
        self.execute("UPDATE calls SET state = 'running' WHERE id = $1 AND state = 'unknown'", params![id])
            .await
            .map(drop)
    }
}
