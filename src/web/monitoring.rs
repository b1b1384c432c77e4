//! What load balancers and Prometheus ask.

use super::Web;
use super::problem::Problem;
use crate::domain::{Overloaded, Pace};
use crate::gate::Superseded;
use crate::store::Tx;
use crate::telemetry::metrics::{self, Vitals};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::time::{Duration, Instant};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(3);

pub(super) async fn alive() -> &'static str {
    "ok"
}

/// Ready means that the database takes writes, and that this process may decide.
pub(super) async fn ready(State(web): State<Web>) -> Result<&'static str, Problem> {
    let check = async |tx: &mut Tx| {
        anyhow::ensure!(tx.has_current_config().await?, Superseded);
        // Only a write finds a full disk, and one a second is enough.
        tx.take_turn(&Pace::once_in(Duration::from_secs(1), "readiness".into())).await
    };
    timeout(PATIENCE, web.gate.store.write(check)).await.map_err(|_| Overloaded)??;
    Ok("ok")
}

pub(super) async fn metrics(State(web): State<Web>) -> impl IntoResponse {
    let store = &web.gate.store;
    let backlog = timeout(PATIENCE, async { store.read().await?.backlog().await }).await.ok().and_then(Result::ok);
    let vitals = Vitals { load: store.load(), waiting_writes: store.waiting_writes(), backlog };
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics::render(vitals, &web.gate.config, store.clock().now()))
}

pub(super) async fn measure(request: Request, next: Next) -> Response {
    let (began, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let response = next.run(request).await;
    metrics::request_answered(
        route.as_ref().map_or("none", MatchedPath::as_str),
        response.status().as_u16(),
        began.elapsed(),
    );
    response
}
