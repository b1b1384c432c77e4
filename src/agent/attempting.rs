//! Taking a call that has been started to its end.

use crate::approval::Permit;
use crate::domain::{Call, Outcome, Senders};
use crate::gate::{Attempted, Gate};
use crate::store::Claim;
use anyhow::Result;
use futures_util::future::join_all;
use std::time::Duration;

const PAUSE_BEFORE_REPEAT: Duration = Duration::from_millis(250);
const TRIES_TO_RECORD: u32 = 5;

/// Makes the attempts that have been recorded as started, side by side.
pub(super) async fn carry_out_all(gate: &Gate, senders: &Senders, claim: &mut Claim) -> Result<()> {
    if claim.permits.is_empty() {
        return Ok(());
    }
    let began = gate.store.clock().now();
    for ended in join_all(claim.permits.drain(..).map(|permit| carry_out(gate, senders, permit))).await {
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

/// The facts are checked once. After a lost answer they may show this very call's effect.
async fn carry_out(gate: &Gate, senders: &Senders, mut permit: Permit) -> Result<Call> {
    let mut objection = gate.recheck(permit.call()).await;
    loop {
        let call = permit.call().clone();
        let outcome = match objection.take() {
            Some(outcome) => outcome,
            None => gate.tools.run(permit, senders).await,
        };
        match record(gate, call, outcome).await? {
            Attempted::Ended(call) => return Ok(*call),
            Attempted::Again(again) => permit = *again,
        }
        tokio::time::sleep(PAUSE_BEFORE_REPEAT).await;
    }
}

/// The outcome exists nowhere else, so a database that is briefly away is worth waiting for.
async fn record(gate: &Gate, call: Call, outcome: Outcome) -> Result<Attempted> {
    for tries in 1..TRIES_TO_RECORD {
        match gate.record(call.clone(), outcome.clone()).await {
            Err(error) if error.is::<sqlx::Error>() => tokio::time::sleep(Duration::from_secs(1) * tries).await,
            recorded => return recorded,
        }
    }
    gate.record(call, outcome).await
}
