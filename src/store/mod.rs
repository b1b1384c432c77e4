//! All of Countersign's own SQL. Each statement is written once and runs on SQLite and PostgreSQL.
//!
//! Reads are methods of [`Db`]. Writes are methods of [`Tx`], which only [`Store::write`] hands out.

mod activity;
mod alerts;
mod approvals;
mod batches;
mod calls;
mod copying;
mod customers;
mod db;
mod deliveries;
mod draws;
mod erasure;
mod events;
mod expiry;
mod gauges;
mod grants;
mod handoffs;
mod images;
mod leases;
mod live;
mod memories;
mod notes;
mod open;
mod photos;
mod pins;
mod rates;
mod relay;
mod runs;
mod schedules;
mod search;
mod settings;
mod shift;
mod spending;
mod tallies;
mod terms;
mod tokens;
mod traces;
mod tx;
mod visibility;
mod writer;

pub use activity::RunFilter;
pub use db::{Db, is_outage};
pub use deliveries::{Delivery, DeliveryState};
pub use erasure::Depth;
pub use leases::{LEASE, Lease, RENEWAL};
pub use live::{Claim, Live, Subscription, Topic, Update};
pub use memories::SummaryJob;
pub use open::{AlreadyServed, Duty};
pub use rates::Limiter;
pub use search::ApprovalFilter;
pub use spending::DayUsage;
pub use tallies::{Tally, WAITS};
pub use terms::Term;
pub use tokens::{Grant, Purpose};
pub use traces::Trace;
pub use tx::Tx;
pub use visibility::Visibility;

use crate::domain::{Clock, Load};
use anyhow::Result;
use db::Pool;
use relay::Relay;
use shift::Shift;
use std::sync::Arc;
use writer::{Priority, Writer};

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    writer: Writer,
    shared: Arc<Shared>,
    shift: Arc<Shift>,
}

/// What the store's handles and its transactions both need.
struct Shared {
    clock: Clock,
    live: Live,
    relay: Option<Arc<Relay>>,
    /// The runs that this process has in memory, by their entrance.
    load: Load,
    leases: leases::Held,
    /// Held while this process is the one server of a SQLite file.
    lock: Option<std::fs::File>,
}

impl Store {
    pub fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    pub fn live(&self) -> &Live {
        &self.shared.live
    }

    pub async fn read(&self) -> Result<Db> {
        self.pool.acquire().await
    }

    /// For several reads that must all see the database as it was at one moment.
    pub async fn read_snapshot<T>(&self, reads: impl AsyncFnOnce(&mut Db) -> Result<T>) -> Result<T> {
        let mut db = self.read().await?;
        let begin = if let Db::Sqlite(_) = db { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" };
        db.execute(begin, Vec::new()).await?;
        let found = reads(&mut db).await;
        db.roll_back().await;
        found
    }

    /// Runs `change` in a transaction, and returns once that is on disk.
    ///
    /// The change goes through even if the caller stops waiting. It may be rolled back and run again, so it
    /// must act only through its [`Tx`].
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl AsyncFnOnce(&mut Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(Priority::Normal, &self.shift, change).await
    }

    /// Like [`Store::write`], ahead of every other change that is waiting.
    pub async fn write_first<T: Send + 'static>(
        &self,
        change: impl AsyncFnOnce(&mut Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(Priority::First, &self.shift, change).await
    }

    /// Finishes the queued writes, and then lets go of the database.
    pub async fn close(&self) {
        self.writer.stop().await;
        if let Some(relay) = &self.shared.relay {
            relay.stop().await;
        }
        self.pool.close().await;
        if let Some(lock) = &self.shared.lock {
            // The lock also ends with the process.
            let _ = lock.unlock();
        }
    }
}

#[cfg(test)]
mod tests;

/// How long a failed call or message is listed as needing attention.
pub const FAILURES_SHOWN_FOR: std::time::Duration = std::time::Duration::from_secs(7 * 24 * 60 * 60);
