//! Taking a vote, from any channel.

use super::runs::wake;
use super::{Gate, consequences, require_current_config};
use crate::approval::{self, Ballot, Refusal};
use crate::config::Config;
use crate::domain::{ApprovalId, Call, Content, EventKind};
use crate::store::Tx;
use anyhow::Result;

#[derive(Debug)]
pub struct Refused {
    pub refusal: Refusal,
    pub message: String,
}

impl Gate {
    /// Returns the call as the vote left it.
    pub async fn vote(&self, id: ApprovalId, ballot: Ballot) -> Result<Result<Call, Refused>> {
        let config = self.config.clone();
        let vote = async move |tx: &mut Tx| {
            tx.lock_approval(id).await?;
            require_current_config(tx).await?;
            let answer = count(tx, &config, id, &ballot).await?;
            if let (Err(refused), Some(voter)) = (&answer, &ballot.answer_to) {
                tx.send(voter, Content::Plain(refused.message.clone())).await?;
            }
            Ok(answer)
        };
        self.store.write_first(vote).await
    }
}

async fn count(tx: &mut Tx, config: &Config, id: ApprovalId, ballot: &Ballot) -> Result<Result<Call, Refused>> {
    let mut calls = tx.calls_beside(id).await?;
    let Some(call) = find(&mut calls, id) else { return Ok(Err(refused(Refusal::NotFound, None, config))) };

    // The deadline holds even if no timer has run since it passed.
    let has_lapsed = approval::lapse(call, config, tx.now());
    if has_lapsed {
        consequences::save_approval(tx, config, call, None).await?;
    }
    let counted = approval::vote(call, ballot, config, tx.now());
    let detail = format!("{} via {}", <&str>::from(ballot.decision), ballot.via);
    let answer = match counted {
        Ok(()) => {
            tx.audit(call.id, EventKind::Voted, Some(&ballot.by), detail);
            consequences::save_approval(tx, config, call, Some(&ballot.by)).await?;
            Ok(call.clone())
        }
        Err(refusal) => {
            let detail = format!("{detail}: {}", <&str>::from(refusal));
            tx.audit(call.id, EventKind::VoteRefused, Some(&ballot.by), detail);
            Err(refused(refusal, Some(call), config))
        }
    };
    let has_ended = call.approval.as_ref().is_some_and(|approval| !approval.is_pending());
    if has_lapsed || (counted.is_ok() && has_ended) {
        wake(tx, config, Some(call.run_id), Some(calls)).await?;
    }
    Ok(answer)
}

pub(super) fn find(calls: &mut [Call], id: ApprovalId) -> Option<&mut Call> {
    calls.iter_mut().find(|call| call.approval.as_ref().is_some_and(|approval| approval.id == id))
}

fn refused(refusal: Refusal, call: Option<&Call>, config: &Config) -> Refused {
    Refused { refusal, message: refusal.message(call, &config.wording) }
}
