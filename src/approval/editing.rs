//! Applying the rules again to a pending call, after a reviewer has changed it or the config has changed the rules.
//! Either can add a review, and neither can take one away. Changed facts can only stop a call.

use super::ending::cancel;
use super::masking::keep_masks;
use super::panel::{may_be_requester, panels};
use super::policy::{Route, Routing, add_missing};
use super::voting::Refusal;
use crate::config::Config;
use crate::domain::{Approval, Call, Edit, FrozenCall, Ground, Json, Object, SkipReason, facts_by_path};
use jiff::Timestamp;

/// A pending call, frozen and routed anew.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The digest of the call that it was made from.
    pub of: String,
    pub frozen: FrozenCall,
    pub routing: Routing,
    pub facts: Object,
    pub message: String,
}

/// For someone who may vote. The requester may not, or they could call a tool with whatever they like.
pub fn may_edit(call: &Call, by: &str, config: &Config) -> bool {
    !may_be_requester(call, by, config) && panels(call, config).iter().all(|panel| panel.review.allow_edits)
}

/// The call after an edit, without a valid vote. `None` if the edit changes nothing.
pub(super) fn revised(
    call: &Call,
    revision: &Result<Revision, String>,
    by: &str,
    config: &Config,
    now: Timestamp,
) -> Result<Option<Call>, Refusal> {
    let Revision { frozen, routing, facts, message, .. } = match revision {
        Ok(revision) if revision.of != call.digest => return Err(Refusal::Stale),
        Ok(revision) if revision.frozen.digest() == call.digest => return Ok(None),
        _ if !may_edit(call, by, config) => return Err(Refusal::NoEdits),
        Ok(revision) if revision.frozen.action != call.frozen.action => {
            return Err(Refusal::InvalidEdit("changing a field of `unique_by` would make it another action".into()));
        }
        Ok(revision) => revision,
        Err(fault) => return Err(Refusal::InvalidEdit(fault.clone())),
    };
    let mut edited = Call { frozen: frozen.clone(), digest: frozen.digest(), facts: facts.clone(), ..call.clone() };
    apply_routing(&mut edited, routing, config)?;
    let approval = edited.approval.as_mut().ok_or(Refusal::NotFound)?;
    // A value that no rule can judge must not be a way past the one that would deny it.
    let known = call.approval.as_ref().map_or(0, |before| before.grounds.len());
    if let Some(Ground::RuleFailed { cause }) =
        approval.grounds[known..].iter().find(|ground| matches!(ground, Ground::RuleFailed { .. }))
    {
        return Err(Refusal::InvalidEdit(format!("a rule cannot be judged with these values ({cause})")));
    }
    approval.votes.iter_mut().for_each(|vote| vote.void = true);
    approval.edits.push(Edit { by: by.into(), at: now, before: call.frozen.parameters.clone() });
    approval.message.clone_from(message);
    Ok(Some(edited))
}

/// Whether the rules have changed since the call was routed by them.
pub fn has_old_policy(call: &Call, config: &Config) -> bool {
    let tool = config.tool_of(&call.origin.agent, &call.frozen.tool);
    tool.is_some_and(|tool| config.agents[&call.origin.agent].policy_of(tool) != call.policy)
}

/// Holds a pending call to the present rules. If they deny it, or nobody could approve it, it is cancelled.
pub fn reroute(call: &mut Call, routing: Option<&Routing>, config: &Config, now: Timestamp) {
    if call.pending_approval().is_some() && routing.is_none_or(|routing| apply_routing(call, routing, config).is_err())
    {
        cancel(call, SkipReason::ConfigChanged, now);
    }
}

/// For a call that is about to be sent, and its revision by the facts as they are now. The error says what has changed.
pub fn still_holds(call: &Call, fresh: &Revision, config: &Config) -> Result<(), String> {
    let routing = &fresh.routing;
    let reviews = call.approval.as_ref().map_or(&[][..], |approval| &approval.reviews);
    let has_failed = |ground: &Ground| matches!(ground, Ground::RuleFailed { .. });
    let was_in_doubt = call.approval.iter().flat_map(|approval| &approval.grounds).any(has_failed);
    match call.approval.as_ref().map_or(&routing.usual, |approval| route_for(approval, routing)) {
        Route::Refuse(_, because) => Err(because.clone().unwrap_or("a rule now forbids it".into())),
        Route::Review(needed, _) if needed.iter().any(|review| !reviews.contains(review)) => {
            Err("it now needs a review that it has not had".into())
        }
        Route::Review(_, grounds) if grounds.iter().any(has_failed) && !was_in_doubt => {
            Err("a rule can no longer be judged".into())
        }
        _ => is_as_shown(call, fresh, config),
    }
}

/// Whether a call's revision by the facts as they are now would give the same card.
pub fn is_as_shown(call: &Call, fresh: &Revision, config: &Config) -> Result<(), String> {
    let is_shown = |lookup: &str, field: &str| call.approval.is_some() && config.shows_fact(lookup, field);
    let (then, now) = (facts_by_path(&call.facts, is_shown), facts_by_path(&fresh.facts, is_shown));
    let differs = |path: &&String| then.get(*path).map(Json::to_string) != now.get(*path).map(Json::to_string);
    if let Some(path) = then.keys().chain(now.keys()).find(differs) {
        return Err(format!("{path} is no longer what the card showed"));
    }
    let is_same = fresh.frozen.digest() == call.digest && fresh.frozen.action == call.frozen.action;
    is_same.then_some(()).ok_or("a value that comes from a lookup is no longer the one that was shown".into())
}

/// What kept `allow` rules from applying still does, and a call that is under review draws on no allowance.
fn route_for<'r>(approval: &Approval, routing: &'r Routing) -> &'r Route {
    let is_harmless =
        |ground: &Ground| matches!(ground, Ground::Rule { .. } | Ground::SameAction { calls_for_caution: false, .. });
    let is_cautious = !approval.grounds.iter().all(is_harmless) || !routing.draws.as_ref().is_ok_and(Vec::is_empty);
    if is_cautious { &routing.strict } else { &routing.usual }
}

fn apply_routing(call: &mut Call, routing: &Routing, config: &Config) -> Result<(), Refusal> {
    let approval = call.approval.as_mut().ok_or(Refusal::NotFound)?;
    let reviews_before = approval.reviews.len();
    match route_for(approval, routing) {
        Route::Refuse(_, because) => return Err(Refusal::DeniedEdit(because.clone().unwrap_or_default())),
        Route::Allow => {}
        Route::Review(reviews, grounds) => {
            add_missing(&mut approval.reviews, reviews.iter().cloned());
            add_missing(&mut approval.grounds, grounds.iter().cloned());
        }
    }
    keep_masks(call, config);
    call.policy.clone_from(&routing.policy);
    match panels(call, config).iter().skip(reviews_before).find(|panel| !panel.can_decide()) {
        Some(panel) => Err(Refusal::InvalidEdit(format!("the review {} has too few people to decide it", panel.name))),
        None => Ok(()),
    }
}
