//! From an MCP server's answer to an outcome.

use crate::domain::Outcome;
use crate::domain::text::shortened;
use crate::tools::http;
use rmcp::ServiceError;
use rmcp::model::{CallToolResult, ErrorCode};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};

type HttpError = StreamableHttpError<reqwest::Error>;

const NEVER_BEGUN: [ErrorCode; 4] =
    [ErrorCode::PARSE_ERROR, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];

pub(super) fn judge(answer: Result<CallToolResult, ServiceError>) -> Outcome {
    match answer {
        Ok(result) if result.is_error == Some(true) => Outcome::Failed(text_of(&result)),
        Ok(result) => Outcome::Succeeded(text_of(&result)),
        Err(ServiceError::McpError(error)) if NEVER_BEGUN.contains(&error.code) => {
            Outcome::Failed(error.message.into())
        }
        Err(error) if error.is_authorization_required() => Outcome::Failed("the MCP server refused the sign-in".into()),
        Err(error) => Outcome::Unknown(cause_of(error)),
    }
}

fn text_of(result: &CallToolResult) -> String {
    let text_in = |block: Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
        Some(text) => text.to_owned(),
        None => {
            let about = [&block["type"], &block["uri"], &block["resource"]["uri"], &block["mimeType"]];
            format!("[Not shown: {}]", Vec::from_iter(about.into_iter().filter_map(Value::as_str)).join(", "))
        }
    };
    match Vec::from_iter(result.content.iter().map(|block| text_in(json!(block)))).join("\n") {
        text if text.is_empty() => {
            result.structured_content.as_ref().map_or("The tool gave no text.".into(), Value::to_string)
        }
        text => text,
    }
}

pub(super) fn cause_of(error: ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => transport_cause(error),
        ServiceError::TransportClosed => "the connection broke".into(),
        other => shortened(&other.to_string(), 500),
    }
}

/// The outer errors name the library's types and the whole address.
pub(super) fn transport_cause(error: DynamicTransportError) -> String {
    match error.error.downcast::<HttpError>().map(|error| *error) {
        Ok(HttpError::Client(error)) => http::cause_of(error),
        Ok(other) => shortened(&other.to_string(), 500),
        Err(other) => {
            other.downcast::<reqwest::Error>().map_or_else(|other| other.to_string(), |error| http::cause_of(*error))
        }
    }
}
