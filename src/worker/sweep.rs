//! The timer: ends overdue approvals, and takes up runs that were left behind.

use super::POLL;
use crate::agent::Inbox;
use crate::approval;
use crate::domain::ApprovalState;
use crate::gate::Gate;
use crate::store::{ApprovalFilter, Visibility};
use anyhow::Result;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

const BATCH: u32 = 200;

pub async fn sweep(gate: Gate, inbox: Inbox, stopping: CancellationToken) {
    let clock = gate.store.clock();
    while !stopping.is_cancelled() {
        let began = clock.now();
        inbox.forget_idle_users();
        match sweep_once(&gate).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!("Could not do the work that is due: {error:#}"),
        }
        stopping.run_until_cancelled(clock.sleep(began, POLL)).await;
    }
}

/// Returns whether more may be due already.
async fn sweep_once(gate: &Gate) -> Result<bool> {
    let now = gate.store.clock().now();
    let mut db = gate.store.read().await?;
    let (approvals, runs) = (db.overdue_approvals(now, BATCH.into()).await?, db.due_runs(now, BATCH.into()).await?);
    drop(db);
    let found = approvals.len().max(runs.len());
    if found == 0 {
        return Ok(false);
    }
    gate.check_config().await?;
    let lapsed = join_all(approvals.iter().map(|id| gate.lapse(*id))).await;
    let taken = join_all(runs.iter().map(|run| gate.take_up(run))).await;
    lapsed.into_iter().chain(taken).collect::<Result<()>>()?;
    Ok(found == BATCH as usize)
}

/// Cancels the pending approvals that a new config has outdated. A vote on one would too, but nobody should
/// be left waiting for that.
pub async fn cancel_outdated(gate: Gate) {
    if let Err(error) = cancel_each_outdated(&gate).await {
        tracing::warn!("Could not look for approvals that the new config cancels: {error:#}");
    }
}

async fn cancel_each_outdated(gate: &Gate) -> Result<()> {
    let mut filter =
        ApprovalFilter { visibility: Visibility::All, state: Some(ApprovalState::Pending), after: None, limit: BATCH };
    loop {
        let (calls, next) = gate.store.read().await?.approvals(&filter).await?;
        let outdated = calls.iter().filter(|call| approval::is_outdated(call, &gate.config));
        let lapsed = join_all(outdated.filter_map(|call| Some(gate.lapse(call.approval.as_ref()?.id)))).await;
        lapsed.into_iter().collect::<Result<()>>()?;
        filter.after = next;
        if next.is_none() {
            return Ok(());
        }
    }
}
