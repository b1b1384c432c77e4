//! `kind = "http"`.

use super::{LARGEST_RESULT, add_fixed};
use crate::config::{HttpTool, Tool};
use crate::domain::text::url_encoded;
use crate::domain::{Call, CallId, Effect, Json, Object, Outcome};
use crate::template::{Part, Shape, Template, Values};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use std::sync::OnceLock;
use std::time::Duration;

/// The target, and the values that the config supplies.
pub(super) fn describe(tool: &HttpTool, values: Values) -> Result<(String, Object), String> {
    let mut fixed = Object::new();
    match &tool.body {
        Some(Shape::Object(fields)) => {
            fields.iter().for_each(|(name, shape)| add_fixed(&mut fixed, name.clone(), name, shape, values));
        }
        Some(whole) => add_fixed(&mut fixed, "body".into(), "body", whole, values),
        None => {}
    }
    for (name, shape) in &tool.query {
        add_fixed(&mut fixed, format!("query {name}"), name, shape, values);
    }
    // A header without an expression is the same in every call, and is most often a credential.
    for (name, template) in tool.headers.iter().filter(|(_, template)| template.expressions().next().is_some()) {
        fixed.insert(format!("header {name}"), Json::String(template.text(values)));
    }
    headers(tool, values)?;
    Ok((format!("{} {}", <&str>::from(tool.method), url(tool, values)?), fixed))
}

/// The address without `query`. Each value from an expression stays within its path segment or query value.
fn url(tool: &HttpTool, values: Values) -> Result<String, String> {
    let (mut url, mut filled_at) = (String::new(), Vec::new());
    for part in &tool.url.parts {
        if let Part::Expression(_) = part {
            filled_at.push(url.len());
            url += &url_encoded(&part.text(values));
        } else {
            url += &part.text(values);
        }
    }
    let path = url.split(['?', '#']).next().unwrap_or_default();
    for at in filled_at.into_iter().filter(|&at| at <= path.len()) {
        let start = path[..at].rfind('/').map_or(0, |slash| slash + 1);
        // No encoding keeps these from naming another resource.
        if matches!(path[start..].split('/').next(), Some("" | "." | "..")) {
            return Err("a value in the address cannot be empty, `.` or `..`".into());
        }
    }
    Ok(url)
}

fn headers(tool: &HttpTool, values: Values) -> Result<HeaderMap, String> {
    let header = |(name, template): (&String, &Template)| {
        let value = HeaderValue::try_from(template.text(values)).ok();
        let header = HeaderName::try_from(name).ok().zip(value);
        header.ok_or(format!("the header {name} cannot hold a line break or a control character"))
    };
    tool.headers.iter().map(header).collect()
}

/// An array repeats its name, and null leaves the name out.
fn query(tool: &HttpTool, values: Values) -> Vec<(String, String)> {
    let pairs = tool.query.iter().flat_map(|(name, shape)| {
        let items = match shape.value(values) {
            Json::Null => Vec::new(),
            Json::Array(items) => items,
            single => vec![single],
        };
        items.into_iter().map(|item| (name.clone(), item.text().into_owned()))
    });
    pairs.collect()
}

/// Built on first use, because loading the system's certificates would slow every start.
#[derive(Default)]
pub(super) struct Client(OnceLock<reqwest::Result<reqwest::Client>>);

fn build_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!("Countersign/", env!("CARGO_PKG_VERSION")))
        // Either would send the call a second time, or to a target that nobody approved.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // Shorter than servers commonly keep a connection: sending on one that is closing makes a call unknown.
        .pool_idle_timeout(Duration::from_millis(1500))
        .connect_timeout(Duration::from_secs(10))
        .build()
}

impl Client {
    pub async fn send(&self, tool: &HttpTool, values: Values<'_>, call: &Call, settings: &Tool) -> Outcome {
        // A page in answer to a write is the target's own.
        let (timeout, distrusts_pages) =
            (settings.timeout, settings.untrusted.is_none() && settings.effect() == Effect::Read);
        let request = match self.request(tool, values, (call.frozen.effect == Effect::Write).then_some(call.id)) {
            Ok(request) => request.timeout(timeout),
            Err(cause) => return Outcome::Failed(cause),
        };
        match request.send().await {
            Ok(response) => judge(response, distrusts_pages).await,
            Err(error) if error.is_connect() || error.is_builder() => {
                Outcome::Failed(format!("could not connect: {}", cause_of(error)))
            }
            Err(error) if error.is_timeout() => Outcome::Unknown(format!("no answer within {timeout:?}")),
            Err(error) => Outcome::Unknown(format!("the connection broke: {}", cause_of(error))),
        }
    }

    /// For a lookup. `None` if the target has no such record.
    pub async fn fetch(
        &self,
        tool: &HttpTool,
        values: Values<'_>,
        timeout: Duration,
    ) -> Result<Option<String>, String> {
        let response = self.request(tool, values, None)?.timeout(timeout).send().await.map_err(cause_of)?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            status if status.is_success() => Ok(Some(body_of(response).await)),
            status => Err(format!("HTTP {status}")),
        }
    }

    fn request(&self, tool: &HttpTool, values: Values, key: Option<CallId>) -> Result<reqwest::RequestBuilder, String> {
        let client = self.0.get_or_init(build_client).as_ref().map_err(|error| format!("no HTTP client: {error:?}"))?;
        let method = <&str>::from(tool.method).parse::<Method>().map_err(|error| error.to_string())?;
        let mut request = client.request(method, url(tool, values)?).query(&query(tool, values));
        if let Some(key) = key {
            request = request.header("Idempotency-Key", format!("\"{key}\""));
        }
        if let Some(body) = &tool.body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.value(values).to_string());
        }
        // The config's headers replace ours of the same name.
        Ok(request.headers(headers(tool, values)?))
    }
}

/// The innermost cause, which unlike the outer ones does not hold the address.
fn cause_of(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}

async fn judge(response: Response, distrusts_pages: bool) -> Outcome {
    let status = response.status();
    let is_untrusted = distrusts_pages
        && response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).is_some_and(is_page_or_mail);
    // An error page says nothing that its status does not, and anyone may have written it too.
    let body = if is_untrusted && !status.is_success() { String::new() } else { body_of(response).await };
    let described = || format!("HTTP {status}. {body}").trim_end().to_owned();
    if is_untrusted && !body.is_empty() {
        Outcome::Untrusted(body)
    } else if status.is_success() {
        Outcome::Succeeded(if body.is_empty() { described() } else { body })
    } else if status.is_server_error() || matches!(status, StatusCode::FOUND | StatusCode::SEE_OTHER) {
        // Those two redirects are how many servers say that they have done what was asked.
        Outcome::Unknown(described())
    } else {
        Outcome::Failed(described())
    }
}

fn is_page_or_mail(content_type: &str) -> bool {
    let kinds = ["text/html", "application/xhtml+xml", "message/rfc822"];
    kinds.iter().any(|kind| content_type.to_ascii_lowercase().starts_with(kind))
}

/// Reads no more than a result can hold.
async fn body_of(mut response: Response) -> String {
    let mut bytes = Vec::new();
    while bytes.len() <= 5 * LARGEST_RESULT {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => break,
            Err(_) => return format!("{}\n[The rest of the answer was lost.]", String::from_utf8_lossy(&bytes)),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
