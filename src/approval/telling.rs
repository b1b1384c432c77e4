//! What the user and the model are told about a call.

use crate::domain::{Call, CallState, Effect, SkipReason, Step};
use crate::template::Wording;

/// The service's own words on whether an action ran. A lookup that nobody reviewed gets none.
pub fn notice_for_user(call: &Call, wording: &Wording) -> Option<String> {
    let is_reviewed = call.approval.is_some();
    let phrase = match call.state {
        CallState::Skipped => call.skipped?.into(),
        _ if !is_reviewed && call.frozen.effect == Effect::Read => return None,
        CallState::Waiting | CallState::Running => is_reviewed.then_some("waiting")?,
        CallState::Succeeded if is_reviewed => "approved",
        CallState::Succeeded => "done",
        CallState::Failed => "failed",
        CallState::Unknown => "unknown",
    };
    Some(wording.phrase(phrase, &[("tool", &call.frozen.tool)]))
}

/// The tool result for a call that has ended. The system prompt explains the capitalised words.
pub fn result_for_model(call: &Call) -> Option<String> {
    let result = call.result.as_deref().unwrap_or_default();
    Some(match call.state {
        CallState::Waiting | CallState::Running => return None,
        CallState::Succeeded => result.to_owned(),
        CallState::Failed => format!("FAILED: {result}"),
        CallState::Unknown => format!(
            "UNKNOWN: the call was sent, but it is not known whether it took effect ({result}). \
             A person will check. Do not call it again, and do not say that it worked or that it failed."
        ),
        CallState::Skipped => format!("{} The call did not run. Do not try it again.", why_skipped(call)?),
    })
}

fn why_skipped(call: &Call) -> Option<String> {
    let reviewers_reason = call.approval.as_ref().and_then(|approval| approval.votes.last()?.reason.as_deref());
    Some(match (call.skipped?, reviewers_reason) {
        (SkipReason::Rejected, Some(reason)) => format!("REJECTED: a reviewer said no, with the reason {reason:?}."),
        (SkipReason::Rejected, None) => "REJECTED: a reviewer said no.".into(),
        (SkipReason::TimedOut, _) => "TIMED_OUT: no reviewer answered in time. This is not a rejection.".into(),
        (SkipReason::Withdrawn, _) => "CANCELLED: the user withdrew the request.".into(),
        (SkipReason::ConfigChanged, _) => "CANCELLED: the tool's settings changed while the call was waiting.".into(),
        (SkipReason::Denied, _) => "DENIED: a rule forbids a call with these values.".into(),
        (SkipReason::NoReviewer, _) => {
            "DENIED: only this user could review it, and nobody reviews their own request.".into()
        }
        (SkipReason::TooManyPending, _) => "DENIED: this user has too many requests waiting for review.".into(),
    })
}

/// Gives each tool use the result of its call, if that has ended. A result that the model has seen never changes.
pub fn fill_in_results(steps: &mut [Step], calls: &[Call]) {
    for tool_use in steps.iter_mut().flat_map(|step| &mut step.tool_uses).filter(|tool_use| tool_use.result.is_none()) {
        tool_use.result = calls.iter().find(|call| Some(call.id) == tool_use.call).and_then(result_for_model);
    }
}
