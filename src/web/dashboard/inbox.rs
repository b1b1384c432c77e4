//! The home page: what waits for this person's vote, with the most urgent first and open.

use super::{PAGE, rows};
use crate::approval::{self, Refusal};
use crate::domain::{ApprovalId, Call, Pauses};
use crate::store::Topic;
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::chat::feed::as_events;
use crate::web::problem::Problem;
use crate::web::review::{self, Visit, visible_approval};
use anyhow::Result;
use axum::extract::Query;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::stream;
use minijinja::context;
use serde::Deserialize;
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// How many are looked at. Those that are passed over have this person's vote, or do not want it yet.
const MOST_CANDIDATES: usize = 10 * (PAGE + 1);
/// For what is not about approvals, and for an announcement that was lost.
const POLL: Duration = Duration::from_secs(5);
const BETWEEN_EVENTS: Duration = Duration::from_millis(500);

/// One more than a page holds, if there are that many.
pub(super) async fn queue(staff: &Staff) -> Result<Vec<Call>> {
    let (gate, name) = (&staff.web.gate, &staff.name);
    let (config, now) = (&gate.config, gate.store.clock().now());
    let wants_vote = |call: &Call| {
        approval::may_vote(call, name, "dashboard", config, now).is_ok()
            && approval::may_approve(call, name, config, &Pauses::default(), now) != Err(Refusal::Repeat)
    };
    let (mut db, mut visibility, mut queue) = (gate.store.read().await?, staff.visibility(), Vec::new());
    visibility.reviews = Some(approval::reviews_open_to(name, config, now));
    for candidates in db.most_urgent(&visibility, MOST_CANDIDATES).await?.chunks(PAGE + 1) {
        if queue.len() <= PAGE {
            queue.extend(db.approvals_among(candidates).await?.into_iter().filter(wants_vote));
        }
    }
    Ok(queue)
}

#[derive(Deserialize)]
pub(in crate::web) struct Wanted {
    open: Option<ApprovalId>,
    decided: Option<ApprovalId>,
}

pub(in crate::web) async fn page(
    staff: Staff,
    Query(Wanted { open, decided }): Query<Wanted>,
) -> Result<Response, Problem> {
    if !staff.has(Right::Act) {
        return Ok(Redirect::to("/approvals").into_response());
    }
    let queue = queue(&staff).await?;
    let mut review = None;
    if let Some(id) = open.or_else(|| Some(queue.first()?.approval.as_ref()?.id)) {
        let visit = Visit::signed_in(staff.clone(), id);
        review = Some(review::describe(&visit, &visit.call().await?, None).await?);
    }
    let decided = match decided {
        Some(id) => visible_approval(&staff.web, &staff.visibility(), id).await?,
        None => None,
    };
    let chats =
        staff.web.gate.config.web_chats().map(|(_, chat)| &chat.agent).filter(|agent| staff.person().works_with(agent));
    let context = context! {
        review,
        is_chosen => open.is_some(),
        rows => rows(&staff, queue.iter().take(PAGE)),
        has_more => queue.len() > PAGE,
        decided => rows(&staff, &decided).pop(),
        chats => Vec::from_iter(chats),
    };
    let counts = super::Counts { queue: queue.len(), attention: super::attention::groups(&staff).await?.count() };
    Ok(super::framed(&staff, "inbox", "inbox.html", context, counts)?.into_response())
}

/// Each only says that a page should look again.
pub(in crate::web) async fn events(Staff { web, .. }: Staff) -> Response {
    let updates = web.gate.store.live().subscribe(Topic::Approvals);
    as_events(stream::unfold((web, updates, true), async |(web, mut updates, is_first)| {
        if !is_first {
            let change = async {
                sleep(BETWEEN_EVENTS).await;
                timeout(POLL, updates.next()).await
            };
            web.retired.run_until_cancelled(change).await.map(drop)?;
        }
        updates.clear();
        Some((Event::default().data("look"), (web, updates, false)))
    }))
}
