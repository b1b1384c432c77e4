//! A user's photo. It passes through here because its address at the channel holds the bot's token.

use super::Web;
use super::problem::Problem;
use crate::domain::{Photo, SendError};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

pub(super) async fn show(web: &Web, photo: Option<&Photo>) -> Result<Response, Problem> {
    let found = photo.and_then(|photo| Some((web.senders.get(&photo.channel)?, photo)));
    let (channel, photo) = found.ok_or_else(|| Problem::not_found("There is no such photo."))?;
    let unavailable =
        |error: SendError| Problem::new(StatusCode::BAD_GATEWAY, web.gate.config.scrubber.scrub(error.cause));
    Ok(([(CONTENT_TYPE, "image/jpeg")], channel.fetch_photo(&photo.id).await.map_err(unavailable)?).into_response())
}
