//! Everything that is served over HTTP: the API, the dashboard, review pages and the chat.

mod access;
mod api;
mod auth;
mod chat;
mod dashboard;
mod guards;
mod hooks;
mod monitoring;
mod pages;
mod photos;
mod problem;
mod review;
mod routes;
mod server;
mod shedding;
mod sign_in;
mod uploads;
mod widget;

pub use routes::every_route;
pub use server::{Routes, serve};

use crate::agent::Inbox;
use crate::channels::{Channels, Health};
use crate::domain::{Load, Senders};
use crate::gate::Gate;
use axum::extract::DefaultBodyLimit;
use axum::{Router, middleware};
use problem::Problem;
use shedding::Allowance;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// What the handlers share.
struct Site {
    gate: Gate,
    inbox: Inbox,
    health: Health,
    senders: Senders,
    /// Ends live pages, so that nobody reads on under a config that has been replaced.
    retired: CancellationToken,
    stopping: CancellationToken,
    /// The bytes of requests that are in memory.
    bodies: Load,
    /// The widget's, which have left the server's count of connections.
    sockets: Load,
    readiness: monitoring::Readiness,
    callers: auth::Callers,
    pages: pages::Pages,
    doors: sign_in::Doors,
}

type Web = Arc<Site>;

/// `retired` is cancelled once this config is no longer the one to serve, and `stopping` only at shutdown.
pub fn router(
    gate: Gate,
    inbox: Inbox,
    channels: &Channels,
    retired: CancellationToken,
    stopping: CancellationToken,
) -> Router {
    let web = Arc::new(Site {
        health: channels.health.clone(),
        senders: channels.senders(),
        callers: auth::Callers::new(&gate.config),
        pages: pages::Pages::new(gate.store.clock().clone()),
        doors: sign_in::Doors::default(),
        bodies: Load::default(),
        sockets: Load::default(),
        readiness: monitoring::Readiness::default(),
        gate,
        inbox,
        retired,
        stopping,
    });

    let for_browsers = access::router(routes::for_browsers(), &web)
        .layer(middleware::from_fn_with_state(web.clone(), guards::for_browsers));
    // Their requests are mostly clicks.
    let of_channels = (web.bodies.clone(), Allowance { is_urgent: true, ..Allowance::USUAL });
    let for_programs = access::router(routes::for_programs(), &web)
        .with_state(web.clone())
        .merge(channels.routes.clone().layer(middleware::from_fn_with_state(of_channels, shedding::guard)))
        .fallback(async || Problem::not_found("There is nothing at this address."))
        .layer(middleware::map_response(problem::as_problem));
    let router = for_browsers.with_state(web).merge(for_programs);
    // `shedding` has limited each body before a handler reads it.
    router.layer((middleware::from_fn(monitoring::measure), DefaultBodyLimit::disable())).with_state(())
}
