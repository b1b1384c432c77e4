//! The content of a card. All of it comes from the record, so every channel shows the same call.

use super::masking::Masks;
use super::questions::takes_questions;
use super::sections::Writer;
use super::status::status_of;
use super::voting::reason_hint;
use crate::config::Config;
use crate::domain::text::visible;
use crate::domain::{Action, Address, ApprovalState, Button, Call, Card, CardLabels, REQUESTER};
use crate::template::Wording;
use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    Reviewer,
    /// A channel or mailbox that is not one reviewer's own.
    Shared,
    /// They see the values that they confirm, and nothing of the policy or the systems behind it.
    Requester,
}

impl Audience {
    pub fn at(address: &Address) -> Self {
        match address.person.as_deref() {
            Some(REQUESTER) => Self::Requester,
            Some(_) => Self::Reviewer,
            None => Self::Shared,
        }
    }
}

/// `None` for a call that needed no review.
pub fn card(call: &Call, audience: Audience, wording: &Wording, config: &Config, now: Timestamp) -> Option<Card> {
    let approval = call.approval.as_ref()?;
    let phrase = |name| wording.phrase(name, &[]);
    let masks = if audience == Audience::Shared { Masks::of(call, config) } else { None };
    let (is_masked, is_for_requester) = (masks.is_some(), audience == Audience::Requester);
    let hides_quotes = audience == Audience::Shared && (is_masked || !approval.masked.is_empty());
    let writer = Writer { call, approval, wording, config, masks, hides_quotes };
    // The wording is the first review's, and can hold any value in any form.
    let is_for_staff = config.reviews.get(approval.reviews.first()?).is_none_or(|review| !review.names_requester());
    Some(Card {
        approval: approval.id,
        digest: call.digest.clone(),
        state: approval.state,
        title: title(call, audience, wording),
        message: if is_masked || (is_for_requester && is_for_staff) {
            String::new()
        } else {
            visible(&approval.message)
        },
        sections: if is_for_requester { writer.for_requester() } else { writer.for_reviewers() },
        status: status_of(call, audience, wording, config, now),
        url: if is_for_requester { String::new() } else { config.server.link(&call.page()) },
        is_shortened: false,
        is_masked,
        is_settling: !approval.is_pending() && call.state.is_open(),
        buttons: buttons(call, is_for_requester).map(|(action, name)| Button { action, label: phrase(name) }).collect(),
        labels: CardLabels {
            open: phrase("card_open"),
            shortened: phrase(if is_for_requester { "card_too_long" } else { "card_shortened" }),
            masked: phrase("card_masked"),
            reason_hint: reason_hint(call, wording, config),
        },
    })
}

/// Each with the phrase of its label.
fn buttons(call: &Call, is_for_requester: bool) -> impl Iterator<Item = (Action, &'static str)> {
    let is_pending = call.pending_approval().is_some();
    let each = [
        (is_pending, Action::Approve, if is_for_requester { "card_confirm" } else { "card_approve" }),
        (is_pending, Action::Reject, if is_for_requester { "card_decline" } else { "card_reject" }),
        (takes_questions(call) && !is_for_requester, Action::Ask, "card_ask"),
        (can_be_raised_again(call) && !is_for_requester, Action::RaiseAgain, "card_raise_again"),
    ];
    each.into_iter().filter_map(|(is_offered, action, phrase)| is_offered.then_some((action, phrase)))
}

/// An answer that was never sent is stale, and the user has been told to ask again. A workflow has stopped, and
/// its step must not run without the others.
pub fn can_be_raised_again(call: &Call) -> bool {
    call.frozen.answer().is_none()
        && call.approval.as_ref().is_some_and(|approval| approval.state == ApprovalState::TimedOut)
        && !call.was_raised_again
        && !call.origin.is_erased()
        && call.origin.callers.iter().all(|caller| caller.workflow.is_none())
}

fn title(call: &Call, audience: Audience, wording: &Wording) -> String {
    let name = match audience {
        Audience::Requester => "card_title_confirm",
        _ if call.frozen.answer().is_some() => "card_title_answer",
        _ => "card_title",
    };
    wording.phrase(name, &[("agent", &call.origin.path_text()), ("tool", &call.frozen.tool)])
}
