//! Deletes what has expired, and erases what the retention settings no longer keep.

use super::when_leading;
use crate::domain::RunId;
use crate::gate::Gate;
use crate::store::{Depth, Tx};
use crate::telemetry::metrics;
use anyhow::Result;
use futures_util::future::join_all;
use indexmap::IndexMap;
use jiff::Timestamp;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const BETWEEN_ROUNDS: Duration = Duration::from_secs(3600);
const RUNS_AT_ONCE: i64 = 50;

pub async fn keep_house(gate: Gate, stopping: CancellationToken) {
    let gate = &gate;
    let work = |deposed: CancellationToken| async move { _ = deposed.run_until_cancelled(do_rounds(gate)).await };
    when_leading(&gate.store, &["housekeeping".into()], &stopping, work).await;
}

async fn do_rounds(gate: &Gate) {
    let (clock, retention) = (gate.store.clock(), &gate.config.retention);
    let rules = [(Depth::Record, retention.records), (Depth::Transcript, retention.transcripts)];
    // Each with the run up to which all have been erased.
    let mut rules = Vec::from_iter(
        rules
            .into_iter()
            .filter_map(|(depth, kept_for)| Some((depth, kept_for?, RunId::first_at(Timestamp::UNIX_EPOCH)))),
    );
    let cooldown = gate.config.agents.values().map(|agent| agent.cooldown).max().unwrap_or_default();
    loop {
        let began = clock.now();
        let round = async {
            gate.store.write(async move |tx: &mut Tx| tx.delete_expired(cooldown).await).await?;
            for (depth, kept_for, done_until) in &mut rules {
                *done_until = expire(gate, *depth, began - *kept_for, *done_until).await?;
            }
            match retention.records {
                Some(kept_for) => gate.expire_links(began - kept_for).await,
                None => Ok(()),
            }
        };
        if let Err(error) = round.await {
            tracing::warn!("Could not erase what has expired, which will be tried again in an hour: {error:#}");
        }
        clock.sleep(began, BETWEEN_ROUNDS).await;
    }
}

/// Returns where the next round has to begin.
async fn expire(gate: &Gate, depth: Depth, cutoff: Timestamp, mut after: RunId) -> Result<RunId> {
    let mut first_left = None::<RunId>;
    loop {
        let traces = gate.store.read().await?.traces_before(cutoff, depth, after, RUNS_AT_ONCE).await?;
        let Some(last) = traces.last() else {
            return Ok(first_left.map_or(after, |run| RunId::first_at(run.made_at())));
        };
        after = last.run;
        let mut conversations = IndexMap::<_, Vec<_>>::new();
        traces
            .into_iter()
            .for_each(|trace| conversations.entry(trace.origin.conversation.clone()).or_default().push(trace));
        for left in join_all(conversations.into_values().map(|traces| gate.expire(traces, depth, cutoff))).await {
            first_left = first_left.into_iter().chain(left?).min();
        }
    }
}

pub async fn collect_metrics(stopping: CancellationToken) {
    while stopping.run_until_cancelled(tokio::time::sleep(Duration::from_secs(5))).await.is_some() {
        metrics::collect();
    }
}
