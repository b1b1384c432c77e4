//! The page on which staff read a conversation that was handed over, answer in it, and hand it back.

use super::Typed;
use super::feed::{Feed, Reader};
use crate::agent::{LONGEST_MESSAGE, checked_text};
use crate::approval::handoff;
use crate::domain::{Approval, Handoff, HandoffId, Photo};
use crate::gate::StaffMessage;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use crate::web::{Web, photos};
use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{Html, Redirect, Response};
use minijinja::{Value, context};

async fn visible_handoff(staff: &Staff, id: HandoffId) -> Result<(Handoff, Feed), Problem> {
    let Staff { name, wording, web } = staff.clone();
    let (gate, found) = (&web.gate, web.gate.store.read().await?.handoff(id).await?);
    let found = found.filter(|found| handoff::is_staff(found, &name, &gate.config, gate.store.clock().now()));
    let found = found.ok_or_else(|| staff.not_found())?;
    let feed = Feed { web, conversation: found.origin.conversation.clone(), wording, reader: Reader::Staff(id) };
    Ok((found, feed))
}

pub(in crate::web) async fn page(staff: Staff, Path(id): Path<HandoffId>) -> Result<Html<String>, Problem> {
    let ((found, feed), Staff { web, wording, .. }) = (visible_handoff(&staff, id).await?, &staff);
    let lines = if found.is_open() { Some(Value::from_safe_string(feed.lines().await?)) } else { None };
    let (card, photos) = (handoff::card(&found, wording, &web.gate.config), photos_of(web, &found).await?.len());
    let context =
        context! { base => format!("/handoffs/{id}"), photos, card, lines, longest_message => LONGEST_MESSAGE };
    web.pages.render("handoff.html", wording, context)
}

/// Like the chat, they are only shown while staff have it.
async fn photos_of(web: &Web, handoff: &Handoff) -> Result<Vec<Photo>, Problem> {
    let (mut db, since, mut photos) =
        (web.gate.store.read().await?, handoff.created_at - Photo::COUNTS_FOR, Vec::new());
    for conversation in handoff.earlier.iter().chain([&handoff.origin.conversation]).filter(|_| handoff.is_open()) {
        photos.extend(db.photos_since(conversation, since, Approval::MOST_PHOTOS as i64).await?);
    }
    Ok(photos)
}

pub(in crate::web) async fn photo(
    staff: Staff,
    Path((id, number)): Path<(HandoffId, usize)>,
) -> Result<Response, Problem> {
    let (found, _) = visible_handoff(&staff, id).await?;
    photos::show(&staff.web, photos_of(&staff.web, &found).await?.get(number)).await
}

pub(in crate::web) async fn events(staff: Staff, Path(id): Path<HandoffId>) -> Result<Response, Problem> {
    Ok(visible_handoff(&staff, id).await?.1.into_events())
}

pub(in crate::web) async fn send(
    staff: Staff,
    Path(id): Path<HandoffId>,
    Json(typed): Json<Typed>,
) -> Result<StatusCode, Problem> {
    if !typed.files.is_empty() {
        return Err(Problem::invalid(staff.say("handoff_no_files")));
    }
    let dedupe_key = typed.nonce.map(|nonce| format!("{id} {} {nonce}", staff.name));
    let message = StaffMessage { by: staff.name, via: "dashboard", text: checked_text(typed.text)?, dedupe_key };
    staff.web.gate.answer_user(id, message).await??;
    Ok(StatusCode::ACCEPTED)
}

pub(in crate::web) async fn hand_back(staff: Staff, Path(id): Path<HandoffId>) -> Result<Redirect, Problem> {
    staff.web.gate.hand_back(id, staff.name).await??;
    Ok(Redirect::to("/attention"))
}
