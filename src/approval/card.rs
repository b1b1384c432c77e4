//! The content of a card. All of it comes from the record, so every channel shows the same call.

use super::masking::{MASK, Masks};
use super::status::status_of;
use crate::config::Config;
use crate::domain::text::{shortened, utc, visible};
use crate::domain::{Address, Approval, Call, Card, CardLabels, Field, Ground, Json, Object, REQUESTER, Section};
use crate::template::Wording;
use jiff::Timestamp;

/// In characters. Only a value that would run is too important to cut.
const LONGEST_ASIDE: usize = 300;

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
pub fn card(call: &Call, audience: Audience, config: &Config, now: Timestamp) -> Option<Card> {
    let (approval, wording) = (call.approval.as_ref()?, &config.wording);
    let phrase = |name| wording.phrase(name, &[]);
    let masks = Masks::of(call, config).filter(|_| audience == Audience::Shared);
    let hides_quotes = audience == Audience::Shared && (masks.is_some() || !approval.masked.is_empty());
    let writer = Writer { call, approval, wording, masks, hides_quotes };
    let is_for_requester = audience == Audience::Requester;
    let sections = match is_for_requester {
        true => {
            vec![("card_details", [writer.values(&call.frozen.parameters), writer.values(&call.frozen.fixed)].concat())]
        }
        false => writer.sections(),
    };
    let sections = sections.into_iter().filter(|(_, fields)| !fields.is_empty());
    // The wording is the first review's, and can hold any value in any form.
    let is_for_staff = config.reviews.get(approval.reviews.first()?).is_none_or(|review| !review.names_requester());
    Some(Card {
        approval: approval.id,
        digest: call.digest.clone(),
        state: approval.state,
        title: title(call, audience, wording),
        message: if writer.masks.is_some() || (is_for_requester && is_for_staff) {
            String::new()
        } else {
            visible(&approval.message)
        },
        sections: sections.map(|(heading, fields)| Section { heading: phrase(heading), fields }).collect(),
        status: status_of(call, audience, config, now),
        url: if is_for_requester { String::new() } else { config.server.link(&call.page()) },
        is_shortened: false,
        is_masked: writer.masks.is_some(),
        labels: CardLabels {
            approve: phrase(if is_for_requester { "card_confirm" } else { "card_approve" }),
            reject: phrase(if is_for_requester { "card_decline" } else { "card_reject" }),
            open: phrase("card_open"),
            shortened: phrase(if is_for_requester { "card_too_long" } else { "card_shortened" }),
            masked: phrase("card_masked"),
        },
    })
}

fn title(call: &Call, audience: Audience, wording: &Wording) -> String {
    let name = match audience {
        Audience::Requester => "card_title_confirm",
        _ if call.frozen.answer().is_some() => "card_title_answer",
        _ => "card_title",
    };
    wording.phrase(name, &[("agent", &call.origin.agent), ("tool", &call.frozen.tool)])
}

struct Writer<'a> {
    call: &'a Call,
    approval: &'a Approval,
    wording: &'a Wording,
    masks: Option<Masks<'a>>,
    /// What people wrote can hold anything, even if no field of this call is masked.
    hides_quotes: bool,
}

