//! What the user and the model are told about a call.

use super::card::can_be_raised_again;
use super::handoff;
use super::panel::{is_requester, panels};
use crate::config::Config;
use crate::domain::{
    Action, Button, Call, CallState, Canned, Effect, Expectation, Json, Offer, Requester, Run, SkipReason, Step,
    ToolUse, Vote,
};
use crate::template::Wording;
use jiff::Timestamp;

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
        _ if call.is_follow_up() => return None,
        CallState::Skipped if call.skipped == Some(SkipReason::Joined) && call.result.is_some() => {
            return call.result.clone();
        }
        CallState::Skipped if call.skipped == Some(SkipReason::Unverified) => {
            return Some(how_to_be_known(call, config));
        }
        CallState::Succeeded if config.handoff(&call.frozen.tool).is_some() => {
            return Some(handoff::notice(&call.frozen.tool, &call.origin, call.created_at, config));
        }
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
    let wording = config.wording_for(&call.origin.requester);
    let notice = wording.phrase(phrase, &[("tool", &call.frozen.tool)]);
    if let Some(approval) = call.approval.as_ref().filter(|_| ["waiting", "answer_waiting"].contains(&phrase)) {
        return Some(with_expectation(notice, approval.expectation.as_ref(), wording));
    }
    let shared = rejection(call).filter(|vote| vote.reason_is_shared && call.state == CallState::Skipped);
    Some(match shared.and_then(|vote| vote.reason.as_ref()) {
        Some(reason) => wording.phrase("with_reason", &[("notice", &notice), ("reason", reason)]),
        None => notice,
    })
}

/// With working hours, the user hears when to expect an answer.
pub(super) fn with_expectation(notice: String, expectation: Option<&Expectation>, wording: &Wording) -> String {
    let Some(Expectation { opening, deadline }) = expectation else { return notice };
    match opening {
        Some(opening) => {
            wording.phrase("expect_later", &[("notice", &notice), ("opening", opening), ("deadline", deadline)])
        }
        None => wording.phrase("expect_soon", &[("notice", &notice), ("deadline", deadline)]),
    }
}

fn how_to_be_known(call: &Call, config: &Config) -> String {
    let wording = config.wording_for(&call.origin.requester);
    match config.customers.as_ref().filter(|_| call.origin.requester.channel == "telegram") {
        Some(customers) => {
            wording.phrase("link_first", &[("tool", &call.frozen.tool), ("url", customers.link_page.as_str())])
        }
        None => wording.phrase("unverified", &[("tool", &call.frozen.tool)]),
    }
}

/// The button under a call's notice.
pub fn offer_for_user(call: &Call, config: &Config) -> Option<Offer> {
    let wording = config.wording_for(&call.origin.requester);
    let (action, label) = match call.pending_approval() {
        Some(_) => (Action::Withdraw, "withdraw"),
        None => can_be_raised_again(call).then_some((Action::RaiseAgain, "raise_again"))?,
    };
    Some(Offer { approval: call.approval.as_ref()?.id, button: Button { action, label: wording.phrase(label, &[]) } })
}

/// Reviewers' questions, with when each was asked. The user is not told by whom.
pub fn questions_for_user(call: &Call, config: &Config) -> Vec<(Timestamp, String)> {
    let wording = config.wording_for(&call.origin.requester);
    let questions = call.approval.iter().flat_map(|approval| &approval.questions);
    questions
        .map(|asked| (asked.at, wording.phrase("question", &[("tool", &call.frozen.tool), ("text", &asked.text)])))
        .collect()
}

pub fn canned_answer(canned: Canned, requester: &Requester, config: &Config) -> String {
    let [user, customer] = [&requester.external_id, &requester.customer].map(|id| id.as_deref().unwrap_or_default());
    let url = config.customers.as_ref().map_or("", |customers| customers.link_page.as_str());
    config.wording_for(requester).phrase(canned.into(), &[("user", user), ("customer", customer), ("url", url)])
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
fn result_for_model(call: &Call) -> Option<String> {
    let result = call.result.as_deref().unwrap_or_default();
    let told = match call.state {
        CallState::Waiting | CallState::Running => return None,
        CallState::Skipped if call.frozen.answer().is_some() => {
            return Some(format!("[This answer was never sent. {}]", why_skipped(call)?));
        }
        _ if call.frozen.answer().is_some() => return call.frozen.answer().map(Into::into),
        CallState::Skipped if call.skipped == Some(SkipReason::Joined) => return Some(match &call.result {
            Some(outcome) => format!("The user had made this request in another chat, and has been told: {outcome}"),
            None => "PENDING: the user has made this very request in another chat, and will be told its outcome here too. It was not made a second time.".into(),
        }),
        CallState::Succeeded if !call.frozen.follow_ups.is_empty() => {
            let names = Vec::from_iter(call.frozen.follow_ups.iter().map(|follow_up| follow_up.tool.as_str())).join(", ");
            format!("{result}\n[These follow by themselves, so do nothing about them: {names}.]")
        }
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

/// For the caller of a workflow, whose answers are not searched for a reviewer's private words.
pub fn result_for_caller(call: &Call) -> Option<String> {
    match rejection(call).filter(|vote| !vote.reason_is_shared) {
        Some(vote) => Some(why_rejected(call, &Vote { reason: None, ..vote.clone() })),
        None => result_for_model(call),
    }
}

fn why_skipped(call: &Call) -> Option<String> {
    let detail = call.result.as_deref().unwrap_or_default();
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
        SkipReason::Unverified => {
            "DENIED: it is not known who this user is. They have been told what to do about that.".into()
        }
        SkipReason::NotFound => {
            format!("DENIED: no such `{detail}` was found for this user. Ask them to check what they gave.")
        }
        SkipReason::LookupFailed => "FAILED: the facts that it needs could not be looked up just now.".into(),
        SkipReason::FactsChanged => format!("CANCELLED: the facts changed before it could be sent ({detail})."),
        SkipReason::Joined | SkipReason::Duplicate => "DENIED: another request for the same thing is under way.".into(),
        SkipReason::AlreadyDone => "DENIED: the same thing has already been done.".into(),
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
    tool_use.unsettled = match call.state {
        CallState::Unknown => true,
        CallState::Failed => call.was_sanctioned(),
        _ => call.skipped == Some(SkipReason::Joined),
    };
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
