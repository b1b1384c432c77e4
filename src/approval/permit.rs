//! Starting a call. This is the only file that can make a [`Permit`], and no tool runs without one.

use super::editing::has_old_policy;
use super::ending::{is_outdated, skip};
use super::panel::has_quorum;
use crate::config::{Config, Tool};
use crate::domain::{ApprovalState, Call, CallState, Effect, Outcome, Pauses, SkipReason};
use jiff::Timestamp;

const MAX_ATTEMPTS: i64 = 3;
const IN_A_BACKUP: &str = "it was about to be sent when the backup was taken, and may have been since";

/// Leave to make one attempt at one frozen call. It cannot be copied, and running the tool uses it up.
#[derive(Debug)]
pub struct Permit {
    call: Call,
}

impl Permit {
    pub fn call(&self) -> &Call {
        &self.call
    }
}

#[derive(Debug)]
pub enum Start {
    /// The call is now `running`. Store that before using the permit.
    Started(Box<Permit>),
    /// The call has ended without being sent.
    Ended,
    /// The call is not ready, or has been started before.
    Unchanged,
}

/// Whether it is waiting, and has its approval or needs none.
pub fn is_ready(call: &Call) -> bool {
    let is_cleared = call.approval.as_ref().is_none_or(|approval| approval.state == ApprovalState::Approved);
    call.state == CallState::Waiting && is_cleared
}

/// Whether a call that is ready must wait for the attempts that are under way. Only reads run side by side.
pub fn must_wait_for(under_way: &[Permit], call: &Call, config: &Config) -> bool {
    let takes_turns = config.agents.get(&call.origin.agent).is_some_and(|agent| agent.one_tool_at_a_time);
    let collides =
        |other: &Permit| takes_turns || [call, &other.call].iter().any(|call| call.frozen.effect == Effect::Write);
    is_ready(call) && under_way.iter().any(collides)
}

/// Starts a call that is ready.
pub fn start(call: &mut Call, config: &Config, pauses: &Pauses, now: Timestamp) -> Start {
    if !is_ready(call) {
        return Start::Unchanged;
    }
    match () {
        () if call.is_doubtful => conclude(call, Outcome::Unknown(IN_A_BACKUP.into()), now),
        () if !is_still_cleared(call, config) => skip(call, SkipReason::ConfigChanged, now),
        () if pauses.stop(call) => skip(call, SkipReason::Paused, now),
        () => return Start::Started(Box::new(next_attempt(call))),
    }
    Start::Ended
}

/// Holds for every attempt. The votes are counted again, because the config may have changed since they were cast.
pub(super) fn is_still_cleared(call: &Call, config: &Config) -> bool {
    call.frozen.digest() == call.digest
        && !is_outdated(call, config)
        && !has_old_policy(call, config)
        && (call.approval.is_none() || has_quorum(call, config))
}

/// Starts a running call again after its answer was lost, but only if a second send can do no harm.
pub fn retry(call: &mut Call, config: &Config, pauses: &Pauses) -> Option<Permit> {
    let is_idempotent = config.tool_of(&call.origin.agent, &call.frozen.tool).is_some_and(Tool::is_idempotent);
    let is_harmless = call.frozen.effect == Effect::Read || is_idempotent;
    let is_due = is_harmless && call.state == CallState::Running && call.attempts < MAX_ATTEMPTS;
    (is_due && is_still_cleared(call, config) && !pauses.stop(call)).then(|| next_attempt(call))
}

/// Starts the one further attempt that a person has asked for, after attempt number `attempts`.
pub fn send_again(call: &mut Call, attempts: i64, config: &Config, pauses: &Pauses) -> Option<Permit> {
    let is_due = matches!(call.state, CallState::Unknown | CallState::Failed) && call.attempts == attempts;
    (is_due && is_still_cleared(call, config) && !pauses.stop(call)).then(|| next_attempt(call))
}

fn next_attempt(call: &mut Call) -> Permit {
    call.is_doubtful |= matches!(call.state, CallState::Running | CallState::Unknown);
    call.state = CallState::Running;
    call.attempts += 1;
    call.ended_at = None;
    Permit { call: call.clone() }
}

/// Ends a call with the outcome of its latest attempt.
pub fn conclude(call: &mut Call, outcome: Outcome, now: Timestamp) {
    let writes = call.frozen.effect == Effect::Write;
    call.is_untrusted |= matches!(outcome, Outcome::Untrusted(_));
    let (state, result) = match outcome {
        Outcome::Succeeded(result) | Outcome::Untrusted(result) => (CallState::Succeeded, result),
        Outcome::Unknown(cause) if writes => (CallState::Unknown, cause),
        // That this attempt had no effect says nothing about the one before.
        Outcome::Failed(cause) | Outcome::Withheld(cause) if writes && call.is_doubtful => (CallState::Unknown, cause),
        Outcome::Withheld(cause) => (CallState::Skipped, cause),
        Outcome::Failed(cause) | Outcome::Unknown(cause) => (CallState::Failed, cause),
    };
    call.skipped = (state == CallState::Skipped).then_some(SkipReason::FactsChanged);
    call.state = state;
    call.result = Some(result);
    call.ended_at = Some(now);
}
