//! Everything that is served over HTTP: the API, the dashboard, review pages and the chat.

mod api;
mod auth;
mod chat;
mod dashboard;
mod edit_form;
mod feed;
mod guards;
mod handoffs;
mod hooks;
mod markdown;
mod pages;
mod photos;
mod problem;
mod resolve;
mod review;
mod sign_in;
mod switches;
mod uploads;

use crate::agent::Inbox;
use crate::channels::Health;
use crate::domain::Senders;
use crate::gate::Gate;
use anyhow::Result;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::get;
use axum::{Router, middleware};
use problem::Problem;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

const LARGEST_BODY: usize = 1024 * 1024;

/// What the handlers share.
struct Site {
    gate: Gate,
    inbox: Inbox,
    health: Health,
    senders: Senders,
    stopping: CancellationToken,
    callers: auth::Callers,
    pages: pages::Pages,
}

type Web = Arc<Site>;

pub fn router(
    gate: Gate,
    inbox: Inbox,
    health: Health,
    senders: Senders,
    channel_routes: Router,
    stopping: CancellationToken,
) -> Router {
    let (callers, pages) = (auth::Callers::new(&gate.config), pages::Pages::new());
    let web = Arc::new(Site { gate, inbox, health, senders, stopping, callers, pages });
    let for_browsers = Router::new()
        .merge(dashboard::routes())
        .merge(review::routes())
        .merge(resolve::routes())
        .merge(switches::routes())
        .merge(handoffs::routes())
        .merge(sign_in::routes())
        .merge(chat::routes())
        .merge(pages::assets())
        .layer(middleware::from_fn_with_state(web.clone(), guards::for_browsers));
    let for_programs = Router::new()
        .merge(api::routes())
        .merge(hooks::routes())
        .route("/healthz", get("ok"))
        .route("/readyz", get(ready))
        .with_state(web.clone())
        .merge(channel_routes)
        .fallback(async || Problem::not_found("There is nothing at this address."))
        .layer(middleware::map_response(problem::as_problem));
    for_browsers.with_state(web).merge(for_programs).layer(DefaultBodyLimit::max(LARGEST_BODY))
}

/// Ready means that the database takes writes, and that this process may decide.
async fn ready(State(web): State<Web>) -> Result<&'static str, Problem> {
    web.gate.check_config().await?;
    Ok("ok")
}
