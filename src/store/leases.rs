//! Leases on runs and deliveries, and on the jobs that only one process does at a time.

use super::db::params;
use super::{Store, Topic, Tx, Update};
use crate::domain::{DeliveryId, RunId};
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;

/// How long a silent worker keeps one.
pub const LEASE: Duration = Duration::from_secs(10);

/// With its fencing number, which grows with each claim.
#[derive(Clone, Copy)]
pub enum Lease {
    Run(RunId, i64),
    Delivery(DeliveryId, i64),
}

impl Store {
    /// Returns false if the work is over, or another worker has taken it. A long queue of writes must not cost a lease.
    pub async fn renew(&self, lease: Lease) -> Result<bool> {
        self.write_first(async move |tx: &mut Tx| tx.renew(lease).await).await
    }

    /// For the moment before a send. Nobody can have taken a lease that is fresh, so only an older one costs a write.
    pub async fn still_holds(&self, lease: Lease, mut leased_at: Timestamp) -> Result<bool> {
        // The process may also freeze while it waits for the renewal.
        while self.clock().now() >= leased_at + LEASE / 2 {
            leased_at = self.clock().now();
            if !self.renew(lease).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Tx {
    pub(super) async fn renew(&mut self, lease: Lease) -> Result<bool> {
        let (sql, id, fence) = match lease {
            Lease::Run(id, fence) => (
                "UPDATE runs SET due_at = $3 WHERE id = $1 AND fence = $2 AND status = 'running'",
                id.to_string(),
                fence,
            ),
            Lease::Delivery(id, fence) => {
                ("UPDATE deliveries SET due_at = $3 WHERE id = $1 AND fence = $2", id.to_string(), fence)
            }
        };
        let until = self.now() + LEASE;
        Ok(self.execute(sql, params![id, fence, until]).await? == 1)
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
