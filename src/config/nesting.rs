//! Rewrites `{ kind = "x", … }` as `{ x = { … } }`. Serde can read the first form, but loses the lines.

use super::document::Document;
use super::lookup::LOOKUP_KEYS;
use super::sets::{SET_KEYS, SET_KINDS};
use super::tool::{FOLLOW_UP_KEYS, TOOL_KEYS};
use super::trigger::TRIGGER_KEYS;
use std::ops::Range;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

type Entry<'t> = (Spanned<DeString<'t>>, Spanned<DeValue<'t>>);

/// The keys that an entry of a section can have whatever its kind.
pub(super) fn common_keys(section: &str) -> &'static [&'static str] {
    match section {
        "tools" => TOOL_KEYS,
        "lookups" => LOOKUP_KEYS,
        "follow_ups" => FOLLOW_UP_KEYS,
        "triggers" => TRIGGER_KEYS,
        _ => &[],
    }
}

pub(super) fn nest_kinds(root: &mut DeTable, section: &str, document: &mut Document) {
    let Some(DeValue::Table(entries)) = root.get_mut(section).map(Spanned::get_mut) else { return };
    for (name, entry) in entries.iter_mut().filter(|(_, entry)| entry.get_ref().is_table()) {
        match split(entry, common_keys(section)) {
            None => {
                document.report(&[section, name.get_ref()], "`kind` is missing. Add a line such as `kind = \"…\"`.")
            }
            Some((kind, _)) if common_keys(section).is_empty() => *entry = kind.1,
            Some((kind, common)) => *entry = table_of(entry.span(), [kind].into_iter().chain(common)),
        }
    }
}

/// Takes the sets out of `[tools]`.
pub(super) fn take_sets<'t>(root: &mut Spanned<DeTable<'t>>) -> Spanned<DeTable<'t>> {
    let mut sets = Spanned::new(root.span(), DeTable::new());
    let Some(DeValue::Table(tools)) = root.get_mut().get_mut("tools").map(Spanned::get_mut) else { return sets };
    let of_each = [TOOL_KEYS, &["with"]].concat();
    for (name, mut entry) in std::mem::take(tools) {
        let is_set = entry
            .get_ref()
            .get("kind")
            .and_then(|kind| kind.get_ref().as_str())
            .is_some_and(|kind| SET_KINDS.contains(&kind));
        if is_set && let Some((kind, common)) = split(&mut entry, &[&of_each, SET_KEYS].concat()) {
            let (each, own): (Vec<_>, Vec<_>) =
                common.into_iter().partition(|(key, _)| of_each.contains(&key.get_ref().as_ref()));
            let each = (Spanned::new(entry.span(), "each".into()), table_of(entry.span(), each));
            sets.get_mut().insert(name, table_of(entry.span(), [kind, each].into_iter().chain(own)));
        } else {
            tools.insert(name, entry);
        }
    }
    sets
}

/// Gives `kind = { x = { the kind's own keys } }`, and the keys that are common.
fn split<'t>(entry: &mut Spanned<DeValue<'t>>, common: &[&str]) -> Option<(Entry<'t>, Vec<Entry<'t>>)> {
    let span = entry.span();
    let DeValue::Table(table) = entry.get_mut() else { return None };
    let kind = table
        .remove("kind")
        .and_then(|kind| Some(Spanned::new(kind.span(), kind.get_ref().as_str()?.to_owned().into())))?;
    let (common, own): (Vec<_>, Vec<_>) =
        std::mem::take(table).into_iter().partition(|(key, _)| common.contains(&key.get_ref().as_ref()));
    let nested = table_of(span.clone(), [(kind, table_of(span.clone(), own))]);
    Some(((Spanned::new(span, "kind".into()), nested), common))
}

fn table_of<'t>(span: Range<usize>, entries: impl IntoIterator<Item = Entry<'t>>) -> Spanned<DeValue<'t>> {
    Spanned::new(span, DeValue::Table(entries.into_iter().collect()))
}
