//! Rows that are of no use once their time has passed, whatever the retention settings are.

use super::db::params;
use super::{FAILURES_SHOWN_FOR, Tx};
use crate::domain::text::day;
use anyhow::Result;
use std::time::Duration;

const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Tx {
    pub async fn delete_expired(&mut self, longest_cooldown: Duration) -> Result<()> {
        let now = self.now();
        let statements = [
            ("DELETE FROM tokens WHERE expires_at <= $1", params![now]),
            ("DELETE FROM rates WHERE clear_at <= $1", params![now]),
            ("DELETE FROM alerts WHERE at <= $1", params![now - FAILURES_SHOWN_FOR]),
            (
                "UPDATE approvals SET requester = 'erased', refused_at = NULL WHERE refused_at < $1 AND requester LIKE 'erased %'",
                params![now - longest_cooldown],
            ),
            // A user's budget is for one day.
            ("DELETE FROM spending WHERE owner > '' AND day < $1", params![day(now - A_DAY)]),
            // No allowance looks further back.
            ("DELETE FROM draws WHERE at < $1", params![now - A_DAY * 367]),
            (
                "DELETE FROM deliveries WHERE error IS NOT NULL AND state = 'failed' AND queued_at <= $1
                                          AND call_id IS NULL AND handoff_id IS NULL",
                params![now - FAILURES_SHOWN_FOR],
            ),
        ];
        for (sql, params) in statements {
            self.execute(sql, params).await?;
        }
        Ok(())
    }
}
