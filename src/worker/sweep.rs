//! The timer: sees to reminders and deadlines, and takes up runs that were left behind.

use super::POLL;
use crate::approval;
use crate::domain::{Call, RunStatus};
use crate::gate::{Gate, Superseded};
use crate::store::{ApprovalFilter, LEASE, RENEWAL, Topic, Tx, is_outage};
use anyhow::Result;
use futures_util::future::join_all;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

const BATCH: u32 = 200;
/// After an outage or a freeze, leases have run out although their workers are well. This is their time to renew them.
const GRACE: Duration = Duration::from_millis(1500);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

struct Sweeper {
    gate: Gate,
    last_look: Instant,
    no_takeovers_before: Instant,
    no_warning_before: Instant,
}

pub async fn sweep(gate: Gate, stopping: CancellationToken) {
    let now = Instant::now();
    let mut sweeper = Sweeper { gate, last_look: now, no_takeovers_before: now, no_warning_before: now };
    stopping.run_until_cancelled(sweeper.keep_sweeping()).await;
}

impl Sweeper {
    async fn keep_sweeping(&mut self) {
        let (clock, mut queued) = (self.gate.store.clock().clone(), self.gate.store.live().subscribe(Topic::DueRuns));
        loop {
            let began = clock.now();
            queued.clear();
            let swept = self.sweep_once().await;
            self.last_look = Instant::now();
            match swept {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => self.complain(&error),
            }
            tokio::select! {
                _ = queued.next() => {}
                () = clock.sleep(began, POLL) => {}
            }
        }
    }

    fn complain(&mut self, error: &anyhow::Error) {
        if is_outage(error) {
            self.no_takeovers_before = self.last_look + POLL + GRACE;
        }
        if self.last_look >= self.no_warning_before {
            self.no_warning_before = self.last_look + BETWEEN_WARNINGS;
            tracing::warn!("Could not do the work that is due: {error:#}");
        }
    }

    /// Returns whether more may be due already.
    async fn sweep_once(&mut self) -> Result<bool> {
        let (gate, now) = (&self.gate, self.gate.store.clock().now());
        let mut runs = gate.store.runs_to_take_up(now, BATCH as usize).await?;
        if self.last_look.elapsed() > RENEWAL {
            self.no_takeovers_before = Instant::now() + GRACE;
        }
        runs.retain(|run| run.status != RunStatus::Running || Instant::now() >= self.no_takeovers_before);
        let mut db = gate.store.read().await?;
        let (approvals, handoffs) =
            (db.due_approvals(now, BATCH.into()).await?, db.overdue_handoffs(now, BATCH.into()).await?);
        drop(db);
        let found = approvals.len().max(runs.len()).max(handoffs.len());
        if found == 0 {
            return Ok(false);
        }
        gate.check_config().await?;
        // A process that has died must not have its runs wait behind thousands of deadlines.
        let (taken, tended, missed) = tokio::join!(
            join_all(runs.iter().map(|run| gate.take_up(run))),
            join_all(approvals.iter().map(|id| gate.tend(*id))),
            join_all(handoffs.into_iter().map(|handoff| gate.miss_handoff(handoff))),
        );
        taken.into_iter().chain(tended).chain(missed).collect::<Result<()>>()?;
        Ok(found == BATCH as usize)
    }
}

/// Holds the pending approvals to a new config. A vote on one would too, but nobody should be left waiting for that.
/// If this is cut short, the next start does it again.
pub async fn apply_config(gate: Gate, stopping: CancellationToken) {
    let keep_trying = async {
        while let Err(error) = apply_config_to_all(&gate).await {
            if error.is::<Superseded>() {
                return;
            }
            tracing::warn!("Could not apply the new config to the pending approvals: {error:#}");
            gate.store.clock().sleep(gate.store.clock().now(), LEASE).await;
        }
    };
    stopping.run_until_cancelled(keep_trying).await;
}

async fn apply_config_to_all(gate: &Gate) -> Result<()> {
    let mut filter = ApprovalFilter::pending(BATCH);
    loop {
        let (calls, next) = gate.store.read().await?.approvals(&filter).await?;
        join_all(calls.iter().map(|call| apply_config_to(gate, call))).await.into_iter().collect::<Result<()>>()?;
        filter.after = next;
        if next.is_none() {
            return gate.store.write(async |tx: &mut Tx| tx.mark_config_applied().await).await;
        }
    }
}

async fn apply_config_to(gate: &Gate, call: &Call) -> Result<()> {
    let (Some(pending), config) = (call.pending_approval(), &gate.config) else { return Ok(()) };
    let is_outdated = approval::is_outdated(call, config);
    if !is_outdated && approval::has_old_policy(call, config) {
        gate.reroute(pending.id).await?;
    }
    let has_timers = approval::due_at(call, config) != Some(pending.expires_at);
    let has_recipients = || !approval::recipients(call, config, gate.store.clock().now()).is_empty();
    if is_outdated || has_timers || pending.has_cards || has_recipients() {
        gate.tend(pending.id).await?;
    }
    Ok(())
}
