//! What the calls that ran unreviewed have taken from their allowances.

use super::db::{Row, params};
use super::{Db, Tx};
use crate::approval::{Draw, Spent};
use crate::domain::Call;
use anyhow::Result;
use jiff::Timestamp;

impl Db {
    pub async fn spent(&mut self, draw: &Draw, since: Timestamp) -> Result<Spent> {
        let sql = "SELECT COUNT(*) AS calls, CAST(COALESCE(SUM(amount), 0) AS BIGINT) AS amount
                   FROM draws WHERE account = $1 AND at > $2";
        let read = |row: &Row| Ok(Spent { calls: row.integer("calls")?, amount: row.integer("amount")? });
        Ok(self.one(sql, params![draw.account.as_str(), since], read).await?.unwrap_or_default())
    }
}

impl Tx {
    pub async fn insert_draw(&mut self, draw: &Draw, call: &Call) -> Result<()> {
        let sql = "INSERT INTO draws (account, at, call_id, amount) VALUES ($1, $2, $3, $4)";
        self.execute(sql, params![draw.account.as_str(), call.created_at, call.id, draw.amount]).await.map(drop)
    }
}
