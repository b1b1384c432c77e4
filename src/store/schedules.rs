//! When each schedule began. That it fires once for each of its times is up to the key of its run.

use super::Tx;
use super::db::params;
use anyhow::{Context, Result};
use jiff::Timestamp;

impl Tx {
    /// Since when the schedule has had these times, which is now if they are new.
    pub async fn schedule_since(&mut self, name: &str, times: &str) -> Result<Timestamp> {
        let sql = "INSERT INTO schedules (name, times, since) VALUES ($1, $2, $3)
                   ON CONFLICT (name) DO UPDATE
                   SET times = $2, since = CASE schedules.times WHEN $2 THEN schedules.since ELSE $3 END
                   RETURNING since";
        let now = self.now();
        self.one(sql, params![name, times, now], |row| row.time("since")).await?.context("an upsert gave no row")
    }
}
