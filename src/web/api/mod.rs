//! `/v1`: the API for clients and reviewers.

mod approvals;
mod customers;
mod memory;
mod messages;
mod operations;
mod runs;

use super::{Web, uploads};
use axum::Router;
use axum::routing::{get, post, put};
use std::time::Duration;

/// After this, a request that waits for a run gets the run as it stands.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

const LARGEST_PAGE: u32 = 200;

pub(super) fn routes() -> Router<Web> {
    Router::new()
        .route("/v1/agents/{agent}/messages", post(messages::send).layer(uploads::ROOM))
        .route("/v1/agents/{agent}/batch", post(messages::send_batch).layer(uploads::ROOM))
        .route(
            "/v1/agents/{agent}/sessions/{session}/memory",
            get(memory::show).post(memory::append).delete(memory::clear),
        )
        .route("/v1/usage", get(operations::usage))
        .route("/v1/agents/{agent}/sessions/{session}", get(runs::show_session))
        .route("/v1/runs/{id}", get(runs::show))
        .route("/v1/approvals", get(approvals::list))
        .route("/v1/approvals/{id}", get(approvals::show))
        .route("/v1/approvals/{id}/decision", post(approvals::decide))
        .route("/v1/approvals/{id}/withdrawal", post(approvals::withdraw))
        .route("/v1/approvals/{id}/questions", post(approvals::ask))
        .route("/v1/approvals/{id}/renewal", post(approvals::raise_again))
        .route("/v1/customers/{id}/links", post(customers::make_link).delete(customers::unlink))
        .route("/v1/calls/unknown", get(operations::unknown_calls))
        .route("/v1/calls/{id}/resolution", post(operations::resolve))
        .route("/v1/pauses", get(operations::pauses))
        .route("/v1/pauses/{kind}/{name}", put(operations::switch).delete(operations::switch))
}

/// Resolves when a request has waited long enough, or the server is stopping.
pub(super) async fn patience(web: &Web) {
    web.stopping.run_until_cancelled(tokio::time::sleep(LONGEST_WAIT)).await;
}
