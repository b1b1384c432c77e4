//! What every request from a browser passes through.

use super::auth::{Staff, wording_for};
use super::problem::{Problem, as_problem};
use super::{Web, sign_in};
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use minijinja::context;
use url::{Host, Url};

/// `framers` are the origins that may put the page in a frame.
pub(super) fn content_policy(framers: &str) -> String {
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors {framers}"
    )
}

pub(super) async fn for_browsers(State(web): State<Web>, request: Request, next: Next) -> Result<Response, Problem> {
    let (headers, is_safe) = (request.headers(), request.method().is_safe());
    let wants_page = text_of(headers, ACCEPT.as_str()).is_some_and(|accepted| accepted.contains("text/html"));
    let (wording, wanted) = (wording_for(&web, headers, None), is_safe.then(|| request.uri().clone()));
    let mut response = match () {
        () if !is_our_host(&web, headers) => {
            Problem::new(StatusCode::MISDIRECTED_REQUEST, wording.phrase("wrong_host", &[])).into_response()
        }
        () if !is_safe && !is_from_our_pages(&web, headers) => {
            Problem::forbidden(wording.phrase("wrong_site", &[])).into_response()
        }
        () => as_problem(next.run(request).await).await,
    };
    if let Some(Problem { status, detail, .. }) = response.extensions().get::<Problem>().filter(|_| wants_page) {
        let staff = response.extensions().get::<Staff>();
        let page = match *status {
            StatusCode::UNAUTHORIZED => sign_in::choices(&web, &wording, detail, wanted)?,
            _ => {
                let context = context! { status => status.as_u16(), detail, is_signed_in => staff.is_some() };
                web.pages
                    .render("problem.html", staff.map_or(&wording, |staff| &staff.wording), context)?
                    .into_response()
            }
        };
        let wait = response.headers().get(RETRY_AFTER).map(|wait| [(RETRY_AFTER, wait.clone())]);
        response = (*status, wait, page).into_response();
    }
    // Addresses here hold tokens, so they must reach neither a cache nor another site.
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, &*content_policy("'none'")),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_str(value).map_err(anyhow::Error::from)?);
    }
    Ok(response)
}

/// A stranger's site can make its own name lead here, and would then count as the same origin. An address cannot be
/// made to.
pub(super) fn is_our_host(web: &Web, headers: &HeaderMap) -> bool {
    let named = text_of(headers, HOST.as_str()).and_then(|host| Url::parse(&format!("http://{host}")).ok());
    named.as_ref().and_then(Url::host).is_some_and(|host| match host {
        Host::Domain(name) => {
            name == "localhost" || Some(name) == web.gate.config.server.public_url.as_ref().and_then(Url::host_str)
        }
        Host::Ipv4(_) | Host::Ipv6(_) => true,
    })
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
