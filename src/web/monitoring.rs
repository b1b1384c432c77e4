//! What load balancers and Prometheus ask.

use super::Web;
use super::problem::Problem;
use crate::domain::Pace;
use crate::gate::Superseded;
use crate::store::Tx;
use crate::telemetry::metrics::{self, Vitals};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(3);
const FINDING_HOLDS_FOR: Duration = Duration::from_secs(1);

pub(super) async fn alive() -> &'static str {
    "ok"
}

/// The latest finding, and when it was made.
#[derive(Default)]
pub(super) struct Readiness(Mutex<Option<(Instant, Result<(), Problem>)>>);

/// Ready means that the database takes writes, and that this process may decide. A process that is only busy is ready,
/// or its votes would be turned away too. Anyone may ask, so one write a second answers all of them.
pub(super) async fn ready(State(web): State<Web>) -> Result<&'static str, Problem> {
    let mut latest = web.readiness.0.lock().await;
    if let Some((_, finding)) = latest.as_ref().filter(|(at, _)| at.elapsed() < FINDING_HOLDS_FOR) {
        return finding.clone().map(|()| "ok");
    }
    let check = async |tx: &mut Tx| {
        anyhow::ensure!(tx.has_current_config().await?, Superseded);
        // Only a write finds a full disk.
        tx.book_turn(&Pace::once_in(Duration::ZERO, "readiness".into()), None).await.map(drop)
    };
    let too_slow = Problem::unavailable("The database has not taken a write within three seconds.");
    let finding = timeout(PATIENCE, web.gate.store.write_first(check)).await.map_or(Err(too_slow), |done| Ok(done?));
    latest.insert((Instant::now(), finding)).1.clone().map(|()| "ok")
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
