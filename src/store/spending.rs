//! What each agent and each user has spent in a day. A commit adds up its charges, and writes each sum once.

use super::db::{Row, params};
use super::{Db, Tx};
use crate::domain::text::day;
use crate::domain::{Charge, Origin, Usage};
use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use std::collections::BTreeMap;

/// The `owner` of what all users have spent.
const EVERYONE: &str = "";

/// By owner, day, agent, maker and model. Commits lock their rows in this order, and so cannot deadlock.
pub(super) type Unwritten = BTreeMap<[String; 5], Usage>;

/// One agent's own requests to one model.
pub struct DayUsage {
    pub day: String,
    pub agent: String,
    pub model: String,
    pub usage: Usage,
}

macro_rules! select_sums {
    ($rest:literal) => {
        concat!(
            "SELECT CAST(SUM(requests) AS BIGINT) AS requests, CAST(SUM(input_tokens) AS BIGINT) AS input_tokens,
                    CAST(SUM(cached_tokens) AS BIGINT) AS cached_tokens, CAST(SUM(cost) AS BIGINT) AS cost,
                    CAST(SUM(output_tokens) AS BIGINT) AS output_tokens,
                    CAST(SUM(milliseconds) AS BIGINT) AS milliseconds, ",
            $rest
        )
    };
}

fn read(row: &Row) -> Result<Usage> {
    Ok(Usage {
        requests: row.integer("requests")?,
        input_tokens: row.integer("input_tokens")?,
        cached_tokens: row.integer("cached_tokens")?,
        output_tokens: row.integer("output_tokens")?,
        cost: row.integer("cost")?,
        milliseconds: row.integer("milliseconds")?,
    })
}

impl Db {
    /// What one user, and what all users, have spent through an agent and its sub-agents.
    pub async fn spent_on(&mut self, day: &str, agent: &str, account: &str) -> Result<(Usage, Usage)> {
        let sql =
            select_sums!("owner FROM spending WHERE owner IN ('', $3) AND day = $1 AND agent = $2 GROUP BY owner");
        let read = |row: &Row| Ok((row.maybe_text("owner")? == Some(EVERYONE), read(row)?));
        let sums = self.all(sql, params![day, agent, account], read).await?;
        let sum = |is_everyones| sums.iter().filter(|sum| sum.0 == is_everyones).map(|sum| sum.1).sum();
        Ok((sum(false), sum(true)))
    }

    /// What each agent and its sub-agents have spent from this day on.
    pub async fn usage_by_agent(&mut self, since: Date) -> Result<Vec<(String, Usage)>> {
        let sql = select_sums!("agent FROM spending WHERE owner = '' AND day >= $1 GROUP BY agent ORDER BY agent");
        self.all(sql, params![since.to_string()], |row| Ok((row.parsed("agent")?, read(row)?))).await
    }

    /// Both days are included. Without them, it ends today and begins 30 days before its end.
    pub async fn usage_by_day(
        &mut self,
        since: Option<Date>,
        until: Option<Date>,
        now: Timestamp,
    ) -> Result<Vec<DayUsage>> {
        let until = until.unwrap_or(TimeZone::UTC.to_datetime(now).date());
        let [first, last] = [since.unwrap_or(until.saturating_sub(30.days())), until].map(|day| day.to_string());
        let sql = select_sums!(
            "day, agent, model FROM spending WHERE owner = '' AND day >= $1 AND day <= $2 AND agent = maker
             GROUP BY day, agent, model ORDER BY day, agent, model"
        );
        let read = |row: &Row| {
            let (day, agent, model) = (row.parsed("day")?, row.parsed("agent")?, row.parsed("model")?);
            Ok(DayUsage { day, agent, model, usage: read(row)? })
        };
        self.all(sql, params![first, last], read).await
    }
}

impl Tx {
    pub fn charge(&mut self, origin: &Origin, charge: &Charge) {
        let today = day(self.now());
        for owner in [EVERYONE.to_owned()].into_iter().chain(origin.is_metered.then(|| origin.requester.account())) {
            for agent in origin.path() {
                let key = [&owner, &today, agent, &origin.agent, &charge.model].map(String::clone);
                let sum = self.spending.entry(key).or_default();
                *sum = *sum + charge.usage;
            }
        }
    }

    pub(super) async fn write_spending(&mut self) -> Result<()> {
        let sql = "INSERT INTO spending (owner, day, agent, maker, model, shard, requests, input_tokens, cached_tokens,
                                         output_tokens, cost, milliseconds)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
                   ON CONFLICT (owner, day, agent, maker, model, shard) DO UPDATE SET
                       requests = spending.requests + $7, input_tokens = spending.input_tokens + $8,
                       cached_tokens = spending.cached_tokens + $9, output_tokens = spending.output_tokens + $10,
                       cost = spending.cost + $11, milliseconds = spending.milliseconds + $12";
        for ([owner, day, agent, maker, model], usage) in std::mem::take(&mut self.spending) {
            let shard = if owner == EVERYONE { self.shard() } else { 0 };
            let Usage { requests, input_tokens, cached_tokens, output_tokens, cost, milliseconds } = usage;
            let key = params![owner, day, agent, maker, model, shard];
            let sums = params![requests, input_tokens, cached_tokens, output_tokens, cost, milliseconds];
            self.execute(sql, key.into_iter().chain(sums).collect()).await?;
        }
        Ok(())
    }
}
