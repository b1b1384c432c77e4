//! The dashboard's lists: the review queue, past approvals, and what needs attention.

use super::Web;
use super::auth::SignedIn;
use super::problem::Problem;
use super::resolve;
use crate::approval::{self, Audience, handoff};
use crate::domain::text::{shortened, utc};
use crate::domain::{ApprovalId, ApprovalState, Call, Pause};
use crate::store::FAILURES_SHOWN_FOR;
use crate::store::{ApprovalFilter, Db, Visibility};
use anyhow::Result;
use axum::Router;
use axum::extract::{Query, State};
use axum::response::Html;
use axum::routing::get;
use minijinja::{Value, context};
use serde::Deserialize;
use std::time::Duration;

const PAGE: u32 = 50;

pub(super) fn routes() -> Router<Web> {
    let queue = async |web, person, Query(listing): Query<Listing>| {
        list(web, person, Query(Listing { state: Some(ApprovalState::Pending), ..listing })).await
    };
    Router::new().route("/", get(queue)).route("/approvals", get(list))
}

#[derive(Deserialize)]
struct Listing {
    state: Option<ApprovalState>,
    after: Option<ApprovalId>,
}

async fn list(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Query(listing): Query<Listing>,
) -> Result<Html<String>, Problem> {
    let (config, visibility) = (&web.gate.config, web.gate.visibility_for(&person));
    let mut db = web.gate.store.read().await?;
    let attention = needs_attention(&web, &mut db, &person, &visibility).await?;
    let (calls, next) =
        db.approvals(&ApprovalFilter { visibility, state: listing.state, after: listing.after, limit: PAGE }).await?;
    let rows: Vec<_> = calls.iter().filter_map(|call| row(&web, call)).collect();
    let now = web.gate.store.clock().now();
    let own_tools = config
        .tools
        .keys()
        .filter(|&tool| config.handoff(tool).is_some() && handoff::is_staff(tool, &person, config, now));
    let handoffs = Vec::from_iter(
        db.open_handoffs(own_tools.cloned().collect(), PAGE).await?.iter().map(|open| handoff::card(open, config)),
    );
    let chats: Vec<_> = config.web_chats().map(|(_, chat)| &chat.agent).collect();
    web.pages.render(
        "dashboard.html",
        context! { is_admin => config.is_admin(&person), person, attention, handoffs, rows, next, chats, state => listing.state },
    )
}

fn row(web: &Web, call: &Call) -> Option<Value> {
    let approval = call.approval.as_ref()?;
    Some(context! {
        id => approval.id,
        state => approval.state,
        status => approval::status_of(call, Audience::Reviewer, &web.gate.config, web.gate.store.clock().now()),
        tool => call.frozen.tool,
        summary => call.frozen.summary(),
        requester => approval::requester_of(&call.origin.requester, &web.gate.config.wording),
        created_at => call.created_at,
    })
}

/// Pauses, alerts, unknown outcomes, failures, undelivered messages, and broken channels, servers and indexes.
async fn needs_attention(web: &Web, db: &mut Db, person: &str, visibility: &Visibility) -> Result<Vec<Value>> {
    let is_admin = matches!(visibility, Visibility::All);
    let item = |text: String, call: Option<&Call>| {
        context! { text => shortened(&text, 600), approval => call.and_then(|call| Some(call.approval.as_ref()?.id)) }
    };
    let mut items = Vec::new();
    for Pause { kind, name, by, .. } in db.settings().await?.pauses.0 {
        items.push(item(format!("The {} {name} has been paused by {by}.", <&str>::from(kind)), None));
    }
    for (channel, cause) in web.health.problems().into_iter().filter(|_| is_admin) {
        items.push(item(format!("The channel {channel} is not working. {cause}"), None));
    }
    for (set, _) in web.gate.config.mcp_sets().filter(|_| is_admin) {
        items.extend(web.gate.troubles_of_server(set).await?.into_iter().map(|text| item(text, None)));
    }
    for library in web.gate.tools.libraries.values().filter(|_| is_admin) {
        items.extend(library.trouble().map(|text| item(text, None)));
    }
    let yesterday = web.gate.store.clock().now() - Duration::from_secs(24 * 60 * 60);
    for (at, text) in if is_admin { db.alerts_since(yesterday, PAGE).await? } else { Vec::new() } {
        items.push(item(format!("{}: {text}", utc(at)), None));
    }
    for call in &db.unknown_calls(visibility, PAGE).await? {
        let (frozen, cause) = (&call.frozen, call.result.as_deref().unwrap_or_default());
        let text =
            format!("The outcome of {} ({}) is unknown, so check the target. {cause}", frozen.tool, frozen.summary());
        let first = db.first_of(call).await?;
        items.push(context! { unknown => resolve::form(web, call, &first, person), ..item(text, Some(&first)) });
    }
    let since = web.gate.store.clock().now() - FAILURES_SHOWN_FOR;
    for call in &db.failed_calls(visibility, since, PAGE).await? {
        let (frozen, cause) = (&call.frozen, call.result.as_deref().unwrap_or_default());
        let text = format!("{} ({}) was approved, but failed: {cause}", frozen.tool, frozen.summary());
        let first = db.first_of(call).await?;
        items.push(context! { unknown => resolve::form(web, call, &first, person), ..item(text, Some(&first)) });
    }
    for delivery in db.failing_deliveries(since, PAGE.into()).await? {
        let call = match delivery.call_id {
            Some(id) => db.call(id).await?,
            None => None,
        };
        if is_admin || call.as_ref().is_some_and(|call| visibility.covers(call)) {
            let (what, to) = (if call.is_some() { "card" } else { "message" }, &delivery.address);
            let text =
                format!("A {what} has not reached {} on {}. {}", to.to, to.channel, delivery.error.unwrap_or_default());
            items.push(item(text, call.as_ref()));
        }
    }
    Ok(items)
}
