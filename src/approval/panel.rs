//! Who may decide a review, and whose votes count. A quorum is counted in seats: one for each person whom the
//! review names, which their stand-in can take for them. All of it is worked out from the config as it is now.

use super::Ballot;
use crate::config::{Config, Review};
use crate::domain::{Approval, Call, Decision, REQUESTER, Vote};
use indexmap::IndexSet;
use jiff::Timestamp;
use serde::Serialize;

/// One of an approval's reviews.
pub(super) struct Panel<'a> {
    pub name: &'a str,
    pub review: &'a Review,
    pub escalates_at: Option<Timestamp>,
    call: &'a Call,
    approval: &'a Approval,
    config: &'a Config,
}

/// Someone whose vote is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Awaited<'a> {
    pub person: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stands_in_for: Option<&'a str>,
}

pub(super) fn panels<'a>(call: &'a Call, config: &'a Config) -> Vec<Panel<'a>> {
    let Some(approval) = &call.approval else { return Vec::new() };
    let panel = |name: &'a String| {
        let review = config.reviews.get(name)?;
        let escalates_at = review
            .escalate
            .as_ref()
            .map(|escalation| config.calendar(&review.hours).after(call.created_at, escalation.after));
        Some(Panel { name, review, escalates_at, call, approval, config })
    };
    approval.reviews.iter().filter_map(panel).collect()
}

/// Whether a voter is the requester beyond doubt, which is what it takes to confirm.
pub(super) fn is_requester(call: &Call, voter: &str) -> bool {
    let requester = &call.origin.requester;
    voter == REQUESTER || voter == requester.id || requester.person.as_deref() == Some(voter)
}

/// Whether they might be, which is all it takes to be kept from deciding.
pub(super) fn may_be_requester(call: &Call, voter: &str, config: &Config) -> bool {
    is_requester(call, voter) || config.is_requester(voter, &call.origin.requester)
}

impl<'a> Panel<'a> {
    /// Whether the review names a person at this time, be they the requester or not.
    pub fn names(&self, person: &str, at: Timestamp) -> bool {
        let is_named = self.config.names_include(&self.review.reviewers, person)
            || (self.escalates_at.is_some_and(|since| at >= since)
                && self.config.names_include(self.review.escalates_to(), person));
        is_named && self.config.is_in_reach(person, &self.call.origin)
    }

