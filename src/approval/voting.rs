//! Who may vote, and when votes end an approval.

use super::card::Audience;
use super::editing::{Revision, revised};
use super::ending::end_unapproved;
use super::panel::{has_quorum, is_requester, panels};
use super::status::status_of;
use crate::config::Config;
use crate::domain::{ApprovalState, Call, Decision, Object, Pauses, REQUESTER, SkipReason, Vote};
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
    /// The digest that the voter was shown, or at least its first [`Ballot::SHORTEST_DIGEST`] characters.
    pub digest: Option<String>,
    /// The arguments that the voter changes before approving.
    pub parameters: Option<Object>,
}

impl Ballot {
    /// Cast with nothing but the link in an email.
    pub const BY_LINK: &str = "email";
    pub const SHORTEST_DIGEST: usize = 24;
    /// In characters.
    pub const LONGEST_REASON: usize = 2000;

    pub fn new(by: String, via: &'static str, decision: Decision) -> Self {
        Self { by, via, decision, reason: None, digest: None, parameters: None }
    }

    pub fn checked_reason(reason: Option<String>) -> Result<Option<String>, String> {
        // A browser sends each line break as two characters, but counts it as one.
        let length = reason.iter().flat_map(|reason| reason.chars()).filter(|&c| c != '\r').count();
        let limit = Self::LONGEST_REASON;
        if length > limit {
            Err(format!("A reason, note or question can have at most {limit} characters."))
        } else {
            Ok(reason)
        }
    }

