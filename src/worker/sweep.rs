//! The timer: sees to reminders and deadlines, and takes up runs that were left behind.

use super::POLL;
use crate::approval;
use crate::domain::Call;
use crate::gate::{Gate, Superseded};
use crate::store::{ApprovalFilter, LEASE, Topic, Tx};
use anyhow::Result;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

const BATCH: u32 = 200;

pub async fn sweep(gate: Gate, stopping: CancellationToken) {
    let (clock, mut queued) = (gate.store.clock(), gate.store.live().subscribe(Topic::DueRuns));
    while !stopping.is_cancelled() {
        let began = clock.now();
        queued.clear();
        match sweep_once(&gate).await {
            Ok(true) => continue,
            Ok(false) => {}
            // The server with the current config does it.
            Err(error) if error.is::<Superseded>() => {}
            Err(error) => tracing::warn!("Could not do the work that is due: {error:#}"),
        }
        tokio::select! {
            _ = queued.next() => {}
            () = clock.sleep(began, POLL) => {}
            () = stopping.cancelled() => {}
        }
    }
}

/// Returns whether more may be due already.
async fn sweep_once(gate: &Gate) -> Result<bool> {
    let (now, room) = (gate.store.clock().now(), gate.store.room_for_runs().min(BATCH as usize));
    let mut db = gate.store.read().await?;
    let (approvals, runs) = (db.due_approvals(now, BATCH.into()).await?, db.due_runs(now, room as i64).await?);
    let handoffs = db.overdue_handoffs(now, BATCH.into()).await?;
    drop(db);
    let found = approvals.len().max(runs.len()).max(handoffs.len());
    if found == 0 {
        return Ok(false);
    }
    gate.check_config().await?;
    let tended = join_all(approvals.iter().map(|id| gate.tend(*id))).await;
    let taken = join_all(runs.iter().map(|run| gate.take_up(run))).await;
    let missed = join_all(handoffs.into_iter().map(|handoff| gate.miss_handoff(handoff))).await;
    tended.into_iter().chain(taken).chain(missed).collect::<Result<()>>()?;
    Ok(found == BATCH as usize)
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
