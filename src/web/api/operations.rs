//! What people do besides deciding: resolving unknown outcomes, pausing, and looking at usage.

use crate::domain::{CallId, Pausable};
use crate::views::{CallDetails, Listed};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::dashboard::switches::{self, Switch};
use crate::web::problem::Problem;
use crate::web::review::resolve::Said;
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use jiff::civil::Date;
use serde::Deserialize;

pub(in crate::web) async fn unknown_calls(State(web): State<Web>, caller: Caller) -> Result<Response, Problem> {
    let calls = web.gate.store.read().await?.unknown_calls(&caller.visibility(&web), super::LARGEST_PAGE).await?;
    Ok(Json(Listed { items: Vec::from_iter(calls.iter().map(CallDetails::of)) }).into_response())
}

pub(in crate::web) async fn resolve(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<CallId>,
    Json(said): Json<Said>,
) -> Result<Response, Problem> {
    let call = said.record(&web, id, caller.name(), "api").await?;
    Ok(Json(CallDetails::of(&call)).into_response())
}

pub(in crate::web) async fn pauses(State(web): State<Web>, caller: Caller) -> Result<Response, Problem> {
    Ok(Json(Listed { items: switches::in_sight(&web, &caller.visibility(&web)).await? }).into_response())
}

/// PUT pauses, and DELETE resumes.
pub(in crate::web) async fn switch(
    State(web): State<Web>,
    caller: Caller,
    method: Method,
    Path((kind, name)): Path<(Pausable, String)>,
) -> Result<Response, Problem> {
    Switch { kind, name, paused: method == Method::PUT }.throw(&web, caller.name()).await?;
    pauses(State(web), caller).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Days {
    since: Option<Date>,
    until: Option<Date>,
}

pub(in crate::web) async fn usage(State(web): State<Web>, Query(days): Query<Days>) -> Result<Response, Problem> {
    let store = &web.gate.store;
    let days = store.read().await?.usage_by_day(days.since, days.until, store.clock().now()).await?;
    Ok(Json(Listed::of_usage(&days)).into_response())
}
