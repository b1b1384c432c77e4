//! The sections of a card, with what must be masked left out.

use super::masking::{MASK, Masks};
use crate::config::Config;
use crate::domain::text::{shortened, utc, visible};
use crate::domain::{
    ATTACHED_DOCUMENT, Approval, Call, Field, FrozenCall, Ground, Json, Object, Origin, REQUESTER, Requester, Section,
    facts_by_path,
};
use crate::template::Wording;

/// In characters. Only a value that would run is too important to cut.
const LONGEST_ASIDE: usize = 300;
/// The timeline has all of it.
const LONGEST_ANSWER: usize = 600;
const MOST_FACTS: usize = 24;
const LONGEST_FACT: usize = 100;

pub(super) struct Writer<'a> {
    pub call: &'a Call,
    pub approval: &'a Approval,
    pub wording: &'a Wording,
    pub config: &'a Config,
    pub masks: Option<Masks<'a>>,
    /// What people and targets wrote can hold anything, even if no field of this call is masked.
    pub hides_quotes: bool,
}

impl Writer<'_> {
    pub fn for_requester(&self) -> Vec<Section> {
        let all_values = |call: &FrozenCall| [self.values(&call.parameters), self.values(&call.fixed)].concat();
        let own = self.section("card_details", all_values(&self.call.frozen));
        let follow_ups =
            self.call.frozen.follow_ups.iter().map(|follow_up| self.follow_up(follow_up, all_values(follow_up)));
        own.into_iter().chain(follow_ups).collect()
    }

    pub fn for_reviewers(&self) -> Vec<Section> {
        let Self { call: Call { frozen, .. }, approval, .. } = self;
        let grounds = approval.grounds.iter().map(|ground| explained(ground, self.hides_quotes, self.wording));
        let before = [
            self.section("card_why", grounds.collect()),
            self.section(
                if approval.edits.is_empty() { "card_parameters" } else { "card_edited" },
                self.values(&frozen.parameters),
            ),
            self.section("card_changes", self.changes()),
            self.section(
                if frozen.answer().is_some() { "card_question" } else { "card_fixed" },
                self.values(&frozen.fixed),
            ),
        ];
        let follow_ups = frozen.follow_ups.iter().map(|follow_up| {
            self.follow_up(
                follow_up,
                [self.values(&follow_up.parameters), self.values(&follow_up.fixed), vec![self.target(follow_up)]]
                    .concat(),
            )
        });
        let after = [
            self.section("card_facts", self.facts()),
            self.section("card_request", self.request()),
            self.section("card_questions", self.questions()),
            self.section("card_result", self.results()),
        ];
        before.into_iter().flatten().chain(follow_ups).chain(after.into_iter().flatten()).collect()
    }

    fn phrase(&self, name: &str, values: &[(&str, &str)]) -> String {
        self.wording.phrase(name, values)
    }

    fn section(&self, kind: &'static str, fields: Vec<Field>) -> Option<Section> {
        (!fields.is_empty()).then(|| Section { kind, heading: self.phrase(kind, &[]), fields })
    }

    fn follow_up(&self, follow_up: &FrozenCall, fields: Vec<Field>) -> Section {
        let description = self.config.follow_ups.get(&follow_up.tool).map_or("", |tool| &tool.description);
        let what = Field { name: follow_up.tool.clone(), value: description.into() };
        let kind = "card_follow_up";
        Section { kind, heading: self.phrase(kind, &[]), fields: [what].into_iter().chain(fields).collect() }
    }

    fn shown(&self, label: &str, text: &str) -> String {
        if self.masks.as_ref().is_some_and(|masks| masks.hide(label, text)) { MASK.into() } else { visible(text) }
    }

    fn quoted(&self, text: &str) -> String {
        if self.hides_quotes { MASK.into() } else { visible(text) }
    }

    fn values(&self, values: &Object) -> Vec<Field> {
        values
            .iter()
            .map(|(name, value)| Field { name: visible(name), value: self.shown(name, &as_text(value)) })
            .collect()
    }

    fn target(&self, call: &FrozenCall) -> Field {
        let value = if self.masks.is_some() { MASK.into() } else { visible(&call.target) };
        Field { name: self.phrase("card_target", &[]), value }
    }

    fn request(&self) -> Vec<Field> {
        let requester = self.shown(REQUESTER, &requester_of(&self.call.origin.requester, self.wording));
        let count = self.approval.photos.len().to_string();
        let photos = Field {
            name: self.phrase("card_photos", &[]),
            value: self.phrase("card_photo_count", &[("count", &count)]),
        };
        let always =
            [self.target(&self.call.frozen), Field { name: self.phrase("card_requester", &[]), value: requester }];
        always.into_iter().chain((!self.approval.photos.is_empty()).then_some(photos)).collect()
    }

    /// Each argument that is no longer the model's, with what the model gave and who changed it last.
    fn changes(&self) -> Vec<Field> {
        let edits = &self.approval.edits;
        let change = |(name, value): (&String, &Json)| {
            let differs = |before: &Json| before.to_string() != value.to_string();
            let first = edits.first()?.before.get(name).filter(|first| differs(first))?;
            let by = &edits.iter().rfind(|edit| edit.before.get(name).is_some_and(differs))?.by;
            // What a masked field was computed from back then is not known any more.
            let before = shortened(&self.quoted(&as_text(first)), LONGEST_ASIDE);
            Some(Field { name: visible(name), value: self.phrase("card_change", &[("before", &before), ("by", by)]) })
        };
        self.call.frozen.parameters.iter().filter_map(change).collect()
    }

    fn facts(&self) -> Vec<Field> {
        let is_shown = |lookup: &str, field: &str| self.config.shows_fact(lookup, field);
        let field = |(path, value): (&String, &Json)| Field {
            name: shortened(&visible(path), LONGEST_FACT),
            value: shortened(&self.shown(path, &value.text()), LONGEST_FACT),
        };
        facts_by_path(&self.call.facts, is_shown).iter().take(MOST_FACTS).map(field).collect()
    }

    fn questions(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        for question in &self.approval.questions {
            let answer = question.answer.as_ref().map_or_else(
                || self.phrase("card_unanswered", &[]),
                |answer| shortened(&self.quoted(&answer.text), LONGEST_ANSWER),
            );
            fields.push(Field {
                name: self.phrase("card_asked", &[("by", &question.by)]),
                value: shortened(&self.quoted(&question.text), LONGEST_ASIDE),
            });
            fields.push(Field { name: self.phrase("card_answered", &[]), value: answer });
        }
        fields
    }

    /// What the target answered, and how each follow-up went.
    fn results(&self) -> Vec<Field> {
        let result = self.call.result.as_ref().filter(|result| !result.is_empty() && !self.call.state.is_open());
        let own = result.map(|result| Field {
            name: self.call.frozen.tool.clone(),
            value: shortened(&self.quoted(result), LONGEST_ASIDE),
        });
        let sequels = self
            .call
            .sequels
            .iter()
            .map(|(tool, state)| Field { name: tool.clone(), value: <&str>::from(state).into() });
        own.into_iter().chain(sequels).collect()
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

fn explained(ground: &Ground, hides_quotes: bool, wording: &Wording) -> Field {
    let aside = |text: &str| shortened(text, LONGEST_ASIDE);
    let quoted = |text: &str| if hides_quotes { MASK.into() } else { aside(text) };
    let (name, value) = match ground {
        Ground::Rule { rule } => ("why_rule", aside(rule)),
        Ground::RuleFailed { cause } => ("why_rule", wording.phrase("why_rule_failed", &[("cause", &quoted(cause))])),
        Ground::Untrusted { tool } if tool == ATTACHED_DOCUMENT => ("why_source", wording.phrase("why_document", &[])),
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
        Ground::SameAction { values, outcome, at, .. } => (
            "why_same",
            wording
                .phrase("why_same_action", &[("outcome", outcome), ("time", &utc(*at)), ("values", &quoted(values))]),
        ),
    };
    Field { name: wording.phrase(name, &[]), value: visible(&value) }
}

pub fn requester_of(requester: &Requester, wording: &Wording) -> String {
    if requester.id == Origin::ERASED {
        return wording.phrase("card_erased", &[]);
    }
    let mut named = match requester.person.as_ref().or(requester.name.as_ref()) {
        Some(name) => format!("{name} ({})", requester.id),
        None => requester.id.clone(),
    };
    if let Some(customer) = &requester.customer {
        named = wording.phrase("card_customer", &[("requester", &named), ("customer", customer)]);
    }
    visible(&if requester.verified { named } else { wording.phrase("card_anonymous", &[("requester", &named)]) })
}
