//! Rate limits that hold across processes.

use super::db::{Row, params};
use super::{Store, Tx};
use crate::domain::{Pace, sha256};
use anyhow::{Context, Result};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use std::time::Duration;

/// When a rate is clear again, once `$3` microseconds have been taken from it at the time `$2`.
macro_rules! later_by_a_turn {
    () => {
        "CASE WHEN rates.clear_at > $2 THEN rates.clear_at ELSE $2 END + $3"
    };
}

macro_rules! take_a_turn {
    ($($rest:expr),*) => {
        concat!(
            "INSERT INTO rates (name, clear_at, rests_until) VALUES ($1, CAST($2 AS BIGINT) + $3, 0)
             ON CONFLICT (name) DO UPDATE SET clear_at = ",
            later_by_a_turn!(),
            $($rest),*
        )
    };
}

/// One limit for each of many callers. Each process refuses a flood by its own count, at no cost to the database, and
/// what passes that is counted for all of them.
pub struct Limiter {
    name: String,
    quota: Quota,
    own_count: DefaultKeyedRateLimiter<String>,
}

impl Limiter {
    pub fn new(name: String, quota: Quota) -> Self {
        Self { name, quota, own_count: RateLimiter::keyed(quota) }
    }

    /// How long the caller must wait, or else what remains to be asked of [`Tx::take_turn`].
    pub fn count(&self, caller: &String, store: &Store) -> Result<Option<Pace>, Duration> {
        self.own_count.check_key(caller).map_err(|refusal| refusal.wait_time_from(self.own_count.clock().now()))?;
        // Often enough to bound the memory, and seldom enough to cost nothing.
        if rand::random_ratio(1, 1000) {
            self.own_count.retain_recent();
        }
        let (every, burst) = (self.quota.replenish_interval(), self.quota.burst_size().get());
        Ok((!store.is_sole_server()).then(|| Pace { name: format!("{} {caller}", self.name), every, burst }))
    }
}

impl Tx {
    /// Returns false, counting nothing, if none is left just now.
    pub async fn take_turn(&mut self, pace: &Pace) -> Result<bool> {
        let (sql, now) = (take_a_turn!(" WHERE ", later_by_a_turn!(), " <= $4"), self.now());
        let params = params![sha256(&pace.name), now, pace.every.as_micros() as i64, now + pace.every * pace.burst];
        Ok(self.execute(sql, params).await? == 1)
    }

    /// Takes the next turn that is free, and returns when it is. One that was `booked` before and has not been missed
    /// still holds, unless the service has asked for a rest since.
    pub async fn book_turn(&mut self, pace: &Pace, booked: Option<Timestamp>) -> Result<Timestamp> {
        // Those that were missed must not all be made up for at once.
        const STILL_IN_TIME: Duration = Duration::from_secs(5);
        let now = self.now();
        if let Some(booked) = booked.filter(|booked| now < *booked + STILL_IN_TIME) {
            let sql = "SELECT name FROM rates WHERE name = $1 AND rests_until > $2";
            if self.one(sql, params![sha256(&pace.name), booked], |_| Ok(())).await?.is_none() {
                return Ok(booked);
            }
        }
        let params = params![sha256(&pace.name), now, pace.every.as_micros() as i64];
        let clear_at = self.one(take_a_turn!(" RETURNING clear_at"), params, |row: &Row| row.time("clear_at")).await?;
        Ok(clear_at.context("an upsert gave no row")? - pace.every * pace.burst)
    }

    /// Leaves no turn before `until`.
    pub async fn rest(&mut self, pace: &Pace, until: Timestamp) -> Result<()> {
        let sql = "INSERT INTO rates (name, clear_at, rests_until) VALUES ($1, $3, $2)
                   ON CONFLICT (name) DO UPDATE SET rests_until = $2,
                       clear_at = CASE WHEN rates.clear_at > $3 THEN rates.clear_at ELSE $3 END
                   WHERE rates.rests_until < $2";
        self.execute(sql, params![sha256(&pace.name), until, until + pace.every * (pace.burst - 1)]).await.map(drop)
    }
}
