//! Claiming a run, starting its calls, and passing the turn on within its conversation.

use super::endings::rest;
use super::{Gate, alerts, attempts, consequences, delegations, handoffs};
use crate::approval::{self, Start};
use crate::config::Config;
use crate::domain::{Call, Run, RunId, RunRecord, RunStatus};
use crate::store::{Claim, Topic, Tx, Update};
use anyhow::{Context, Result};

impl Gate {
    /// Looks again at a run's open calls. Returns the claim, unless the run now waits.
    pub async fn proceed(&self, run: Run) -> Result<Option<Claim>> {
        let config = self.config.clone();
        let proceed = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            if !tx.has_current_config().await? {
                return give_back(tx, run).await;
            }
            let calls = tx.calls_to_work_on(&run).await?;
            let mut claim = claim_of(tx, &config, run, calls).await?;
            start_ready(tx, &config, &mut claim).await?;
            advance(tx, &config, claim).await
        };
        self.store.write(proceed).await
    }

    /// Gives a run up between two steps, for another process to take.
    pub async fn release(&self, run: Run) -> Result<()> {
        let release = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            tx.announce(Topic::DueRuns, Update::Changed);
            // It may have been stopped while it took in more files than it knows of.
            tx.save_run(&mut Run { status: RunStatus::Queued, files: Vec::new(), ..run }).await.map(drop)
        };
        self.store.write(release).await
    }

    /// Claims a run that is due, if nobody else has meanwhile.
    pub async fn take_up(&self, run: &Run) -> Result<()> {
        let (config, id, conversation) = (self.config.clone(), run.id, run.origin.conversation.clone());
        let take_up = async move |tx: &mut Tx| {
            tx.lock(&conversation).await?;
            match tx.run(id).await? {
                Some(run) if !run.status.is_at_rest() => wake(tx, &config, Some(id), None).await,
                _ => Ok(()),
            }
        };
        self.store.write(take_up).await
    }
}

/// For a process that has been superseded. What it has thought since the run was stored goes, but was paid for.
pub(super) async fn give_back(tx: &mut Tx, Run { id, fence, charges, .. }: Run) -> Result<Option<Claim>> {
    let stored = tx.run(id).await?.context("the run has gone")?;
    tx.announce(Topic::DueRuns, Update::Changed);
    tx.save_run(&mut Run { status: RunStatus::Queued, fence, charges, ..stored }).await.map(|_| None)
}

pub async fn claim_of(tx: &mut Tx, config: &Config, run: Run, calls: Vec<Call>) -> Result<Claim> {
    let leased_at = tx.now();
    let is_handed_over = handoffs::open_in(tx, config, &run.origin).await?.is_some();
    Ok(Claim { is_handed_over, is_paused: is_paused(tx, &run).await?, run, calls, permits: Vec::new(), leased_at })
}

pub(super) async fn is_paused(tx: &mut Tx, run: &Run) -> Result<bool> {
    Ok(tx.pauses().await?.stop_agent(&run.origin))
}

/// Gets a run going, or queues it if it is not its turn. `calls` are the run's, if the caller has them.
pub(super) async fn wake(
    tx: &mut Tx,
    config: &Config,
    mut next: Option<RunId>,
    mut calls: Option<Vec<Call>>,
) -> Result<()> {
    while let Some(id) = next {
        let claimed = if tx.may_claim().await? { tx.claim_run(id).await? } else { None };
        let Some(run) = claimed else { return tx.queue_run(id).await };
        let calls = match calls.take() {
            Some(calls) => calls,
            None => tx.calls_to_work_on(&run).await?,
        };
        let mut claim = claim_of(tx, config, run, calls).await?;
        attempts::recover(tx, config, &mut claim).await?;
        attempts::send_again(tx, config, &mut claim).await?;
        start_ready(tx, config, &mut claim).await?;
        if !must_wait(&claim) {
            tx.hand_over(claim);
            break;
        }
        next = rest(tx, config, RunRecord::new(claim.run, claim.calls), RunStatus::Waiting).await?;
    }
    Ok(())
}

/// Starts the calls that are ready, in their order, until one has to wait for those before it. A call is only
/// recorded as started when its turn has come, so a crash leaves no doubt about the later ones.
pub(super) async fn start_ready(tx: &mut Tx, config: &Config, claim: &mut Claim) -> Result<()> {
    for call in &mut claim.calls {
        if approval::must_wait_for(&claim.permits, call, config) {
            break;
        }
        let attempts = call.attempts;
        let permit = match approval::start(call, config, &tx.pauses().await?, tx.now()) {
            Start::Unchanged => continue,
            Start::Started(permit) => Some(*permit),
            Start::Ended => None,
        };
        consequences::save_call(tx, config, call, attempts).await?;
        alerts::of_call(tx, config, call).await?;
        match permit {
            Some(permit) if call.is_delegated() => delegations::begin(tx, config, permit, &claim.run).await?,
            Some(permit) if config.handoff(&call.frozen.tool).is_some() => {
                handoffs::open(tx, config, &call.frozen.tool, &call.origin, &call.frozen.text()).await?;
                claim.is_handed_over = true;
                claim.permits.push(permit);
            }
            permit => claim.permits.extend(permit),
        }
    }
    Ok(())
}

fn must_wait(claim: &Claim) -> bool {
    claim.permits.is_empty() && claim.calls.iter().any(|call| call.state.is_open())
}

/// Stores a claimed run, which fails if the claim has been lost. Returns the claim, unless the run now waits.
pub(super) async fn advance(tx: &mut Tx, config: &Config, mut claim: Claim) -> Result<Option<Claim>> {
    if !must_wait(&claim) {
        tx.save_run(&mut claim.run).await?;
        return Ok(Some(claim));
    }
    let next = rest(tx, config, RunRecord::new(claim.run, claim.calls), RunStatus::Waiting).await?;
    wake(tx, config, next, None).await.map(|()| None)
}

/// Stores a run that no message began, at the end of its conversation. Returns false if its key is taken.
pub(super) async fn append(tx: &mut Tx, run: &Run, dedupe_key: Option<&str>) -> Result<bool> {
    let queue = tx.queue_of(&run.origin.conversation).await?;
    tx.insert_run(run, &queue, dedupe_key).await
}
