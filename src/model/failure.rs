//! Why a model gave no answer, and whether asking again may help.

use super::Tokens;
use crate::config::Provider;
use crate::domain::text::shortened;
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::Duration;

/// In a 429, these say that the money has run out, and not that the provider is busy.
const OF_BILLING: [&str; 6] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "exceeded_current_quota",
    "spending limit",
];

const OF_BAD_REQUESTS: [&str; 4] =
    ["invalid_request_error", "context_length_exceeded", "invalid_prompt", "invalid_image"];

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(super) struct ModelError {
    pub cause: String,
    pub fault: Fault,
    pub retry_after: Option<Duration>,
    /// What the provider will charge for it. `None` if it took the request and never said.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Temporary,
    /// It had not begun to answer when the fallback was due.
    Silent,
    /// It is down, or will not serve us.
    Lasting,
    /// The fault is with this request, and says nothing about the next.
    BadRequest,
}

impl ModelError {
    pub fn new(fault: Fault, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), fault, retry_after: None, tokens: Some(Tokens::default()) }
    }

    pub fn costing(self, tokens: Option<Tokens>) -> Self {
        Self { tokens, ..self }
    }

    /// A provider may give its error only after its stream has begun, and then perhaps without a status.
    pub fn in_stream(error: &Value) -> Self {
        let status = error["code"].as_u64().or(error["error"]["code"].as_u64()).and_then(|code| code.try_into().ok());
        let text = shortened(&error.to_string(), 2000);
        let usual = if OF_BAD_REQUESTS.iter().any(|code| text.contains(code)) { 400 } else { 429 };
        Self::new(fault_of(status.unwrap_or(usual), &text), format!("the model broke off: {text}"))
    }

    fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.cause.to_lowercase().contains(word))
    }

    /// OpenRouter says so with a 404, and llama.cpp with a 500.
    pub fn is_about_images(&self) -> bool {
        let of_bad_request = ["image", "multimodal", "must be a string"];
        self.mentions(&["image input"]) || (self.fault == Fault::BadRequest && self.mentions(&of_bad_request))
    }

    pub fn is_about_format(&self) -> bool {
        self.fault == Fault::BadRequest && self.mentions(&["schema", "format", "json"])
    }

    pub fn is_about_reasoning(&self) -> bool {
        self.fault == Fault::BadRequest
            && self.mentions(&["encrypted content is not supported", "thinking is not supported"])
    }

    pub fn of(error: genai::Error, provider: Provider) -> Self {
        match error {
            genai::Error::WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(inner) => Self::of(*inner, provider),
                Err(other) => {
                    let cause = anyhow::Error::from_boxed(other).root_cause().to_string();
                    Self::new(Fault::Temporary, format!("cannot reach the model: {cause}"))
                }
            },
            genai::Error::HttpError { status, body, headers, .. } => {
                let retry_after = retry_after(&headers, &body);
                // Anthropic gives no time for a spending cap, and always gives one for a rate limit.
                let is_capped = status == 429 && provider == Provider::Anthropic && retry_after.is_none();
                let fault = if is_capped { Fault::Lasting } else { fault_of(status.as_u16(), &body) };
                let advice = match status.as_u16() {
                    401 | 403 => " Check `api_key`.",
                    404 => " Check `model` and `base_url`.",
                    402 | 429 if fault == Fault::Lasting => " Check the account's credit and limits.",
                    _ => "",
                };
                let cause = format!("the model answered HTTP {}.{advice} {}", status.as_u16(), shortened(&body, 2000));
                Self { retry_after, ..Self::new(fault, cause) }
            }
            genai::Error::ChatResponse { body, .. } => Self::in_stream(&body),
            genai::Error::StreamParse { serde_error, .. } => {
                Self::new(Fault::Temporary, format!("the model broke off: {serde_error}")).costing(None)
            }
            other => Self::new(Fault::Lasting, other.to_string()),
        }
    }
}

fn fault_of(status: u16, body: &str) -> Fault {
    match status {
        429 if OF_BILLING.iter().any(|code| body.contains(code)) => Fault::Lasting,
        408 | 409 | 429 | 498.. => Fault::Temporary,
        400 | 413 | 415 | 422 => Fault::BadRequest,
        _ => Fault::Lasting,
    }
}

/// OpenAI also gives it in milliseconds, and Gemini only in the body.
fn retry_after(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim_end_matches('s').parse().ok()?).ok();
    let until = |date: &str| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(Timestamp::now().duration_until(time).try_into().unwrap_or_default())
    };
    let in_body = || {
        let body: Value = body.parse().ok()?;
        body["error"]["details"].as_array()?.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?))
    };
    (header("retry-after-ms").and_then(seconds).map(|thousandfold| thousandfold / 1000))
        .or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
        .or_else(in_body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_to_wait_is_read_in_each_form() {
        let wait = |name: &'static str, value: &str, body| {
            retry_after(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]), body)
        };
        assert_eq!(wait("retry-after", "2", ""), Some(Duration::from_secs(2)));
        assert_eq!(wait("retry-after-ms", "1500", ""), Some(Duration::from_millis(1500)));
        assert_eq!(wait("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", ""), Some(Duration::ZERO));
        assert!(wait("retry-after", "Sun, 01 Jan 2090 00:00:00 GMT", "") > Some(Duration::from_secs(86_400)));
        let gemini = r#"{"error":{"details":[{"@type":"QuotaFailure"},{"retryDelay":"37s"}]}}"#;
        assert_eq!(wait("server", "any", gemini), Some(Duration::from_secs(37)));
        assert_eq!(wait("retry-after", "-1", ""), None);
    }
}
