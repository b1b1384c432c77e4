//! Taking a call that has been started to its end.

use crate::approval::Permit;
use crate::domain::{Call, Outcome, Senders};
use crate::gate::{Attempted, Gate};
use crate::store::{Claim, Lease, is_outage};
use crate::telemetry::metrics;
use anyhow::{Result, ensure};
use futures_util::future::join_all;
use jiff::Timestamp;
use std::time::{Duration, Instant};
use tracing::Instrument;

const PAUSE_BEFORE_REPEAT: Duration = Duration::from_millis(250);
/// How long a database that is away is waited for.
const PATIENCE: Duration = Duration::from_secs(60);

struct Attempts<'a> {
    gate: &'a Gate,
    senders: &'a Senders,
    lease: Lease,
    leased_at: Timestamp,
}

/// Makes the attempts that have been recorded as started, side by side.
pub(super) async fn carry_out_all(gate: &Gate, senders: &Senders, claim: &mut Claim) -> Result<()> {
    if claim.permits.is_empty() {
        return Ok(());
    }
    let began = gate.store.clock().now();
    let attempts =
        Attempts { gate, senders, lease: Lease::Run(claim.run.id, claim.run.fence), leased_at: claim.leased_at };
    for ended in join_all(claim.permits.drain(..).map(|permit| attempts.carry_out(permit))).await {
        let ended = ended?;
        claim.calls.iter_mut().filter(|call| call.id == ended.id).for_each(|call| *call = ended.clone());
    }
    claim
        .run
        .steps
        .last_mut()
        .into_iter()
        .for_each(|step| step.milliseconds += gate.store.clock().milliseconds_since(began));
    Ok(())
}

impl Attempts<'_> {
    /// The facts are checked once. After a lost answer they may show this very call's effect.
    async fn carry_out(&self, mut permit: Permit) -> Result<Call> {
        let mut objection = self.gate.recheck(permit.call()).await;
        loop {
            let call = permit.call().clone();
            // Whoever has taken the run over has called this attempt unknown, and a person may since have made another.
            let is_ours = patiently(|| self.gate.store.still_holds(self.lease, self.leased_at)).await?;
            let outcome = match objection.take() {
                Some(outcome) => outcome,
                None if is_ours => self.send(permit).await,
                None => Outcome::Failed("the server stalled, and so did not send it".into()),
            };
            let attempted = patiently(|| self.gate.record(call.clone(), outcome.clone())).await?;
            ensure!(is_ours, "another worker has taken over {}", call.run_id);
            match attempted {
                Attempted::Ended(call) => return Ok(*call),
                Attempted::Again(again) => permit = *again,
            }
            tokio::time::sleep(PAUSE_BEFORE_REPEAT).await;
        }
    }

    async fn send(&self, permit: Permit) -> Outcome {
        let (call, began) = (permit.call(), Instant::now());
        let (tool, span) = (
            call.frozen.tool.clone(),
            tracing::info_span!("call", run_id = %call.run_id, call_id = %call.id, tool = call.frozen.tool),
        );
        let outcome = self.gate.tools.run(permit, self.senders).instrument(span).await;
        metrics::tool_attempted(&tool, began.elapsed());
        outcome
    }
}

/// What became of an attempt is known nowhere else, so giving up makes it unknown.
async fn patiently<T, F: Future<Output = Result<T>>>(write: impl Fn() -> F) -> Result<T> {
    let began = Instant::now();
    loop {
        match write().await {
            Err(error) if is_outage(&error) && began.elapsed() < PATIENCE => {
                tokio::time::sleep(Duration::from_secs(1)).await
            }
            done => return done,
        }
    }
}