    /// A ballot that names no digest is for the first revision only.
    fn is_for(&self, call: &Call) -> bool {
        match &self.digest {
            Some(digest) => digest.len() >= Self::SHORTEST_DIGEST && call.digest.starts_with(digest),
            None => call.approval.as_ref().is_some_and(|approval| approval.edits.is_empty()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    NotFound,
    NotReviewer,
    OwnRequest,
    NeedsLogin,
    Ended,
    Stale,
    /// The call has been edited, and the ballot does not say which version it is for.
    NeedsDigest,
    Repeat,
    Paused,
    NoEdits,
    /// With what is wrong.
    InvalidEdit(String),
    /// With the rule's `because`.
    DeniedEdit(String),
    /// For a resolution: the outcome is known, or another attempt has been asked for.
    Resolved,
    /// The same: the tool has changed since the call was approved.
    Outdated,
    /// The same: another call for its action is under way or has succeeded since.
    Overtaken,
    NoQuestions,
    EmptyQuestion,
    NotTimedOut,
    /// What came with the message that it was made for has gone.
    Erased,
    /// The requester is no longer the customer that they were.
    Relinked,
    /// For a handoff.
    NotOwner,
    HandoffEnded,
    /// For a take-over.
    HandedOver,
    /// For an erasure: a run or a call of the conversation is under way.
    Busy,
}

impl Refusal {
    /// For the voter. If the approval has ended, it says how, and to a reviewer, by whom.
    pub fn message(&self, call: &Call, voter: &str, wording: &Wording, config: &Config, now: Timestamp) -> String {
        let audience = if is_requester(call, voter) { Audience::Requester } else { Audience::Reviewer };
        let detail = match self {
            Self::InvalidEdit(cause) | Self::DeniedEdit(cause) => cause.clone(),
            _ => status_of(call, audience, wording, config, now),
        };
        let name = format!("refused_{}", <&str>::from(self));
        wording.phrase(&name, &[("detail", &detail)]).trim_end().into()
    }
}

/// The language in which someone who acts on a call is answered.
pub fn wording_of_voter<'c>(call: &Call, voter: &str, config: &'c Config) -> &'c Wording {
    if is_requester(call, voter) { config.wording_for(&call.origin.requester) } else { config.wording_of(voter) }
}

/// The name under which someone's vote is recorded, which is the same on every channel.
pub fn voter_name<'a>(call: &'a Call, by: &'a str) -> &'a str {
    if is_requester(call, by) { call.origin.requester.person.as_deref().unwrap_or(REQUESTER) } else { by }
}

/// Whether someone may reject the call, which is the least that a reviewer may do.
pub fn may_vote(call: &Call, by: &str, via: &str, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    let approval = call.approval.as_ref().ok_or(Refusal::NotFound)?;
    let panels = panels(call, config);
    let has_seat = panels.iter().any(|panel| !panel.seats_open_to(by, now).is_empty());
    let checks = [
        (has_seat || panels.iter().any(|panel| panel.names(by, now)), Refusal::NotReviewer),
        (via != Ballot::BY_LINK || !config.requires_login(&approval.reviews), Refusal::NeedsLogin),
        (approval.is_pending() && now < approval.expires_at, Refusal::Ended),
        (has_seat, Refusal::OwnRequest),
    ];
    checks.into_iter().try_for_each(|(holds, refusal)| if holds { Ok(()) } else { Err(refusal) })
}

/// Whether an approval from someone who may vote would be taken, with the call as it is.
pub fn may_approve(call: &Call, by: &str, config: &Config, pauses: &Pauses, now: Timestamp) -> Result<(), Refusal> {
    let seats_taken = |call: &Call| panels(call, config).iter().map(|panel| panel.counted().len()).sum::<usize>();
    let mut after = call.clone();
    add_vote(&mut after, &Ballot::new(by.into(), "", Decision::Approve), config, now);
    match () {
        () if pauses.stop(call) => Err(Refusal::Paused),
        () if seats_taken(&after) == seats_taken(call) && !has_quorum(call, config) => Err(Refusal::Repeat),
        () => Ok(()),
    }
}

/// Records a vote, and ends the approval if that settles it. A refusal changes nothing.
/// `revision` is the call with the ballot's `parameters`, if it has any.
pub fn vote(
    call: &mut Call,
    ballot: &Ballot,
    revision: Option<&Result<Revision, String>>,
    config: &Config,
    pauses: &Pauses,
    now: Timestamp,
) -> Result<(), Refusal> {
    may_vote(call, &ballot.by, ballot.via, config, now)?;
    if !ballot.is_for(call) {
        return Err(if ballot.digest.is_some() { Refusal::Stale } else { Refusal::NeedsDigest });
    }
    if ballot.decision == Decision::Reject {
        add_vote(call, ballot, config, now);
        end_unapproved(call, ApprovalState::Rejected, SkipReason::Rejected, now);
        return Ok(());
    }
    let edited = revision.map(|revision| revised(call, revision, &ballot.by, config, now)).transpose()?.flatten();
    may_approve(edited.as_ref().unwrap_or(call), &ballot.by, config, pauses, now)?;
    if let Some(edited) = edited {
        *call = edited;
    }
    add_vote(call, ballot, config, now);
    if has_quorum(call, config) {
        end_approved(call, config, now);
    }
    Ok(())
}

fn add_vote(call: &mut Call, ballot: &Ballot, config: &Config, now: Timestamp) {
    let vote = Vote {
        by: voter_name(call, &ballot.by).to_owned(),
        decision: ballot.decision,
        via: ballot.via.to_owned(),
        at: now,
        reason: ballot
            .reason
            .as_deref()
            .map(str::trim)
            .filter(|reason| !reason.is_empty())
            .map(|reason| reason.replace("\r\n", "\n")),
        digest: call.digest.clone(),
        void: false,
        reason_is_shared: shares_reason(call, config),
    };
    call.approval.iter_mut().for_each(|approval| approval.votes.push(vote.clone()));
}

fn shares_reason(call: &Call, config: &Config) -> bool {
    panels(call, config).iter().all(|panel| panel.review.share_reason)
}

/// Tells a reviewer who will read their reason for a rejection.
pub fn reason_hint(call: &Call, wording: &Wording, config: &Config) -> String {
    wording.phrase(if shares_reason(call, config) { "reject_shared" } else { "reject_private" }, &[])
}

/// Leaves only the votes that made the quorum, so that the record names nobody else as having approved.
fn end_approved(call: &mut Call, config: &Config, now: Timestamp) {
    let counted =
        panels(call, config).iter().flat_map(|panel| panel.counted()).map(|(_, vote)| vote.clone()).collect::<Vec<_>>();
    let Some(approval) = &mut call.approval else { return };
    for vote in &mut approval.votes {
        vote.void |= !counted.iter().any(|counted| (&counted.by, counted.at) == (&vote.by, vote.at));
    }
    approval.state = ApprovalState::Approved;
    approval.ended_at = Some(now);
}
