//! The pages for people who are signed in, and what they share: the navigation, and an approval as a row.

pub(super) mod agents;
pub(super) mod attention;
pub(super) mod charts;
pub(super) mod conversations;
pub(super) mod export;
pub(super) mod inbox;
pub(super) mod runs;
pub(super) mod search;
pub(super) mod servers;
pub(super) mod setup;
pub(super) mod switches;

use super::access::Right;
use super::auth::Staff;
use super::problem::Problem;
use crate::approval::{self, Audience};
use crate::domain::Call;
use axum::response::Html;
use minijinja::{Value, context};

const PAGE: usize = 50;

/// Each with its path, and who is offered it.
const SECTIONS: [(&str, &str, Right); 8] = [
    ("inbox", "/", Right::Act),
    ("attention", "/attention", Right::See),
    ("approvals", "/approvals", Right::See),
    ("runs", "/runs", Right::Oversee),
    ("conversations", "/conversations", Right::Oversee),
    ("agents", "/agents", Right::Oversee),
    ("charts", "/charts", Right::Oversee),
    ("setup", "/setup", Right::Inspect),
];

pub(super) async fn page(
    staff: &Staff,
    section: &str,
    template: &str,
    context: Value,
) -> Result<Html<String>, Problem> {
    let (queue, attention) = (inbox::queue(staff).await?.len(), attention::groups(staff).await?.count());
    framed(staff, section, template, context, Counts { queue, attention })
}

/// What the navigation shows beside two of its sections.
struct Counts {
    queue: usize,
    attention: usize,
}

fn framed(
    staff: &Staff,
    section: &str,
    template: &str,
    context: Value,
    Counts { queue, attention }: Counts,
) -> Result<Html<String>, Problem> {
    let link = |(name, path, _)| {
        let count = match name {
            "inbox" => queue,
            "attention" => attention,
            _ => 0,
        };
        context! { name, path, count => count.min(PAGE), has_more => count > PAGE }
    };
    let sections = Vec::from_iter(SECTIONS.into_iter().filter(|&(.., right)| staff.has(right)).map(link));
    let context = context! { sections, section, person => staff.name, role => staff.person().role, ..context };
    staff.web.pages.render(template, &staff.wording, context)
}

pub(super) fn rows<'c>(staff: &Staff, calls: impl IntoIterator<Item = &'c Call>) -> Vec<Value> {
    let (gate, wording) = (&staff.web.gate, &staff.wording);
    let row = |call: &Call| {
        let approval = call.approval.as_ref()?;
        Some(context! {
            id => approval.id,
            state => approval.state,
            outcome => call.state,
            status => approval::status_of(call, Audience::Reviewer, wording, &gate.config, gate.store.clock().now()),
            agent => call.origin.path_text(),
            tool => call.frozen.tool,
            summary => call.frozen.summary(),
            requester => approval::requester_of(&call.origin.requester, wording),
            asked_at => call.created_at,
            expires_at => approval.expires_at,
        })
    };
    calls.into_iter().filter_map(row).collect()
}

/// Those that users talk to, as far as this person's role reaches.
fn agents_of(staff: &Staff) -> Vec<&String> {
    staff.web.gate.config.entry_agents().filter(|agent| staff.person().works_with(agent)).collect()
}

/// A form sends a field that was left empty.
fn filled(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}
