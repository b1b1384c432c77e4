//! Hiding personal fields from a card that a whole channel can read.

use super::policy::add_missing;
use crate::config::Config;
use crate::domain::{Call, Json, REQUESTER, facts_by_path, field_name};

pub(super) const MASK: &str = "•••";

pub(super) fn keep_masks(call: &mut Call, config: &Config) {
    let Some(approval) = &mut call.approval else { return };
    let reviews = approval.reviews.iter().filter_map(|name| config.reviews.get(name));
    add_missing(&mut approval.masked, reviews.flat_map(|review| &review.mask).cloned());
}

pub(super) struct Masks<'a> {
    names: Vec<&'a str>,
    /// What the masked fields hold or have held, in lower case.
    values: Vec<String>,
}

impl<'a> Masks<'a> {
    /// `None` if the call has no field that its reviews mask.
    pub fn of(call: &'a Call, config: &'a Config) -> Option<Self> {
        let approval = call.approval.as_ref()?;
        let reviews = approval.reviews.iter().filter_map(|name| config.reviews.get(name));
        let names = reviews.flat_map(|review| &review.mask).chain(&approval.masked).map(String::as_str).collect();
        let (mut masks, facts) = (Self { names, values: Vec::new() }, facts_by_path(&call.facts, |_, _| true));
        // No config check can know a fact's fields. One that is not there may be misspelt, so all of the fact is hidden.
        for name in &mut masks.names {
            let is_missing = |(lookup, _): &(&str, _)| {
                call.facts.contains_key(*lookup) && !facts.keys().any(|path| overlaps(path, name))
            };
            *name = name.split_once('.').filter(is_missing).map_or(*name, |(lookup, _)| lookup);
        }

        let calls = [&call.frozen].into_iter().chain(&call.frozen.follow_ups);
        let fields = calls.flat_map(|call| call.parameters.iter().chain(&call.fixed));
        let fields = fields.chain(&facts).chain(approval.edits.iter().flat_map(|edit| &edit.before));
        let masked: Vec<_> = fields.filter(|(label, _)| masks.names_field(label)).map(|(_, value)| value).collect();
        masked.iter().for_each(|value| masks.add(value));

        let hides_requester = masks.names_field(REQUESTER);
        if hides_requester {
            let requester = &call.origin.requester;
            let known_as = [&requester.external_id, &requester.customer, &requester.name].into_iter().flatten();
            masks.values.extend(known_as.chain([&requester.id]).map(|name| name.to_lowercase()));
        }
        (hides_requester || !masked.is_empty()).then_some(masks)
    }

    /// A fact such as `order.customer` is masked by `order` too, and as a whole by `order.customer.email`.
    fn names_field(&self, label: &str) -> bool {
        self.names.iter().any(|mask| overlaps(mask, field_name(label)))
    }

    fn add(&mut self, value: &Json) {
        match value {
            Json::Array(items) => items.iter().for_each(|item| self.add(item)),
            Json::Object(fields) => fields.values().for_each(|field| self.add(field)),
            Json::Null | Json::Bool(_) => {}
            value => self.values.extend(Some(value.text().trim().to_lowercase()).filter(|text| !text.is_empty())),
        }
    }

    /// A masked value is hidden under whatever other name it turns up, too.
    pub fn hide(&self, label: &str, shown: &str) -> bool {
        let shown = shown.to_lowercase();
        self.names_field(label) || self.values.iter().any(|value| shown.contains(value))
    }
}

/// Whether two dotted paths are the same, or one lies within the other.
fn overlaps(one: &str, other: &str) -> bool {
    one.split('.').zip(other.split('.')).all(|(one, other)| one == other)
}
