//! Where an approval stands, in words.

use super::card::Audience;
use super::panel::{Awaited, awaits_requester, panels, waiting_for};
use crate::config::Config;
use crate::domain::text::utc;
use crate::domain::{Approval, ApprovalState, Call, CallState, Card, Decision, Nudge, REQUESTER, SkipReason, Vote};
use crate::template::Wording;
use jiff::Timestamp;

const MOST_NAMES: usize = 10;

/// Who it waits for or who ended it, and then how its call went. A requester is told no reviewer's name.
pub fn status_of(call: &Call, audience: Audience, wording: &Wording, config: &Config, now: Timestamp) -> String {
    let Some(approval) = &call.approval else { return String::new() };
    let deadline = utc(approval.expires_at);
    let sentences = match audience {
        Audience::Requester if approval.is_pending() => {
            let name = if awaits_requester(call, config, now) { "status_confirm" } else { "status_confirmed" };
            vec![wording.phrase(name, &[("deadline", &deadline)])]
        }
        Audience::Requester => vec![wording.phrase(&format!("ended_{}", <&str>::from(approval.state)), &[])],
        _ if approval.is_pending() => progress(call, approval, wording, config, now),
        _ => ending(call, approval, wording),
    };
    sentences.join(" ")
}

fn progress(call: &Call, approval: &Approval, wording: &Wording, config: &Config, now: Timestamp) -> Vec<String> {
    let panels = panels(call, config);
    let people = names(&waiting_for(call, config, now), wording);
    let mut sentences =
        vec![wording.phrase("status_pending", &[("people", &people), ("deadline", &utc(approval.expires_at))])];
    let counted: Vec<_> = panels.iter().flat_map(|panel| panel.counted()).map(|(_, vote)| vote).collect();
    if !counted.is_empty() {
        let votes = approval.votes.iter().filter(|&vote| counted.iter().any(|&counted| std::ptr::eq(counted, vote)));
        sentences.push(wording.phrase("status_votes", &[("reviewers", &voters(votes))]));
    }
    for panel in
        panels.iter().filter(|panel| panel.missing() > 0 && (panel.review.quorum.get() > 1 || panels.len() > 1))
    {
        let (missing, quorum) = (panel.missing().to_string(), panel.review.quorum.to_string());
        sentences.push(
            wording.phrase("status_missing", &[("review", panel.name), ("missing", &missing), ("quorum", &quorum)]),
        );
    }
    sentences
}

fn ending(call: &Call, approval: &Approval, wording: &Wording) -> Vec<String> {
    let decisive = if approval.state == ApprovalState::Rejected { Decision::Reject } else { Decision::Approve };
    let reviewers = voters(approval.votes.iter().filter(|vote| vote.decision == decisive && !vote.void));
    let decided = match approval.state {
        ApprovalState::Approved if approval.edits.is_empty() => Some("status_approved"),
        ApprovalState::Approved => Some("status_approved_edited"),
        ApprovalState::Rejected => Some("status_rejected"),
        ApprovalState::TimedOut => Some("status_timed_out"),
        ApprovalState::Pending | ApprovalState::Cancelled => None,
    };
    let since = match (call.state, call.skipped) {
        (_, Some(SkipReason::Withdrawn)) => Some("status_withdrawn"),
        (_, Some(SkipReason::ConfigChanged)) => Some("status_config_changed"),
        (_, Some(SkipReason::FactsChanged)) => Some("status_facts_changed"),
        _ if call.was_raised_again => Some("status_raised_again"),
        (_, Some(SkipReason::Paused)) => Some("status_paused"),
        (CallState::Succeeded, _) if call.frozen.answer().is_some() => Some("status_answer_sent"),
        (CallState::Succeeded, _) => Some("status_succeeded"),
        (CallState::Failed, _) => Some("status_failed"),
        (CallState::Unknown, _) => Some("status_unknown"),
        _ => None,
    };
    let values = [("reviewers", reviewers.as_str()), ("deadline", &utc(approval.expires_at))];
    decided.into_iter().chain(since).map(|name| wording.phrase(name, &values)).collect()
}

fn voters<'v>(votes: impl Iterator<Item = &'v Vote>) -> String {
    votes.map(|vote| format!("{} ({})", vote.by, vote.via)).collect::<Vec<_>>().join(", ")
}

fn names(awaited: &[Awaited], wording: &Wording) -> String {
    let name = |awaited: &Awaited| match (awaited.person, awaited.stands_in_for) {
        (REQUESTER, _) => wording.phrase("name_requester", &[]),
        (person, Some(absent)) => wording.phrase("name_stand_in", &[("person", person), ("absent", absent)]),
        (person, None) => person.to_owned(),
    };
    let listed = awaited.iter().take(MOST_NAMES).map(name).collect::<Vec<_>>().join(", ");
    match awaited.len().saturating_sub(MOST_NAMES) {
        _ if awaited.is_empty() => wording.phrase("name_nobody", &[]),
        0 => listed,
        more => wording.phrase("name_more", &[("people", &listed), ("count", &more.to_string())]),
    }
}

/// It holds no value of the call, so it suits any channel.
pub fn reminder(why: Nudge, Card { title, status, url, .. }: &Card, wording: &Wording) -> String {
    wording
        .phrase(&format!("reminder_{}", <&str>::from(why)), &[("title", title), ("status", status), ("url", url)])
        .trim_end()
        .into()
}
