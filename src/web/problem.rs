//! Errors, as `application/problem+json`. For a browser, `guards` turns one into a page.

use super::guards::text_of;
use crate::agent::Unfit;
use crate::approval::Refusal;
use crate::domain::Overloaded;
use crate::gate::{Refused, Superseded};
use crate::memory::Unreachable;
use crate::store::is_outage;
use axum::Json;
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use std::time::Duration;

#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub status: StatusCode,
    pub detail: String,
    retry_after: Option<Duration>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), retry_after: None }
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self { retry_after: Some(Duration::from_secs(1)), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, detail) }
    }

    pub fn too_fast(detail: impl Into<String>, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..Self::new(StatusCode::TOO_MANY_REQUESTS, detail) }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Superseded>() || error.is::<Unreachable>() || error.is::<Overloaded>() {
            return Self::unavailable(error.to_string());
        }
        tracing::error!("A request failed: {error:#}");
        if is_outage(&error) {
            return Self::unavailable("The database is away, full or too busy. The server's log has the cause.");
        }
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong. The server's log has the cause.")
    }
}

impl From<Overloaded> for Problem {
    fn from(overloaded: Overloaded) -> Self {
        Self::unavailable(overloaded.to_string())
    }
}

impl From<Unfit> for Problem {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::TooLarge(cause) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, cause),
            other => Self::invalid(other.cause()),
        }
    }
}

impl From<Refused> for Problem {
    fn from(refused: Refused) -> Self {
        let status = match refused.refusal {
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::NotReviewer | Refusal::OwnRequest | Refusal::NeedsLogin | Refusal::NoEdits | Refusal::NotOwner => {
                StatusCode::FORBIDDEN
            }
            Refusal::Ended
            | Refusal::Stale
            | Refusal::NeedsDigest
            | Refusal::Repeat
            | Refusal::Paused
            | Refusal::Resolved
            | Refusal::Outdated
            | Refusal::Overtaken
            | Refusal::NoQuestions
            | Refusal::NotTimedOut
            | Refusal::Erased
            | Refusal::Relinked
            | Refusal::HandedOver
            | Refusal::Busy
            | Refusal::HandoffEnded => StatusCode::CONFLICT,
            Refusal::InvalidEdit(_) | Refusal::DeniedEdit(_) | Refusal::EmptyQuestion => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
        };
        Self::new(status, refused.message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body =
            json!({ "title": self.status.canonical_reason(), "status": self.status.as_u16(), "detail": self.detail });
        let mut response = (self.status, [(CONTENT_TYPE, "application/problem+json")], Json(body)).into_response();
        if let Some(wait) = self.retry_after {
            response.headers_mut().insert(RETRY_AFTER, (wait.as_secs() + 1).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// Gives the plain-text refusals of axum's extractors and router the same form as ours.
pub(super) async fn as_problem(response: Response) -> Response {
    let is_page = text_of(response.headers(), CONTENT_TYPE.as_str()).is_some_and(|kind| kind.starts_with("text/html"));
    if !response.status().is_client_error() || is_page || response.extensions().get::<Problem>().is_some() {
        return response;
    }
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
    let detail = match head.status {
        StatusCode::METHOD_NOT_ALLOWED => "This address does not take this method.".into(),
        status if body.is_empty() => status.to_string(),
        _ => String::from_utf8_lossy(&body).into(),
    };
    let mut response = Problem::new(head.status, detail).into_response();
    response.headers_mut().extend(head.headers.get(ALLOW).map(|methods| (ALLOW, methods.clone())));
    response
}