impl Writer<'_> {
    /// Each with the phrase of its heading.
    fn sections(&self) -> Vec<(&'static str, Vec<Field>)> {
        let (frozen, is_masked) = (&self.call.frozen, self.masks.is_some());
        let target = if is_masked { MASK } else { &frozen.target };
        let request = [
            ("card_target", self.shown("", target)),
            ("card_requester", self.shown(REQUESTER, &requester_of(self.call, self.wording))),
        ];
        let request = request.map(|(name, value)| Field { name: self.wording.phrase(name, &[]), value });
        vec![
            (
                "card_why",
                self.approval.grounds.iter().map(|ground| explained(ground, self.hides_quotes, self.wording)).collect(),
            ),
            (
                if self.approval.edits.is_empty() { "card_parameters" } else { "card_edited" },
                self.values(&frozen.parameters),
            ),
            ("card_changes", self.changes()),
            (if frozen.answer().is_some() { "card_question" } else { "card_fixed" }, self.values(&frozen.fixed)),
            ("card_request", request.into()),
        ]
    }

    fn shown(&self, label: &str, text: &str) -> String {
        if self.masks.as_ref().is_some_and(|masks| masks.hide(label, text)) { MASK.into() } else { visible(text) }
    }

    fn values(&self, values: &Object) -> Vec<Field> {
        values
            .iter()
            .map(|(name, value)| Field { name: visible(name), value: self.shown(name, &as_text(value)) })
            .collect()
    }

    /// Each argument that is no longer the model's, with what the model gave and who changed it last.
    fn changes(&self) -> Vec<Field> {
        let edits = &self.approval.edits;
        let change = |(name, value): (&String, &Json)| {
            let differs = |before: &Json| before.to_string() != value.to_string();
            let first = edits.first()?.before.get(name).filter(|first| differs(first))?;
            let by = &edits.iter().rfind(|edit| edit.before.get(name).is_some_and(differs))?.by;
            // What a masked field was computed from back then is not known any more.
            let before =
                if self.masks.is_some() { MASK.into() } else { shortened(&visible(&as_text(first)), LONGEST_ASIDE) };
            Some(Field {
                name: visible(name),
                value: self.wording.phrase("card_change", &[("before", &before), ("by", by)]),
            })
        };
        self.call.frozen.parameters.iter().filter_map(change).collect()
    }
}

fn as_text(value: &Json) -> String {
    match value {
        // Without quotes, nobody would see that it is empty or has spaces at its ends.
        Json::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        other => format!("{other:#}"),
    }
}

/// Why the call needs a review, one sentence for each ground.
pub fn grounds_of(approval: &Approval, wording: &Wording) -> Vec<String> {
    approval.grounds.iter().map(|ground| explained(ground, false, wording).value).collect()
}

/// A masked card leaves out whatever a person or a failed expression may have quoted.
fn explained(ground: &Ground, is_masked: bool, wording: &Wording) -> Field {
    let aside = |text: &str| shortened(text, LONGEST_ASIDE);
    let quoted = |text: &str| if is_masked { MASK.into() } else { aside(text) };
    let (name, value) = match ground {
        Ground::Rule { rule } => ("why_rule", aside(rule)),
        Ground::RuleFailed { cause } => ("why_rule", wording.phrase("why_rule_failed", &[("cause", &quoted(cause))])),
        Ground::Untrusted { tool } => ("why_source", wording.phrase("why_untrusted", &[("tool", tool)])),
        Ground::Overdrawn { allowance, limit } => {
            ("why_limit", wording.phrase("why_overdrawn", &[("allowance", allowance), ("limit", limit)]))
        }
        Ground::Rejected { tool, by, at, reason, .. } => {
            let rejected = wording.phrase("why_rejected", &[("tool", tool), ("by", by), ("time", &utc(*at))]);
            let reason = reason.as_ref().map(|reason| wording.phrase("why_reason", &[("reason", &quoted(reason))]));
            ("why_earlier", [rejected].into_iter().chain(reason).collect::<Vec<_>>().join(" "))
        }
        Ground::TimedOut { tool, at, .. } => {
            ("why_earlier", wording.phrase("why_timed_out", &[("tool", tool), ("time", &utc(*at))]))
        }
    };
    Field { name: wording.phrase(name, &[]), value: visible(&value) }
}

pub fn requester_of(call: &Call, wording: &Wording) -> String {
    let requester = &call.origin.requester;
    let named = match requester.person.as_ref().or(requester.name.as_ref()) {
        Some(name) => format!("{name} ({})", requester.id),
        None => requester.id.clone(),
    };
    visible(&if requester.verified { named } else { wording.phrase("card_anonymous", &[("requester", &named)]) })
}
