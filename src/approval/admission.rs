//! Whether a new call runs, waits for a review or is turned back, given its routing and what has happened before it.

use super::ending::skip;
use super::masking::keep_masks;
use super::panel::{is_requester, panels};
use super::policy::{Route, Routing, add_missing};
use super::uniqueness;
use crate::config::{Config, Limits, Review, Tool};
use crate::domain::{
    Approval, ApprovalId, ApprovalState, Call, Effect, Ground, Pauses, Photo, Requester, Run, SkipReason, ToolUse,
};
use crate::template::Expression;

/// What the record says about a new call, apart from the call itself.
#[derive(Clone, Debug, Default)]
pub struct Circumstances {
    pub pauses: Pauses,
    /// The requester's account has been linked or unlinked since they wrote.
    pub is_relinked: bool,
    /// The tool whose untrusted result the model can see.
    pub untrusted: Option<String>,
    /// A recent call of the same user that was rejected or timed out.
    pub refused: Option<Call>,
    /// The allowances that the call does not fit into.
    pub overdrawn: Vec<Ground>,
    /// The latest calls for the same action, by anyone.
    pub same_action: Vec<Call>,
    pub photos: Vec<Photo>,
    pub pending_for_user: i64,
    pub pending_in_conversation: i64,
}

impl Circumstances {
    /// For a call that is raised again. What needed a review once needs one again, however long ago it timed out.
    pub fn inherit(&mut self, timed_out: &Call) {
        self.refused.get_or_insert_with(|| timed_out.clone());
        let Some(approval) = &timed_out.approval else { return };
        self.untrusted = approval.untrusted_source();
        let since = std::mem::replace(&mut self.photos, approval.photos.clone());
        add_missing(&mut self.photos, since);
        self.photos.truncate(Approval::MOST_PHOTOS);
    }
}

/// Leaves the call waiting, with or without an approval, or skips it.
pub fn admit(call: &mut Call, routing: &Routing, circumstances: &Circumstances, config: &Config) {
    let now = call.created_at;
    call.policy.clone_from(&routing.policy);
    call.is_untrusted = config.tool_named(&call.frozen.tool).is_some_and(|(_, tool)| tool.is_untrusted());
    if circumstances.pauses.stop(call) {
        return skip(call, SkipReason::Paused, now);
    }
    if circumstances.is_relinked {
        return skip(call, SkipReason::Unverified, now);
    }
    let rejected = circumstances.refused.as_ref().filter(|refused| refused.skipped == Some(SkipReason::Rejected));
    if rejected.is_some_and(|rejected| rejected.is_same_as(call)) {
        return skip(call, SkipReason::RejectedBefore, now);
    }
    let route = final_route(call, routing, circumstances, config);
    // Someone whom a rule turns away must not learn what others have asked for.
    let tool = config.tool_of(&call.origin.agent, &call.frozen.tool).filter(|_| !matches!(route, Route::Refuse(..)));
    if let Some((reason, joined)) = tool.and_then(|tool| uniqueness::clash(call, &circumstances.same_action, tool)) {
        call.leader = joined.map(|first| first.id);
        return skip(call, reason, now);
    }
    let (reviews, mut grounds) = match route {
        Route::Allow => return,
        Route::Refuse(reason, detail) => {
            call.result = detail;
            return skip(call, reason, now);
        }
        Route::Review(reviews, grounds) => (reviews, grounds),
    };
    grounds.extend(circumstances.same_action.iter().map(uniqueness::as_ground));
    let deadline = |review: &Review| config.calendar(&review.hours).after(now, review.timeout);
    let Some(expires_at) = reviews.iter().map(|name| deadline(&config.reviews[name])).min() else {
        return skip(call, SkipReason::NoReview, now);
    };
    let expectation = config.calendar(&config.reviews[&reviews[0]].hours).expectation(now, expires_at);
    call.approval = Some(Approval {
        id: ApprovalId::generate(),
        reviews,
        state: ApprovalState::Pending,
        votes: Vec::new(),
        edits: Vec::new(),
        questions: Vec::new(),
        photos: circumstances.photos.clone(),
        grounds,
        message: String::new(),
        // Its card may quote the reason for which that one was refused.
        masked: circumstances
            .refused
            .iter()
            .flat_map(|call| &call.approval)
            .flat_map(|approval| approval.masked.clone())
            .collect(),
        has_cards: false,
        tended_at: now,
        expires_at,
        expectation,
        ended_at: None,
    });
    keep_masks(call, config);
    let flood = config.agents_on(&call.origin).find_map(|agent| flood(circumstances, agent.limits?));
    if let Some(reason) =
        panels(call, config).iter().any(|panel| !panel.can_decide()).then_some(SkipReason::NoReviewer).or(flood)
    {
        call.approval = None;
        skip(call, reason, now);
    }
}

