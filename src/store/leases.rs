//! Leases on runs and deliveries, and on the jobs that only one process does at a time.

use super::db::{Query, params, texts};
use super::{Store, Topic, Tx, Update};
use crate::domain::{DeliveryId, RunId};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a silent worker keeps one.
pub const LEASE: Duration = Duration::from_secs(10);
pub const RENEWAL: Duration = Duration::from_secs(LEASE.as_secs() / 3);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const LEASES_A_STATEMENT: usize = 500;

/// With its fencing number, which grows with each claim.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lease {
    Run(RunId, i64),
    Delivery(DeliveryId, i64),
}

impl Lease {
    /// Its table, and its row's id and number.
    fn place(self) -> (&'static str, (String, i64)) {
        match self {
            Self::Run(id, fence) => ("runs", (id.into(), fence)),
            Self::Delivery(id, fence) => ("deliveries", (id.into(), fence)),
        }
    }
}

/// Those that this process is working under, each with when it was taken or last renewed.
#[derive(Default)]
pub(super) struct Held(Mutex<HashMap<Lease, Instant>>);

impl Held {
    fn lock(&self) -> MutexGuard<'_, HashMap<Lease, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Has a lease renewed until it is dropped.
///
/// Losing the lease does not stop the work: its writes are fenced, and a call's late answer is still wanted.
#[must_use]
pub struct Renewing<'s>(&'s Held, Lease);

impl Drop for Renewing<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

impl Store {
    pub fn keep(&self, lease: Lease) -> Renewing<'_> {
        self.shared.leases.lock().insert(lease, Instant::now());
        Renewing(&self.shared.leases, lease)
    }

    /// All that are due go in one write, ahead of the queue. A write for each would, with thousands, be all that the
    /// writer ever did.
    pub(super) async fn keep_renewing(&self) {
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let (held, began) = (&self.shared.leases, Instant::now());
            let due =
                Vec::from_iter(held.lock().iter().filter(|(_, at)| **at + RENEWAL <= began).map(|(lease, _)| *lease));
            let leases = due.clone();
            if !due.is_empty() && self.write_first(async move |tx: &mut Tx| tx.renew(&leases).await).await.is_ok() {
                let mut held = held.lock();
                due.iter().for_each(|lease| held.get_mut(lease).into_iter().for_each(|at| *at = began));
            }
        }
    }

    /// For the moment before a send. Nobody can have taken a lease that is fresh, so only an older one costs a write.
    pub async fn still_holds(&self, lease: Lease, mut leased_at: Timestamp) -> Result<bool> {
        // The process may also freeze while it waits for the renewal.
        while self.clock().now() >= leased_at + LEASE / 2 {
            leased_at = self.clock().now();
            if !self.write_first(async move |tx: &mut Tx| tx.confirm(lease).await).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Tx {
    /// Renews it, and returns whether it was still ours.
    pub(super) async fn confirm(&mut self, lease: Lease) -> Result<bool> {
        let (table, key) = lease.place();
        Ok(self.renew_in(table, &[key], "").await? == 1)
    }

    /// One whose row another transaction has is passed over: that either renews it too, or takes it from us.
    async fn renew(&mut self, leases: &[Lease]) -> Result<()> {
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        leases.iter().map(|lease| lease.place()).for_each(|(table, key)| by_table.entry(table).or_default().push(key));
        for (table, keys) in by_table {
            for keys in keys.chunks(LEASES_A_STATEMENT) {
                let skipping = self.skipping_locked();
                self.renew_in(table, keys, skipping).await?;
            }
        }
        Ok(())
    }

    async fn renew_in(&mut self, table: &'static str, keys: &[(String, i64)], locking: &'static str) -> Result<u64> {
        // A run keeps its number when it is let go of.
        let is_held = if table == "runs" { "AND status = 'running'" } else { "" };
        let mut query = Query { sql: format!("UPDATE {table}"), params: Vec::new() };
        query.add("SET due_at = ?", params![self.now() + LEASE]);
        query.add("WHERE id IN (?)", texts(keys.iter().map(|(id, _)| id)));
        query.add("AND id || ' ' || fence IN (?)", texts(keys.iter().map(|(id, fence)| format!("{id} {fence}"))));
        let sql = format!(
            "{} {is_held} AND EXISTS (SELECT 1 FROM {table} own WHERE own.id = {table}.id {locking})",
            query.sql
        );
        self.execute(AssertSqlSafe(sql), query.params).await
    }

    /// Takes a lead that is free, or renews one that is ours. A process with an older config gets none.
    pub async fn hold_lead(&mut self, name: &str) -> Result<bool> {
        let sql = "INSERT INTO leads (name, holder, lasts_to) VALUES ($1, $2, $4)
                   ON CONFLICT (name) DO UPDATE SET holder = $2, lasts_to = $4
                   WHERE leads.holder = $2 OR leads.lasts_to <= $3";
        let params = params![name, self.shift.id.as_str(), self.now(), self.now() + LEASE];
        Ok(self.has_current_config().await? && self.execute(sql, params).await? == 1)
    }

    pub async fn give_up_lead(&mut self, name: &str) -> Result<()> {
        self.announce(Topic::Leads, Update::Changed);
        let params = params![name, self.shift.id.as_str()];
        self.execute("DELETE FROM leads WHERE name = $1 AND holder = $2", params).await.map(drop)
    }

    /// Ends every lease, and every pause between deliveries. Only for a server that knows that it is alone.
    pub async fn expire_leases(&mut self) -> Result<()> {
        self.execute("DELETE FROM leads", params![]).await?;
        self.execute("UPDATE runs SET due_at = 0 WHERE due_at IS NOT NULL", params![]).await?;
        self.execute("UPDATE deliveries SET due_at = 0 WHERE state = 'pending'", params![]).await.map(drop)
    }
}