    pub fn seats(&self, at: Timestamp) -> Vec<&'a str> {
        let people = self.config.people.keys().map(String::as_str);
        let others =
            people.filter(|person| self.names(person, at) && !may_be_requester(self.call, person, self.config));
        let confirms = self.review.names_requester() && self.call.origin.requester.can_confirm();
        confirms.then_some(REQUESTER).into_iter().chain(others).collect()
    }

    pub fn can_decide(&self) -> bool {
        self.seats(self.approval.expires_at).len() >= self.review.quorum.get()
    }

    /// Whether it has anyone but the requester.
    pub fn has_people(&self) -> bool {
        self.config.people_of(self.review).next().is_some()
    }

    /// Their own seat, or else those of the people whom they stand in for.
    pub fn seats_open_to(&self, voter: &str, at: Timestamp) -> Vec<&'a str> {
        let mut seats = self.seats(at);
        if may_be_requester(self.call, voter, self.config) {
            seats.retain(|&seat| seat == REQUESTER && is_requester(self.call, voter));
        } else if seats.contains(&voter) {
            seats.retain(|&seat| seat == voter);
        } else {
            let is_in_reach = self.config.is_in_reach(voter, &self.call.origin);
            seats.retain(|seat| is_in_reach && self.config.stand_in_for(seat, at) == Some(voter));
        }
        seats
    }

    /// The approving votes that count, each with its seat. One person has one vote, and one seat one voter.
    pub fn counted(&self) -> Vec<(&'a str, &'a Vote)> {
        let is_valid = |vote: &&Vote| {
            let is_proven = !self.review.require_login || vote.via != Ballot::BY_LINK;
            vote.decision == Decision::Approve && !vote.void && vote.digest == self.call.digest && is_proven
        };
        let mut votes: Vec<_> = self.approval.votes.iter().filter(is_valid).collect();
        // Stand-ins last, because they may have several seats to choose from.
        votes.sort_by_key(|vote| !self.names(&vote.by, vote.at));
        let mut counted = Vec::<(_, &Vote)>::new();
        for vote in votes {
            let is_free = |seat: &&str| counted.iter().all(|(taken, other)| taken != seat && other.by != vote.by);
            let seat = self.seats_open_to(&vote.by, vote.at).into_iter().find(is_free);
            counted.extend(seat.map(|seat| (seat, vote)));
        }
        counted
    }

    pub fn missing(&self) -> usize {
        self.review.quorum.get().saturating_sub(self.counted().len())
    }

    /// Those who are away are only asked if the others are too few.
    fn awaited(&self, now: Timestamp) -> Vec<Awaited<'a>> {
        let counted = if has_quorum(self.call, self.config) { Vec::new() } else { self.counted() };
        let Some(missing) = self.review.quorum.get().checked_sub(counted.len()).filter(|&missing| missing > 0) else {
            return Vec::new();
        };
        let (mut present, mut absent) = (Vec::<Awaited>::new(), Vec::new());
        for seat in self.seats(now).into_iter().filter(|seat| counted.iter().all(|(taken, _)| taken != seat)) {
            let is_available = |stand_in: &&str| {
                self.seats_open_to(stand_in, now).contains(&seat)
                    && counted.iter().all(|(_, vote)| vote.by != *stand_in)
                    && present.iter().all(|other| other.person != *stand_in)
            };
            let themselves = Awaited { person: seat, stands_in_for: None };
            match self.config.away_at(seat, now).map(|away| away.stand_in.as_deref().filter(is_available)) {
                None => present.push(themselves),
                Some(Some(person)) => present.push(Awaited { person, stands_in_for: Some(seat) }),
                Some(None) => absent.push(themselves),
            }
        }
        if present.len() < missing {
            present.extend(absent);
        }
        present
    }

    pub fn waiting_for(&self, now: Timestamp) -> Vec<Awaited<'a>> {
        if self.approval.is_pending() { self.awaited(now) } else { Vec::new() }
    }
}

/// A pending approval can have its quorum if the config has lowered it. It then takes one more approval, from anyone
/// who may decide, because those before were given in the belief that someone else would check.
pub(super) fn has_quorum(call: &Call, config: &Config) -> bool {
    let (panels, reviews) = (panels(call, config), call.approval.as_ref().map(|approval| approval.reviews.len()));
    Some(panels.len()) == reviews && panels.iter().all(|panel| panel.missing() == 0)
}

pub fn waiting_for<'a>(call: &'a Call, config: &'a Config, now: Timestamp) -> Vec<Awaited<'a>> {
    let each_once: IndexSet<_> = panels(call, config).iter().flat_map(|panel| panel.waiting_for(now)).collect();
    each_once.into_iter().collect()
}

pub fn awaits_requester(call: &Call, config: &Config, now: Timestamp) -> bool {
    let is_awaited = |panel: &Panel| panel.waiting_for(now).iter().any(|awaited| awaited.person == REQUESTER);
    panels(call, config).iter().any(|panel| panel.review.names_requester() && is_awaited(panel))
}

/// Summed over the approval's reviews.
pub fn votes_missing(call: &Call, config: &Config) -> usize {
    call.pending_approval().map_or(0, |_| panels(call, config).iter().map(Panel::missing).sum::<usize>().max(1))
}

/// The reviews whose approvals a person may see: those that name them, or someone whom they stand in for.
pub fn reviews_open_to(person: &str, config: &Config, now: Timestamp) -> Vec<String> {
    let is_them = |named: &str| config.acts_as(person, named, now);
    config
        .reviews
        .iter()
        .filter(|(_, review)| config.people_of(review).any(is_them))
        .map(|(name, _)| name.clone())
        .collect()
}
