//! A person's word on a call that has not gone as it should: one that is unknown, has failed or has timed out.

use super::card::can_be_raised_again;
use super::panel::{is_requester, may_be_requester, panels};
use super::permit::is_still_cleared;
use super::voting::{Refusal, may_vote};
use crate::config::Config;
use crate::domain::{Call, CallState, Pauses, Resolution};
use jiff::Timestamp;

/// Its reviewers and the admins may say what happened. Sending it again is a decision, so where a review has
/// people, only they may ask for that. Where none has, an admin may resolve even their own call.
/// `first` is the call whose approval covers this one.
pub fn may_resolve(
    call: &Call,
    first: &Call,
    by: &str,
    resolution: Resolution,
    config: &Config,
    now: Timestamp,
) -> Result<(), Refusal> {
    let panels = panels(first, config);
    let is_reviewer = panels.iter().any(|panel| !panel.seats_open_to(by, now).is_empty());
    let has_people = panels.iter().any(|panel| panel.has_people());
    let is_admin = config.is_admin_of(by, call.origin.first_agent());
    let needs_reviewer = resolution == Resolution::RunAgain && has_people;
    let can_be_repeated = call.state == CallState::Failed && call.was_sanctioned() && !call.is_delegated();
    let is_retry = resolution == Resolution::RunAgain && can_be_repeated;
    match () {
        () if may_be_requester(call, by, config) && (has_people || !is_admin) => Err(Refusal::OwnRequest),
        () if !is_reviewer && (needs_reviewer || !is_admin) => Err(Refusal::NotReviewer),
        () if call.state != CallState::Unknown && !is_retry => Err(Refusal::Resolved),
        () if resolution == Resolution::RunAgain && !is_still_cleared(call, config) => Err(Refusal::Outdated),
        () => Ok(()),
    }
}

/// Ends the call as the person says. One that is to run again stays as it is until that attempt starts.
pub fn resolve(
    call: &mut Call,
    first: &Call,
    by: &str,
    resolution: Resolution,
    config: &Config,
    pauses: &Pauses,
    now: Timestamp,
) -> Result<(), Refusal> {
    may_resolve(call, first, by, resolution, config, now)?;
    let (state, finding) = match resolution {
        Resolution::RunAgain if pauses.stop(call) => return Err(Refusal::Paused),
        Resolution::RunAgain => return Ok(()),
        Resolution::Happened => (CallState::Succeeded, "took effect"),
        Resolution::DidNotHappen => (CallState::Failed, "had no effect"),
    };
    (call.state, call.is_doubtful) = (state, false);
    call.result = Some(format!("The answer was lost. A person has checked that the call {finding}."));
    call.ended_at = Some(now);
    Ok(())
}

/// Its requester and its reviewers may. It decides nothing: the new request needs its own votes.
pub fn may_raise_again(call: &Call, by: &str, via: &str, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    match may_vote(call, by, via, config, now) {
        Err(refusal @ (Refusal::NotReviewer | Refusal::NeedsLogin)) if !is_requester(call, by) => Err(refusal),
        _ if !can_be_raised_again(call) => Err(Refusal::NotTimedOut),
        _ => Ok(()),
    }
}
