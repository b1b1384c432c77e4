//! A person's word on a call whose outcome is unknown.

use super::panel::{may_be_requester, panels};
use super::permit::is_still_cleared;
use super::voting::Refusal;
use crate::config::Config;
use crate::domain::{Call, CallState, Pauses, Resolution};
use jiff::Timestamp;

/// Its reviewers and the admins may say what happened. Sending it again is a decision, so where a review has
/// people, only they may ask for that. Where none has, an admin may resolve even their own call.
pub fn may_resolve(
    call: &Call,
    by: &str,
    resolution: Resolution,
    config: &Config,
    now: Timestamp,
) -> Result<(), Refusal> {
    let panels = panels(call, config);
    let is_reviewer = panels.iter().any(|panel| !panel.seats_open_to(by, now).is_empty());
    let has_people = panels.iter().any(|panel| panel.has_people());
    let needs_reviewer = resolution == Resolution::RunAgain && has_people;
    match () {
        () if may_be_requester(call, by, config) && (has_people || !config.is_admin(by)) => Err(Refusal::OwnRequest),
        () if !is_reviewer && (needs_reviewer || !config.is_admin(by)) => Err(Refusal::NotReviewer),
        () if call.state != CallState::Unknown => Err(Refusal::Resolved),
        () if resolution == Resolution::RunAgain && !is_still_cleared(call, config) => Err(Refusal::Outdated),
        () => Ok(()),
    }
}

/// Ends the call as the person says. One that is to run again stays unknown until that attempt starts.
pub fn resolve(
    call: &mut Call,
    by: &str,
    resolution: Resolution,
    config: &Config,
    pauses: &Pauses,
    now: Timestamp,
) -> Result<(), Refusal> {
    may_resolve(call, by, resolution, config, now)?;
    let (state, finding) = match resolution {
        Resolution::RunAgain if pauses.stop(call) => return Err(Refusal::Paused),
        Resolution::RunAgain => return Ok(()),
        Resolution::Happened => (CallState::Succeeded, "took effect"),
        Resolution::DidNotHappen => (CallState::Failed, "had no effect"),
    };
    call.state = state;
    call.result = Some(format!("The answer was lost. A person has checked that the call {finding}."));
    call.ended_at = Some(now);
    Ok(())
}
