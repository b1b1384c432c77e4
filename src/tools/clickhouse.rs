//! `kind = "clickhouse"`, over its HTTP interface.

use super::LARGEST_RESULT;
use super::http::{Http, read_up_to};
use crate::config::{ClickhouseTool, HttpTool, Method, Sql};
use crate::domain::{Effect, Json, Outcome};
use crate::template::{Shape, Template, Values};
use reqwest::StatusCode;
use std::time::Duration;
use tokio::time::Instant;

/// What is found before anything runs: bad syntax, a missing or bad value, and a refused sign-in.
const BEFORE_RUNNING: [&str; 5] = ["62", "456", "457", "194", "516"];

pub(super) fn address(tool: &ClickhouseTool) -> String {
    tool.url.source() + &tool.database.as_ref().map(|name| format!(", database {name}")).unwrap_or_default()
}

pub(super) async fn execute(
    http: &Http,
    tool: &ClickhouseTool,
    values: Values<'_>,
    effect: Effect,
    timeout: Duration,
) -> Outcome {
    let (server, Sql { statement, query, params }) =
        (Server { http, tool, deadline: Instant::now() + timeout }, tool.sql());
    let attempt = async {
        let mut settings = server.settings_for(effect, query.is_some(), timeout).await?;
        settings
            .extend(params.iter().map(|(name, shape)| (format!("param_{name}"), as_parameter(&shape.value(values)))));
        let rows = server
            .ask(query.map_or(statement.unwrap_or_default().into(), |query| query.text(values)), settings)
            .await?;
        Ok(Outcome::Succeeded(if effect == Effect::Read { format!("[{}]", rows.join(",")) } else { "Done.".into() }))
    };
    match attempt.await {
        // Asking again would only be refused again.
        Err(Outcome::Unknown(cause)) if effect == Effect::Read && cause.contains("Code: ") => Outcome::Failed(cause),
        Ok(outcome) | Err(outcome) => outcome,
    }
}

struct Server<'a> {
    http: &'a Http,
    tool: &'a ClickhouseTool,
    deadline: Instant,
}

impl Server<'_> {
    /// A user who is read-only already is refused any setting, or at least `readonly`.
    async fn settings_for(
        &self,
        effect: Effect,
        is_models: bool,
        timeout: Duration,
    ) -> Result<Vec<(String, String)>, Outcome> {
        let time_limit = ("max_execution_time".to_owned(), timeout.as_secs().max(1).to_string());
        if effect == Effect::Write {
            return Ok(vec![time_limit, ("wait_end_of_query".into(), "1".into())]);
        }
        let level = self.ask("SELECT value FROM system.settings WHERE name = 'readonly'".into(), Vec::new()).await?;
        match level.concat().as_str() {
            r#"{"value":"1"}"# => Ok(Vec::new()),
            r#"{"value":"2"}"# if is_models => Err(Outcome::Failed(
                "this tool's user has readonly = 2, with which a query can reach files and other hosts. It needs readonly = 1".into(),
            )),
            r#"{"value":"2"}"# => Ok(vec![time_limit]),
            _ => Ok(vec![time_limit, ("readonly".into(), "1".into())]),
        }
    }

    /// Returns the rows as JSON, and stops reading once there are more than a result can hold.
    async fn ask(&self, sql: String, settings: Vec<(String, String)>) -> Result<Vec<String>, Outcome> {
        let database = self.tool.database.clone().map(|name| ("database".into(), name));
        let query = [("default_format".into(), "JSONEachRow".into())].into_iter().chain(database).chain(settings);
        let request = HttpTool {
            method: Method::Post,
            url: self.tool.url.clone(),
            query: query.map(|(name, value)| (name, Shape::Constant(Json::String(value)))).collect(),
            text: Some(Template::literal(sql)),
            credential: self.tool.credential.clone(),
            ..HttpTool::default()
        };
        let response = self.http.send_fixed(&request, self.deadline.saturating_duration_since(Instant::now())).await?;
        let (status, most) = (response.status(), 5 * LARGEST_RESULT);
        let (bytes, is_whole) = read_up_to(response, most).await;
        let body = String::from_utf8_lossy(&bytes);
        if status != StatusCode::OK {
            // An insert that fails midway keeps what it has written, even with a 400.
            let code = body.split_once("Code: ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
            let is_certain = code.map_or(status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT, |code| {
                status == StatusCode::UNAUTHORIZED || BEFORE_RUNNING.contains(&code)
            });
            return Err(if is_certain { Outcome::Failed } else { Outcome::Unknown }(format!(
                "HTTP {status}. {}",
                body.trim()
            )));
        }
        // An answer that began as a success may end in an exception.
        let is_row = |line: &&str| line.starts_with('{') && !line.starts_with("{\"exception\": ");
        let rest = Vec::from_iter(body.lines().skip_while(is_row)).join(" ");
        match rest.trim() {
            _ if bytes.len() > most || (is_whole && rest.is_empty()) => Ok(body.lines().map(Into::into).collect()),
            "" => Err(Outcome::Unknown("the answer broke off".into())),
            exception if exception.contains("Code: ") => Err(Outcome::Unknown(exception.into())),
            _ => Err(Outcome::Unknown("the answer is not JSON. Leave FORMAT out".into())),
        }
    }
}

/// The server reads a value as it would a field of tab-separated text.
fn as_parameter(value: &Json) -> String {
    match value {
        Json::Null => "\\N".into(),
        Json::Array(_) => as_literal(value),
        _ => escaped(&value.text()),
    }
}

fn as_literal(value: &Json) -> String {
    match value {
        Json::Null => "NULL".into(),
        Json::Bool(_) | Json::Number(_) => value.to_string(),
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(as_literal)).join(",")),
        _ => format!("'{}'", escaped(&value.text()).replace('\'', "\\'")),
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r")
}
