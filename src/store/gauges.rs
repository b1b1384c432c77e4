//! What is waiting just now, for the metrics. Each count reads only an index of what is open.

use super::Db;
use super::db::{Row, params};
use crate::domain::ApprovalId;
use crate::telemetry::metrics::{Backlog, Pending};
use anyhow::Result;

impl Db {
    pub async fn backlog(&mut self) -> Result<Backlog> {
        let sql =
            "SELECT queue, COUNT(*) AS count, MIN(id) AS oldest FROM approvals WHERE due_at IS NOT NULL GROUP BY queue";
        let read_pending = |row: &Row| {
            let queue: String = row.parsed("queue")?;
            let (agent, reviews) = queue.split_once(' ').unwrap_or_default();
            let (count, since) = (row.integer("count")?, row.parsed::<ApprovalId>("oldest")?.made_at());
            Ok(Pending { agent: agent.into(), reviews: reviews.into(), count, since })
        };
        Ok(Backlog {
            approvals: self.all(sql, params![], read_pending).await?,
            runs: self
                .counts("SELECT status AS name, COUNT(*) AS count FROM runs WHERE due_at IS NOT NULL GROUP BY 1")
                .await?,
            unsent: self
                .counts("SELECT channel AS name, COUNT(*) AS count FROM deliveries WHERE state = 'pending' GROUP BY 1")
                .await?,
            unknown: self
                .counts("SELECT agent AS name, COUNT(*) AS count FROM calls WHERE state = 'unknown' GROUP BY 1")
                .await?,
        })
    }

    async fn counts(&mut self, sql: &'static str) -> Result<Vec<(String, i64)>> {
        self.all(sql, params![], |row| Ok((row.parsed("name")?, row.integer("count")?))).await
    }
}
