//! Loading the draft as `check` will. What would fail there is taken out and reported, so that what is printed passes.

use super::draft::{Draft, USUAL_REVIEW};
use super::export::{Node, NodeId, Workflow};
use super::report::Status;
use crate::config::Config;
use crate::domain::{Effect, items};
use crate::template::Environment;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};

type Nodes<'w> = HashMap<NodeId, Node<'w>>;

pub(super) fn settle(mut draft: Draft, workflows: &[Workflow]) -> Result<String, String> {
    let nodes = Nodes::from_iter(workflows.iter().flat_map(Workflow::nodes).map(|node| (node.id(), node)));
    let config = loop {
        drop_loose_ends(&mut draft);
        let (text, first_lines) = draft.written(|_, _| Vec::new());
        let mistakes = match Config::parse(&text, "config.toml".as_ref(), &samples(&draft)) {
            Ok(config) => break config,
            Err(mistakes) => mistakes.to_string(),
        };
        if !take_out(&mut draft, &mistakes, &first_lines, &nodes) {
            return Err(format!("No config that passes `check` could be made of this:\n{mistakes}"));
        }
    };
    gate_writes(&mut draft, &config, &nodes);
    name_overlaps(&mut draft)?;
    let carried_over = || {
        nodes.values().filter(|node| node.verdict.borrow().status.is_some_and(|status| status != Status::Unsupported))
    };
    for (node, unread) in carried_over().map(|node| (node, node.unread())).filter(|(_, unread)| !unread.is_empty()) {
        node.note(format!("Not carried over: {}.", unread.join(", ")));
    }
    let (text, _) = draft.written(|id, path| {
        let verdict = nodes[&id].verdict.borrow();
        if verdict.section.as_deref() == Some(path) { verdict.notes.clone() } else { Vec::new() }
    });
    for section in draft.sections.values() {
        section.node.iter().for_each(|id| name_variables(nodes[id], &section.fields, &draft));
    }
    Ok(text)
}

fn samples(draft: &Draft) -> Environment {
    let secret = |number| format!("a-secret-that-stands-in-no-prompt-{number}");
    draft
        .variables
        .iter()
        .enumerate()
        .map(|(number, (name, setting))| (name.clone(), setting.sample.clone().unwrap_or(secret(number))))
        .collect()
}

/// An agent's list may name a tool that has gone, and a credential may have been that tool's alone.
fn drop_loose_ends(draft: &mut Draft) {
    let tools = HashSet::<_>::from_iter(
        draft.sections.keys().filter(|(table, _)| *table == "tools").map(|(_, name)| json!(name)),
    );
    let credentials =
        HashSet::<_>::from_iter(draft.sections.values().map(|section| section.fields["credential"].clone()));
    draft.sections.retain(|(table, name), section| {
        if let Some(listed) = section.fields.get_mut("tools").and_then(Value::as_array_mut) {
            listed.retain(|tool| tools.contains(tool));
        }
        *table != "credentials" || credentials.contains(&json!(name))
    });
}

/// An agent, a model or a review loses the key at fault. Anything else goes as a whole. Returns whether anything went.
fn take_out(draft: &mut Draft, mistakes: &str, first_lines: &[usize], nodes: &Nodes) -> bool {
    let (mut doomed, mut has_cut) = (HashSet::new(), false);
    for mistake in mistakes.lines() {
        let [_, line, path, cause] = Vec::from_iter(mistake.splitn(4, ':').map(str::trim))[..] else { continue };
        let index =
            line.parse().ok().and_then(|line| first_lines.partition_point(|&first| first <= line).checked_sub(1));
        let Some(((table, _), section)) = index.and_then(|index| draft.sections.get_index_mut(index)) else { continue };
        let Some(node) = section.node.map(|id| nodes[&id]) else { continue };
        if !["agents", "models", "reviews"].contains(table) {
            if doomed.insert(node.id()) {
                node.refuse(format!("It would not pass `check`, and is left out: {cause}"));
            }
        } else if let Some((key, fields)) = path.split('.').nth(2).zip(section.fields.as_object_mut()) {
            has_cut |= fields.shift_remove(key).is_some();
            node.needs(format!("`{key}` would not pass `check`, and is left out: {cause}"));
        }
    }
    draft
        .sections
        .retain(|(table, _), section| *table == "agents" || section.node.is_none_or(|id| !doomed.contains(&id)));
    has_cut || !doomed.is_empty()
}

/// The usual review would apply anyway. It is written out, so that it is seen.
fn gate_writes(draft: &mut Draft, config: &Config, nodes: &Nodes) {
    let writes = config.tools.iter().filter(|(_, tool)| tool.effect() == Effect::Write && tool.review.is_none());
    for name in writes.map(|(name, tool)| tool.set.as_ref().unwrap_or(name)) {
        let Some(section) = draft.sections.get_mut(&("tools", name.clone())) else { continue };
        let Some(node) = section.node.map(|id| nodes[&id]) else { continue };
        let whole =
            node.verdict.borrow().section.as_ref().and_then(|path| config.tools.get(path.strip_prefix("tools.")?));
        // As in n8n, the review of a sub-workflow covers its steps.
        if whole.is_some_and(|whole| whole.kind.workflow().is_some() && whole.review.is_some()) {
            section.fields["review"] = "none".into();
        } else {
            section.fields["review"] = USUAL_REVIEW.into();
            node.note(super::reviews::ADDED);
        }
    }
}

/// Only the steps of a workflow that is reviewed as a whole write without a review of their own.
fn name_overlaps(draft: &mut Draft) -> Result<(), String> {
    let (text, _) = draft.written(|_, _| Vec::new());
    let config =
        Config::parse(&text, "config.toml".as_ref(), &samples(draft)).map_err(|mistakes| mistakes.to_string())?;
    for bypass in config.bypasses() {
        let Some(fields) = draft.fields_of("tools", bypass.tool) else { continue };
        fields["overlaps"] = items(&fields["overlaps"]).iter().cloned().chain([bypass.reviewed.into()]).collect();
    }
    Ok(())
}

fn name_variables(node: Node, fields: &Value, draft: &Draft) {
    let written = fields.to_string();
    let variables = Vec::from_iter(
        written
            .split("${")
            .filter_map(|rest| rest.split('}').next())
            .filter(|&name| draft.variables.contains_key(name)),
    );
    if !variables.is_empty() {
        node.note(format!("Set {}.", variables.join(", ")));
    }
}
