//! How each day's approvals ended, for the charts. A commit adds up its endings, and writes each sum once.

use super::db::{Param, Query, Row, params};
use super::{Db, Tx, Visibility};
use crate::domain::text::day;
use crate::domain::{Approval, ApprovalState, Call};
use anyhow::Result;
use jiff::civil::Date;
use serde::Serialize;
use sqlx::AssertSqlSafe;
use std::collections::BTreeMap;

/// The column of each span of time to a decision, with the seconds at which it ends.
pub const WAITS: [(&str, i64); 6] = [
    ("in_a_minute", 60),
    ("in_ten_minutes", 600),
    ("in_an_hour", 3600),
    ("in_four_hours", 4 * 3600),
    ("in_a_day", 24 * 3600),
    ("later", i64::MAX),
];

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub approved: i64,
    /// Those of the approved that a reviewer changed.
    pub edited: i64,
    pub rejected: i64,
    pub timed_out: i64,
    /// The approved and the rejected, by [`WAITS`].
    pub waits: [i64; WAITS.len()],
}

impl Tally {
    pub fn total(&self) -> i64 {
        self.approved + self.rejected + self.timed_out
    }

    fn columns(&mut self) -> impl Iterator<Item = (&'static str, &mut i64)> {
        let Self { approved, edited, rejected, timed_out, waits } = self;
        let endings = [("approved", approved), ("edited", edited), ("rejected", rejected), ("timed_out", timed_out)];
        endings.into_iter().chain(WAITS.map(|(column, _)| column).into_iter().zip(waits))
    }

    fn for_each_column(text: impl Fn(&str) -> String) -> String {
        Vec::from_iter(Self::default().columns().map(|(column, _)| text(column))).join(", ")
    }
}

/// By day, agent and tool. Commits lock their rows in this order, and so cannot deadlock.
pub(super) type Unwritten = BTreeMap<[String; 3], Tally>;

impl Db {
    pub async fn tallies_by_day(&mut self, since: Date, visibility: &Visibility) -> Result<Vec<(String, Tally)>> {
        self.tallies_by("day", since, visibility).await
    }

    pub async fn tallies_by_tool(&mut self, since: Date, visibility: &Visibility) -> Result<Vec<(String, Tally)>> {
        self.tallies_by("tool", since, visibility).await
    }

    async fn tallies_by(
        &mut self,
        key: &'static str,
        since: Date,
        visibility: &Visibility,
    ) -> Result<Vec<(String, Tally)>> {
        let sums = Tally::for_each_column(|column| format!("CAST(SUM({column}) AS BIGINT) AS {column}"));
        let mut query = Query { sql: format!("SELECT {key} AS name, {sums} FROM tallies"), params: Vec::new() };
        query.add("WHERE day >= ?", params![since.to_string()]);
        visibility.narrow_to_agents(&mut query);
        query.add("GROUP BY 1 ORDER BY 1", params![]);
        let read = |row: &Row| {
            let mut tally = Tally::default();
            tally.columns().try_for_each(|(column, sum)| row.integer(column).map(|found| *sum = found))?;
            Ok((row.parsed("name")?, tally))
        };
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }
}

impl Tx {
    pub(super) fn tally(&mut self, call: &Call, approval: &Approval) {
        let Some(ended_at) = approval.ended_at else { return };
        let key = [day(ended_at), call.origin.first_agent().clone(), call.frozen.tool.clone()];
        let (tally, is_edited) = (self.tallies.entry(key).or_default(), !approval.edits.is_empty());
        match approval.state {
            ApprovalState::Approved => {
                (tally.approved, tally.edited) = (tally.approved + 1, tally.edited + i64::from(is_edited))
            }
            ApprovalState::Rejected => tally.rejected += 1,
            ApprovalState::TimedOut => return tally.timed_out += 1,
            ApprovalState::Pending | ApprovalState::Cancelled => return,
        }
        let seconds = ended_at.duration_since(call.created_at).as_secs();
        tally.waits[WAITS.partition_point(|&(_, end)| end <= seconds)] += 1;
    }

    pub(super) async fn write_tallies(&mut self) -> Result<()> {
        for ([day, agent, tool], mut tally) in std::mem::take(&mut self.tallies) {
            let columns = Tally::for_each_column(str::to_owned);
            let mut query =
                Query { sql: format!("INSERT INTO tallies (day, agent, tool, shard, {columns})"), params: Vec::new() };
            let counts = tally.columns().map(|(_, count)| Param::from(*count));
            query.add("VALUES (?)", params![day, agent, tool, self.shard()].into_iter().chain(counts).collect());
            let sums = Tally::for_each_column(|column| format!("{column} = tallies.{column} + excluded.{column}"));
            let sql = format!("{} ON CONFLICT (day, agent, tool, shard) DO UPDATE SET {sums}", query.sql);
            self.execute(AssertSqlSafe(sql), query.params).await?;
        }
        Ok(())
    }
}
