//! Approvals. They are read as the calls that they gate.

use super::calls::{read, select_calls};
use super::db::{Param, json, params, placeholders};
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
            Self::Reviews(reviews) => call.approval.as_ref().is_some_and(|approval| reviews.contains(&approval.review)),
            Self::Source(source) => call.origin.source == *source,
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
        let mut sql = select_calls!("FROM approvals JOIN calls ON calls.id = call_id WHERE 1 = 1").to_owned();
        let mut params = params![i64::from(filter.limit) + 1];
        let mut require = |test: &str, values: Vec<Param>| {
            sql += &format!(" AND {test} ({})", placeholders(params.len() + 1, values.len()));
            params.extend(values);
        };
        match &filter.visibility {
            Visibility::All => {}
            Visibility::Reviews(reviews) if reviews.is_empty() => return Ok((Vec::new(), None)),
            Visibility::Reviews(reviews) => require("review IN", reviews.iter().cloned().map(Param::from).collect()),
            Visibility::Source(source) => require("source =", params![source.as_str()]),
        }
        if let Some(state) = filter.state {
            require("approvals.state =", params![<&str>::from(state)]);
        }
        if let Some(after) = filter.after {
            require("approvals.id <", params![after]);
        }
        let mut calls = self.all(AssertSqlSafe(sql + " ORDER BY approvals.id DESC LIMIT $1"), params, read).await?;
        let has_more = calls.len() > filter.limit as usize;
        calls.truncate(filter.limit as usize);
        let next = calls.last().filter(|_| has_more).and_then(|call| Some(call.approval.as_ref()?.id));
        Ok((calls, next))
    }

    pub async fn overdue_approvals(&mut self, now: Timestamp, limit: i64) -> Result<Vec<ApprovalId>> {
        let sql = "SELECT id FROM approvals WHERE ended_at IS NULL AND expires_at <= $1 ORDER BY expires_at LIMIT $2";
        self.all(sql, params![now, limit], |row| row.parsed("id")).await
    }

    /// How many approvals its requester has pending, apart from one for this very call.
    pub async fn others_pending(&mut self, call: &Call) -> Result<i64> {
        let sql = "SELECT COUNT(*) AS pending FROM approvals JOIN calls ON calls.id = call_id
                   WHERE approvals.ended_at IS NULL AND requester = $1 AND NOT (conversation = $2 AND digest = $3)";
        let params = params![call.origin.requester.id.as_str(), &call.origin.conversation, call.digest.as_str()];
        Ok(self.one(sql, params, |row| row.integer("pending")).await?.unwrap_or(0))
    }
}

impl Tx {
    pub(super) async fn insert_approval(&mut self, call: &Call, approval: &Approval) -> Result<()> {
        let sql = "INSERT INTO approvals (id, call_id, review, source, requester, state, has_cards, expires_at, votes, message)
                   VALUES ($1, $2, $3, $4, $5, 'pending', $6, $7, '[]', $8)";
        let params = params![
            approval.id,
            call.id,
            approval.review.as_str(),
            call.origin.source.as_str(),
            call.origin.requester.id.as_str(),
            approval.has_cards,
            approval.expires_at,
            json(&approval.message),
        ];
        self.execute(sql, params).await.map(drop)
    }

    /// Stores new votes or an ending. Only a pending approval can change, so it ends once.
    pub async fn update_approval(&mut self, approval: &Approval) -> Result<()> {
        let sql = "UPDATE approvals SET state = $2, ended_at = $3, votes = $4 WHERE id = $1 AND state = 'pending'";
        let params = params![approval.id, <&str>::from(approval.state), approval.ended_at, json(&approval.votes)];
        ensure!(self.execute(sql, params).await? == 1, "{} has already ended", approval.id);
        Ok(())
    }
}
