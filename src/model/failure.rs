//! Why a model gave no answer, and whether asking again may help.

use crate::domain::text::shortened;
use reqwest::StatusCode;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ModelError {
    pub cause: String,
    pub is_temporary: bool,
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub fn temporary(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_temporary: true, retry_after: None }
    }

    pub fn lasting(cause: impl Into<String>) -> Self {
        Self { is_temporary: false, ..Self::temporary(cause) }
    }
}

impl From<genai::Error> for ModelError {
    fn from(error: genai::Error) -> Self {
        match error {
            genai::Error::WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(inner) => (*inner).into(),
                Err(other) => Self::temporary(format!(
                    "cannot reach the model: {}",
                    anyhow::Error::from_boxed(other).root_cause()
                )),
            },
            genai::Error::HttpError { status, body, headers, .. } => {
                let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
                let advice = match status {
                    StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => " Check `api_key`.",
                    StatusCode::NOT_FOUND => " Check `model` and `base_url`.",
                    _ => "",
                };
                let seconds = headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
                Self {
                    cause: format!("the model answered HTTP {}.{advice} {}", status.as_u16(), shortened(&body, 2000)),
                    is_temporary: status.is_server_error() || (is_busy && !body.contains("insufficient_quota")),
                    retry_after: seconds.map(Duration::from_secs),
                }
            }
            // An overloaded provider may say so only after its stream has begun.
            genai::Error::ChatResponse { body, .. } => Self::temporary(format!("the model broke off: {body}")),
            genai::Error::StreamParse { serde_error, .. } => {
                Self::temporary(format!("the model broke off: {serde_error}"))
            }
            other => Self::lasting(other.to_string()),
        }
    }
}
