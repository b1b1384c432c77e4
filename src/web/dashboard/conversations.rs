//! Conversations: reading one, taking it over, resetting it and erasing it. One is named by any of its runs, so that
//! no address holds a user's id.

use super::runs::{Listing, outline, record_for};
use crate::agent::{Accepted, Incoming};
use crate::domain::{Input, Origin, Run, RunId};
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::chat::feed::{Feed, Reader};
use crate::web::photos;
use crate::web::problem::Problem;
use axum::extract::{Path, Query};
use axum::response::{Html, Redirect, Response};
use minijinja::{Value, context};

pub(in crate::web) async fn list(staff: Staff, Query(listing): Query<Listing>) -> Result<Html<String>, Problem> {
    listing.page(&staff, "conversations").await
}

/// As a new message in it would have it.
fn origin_of(run: &Run) -> Origin {
    Origin { item: None, gathers: false, ..run.origin.at_first_agent() }
}

pub(in crate::web) async fn page(staff: Staff, Path(id): Path<RunId>) -> Result<Html<String>, Problem> {
    let (run, Staff { web, wording, .. }) = (record_for(&staff, id).await?.run, staff.clone());
    let (base, conversation) = (format!("/conversations/{id}"), run.origin.conversation.clone());
    let handoff = web.gate.store.read().await?.open_handoff(&conversation).await?.map(|handoff| handoff.id);
    let feed = Feed { web, conversation, wording, reader: Reader::Overseer { base: base.clone() } };
    let context = context! {
        base,
        handoff,
        run => outline(&staff, &Run { origin: origin_of(&run), ..run }),
        lines => Value::from_safe_string(feed.lines().await?),
        may_manage => staff.has(Right::Manage),
        may_list => staff.has(Right::Oversee),
    };
    super::page(&staff, "conversations", "conversation.html", context).await
}

pub(in crate::web) async fn image(staff: Staff, Path((id, image)): Path<(RunId, String)>) -> Result<Response, Problem> {
    photos::show_upload(&staff.web, &record_for(&staff, id).await?.run.origin.conversation, image).await
}

pub(in crate::web) async fn take_over(staff: Staff, Path(id): Path<RunId>) -> Result<Redirect, Problem> {
    let origin = origin_of(&record_for(&staff, id).await?.run);
    let handoff = staff.web.gate.take_over(origin, staff.name).await??;
    Ok(Redirect::to(&format!("/handoffs/{handoff}")))
}

pub(in crate::web) async fn reset(staff: Staff, Path(id): Path<RunId>) -> Result<Redirect, Problem> {
    let (run, web) = (record_for(&staff, id).await?.run, &staff.web);
    if !web.gate.config.agents.contains_key(run.origin.first_agent()) {
        return Err(staff.not_found());
    }
    let reset = Incoming::new(origin_of(&run), Input::Reset { by: Some(staff.name.clone()) });
    if let Accepted::Unfit(unfit) = web.inbox.accept(Incoming { context: run.given.context, ..reset }).await? {
        return Err(unfit.into());
    }
    Ok(Redirect::to(&format!("/conversations/{id}")))
}

pub(in crate::web) async fn erase(staff: Staff, Path(id): Path<RunId>) -> Result<Redirect, Problem> {
    let conversation = record_for(&staff, id).await?.run.origin.conversation;
    staff.web.gate.erase(conversation, staff.name).await??;
    Ok(Redirect::to("/conversations"))
}
