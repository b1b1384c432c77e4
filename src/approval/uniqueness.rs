//! `unique_by`: calls that are the same business action, whatever conversation they come from.

use crate::config::Tool;
use crate::domain::{Call, CallState, FrozenCall, Ground, Json, SkipReason, field_name, sha256};

/// Identifies the action. `None` for a tool without `unique_by`.
pub fn action_of(call: &FrozenCall, tool: &Tool) -> Option<String> {
    // A fixed value goes first, because it may be the source's own spelling of the model's argument.
    let value_of =
        |name: &String| call.fixed.iter().chain(&call.parameters).find(|(label, _)| field_name(label) == name);
    let values: Vec<_> =
        tool.unique_by.iter().map(|name| value_of(name).map(|(_, value)| spelled_one_way(value))).collect();
    (!values.is_empty()).then(|| sha256(format!("{} {values:?}", call.tool)))
}

fn spelled_one_way(value: &Json) -> String {
    let text = value.text().trim().to_lowercase();
    match value {
        Json::Number(_) if text.contains(['.', 'e']) => text.parse::<f64>().map_or(text, |number| number.to_string()),
        _ => text,
    }
}

/// Whether a call stands in the way of another for the same action. Until a person has checked, an unknown one may
/// have paid.
pub(super) fn is_under_way(call: &Call) -> bool {
    call.state.is_open() || call.state == CallState::Unknown
}

/// Why a new call is not made, given the `earlier` ones for its action, and the call that it joins if it does.
pub(super) fn clash<'e>(call: &Call, earlier: &'e [Call], tool: &Tool) -> Option<(SkipReason, Option<&'e Call>)> {
    if let Some(first) = earlier.iter().find(|earlier| is_under_way(earlier)) {
        // Anyone else would be told the outcome of a request that is not theirs.
        let is_same_request =
            first.is_same_as(call) && first.origin.requester.account() == call.origin.requester.account();
        let joins = is_same_request && first.state.is_open();
        return Some(if joins { (SkipReason::Joined, Some(first)) } else { (SkipReason::Duplicate, None) });
    }
    let since = call.created_at - tool.unique_for?;
    let is_recent_success = |earlier: &Call| earlier.state == CallState::Succeeded && earlier.ended_at > Some(since);
    earlier.iter().any(is_recent_success).then_some((SkipReason::AlreadyDone, None))
}

/// Whether a call that is to be sent again has been overtaken by another for the same action.
pub fn is_overtaken(call: &Call, others: &[Call]) -> bool {
    let has_paid_since = |other: &Call| other.state == CallState::Succeeded && other.ended_at > Some(call.created_at);
    others.iter().any(|other| other.id != call.id && (is_under_way(other) || has_paid_since(other)))
}

/// After one of these, no rule allows the action.
pub(super) fn calls_for_caution(earlier: &Call) -> bool {
    earlier.state == CallState::Succeeded || earlier.skipped == Some(SkipReason::Rejected)
}

pub(super) fn as_ground(earlier: &Call) -> Ground {
    let outcome = earlier.skipped.map_or(earlier.state.into(), <&str>::from).replace('_', " ");
    Ground::SameAction { values: earlier.frozen.summary(), outcome, at: earlier.ended_at.unwrap_or(earlier.created_at) }
}
