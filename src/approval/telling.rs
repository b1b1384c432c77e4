//! What the user and the model are told about a call.

use super::panel::{is_requester, panels};
use crate::config::Config;
use crate::domain::{Call, CallState, Effect, Json, Run, SkipReason, Step, ToolUse, Vote};

/// In bytes. Withholding anything shorter would damage ordinary answers.
const SHORTEST_PRIVATE_REASON: usize = 12;

fn rejection(call: &Call) -> Option<&Vote> {
    call.approval.as_ref()?.rejection()
}

fn is_edited(call: &Call) -> bool {
    call.digest != call.first_digest
}

/// The service's own words on whether an action ran. A lookup that nobody reviewed gets none.
pub fn notice_for_user(call: &Call, config: &Config) -> Option<String> {
    let (is_reviewed, is_answer) = (call.approval.is_some(), call.frozen.answer().is_some());
    let phrase = match call.state {
        CallState::Waiting if is_answer && is_reviewed => "answer_waiting",
        CallState::Skipped if is_answer => answer_not_sent(call.skipped?),
        _ if is_answer => return None,
        CallState::Skipped if rejection(call).is_some_and(|vote| is_requester(call, &vote.by)) => "declined",
        CallState::Skipped => call.skipped?.into(),
        _ if !is_reviewed && call.frozen.effect == Effect::Read => return None,
        CallState::Waiting if asks_requester(call, config) => "confirm",
        CallState::Waiting | CallState::Running => is_reviewed.then_some("waiting")?,
        CallState::Succeeded if is_edited(call) => "approved_edited",
        CallState::Succeeded if is_reviewed => "approved",
        CallState::Succeeded => "done",
        CallState::Failed => "failed",
        CallState::Unknown => "unknown",
    };
    let notice = config.wording.phrase(phrase, &[("tool", &call.frozen.tool)]);
    let shared = rejection(call).filter(|vote| vote.reason_is_shared && call.state == CallState::Skipped);
    Some(match shared.and_then(|vote| vote.reason.as_ref()) {
        Some(reason) => config.wording.phrase("with_reason", &[("notice", &notice), ("reason", reason)]),
        None => notice,
    })
}

fn asks_requester(call: &Call, config: &Config) -> bool {
    call.origin.requester.can_confirm() && panels(call, config).iter().any(|panel| panel.review.names_requester())
}

fn answer_not_sent(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Rejected => "answer_rejected",
        SkipReason::TimedOut => "answer_timed_out",
        SkipReason::TooManyPending | SkipReason::ConversationFull => "answer_too_many",
        _ => "answer_cancelled",
    }
}

/// The tool result for a call that has ended. The system prompt explains the capitalised words.
pub fn result_for_model(call: &Call) -> Option<String> {
    let result = call.result.as_deref().unwrap_or_default();
    let told = match call.state {
        CallState::Waiting | CallState::Running => return None,
        CallState::Skipped if call.frozen.answer().is_some() => {
            return Some(format!("[This answer was never sent. {}]", why_skipped(call)?));
        }
        _ if call.frozen.answer().is_some() => return call.frozen.answer().map(Into::into),
        CallState::Succeeded => result.to_owned(),
        CallState::Failed => format!("FAILED: {result}"),
        CallState::Unknown => format!(
            "UNKNOWN: the call was sent, but it is not known whether it took effect ({result}). \
             A person will check. Do not call it again, and do not say that it worked or that it failed."
        ),
        CallState::Skipped => {
            return Some(format!("{} The call did not run. Do not try it again.", why_skipped(call)?));
        }
    };
    if !is_edited(call) {
        return Some(told);
    }
    let parameters = Json::Object(call.frozen.parameters.clone());
    Some(format!(
        "EDITED: a reviewer changed your arguments, and the call was made with {parameters}. \
         Tell the user what was really done, and do not make up the difference. The result:\n{told}"
    ))
}

fn why_skipped(call: &Call) -> Option<String> {
    Some(match call.skipped? {
        SkipReason::Rejected => why_rejected(call, rejection(call)?),
        SkipReason::RejectedBefore => "REJECTED: a reviewer has already said no to this very call.".into(),
        SkipReason::TimedOut => "TIMED_OUT: no reviewer answered in time. This is not a rejection.".into(),
        SkipReason::Withdrawn => "CANCELLED: the user withdrew the request.".into(),
        SkipReason::ConfigChanged => "CANCELLED: the tool's settings changed while the call was waiting.".into(),
        SkipReason::Denied => match &call.result {
            Some(because) => format!("DENIED: a rule forbids a call with these values, with the reason \"{because}\"."),
            None => "DENIED: a rule forbids a call with these values.".into(),
        },
        SkipReason::NoReviewer => "DENIED: it needs a review, and nobody is there who could give it.".into(),
        SkipReason::NoReview => "DENIED: it cannot run unreviewed just now, and no review is set up for it.".into(),
        SkipReason::TooManyPending => "DENIED: this user has too many requests waiting for review.".into(),
        SkipReason::ConversationFull => "DENIED: this conversation has too many requests waiting for review.".into(),
        SkipReason::Paused => "DENIED: an admin has paused this tool.".into(),
    })
}

fn why_rejected(call: &Call, vote: &Vote) -> String {
    match &vote.reason {
        _ if is_requester(call, &vote.by) => "REJECTED: the user was asked to confirm, and said no.".into(),
        None => "REJECTED: a reviewer said no.".into(),
        Some(reason) if vote.reason_is_shared => format!("REJECTED: a reviewer said no, with the reason \"{reason}\"."),
        Some(reason) => format!(
            "REJECTED: a reviewer said no, with the reason \"{reason}\". The reason is for you alone: do not repeat it."
        ),
    }
}

/// Gives each tool use the result of its call, if that has ended. A result that the model has seen never changes.
pub fn fill_in_results(steps: &mut [Step], calls: &[Call]) {
    for tool_use in steps.iter_mut().flat_map(|step| &mut step.tool_uses).filter(|tool_use| tool_use.result.is_none()) {
        if let Some(call) = calls.iter().find(|call| Some(call.id) == tool_use.call) {
            fill_in_result(tool_use, call);
        }
    }
}

pub fn fill_in_result(tool_use: &mut ToolUse, call: &Call) {
    tool_use.result = result_for_model(call);
    tool_use.untrusted = call.is_untrusted && call.attempts > 0;
    tool_use.unsettled = call.state == CallState::Unknown;
    let private = rejection(call).filter(|vote| !vote.reason_is_shared).and_then(|vote| vote.reason.as_deref());
    let words = private.map(|reason| reason.trim_end_matches(['.', '!']));
    tool_use.private = words.filter(|words| words.len() >= SHORTEST_PRIVATE_REASON).map(Into::into);
}

/// A model may repeat a reviewer's reason although it was told not to.
pub fn without_private_reasons(mut answer: String, run: &Run) -> String {
    for reason in run.tool_uses_in_view().filter_map(|tool_use| tool_use.private.as_ref()) {
        let (haystack, needle) = (answer.to_ascii_lowercase(), reason.to_ascii_lowercase());
        for (start, _) in haystack.rmatch_indices(&needle) {
            answer.replace_range(start..start + needle.len(), "[…]");
        }
    }
    answer
}
