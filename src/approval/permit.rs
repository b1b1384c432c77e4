//! Starting a call. This is the only file that can make a [`Permit`], and no tool runs without one.

use super::ending::{is_outdated, skip};
use crate::config::Config;
use crate::domain::{Approval, ApprovalState, Call, CallState, Decision, Effect, Outcome, SkipReason};
use jiff::Timestamp;

const MAX_ATTEMPTS: i64 = 3;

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
    /// The call is now `skipped`.
    Skipped,
    /// The call is not ready, or has been started before.
    Unchanged,
}

/// Starts a waiting call that has its approval or needs none.
pub fn start(call: &mut Call, config: &Config, now: Timestamp) -> Start {
    let is_cleared = call.approval.as_ref().is_none_or(|approval| approval.state == ApprovalState::Approved);
    if call.state != CallState::Waiting || !is_cleared {
        return Start::Unchanged;
    }
    if is_outdated(call, config) || !is_as_approved(call) {
        skip(call, SkipReason::ConfigChanged, now);
        return Start::Skipped;
    }
    Start::Started(Box::new(next_attempt(call)))
}

fn is_as_approved(call: &Call) -> bool {
    let digest = call.frozen.digest();
    let was_approved = |approval: &Approval| {
        approval.votes.iter().any(|vote| vote.decision == Decision::Approve && vote.digest == digest)
    };
    digest == call.digest && call.approval.as_ref().is_none_or(was_approved)
}

/// Starts a running call again after its answer was lost, but only if a second send can do no harm.
pub fn retry(call: &mut Call, config: &Config) -> Option<Permit> {
    let is_idempotent = config.tools.get(&call.frozen.tool).is_some_and(|tool| tool.idempotent);
    let is_harmless = call.frozen.effect == Effect::Read || is_idempotent;
    let may_retry = call.state == CallState::Running && call.attempts < MAX_ATTEMPTS && !is_outdated(call, config);
    (is_harmless && may_retry).then(|| next_attempt(call))
}

fn next_attempt(call: &mut Call) -> Permit {
    call.state = CallState::Running;
    call.attempts += 1;
    Permit { call: call.clone() }
}

/// Ends a call with the outcome of its latest attempt.
pub fn conclude(call: &mut Call, outcome: Outcome, now: Timestamp) {
    let writes = call.frozen.effect == Effect::Write;
    let (state, result) = match outcome {
        Outcome::Succeeded(result) => (CallState::Succeeded, result),
        Outcome::Unknown(cause) if writes => (CallState::Unknown, cause),
        // A write is only ever retried after an unknown outcome, which a later failure does not clear up.
        Outcome::Failed(cause) if writes && call.attempts > 1 => (CallState::Unknown, cause),
        Outcome::Failed(cause) | Outcome::Unknown(cause) => (CallState::Failed, cause),
    };
    call.state = state;
    call.result = Some(result);
    call.ended_at = Some(now);
}
