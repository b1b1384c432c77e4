//! Alerts about troubles that recur, each of which is raised only now and then.

use super::db::{json, params};
use super::{Db, Tx};
use anyhow::Result;
use jiff::Timestamp;

impl Db {
    /// Newest first.
    pub async fn alerts_since(&mut self, since: Timestamp, limit: u32) -> Result<Vec<(Timestamp, String)>> {
        let sql = "SELECT at, text FROM alerts WHERE at > $1 ORDER BY at DESC LIMIT $2";
        self.all(sql, params![since, i64::from(limit)], |row| Ok((row.time("at")?, row.json("text")?))).await
    }
}

impl Tx {
    /// Returns false, storing nothing, if the subject has had an alert after `quiet_since`.
    pub async fn insert_alert(&mut self, subject: &str, text: &str, quiet_since: Timestamp) -> Result<bool> {
        let sql = "INSERT INTO alerts (subject, at, text) VALUES ($1, $2, $3)
                   ON CONFLICT (subject) DO UPDATE SET at = $2, text = $3 WHERE alerts.at <= $4";
        let now = self.now();
        Ok(self.execute(sql, params![subject, now, json(&text), quiet_since]).await? == 1)
    }
}
