//! The content of a card. All of it comes from the record, so every channel shows the same call.

use crate::config::Config;
use crate::domain::text::{utc, visible};
use crate::domain::{
    Approval, ApprovalState, Call, CallState, Card, CardLabels, Decision, Field, Json, Object, Section, SkipReason,
};
use crate::template::Wording;

pub fn card(call: &Call, approval: &Approval, config: &Config) -> Card {
    let wording = &config.wording;
    let phrase = |name| wording.phrase(name, &[]);
    let request = vec![
        Field { name: phrase("card_target"), value: visible(&call.frozen.target) },
        Field { name: phrase("card_requester"), value: requester_of(call, wording) },
    ];
    let sections = [
        Section { heading: phrase("card_parameters"), fields: fields(&call.frozen.parameters) },
        Section { heading: phrase("card_fixed"), fields: fields(&call.frozen.fixed) },
        Section { heading: phrase("card_request"), fields: request },
    ];
    Card {
        approval: approval.id,
        digest: call.digest.clone(),
        state: approval.state,
        title: wording.phrase("card_title", &[("agent", &call.origin.agent), ("tool", &call.frozen.tool)]),
        message: visible(&approval.message),
        sections: sections.into_iter().filter(|section| !section.fields.is_empty()).collect(),
        status: status_of(call, approval, wording),
        url: config.server.link(&format!("/approvals/{}", approval.id)),
        is_shortened: false,
        labels: CardLabels {
            approve: phrase("card_approve"),
            reject: phrase("card_reject"),
            open: phrase("card_open"),
            shortened: phrase("card_shortened"),
        },
    }
}

fn fields(values: &Object) -> Vec<Field> {
    let shown = |value: &Json| match value {
        // Without quotes, nobody would see that it is empty or has spaces at its ends.
        Json::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        other => format!("{other:#}"),
    };
    values.iter().map(|(name, value)| Field { name: visible(name), value: visible(&shown(value)) }).collect()
}

pub fn requester_of(call: &Call, wording: &Wording) -> String {
    let requester = &call.origin.requester;
    let named = match requester.person.as_ref().or(requester.name.as_ref()) {
        Some(name) => format!("{name} ({})", requester.id),
        None => requester.id.clone(),
    };
    visible(&if requester.verified { named } else { wording.phrase("card_anonymous", &[("requester", &named)]) })
}

/// Where the approval stands and who put it there, and then how its call went.
pub fn status_of(call: &Call, approval: &Approval, wording: &Wording) -> String {
    let decisive = if approval.state == ApprovalState::Rejected { Decision::Reject } else { Decision::Approve };
    let voters = approval.votes.iter().filter(|vote| vote.decision == decisive);
    let reviewers = voters.map(|vote| format!("{} ({})", vote.by, vote.via)).collect::<Vec<_>>().join(", ");
    let decided = match approval.state {
        ApprovalState::Pending => Some("status_pending"),
        ApprovalState::Approved => Some("status_approved"),
        ApprovalState::Rejected => Some("status_rejected"),
        ApprovalState::TimedOut => Some("status_timed_out"),
        ApprovalState::Cancelled => None,
    };
    let since = match (call.state, call.skipped) {
        (_, Some(SkipReason::Withdrawn)) => Some("status_withdrawn"),
        (_, Some(SkipReason::ConfigChanged)) => Some("status_config_changed"),
        (CallState::Succeeded, _) => Some("status_succeeded"),
        (CallState::Failed, _) => Some("status_failed"),
        (CallState::Unknown, _) => Some("status_unknown"),
        _ => (approval.is_pending() && !reviewers.is_empty()).then_some("status_votes"),
    };
    let values = [("reviewers", reviewers.as_str()), ("deadline", &utc(approval.expires_at))];
    decided.into_iter().chain(since).map(|name| wording.phrase(name, &values)).collect::<Vec<_>>().join(" ")
}
