//! `unique_by`: calls that are the same business action, whatever conversation they come from.

use crate::config::Tool;
use crate::domain::{Call, CallState, FrozenCall, Ground, Json, Object, SkipReason, field_name, sha256};

/// Identifies the action. `None` for a tool without `unique_by`.
pub fn action_of(call: &FrozenCall, facts: &Object, tool: &Tool) -> Result<Option<String>, String> {
    let fact = |path: &str| match path.split_once('.').and_then(|(lookup, field)| Some((facts.get(lookup)?, field)))? {
        (Json::Object(record), field) => record.get(field),
        _ => None,
    };
    // A fixed value goes first, because it may be the source's own spelling of the model's argument.
    let field = |name: &str| call.fixed.iter().chain(&call.parameters).find(|(label, _)| field_name(label) == name);
    let value_of = |name: &String| match fact(name).or(field(name).map(|(_, value)| value)) {
        None if name.contains('.') => Err(format!("`unique_by` names {name}, which the lookup did not give")),
        value => Ok(value.map(spelled_one_way)),
    };
    let values: Vec<_> = tool.unique_by.iter().map(value_of).collect::<Result<_, _>>()?;
    Ok((!values.is_empty()).then(|| sha256(format!("{} {values:?}", call.tool))))
}

/// A target may take "01042" and "1042.0" for 1042.
fn spelled_one_way(value: &Json) -> String {
    let text = value.text().trim().to_lowercase();
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite() && text.contains(['.', 'e']));
    number.map_or(text, |number| number.to_string()).trim_start_matches(['+', '0']).into()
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
    let (values, at) = (earlier.frozen.summary(), earlier.ended_at.unwrap_or(earlier.created_at));
    Ground::SameAction { values, outcome, at, calls_for_caution: calls_for_caution(earlier) }
}
