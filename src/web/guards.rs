//! What every request from a browser passes through.

use super::Web;
use super::problem::{Problem, as_problem};
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use minijinja::context;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) async fn for_browsers(State(web): State<Web>, request: Request, next: Next) -> Response {
    let wants_page = text_of(request.headers(), ACCEPT.as_str()).is_some_and(|accepted| accepted.contains("text/html"));
    let mut response = match request.method().is_safe() || is_from_our_pages(&web, request.headers()) {
        true => as_problem(next.run(request).await).await,
        false => Problem::forbidden("This request came from another site.").into_response(),
    };
    if let Some(Problem { status, detail, .. }) = response.extensions().get::<Problem>().filter(|_| wants_page) {
        let page = web.pages.render("problem.html", context! { title => status.canonical_reason(), detail });
        response = (*status, page).into_response();
    }
    // Addresses here hold tokens, so they must reach neither a cache nor another site.
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A request with neither header is not from a browser, and so carries nobody's cookies unasked.
fn is_from_our_pages(web: &Web, headers: &HeaderMap) -> bool {
    match (text_of(headers, "sec-fetch-site"), text_of(headers, ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin == web.gate.config.server.link("")
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text_of(headers, HOST.as_str()))
        }
        (None, None) => true,
    }
}

pub(super) fn text_of<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}
