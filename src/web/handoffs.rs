//! The page on which staff read a conversation that was handed over, answer in it, and hand it back.

use super::Web;
use super::auth::SignedIn;
use super::chat::{Typed, composer};
use super::feed::Feed;
use super::problem::Problem;
use crate::agent::checked_text;
use crate::approval::handoff;
use crate::domain::{Approval, Handoff, HandoffId, Photo};
use crate::gate::StaffMessage;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use minijinja::{Value, context};

pub(super) fn routes() -> Router<Web> {
    Router::new()
        .route("/handoffs/{id}", get(page).post(hand_back))
        .route("/handoffs/{id}/messages", post(send))
        .route("/handoffs/{id}/events", get(events))
        .route("/handoffs/{id}/photos/{number}", get(photo))
}

async fn visible_handoff(web: &Web, person: &str, id: HandoffId) -> Result<(Handoff, Feed), Problem> {
    let (gate, found) = (&web.gate, web.gate.store.read().await?.handoff(id).await?);
    let found = found.filter(|found| handoff::is_staff(&found.tool, person, &gate.config, gate.store.clock().now()));
    let found = found.ok_or_else(|| Problem::not_found("There is no such conversation that you may see."))?;
    let feed = Feed { web: web.clone(), conversation: found.origin.conversation.clone(), handoff: Some(id) };
    Ok((found, feed))
}

async fn page(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path(id): Path<HandoffId>,
) -> Result<Html<String>, Problem> {
    let (found, feed) = visible_handoff(&web, &person, id).await?;
    let lines = if found.is_open() { Some(Value::from_safe_string(feed.lines().await?)) } else { None };
    let (card, hand_back) =
        (handoff::card(&found, &web.gate.config), web.gate.config.wording.phrase("handoff_hand_back", &[]));
    let (page, photos) = (format!("/handoffs/{id}"), photos_of(&web, &found).await?.len());
    web.pages.render("handoff.html", context! { page, photos, person, card, lines, hand_back, ..composer(&web) })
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

async fn photo(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path((id, number)): Path<(HandoffId, usize)>,
) -> Result<Response, Problem> {
    let (found, _) = visible_handoff(&web, &person, id).await?;
    super::photos::show(&web, photos_of(&web, &found).await?.get(number)).await
}

async fn events(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path(id): Path<HandoffId>,
) -> Result<Response, Problem> {
    Ok(visible_handoff(&web, &person, id).await?.1.into_events())
}

async fn send(
    State(web): State<Web>,
    SignedIn(by): SignedIn,
    Path(id): Path<HandoffId>,
    Json(typed): Json<Typed>,
) -> Result<StatusCode, Problem> {
    if !typed.files.is_empty() {
        return Err(Problem::invalid(web.gate.config.wording.phrase("handoff_no_files", &[])));
    }
    let dedupe_key = typed.nonce.map(|nonce| format!("{id} {by} {nonce}"));
    web.gate
        .answer_user(id, StaffMessage { by, via: "dashboard", text: checked_text(typed.text)?, dedupe_key })
        .await??;
    Ok(StatusCode::ACCEPTED)
}

async fn hand_back(
    State(web): State<Web>,
    SignedIn(by): SignedIn,
    Path(id): Path<HandoffId>,
) -> Result<Redirect, Problem> {
    web.gate.hand_back(id, by).await??;
    Ok(Redirect::to("/"))
}
