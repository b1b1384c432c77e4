//! Recording how an attempt ended, or that nobody saw it end.

use super::{Gate, alerts, consequences};
use crate::approval::{self, Permit};
use crate::config::Config;
use crate::domain::{Call, CallState, Input, Outcome, Run};
use crate::store::{Claim, Tx};
use anyhow::Result;

pub enum Attempted {
    Ended(Box<Call>),
    /// The answer was lost and a repeat is harmless. It has been recorded as started.
    Again(Box<Permit>),
}

impl Gate {
    /// Needs no lease: an answer that comes after the run was taken over still resolves `unknown`.
    pub async fn record(&self, call: Call, outcome: Outcome) -> Result<Attempted> {
        let config = self.config.clone();
        let record = async move |tx: &mut Tx| {
            let mut call = call;
            tx.lock(&call.origin.conversation).await?;
            Ok(match settle(tx, &config, &mut call, outcome).await? {
                Some(permit) => Attempted::Again(Box::new(permit)),
                None => Attempted::Ended(Box::new(call)),
            })
        };
        self.store.write(record).await
    }
}

/// A call that is still running when its run is claimed was in the hands of a worker that has gone.
pub(super) async fn recover(tx: &mut Tx, config: &Config, claim: &mut Claim) -> Result<()> {
    for call in claim.calls.iter_mut().filter(|call| call.state == CallState::Running && !call.is_delegated()) {
        let lost = Outcome::Unknown("Countersign stopped before the answer arrived".into());
        claim.permits.extend(settle(tx, config, call, lost).await?);
    }
    Ok(())
}

/// Starts the attempt that a run was made for, unless that has been done or is no longer wanted.
pub(super) async fn send_again(tx: &mut Tx, config: &Config, claim: &mut Claim) -> Result<()> {
    let (&Input::SendAgain { attempts, .. }, [call]) = (&claim.run.input, &mut claim.calls[..]) else { return Ok(()) };
    if claim.run.takeovers >= Run::FROM_BACKUP || is_overtaken(tx, call).await? {
        return Ok(());
    }
    if let Some(permit) = approval::send_again(call, attempts, config, &tx.pauses().await?) {
        tx.reopen_call(call.id).await?;
        consequences::save_call(tx, config, call, attempts).await?;
        claim.permits.push(permit);
    }
    Ok(())
}

/// Holds the action's lock from here on, so that the answer stays true.
pub(super) async fn is_overtaken(tx: &mut Tx, call: &Call) -> Result<bool> {
    let others = match &call.frozen.action {
        Some(action) => {
            tx.lock_counts(vec![action.clone()]).await?;
            tx.calls_for_action(action).await?
        }
        // An equal one belongs to another approval.
        None if call.is_follow_up() => Vec::new(),
        None => tx.repeats_of(call).await?,
    };
    Ok(approval::is_overtaken(call, &others))
}

async fn settle(tx: &mut Tx, config: &Config, call: &mut Call, outcome: Outcome) -> Result<Option<Permit>> {
    let attempts = call.attempts;
    let may_retry = matches!(outcome, Outcome::Unknown(_)) && tx.has_current_config().await?;
    let permit = if may_retry { approval::retry(call, config, &tx.pauses().await?) } else { None };
    if permit.is_none() {
        approval::conclude(call, outcome, tx.now());
    }
    consequences::save_call(tx, config, call, attempts).await?;
    alerts::of_call(tx, config, call).await?;
    Ok(permit)
}
