//! Keeps the summaries of long conversations up to date.

use super::POLL;
use crate::agent::summarise;
use crate::gate::Gate;
use crate::model::Models;
use crate::store::{Topic, Tx};
use anyhow::Result;
use futures_util::future::join_all;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const AT_ONCE: i64 = 8;
/// It is not renewed: a summary that two workers write is only paid for twice.
const LEASE: Duration = Duration::from_secs(120);

pub async fn keep_summaries(gate: Gate, models: Arc<Models>, stopping: CancellationToken) {
    let (clock, mut wanted) = (gate.store.clock(), gate.store.live().subscribe(Topic::DueSummaries));
    let work = async {
        loop {
            let began = clock.now();
            wanted.clear();
            match write_some(&gate, &models).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!("Could not work on the summaries: {error:#}"),
            }
            tokio::select! {
                _ = wanted.next() => {}
                () = clock.sleep(began, POLL) => {}
            }
        }
    };
    stopping.run_until_cancelled(work).await;
}

/// Returns whether any were due.
async fn write_some(gate: &Gate, models: &Models) -> Result<bool> {
    if !gate.store.read().await?.has_due_summaries(gate.store.clock().now()).await? {
        return Ok(false);
    }
    let claim = async |tx: &mut Tx| {
        let until = tx.now() + LEASE;
        if tx.may_claim().await? { tx.claim_summaries(until, AT_ONCE).await } else { Ok(Vec::new()) }
    };
    let done = join_all(gate.store.write(claim).await?.into_iter().map(|job| summarise(gate, models, job))).await;
    Ok(!done.into_iter().collect::<Result<Vec<()>>>()?.is_empty())
}
