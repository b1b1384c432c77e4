//! The ways in which an approval ends without a vote, and what an ending does to its call.

use crate::config::Config;
use crate::domain::{ApprovalState, Call, CallState, SkipReason};
use jiff::Timestamp;

/// What the config no longer has of that which the call was frozen with.
pub fn what_outdates(call: &Call, config: &Config) -> Option<&'static str> {
    let mut reviews = call.approval.iter().flat_map(|approval| &approval.reviews);
    for (caller, helper) in call.origin.links() {
        let tool = config.tool_of(&caller.agent, &caller.tool);
        match &caller.workflow {
            Some(begun) if tool.is_none_or(|tool| tool.definition != *begun) => {
                return Some("its workflow has changed");
            }
            None if tool.and_then(|tool| tool.kind.agent()) != Some(helper) => {
                return Some("its agent is no longer a sub-agent of the one that asked");
            }
            _ => {}
        }
    }
    match config.tool_of(&call.origin.agent, &call.frozen.tool) {
        None => Some("its agent no longer has the tool"),
        Some(tool) if tool.definition != call.frozen.definition => {
            Some("the tool's target, values, lookups or follow-ups have changed")
        }
        Some(_) => reviews.any(|name| !config.reviews.contains_key(name)).then_some("its review has gone"),
    }
}

pub fn is_outdated(call: &Call, config: &Config) -> bool {
    what_outdates(call, config).is_some()
}

/// Ends a pending approval that is past its deadline or outdated. Returns whether it did.
pub fn lapse(call: &mut Call, config: &Config, now: Timestamp) -> bool {
    if call.approval.as_ref().is_some_and(|approval| now >= approval.expires_at) {
        return end_unapproved(call, ApprovalState::TimedOut, SkipReason::TimedOut, now);
    }
    is_outdated(call, config) && cancel(call, SkipReason::ConfigChanged, now)
}

/// Returns whether it did. Past its deadline a request has timed out, even if no timer has run yet.
pub fn withdraw(call: &mut Call, now: Timestamp) -> bool {
    call.approval.as_ref().is_some_and(|approval| now < approval.expires_at) && cancel(call, SkipReason::Withdrawn, now)
}

pub(super) fn cancel(call: &mut Call, reason: SkipReason, now: Timestamp) -> bool {
    end_unapproved(call, ApprovalState::Cancelled, reason, now)
}

pub(super) fn end_unapproved(call: &mut Call, ending: ApprovalState, reason: SkipReason, now: Timestamp) -> bool {
    let Some(approval) = call.approval.as_mut().filter(|approval| approval.is_pending()) else { return false };
    approval.state = ending;
    approval.ended_at = Some(now);
    skip(call, reason, now);
    true
}

pub(super) fn skip(call: &mut Call, reason: SkipReason, now: Timestamp) {
    call.state = CallState::Skipped;
    call.skipped = Some(reason);
    call.ended_at = Some(now);
}
