//! Who may vote, and when votes end an approval.

use super::card::status_of;
use super::ending::end_unapproved;
use crate::config::Config;
use crate::domain::{Address, Approval, ApprovalState, Call, Decision, SkipReason, Vote};
use crate::template::Wording;
use jiff::Timestamp;
use strum::IntoStaticStr;

/// A vote as a channel hands it in, once the channel has verified the sender.
#[derive(Clone, Debug)]
pub struct Ballot {
    /// A name under `[people]`, or `channel:id` for anyone else.
    pub by: String,
    pub via: &'static str,
    pub decision: Decision,
    pub reason: Option<String>,
    /// The digest that the voter was shown.
    pub digest: Option<String>,
    /// Where to send a refusal, if the channel cannot show it in its response.
    pub answer_to: Option<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    NotFound,
    NotReviewer,
    OwnRequest,
    Ended,
    Stale,
    Repeat,
}

impl Refusal {
    /// For the voter. If the approval has ended, it says how and by whom.
    pub fn message(self, call: Option<&Call>, wording: &Wording) -> String {
        let status = call.and_then(|call| Some(status_of(call, call.approval.as_ref()?, wording)));
        wording.phrase(&format!("refused_{}", <&str>::from(self)), &[("status", &status.unwrap_or_default())])
    }
}

pub fn may_vote(call: &Call, person: &str, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    let approval = call.approval.as_ref().ok_or(Refusal::NotFound)?;
    let checks = [
        (config.is_reviewer(&approval.review, person), Refusal::NotReviewer),
        (approval.is_pending() && now < approval.expires_at, Refusal::Ended),
        (!config.is_requester(person, &call.origin.requester), Refusal::OwnRequest),
        (approval.votes.iter().all(|vote| vote.by != person), Refusal::Repeat),
    ];
    checks.into_iter().try_for_each(|(holds, refusal)| if holds { Ok(()) } else { Err(refusal) })
}

/// Records a vote, and ends the approval if that settles it.
pub fn vote(call: &mut Call, ballot: &Ballot, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    may_vote(call, &ballot.by, config, now)?;
    if ballot.digest.as_ref().is_some_and(|digest| *digest != call.digest) {
        return Err(Refusal::Stale);
    }
    let approval = call.approval.as_mut().ok_or(Refusal::NotFound)?;
    approval.votes.push(Vote {
        by: ballot.by.clone(),
        decision: ballot.decision,
        via: ballot.via.to_owned(),
        at: now,
        reason: ballot.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty()).map(Into::into),
        digest: call.digest.clone(),
    });
    if ballot.decision == Decision::Reject {
        end_unapproved(call, ApprovalState::Rejected, SkipReason::Rejected, now);
    } else if has_quorum(approval, &call.digest, config) {
        approval.state = ApprovalState::Approved;
        approval.ended_at = Some(now);
    }
    Ok(())
}

/// A vote counts only for the digest that it was cast on, and only while its voter is a reviewer.
fn has_quorum(approval: &Approval, digest: &str, config: &Config) -> bool {
    let counts = |vote: &&Vote| {
        vote.decision == Decision::Approve && vote.digest == digest && config.is_reviewer(&approval.review, &vote.by)
    };
    config
        .reviews
        .get(&approval.review)
        .is_some_and(|review| approval.votes.iter().filter(counts).count() >= review.quorum.get())
}
