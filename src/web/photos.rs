//! A user's photo. It passes through here because its address at the channel holds the bot's token.

use super::Web;
use super::problem::Problem;
use crate::domain::text::is_plain_name;
use crate::domain::{ConversationKey, Photo, SendError};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// One that was uploaded to this conversation.
pub(super) async fn show_upload(web: &Web, conversation: &ConversationKey, id: String) -> Result<Response, Problem> {
    let is_its_own = is_plain_name(&id) && web.gate.store.read().await?.has_image(conversation, &id).await?;
    show(web, is_its_own.then_some(&Photo { channel: None, id })).await
}

pub(super) async fn show(web: &Web, photo: Option<&Photo>) -> Result<Response, Problem> {
    let missing = || Problem::not_found("There is no such photo.");
    let Photo { channel, id } = photo.ok_or_else(missing)?;
    let Some(channel) = channel else {
        let (media_type, base64) = web.gate.store.read().await?.image(id).await?.ok_or_else(missing)?;
        return Ok(
            ([(CONTENT_TYPE, media_type)], STANDARD.decode(base64).map_err(anyhow::Error::from)?).into_response()
        );
    };
    let unavailable =
        |error: SendError| Problem::new(StatusCode::BAD_GATEWAY, web.gate.config.scrubber.scrub(error.cause));
    let bytes = web.senders.get(channel).ok_or_else(missing)?.fetch_file(id).await.map_err(unavailable)?;
    Ok(([(CONTENT_TYPE, "image/jpeg")], bytes).into_response())
}
