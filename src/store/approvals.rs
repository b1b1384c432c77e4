//! Approvals. They are read as the calls that they gate.

use super::calls::{read, select_calls};
use super::db::{Query, Row, json, params, texts};
use super::erasure::barred_as;
use super::{Db, Tx};
use crate::domain::{Approval, ApprovalId, Call};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

fn queue_of(call: &Call, approval: &Approval) -> String {
    format!("{} {}", call.origin.first_agent(), approval.reviews.join(" "))
}

impl Db {
    pub async fn approval(&mut self, id: ApprovalId) -> Result<Option<Call>> {
        let sql = select_calls!("FROM approvals JOIN calls ON calls.id = call_id WHERE approvals.id = $1");
        self.one(sql, params![id], read).await
    }

    /// Every call of the run that an approval belongs to.
    pub async fn calls_beside(&mut self, id: ApprovalId) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE run_id = (SELECT c.run_id FROM approvals a JOIN calls c ON c.id = a.call_id WHERE a.id = $1)
             ORDER BY calls.id"
        );
        self.all(sql, params![id], read).await
    }

    /// Those with a reminder, an escalation or their deadline to be seen to.
    pub async fn due_approvals(&mut self, now: Timestamp, limit: i64) -> Result<Vec<ApprovalId>> {
        let sql = "SELECT id FROM approvals WHERE due_at <= $1 ORDER BY due_at LIMIT $2";
        self.all(sql, params![now, limit], |row| row.parsed("id")).await
    }

    /// How many approvals its requester and its conversation have pending, apart from one for this very call.
    pub async fn others_pending(&mut self, call: &Call) -> Result<(i64, i64)> {
        let sql = "SELECT (SELECT COUNT(*) FROM approvals JOIN calls ON calls.id = call_id
                           WHERE due_at IS NOT NULL AND requester = $1
                           AND NOT (conversation = $2 AND first_digest = $3)) AS of_user,
                          (SELECT COUNT(*) FROM calls
                           WHERE state = 'waiting' AND leader IS NULL AND approval_id IS NOT NULL AND conversation = $2 AND first_digest <> $3) AS of_conversation";
        let params = params![call.origin.requester.account(), &call.origin.conversation, call.digest.as_str()];
        let read = |row: &Row| Ok((row.integer("of_user")?, row.integer("of_conversation")?));
        Ok(self.one(sql, params, read).await?.unwrap_or_default())
    }

    /// The calls that are waiting for a review, of any of these accounts.
    pub async fn pending_of(&mut self, accounts: Vec<String>) -> Result<Vec<Call>> {
        let mut query =
            Query::new(select_calls!("FROM approvals JOIN calls ON calls.id = call_id WHERE due_at IS NOT NULL"));
        query.add("AND requester IN (?)", texts(accounts));
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }

    /// The one of its requester's latest 100 refusals that bears most on a new call: a rejection of the same call,
    /// or else the latest rejection, or else the latest time-out.
    pub async fn refused_since(&mut self, call: &Call, since: Timestamp) -> Result<Option<Call>> {
        let sql = select_calls!(
            "FROM (SELECT * FROM approvals WHERE requester IN ($1, $4) AND refused_at > $2 ORDER BY refused_at DESC LIMIT 100) AS recent
             JOIN calls ON calls.id = call_id
             ORDER BY recent.state = 'rejected' DESC, $3 IN (digest, first_digest) DESC, refused_at DESC LIMIT 1"
        );
        let account = call.origin.requester.account();
        self.one(sql, params![account.as_str(), since, call.digest.as_str(), barred_as(&account)], read).await
    }
}

impl Tx {
    pub(super) async fn insert_approval(
        &mut self,
        call: &Call,
        approval: &Approval,
        due_at: Option<Timestamp>,
    ) -> Result<()> {
        let sql = "INSERT INTO approvals (id, call_id, queue, expires_at, requester, state, due_at, record)
                   VALUES ($1, $2, $3, $4, $5, 'pending', $6, $7)";
        let (queue, requester) = (queue_of(call, approval), call.origin.requester.account());
        self.index_new(call);
        let params = params![approval.id, call.id, queue, approval.expires_at, requester, due_at, json(approval)];
        self.execute(sql, params).await.map(drop)
    }

    /// Only a pending approval can change, so it ends once.
    pub async fn update_approval(
        &mut self,
        call: &Call,
        due_at: Option<Timestamp>,
        bars_requester: bool,
    ) -> Result<()> {
        let approval = call.approval.as_ref().context("the call has no approval")?;
        let sql =
            "UPDATE approvals SET state = $2, due_at = $3, refused_at = $4, record = $5, queue = $6, expires_at = $7
                   WHERE id = $1 AND state = 'pending'";
        let (state, refused_at) = (<&str>::from(approval.state), approval.ended_at.filter(|_| bars_requester));
        let params = params![
            approval.id,
            state,
            due_at,
            refused_at,
            json(approval),
            queue_of(call, approval),
            approval.expires_at
        ];
        ensure!(self.execute(sql, params).await? == 1, "{} has already ended", approval.id);
        self.index_changes(call);
        self.tally(call, approval);
        Ok(())
    }
}
