//! Taking a vote, with or without an edit, from any channel.

use super::consequences::{self, AuditedCall};
use super::runs::wake;
use super::{Gate, Refused, require_current_config};
use crate::approval::{self, Ballot, Refusal, Revision};
use crate::config::Config;
use crate::domain::{ApprovalId, Call, EventKind, Nudge, REQUESTER};
use crate::store::Tx;
use anyhow::Result;
use serde_json::json;

type Answer = Result<Call, Refused>;

impl Gate {
    /// Returns the call as the vote left it.
    pub async fn vote(&self, id: ApprovalId, ballot: Ballot) -> Result<Answer> {
        let revision = self.revision_for(id, &ballot).await?;
        loop {
            let (config, ballot, revision) = (self.config.clone(), ballot.clone(), revision.clone());
            let vote = async move |tx: &mut Tx| {
                tx.lock_approval(id).await?;
                require_current_config(tx).await?;
                count(tx, &config, id, &ballot, revision.as_ref()).await
            };
            match self.store.write_first(vote).await? {
                Some(answer) => return Ok(answer),
                None => self.reroute(id).await?,
            }
        }
    }

    /// Nothing is evaluated for someone who may not vote.
    async fn revision_for(&self, id: ApprovalId, ballot: &Ballot) -> Result<Option<Result<Revision, String>>> {
        let Some(changes) = ballot.parameters.clone() else { return Ok(None) };
        let call = self.store.read().await?.approval(id).await?;
        let now = self.store.clock().now();
        match call.filter(|call| approval::may_vote(call, &ballot.by, ballot.via, &self.config, now).is_ok()) {
            Some(call) => self.revise(call, changes).await.map(Some),
            None => Ok(Some(Err("you could not vote when you sent them".into()))),
        }
    }
}

/// `None` if the rules have changed, and the call must be routed again first.
async fn count(
    tx: &mut Tx,
    config: &Config,
    id: ApprovalId,
    ballot: &Ballot,
    revision: Option<&Result<Revision, String>>,
) -> Result<Option<Answer>> {
    let (mut calls, now) = (tx.calls_beside(id).await?, tx.now());
    let Some(call) = find(&mut calls, id) else { return Ok(Some(Err(Refused::plainly(Refusal::NotFound, config)))) };

    // The deadline holds even if no timer has run since it passed.
    let has_lapsed = approval::lapse(call, config, now);
    if has_lapsed {
        consequences::save_approval(tx, config, call, None).await?;
    } else if call.pending_approval().is_some() && approval::has_old_policy(call, config) {
        return Ok(None);
    }
    let before = revision.map(|_| call.clone());
    let answer = match approval::vote(call, ballot, revision, config, &tx.pauses().await?, now) {
        Ok(()) => {
            let edited = before.filter(|before| before.digest != call.digest);
            record(tx, config, call, ballot, edited.as_ref()).await?;
            Ok(call.clone())
        }
        Err(refusal) => {
            audit_refusal(tx, config, call, ballot, &refusal);
            Err(Refused::new(refusal, call, &ballot.by, config, now))
        }
    };
    if has_lapsed || (answer.is_ok() && call.pending_approval().is_none()) {
        wake(tx, config, Some(call.run_id), Some(calls)).await?;
    }
    Ok(Some(answer))
}

/// `edited` is the call as it was, if the ballot has changed it.
async fn record(tx: &mut Tx, config: &Config, call: &mut Call, ballot: &Ballot, edited: Option<&Call>) -> Result<()> {
    let (by, owner) = (approval::voter_name(call, &ballot.by).to_owned(), &call.origin.requester.id);
    if let Some(before) = edited {
        #[derive(serde::Serialize)]
        struct Versions<'a> {
            before: AuditedCall<'a>,
            after: AuditedCall<'a>,
        }
        tx.update_frozen(call).await?;
        tx.audit(call.id, EventKind::Edited, Some(&by), format!("digest {} became {}", before.digest, call.digest))
            .with_values(owner, Versions { before: AuditedCall::of(before), after: AuditedCall::of(call) });
        consequences::of_added_reviews(tx, call, before.approval.as_ref().map_or(0, |approval| approval.reviews.len()));
    }
    let event = tx.audit(call.id, EventKind::Voted, Some(&by), format!("{}, digest {}", cast(ballot), call.digest));
    if let Some(reason) = call.approval.as_ref().and_then(|approval| approval.votes.last()?.reason.as_ref()) {
        event.with_values(owner, json!({ "reason": reason }));
    }
    let still_wanted = consequences::save_approval(tx, config, call, Some(&by)).await?;
    // A card that changes does so in silence.
    if edited.is_some() {
        consequences::remind(tx, config, call, &still_wanted, Nudge::Edited).await?;
    }
    Ok(())
}

fn audit_refusal(tx: &mut Tx, config: &Config, call: &Call, ballot: &Ballot, refusal: &Refusal) {
    let (by, detail) = (approval::voter_name(call, &ballot.by), format!("{}: {}", cast(ballot), <&str>::from(refusal)));
    if by == REQUESTER || by.starts_with("client:") || config.people.contains_key(by) {
        tx.audit(call.id, EventKind::VoteRefused, Some(by), detail);
    } else {
        // Their id must be erasable, like any user's.
        tx.audit(call.id, EventKind::VoteRefused, Some("stranger"), detail).with_values(by, json!({ "id": by }));
    }
}

fn cast(ballot: &Ballot) -> String {
    format!("{} via {}", <&str>::from(ballot.decision), ballot.via)
}

pub(super) fn find(calls: &mut [Call], id: ApprovalId) -> Option<&mut Call> {
    calls.iter_mut().find(|call| call.approval.as_ref().is_some_and(|approval| approval.id == id))
}
