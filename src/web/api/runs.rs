//! Reading a run, or a session.

use super::messages::Sender;
use crate::agent::chat_log;
use crate::domain::RunId;
use crate::views::{Listed, RunView};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::dashboard::runs::visible_run;
use crate::web::problem::Problem;
use axum::Json;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};

pub(in crate::web) async fn show(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<RunId>,
) -> Result<Response, Problem> {
    let record = visible_run(&web, &caller.visibility(&web), id).await?;
    let record = record.ok_or_else(|| Problem::not_found("There is no such run that you may see."))?;
    Ok(Json(RunView::with_steps(&record, caller.viewer(&web))).into_response())
}

/// A session as its user is to see it. What staff and reviewers write belongs to no run that the client knows of.
pub(in crate::web) async fn show_session(
    State(web): State<Web>,
    caller: Caller,
    Path((agent, session)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let origin = Sender::new(&web.gate.config, &caller, &agent)?.origin(&session, None)?;
    Ok(Json(Listed { items: chat_log(&web.gate, &origin.conversation).await?.lines }).into_response())
}
