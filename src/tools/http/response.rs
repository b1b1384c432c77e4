//! From a target's answer to an outcome, and to the text that the model reads.

use super::picking;
use crate::config::HttpTool;
use crate::domain::{Outcome, Scrubber};
use crate::files::html;
use crate::tools::LARGEST_RESULT;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode};

/// In bytes, for an answer of which only a part becomes the result.
const LARGEST_SOURCE: usize = 10 << 20;

pub(super) async fn judge(response: Response, tool: &HttpTool, distrusts_pages: bool, tokens: Scrubber) -> Outcome {
    let status = response.status();
    let is_written_by_anyone = is_page(&response) || type_of(&response).starts_with("message/rfc822");
    let is_untrusted = distrusts_pages && is_written_by_anyone;
    // An error page says nothing that its status does not, and anyone may have written it too.
    let body = if is_untrusted && !status.is_success() { String::new() } else { text_of(response, tool, tokens).await };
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

fn type_of(response: &Response) -> String {
    let header = response.headers().get(CONTENT_TYPE).map(|kind| String::from_utf8_lossy(kind.as_bytes()));
    header.unwrap_or_default().to_ascii_lowercase()
}

fn is_page(response: &Response) -> bool {
    ["text/html", "application/xhtml+xml"].iter().any(|kind| type_of(response).starts_with(kind))
}

pub(super) async fn text_of(response: Response, tool: &HttpTool, tokens: Scrubber) -> String {
    let (kind, address) = (type_of(&response).parse::<Mime>().ok(), response.url().clone());
    let picks = (response.status().is_success() && !tool.pick.is_empty()).then(|| tool.pick.clone());
    let reshapes = tool.result.clone().filter(|_| response.status().is_success());
    let converts = !tool.raw_html && is_page(&response);
    let is_reduced = picks.is_some() || reshapes.is_some() || converts;
    // Only links that the model could follow are worth their tokens.
    let base = tool.hosts.as_ref().map(|_| address);
    let (bytes, is_whole) = read_up_to(response, if is_reduced { LARGEST_SOURCE } else { 5 * LARGEST_RESULT }).await;
    let read = move || {
        let charset =
            kind.as_ref().and_then(|kind| Encoding::for_label(kind.get_param("charset")?.as_str().as_bytes()));
        let (text, ..) = charset.unwrap_or(UTF_8).decode(&bytes);
        let text = match picks {
            Some(paths) => picking::picked(&text, &paths),
            None if let Some(result) = reshapes => picking::reshaped(&text, &result),
            None if converts => html::text_of(&text, base.as_ref(), 5 * LARGEST_RESULT),
            None => text.into_owned(),
        };
        tokens.scrub(text) + if is_whole { "" } else { "\n[The rest of the answer was lost.]" }
    };
    if is_reduced { tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| error.to_string()) } else { read() }
}

/// Stops soon after `most` bytes. Also returns whether that is all of it.
pub async fn read_up_to(mut response: Response, most: usize) -> (Vec<u8>, bool) {
    let mut bytes = Vec::new();
    while bytes.len() <= most {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => return (bytes, true),
            Err(_) => break,
        }
    }
    (bytes, false)
}
