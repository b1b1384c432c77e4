//! Everything that is served over HTTP: the API, the dashboard, review pages and the chat.

mod access;
mod api;
mod auth;
mod chat;
mod dashboard;
mod guards;
mod hooks;
mod pages;
mod photos;
mod problem;
mod review;
mod routes;
mod sign_in;
mod uploads;

pub use routes::every_route;

use crate::agent::Inbox;
use crate::channels::Health;
use crate::domain::Senders;
use crate::gate::Gate;
use anyhow::Result;
use axum::extract::{DefaultBodyLimit, State};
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
    doors: sign_in::Doors,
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
    let (callers, pages, doors) =
        (auth::Callers::new(&gate.config), pages::Pages::new(gate.store.clock().clone()), sign_in::Doors::default());
    let web = Arc::new(Site { gate, inbox, health, senders, stopping, callers, pages, doors });
    let for_browsers = access::router(routes::for_browsers(), &web)
        .layer(middleware::from_fn_with_state(web.clone(), guards::for_browsers));
    let for_programs = access::router(routes::for_programs(), &web)
        .with_state(web.clone())
        .merge(channel_routes)
        .fallback(async || Problem::not_found("There is nothing at this address."))
        .layer(middleware::map_response(problem::as_problem));
    for_browsers.with_state(web).merge(for_programs).layer(DefaultBodyLimit::max(LARGEST_BODY))
}

async fn alive() -> &'static str {
    "ok"
}

/// Ready means that the database takes writes, and that this process may decide.
async fn ready(State(web): State<Web>) -> Result<&'static str, Problem> {
    web.gate.check_config().await?;
    Ok("ok")
}
