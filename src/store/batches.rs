//! The runs of a batch are all stored at once, and are held until there is room for them.

use super::db::{json, params};
use super::{Topic, Tx, Update};
use crate::domain::{Batch, RunId};
use anyhow::Result;

impl Tx {
    /// Queues as many of its held runs as there is room for, in their order.
    pub async fn release_from(&mut self, batch: &Batch) -> Result<()> {
        self.lock_counts(vec![batch.id.to_string()]).await?;
        let sql = "SELECT COUNT(*) AS active FROM runs
                   WHERE batch = $1 AND ended_at IS NULL AND status IN ('queued', 'running')";
        let active = self.one(sql, params![json(batch)], |row| row.integer("active")).await?.unwrap_or_default();
        let room = (i64::from(batch.parallel) - active).max(0);
        let sql = "SELECT id FROM runs WHERE batch = $1 AND ended_at IS NULL AND status = 'held' ORDER BY id LIMIT $2";
        for id in self.all(sql, params![json(batch), room], |row| row.parsed::<RunId>("id")).await? {
            let sql = "UPDATE runs SET status = 'queued', due_at = $2, position = 1 + (
                           SELECT MAX(position) FROM runs other
                           WHERE other.conversation = runs.conversation AND other.ended_at IS NULL)
                       WHERE id = $1";
            let now = self.now();
            self.execute(sql, params![id, now]).await?;
            // Claiming it here would take a second conversation's lock.
            self.announce(Topic::DueRuns, Update::Changed);
        }
        Ok(())
    }
}