fn flood(circumstances: &Circumstances, limits: Limits) -> Option<SkipReason> {
    if circumstances.pending_for_user >= limits.pending_per_user.get().into() {
        return Some(SkipReason::TooManyPending);
    }
    (circumstances.pending_in_conversation >= limits.pending_per_conversation.get().into())
        .then_some(SkipReason::ConversationFull)
}

impl Routing {
    /// A read that nothing gates. It runs whatever came before it.
    pub fn is_free(&self, effect: Effect) -> bool {
        let draws_nothing = self.draws.as_ref().is_ok_and(Vec::is_empty);
        effect == Effect::Read && self.usual == Route::Allow && self.strict == Route::Allow && draws_nothing
    }
}

/// With any ground for caution, no `allow` rule applies and no write runs unreviewed.
fn final_route(call: &Call, routing: &Routing, circumstances: &Circumstances, config: &Config) -> Route {
    let Circumstances { untrusted, refused, overdrawn, .. } = circumstances;
    let cautions: Vec<_> = (refused.as_ref().and_then(as_ground).into_iter())
        .chain(untrusted.clone().map(|tool| Ground::Untrusted { tool }))
        .chain(overdrawn.iter().cloned())
        .chain(routing.draws.clone().err().map(|cause| Ground::RuleFailed { cause }))
        .collect();
    let is_repeat = circumstances.same_action.iter().any(uniqueness::calls_for_caution);
    if (cautions.is_empty() && !is_repeat) || routing.is_free(call.frozen.effect) {
        return routing.usual.clone();
    }
    let (mut reviews, grounds) = match routing.strict.clone() {
        Route::Review(reviews, grounds) => (reviews, grounds),
        Route::Allow => (Vec::new(), Vec::new()),
        denial @ Route::Refuse(..) => return denial,
    };
    // The user's own confirmation must not be a way round what reviewers have refused.
    if reviews.iter().all(|review| config.reviews[review].names_requester()) {
        let refusing = refused.iter().flat_map(|call| &call.approval).flat_map(|approval| &approval.reviews);
        add_missing(&mut reviews, refusing.filter(|&name| config.reviews.contains_key(name)).cloned());
    }
    if reviews.is_empty() {
        reviews.extend(config.fallback_review(&config.agents[&call.origin.agent]).map(Into::into));
    }
    Route::Review(reviews, cautions.into_iter().chain(grounds).collect())
}

fn as_ground(refused: &Call) -> Option<Ground> {
    let ended = refused.approval.as_ref()?;
    let (tool, approval, at) = (refused.frozen.tool.clone(), ended.id, ended.ended_at?);
    Some(match ended.rejection() {
        Some(vote) => Ground::Rejected { tool, approval, by: vote.by.clone(), at, reason: vote.reason.clone() },
        None => Ground::TimedOut { tool, approval, at },
    })
}

/// Whether the way that a call ended starts a cooldown for its requester. Their own no does not, nor does a
/// confirmation that they left unanswered, nor a draft that was not sent.
pub fn bars_requester(call: &Call, config: &Config) -> bool {
    let Some(approval) = call.approval.as_ref().filter(|_| call.frozen.answer().is_none()) else { return false };
    match approval.rejection() {
        Some(vote) => !is_requester(call, &vote.by),
        None => {
            approval.state == ApprovalState::TimedOut && panels(call, config).iter().any(|panel| panel.has_people())
        }
    }
}

/// Whether a tool needs to know more of a user than is known.
pub fn lacks_identity(tool: &Tool, requester: &Requester, config: &Config) -> bool {
    (tool.require_verified && !requester.verified)
        || (requester.customer.is_none() && config.expressions_of(tool).any(Expression::needs_customer))
}

/// A tool, lookup or document whose untrusted text the run's model can see, or its caller's could.
pub fn untrusted_source(run: &Run, config: &Config) -> Option<String> {
    // The tool may have been marked after it ran.
    let is_marked = |used: &ToolUse| {
        used.call.is_some() && config.tool_named(&used.name).is_some_and(|(_, tool)| tool.is_untrusted())
    };
    let tool = run.tool_uses_in_view().find(|used| used.result.is_some() && (used.untrusted || is_marked(used)));
    let mut facts = run.recalled.iter().flat_map(|recalled| &recalled.facts).flat_map(|facts| facts.keys());
    let lookup = facts.find(|&name| config.lookups.get(name).is_none_or(|lookup| lookup.untrusted));
    let mut earlier = run.recalled.iter().flat_map(|recalled| &recalled.exchanges);
    let in_message = run.untrusted_input().or_else(|| earlier.find_map(|past| past.untrusted.clone()));
    tool.map(|used| &used.name).or(lookup).cloned().or(in_message)
}
