//! What follows from a change of state, in the same transaction: the audit event, the word to the user and
//! the cards.

use super::endings::say;
use super::{handoffs, sequels};
use crate::approval::{self, Audience, Routing};
use crate::config::{Config, Trouble};
use crate::domain::{
    Address, ApprovalState, Call, CallState, Content, EventKind, FrozenCall, Ground, Input, Nudge, Object, SkipReason,
};
use crate::store::{Topic, Tx, Update};
use crate::telemetry::Milestone;
use anyhow::{Context, Result, ensure};
use serde::Serialize;

/// A call as the audit log keeps it.
#[derive(Serialize)]
pub(super) struct AuditedCall<'a> {
    requester: &'a str,
    parameters: &'a Object,
    fixed: &'a Object,
    target: &'a str,
    #[serde(skip_serializing_if = "Object::is_empty")]
    facts: &'a Object,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    follow_ups: &'a [FrozenCall],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    grounds: Vec<Ground>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed: Option<Allowed<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused_because: Option<&'a str>,
}

/// Why nobody was asked. With no rule, it is because the tool has no review.
#[derive(Serialize)]
struct Allowed<'a> {
    rules: &'a [String],
    allowances: Vec<&'a str>,
}

impl<'a> AuditedCall<'a> {
    pub fn of(call: &'a Call) -> Self {
        let (frozen, grounds) = (&call.frozen, call.approval.iter().flat_map(|approval| &approval.grounds));
        let requester = &call.origin.requester.id;
        Self {
            requester,
            parameters: &frozen.parameters,
            fixed: &frozen.fixed,
            target: &frozen.target,
            facts: &call.facts,
            follow_ups: &frozen.follow_ups,
            grounds: grounds.map(Ground::without_quote).collect(),
            allowed: None,
            refused_because: call.result.as_deref(),
        }
    }
}

/// For a call that has just been stored. The values of a read that nothing gates are not audited.
pub(super) async fn of_new_call(
    tx: &mut Tx,
    config: &Config,
    call: &Call,
    routing: &Routing,
    recipients: &[Address],
) -> Result<()> {
    let asked =
        call.approval.as_ref().map(|approval| format!(", {} for {}", approval.id, approval.reviews.join(" and ")));
    let detail = format!(
        "{} by {}{}, digest {}",
        call.frozen.tool,
        call.origin.path_text(),
        asked.unwrap_or_default(),
        call.digest
    );
    let event = tx.audit(call.id, EventKind::Requested, None, detail);
    if !routing.is_free(call.frozen.effect) {
        let allowed = call.is_allowed().then(|| Allowed {
            rules: &routing.allowed_by,
            allowances: routing.draws.iter().flatten().map(|draw| draw.allowance.as_str()).collect(),
        });
        event.with_values(&call.origin.requester.id, AuditedCall { allowed, ..AuditedCall::of(call) });
    }
    let Some(approval) = &call.approval else { return of_call(tx, config, call).await };
    tx.announce(Topic::Approvals, Update::Changed);
    tx.report(Milestone::of_approval(call, approval));
    for ground in &approval.grounds {
        if let Ground::RuleFailed { cause } = ground {
            tracing::warn!(run_id = %call.run_id, "A rule of the tool {} failed, so the call needs a review: {cause}", call.frozen.tool);
        }
    }
    for recipient in recipients {
        tx.send_card(recipient, call.id).await?;
    }
    // A requester who gets a card needs no other word.
    if recipients.iter().all(|recipient| Audience::at(recipient) != Audience::Requester) {
        tell_user(tx, config, call).await?;
    }
    Ok(())
}

/// Its values were audited with the call that it follows.
pub(super) fn of_follow_up(tx: &mut Tx, call: &Call) {
    let first = call.leader.map(String::from).unwrap_or_default();
    tx.audit(
        call.id,
        EventKind::Requested,
        None,
        format!("{} after {first}, digest {}", call.frozen.tool, call.digest),
    );
}

/// Stores a call that has moved on from attempt number `attempts`.
pub(super) async fn save_call(tx: &mut Tx, config: &Config, call: &Call, attempts: i64) -> Result<()> {
    ensure!(tx.update_call(call, attempts).await?, "{} was changed by another worker", call.id);
    of_call(tx, config, call).await
}

