//! What the passing of time does to a pending approval, short of ending it.

use super::masking::keep_masks;
use super::panel::panels;
use crate::config::{Config, Review};
use crate::domain::Call;
use jiff::Timestamp;

#[derive(Debug, Default, PartialEq)]
pub struct Due {
    pub is_reminder: bool,
    /// The reviews that have just been escalated.
    pub escalated: Vec<String>,
}

/// When the approval next needs looking at: for a reminder, an escalation, someone leaving or returning, or its
/// deadline. `None` once it has ended.
pub fn due_at(call: &Call, config: &Config) -> Option<Timestamp> {
    let approval = call.pending_approval()?;
    let panels = panels(call, config);
    let people = panels.iter().flat_map(|panel| config.people_of(panel.review));
    let absences = people.filter_map(|person| config.people[person].away.as_ref()).map(|away| away.period());
    (absences.flat_map(|period| [period.start, period.end]))
        .chain(panels.iter().filter_map(|panel| panel.escalates_at))
        .chain(next_reminder(call, config))
        .filter(|&moment| moment > approval.tended_at)
        .chain([approval.expires_at])
        .min()
}

pub fn next_reminder(call: &Call, config: &Config) -> Option<Timestamp> {
    let tended_at = call.approval.as_ref()?.tended_at;
    let next_of = |review: &Review| {
        let (every, calendar) = (review.remind_every?, config.calendar(&review.hours));
        let sent = calendar.between(call.created_at, tended_at).as_nanos() / every.as_nanos();
        Some(calendar.after(call.created_at, every.checked_mul((sent + 1).try_into().ok()?)?))
    };
    panels(call, config).iter().filter_map(|panel| next_of(panel.review)).min()
}

/// Returns what has come due since the last time. Reminders that were missed while the service was down are one.
pub fn tend(call: &mut Call, config: &Config, now: Timestamp) -> Due {
    let Some(since) = call.pending_approval().map(|approval| approval.tended_at) else { return Due::default() };
    let has_come = |moment: Timestamp| since < moment && moment <= now;
    let escalated = panels(call, config).into_iter().filter(|panel| panel.escalates_at.is_some_and(has_come));
    let due = Due {
        is_reminder: next_reminder(call, config).is_some_and(has_come),
        escalated: escalated.map(|panel| panel.name.to_owned()).collect(),
    };
    keep_masks(call, config);
    call.approval.iter_mut().for_each(|approval| approval.tended_at = now.max(since));
    due
}
