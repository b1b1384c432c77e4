//! Who may answer in a conversation that was handed over, and how long its user is kept waiting.

use super::sections::requester_of;
use super::voting::Refusal;
use crate::config::{Config, HandoffTool};
use crate::domain::text::{shortened, utc, visible};
use crate::domain::{Handoff, HandoffCard, HandoffId, HandoffState, Origin};
use crate::template::Wording;
use jiff::Timestamp;

/// In characters.
const LONGEST_SUMMARY: usize = 2000;

pub fn open(tool: &str, origin: &Origin, summary: &str, config: &Config, now: Timestamp) -> Handoff {
    let mut handoff = Handoff {
        id: HandoffId::generate(),
        tool: tool.into(),
        origin: origin.clone(),
        earlier: None,
        summary: shortened(summary, LONGEST_SUMMARY),
        state: HandoffState::Open,
        owner: None,
        due_at: None,
        created_at: now,
        ended_at: None,
    };
    await_staff(&mut handoff, config, now);
    handoff
}

/// The deadline runs from the first message that staff have not answered, so that nobody is left talking to no one.
pub fn await_staff(handoff: &mut Handoff, config: &Config, now: Timestamp) {
    let deadline = config.handoff(&handoff.tool).map(|tool| config.calendar(&tool.hours).after(now, tool.deadline));
    handoff.due_at.get_or_insert(deadline.unwrap_or(now + HandoffTool::USUAL_DEADLINE));
}

/// Or one who stands in for an owner.
pub fn is_owner(tool: &str, person: &str, config: &Config, now: Timestamp) -> bool {
    let is_them = |owner: &str| config.acts_as(person, owner, now);
    config.handoff(tool).is_some_and(|tool| config.people_named(&tool.owner).any(is_them))
}

/// Its owners and the admins.
pub fn is_staff(Handoff { tool, origin, .. }: &Handoff, person: &str, config: &Config, now: Timestamp) -> bool {
    config.is_admin_of(person, origin.first_agent())
        || (is_owner(tool, person, config, now) && config.is_in_reach(person, origin))
}

pub fn may_handle(handoff: &Handoff, person: &str, config: &Config, now: Timestamp) -> Result<(), Refusal> {
    match () {
        () if !is_staff(handoff, person, config, now) => Err(Refusal::NotOwner),
        () if !handoff.is_open() => Err(Refusal::HandoffEnded),
        () => Ok(()),
    }
}

pub fn answered(handoff: &mut Handoff, by: &str) {
    (handoff.owner, handoff.due_at) = (Some(by.into()), None);
}

pub fn end(handoff: &mut Handoff, ending: HandoffState, now: Timestamp) {
    (handoff.state, handoff.due_at, handoff.ended_at) = (ending, None, Some(now));
}

/// What the user is told when their conversation is handed over at `at`.
pub fn notice(tool: &str, origin: &Origin, at: Timestamp, config: &Config) -> String {
    let wording = config.wording_for(&origin.requester);
    let notice = wording.phrase("handed_over", &[]);
    let Some(tool) = config.handoff(tool) else { return notice };
    let calendar = config.calendar(&tool.hours);
    let expectation = calendar.expectation(at, calendar.after(at, tool.deadline));
    super::telling::with_expectation(notice, expectation.as_ref(), wording)
}

pub fn card(handoff: &Handoff, wording: &Wording, config: &Config) -> HandoffCard {
    let Handoff { id, origin, owner, .. } = handoff;
    let status = match (handoff.state, handoff.due_at) {
        (HandoffState::Open, Some(_)) => "handoff_waiting".into(),
        (state, _) => format!("handoff_status_{}", <&str>::from(state)),
    };
    let owners = config.handoff(&handoff.tool).map(|tool| tool.owner.join(", ")).unwrap_or_default();
    let values =
        [("owner", owner.as_deref().unwrap_or(&owners)), ("deadline", &handoff.due_at.map(utc).unwrap_or_default())];
    HandoffCard {
        id: *id,
        title: wording.phrase(
            if handoff.tool.is_empty() { "handoff_title_taken" } else { "handoff_title" },
            &[("agent", &origin.agent)],
        ),
        requester: requester_of(&origin.requester, wording),
        summary: visible(&handoff.summary),
        status: wording.phrase(&status, &values),
        url: config.server.link(&format!("/handoffs/{id}")),
        is_open: handoff.is_open(),
    }
}
