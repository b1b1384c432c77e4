//! Applying the rules again to a pending call, after a reviewer has changed it or the config has changed the rules.
//! Either can add a review, and neither can take one away.

use super::ending::cancel;
use super::panel::{may_be_requester, panels};
use super::policy::{Route, Routing, add_missing};
use super::voting::Refusal;
use crate::config::Config;
use crate::domain::{Approval, Call, Edit, FrozenCall, Ground, SkipReason};
use jiff::Timestamp;

/// A pending call, frozen and routed anew.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The digest of the call that it was made from.
    pub of: String,
    pub frozen: FrozenCall,
    pub routing: Routing,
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
    let Revision { frozen, routing, message, .. } = match revision {
        Ok(revision) if revision.of != call.digest => return Err(Refusal::Stale),
        Ok(revision) if revision.frozen.digest() == call.digest => return Ok(None),
        _ if !may_edit(call, by, config) => return Err(Refusal::NoEdits),
        Ok(revision) => revision,
        Err(fault) => return Err(Refusal::InvalidEdit(fault.clone())),
    };
    let mut edited = Call { frozen: frozen.clone(), digest: frozen.digest(), ..call.clone() };
    let approval = edited.approval.as_mut().ok_or(Refusal::NotFound)?;
    add_reviews(approval, routing).map_err(|because| Refusal::DeniedEdit(because.unwrap_or_default()))?;
    approval.votes.iter_mut().for_each(|vote| vote.void = true);
    approval.edits.push(Edit { by: by.into(), at: now, before: call.frozen.parameters.clone() });
    approval.message.clone_from(message);
    match panels(&edited, config).iter().find(|panel| !panel.can_decide()) {
        Some(panel) => Err(Refusal::InvalidEdit(format!("the review {} has too few people to decide it", panel.name))),
        None => Ok(Some(edited)),
    }
}

/// Whether the rules have changed since an open call's approval was routed by them.
pub fn has_old_policy(call: &Call, config: &Config) -> bool {
    let tool = config.tool_of(&call.origin.agent, &call.frozen.tool);
    let policy = tool.map(|tool| config.agents[&call.origin.agent].policy_of(tool));
    call.approval.as_ref().zip(policy).is_some_and(|(approval, policy)| approval.policy != policy)
}

/// Holds a pending call to the present rules. If they deny it, or it cannot be routed, it is cancelled.
pub fn reroute(call: &mut Call, routing: Option<&Routing>, now: Timestamp) {
    let Some(approval) = call.approval.as_mut().filter(|approval| approval.is_pending()) else { return };
    if routing.is_none_or(|routing| add_reviews(approval, routing).is_err()) {
        cancel(call, SkipReason::ConfigChanged, now);
    }
}

/// The error is the `because` of a rule that denies the call.
fn add_reviews(approval: &mut Approval, routing: &Routing) -> Result<(), Option<String>> {
    // What kept `allow` rules from applying still does, and a call that is under review draws on no allowance.
    let is_cautious = approval.grounds.iter().any(|ground| !matches!(ground, Ground::Rule { .. }))
        || !routing.draws.as_ref().is_ok_and(Vec::is_empty);
    match if is_cautious { &routing.strict } else { &routing.usual } {
        Route::Deny(because) => return Err(because.clone()),
        Route::Allow => {}
        Route::Review(reviews, grounds) => {
            add_missing(&mut approval.reviews, reviews.iter().cloned());
            add_missing(&mut approval.grounds, grounds.iter().cloned());
        }
    }
    approval.policy.clone_from(&routing.policy);
    Ok(())
}
