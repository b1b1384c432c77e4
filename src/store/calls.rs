//! Calls. Each is read together with its approval.

use super::db::{Row, json, params};
use super::{Db, Tx};
use crate::domain::{Approval, Call, CallId, RunId};
use anyhow::Result;

/// Selects what [`read`] needs from a join of `calls` and `approvals`.
macro_rules! select_calls {
    ($rest:literal) => {
        concat!(
            "SELECT calls.id, run_id, approval_id, digest, calls.state, attempts, skipped, created_at, calls.ended_at, origin,
                    frozen, result, review, approvals.state AS approval_state, has_cards, expires_at,
                    approvals.ended_at AS approval_ended_at, votes, message ",
            $rest
        )
    };
}
pub(super) use select_calls;

pub(super) fn read(row: &Row) -> Result<Call> {
    let approval = |id| -> Result<Approval> {
        Ok(Approval {
            id,
            review: row.parsed("review")?,
            state: row.parsed("approval_state")?,
            votes: row.json("votes")?,
            message: row.json("message")?,
            has_cards: row.integer("has_cards")? == 1,
            expires_at: row.time("expires_at")?,
            ended_at: row.maybe_time("approval_ended_at")?,
        })
    };
    Ok(Call {
        id: row.parsed("id")?,
        run_id: row.parsed("run_id")?,
        origin: row.json("origin")?,
        frozen: row.json("frozen")?,
        digest: row.parsed("digest")?,
        state: row.parsed("state")?,
        attempts: row.integer("attempts")?,
        result: row.json("result")?,
        skipped: row.maybe_parsed("skipped")?,
        approval: row.maybe_parsed("approval_id")?.map(approval).transpose()?,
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

    /// The newest calls whose outcome nobody knows.
    pub async fn unknown_calls(&mut self, limit: i64) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE calls.state = 'unknown' ORDER BY calls.id DESC LIMIT $1"
        );
        self.all(sql, params![limit], read).await
    }
}

impl Tx {
    /// Stores a call and its approval. Returns false, storing nothing, if the same call is already waiting in
    /// its conversation.
    pub async fn insert_call(&mut self, call: &Call) -> Result<bool> {
        let sql =
            "INSERT INTO calls (id, run_id, conversation, approval_id, digest, state, attempts, skipped, created_at,
                                      ended_at, origin, frozen)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
                   ON CONFLICT (conversation, digest) WHERE state = 'waiting' DO NOTHING";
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
        ];
        let is_new = self.execute(sql, params).await? == 1;
        if let Some(approval) = call.approval.as_ref().filter(|_| is_new) {
            self.insert_approval(call, approval).await?;
        }
        Ok(is_new)
    }

    /// Stores a call's new state, if its latest attempt is still number `attempts` and has no certain outcome.
    pub async fn update_call(&mut self, call: &Call, attempts: i64) -> Result<bool> {
        let sql = "UPDATE calls SET state = $3, attempts = $4, skipped = $5, ended_at = $6, result = $7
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
        ];
        Ok(self.execute(sql, params).await? == 1)
    }
}
