//! What the `@n8n/chat` widget expects of its `webhookUrl`, over the same conversations as the web chat.

mod follower;
mod history;
mod request;
mod socket;
mod stream;
mod visitor;

pub(super) use socket::open_socket;

use super::Web;
use super::api::patience;
use super::guards::text_of;
use super::problem::Problem;
use crate::agent::RunWatch;
use crate::domain::RunStatus;
use crate::domain::text::markdown_escaped;
use crate::gate::{Press, Presser};
use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::header::{
    ACCEPT, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, CACHE_CONTROL, CONTENT_TYPE, ORIGIN, VARY,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use follower::Follower;
use request::{Asked, Wish};
use serde::Deserialize;
use serde_json::json;
use visitor::{Visitor, channel_for};

pub(super) async fn permit(
    State(web): State<Web>,
    Path(agent): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    channel_for(&web, &agent, &headers)?;
    let wanted =
        headers.get(ACCESS_CONTROL_REQUEST_HEADERS).map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    let granted = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"), (ACCESS_CONTROL_MAX_AGE, "600")];
    Ok(readable(&headers, Ok((StatusCode::NO_CONTENT, wanted, granted, ()).into_response())))
}

pub(super) async fn answer(
    State(web): State<Web>,
    Path(agent): Path<String>,
    request: Request,
) -> Result<Response, Problem> {
    let headers = request.headers().clone();
    channel_for(&web, &agent, &headers)?;
    let is_streamed = text_of(&headers, ACCEPT.as_str()) == Some("text/plain");
    let answered = async {
        let Asked { session, wish } = Asked::read(request).await?;
        let visitor = Visitor::new(&web, &agent, session, &headers)?;
        match wish {
            Wish::History => Ok(Json(json!({ "data": history::of(&visitor).await? })).into_response()),
            Wish::Send(message) if is_streamed => stream::answer(visitor, message).await,
            Wish::Send(message) => answer_whole(visitor, message).await,
        }
    };
    Ok(match answered.await {
        // The widget would put words of its own in place of the cause.
        Err(problem) if is_streamed => readable(&headers, Ok(stream::refusal(&problem))),
        answered => readable(&headers, answered),
    })
}

/// Whatever is more than one answer comes over a socket.
async fn answer_whole(visitor: Visitor, message: request::Message) -> Result<Response, Problem> {
    let (web, run) = (visitor.web.clone(), visitor.send(message).await?);
    let record = RunWatch::at_rest(&web.gate.store, run, patience(&web)).await?;
    let mut follower = Follower::new(visitor, record.run.created_at);
    let is_over = matches!(record.status(), RunStatus::Completed | RunStatus::Failed);
    Ok(Json(match &follower.fresh().await?[..] {
        [only] if is_over && only.buttons.is_empty() && !follower.expects_more().await? => {
            json!({ "output": only.markdown })
        }
        _ => json!({ "executionStarted": true, "executionId": run }),
    })
    .into_response())
}

#[derive(Deserialize)]
pub(super) struct Pressed {
    session: String,
    code: String,
}

/// The widget can only GET. The link holds the session's key, and is given to nobody but the widget.
pub(super) async fn press(
    State(web): State<Web>,
    Path(agent): Path<String>,
    Query(Pressed { session, code }): Query<Pressed>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let visitor = Visitor::new(&web, &agent, session, &headers)?;
    let pressed = async {
        let press = Press::from_code(&code).ok_or_else(|| Problem::invalid("`code` is not that of a button."))?;
        web.gate.press(press, Presser { id: visitor.origin.requester.id, person: None, via: "chat" }).await??;
        Ok(StatusCode::NO_CONTENT.into_response())
    };
    Ok(readable(&headers, pressed.await))
}

/// By a page whose origin has been checked. The widget shows `output` whatever the status is.
fn readable(headers: &HeaderMap, answered: Result<Response, Problem>) -> Response {
    let response = answered.unwrap_or_else(|problem| {
        let body = Json(json!({ "output": markdown_escaped(&problem.detail), "detail": problem.detail }));
        let (mut head, _) = problem.into_response().into_parts();
        head.headers.remove(CONTENT_TYPE);
        (head, body).into_response()
    });
    let origin = headers.get(ORIGIN).map(|origin| [(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone())]);
    (origin, [(VARY, "origin"), (CACHE_CONTROL, "no-store")], response).into_response()
}