/// Stores any change of an approval. `by` is the person who caused it, if one did. While it is pending, whoever
/// is now wanted and has no card gets one. Returns those who are wanted and had theirs before.
pub(super) async fn save_approval(
    tx: &mut Tx,
    config: &Config,
    call: &mut Call,
    by: Option<&str>,
) -> Result<Vec<Address>> {
    let mut wanted = approval::recipients(call, config, tx.now());
    let cards = if wanted.is_empty() { Vec::new() } else { tx.cards_of(call.id).await? };
    let is_new = |address: &mut Address| cards.iter().all(|card| !card.address.is_same_place(address));
    let newcomers: Vec<_> = wanted.extract_if(.., is_new).collect();
    call.approval.iter_mut().for_each(|approval| approval.has_cards |= !newcomers.is_empty());

    let approval = call.approval.as_ref().context("the call has no approval")?;
    tx.update_approval(call, approval::due_at(call, config), approval::bars_requester(call, config)).await?;
    let ending = match approval.state {
        ApprovalState::Pending => None,
        ApprovalState::Approved => Some(EventKind::Approved),
        ApprovalState::Rejected => Some(EventKind::Rejected),
        ApprovalState::TimedOut => Some(EventKind::TimedOut),
        ApprovalState::Cancelled => Some(EventKind::Cancelled),
    };
    if let Some(kind) = ending {
        tx.audit(call.id, kind, by, "");
        tx.report(Milestone::of_approval(call, approval));
    }
    match call.state {
        CallState::Skipped => save_call(tx, config, call, call.attempts).await?,
        _ => refresh(tx, call).await?,
    }
    if call.skipped == Some(SkipReason::TimedOut)
        && (approval::bars_requester(call, config) || call.frozen.answer().is_some())
    {
        let summary = config.wording.phrase(
            "handoff_after_time_out",
            &[("tool", &call.frozen.tool), ("url", &config.server.link(&call.page()))],
        );
        if let Some(notice) = handoffs::on_trouble(tx, config, &call.origin, Trouble::TimedOut, &summary).await? {
            say(tx, config, &call.origin, Input::Notice, notice, None).await?;
        }
    }
    for newcomer in &newcomers {
        tx.send_card(newcomer, call.id).await?;
    }
    Ok(wanted)
}

/// Audits the reviews that a call has gained since it had `before` of them.
pub(super) fn of_added_reviews(tx: &mut Tx, call: &Call, before: usize) {
    for review in call.approval.iter().flat_map(|approval| approval.reviews.iter().skip(before)) {
        tx.audit(call.id, EventKind::ReviewAdded, None, review);
    }
}

pub(super) async fn remind(
    tx: &mut Tx,
    config: &Config,
    call: &Call,
    recipients: &[Address],
    why: Nudge,
) -> Result<()> {
    let Some(approval) = call.pending_approval().filter(|_| !recipients.is_empty()) else { return Ok(()) };
    let until = approval::next_reminder(call, config).unwrap_or(approval.expires_at);
    for recipient in recipients {
        tx.send_unordered(recipient, Content::Reminder { call: call.id, until, why }).await?;
    }
    tx.audit(call.id, EventKind::Reminded, None, Vec::from_iter(recipients.iter().map(Address::label)).join(", "));
    Ok(())
}

/// For a call that has just been stored in its present state.
async fn of_call(tx: &mut Tx, config: &Config, call: &Call) -> Result<()> {
    let (kind, detail) = match call.state {
        CallState::Waiting => return Ok(()),
        CallState::Running => (EventKind::CallStarted, format!("attempt {}, digest {}", call.attempts, call.digest)),
        CallState::Succeeded => (EventKind::CallSucceeded, String::new()),
        CallState::Failed => (EventKind::CallFailed, String::new()),
        CallState::Unknown => (EventKind::CallUnknown, String::new()),
        CallState::Skipped => (EventKind::CallSkipped, call.skipped.map_or("", <&str>::from).into()),
    };
    tx.audit(call.id, kind, None, detail);
    if call.state == CallState::Running {
        return Ok(());
    }
    tx.report(Milestone::of_call(call));
    tell_user(tx, config, call).await?;
    sequels::of_ended(tx, config, call).await?;
    refresh(tx, call).await
}

async fn tell_user(tx: &mut Tx, config: &Config, call: &Call) -> Result<()> {
    let Some((user, notice)) =
        call.origin.reply_to.as_ref().and_then(|user| Some((user, approval::notice_for_user(call, config)?)))
    else {
        return Ok(());
    };
    match approval::offer_for_user(call, config) {
        Some(offer) => tx.send(user, Content::Offering(notice, offer)).await,
        None => tx.send(user, Content::Plain(notice)).await,
    }
}

/// Has open chats and cards show the call as it now is.
pub(super) async fn refresh(tx: &mut Tx, call: &Call) -> Result<()> {
    tx.announce_change(&call.origin.conversation);
    tx.announce(Topic::Approvals, Update::Changed);
    if call.approval.as_ref().is_some_and(|approval| approval.has_cards) {
        tx.refresh_cards(call.id).await?;
    }
    Ok(())
}
