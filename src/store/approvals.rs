//! Approvals. They are read as the calls that they gate.

use super::calls::{read, select_calls};
use super::db::{Param, Query, Row, json, params};
use super::{Db, Tx};
use crate::domain::{Approval, ApprovalId, ApprovalState, Call};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

/// Whose approvals someone may see.
#[derive(Clone, Debug)]
pub enum Visibility {
    All,
    Reviews(Vec<String>),
    /// Those that one client's messages caused.
    Source(String),
}

impl Visibility {
    pub fn covers(&self, call: &Call) -> bool {
        match self {
            Self::All => true,
            Self::Reviews(reviews) => {
                call.approval.iter().flat_map(|approval| &approval.reviews).any(|name| reviews.contains(name))
            }
            Self::Source(source) => call.origin.source == *source,
        }
    }

    /// The same in SQL, for a query that joins `approvals`.
    pub(super) fn narrow(&self, query: &mut Query) {
        match self {
            Self::All => {}
            Self::Reviews(reviews) if reviews.is_empty() => query.add("AND 1 = 0", params![]),
            Self::Reviews(reviews) => query.add(
                "AND (review IN (?) OR approvals.id IN (SELECT a.approval_id FROM added_reviews a WHERE a.review IN (?)))",
                reviews.iter().cloned().map(Param::from).collect(),
            ),
            Self::Source(source) => query.add("AND source = ?", params![source.as_str()]),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ApprovalFilter {
    pub visibility: Visibility,
    pub state: Option<ApprovalState>,
    /// The last id of the page before.
    pub after: Option<ApprovalId>,
    pub limit: u32,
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

    /// One page, newest first, and the `after` of the next.
    pub async fn approvals(&mut self, filter: &ApprovalFilter) -> Result<(Vec<Call>, Option<ApprovalId>)> {
        let mut query = Query::new(select_calls!("FROM approvals JOIN calls ON calls.id = call_id WHERE 1 = 1"));
        filter.visibility.narrow(&mut query);
        if let Some(state) = filter.state {
            query.add("AND approvals.state = ?", params![<&str>::from(state)]);
        }
        if let Some(after) = filter.after {
            query.add("AND approvals.id < ?", params![after]);
        }
        query.add("ORDER BY approvals.id DESC LIMIT ?", params![i64::from(filter.limit) + 1]);
        let mut calls = self.all(AssertSqlSafe(query.sql), query.params, read).await?;
        let has_more = calls.len() > filter.limit as usize;
        calls.truncate(filter.limit as usize);
        let next = calls.last().filter(|_| has_more).and_then(|call| Some(call.approval.as_ref()?.id));
        Ok((calls, next))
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
        query.add("AND requester IN (?)", accounts.into_iter().map(Param::from).collect());
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }

    /// The one of its requester's latest 100 refusals that bears most on a new call: a rejection of the same call,
    /// or else the latest rejection, or else the latest time-out.
    pub async fn refused_since(&mut self, call: &Call, since: Timestamp) -> Result<Option<Call>> {
        let sql = select_calls!(
            "FROM (SELECT * FROM approvals WHERE requester = $1 AND refused_at > $2 ORDER BY refused_at DESC LIMIT 100) AS recent
             JOIN calls ON calls.id = call_id
             ORDER BY recent.state = 'rejected' DESC, $3 IN (digest, first_digest) DESC, refused_at DESC LIMIT 1"
        );
        self.one(sql, params![call.origin.requester.account(), since, call.digest.as_str()], read).await
    }
}

impl Tx {
    pub(super) async fn insert_approval(
        &mut self,
        call: &Call,
        approval: &Approval,
        due_at: Option<Timestamp>,
    ) -> Result<()> {
        let sql = "INSERT INTO approvals (id, call_id, review, source, requester, state, due_at, record)
                   VALUES ($1, $2, $3, $4, $5, 'pending', $6, $7)";
        let params = params![
            approval.id,
            call.id,
            approval.reviews.first().map(String::as_str),
            call.origin.source.as_str(),
            call.origin.requester.account(),
            due_at,
            json(approval),
        ];
        self.execute(sql, params).await?;
        self.insert_added_reviews(approval).await
    }

    /// Only a pending approval can change, so it ends once.
    pub async fn update_approval(
        &mut self,
        approval: &Approval,
        due_at: Option<Timestamp>,
        bars_requester: bool,
    ) -> Result<()> {
        let sql = "UPDATE approvals SET state = $2, due_at = $3, refused_at = $4, record = $5 WHERE id = $1 AND state = 'pending'";
        let refused_at = approval.ended_at.filter(|_| bars_requester);
        let params = params![approval.id, <&str>::from(approval.state), due_at, refused_at, json(approval)];
        ensure!(self.execute(sql, params).await? == 1, "{} has already ended", approval.id);
        self.insert_added_reviews(approval).await
    }

    async fn insert_added_reviews(&mut self, approval: &Approval) -> Result<()> {
        for review in approval.reviews.iter().skip(1) {
            let sql = "INSERT INTO added_reviews (review, approval_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            self.execute(sql, params![review.as_str(), approval.id]).await?;
        }
        Ok(())
    }
}
